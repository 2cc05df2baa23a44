"""Compiling many variants of one file as one library, each in a namespace of its own.

Most of a small kernel's build goes on its headers and on linking, and a batch does those once.
Batches serve only a search's race. A time that is reported comes from an ordinary build.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelmark.build import calls
from kernelmark.build.cache import Product
from kernelmark.build.compiler import Compiler
from kernelmark.build.toolchains import TOOLCHAINS
from kernelmark.model.errors import CaseFailed
from kernelmark.model.kernel import UserSource
from kernelmark.model.values import Value
from kernelmark.system import digests
from kernelmark.system.installed import cache_folder

MOST_VARIANTS = 32  # In one batch.

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)(?:.*\\\n)*.*", re.MULTILINE)
_MACRO = re.compile(r"#[ \t]*(?:define|undef)[ \t]+(\w+)")
_QUOTED_INCLUDE = re.compile(r'(#[ \t]*include[ \t]*")([^"\n]+)')
# One variant's would hold for the next.
_LASTING_PRAGMA = re.compile(r"#[ \t]*pragma[ \t]+(?:GCC[ \t]+(?:optimize|target)|pack)")
# These bring in more source, which would not see the defines.
_MORE_SOURCE = re.compile(r"@|-include|-imacros|--pre-include|-optf|--options-file")
_MARK = re.compile(r"#?km_variant_(\d+)_")
# Errors that neither the batch nor a neighbour's bad syntax can cause.
_OWN_FAULT = re.compile(r"error.*(?:static.assert|#error|uses too much)")

Batch = Sequence[Mapping[str, Value]]


def _mark(number: int) -> str:
    return f"km_variant_{number}_"


def _includes(text: str) -> list[str]:
    """The directives up to the last #include, with any conditions that they leave open closed."""
    directives = list(_DIRECTIVE.finditer(_COMMENT.sub(" ", text)))
    while directives and directives[-1][1] != "include":
        directives.pop()
    depth = sum(found[1].startswith("if") - (found[1] == "endif") for found in directives)
    return [*(found[0] for found in directives), *["#endif"] * depth]


def _restoring(macros: Iterable[str], lines: Sequence[str]) -> list[str]:
    saved = [f'#pragma push_macro("{name}")' for name in macros]
    return [*saved, *lines, *(line.replace("push_macro", "pop_macro") for line in saved)]


class Batches:
    """Those of one entry, for one compiler."""

    def __init__(self, source: UserSource, wrapper: str | None, compiler: Compiler) -> None:
        """`source` is any of its variants, and `wrapper` makes a kernel of its `call`."""
        self._compiler, self._names = compiler, list(source.defines)
        # A warning would name a variant, as an error does.
        self._source = replace(source, defines={}, flags=(*source.flags, "-w"))
        content = source.path.read_bytes()
        self._read = {str(source.path): digests.of_bytes(content)}
        self._text = _QUOTED_INCLUDE.sub(self._located, content.decode("utf-8-sig", "replace"))
        self._headers, _, self._call = (wrapper or "").partition(calls.include_line(source))
        self._macros = sorted({*self._names, *_MACRO.findall(self._text)})
        key = digests.of_values(self._source, self._text, wrapper)
        self._index = cache_folder() / "batches" / f"{key}.jsonl"
        self._is_possible: bool | None = None

    def _located(self, include: re.Match[str]) -> str:
        beside = self._source.path.parent / include[2]
        return f"{include[1]}{beside}" if beside.is_file() else include[0]

    def _file(self, lines: Sequence[str]) -> UserSource:
        return calls.wrapped(self._source, "\n".join((*lines, "")))

    def _can_be_built(self) -> bool:
        """The headers are read once, so they must not depend on the defines."""
        flags = self._source.flags
        if (
            self._source.language == ".c"
            or _LASTING_PRAGMA.search(self._text)
            or any(_MORE_SOURCE.match(flag) or Path(flag).suffix in TOOLCHAINS for flag in flags)
        ):
            return False
        poison = f"#pragma GCC poison {' '.join(self._names)}"
        return self._compiler.can_preprocess(self._file([poison, *_includes(self._text)]))

    def _earlier(self) -> Iterable[Batch]:
        with contextlib.suppress(OSError):
            for line in self._index.read_bytes().splitlines():
                with contextlib.suppress(ValueError):
                    yield json.loads(line)

    def split(self, variants: Batch, cores: int) -> list[Batch]:
        """Batches that the cache is likely to have, and new ones for the rest."""
        known = {repr(defines): batch for batch in self._earlier() for defines in batch}
        old = {id(batch): batch for defines in variants if (batch := known.get(repr(defines)))}
        new = [defines for defines in variants if repr(defines) not in known]
        if self._is_possible is None and len(new) > cores:
            self._is_possible = self._can_be_built()
        if not self._is_possible or len(new) <= cores:
            return list(old.values())
        count = cores * -(-len(new) // (cores * MOST_VARIANTS))
        return [*old.values(), *(new[start::count] for start in range(count))]

    def _variant(self, number: int, defines: Mapping[str, Value]) -> list[str]:
        mark = _mark(number)
        place = json.dumps(f"{self._source.path}#{mark}", ensure_ascii=False)
        lines = [
            *(f"#define {name} {value}" for name, value in defines.items()),
            f"namespace {mark} {{",
            f"#line 1 {place}",
            # A C name is the same in every namespace.
            re.sub(r'extern\s*"C"', 'extern "C++"', self._text),
            re.sub(r"(?m)^#line .*", "", self._call),
            "}",
        ]
        return [
            *_restoring(self._macros, lines),
            'extern "C" __attribute__((visibility("default")))',
            f"const char* {mark}entry(const km_call* call) {{",
            f"return {mark}::kernelmark_kernel(call); }}",
        ]

    def _compile(self, batch: Batch) -> Product:
        lines = [self._headers, *_restoring(self._macros, _includes(self._text))]
        lines += ["#include <kernelmark.h>"]
        lines += [line for entry in enumerate(batch) for line in self._variant(*entry)]
        # nvcc would leave a function that lost its C name for the loader to miss.
        strict = ("-Xlinker", "--no-undefined")
        source = self._file(lines)
        return self._compiler.build(replace(source, flags=(*source.flags, *strict)))

    def build(self, batch: Batch) -> list[tuple[Mapping[str, Value], Product | CaseFailed]]:
        """A variant that is left out of the result needs an ordinary build."""
        try:
            product = self._compile(batch)
        except CaseFailed as failure:
            return self._build_the_rest(batch, failure.message)
        # This only saves time, and the cache may be read-only.
        with contextlib.suppress(OSError):
            if batch not in self._earlier():
                self._index.parent.mkdir(exist_ok=True)
                with self._index.open("ab") as index:
                    index.write(os.fsencode(f"{json.dumps(batch)}\n"))
        product = product._replace(files_read=product.files_read | self._read)
        return [(d, product._replace(symbol=f"{_mark(n)}entry")) for n, d in enumerate(batch)]

    def _build_the_rest(
        self, batch: Batch, errors: str
    ) -> list[tuple[Mapping[str, Value], Product | CaseFailed]]:
        named = {int(number) for number in _MARK.findall(errors)}
        refused: dict[int, Product | CaseFailed] = {
            int(mark[1]): CaseFailed("error", _MARK.sub("", line))
            for line in reversed(errors.splitlines())
            if _OWN_FAULT.search(line) and (mark := _MARK.search(line))
        }
        results = [(batch[number], failure) for number, failure in refused.items()]
        rest = [defines for number, defines in enumerate(batch) if number not in named]
        if named and rest:
            return results + self.build(rest)
        if not refused:
            self._is_possible = False
        return results
