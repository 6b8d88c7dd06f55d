"""Manages the area at the bottom of a terminal in which progress bars are drawn."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress as Display

# This holds at most one display, which nested calls share.
_displays: "list[Display]" = []


_message_streams: list[TextIO] = []


def message_stream() -> TextIO:
    # While bars are drawn, they take over standard error and print its lines above them.
    return _message_streams[-1] if _message_streams and not _displays else sys.stderr


@contextmanager
def direct_messages() -> Iterator[None]:
    """During a run Dagster diverts standard error to its log files. Messages and bars go past that."""
    descriptor = None
    with suppress(OSError):
        descriptor = os.dup(sys.stderr.fileno())
    if descriptor is None:  # It is no file, so Dagster cannot divert it either.
        yield
        return
    with os.fdopen(
        descriptor, "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace"
    ) as stream:
        _message_streams.append(stream)
        try:
            yield
        finally:
            _message_streams.pop()


def has_display() -> bool:
    return bool(_displays) or message_stream().isatty()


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

    with direct_messages():
        display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(24),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(file=message_stream(), soft_wrap=True),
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
