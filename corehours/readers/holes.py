"""Holes: the runs of NULs that a crash, or rotation with `copytruncate`, leaves in place of text."""

import re
from collections import Counter
from typing import NamedTuple

from corehours.readers.text import normalise

# A few NULs are stray characters, which are simply removed.
_SHORTEST = b"\0" * 16
_HOLE = re.compile(_SHORTEST + b"\0*")


class Hole(NamedTuple):
    line: int
    # What stands before it on that line. It does not belong to what follows the hole.
    lost: str


def shortened(data: bytes, first_line: int, dropped: Counter[int]) -> bytes:
    """Cuts each hole down to a few bytes, and adds the number of the others to their line in `dropped`."""
    if b"\0" not in data:
        return data
    pieces, line, position = [], first_line, 0
    for hole in _HOLE.finditer(data):
        line += data.count(b"\n", position, hole.start())
        dropped[line] += hole.end() - hole.start() - len(_SHORTEST)
        pieces.append(data[position : hole.start()])
        position = hole.end()
    return _SHORTEST.join([*pieces, data[position:]])


def text_and_holes(data: bytes, first_line: int) -> tuple[bytes, list[Hole]]:
    """Normalises the lines. Of a line with a hole, only what follows the hole remains."""
    if b"\0" not in data:
        return normalise(data), []
    lines, holes = data.split(b"\n"), []
    for index, line in enumerate(lines):
        before, hole, lines[index] = line.rpartition(_SHORTEST)
        if hole:
            holes.append(Hole(first_line + index, normalise(before).decode().strip()))
    return normalise(b"\n".join(lines)), holes
