"""What a spread run needs of whatever starts its jobs."""

from collections.abc import Sequence
from typing import Protocol

from kernelmark.runs.request import Request
from kernelmark.runs.spread.parts import Part


class Jobs(Protocol):
    total: int
    retries: int  # For each part.

    def start(self, request: Request, parts: Sequence[Part]) -> None:
        """Raises UsageError."""

    def alive(self) -> set[int]:
        """The numbers of the parts that may still have a job. Raises UsageError."""

    def cancel(self) -> None:
        """And waits a while, so that each can save."""

    def last_words(self, part: Part) -> str:
        """Of its latest job."""
