"""Lines to cells of text. Arrow parses the regular lines; only the odd ones are looked at one by one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from corehours.core.columns import flags, single
from corehours.core.errors import limit_error
from corehours.readers.base import Batch, Chunk
from corehours.readers.csv.truncation import Endings
from corehours.readers.tables.header import Header, header_of, split_cells

# Every job has a time. Headers and empty rows have none.
TIME_LIKE = r"\d[-:/.]\d|\d{5}"
_MOST_LINES_IN_A_CELL = 1000
# RE2 refuses to repeat a pattern more often than about this.
_WIDEST_REGULAR = 500
_INSIDE_QUOTES = re.compile(r'(?>(?:[^"]++|"")*)')


class Rows(NamedTuple):
    """The contract's columns of some rows, as text. An empty cell is null."""

    header: Header
    lines: np.ndarray
    cells: dict[str, pa.Array]


class Splitter:
    """Sorts a chunk's lines into rows. `end` is the offset of the first that must wait for more lines."""

    def __init__(
        self, chunk: Chunk, header: Header, first_header_line: int, endings: Endings, most: int
    ) -> None:
        self.header, self.batch = header, Batch()
        self._chunk, self._first_header_line = chunk, first_header_line
        self._endings, self._most_fields = endings, most
        ends = np.flatnonzero(np.frombuffer(chunk.data, np.uint8) == ord("\n")) + 1
        self._offsets = np.concatenate([[0], ends]).astype(np.int32)
        self._count = len(ends)
        self._lines = pa.StringArray.from_buffers(len(ends), *map(pa.py_buffer, (self._offsets, chunk.data)))
        self._odd_lines: dict[Header, np.ndarray] = {}
        self._regular: dict[Header, list[range]] = defaultdict(list)
        self._mended: dict[Header, dict[int, list[str]]] = defaultdict(dict)
        taken = self._sort_lines()
        self.end, self.next_line = int(self._offsets[taken]), chunk.first_line + taken

    def _sort_lines(self) -> int:
        index = 0
        while index < self._count:
            odd = self._odd()
            following = int(odd[odd.searchsorted(index)])
            if following > index:
                self._regular[self.header].append(range(index, following))
                index = following
            elif taken := self._take_odd(index):
                index += taken
            else:
                break
        return index

    def _odd(self) -> np.ndarray:
        """The lines that are not plainly one row under the present header, and then the number of lines."""
        if self.header not in self._odd_lines:
            regular = np.zeros(self._count + 1, bool)
            if self.header.width <= min(_WIDEST_REGULAR, self._most_fields):
                mark = f"\\x{ord(self.header.delimiter):02x}"
                cell = rf'(?:"(?:[^"\r]|"")*"| *(?:[^" \r{mark}][^\r{mark}]*)?)'
                shape = rf"^{cell}(?:{mark}{cell}){{{self.header.width - 1}}}$"
                lines = pc.binary_slice(self._lines.view(pa.binary()), 0, -1)
                regular[:-1] = flags(pc.match_substring_regex(lines, shape))
                regular[:-1] &= flags(pc.match_substring_regex(lines, TIME_LIKE))
            regular[: max(0, self._first_header_line - self._chunk.first_line + 1)] = False
            self._odd_lines[self.header] = np.flatnonzero(~regular)
        return self._odd_lines[self.header]

    def _text(self, index: int, count: int = 1) -> str:
        return self._chunk.data[self._offsets[index] : self._offsets[index + count] - 1].decode()

    def _cells(self, text: str, line: int) -> tuple[list[str], bool]:
        cells, is_open = split_cells(text, self.header.delimiter)
        if len(cells) > self._most_fields:
            raise limit_error(f"the row has more than {self._most_fields:,} fields", "max_fields", line)
        return cells, is_open

    def _take_odd(self, index: int) -> int:
        """The number of lines that it used, or 0 if that depends on lines to come."""
        text, line = self._text(index), self._chunk.first_line + index
        cells, is_open = self._cells(text, line)
        if not any(cell.strip() for cell in cells):
            return 1
        if not self._is_job(cells):
            if header := header_of(text):
                self._change_header(header, line)
                return 1
            if line < self._first_header_line or (text.startswith("#") and len(cells) < self.header.width):
                return 1
        count = self._record_length(index) if is_open else 1
        if count > 1:
            text = self._text(index, count)
            cells, is_open = self._cells(text, line)
        if count:
            self._mend(cells, is_open, line, text)
        return count

    def _change_header(self, header: Header, line: int) -> None:
        header.check(line)
        if (header != self.header or line == self._first_header_line) and (spare := header.ignored_titles()):
            names = ", ".join(spare)[:300]
            self.batch.warn(f"columns that the job CSV does not have were ignored: {names}", line)
        self.header = header

    def _is_job(self, cells: list[str]) -> bool:
        at = self.header.positions
        return (
            len(cells) >= self.header.least_width
            and cells[at["num_cores"]].strip()[:1].isdigit()
            and any(re.search(TIME_LIKE, cells[at[name]]) for name in ("submit_time", "start_time"))
        )

    def _record_length(self, index: int) -> int:
        """A quote joins lines only if it closes properly, they make one row, and none is a job by itself."""
        delimiter = self.header.delimiter
        for count in range(2, _MOST_LINES_IN_A_CELL + 1):
            if index + count > self._count:
                return int(self._chunk.is_last)
            latest = self._text(index + count - 1)
            if not self.header.is_exported and self._is_job(split_cells(latest, delimiter)[0]):
                break
            if _INSIDE_QUOTES.fullmatch(latest):
                continue
            cells, is_open = split_cells(self._text(index, count), delimiter)
            if not is_open:
                return count if self.header.least_width <= len(cells) <= self.header.width else 1
            # It goes on only if this line closed one cell and opened another.
            cells, is_open = split_cells(self._text(index, count) + '"', delimiter)
            if is_open or len(cells) > self.header.width:
                break
        return 1

    def _mend(self, cells: list[str], is_open: bool, line: int, text: str) -> None:
        width, found = self.header.width, len(cells)
        is_short = found < width and (
            is_open or found < self.header.least_width or self._endings.is_cut(self.header, cells)
        )
        if is_short or any(cell.strip() for cell in cells[width:]):
            cause = "a quote is not closed, and " if is_open else ""
            self.batch.records += 1
            self.batch.reject(
                line, f"{cause}the row has {found} fields where the header has {width}", text[:4000]
            )
            return
        if is_open:
            self.batch.warn("a quote is not closed and was read as text", line)
        if found < width and any(self.header.titles[found:]):
            self.batch.warn("the row has fewer fields than the header; the last were taken as empty", line)
        self._mended[self.header][line] = cells + [""] * (width - found)

    def rows(self) -> Iterator[Rows]:
        for header in dict.fromkeys([*self._regular, *self._mended]):
            spans, mended = self._regular[header], self._mended[header]
            lines = [np.arange(span.start, span.stop) + self._chunk.first_line for span in spans]
            tables = [self._parsed(header, spans)] if spans else []
            if mended:
                lines.append(np.array(list(mended)))
                columns = {
                    name: [row[at] or None for row in mended.values()]
                    for name, at in header.positions.items()
                }
                tables.append(pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string()))))
            table, numbers = pa.concat_tables(tables), np.concatenate(lines)
            if mended:
                table, numbers = table.take(numbers.argsort()), np.sort(numbers)
            yield Rows(header, numbers, {name: single(table[name]) for name in header.positions})

    def _parsed(self, header: Header, spans: list[range]) -> pa.Table:
        view = memoryview(self._chunk.data)
        pieces = [view[self._offsets[span.start] : self._offsets[span.stop]] for span in spans]
        data = pieces[0] if len(pieces) == 1 else b"".join(pieces)
        wanted = [str(index) for index in header.positions.values()]
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                column_names=list(map(str, range(header.width))), use_threads=False, block_size=len(data) + 1
            ),
            csv.ParseOptions(delimiter=header.delimiter),
            csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ).rename_columns(list(header.positions))
