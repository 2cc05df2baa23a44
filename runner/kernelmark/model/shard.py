"""One of the parts into which a run is cut."""

import re
from typing import NamedTuple

from kernelmark.model.errors import UsageError

MOST_SHARDS = 10_000


class Shard(NamedTuple):
    number: int  # From 1.
    total: int

    @classmethod
    def parse(cls, text: object, role: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text), re.ASCII)
        if not (match and 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS):
            raise UsageError(
                f"{role}: write I/N, such as 2/8, with I from 1 to N and N at most "
                f"{MOST_SHARDS:,}, not {text!r}"
            )
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"
