"""Wrapping a `call:` statement as a kernel, with a typed variable for each argument."""

import dataclasses
import hashlib
import json
import os
import re
import threading

from kernelmark.model.kernel import UserSource
from kernelmark.model.signature import Signature
from kernelmark.system.installed import cache_folder

_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "_Float16",
    "bfloat16": "uint16_t",
    "bool": "bool",
    "complex64": "std::complex<float>",
    "complex128": "std::complex<double>",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_TYPES_IN = {
    ".c": {"complex64": "float _Complex", "complex128": "double _Complex"},
    ".cu": {"float16": "__half", "bfloat16": "__nv_bfloat16"}
    | {"float8_e4m3fn": "__nv_fp8_e4m3", "float8_e5m2": "__nv_fp8_e5m2"},
    ".hip": {"float16": "__half"},
}
_HEADERS = {
    ".cu": {"__half": "cuda_fp16.h", "__nv_bf": "cuda_bf16.h", "__nv_fp8": "cuda_fp8.h"},
    ".hip": {"": "hip/hip_runtime.h", "__half": "hip/hip_fp16.h"},
    ".c": {"": "stdbool.h"},
}
_RUNTIMES = {".cu": "cuda", ".hip": "hip"}


def _variables(signature: Signature, language: str) -> dict[str, tuple[str, str]]:
    """The type and the value of each. Sizes are no constants, as they are none in real use."""
    variables = {}
    for number, (name, tensor) in enumerate({**signature.inputs, **signature.outputs}.items()):
        dtype = tensor.dtype_name if tensor else ""
        # Any other type is passed as its codes.
        element = (_TYPES | _TYPES_IN.get(language, {})).get(dtype, "uint8_t" if dtype else "void")
        variables[name] = f"{element}*", f"km->args[{number}].data"
    has_doubles = any(
        t.dtype_name in ("float64", "complex128") for t in signature.inputs.values() if t
    )
    for number, (name, value) in enumerate(signature.scalars.items(), start=len(variables)):
        if isinstance(value, float):
            variables[name] = "double" if has_doubles else "float", f"km->args[{number}].real"
        else:
            kind = "bool" if isinstance(value, bool) else "int64_t"
            variables[name] = kind, f"km->args[{number}].integer"
    # Results that have names of their own also go by number.
    numbered = {f"out{number}": variables[name] for number, name in enumerate(signature.outputs)}
    numbered |= {"out": numbered["out0"]} if len(numbered) == 1 else {}
    stream = f"{_RUNTIMES[language]}Stream_t" if language in _RUNTIMES else "void*"
    return (
        numbered | {"threads": ("int", "km->threads"), "stream": (stream, "km->stream")} | variables
    )


def include_line(source: UserSource) -> str:
    return f'#include "{source.path}"'


def wrapper_text(source: UserSource, signature: Signature) -> str:
    assert source.call
    statement, language = source.call.statement, source.language
    # Only those that it names, so that no other hides a function or needs a header.
    named = set(re.findall(r"\w+", statement))
    variables = {n: v for n, v in _variables(signature, language).items() if n in named}
    kinds = " ".join(kind for kind, _ in variables.values())
    headers = {"std::complex": "complex", **_HEADERS.get(language, {})}
    file, _, line = source.call.origin.rpartition(":")
    failure = "return NULL;"
    if runtime := _RUNTIMES.get(language):
        failure = (
            f"const {runtime}Error_t km_error = {runtime}GetLastError();\n"
            f"return km_error == {runtime}Success ? NULL : {runtime}GetErrorString(km_error);"
        )
    lines = [
        *(f"#include <{header}>" for part, header in headers.items() if part in kinds),
        include_line(source),
        "#include <kernelmark.h>",
        "const char* kernelmark_kernel(const km_call* km) {",
        *(f"{kind} {name} = ({kind}){value};" for name, (kind, value) in variables.items()),
        *([f"#line {line} {json.dumps(file)}"] if line.isdigit() else []),
        f"{{ {statement}; }}",
        failure,
        "}\n",
    ]
    return "\n".join(lines)


def wrapped(source: UserSource, text: str) -> UserSource:
    """Writes the wrapper to the cache, as the file to compile."""
    content = os.fsencode(text)
    cache_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
    (folder := cache_folder() / "calls").mkdir(exist_ok=True)
    path = folder / f"{hashlib.sha256(content).hexdigest()[:32]}{source.language}"
    if not (path.exists() and path.read_bytes() == content):
        # Whole or not at all, since another build may be reading it.
        draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        draft.write_bytes(content)
        draft.replace(path)
    return dataclasses.replace(source, path=path, call=None)
