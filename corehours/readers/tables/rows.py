"""Splits the lines below a header into rows, and keeps the line number of each."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from corehours.core.columns import single
from corehours.core.errors import limit_error
from corehours.readers.base import Batch, Chunk
from corehours.readers.tables.header import Header, column_key, split_cells

_MOST_LINES_IN_A_CELL = 1000
# Good rows as well-formed CSV, and their line numbers.
Piece = tuple[bytes | memoryview, np.ndarray]


class Rows(NamedTuple):
    """The contract's columns of some rows, as text. An empty cell is null."""

    header: Header
    lines: np.ndarray
    cells: dict[str, pa.Array]
    # Where the rows of several files are together: the number of each row's file, in ascending order.
    files: np.ndarray | None = None


class Splitter:
    """Sorts a chunk's lines into rows and rejections. A strict one rejects short rows and skips totals."""

    def __init__(self, chunk: Chunk, header: Header, max_fields: int, strict: bool = False) -> None:
        self.header, self.batch = header, Batch()
        self._chunk, self._max_fields, self._strict = chunk, max_fields, strict
        ends = np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == ord("\n")) + 1
        self._offsets, self._count = np.concatenate([[0], ends]).astype(np.int32), len(ends)
        self.pieces: dict[Header, list[Piece]] = defaultdict(list)
        # The places of the columns that have no title and yet hold something.
        self.untitled: set[int] = set()
        index = 0
        while index < self._count and (taken := self._take(index)):
            index += taken
        # The lines from here on may belong to a record that later lines complete.
        self.end, self.next_line = int(self._offsets[index]), chunk.first_line + index

    def _take(self, index: int) -> int:
        """Reads the record that starts here. Returns its number of lines, or 0 if it must wait for more."""
        text, line = self._text(index), self._chunk.first_line + index
        cells, is_open = self._cells(text, line)
        if not any(cell.strip() for cell in cells) or self._skips(cells, line, text):
            return 1
        count = self._record_length(index, cells) if is_open else 1
        if count == 0:
            return 0
        if count > 1:
            text = self._text(index, count)
            cells, is_open = self._cells(text, line)
        if fault := self._fault(cells, is_open, line, text):
            self.batch.add_rejected(line, fault, text[:4000])
        else:
            width, row = self.header.width, io.StringIO()
            filled = (at for at, cell in enumerate(cells[:width]) if cell.strip())
            self.untitled.update(at for at in filled if not self.header.titles[at])
            csv.writer(row, delimiter=self.header.delimiter).writerow((cells + [""] * width)[:width])
            self.pieces[self.header].append((row.getvalue().encode(), np.array([line])))
        return count

    def _text(self, index: int, count: int = 1) -> str:
        return self._chunk.data[self._offsets[index] : self._offsets[index + count] - 1].decode()

    def _cells(self, text: str, line: int) -> tuple[list[str], bool]:
        cells, is_open = split_cells(text, self.header.delimiter)
        if len(cells) > self._max_fields:
            raise limit_error(f"the row has more than {self._max_fields:,} fields", "max_fields", line)
        return cells, is_open

    def _record_length(self, index: int, first: list[str]) -> int:
        """A quote joins lines only if it closes properly, they make one row, and none is a row by itself."""
        delimiter, width = self.header.delimiter, self.header.width
        for count in range(2, _MOST_LINES_IN_A_CELL + 1):
            if index + count > self._count:
                return 1 if self._chunk.is_last else 0
            latest = self._text(index + count - 1)
            if self._is_own_row(split_cells(latest, delimiter)[0], first):
                break
            if '"' not in latest.replace('""', ""):
                continue
            cells, is_open = split_cells(self._text(index, count), delimiter)
            if not is_open:
                return count if len(cells) >= self.header.least_width and not any(cells[width:]) else 1
            # The record goes on only if this line closed one cell and opened another.
            cells, is_open = split_cells(self._text(index, count) + '"', delimiter)
            if is_open or len(cells) > width:
                break
        return 1

    def _is_own_row(self, cells: list[str], first: list[str]) -> bool:
        """Whether both lines are complete, and the later has a keyword or a number where one belongs."""
        field_of, positions = self.header.contract.field, self.header.positions
        return min(len(first), len(cells)) >= self.header.width and any(
            cell.lower() in (field.enum or ()) or (field.type != "string" and cell[:1].isdigit())
            for field, cell in ((field_of(name), cells[at].strip()) for name, at in positions.items())
        )

    def _skips(self, cells: list[str], line: int, text: str) -> bool:
        """Whether the line is a comment, a repeated header or a row of totals."""
        first = cells[0].strip().lower()
        is_header = column_key(text) == column_key("".join(self.header.titles))
        return is_header or first.startswith("#") or (self._strict and first == "total")

    def _fault(self, cells: list[str], is_open: bool, line: int, text: str) -> str | None:
        header = self.header
        named = max(at for at, title in enumerate(header.titles, 1) if title)
        cause = f"the row has {len(cells)} cells, but the header has {named}"
        if is_open:
            return "a quote is not closed, or text follows it"
        if "\r" in text.rstrip() and '"' not in text:
            return "the row holds a carriage return; save the file with one kind of line end"
        if any(cell.strip() for cell in cells[header.width :]):
            return f"{cause}; put text with {header.delimiter!r} in quotes"
        return cause if len(cells) < (named if self._strict else header.least_width) else None

    def rows(self, further: Mapping[str, str] | None = None) -> Iterator[Rows]:
        """`further` has the titles of other columns to read, by name."""
        for header, pieces in self.pieces.items():
            yield rows_of(header, pieces, further)


def rows_of(header: Header, pieces: Sequence[Piece], further: Mapping[str, str] | None) -> Rows:
    texts, lines = zip(*pieces, strict=True)
    data = texts[0] if len(texts) == 1 else b"".join(texts)
    positions = header.further_positions(further or {}) | header.positions
    wanted = {name: str(at) for name, at in positions.items()}
    names = list(map(str, range(header.width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted.values(), pa.string()),
            include_columns=list(dict.fromkeys(wanted.values())),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return Rows(header, np.concatenate(lines), {name: single(table[at]) for name, at in wanted.items()})
