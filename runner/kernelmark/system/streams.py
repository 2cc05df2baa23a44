"""Writing to pipes and terminals whose reader may have gone."""

import errno
import fcntl
import io
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any


class Stream(io.FileIO):
    """Writes everything, or drops it if nobody is reading: the run and its exit code go on."""

    def write(self, content: Any) -> int:
        rest = memoryview(content)
        try:
            while rest:
                rest = rest[os.write(self.fileno(), rest) :]
        except OSError as error:
            # A terminal that has been closed gives EIO.
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
        return len(content)


def outlive_readers() -> None:
    """Makes standard output and standard error into such streams."""
    for name in ("stdout", "stderr"):
        if usual := getattr(sys, name):
            stream = Stream(usual.fileno(), "w", closefd=False)
            text = io.TextIOWrapper(stream, usual.encoding, "backslashreplace", write_through=True)
            setattr(sys, name, text)


def redirected_to(path: Path) -> int | None:
    """The descriptor that the shell has opened for writing to this file, as in `>> log`."""
    for descriptor in sorted(int(entry.name) for entry in Path("/proc/self/fd").iterdir()):
        with suppress(OSError):
            if (
                os.get_inheritable(descriptor)
                and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
                and os.path.samestat(os.fstat(descriptor), path.stat())
            ):
                return descriptor
    return None
