"""SOL-ExecBench: a folder with `definition.json` and `workload.jsonl`, against solution files."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from kernelmark.model import dtypes
from kernelmark.model.definition import ArrayFile, Definition, Expression, SetTolerance
from kernelmark.model.errors import BuildFailed, Unavailable, UsageError
from kernelmark.model.kernel import Symbol
from kernelmark.model.recipe import Recipe
from kernelmark.model.signature import Tensor
from kernelmark.model.values import Value
from kernelmark.ops import libraries
from kernelmark.ops.reference import declarations
from kernelmark.ops.reference.arguments import Given
from kernelmark.problems import loading
from kernelmark.problems.problem import Problem, Target, files_in, read_text, stored
from kernelmark.worker import user_code

Record = TypeVar("Record")
Size = Annotated[int, msgspec.Meta(ge=0)]

_DEFINITION, _WORKLOADS = "definition.json", "workload.jsonl"
_LANGUAGES = ("pytorch", "triton", "cuda_cpp")
_BINDING = '\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ m.def("{0}", &{0}); }}\n'


class _Axis(Struct):
    type: Literal["const", "var", "expr"]
    value: Size | None = None
    expression: str = ""


class _Array(Struct):
    shape: list[str | int] | None
    dtype: str

    @property
    def dtype_name(self) -> str:
        return dtypes.FLOAT4_PAIRS if self.dtype == "float4_e2m1" else dtypes.name_of(self.dtype)


class _Definition(Struct):
    name: str
    axes: dict[str, _Axis]
    inputs: dict[str, _Array]
    outputs: dict[str, _Array]
    reference: str
    constraints: list[str] | None = None
    custom_inputs_entrypoint: str | None = None

    def function(self, name: str) -> Any:
        folder = stored({"reference.py": self.reference})
        with loading.skipping_for_libraries():
            return user_code.resolve(Symbol(folder / "reference.py", name, folder))

    def in_order(self, result: Any) -> Any:
        """A result in any form as one array, or as a tuple of them."""
        if isinstance(result, dict):
            result = [result[name] for name in self.outputs]
        return result[0] if isinstance(result, tuple | list) and len(result) == 1 else result


class _Source(Struct):
    type: Literal["random", "scalar", "safetensors", "custom"]
    value: bool | int | float | None = None
    path: str = ""
    tensor_key: str | None = None


class _Tolerance(Struct):
    max_atol: float = 1e-2
    max_rtol: float = 1e-2
    required_matched_ratio: float = 0.99
    max_error_cap: float | None = None
    allow_negative_inf: bool = False


class _Workload(Struct):
    axes: dict[str, Size]
    inputs: dict[str, _Source]
    tolerance: _Tolerance | None = None


class _CompileOptions(Struct):
    cflags: tuple[str, ...] = ()
    cuda_cflags: tuple[str, ...] = ("-O3", "--use_fast_math")
    ld_flags: tuple[str, ...] = ("-lcuda",)


class _Spec(Struct):
    languages: list[str]
    entry_point: str
    destination_passing_style: bool = True
    compile_options: _CompileOptions | None = None


class _File(Struct):
    path: str
    content: str


class _Solution(Struct):
    spec: _Spec
    sources: list[_File]


class _Named(Struct):
    definition: str


def _decode(text: str, kind: type[Record], origin: object) -> Record:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise UsageError(f"{origin}: {error}") from None


@dataclass(frozen=True)
class _Part(Recipe):
    folder: Path
    definition: _Definition = field(hash=False)

    @property
    def file(self) -> Path:
        return self.folder / _DEFINITION


class _Reference(_Part):
    name = "run"

    def make(self) -> Any:
        run, in_order = self.definition.function(self.name), self.definition.in_order
        return lambda *inputs: in_order(run(*inputs))


@dataclass(frozen=True)
class _Inputs(_Part):
    workload: _Workload = field(hash=False)
    axes: Mapping[str, int] = field(hash=False)
    device: str

    name = "inputs"

    def _from_file(self, name: str, source: _Source) -> Given:
        # The path is relative to the root of the data set, which is some folder above.
        paths = (folder / source.path for folder in (self.folder, *self.folder.parents, Path.cwd()))
        if not (path := next(filter(Path.is_file, paths), None)):
            raise UsageError(f"{name}: there is no file {source.path} in or above {self.folder}")
        values = declarations.read(ArrayFile(path, source.tensor_key, ""), name)
        return Given(libraries.tensor_of(values), values, is_fixed=True)

    def _random(self, array: _Array) -> declarations.Declared:
        shape = [int(self.axes.get(str(size), size)) for size in array.shape or ()]
        declared = declarations.Declared(Tensor(array.dtype_name, shape))
        if dtypes.kind_of(array.dtype_name) != "integer":
            return declared
        # Wider integers are mostly indices and counts.
        return declared.range(-128, 128) if array.dtype_name == "int8" else declared.range(0, 100)

    def make(self) -> Any:
        import torch

        definition, sources = self.definition, self.workload.inputs
        made: dict[str, Any] = {n: s.value for n, s in sources.items() if s.type == "scalar"}
        if custom := [name for name, source in sources.items() if source.type == "custom"]:
            function = definition.function(definition.custom_inputs_entrypoint or "")
            drawn = function({**self.axes, **made}, torch.device(self.device))
            made |= {name: drawn[name] for name in custom}
        for name, array in definition.inputs.items():
            if sources[name].type == "safetensors":
                made[name] = self._from_file(name, sources[name])
            elif sources[name].type == "random":
                made[name] = self._random(array) if array.shape is not None else _number(array)
        return {name: made[name] for name in definition.inputs}


def _number(array: _Array) -> Any:
    import torch

    kind = dtypes.kind_of(array.dtype_name)
    value = torch.randn(()) if kind == "float" else torch.randint(1, 100, ())
    return bool(value % 2) if kind == "bool" else value.item()


@dataclass(frozen=True)
class _Candidate(_Part):
    source: Path
    text: str = field(hash=False)
    device: str

    name = "solution"

    @property
    def file(self) -> Path:
        return self.source

    @property
    def compiler(self) -> str | None:
        return "cpp_extension" if '"cuda_cpp"' in self.text else None

    def _entry_point(self, solution: _Solution) -> Any:
        spec, files = solution.spec, {file.path: file.content for file in solution.sources}
        if others := [language for language in spec.languages if language not in _LANGUAGES]:
            raise Unavailable(f"it is in {others[0]}, and only {', '.join(_LANGUAGES)} are built")
        needs_gpu = "triton" in spec.languages or any(name.endswith(".cu") for name in files)
        if needs_gpu and self.device == "cpu":
            raise Unavailable(loading.NEEDS_GPU)
        for path in map(PurePosixPath, files):
            if path.is_absolute() or ".." in path.parts:
                raise BuildFailed(f"the source {path} must have a relative path with no `..`")
        entry, _, name = spec.entry_point.partition("::")
        if entry not in files or not name:
            raise BuildFailed(f"entry_point must be FILE::FUNCTION, with one of {', '.join(files)}")
        if "cuda_cpp" not in spec.languages:
            folder = stored(files)
            user_code.search_first(folder)
            return user_code.resolve(Symbol(folder / entry, name, folder))
        if not any("PYBIND11_MODULE" in text for text in files.values()):
            files[entry] += _BINDING.format(name)
        return getattr(_extension(files, spec.compile_options or _CompileOptions()), name)

    def make(self) -> Any:
        try:
            solution = _decode(self.text, _Solution, self.source.name)
        except UsageError as error:
            raise BuildFailed(str(error)) from None
        with loading.building_candidate():
            run = self._entry_point(solution)
        in_order = self.definition.in_order
        if not solution.spec.destination_passing_style:
            return lambda *inputs: in_order(run(*inputs))
        if len(self.definition.outputs) == 1:
            return lambda *inputs, out: run(*inputs, out)
        return lambda *inputs, out: run(*inputs, *out)


def _extension(files: Mapping[str, str], options: _CompileOptions) -> Any:
    from torch.utils import cpp_extension

    folder, links = stored(files), list(options.ld_flags)
    if cpp_extension.CUDA_HOME:
        # The driver's library may be installed without the name that a linker looks for.
        links.append(f"-L{cpp_extension.CUDA_HOME}/lib64/stubs")
    return cpp_extension.load(
        "solution",
        [str(folder / name) for name in files if re.search(r"\.(c|cc|cpp|cxx|cu)$", name)],
        extra_cflags=list(options.cflags),
        extra_cuda_cflags=list(options.cuda_cflags),
        extra_ldflags=links,
        extra_include_paths=[str(folder)],
    )


@dataclass(frozen=True)
class SolExecBench(Problem):
    path: Path

    set_name, candidate_suffix = "SOL-ExecBench", ".json"

    @classmethod
    def find(cls, path: Path) -> list[SolExecBench]:
        if path.is_dir():
            return [cls(file.parent) for file in files_in(path, _DEFINITION)]
        return [cls(path.parent)] if path.name in (_DEFINITION, _WORKLOADS) else []

    @functools.cached_property
    def _definition(self) -> _Definition:
        file = self.path / _DEFINITION
        return _decode(read_text(file), _Definition, file)

    @property
    def size_names(self) -> Sequence[str]:
        return [name for name, axis in self._definition.axes.items() if axis.type != "expr"]

    def _axes(self, given: Mapping[str, Value]) -> dict[str, int]:
        """Raises ValueError."""
        axes = self._definition.axes
        known = {n: axis.value for n, axis in axes.items() if axis.value is not None} | dict(given)
        for name, axis in axes.items():
            if axis.type == "expr":
                known[name] = _evaluate(axis.expression, known)
            if not isinstance(size := known.get(name), int | float) or size % 1 or size < 0:
                raise ValueError(f"the axis {name} needs a whole number, not {size}")
        for constraint in self._definition.constraints or ():
            # Some are about the inputs' values, and name more than the axes.
            is_of_axes = set(re.findall(r"[A-Za-z_]\w*", constraint)) <= known.keys()
            if is_of_axes and not _evaluate(constraint, known):
                raise ValueError(f"the axes break the constraint {constraint}")
        return {name: int(size) for name, size in known.items()}

    def _check_inputs(self, workload: _Workload) -> None:
        for name in self._definition.inputs:
            if not (source := workload.inputs.get(name)):
                raise ValueError(f"`inputs` lacks {name}")
            if source.type == "custom" and not self._definition.custom_inputs_entrypoint:
                raise ValueError(f"{name} is custom, but there is no custom_inputs_entrypoint")

    def workloads(self, target: Target) -> Iterator[tuple[dict[str, Value], Definition]]:
        file, seen = self.path / _WORKLOADS, list[tuple[object, object]]()
        for number, line in enumerate(read_text(file).split("\n"), start=1):
            if not line.strip():
                continue
            workload = _decode(line, _Workload, f"{file}:{number}")
            params: dict[str, Value] = {**workload.axes, **target.sizes}
            try:
                self._check_inputs(workload)
                axes = self._axes(params)
            except ValueError as error:
                raise UsageError(f"{file}:{number}: {error}") from None
            # --set may make several alike.
            if (key := (axes, (workload.inputs, workload.tolerance))) in seen:
                continue
            if any(axes == other for other, _ in seen):
                params["workload"] = number
            seen.append(key)
            tolerance = SetTolerance(*msgspec.structs.astuple(workload.tolerance or _Tolerance()))
            definition = Definition(
                _Reference(self.path, self._definition),
                target.arrays,
                _Inputs(self.path, self._definition, workload, axes, target.device),
                origin=f"{self.path.name}/{_DEFINITION}",
                inputs_origin=f"{self.path.name}/{_WORKLOADS}:{number}",
                set_tolerance=tolerance,
            )
            yield params, definition

    def candidate(self, file: Path, target: Target) -> Recipe:
        return _Candidate(self.path, self._definition, file, read_text(file), target.device)

    @classmethod
    def pair(cls, problems: Sequence[Problem], file: Path, is_named: bool) -> Sequence[Problem]:
        with contextlib.suppress(UsageError):
            name = _decode(read_text(file), _Named, file).definition
            found = [p for p in problems if isinstance(p, cls) and p._definition.name == name]
            if (file.parent / _DEFINITION).exists() and not is_named:
                return [problem for problem in found if problem.path == file.parent]
            return [problem for problem in found if problem.path == file.parent] or found
        # One that cannot be read must still be counted, as a failure.
        is_solution = file.stem.startswith("solution")
        return [problem for problem in problems if is_solution and problem.path == file.parent]


def _evaluate(text: str, axes: Mapping[str, Value]) -> Any:
    if not re.fullmatch(r"[\w\s+\-*/%()<>=!]+", text):
        raise ValueError(f"{text!r} is no arithmetic on the axes")
    return declarations.evaluate(Expression(text, ""), axes)
