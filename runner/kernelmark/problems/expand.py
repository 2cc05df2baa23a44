"""From files and folders of problems and candidates to groups of cases."""

from __future__ import annotations

import ast
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelmark.model import values
from kernelmark.model.case import Case, Group, OperationSpec, Settings, case_name
from kernelmark.model.definition import REFERENCE_ROW, Definition
from kernelmark.model.errors import UsageError, unknown
from kernelmark.model.kernel import Kernel, UserFunction
from kernelmark.model.recipe import Recipe
from kernelmark.model.signature import Signature
from kernelmark.model.values import Value, Work
from kernelmark.problems.kernelbench import PRECISIONS, KernelBench
from kernelmark.problems.loading import TorchCompiled
from kernelmark.problems.problem import Evaluation, Problem, Target, files_in, read_text
from kernelmark.problems.sol_execbench import SolExecBench
from kernelmark.report.scores import PROBLEM_SET, UNANSWERED
from kernelmark.suite.definitions import read_param, reference_kernel
from kernelmark.suite.document import Node
from kernelmark.suite.expand import Overrides, Suites, read_flags
from kernelmark.suite.host import Host

_FORMATS = (KernelBench, SolExecBench)
# Candidates come by the thousand, so a close call is left inconclusive.
_SETTINGS = Settings(min_time=Work(0.05), max_time=0.2, warmup=0.05, retry_time=0.0)
# In one group. Each has a process, and on a GPU that holds most of a gigabyte.
_MOST_CANDIDATES = 16


def _existing(path: Path) -> Path:
    if not path.exists():
        raise UsageError(f"there is no file or folder {path}")
    return path.resolve()


def find_problems(paths: Sequence[Path]) -> list[Problem]:
    problems: list[Problem] = []
    for path in paths:
        if not (found := [problem for kind in _FORMATS for problem in kind.find(_existing(path))]):
            raise UsageError(
                f"{path} holds no problem: one of KernelBench is a .py file with Model and "
                "get_inputs, and one of SOL-ExecBench a folder with definition.json"
            )
        problems += found
    return list(dict.fromkeys(problems))


def _pair(problems: Sequence[Problem], paths: Sequence[Path]) -> dict[Problem, list[Path]]:
    """The problems that have candidates, with their files."""
    pairs: dict[Problem, list[Path]] = {problem: [] for problem in problems}
    for path in paths:
        is_named, found = not _existing(path).is_dir(), []
        for kind in _FORMATS:
            own, pattern = [p for p in problems if isinstance(p, kind)], f"*{kind.candidate_suffix}"
            files = [path.resolve()] if is_named else files_in(path.resolve(), pattern)
            files = [file for file in files if own and file.match(pattern)]
            matched = [(p, file) for file in files for p in kind.pair(own, file, is_named)]
            if len(own) == 1:
                # Names then need not match, unless they are plainly another problem's.
                loose = (f for f in files if is_named or kind.is_unassigned(f, read_text(f)))
                matched += [(own[0], file) for file in loose]
            # A problem is its own candidate only in a folder that has no other.
            found += [(p, file) for p, file in matched if file != p.path] or matched
        if not found:
            raise UsageError(
                f"{path} holds no candidate for these problems: for KernelBench, name a .py file "
                "after its problem or like level_1_problem_19_sample_0_kernel.py; for "
                "SOL-ExecBench, a solution's `definition` must be its problem's name"
            )
        for problem, file in found:
            pairs[problem].append(file)
    return {problem: list(dict.fromkeys(files)) for problem, files in pairs.items() if files}


def _names(paths: Sequence[Path], taken: Sequence[str] = ()) -> list[str]:
    """Their stems, after as many of their folders as it takes to tell them apart."""
    parts = [(*path.parent.parts[1:], path.name if path.is_dir() else path.stem) for path in paths]
    names = [own[-1] for own in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        counts = Counter((*names, *taken))
        pairs = zip(names, parts, strict=True)
        names = [name if counts[name] == 1 else ".".join(own[-depth:]) for name, own in pairs]
    # A name that is not UTF-8 could not be saved.
    return ["".join(c if c.isprintable() else ascii(c)[1:-1] for c in name) for name in names]


def _read_sizes(name: str, text: str) -> list[Value]:
    """A list of numbers, or one shape in brackets."""
    try:
        if text.strip()[:1] in ("(", "["):
            shape = ast.literal_eval(text.strip())
            return [str(tuple(shape) if isinstance(shape, list | tuple) else (shape,))]
        sizes = [read_param(item.strip()) for item in text.split(",")]
    except (ValueError, SyntaxError) as error:
        raise UsageError(f"--set {name}: {error}") from None
    if any(isinstance(size, str) for size in sizes):
        raise UsageError(f"--set {name}: {text!r} is neither a number nor a shape like (8, 64)")
    return list(dict.fromkeys(sizes))


def _choice(flag: str, text: str, options: Sequence[str]) -> str:
    try:
        return values.Choice(*options)(text)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def _targets(
    problem: Problem, usual: Target, sizes: Mapping[str, Sequence[Value]]
) -> Iterator[Target]:
    own = sorted(name for name in sizes if name in problem.size_names)
    for point in itertools.product(*(sizes[name] for name in own)):
        yield dataclasses.replace(usual, sizes=dict(zip(own, point, strict=True)))


def _groups(
    suite: str,
    params: Mapping[str, Value],
    definition: Definition,
    candidates: Mapping[str, Recipe],
    settings: Settings,
    teams: Sequence[int],
) -> Iterator[Group]:
    reference = reference_kernel(definition)

    def cases(kernel: Kernel) -> Iterator[Case]:
        for threads in teams if kernel.threaded else [1]:
            name, baseline = (case_name(suite, k, params, threads) for k in (kernel, reference))
            yield Case(name, kernel, threads, baseline)

    kernels = [
        dataclasses.replace(reference, name=name, code=UserFunction(definition.arrays, recipe))
        for name, recipe in candidates.items()
    ]
    op = OperationSpec(suite, params, Signature(), definition=definition)
    for start in range(0, len(kernels), _MOST_CANDIDATES):
        members = [reference] * (start == 0) + kernels[start : start + _MOST_CANDIDATES]
        own = tuple(case for kernel in members for case in cases(kernel))
        yield Group(suite, op, reference.backend, settings, own, definition.origin)


def load_problems(evaluation: Evaluation, host: Host, overrides: Overrides) -> Suites:
    problems = find_problems(evaluation.problems)
    suites = dict(zip(problems, _names([problem.path for problem in problems]), strict=True))
    pairs = _pair(problems, evaluation.candidates) or {problem: [] for problem in problems}
    known = sorted({name for problem in pairs for name in problem.size_names})
    for name in overrides.params.keys() - known:
        reason = unknown("size", name, known) if known else "these problems have no sizes"
        raise UsageError(f"--set: {reason}")
    sizes = {name: _read_sizes(name, text) for name, text in overrides.params.items()}
    settings, teams = read_flags(overrides, _SETTINGS)
    device = evaluation.device or ("cuda" if host.device_names("cuda") else "cpu")
    precision = evaluation.precision and _choice("--precision", evaluation.precision, PRECISIONS)
    if precision and any(isinstance(problem, SolExecBench) for problem in pairs):
        raise UsageError("--precision is for KernelBench; SOL-ExecBench's problems have own types")
    usual, groups = Target(_choice("--device", device, ("cpu", "cuda")), precision), list[Group]()
    for problem, files in pairs.items():
        names = _names(files, taken=[REFERENCE_ROW])
        for target in _targets(problem, usual, sizes):
            own = {n: problem.candidate(f, target) for n, f in zip(names, files, strict=True)}
            for params, definition in problem.workloads(target):
                assert isinstance(definition.reference, Recipe)
                recipes = own or {TorchCompiled.name: TorchCompiled(definition.reference)}
                groups += _groups(suites[problem], params, definition, recipes, settings, teams)
    if not groups:
        raise UsageError("these problems have no workloads")
    sets = ", ".join(dict.fromkeys(problem.set_name for problem in pairs))
    return Suites(
        groups, {}, Node({}, ""), {PROBLEM_SET: sets, UNANSWERED: len(problems) - len(pairs)}
    )
