"""How a run tells a view of itself."""

from kernelmark.report.model import Section
from kernelmark.report.searches import Search


class Observer:
    """Told of a run as it goes."""

    def began(self, activity: str) -> None:
        """Something that may take long, and whose length is unknown."""

    def ended(self) -> None:
        """Of what last began."""

    def progressed(self, fraction: float, activity: str) -> None:
        pass

    def ranked(self, search: Search) -> None:
        """A search that is still going on has new standings."""

    def finished(self, section: Section) -> None:
        """By now the section is in the report's file."""
