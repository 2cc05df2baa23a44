"""A library comes from the cache only if building it again would give the same one."""

import ctypes
import os
import shutil
import subprocess

import pytest

from kernelmark.build import cache
from kernelmark.build.compiler import Compiler
from kernelmark.model.errors import CaseFailed
from kernelmark.model.kernel import UserSource

CLANG = shutil.which("clang++") or shutil.which("clang++-19")
EXPORT = 'extern "C" __attribute__((visibility("default"))) int value() { return %s; }\n'
LINKED = 'extern "C" int part();\n' + EXPORT % "part()"


class Workshop:
    def __init__(self, project, suffix):
        self.write, self.folder, self.suffix = project.write, project.folder, suffix

    def source(self, text, *flags):
        self._source = UserSource(self.write(f"src/k{self.suffix}", text), self.folder, flags, {})

    def build(self):
        return Compiler("any").build(self._source)

    def value(self):
        return ctypes.CDLL(str(self.build().library)).value()

    def tool(self, *command):
        subprocess.run(command, cwd=self.folder, check=True)

    def object(self, name, value):
        self.write(f"{name}.c", f"int part(void) {{ return {value}; }}")
        self.tool("cc", "-c", "-fPIC", f"{name}.c", "-o", f"{name}.o")

    def archive(self, name, value, options="rcs"):
        self.object(name, value)
        self.tool("ar", options, f"{name}.a", f"{name}.o")

    def for_linker(self, option):
        return f"-Xlinker={option}" if self.suffix == ".cu" else f"-Wl,{option}"


@pytest.fixture(autouse=True)
def trusts_stamps(monkeypatch):
    """As it does for files that are older than these."""
    monkeypatch.setattr(cache, "_SETTLING_NANOSECONDS", 20_000_000)


@pytest.fixture
def shop(project):
    return Workshop(project, ".cpp")


@pytest.fixture(params=["g++", "clang", "nvcc"])
def any_shop(request, project, monkeypatch):
    if not (program := CLANG if request.param == "clang" else shutil.which(request.param)):
        pytest.skip(f"needs {request.param}")
    is_cuda = request.param == "nvcc"
    monkeypatch.setenv("CUDACXX" if is_cuda else "CXX", program)
    shop = Workshop(project, ".cu" if is_cuda else ".cpp")
    if request.param == "clang":
        shop.source(EXPORT % 0)
        try:
            shop.build()
        except CaseFailed:
            pytest.skip("needs Clang's OpenMP library")
    return shop


def test_a_hit_compiles_nothing_and_ignores_unrelated_files(any_shop, monkeypatch):
    any_shop.source("#include <cstdio>\n" + EXPORT % 1, "-Iinclude", "-Llib")
    first = any_shop.build()
    monkeypatch.setattr(Compiler, "_compile", None)
    for name in ("include/other.h", "lib/libother.a", "src/notes.txt", "out.json"):
        any_shop.write(name, "")
    (any_shop.folder / f"src/k{any_shop.suffix}").touch()
    assert any_shop.build() == first


def test_a_library_that_changes_or_is_shadowed(any_shop):
    any_shop.source(LINKED, "-Lnew", "-Lold", "-lpart")
    any_shop.archive("old/libpart", 1)
    assert any_shop.value() == 1
    any_shop.archive("old/libpart", 2)
    assert any_shop.value() == 2
    any_shop.archive("new/libpart", 3)
    assert any_shop.value() == 3
    any_shop.tool("cc", "-shared", "old/libpart.o", "-o", "new/libpart.so")
    assert str(any_shop.folder / "new/libpart.so") in any_shop.build().files_read


def test_a_header_that_is_shadowed_or_only_asked_about(any_shop):
    text = """
    #include "deep/tune.h"
    #if __has_include(<extra.h>)
    #define EXTRA 10
    #else
    #define EXTRA 0
    #endif
    """
    any_shop.source(text + EXPORT % "TUNE + EXTRA", "-Ifirst", "-Isecond", "-Ithird")
    any_shop.write("second/deep/other.h", "")
    for number, folder in enumerate(("third", "second", "first", "src")):
        any_shop.write(f"{folder}/deep/tune.h", f"#define TUNE {number}")
        assert any_shop.value() == number
    any_shop.write("third/extra.h", "")
    assert any_shop.value() == 13


def test_response_files(any_shop):
    is_cuda = any_shop.suffix == ".cu"
    any_shop.source(EXPORT % "TUNE", *(("-optf", "outer") if is_cuda else ("@outer",)))
    any_shop.write("outer", "--options-file=inner" if is_cuda else "@inner")
    for number in (1, 2):
        any_shop.write("inner", f"-DTUNE={number}")
        assert any_shop.value() == number


def test_linker_scripts(any_shop):
    any_shop.source(LINKED, "-Llib", "-lpart", any_shop.for_linker("--version-script=exports"))
    any_shop.write("exports", "{ global: *; };")
    for number in (1, 2):
        any_shop.object(f"lib/part{number}", number)
    for number in (1, 2):
        any_shop.write("lib/libpart.so", f"INPUT(lib/part{number}.o)")
        assert any_shop.value() == number
    any_shop.write("exports", "{ local: *; };")
    assert not hasattr(ctypes.CDLL(str(any_shop.build().library)), "value")


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_library_path_with_each_linker(shop, monkeypatch, linker):
    if not shutil.which(f"ld.{linker}"):
        pytest.skip(f"needs {linker}")
    monkeypatch.setenv("LIBRARY_PATH", f"{shop.folder}/new one:{shop.folder}/old one")
    shop.source(LINKED, f"-fuse-ld={linker}", "-lpart")
    for number, folder in enumerate(("old one", "old one", "new one")):
        shop.archive(f"{folder}/libpart", number)
        assert shop.value() == number


def test_a_member_of_a_thin_archive(shop):
    shop.source(LINKED, "-Llib", "-lpart")
    shop.archive("lib/libpart", 1, "rcsT")
    assert shop.value() == 1
    shop.object("lib/libpart", 2)
    assert shop.value() == 2


def test_an_edit_that_keeps_the_size_and_the_time(shop):
    header = shop.write("src/tune.h", "#define TUNE 1")
    shop.source('#include "tune.h"\n' + EXPORT % "TUNE")
    assert shop.value() == 1
    before = header.stat()
    header.write_text("#define TUNE 2")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert shop.value() == 2


def test_flags_that_write_a_dependency_file_hide_no_header(shop):
    shop.source('#include "tune.h"\n' + EXPORT % "TUNE", "-MMD", "-MF", "k.d")
    assert str(shop.write("src/tune.h", "#define TUNE 1")) in shop.build().files_read


def test_another_compiler_with_the_same_name_and_version(shop, monkeypatch):
    shop.source(EXPORT % "TUNE")
    for number in (1, 2):
        (script := shop.write("cxx", f'#!/bin/sh\nexec c++ -DTUNE={number} "$@"')).chmod(0o700)
        monkeypatch.setenv("CXX", str(script))
        assert shop.value() == number


def test_the_compilers_own_programs_are_inputs(any_shop):
    any_shop.source(EXPORT % 1)
    names = {path.rpartition("/")[2] for path in any_shop.build().files_read}
    assert "ld" in names
    assert any(name.startswith(("cc1plus", "clang")) for name in names)
    assert any_shop.suffix != ".cu" or {"cicc", "ptxas"} <= names


def test_a_file_that_the_build_writes_is_no_input(shop):
    shop.source(EXPORT % 1, "-Wl,-Map=out.map")
    assert shop.value() == 1
    assert str(shop.folder / "out.map") not in shop.build().files_read


@pytest.mark.parametrize("kind", ["json", "so"])
@pytest.mark.parametrize(
    "damage",
    [lambda whole: b"", lambda whole: whole[:999], lambda whole: bytes(99) + whole[99:]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_entry_is_built_again(shop, kind, damage):
    shop.source(EXPORT % 7)
    shop.build()
    (file,) = shop.folder.glob(f"cache/*.{kind}")
    file.write_bytes(damage(file.read_bytes()))
    assert shop.value() == 7


def test_an_error_is_not_buried_in_the_log(any_shop):
    any_shop.source(EXPORT % "oops")
    with pytest.raises(CaseFailed, match="oops") as caught:
        any_shop.build()
    assert "search starts here" not in caught.value.message
