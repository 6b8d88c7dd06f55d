"""The reader of a table of jobs in Parquet. Row 1 counts as line 2, as it would below a header."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from corehours.core.errors import InputError
from corehours.core.streams import blocks_of
from corehours.readers.base import Batch, DocumentReader, Source
from corehours.readers.csv import CONTRACT
from corehours.readers.csv.conversion import Conversion
from corehours.readers.csv.mapped_header import find_job_header, job_header
from corehours.readers.tables.header import Header
from corehours.readers.tables.parquet import columns_of_text, layout_in, parquet_columns
from corehours.readers.tables.rows import Rows
from corehours.readers.tables.typed import as_cells, as_texts
from corehours.readers.text import PARQUET_MAGIC


class JobParquetReader(DocumentReader):
    format = "job_parquet"
    scheduler = "csv"
    input_contract = "job_csv"
    version = 2

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        if not (layout := layout_in(source.head)):
            raise InputError("it is not a Parquet file; export it again")
        self._layout, self._header = layout, job_header(",", layout.titles, source.settings.columns)
        self._conversion = Conversion(source, self._header, 1, "", self._rows)

    @classmethod
    def recognises(cls, head: str) -> bool:
        layout = layout_in(head)
        return layout is not None and Header(CONTRACT, ",", layout.titles).is_of_contract()

    @classmethod
    def is_set_up_for(cls, source: Source) -> bool:
        columns, first = source.settings.columns, source.head.partition("\n")[0]
        return bool(columns and layout_in(first) and find_job_header([first], columns))

    def read(self) -> Iterator[Batch]:
        batch, kept = Batch(), self.source.settings.keep_columns
        if spare := ", ".join(self._header.ignored_titles(kept))[:300]:
            batch.warn(
                f"columns that the job CSV does not have were ignored: {spare}. To keep one, list it in "
                "keep_columns. Otherwise no action is needed",
                1,
            )
        for number, rows in enumerate(self._rows()):
            self._conversion.add(rows, batch, is_first=not number)
            yield batch
            batch = Batch()
        yield batch

    def _rows(self) -> Iterator[Rows]:
        header, kept, line = self._header, self.source.settings.keep_columns, 2
        further = header.further_positions(kept)
        for columns in self._columns(sorted({*further.values(), *header.positions.values()})):
            if count := len(next(iter(columns.values()))):
                cells = {
                    name: as_texts(columns[at]) if name in kept else columns[at]
                    for name, at in further.items()
                }
                cells |= {
                    name: as_cells(CONTRACT.field(name), columns[at]) for name, at in header.positions.items()
                }
                yield Rows(header, np.arange(line, line + count), cells)
                line += count

    def _columns(self, places: list[int]) -> Iterator[dict[int, pa.Array]]:
        if self.source.open_bytes:
            with self.source.open_bytes() as stream:
                if stream.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC:
                    yield from parquet_columns(chain([PARQUET_MAGIC], blocks_of(stream)), places)
                    return
        with self.source.open_at(0) as stream:
            yield from columns_of_text(stream, self._layout, places, self.source.limits.max_line_bytes)
