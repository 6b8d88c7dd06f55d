"""Shows a person at a terminal that the command is at work."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from corehours.cli.display import has_display, open_display
from corehours.cli.output import say
from corehours.core.progress import Item, Progress


@contextmanager
def working(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """A bar and a clock, until the work ends or its result is printed. Gives what advances the bar."""
    if not has_display():
        yield lambda: None
        return
    with open_display() as display:
        task = display.add_task(label, total=total)
        try:
            yield lambda: display.advance(task)
        finally:
            display.remove_task(task)


class TerminalProgress(Progress):
    """Bars on a terminal. Elsewhere, such as under cron, only the lines that should stay."""

    def track(self, items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
        return _tracked(items, label, total) if total != 0 and has_display() else items

    def say(self, message: str) -> None:
        say(message)


def _tracked(items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    with working(label, total) as advance:
        for item in items:
            yield item
            advance()
