"""Reads the rows that last from `start_time` to some end, for a range of time and in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corehours.core.columns import epochs
from corehours.schemas.arrow import arrow_schema
from corehours.store.catalogue import Part
from corehours.store.encoding import as_contracted
from corehours.store.parquet import SMALL_ROWS, opened

# About this many rows are in memory at a time.
BATCH_ROWS = 500_000
_PER_SECOND = {"ms": 1e3, "us": 1e6}


class _RowGroup(NamedTuple):
    number: int
    rows: int
    first_start: float


class Spans(NamedTuple):
    """Some files of one table. `end` is the column at which a row ends."""

    table: str
    parts: Sequence[Part]
    end: str

    def scan(self, columns: Sequence[str], edges: np.ndarray) -> Iterator[pa.Table]:
        """The rows that begin before the last edge and last until the first. There is at least one table."""
        held, is_first = list[pa.Table](), True
        for part in self.parts:
            for rows in self._rows(part, list(columns), edges):
                inside = (epochs(rows["start_time"]) < edges[-1]) & (epochs(rows[self.end]) >= edges[0])
                held.append(rows if inside.all() else rows.filter(inside))
                if sum(map(len, held)) >= BATCH_ROWS:
                    yield pa.concat_tables(held)
                    held, is_first = [], False
        if held or is_first:
            yield pa.concat_tables(held or [arrow_schema(self.table).empty_table().select(columns)])

    def read(self, columns: Sequence[str], edges: np.ndarray) -> pa.Table:
        return pa.concat_tables(self.scan(columns, edges)).combine_chunks()

    def windows(self, edges: np.ndarray) -> list[np.ndarray]:
        """Cuts the edges into adjoining ranges, in each of which about a batch of rows begins."""
        groups = []
        if sum(part.rows for part in self.parts) > BATCH_ROWS:
            for part in self.parts:
                with opened(part) as file:
                    groups += self._row_groups(file, edges)
        cuts, rows = {0, len(edges) - 1}, 0
        for group in sorted(groups, key=lambda group: group.first_start):
            if group.first_start >= edges[0]:
                if rows >= BATCH_ROWS:
                    cuts.add(int(np.searchsorted(edges, group.first_start, "right")) - 1)
                    rows = 0
                rows += group.rows
        return [edges[first : last + 1] for first, last in pairwise(sorted(cuts))]

    def _rows(self, part: Part, columns: list[str], edges: np.ndarray) -> Iterator[pa.Table]:
        with opened(part) as file:
            for group in self._row_groups(file, edges):
                yield as_contracted(
                    file.read_row_group(group.number, columns, use_threads=group.rows > SMALL_ROWS)
                )

    def _row_groups(self, file: pq.ParquetFile, edges: np.ndarray) -> list[_RowGroup]:
        """Those that may have such rows, by the file's footer."""
        footer, schema = file.metadata, file.schema_arrow

        def bounds(number: int, column: str) -> tuple[float, float]:
            known = footer.row_group(number).column(schema.get_field_index(column)).statistics
            if known is None or not known.has_min_max:
                return -math.inf, math.inf
            scale = _PER_SECOND[schema.field(column).type.unit]
            return known.min_raw / scale, known.max_raw / scale

        return [
            _RowGroup(number, footer.row_group(number).num_rows, first)
            for number in range(footer.num_row_groups)
            if (first := bounds(number, "start_time")[0]) < edges[-1]
            and bounds(number, self.end)[1] >= edges[0]
        ]
