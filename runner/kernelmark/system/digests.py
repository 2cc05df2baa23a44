"""Short values that change when a file or a description does."""

import hashlib
import io
from pathlib import Path

import xxhash

MISSING = "missing"

_MOST_HASHED_BYTES = 64 << 20


def of_bytes(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def of_values(*values: object) -> str:
    return of_bytes(ascii(values).encode())


def of_status(path: str) -> str:
    """From the size and the time alone. Raises OSError."""
    status = Path(path).stat()
    return f"{status.st_size} bytes at {status.st_mtime_ns}"


def of_file(path: str) -> str:
    try:
        # Opening a pipe could wait for ever.
        if not Path(path).is_file():
            return MISSING
        if Path(path).stat().st_size > _MOST_HASHED_BYTES:
            return of_status(path)
        # Workers watch `open`, and this read is not the kernel's.
        with io.FileIO(path) as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    except OSError:
        return MISSING
