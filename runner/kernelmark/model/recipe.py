"""A function that a worker puts together from files in someone else's format."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar


class Recipe(ABC):
    """Subclasses are frozen dataclasses. Their `repr` tells a later run whether they changed."""

    name: ClassVar[str]
    compiles: ClassVar[bool] = False  # Where its file does not show that.

    @property
    @abstractmethod
    def file(self) -> Path:
        """The user's."""

    @abstractmethod
    def make(self) -> Any:
        """Runs the user's code, so only a worker may call it."""
