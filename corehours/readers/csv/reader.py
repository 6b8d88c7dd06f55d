"""The reader of the job CSV, and of any CSV file of jobs that the cluster has a mapping for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from corehours.core.errors import InputError
from corehours.readers.base import Batch, Chunk, LineReader, Source
from corehours.readers.csv.conversion import Conversion
from corehours.readers.csv.mapped_header import find_job_header, job_header
from corehours.readers.csv.rows import TIME_LIKE, JobSplitter
from corehours.readers.csv.truncation import Endings
from corehours.readers.driver import read_batches
from corehours.readers.tables.header import MOST_TITLE_LINES, Header, split_cells
from corehours.readers.tables.parquet import layout_in
from corehours.readers.tables.rows import Piece, Rows, rows_of
from corehours.readers.unsupported import only_mentions_header


class _Split(NamedTuple):
    """Rows that are still to be converted and added to their batch."""

    conversion: Conversion
    header: Header
    pieces: list[Piece]
    batch: Batch


def _convert(alike: list[_Split], kept: Mapping[str, str]) -> None:
    rows = rows_of(alike[0].header, [piece for own in alike for piece in own.pieces], kept)
    files = np.repeat(np.arange(len(alike)), [sum(len(lines) for _, lines in own.pieces) for own in alike])
    alike[0].conversion.add(rows._replace(files=files), *(own.batch for own in alike), is_first=True)


class JobCsvReader(LineReader):
    format = "job_csv"
    scheduler = "csv"
    input_contract = "job_csv"
    version = 7

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        found = find_job_header(source.head.split("\n"), source.settings.columns)
        if found is None:
            raise InputError(
                "it has no header that names the columns of the job CSV; put their names on the first line", 1
            )
        self._header_line, self._first_header = found
        self._conversion = Conversion(
            source, self._first_header, self._header_line, source.head, self._all_rows
        )
        self._endings = Endings(source.head, *found)
        self._kept = source.settings.keep_columns
        self._ahead: JobSplitter | None = None
        self._is_inside_quotes = False

    @classmethod
    def recognises(cls, head: str) -> bool:
        return cls._has_header(head, {})

    @classmethod
    def is_set_up_for(cls, source: Source) -> bool:
        return bool(source.settings.columns) and cls._has_header(source.head, source.settings.columns)

    @classmethod
    def read_together(cls, sources: Sequence[Source]) -> Mapping[int, Sequence[Any]]:
        """Each file is split into rows by itself. Converting them has a fixed cost, which they share."""
        read, split = {}, list[_Split]()
        waiting: dict[object, list[tuple[int, _Split]]] = defaultdict(list)

        class DeferringReader(JobCsvReader):
            def _read(self, splitter: JobSplitter) -> None:
                split.extend(
                    _Split(self._conversion, *own, splitter.batch) for own in splitter.pieces.items()
                )

            def _all_rows(self) -> Iterator[Rows]:
                raise InputError("only the rows of its own file may settle an ambiguous value")

        for place, source in enumerate(sources if cls is JobCsvReader else ()):
            split.clear()
            with suppress(InputError):
                batches = [] if source.settings.columns else list(read_batches(DeferringReader, source))
                # Rows under several headers would lose their order.
                if len({own.header for own in split}) == 1:
                    read[place] = batches
                    waiting[split[0].conversion.kind, split[0].header] += [(place, own) for own in split]
        for alike in waiting.values():
            try:
                _convert([own for _, own in alike], sources[alike[0][0]].settings.keep_columns)
            except InputError:
                for place, _ in alike:
                    read.pop(place, None)
        return read

    @staticmethod
    def _has_header(head: str, columns: Mapping[str, str]) -> bool:
        if not (found := find_job_header(head.split("\n"), columns)) or layout_in(head):
            return False
        line, header = found
        lines = head.split("\n", line + MOST_TITLE_LINES)[: line + MOST_TITLE_LINES]
        above, below = ([n for n in part if n.strip(",;\t ")] for part in (lines[: line - 1], lines[line:]))
        return not only_mentions_header(
            above, below, lambda text: text.count(header.delimiter) > 2 and bool(re.search(TIME_LIKE, text))
        )

    @property
    def _header(self) -> Header:
        """The latest header. Files that were joined together may each have their own."""
        if "titles" not in self.state:
            return self._first_header
        return job_header(self.state["delimiter"], tuple(self.state["titles"]), self.source.settings.columns)

    def _all_rows(self) -> Iterator[Rows]:
        found: list[Rows] = []

        class RowCollector(JobCsvReader):
            def _read(self, splitter: JobSplitter) -> None:
                found.extend(splitter.rows(self._kept))

        for _ in read_batches(RowCollector, self.source):
            yield from found
            found.clear()

    def _split(self, chunk: Chunk) -> JobSplitter:
        return JobSplitter(
            chunk,
            self._header,
            self.source.limits.max_fields,
            self._header_line,
            self._endings,
            self.source.settings,
        )

    def boundary(self, data: bytes) -> int:
        chunk = Chunk(data, self.state.get("line", 1))
        splitter = self._split(chunk)
        # Finding the boundary is most of the splitting, so `parse` reuses this splitter.
        self._ahead = splitter if splitter.end else None
        self._is_inside_quotes = splitter.end < len(data)
        return splitter.end

    def is_whole(self, last_line: bytes) -> bool:
        header, text = self._header, last_line.decode()
        cells, is_open = split_cells(text, header.delimiter)
        # It may close a cell that began on an earlier line.
        if self._is_inside_quotes and not split_cells('"' + text, header.delimiter)[1]:
            return True
        if text.startswith("#") or not any(cell.strip() for cell in cells):
            return True
        least = header.least_width if self._endings.drops_empty_cells else header.width
        return not is_open and len(cells) >= least and not self._endings.is_cut(header, cells)

    def parse(self, chunk: Chunk) -> Batch:
        splitter, self._ahead = self._ahead or self._split(chunk), None
        self._read(splitter)
        header = splitter.header
        self.state = {"line": splitter.next_line, "delimiter": header.delimiter, "titles": header.titles}
        return splitter.batch

    def _read(self, splitter: JobSplitter) -> None:
        for rows in splitter.rows(self._kept):
            self._conversion.add(rows, splitter.batch, is_first=not self.state)
