"""Tells a row that was cut short from one that merely ends early, by the file's first rows."""

import re
from collections import defaultdict
from functools import cached_property

from corehours.readers.csv import CONTRACT
from corehours.readers.tables.header import Header, header_of, split_cells

_SAMPLE_ROWS = 200
_CLOCKS = {field.name for field in CONTRACT.fields if field.type in ("datetime", "duration")}


def _shape(cell: str) -> str:
    """The cell with zeros for its digits, so that 2025-03-03T00:37:11.5 becomes 0-0-0T0:00:00.

    Minutes, seconds and epochs keep their number of digits, because only theirs is fixed.
    """
    zeros = re.sub(r"\d", "0", re.sub(r"(:\d\d)[.,]\d+", r"\1", cell.strip()))
    return re.sub(r"(?<![:0])0{1,4}(?!0)", "0", zeros).replace("PM", "AM")


class Endings:
    def __init__(self, head: str, header_line: int, header: Header) -> None:
        self._head, self._header_line, self._header = head, header_line, header

    @cached_property
    def _lines(self) -> list[str]:
        return self._head.split("\n")[self._header_line : -1][:_SAMPLE_ROWS]

    @cached_property
    def _sample(self) -> list[list[str]]:
        lines = self._lines
        rows = (split_cells(line, self._header.delimiter) for line in lines if not header_of(CONTRACT, line))
        return [cells for cells, is_open in rows if not is_open and len(cells) >= self._header.least_width]

    @cached_property
    def _shapes(self) -> dict[str, set[str]]:
        shapes = defaultdict(set)
        for name in _CLOCKS.intersection(self._header.positions):
            index = self._header.positions[name]
            for row in self._sample:
                # The last cell of a short row may itself be cut, so it is not used as an example.
                usable = row[:-1] if len(row) < self._header.width else row
                if index < len(usable):
                    shapes[name].add(_shape(usable[index]))
        return shapes

    @cached_property
    def drops_empty_cells(self) -> bool:
        """Whether this file's writer leaves out the empty cells at the end of a row."""
        delimiter, width = self._header.delimiter, self._header.width
        if all('"' not in line and line.count(delimiter) + 1 >= width for line in self._lines):
            return False
        return 4 * sum(len(row) < self._header.width for row in self._sample) > len(self._sample)

    def is_cut(self, header: Header, cells: list[str]) -> bool:
        """Whether the last cell is only the beginning of a time as this file spells them."""
        name = next((name for name, index in header.positions.items() if index == len(cells) - 1), None)
        if name not in _CLOCKS or not cells[-1].strip():
            return False
        shape, known = _shape(cells[-1]), self._shapes[name]
        if not any(known) and name == "finish_time":
            # With a mapping, there may be no such column before it.
            submit = cells[header.positions.get("submit_time", len(cells)) :][:1]
            known = self._shapes["submit_time"] or set(map(_shape, submit))
        is_number = set(shape) == {"0"} and any(set(other) == {"0"} for other in known)
        is_seconds = is_number and CONTRACT.field(name).type == "duration"
        return shape not in known and not is_seconds and any(other.startswith(shape) for other in known)
