"""Manages the area at the bottom of a terminal in which progress bars are drawn."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress as Display

# This holds at most one display, which nested calls share.
_displays: "list[Display]" = []


def has_display() -> bool:
    return bool(_displays) or sys.stderr.isatty()


def clear_display() -> None:
    """Removes the progress bars, so that results can be printed."""
    while _displays:
        _displays.pop().stop()


@contextmanager
def open_display() -> "Iterator[Display]":
    if _displays:
        yield _displays[0]
        return
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    _displays.append(display)
    try:
        display.start()
        yield display
    finally:
        clear_display()
