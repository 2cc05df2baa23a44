"""A function that a worker puts together from files in someone else's format."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar


class Recipe(ABC):
    """Subclasses are frozen dataclasses. Their `repr` tells a later run whether they changed."""

    name: ClassVar[str]

    @property
    def compiler(self) -> str | None:
        """What it is built with, such as `cpp_extension`, where its file does not say so."""
        return None

    @property
    @abstractmethod
    def file(self) -> Path:
        """The user's."""

    @abstractmethod
    def make(self) -> Any:
        """Runs the user's code, so only a worker may call it."""
