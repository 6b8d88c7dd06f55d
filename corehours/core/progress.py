"""How long work tells a person where it is. The library is silent; the command line draws bars."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    def track(self, items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
        return items

    def say(self, message: str) -> None:
        """A line that should stay on the screen."""


SILENT = Progress()
