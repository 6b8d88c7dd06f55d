"""Array indices, as in `1-9:2,20%4`."""

import re
from collections.abc import Iterable

_PIECE = re.compile(r"(\d{1,15})(?:-(\d{1,15})(?::([1-9]\d{0,14}))?)?")


def task_ranges(text: str) -> list[range]:
    pieces = _PIECE.findall(text.partition("%")[0])
    return [range(int(first), int(last or first) + 1, int(step or 1)) for first, last, step in pieces]


def without_tasks(text: str, tasks: Iterable[int]) -> str:
    """Removes `tasks` from the ranges without expanding them. The result is empty if none remain."""
    taken, remaining = sorted(tasks), []
    for rest in task_ranges(text):
        for task in taken:
            if task in rest:
                remaining.append(range(rest.start, task, rest.step))
                rest = range(task + rest.step, rest.stop, rest.step)
        remaining.append(rest)
    return ",".join(_as_text(piece) for piece in remaining if piece)


def _as_text(piece: range) -> str:
    if len(piece) == 1:
        return str(piece[0])
    return f"{piece[0]}-{piece[-1]}" + (f":{piece.step}" if piece.step > 1 else "")
