"""Rows in the forms that PostgreSQL's COPY reads."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pgpq import ArrowToPostgresBinaryEncoder

# This many fit into the connection's buffers, so the server stores them while the next are encoded.
_ROWS_AT_ONCE = 2000


def as_binary(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    rest = map(_without_nul, batches)
    first = next(rest, pa.table({}))
    encoder = ArrowToPostgresBinaryEncoder(first.schema)
    yield encoder.write_header()
    for batch in chain([first], rest):
        yield from map(encoder.write_batch, batch.to_batches(_ROWS_AT_ONCE))
    # This also gives the rows that the encoder still holds.
    yield encoder.finish()


def as_csv(batches: Iterable[pa.Table]) -> Iterator[bytes]:
    for batch in map(_without_nul, batches):
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
        yield text.getvalue().to_pybytes()


def _without_nul(batch: pa.Table) -> pa.Table:
    """PostgreSQL's text cannot hold NUL."""
    columns = [pc.replace_substring(c, "\0", "\ufffd") if _has_nul(c) else c for c in batch.columns]
    return pa.table(columns, batch.column_names)


def _has_nul(column: pa.ChunkedArray) -> bool:
    texts = (chunk.buffers()[2] for chunk in column.chunks if column.type == pa.string())
    return any(b"\0" in text.to_pybytes() for text in texts if text)
