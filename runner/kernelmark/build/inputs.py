"""Working out what a build read, and where it looked, from what its tools printed."""

# Paths are strings here, since there are thousands and pathlib is slow.
# ruff: noqa: PTH118, PTH119

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_INCLUDE_FOLDERS = re.compile(r"search starts here:\n((?: .*\n)*)")
_MISSING_FOLDER = re.compile(r'^ignoring nonexistent directory "(.*)"$', re.MULTILINE)
_LINKER_ATTEMPT = re.compile(r"[Aa]ttempt to open (.*) (?:succeeded|failed)$", re.MULTILINE)
_LINKER_SCRIPT = re.compile(r"^opened script file (.*)$", re.MULTILINE)
_ARCHIVE_MEMBER = re.compile(r"\([^()]*\)$")
_NVCC_VARIABLE = re.compile(r"^#\$ (\w+)=(.*)$", re.MULTILINE)
_NVCC_PROGRAM = re.compile(r'^#\$ "?([^\s"=]+)"? ', re.MULTILINE)
_RESPONSE_FILE = re.compile(r"(?:@|(?:-optf|--options-file)[=\n])([^,\n]+)")
# The preprocessor lists neither a header that was only asked about nor what the assembler reads.
_UNLISTED_NAME = re.compile(rb'(?:__has_include(?:_next)?\s*\(|\.incbin)\s*\\?["<]([^">\\\n]+)')


class Inputs(NamedTuple):
    files: list[str]
    # A file that appears in one of the folders under one of the names may be read next time.
    folders: list[str]
    names: list[str]


def _words(text: str, quotes: str = "\"'") -> Iterator[str]:
    """As a shell splits them, but what is not a command line may have a quote left open."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.quotes, words.commenters = True, quotes, ""
    try:
        yield from words
    except ValueError:
        return


def _existing(folder: Path, names: Iterable[str]) -> set[str]:
    # Unlike Path.is_file, this takes a word that is too long to be a file's name.
    return set(filter(os.path.isfile, {os.path.join(folder, name) for name in names}))


def listing_command(command: Sequence[str]) -> list[str]:
    """Prints the rules for `sources_in`. The user's own flags must not send them to a file."""
    pairs = zip(("", *command), command, strict=False)
    kept = (w for before, w in pairs if before != "-MF" and not re.match("-M(M?D$|F)", w))
    return [*kept, "-M"]


def sources_in(rules: str, folder: Path) -> set[str]:
    """The sources and all their includes, from the rules that -M prints."""
    return _existing(folder, _words(rules.replace("\\\n", " ").replace("$$", "$"), quotes=""))


def _with_response_files(words: list[str], folder: Path) -> list[str]:
    seen: set[str] = set()
    while files := _existing(folder, _RESPONSE_FILE.findall("\n".join(words))) - seen:
        seen |= files
        words = words + [w for file in files for w in _words(os.fsdecode(Path(file).read_bytes()))]
    return words


def _nvcc_programs(log: str) -> Iterator[str]:
    """It finds them through variables of its own, which it prints first."""
    variables = dict(_NVCC_VARIABLE.findall(log))
    for name in _NVCC_PROGRAM.findall(log):
        name = re.sub(r"\$(\w+)", lambda match: variables.get(match[1], ""), name)
        yield shutil.which(name, path=variables.get("PATH")) or name


def _thin_members(archive: str) -> list[str]:
    """A thin archive holds only the paths of its objects, and may stay the same as they change."""
    with Path(archive).open("rb") as file:
        if file.read(8) != b"!<thin>\n":
            return []
    return os.fsdecode(subprocess.run(["ar", "t", archive], capture_output=True).stdout).split("\n")


def _header_searches(sources: set[str], log: str, folder: Path) -> tuple[set[str], set[str]]:
    """The folders in which includes are looked for, and the names that may have been written."""
    listed = [line[1:] for lines in _INCLUDE_FOLDERS.findall(log) for line in lines.splitlines()]
    # An include in quotes is first looked for beside the file that has it.
    roots = {*listed, *_MISSING_FOLDER.findall(log), *map(os.path.dirname, sources)}
    roots = {os.path.join(folder, root, "") for root in (*roots, "")}
    roots |= {os.path.join(os.path.normpath(root), "") for root in roots}
    names = {file[len(root) :] for file in sources for root in roots if file.startswith(root)}
    return roots, names


def find_inputs(command: Sequence[str], folder: Path, sources: set[str], log: str) -> Inputs:
    """`log` is what the compiler and the linker printed when they were asked to be verbose."""
    lines = log.split("\n")
    commands = (line for line in lines if " -" in line)
    words = _with_response_files([*command, *(w for c in commands for w in _words(c))], folder)
    parts = [part for word in words for part in re.split("[,=@]", word)]
    attempts = _LINKER_ATTEMPT.findall(log)
    traced = [_ARCHIVE_MEMBER.sub("", line) for line in lines]
    named = (*words, *parts, *attempts, *traced, *_LINKER_SCRIPT.findall(log), *_nvcc_programs(log))
    files = _existing(folder, named)
    libraries = [file for file in files if file.endswith((".a", ".so"))]
    files |= _existing(folder, (member for file in libraries for member in _thin_members(file)))

    roots, names = _header_searches(sources, log, folder)
    contents = (Path(file).read_bytes() for file in sources)
    unlisted = {os.fsdecode(name) for text in contents for name in _UNLISTED_NAME.findall(text)}
    files |= _existing(folder, (os.path.join(root, name) for root in roots for name in unlisted))
    # GCC reads a precompiled header in place of one that it lists.
    files |= sources | _existing(folder, (f"{file}.gch" for file in sources))
    names |= unlisted | {f"{os.path.basename(file)}.gch" for file in sources}

    subfolders = {str(parent) for name in names for parent in Path(name).parents[:-1]}
    below = filter(os.path.isdir, (os.path.join(root, sub) for root in roots for sub in subfolders))
    searched = {
        *(part[2:] for part in parts if part.startswith("-L")),
        *map(os.path.dirname, (*attempts, *files)),
    }
    names |= {os.path.basename(file) for file in (*attempts, *files)}
    names |= {Path(file).stem + suffix for file in libraries for suffix in (".a", ".so")}
    folders = {str(folder / place) for place in (*roots, *below, *searched)}
    components = {part for name in names for part in name.split("/")}
    return Inputs(sorted(files), sorted(folders), sorted(components))
