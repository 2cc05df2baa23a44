"""A kernel that is bound to its buffers, and can be timed."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from kernelmark.report.explanation import Explanation


class Sample(NamedTuple):
    calls: int
    seconds: float
    cpu_seconds: float
    # If another process took its CPU for a while, the share of `seconds` in which it ran.
    running_share: float | None = None


def lead_in(calls: int, call_seconds: float) -> int:
    """How many untimed calls should come before a sample of `calls`."""
    # A longer call hardly feels the state that the last kernel left caches and threads in.
    return 1 + calls // 8 if call_seconds < 0.01 else 0


class Timer(ABC):
    # Says how the time differs from the back end's usual one, if it does.
    note: str | None = None
    is_on_host = True  # Whether the state of the CPUs bears on the time.
    returned_input: str | None = None  # If the last checked call returned one of its inputs.
    bytes_read = 0  # Where a set-up has changed the inputs' size, and that can be told.

    @abstractmethod
    def call(self) -> Sample:
        """One plain call on the checked slot, waited for."""

    @abstractmethod
    def measure(self, calls: int) -> Sample:
        """Times about that many calls; fewer only if the back end can do no more."""

    def replay(self) -> Sample:
        """Like `call`, but by the route that `measure` takes."""
        return self.call()

    def lone_call(self) -> Sample:
        """Like `call`, timed as well as one call can be."""
        return self.call()

    def explain(self, seconds: float) -> Explanation:
        """Looks into calls that last about that long in all."""
        return Explanation(notes=["this back end cannot look into a call"])

    def drop_results(self) -> None:  # noqa: B027
        """And all else that relies on the memory that its calls have taken."""

    def use_new_data(self) -> None:  # noqa: B027
        """The buffers have been filled again, so what was prepared from them is stale."""
