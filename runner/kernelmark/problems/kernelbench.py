"""KernelBench: a file with `Model`, `get_inputs` and `get_init_inputs`, against `ModelNew`."""

from __future__ import annotations

import ast
import functools
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelmark.model.definition import Definition, SetTolerance
from kernelmark.model.errors import BuildFailed, Unavailable, UsageError
from kernelmark.model.recipe import Recipe
from kernelmark.model.values import Value
from kernelmark.problems import loading, modules
from kernelmark.problems.problem import Problem, Target, files_in, read_text
from kernelmark.system import digests
from kernelmark.worker import user_code

_TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 1e-2}
PRECISIONS = tuple(_TOLERANCES)
_GENERATED_NAME = re.compile(r"level_(\d+)_problem_(\d+)(?!\d)")
_DROPOUT = re.compile(r"^[^#\n]*dropout", re.I | re.M)
_BATCH_STATISTICS = re.compile("batch_?norm", re.I)


def _assigned(statement: ast.stmt) -> list[str]:
    nodes = ast.walk(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else ()
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def run_file(path: Path, sizes: Mapping[str, Value], names: Mapping[str, Any] = {}) -> ModuleType:
    """It starts with `names`. Each size is replaced as it is assigned, so later ones follow it."""
    module = ModuleType(f"kernelbench_{digests.of_values(ascii(path))[:12]}")
    vars(module).update(names, __name__=module.__name__, __file__=str(path))
    sys.modules[module.__name__] = module
    tree, body = ast.parse(user_code.script_source(path), str(path)), []
    for statement in tree.body:
        body.append(statement)
        for name in sizes.keys() & _assigned(statement):
            body += ast.parse(f"{name} = {sizes[name]}").body
    tree.body = body
    exec(compile(tree, str(path), "exec", dont_inherit=True), vars(module))
    return module


@dataclass(frozen=True)
class _Part(Recipe):
    problem: Path
    # A case's name has these, and a candidate's build does not depend on them.
    target: Target = field(hash=False, repr=False)

    @property
    def file(self) -> Path:
        return self.problem

    def _names(self) -> dict[str, Any]:
        with loading.skipping_for_libraries():
            return vars(run_file(self.problem, self.target.sizes))

    def _model(self, model_class: Any, names: Mapping[str, Any]) -> Any:
        arguments, target = names.get("get_init_inputs", list), self.target
        model = modules.construct(model_class, arguments, target.device, target.precision)
        if _DROPOUT.search(text := read_text(self.problem)):
            modules.turn_off_dropout(model, keeps_training=bool(_BATCH_STATISTICS.search(text)))
        return model


class _Model(_Part):
    name = "Model"

    def make(self) -> Any:
        names = self._names()
        return self._model(names["Model"], names)


class _Inputs(_Part):
    name = "get_inputs"

    def make(self) -> Any:
        get_inputs, target = self._names()["get_inputs"], self.target
        with modules.made_on(target.device):
            return tuple(modules.cast(value, target.precision) for value in get_inputs())


@dataclass(frozen=True)
class _Candidate(_Part):
    source: Path

    name = "ModelNew"

    @property
    def file(self) -> Path:
        return self.source

    def make(self) -> Any:
        text = read_text(self.source)
        is_triton = "triton.jit" in text and os.environ.get("TRITON_INTERPRET") != "1"
        if self.target.device == "cpu" and (is_triton or "__global__" in text):
            raise Unavailable(loading.NEEDS_GPU)
        problem = self._names()
        with loading.building_candidate():
            # In KernelBench's harness too, a candidate sees the problem's names.
            shared = {name: value for name, value in problem.items() if name[:2] != "__"}
            names = vars(run_file(self.source, self.target.sizes, shared))
            wanted = "Model" if text == read_text(self.problem) else self.name
            if wanted not in names:
                raise BuildFailed(f"{self.source.name} defines no class ModelNew")
            return self._model(names[wanted], problem)


def _is_problem(text: str) -> bool:
    needed = (r"^class Model\b", r"^def get_inputs\b")
    return all(re.search(pattern, text, re.M) for pattern in needed)


@dataclass(frozen=True)
class KernelBench(Problem):
    path: Path

    set_name, candidate_suffix = "KernelBench", ".py"

    @classmethod
    def find(cls, path: Path) -> list[KernelBench]:
        if not path.is_dir():
            return [cls(path)] if path.suffix == ".py" and _is_problem(read_text(path)) else []
        texts = ((file, read_text(file)) for file in files_in(path, "*.py"))
        return [cls(f) for f, text in texts if _is_problem(text) and "class ModelNew" not in text]

    @functools.cached_property
    def size_names(self) -> Sequence[str]:
        try:
            statements = ast.parse(read_text(self.path)).body
        except (SyntaxError, ValueError):
            return ()  # Running it will say where.
        return [name for statement in statements for name in _assigned(statement)]

    def workloads(self, target: Target) -> Iterator[tuple[dict[str, Value], Definition]]:
        tolerance, origin = _TOLERANCES[target.precision or "fp32"], self.path.name
        definition = Definition(
            _Model(self.path, target),
            target.arrays,
            _Inputs(self.path, target),
            origin=origin,
            inputs_origin=origin,
            set_tolerance=SetTolerance(tolerance, tolerance),
        )
        precision = {"precision": target.precision} if target.precision else {}
        yield {**target.sizes, **precision}, definition

    def candidate(self, file: Path, target: Target) -> Recipe:
        return _Candidate(self.path, target, file)

    @classmethod
    def pair(cls, problems: Sequence[Problem], file: Path, is_named: bool) -> Sequence[Problem]:
        if numbers := _GENERATED_NAME.match(file.stem):
            level, number = f"level{int(numbers[1])}", str(int(numbers[2]))
            found = [p for p in problems if p.path.stem.partition("_")[0] == number]
            others = [p for p in found if re.fullmatch(r"level\d+", p.path.parent.name)]
            return [p for p in found if p not in others or p.path.parent.name == level]
        if "ModelNew" not in (text := read_text(file)) and _is_problem(text):
            itself = [p for p in problems if p.path == file]
            itself = itself or [p for p in problems if read_text(p.path) == text]
            if is_named and not itself:
                raise UsageError(
                    f"{file} defines no ModelNew, and looks like another problem; "
                    "for several problems, name their folder and use --filter"
                )
            return itself
        if "ModelNew" not in text and not is_named:
            # Such as a module that candidates import. One with a problem's own name is no such.
            return [p for p in problems if p.path.stem == file.stem]
        stems = (file.stem, file.stem.replace("model_new", "model", 1), file.parent.name)
        found = [
            problem
            for problem in problems
            if any(re.match(rf"{re.escape(problem.path.stem)}($|[-_.])", stem) for stem in stems)
        ]
        longest = max((len(problem.path.stem) for problem in found), default=0)
        found = [problem for problem in found if len(problem.path.stem) == longest]
        return [p for p in found if p.path.parent.name in file.parts[-3:-1]] or found

    @classmethod
    def is_unassigned(cls, file: Path, text: str) -> bool:
        return "ModelNew" in text and not re.match(r"level_\d|\d+_|model_new_", file.stem)
