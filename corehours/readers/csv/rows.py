"""The job CSV's own rules for rows. Its files are large, so regular lines go straight to Arrow."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.base import Chunk
from corehours.readers.csv import is_exported
from corehours.readers.csv.mapped_header import MappedHeader, later_header
from corehours.readers.csv.truncation import Endings
from corehours.readers.tables.header import Header
from corehours.readers.tables.rows import Splitter
from corehours.readers.torn import TORN_AND_LOST

# Every job has a time. Headers and empty rows have none.
TIME_LIKE = r"\d[-:/.]\d|\d{5}"
# A date or an epoch, which no count is likely to pass for.
_TIME = r"\d[-/.]\w+[-/.]\d+[T ]+\d|\d{4} +\d+:\d|\d{4}-\d\d-\d|\b1\d{9}"
_COUNT = re.compile(r'[ "]*\d{1,8}(?:[.,]\d+)?[ "]*')
_NUMERIC = re.compile(r" *\d[-+\d.,:/ TZ]*")
_TIMES = ("submit_time", "start_time", "finish_time")
# RE2 refuses to repeat a pattern more often than about this.
_WIDEST_REGULAR = 500


class JobSplitter(Splitter):
    def __init__(
        self,
        chunk: Chunk,
        header: Header,
        max_fields: int,
        header_line: int,
        endings: Endings,
        settings: ReadingSettings,
    ) -> None:
        self._kept, self._columns = settings.keep_columns, settings.columns
        self._first_header_line, self._endings = header_line, endings
        self._irregular: dict[Header, np.ndarray] = {}
        super().__init__(chunk, header, max_fields)

    def _take(self, index: int) -> int:
        if self.header not in self._irregular:
            self._irregular[self.header] = self._irregular_lines()
        irregular = self._irregular[self.header]
        end = int(irregular[irregular.searchsorted(index)])
        if end == index:
            return super()._take(index)
        data = memoryview(self._chunk.data)[self._offsets[index] : self._offsets[end]]
        self.pieces[self.header].append((data, np.arange(index, end) + self._chunk.first_line))
        return end - index

    def _irregular_lines(self) -> np.ndarray:
        """The indexes of the lines that need a closer look, followed by the number of lines.

        Arrow would let a stray quote swallow later rows, and names no line for a row of the wrong width.
        """
        regular = np.zeros(self._count + 1, bool)
        if self.header.width <= min(_WIDEST_REGULAR, self._max_fields):
            buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._chunk.data)]
            lines = pa.Array.from_buffers(pa.binary(), self._count, buffers)
            regular[:-1] = self._have_all_cells(lines)
            regular[:-1] &= flags(pc.match_substring_regex(lines, TIME_LIKE))
            if self._endings.drops_empty_cells:
                # A torn row and a short one may together have just the right number of cells.
                regular[:-1] &= pc.count_substring_regex(lines, _TIME).to_numpy() <= len(_TIMES)
        regular[: max(0, self._first_header_line - self._chunk.first_line + 1)] = False
        return np.flatnonzero(~regular)

    def _have_all_cells(self, lines: pa.Array) -> np.ndarray:
        data, delimiter = self._chunk.data, self.header.delimiter
        if b'"' not in data and b"\r" not in data and delimiter != " ":
            marks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(delimiter))
            return np.diff(marks.searchsorted(self._offsets)) == self.header.width - 1
        mark = f"\\x{ord(delimiter):02x}"
        cell = rf'(?:"(?:[^"\r]|"")*"| *(?:[^" \r{mark}][^\r{mark}]*)?)'
        shape = rf"^{cell}(?:{mark}{cell}){{{self.header.width - 1}}}$"
        return flags(pc.match_substring_regex(pc.binary_slice(lines, 0, -1), shape))

    def _is_job(self, cells: list[str]) -> bool:
        at = self.header.positions
        if isinstance(self.header, MappedHeader):
            return len(cells) >= self.header.width and any(map(_NUMERIC.fullmatch, cells))
        return (
            len(cells) >= self.header.least_width
            and cells[at["num_cores"]].strip()[:1].isdigit()
            and any(re.search(TIME_LIKE, cells[at[name]]) for name in ("submit_time", "start_time"))
        )

    def _is_own_row(self, cells: list[str], first: list[str]) -> bool:
        return not is_exported(self.header) and self._is_job(cells)

    def _skips(self, cells: list[str], line: int, text: str) -> bool:
        """Titles, comments and headers are skipped. A header applies to the rows below it."""
        is_first = line == self._first_header_line
        if line < self._first_header_line and isinstance(self.header, MappedHeader):
            return True
        if not is_first and self._is_job(cells):
            return False
        if not (header := self.header if is_first else later_header(text, self._columns)):
            return line < self._first_header_line or (text.startswith("#") and len(cells) < self.header.width)
        header.check(line)
        if (header != self.header or is_first) and (spare := header.ignored_titles(self._kept)):
            names = ", ".join(spare)[:300]
            self.batch.warn(
                f"columns that the job CSV does not have were ignored: {names}. To keep one, list it in "
                "keep_columns. Otherwise no action is needed",
                line,
            )
        self.header = header
        return True

    def _holds_second_job(self, cells: list[str]) -> bool:
        """Whether the row of another job begins within this one, which its empty last cells may hide."""
        if isinstance(self.header, MappedHeader):
            return False
        at = self.header.positions
        # The first cell of the second row runs into the last of the first, so it says nothing.
        counts = [at[name] for name in ("num_cores", "max_mem_gb", "num_hosts") if at[name]]
        own = {at[name] for name in _TIMES}
        times = {index for index, cell in enumerate(cells) if len(cell) > 9 and re.search(_TIME, cell)}
        if times <= own:
            return False
        for shift in range(1, len(cells) - self.header.least_width + 1):
            shifted = {index + shift for index in own}
            if (
                len(shifted & times) > 1
                and (shifted & times) - own
                and all(not cells[index].strip(' "') for index in shifted - times if index > shift)
                and all(_COUNT.fullmatch(cells[index + shift]) for index in counts)
            ):
                return True
        return False

    def _fault(self, cells: list[str], is_open: bool, line: int, text: str) -> str | None:
        """A job is kept despite a stray quote or an early end, with a warning, if its row is still usable."""
        width, found = self.header.width, len(cells)
        is_short = found < width and (
            is_open or found < self.header.least_width or self._endings.is_cut(self.header, cells)
        )
        if self._holds_second_job(text.split(self.header.delimiter) if is_open else cells):
            return TORN_AND_LOST
        if is_short or any(cell.strip() for cell in cells[width:]):
            cause = "a quote is not closed, and " if is_open else ""
            return f"{cause}the row has {found} fields where the header has {width}"
        if is_open:
            self.batch.warn("a quote is not closed, so it was read as part of the text. Check the row", line)
        if found < width and any(self.header.titles[found:]):
            self.batch.warn(
                "the row has fewer fields than the header, so its last columns were read as empty. "
                "Check the row",
                line,
            )
        return None
