"""Fits text and tables to a terminal. No number, time or name is broken across lines if it can be helped."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

_GAP = 2
# Sentences are wrapped no narrower than this, and only words longer than that, such as paths, are broken.
_NARROWEST_TEXT, _LONGEST_WORD = 12, 36
_MOST_SIDE_BY_SIDE = 4
# A line's indent, with its bullet or label if it has one.
_LEAD = re.compile(r" *(?:- |\S.{0,24}?  +(?=\S))?")


class Column(NamedTuple):
    name: str
    cells: Sequence[str]
    is_number: bool

    @property
    def unwrapped_width(self) -> int:
        """The width at which no cell has to be wrapped."""
        return max(map(cell_len, [*self.cells, *self.name.split("_")]))

    @property
    def full_width(self) -> int:
        return max(self.unwrapped_width, cell_len(self.name))

    @property
    def least_width(self) -> int:
        if self.is_number:
            return self.unwrapped_width
        words = [*self.name.split("_"), *(word for cell in self.cells for word in cell.split(" "))]
        return min(self.unwrapped_width, _LONGEST_WORD, max(_NARROWEST_TEXT, *map(cell_len, words)))


def wrap(line: str, width: int) -> list[str]:
    """Wraps a line, with a hanging indent under the text of its first part."""
    if len(line) <= width:
        return [line]
    lead = match.end() if (match := _LEAD.match(line)) else 0
    indent = " " * (lead if line[:lead].strip() else lead + 2)
    return textwrap.wrap(
        line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def fit(columns: Sequence[Column], width: int, spare: Sequence[str] = ()) -> tuple[list[str], list[str]]:
    """Returns the lines, and the columns that were left out. Only those in `spare` can be, in order."""
    if _fits(columns, width):
        return _grid(columns, width), []
    if not columns[0].cells:
        return [], []
    if len(columns[0].cells) <= _MOST_SIDE_BY_SIDE and _fits(transposed := _transposed(columns), width):
        return _grid(transposed, width), []
    # Columns that are the same in every row are dropped first.
    varies = {column.name: len(set(column.cells)) > 1 for column in columns}
    left_out = sorted((name for name in spare if name in varies), key=varies.__getitem__)

    def without(names: Sequence[str]) -> list[Column]:
        return [column for column in columns if column.name not in names]

    if _fits(without(left_out), width):
        for name in left_out[::-1]:
            if _fits(without(fewer := [other for other in left_out if other != name]), width):
                left_out = fewer
        return _grid(without(left_out), width), [name for name in varies if name in left_out]
    return list(_blocks(columns, width)), []


def _fits(columns: Sequence[Column], width: int) -> bool:
    return sum(column.least_width + _GAP for column in columns) - _GAP <= width


def _transposed(columns: Sequence[Column]) -> list[Column]:
    first, rest = columns[0], [column for column in columns[1:] if any(column.cells)]
    rows = zip(first.cells, *(column.cells for column in rest), strict=True)
    names = Column(first.name, [column.name for column in rest], False)
    return [names, *(Column(title, cells, True) for title, *cells in rows)]


def _widths(columns: Sequence[Column], width: int) -> list[int]:
    """Gives any extra width to the columns' cells, the narrowest first, and then to their headings."""
    widths = [column.least_width for column in columns]
    room = width + _GAP - sum(widths) - _GAP * len(columns)
    unwrapped, full = [c.unwrapped_width for c in columns], [c.full_width for c in columns]
    while room and (short := [index for index, wanted in enumerate(unwrapped) if widths[index] < wanted]):
        widths[min(short, key=widths.__getitem__)] += 1
        room -= 1
    for index in sorted(range(len(columns)), key=lambda index: full[index] - widths[index]):
        if (more := full[index] - widths[index]) <= room:
            widths[index] += more
            room -= more
    return widths


def _folded(text: str, width: int, mark: str) -> list[str]:
    """Wraps text at the character `mark`, and within a word only if that is too long."""
    if cell_len(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(mark):
        if lines and cell_len(joined := lines[-1] + mark + word) <= width:
            lines[-1] = joined
        else:
            lines += _broken(word, width)
    return lines


def _broken(word: str, width: int) -> list[str]:
    """Breaks a word that is too long, after a slash if it is a path."""
    lines = [""]
    for piece in re.split("(?<=/)", word):
        if cell_len(lines[-1] + piece) <= width:
            lines[-1] += piece
        else:
            lines += chop_cells(piece, width)
    return [line for line in lines if line]


def _grid(columns: Sequence[Column], width: int) -> list[str]:
    widths = _widths(columns, width)

    def row(texts: Sequence[str], mark: str) -> list[str]:
        folded = [_folded(text, room, mark) for text, room in zip(texts, widths, strict=True)]
        if mark == "_":
            folded = [[""] * (max(map(len, folded)) - len(lines)) + lines for lines in folded]
        return [line(parts) for parts in zip_longest(*folded, fillvalue="")]

    def line(parts: Sequence[str]) -> str:
        padded = (
            " " * (room - cell_len(part)) + part if column.is_number else part + " " * (room - cell_len(part))
            for part, room, column in zip(parts, widths, columns, strict=True)
        )
        return (" " * _GAP).join(padded).rstrip()

    lines = [*row([column.name for column in columns], "_"), line(["─" * room for room in widths])]
    for cells in zip(*(column.cells for column in columns), strict=True):
        lines += row(cells, " ")
    return lines


def _blocks(columns: Sequence[Column], width: int) -> Iterator[str]:
    label = max(len(column.name) for column in columns)
    for index in range(len(columns[0].cells)):
        for column in columns:
            if cell := column.cells[index]:
                lines = _folded(cell, max(width - label - _GAP, _NARROWEST_TEXT), " ")
                yield from (
                    f"{n:<{label}}  {text}" for n, text in zip_longest([column.name], lines, fillvalue="")
                )
        yield ""
