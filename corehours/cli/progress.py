"""Shows a person at a terminal that the command is at work."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from corehours.cli.display import has_display, open_display
from corehours.cli.output import say
from corehours.core.progress import Item, Progress


@contextmanager
def working(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Shows a progress bar until the work ends or a result is printed. Yields a function to advance it."""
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
    """Draws progress bars on a terminal. Elsewhere, such as under cron, it prints only the messages."""

    def track(self, items: Iterable[Item], label: str, total: int | None) -> Iterable[Item]:
        return _tracked(items, label, total) if total != 0 and has_display() else items

    def say(self, message: str) -> None:
        say(message)


def _tracked(items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    with working(label, total) as advance:
        for item in items:
            yield item
            advance()
