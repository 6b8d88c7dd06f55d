"""Reads a Parquet file as typed columns, or as CSV text from which the same columns can be had again.

The text serves all that works on lines: recognising a file, quoting a rejected row, and erasing a person.
Its header is line 1, and ends in one more title, which lists the columns' types. Each row is one line.
"""

import base64
import csv
import io
import json
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from corehours.core.columns import flags, single
from corehours.core.errors import InputError
from corehours.core.site_sql import cause_of, shared_connection
from corehours.readers.tables.header import split_cells
from corehours.readers.tables.typed import simplified

TYPES_TITLE = "#Parquet types: "
_BATCH_ROWS = 125_000
# Often only the beginning of the text is wanted.
_TEXT_BATCH_ROWS = 4096


class ParquetLayout(NamedTuple):
    titles: tuple[str, ...]
    # As DuckDB names them.
    types: list[str]


def layout_in(text: str) -> ParquetLayout | None:
    """Of the Parquet file whose text begins so, if it is one."""
    first = text.partition("\n")[0]
    if TYPES_TITLE not in first:
        return None
    *titles, last = split_cells(first, ",")[0]
    try:
        return ParquetLayout(
            tuple(title.strip() for title in titles), json.loads(last.removeprefix(TYPES_TITLE))
        )
    except ValueError:
        return None


@contextmanager
def _opened(blocks: Iterable[bytes]) -> Iterator[pq.ParquetFile]:
    # The file's index is at its end, so it cannot be streamed.
    with tempfile.SpooledTemporaryFile(16 * 2**20) as file:
        for block in blocks:
            file.write(block)
        try:
            yield pq.ParquetFile(file, coerce_int96_timestamp_unit="us", page_checksum_verification=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"the Parquet file is damaged or cut short ({cause}); copy it again") from None
        except duckdb.Error as error:
            raise InputError(
                f"a column of the Parquet file cannot be read: {cause_of(error)}; export it again"
            ) from None


def _instants_without_zone(file: pq.ParquetFile) -> set[str]:
    """INT96 has no zone. Spark and Hive write UTC in it, and Arrow notes what the type had been."""
    names = {own.path for own in file.schema if own.physical_type == "INT96"}
    notes = file.metadata.metadata or {}
    if names and b"ARROW:schema" in notes:
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(notes[b"ARROW:schema"])))
        return names & {field.name for field in written if getattr(field.type, "tz", None)}
    is_spark = any(key.startswith(b"org.apache.spark") for key in notes)
    return names if is_spark or (file.metadata.created_by or "").startswith("parquet-mr") else set()


def _durations(intervals: pa.Array) -> pa.Array:
    """Arrow leaves Parquet's INTERVAL as its 12 bytes. A month has 30 days, as in DuckDB."""
    data = b"".join(intervals.fill_null(bytes(12)).to_pylist())
    months, days, milliseconds = np.frombuffer(data, "<u4").reshape(-1, 3).astype(np.int64).T
    total = (months * 30 + days) * 86_400_000 + milliseconds
    return simplified(pa.array(total, pa.duration("ms"), mask=flags(intervals.is_null())))


def _batches(file: pq.ParquetFile, places: Collection[int], size: int) -> Iterator[dict[int, pa.Array]]:
    """It begins with an empty batch, which shows the types."""
    names, metadata = file.schema_arrow.names, file.metadata
    in_utc = _instants_without_zone(file)
    intervals = {own.path for own in file.schema if own.converted_type == "INTERVAL"}
    # Arrow takes a dot in a name for a path, and a name may be there twice.
    by_name = len(set(names)) == len(names) and not any("." in name or not name for name in names)

    def columns(batch: pa.RecordBatch) -> dict[int, pa.Array]:
        found = {at: simplified(batch.column(names[at] if by_name else at)) for at in places}
        for at in places:
            if names[at] in in_utc:
                found[at] = found[at].cast(pa.timestamp("us", "UTC"))
            elif names[at] in intervals:
                found[at] = _durations(found[at])
        batch_of = pa.record_batch(list(found.values()), names=list(map(str, found)))
        batch_of.validate(full=True)
        return found

    yield columns(pa.RecordBatch.from_pylist([], file.schema_arrow))
    # The file _metadata in a folder of parts describes the rows of the others, and has none.
    if metadata.num_row_groups and not metadata.row_group(0).column(0).file_path:
        wanted = [names[at] for at in places] if by_name else None
        yield from map(columns, file.iter_batches(size, columns=wanted, use_threads=False))


def parquet_columns(blocks: Iterable[bytes], places: Collection[int]) -> Iterator[dict[int, pa.Array]]:
    with _opened(blocks) as file:
        yield from _batches(file, places, _BATCH_ROWS)


def parquet_as_csv(blocks: Iterable[bytes]) -> Iterator[bytes]:
    with _opened(blocks) as file:
        titles = [" ".join(name.split()) for name in file.schema_arrow.names]
        for number, columns in enumerate(_batches(file, range(len(titles)), _TEXT_BATCH_ROWS)):
            rows = shared_connection("UTC").from_arrow(pa.table({f"c{at}": c for at, c in columns.items()}))
            if number:
                yield _lines(rows.project("COLUMNS(*)::VARCHAR").to_arrow_table())
            else:
                header, kinds = io.StringIO(), json.dumps(list(map(str, rows.types)))
                csv.writer(header, lineterminator="\n").writerow([*titles, TYPES_TITLE + kinds])
                yield header.getvalue().encode()


def _lines(texts: pa.Table) -> bytes:
    cells = [pc.replace_substring_regex(column, r"[\r\n]", " ") for column in texts.columns]
    cells.append(pa.nulls(texts.num_rows, pa.string()))
    sink = io.BytesIO()
    table = pa.table(cells, names=list(map(str, range(len(cells)))))
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=False))
    return sink.getvalue()


def columns_of_text(
    stream: BinaryIO, layout: ParquetLayout, places: Collection[int], longest: int
) -> Iterator[dict[int, pa.Array]]:
    """`parquet_columns` for the text, which takes the file's place in the archive once it is edited."""
    names = [f"c{at}" for at in range(len(layout.titles) + 1)]
    wanted = [names[at] for at in places]
    casts = ", ".join(
        f"TRY_CAST({names[at]} AS {shared_connection('UTC').sqltype(layout.types[at])})" for at in places
    )
    try:
        for batch in pyarrow.csv.open_csv(
            stream,
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False, block_size=longest),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                null_values=[""],
                strings_can_be_null=True,
            ),
        ):
            typed = shared_connection("UTC").from_arrow(batch).project(casts).to_arrow_table()
            yield {at: simplified(single(column)) for at, column in zip(places, typed.columns, strict=True)}
    except (pa.ArrowInvalid, duckdb.Error) as error:
        raise InputError(
            f"the text of the Parquet file cannot be read: {cause_of(error)}; export it again"
        ) from None
