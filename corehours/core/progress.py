"""Reports the progress of long work. This class shows nothing; the command line's subclass draws bars."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


class Progress:
    def track(self, items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
        return items

    def say(self, message: str) -> None:
        """Shows a line that stays on the screen."""


SILENT = Progress()
