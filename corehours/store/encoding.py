"""How columns are laid out in the Parquet files. The choices were measured, for size first."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from corehours.schemas.arrow import TIMESTAMP

ROW_GROUP = 250_000
_MILLISECONDS = pa.timestamp("ms", "UTC")
# Nearly unique in every row, so a dictionary only costs time.
_ENCODINGS = {
    "run_id": "DELTA_LENGTH_BYTE_ARRAY",
    "job_id": "DELTA_BYTE_ARRAY",
    "source_line": "DELTA_BINARY_PACKED",
}


def _with_times_as(unit: pa.DataType, table: pa.Table) -> pa.Table:
    for index, field in enumerate(table.schema):
        if field.type in (TIMESTAMP, _MILLISECONDS) and field.type != unit:
            table = table.set_column(index, field.name, table[index].cast(unit))
    return table


def as_contracted(stored: pa.Table) -> pa.Table:
    """Rows as read from a file, with the contract's types."""
    return _with_times_as(TIMESTAMP, stored)


def contracted_schema(stored: pa.Schema) -> pa.Schema:
    return pa.schema([(f.name, TIMESTAMP if f.type == _MILLISECONDS else f.type) for f in stored])


class Writer:
    """Stores times in milliseconds, which saves a tenth of the disk, unless one of them is finer."""

    def __init__(self, path: Path) -> None:
        self._path, self._unit = path, _MILLISECONDS
        self._file: pq.ParquetWriter | None = None

    def write(self, piece: pa.Table) -> None:
        try:
            stored = _with_times_as(self._unit, piece)
        except pa.ArrowInvalid:
            self._start_again_in_microseconds()
            stored = piece
        self._file = self._file or self._open(stored.schema)
        self._file.write_table(stored, row_group_size=ROW_GROUP)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._sink.close()
            self._file = None

    def _start_again_in_microseconds(self) -> None:
        self._unit = TIMESTAMP
        if self._file:
            self.close()
            with pq.ParquetFile(pa.BufferReader(self._path.read_bytes())) as written:
                for group in range(written.num_row_groups):
                    self.write(written.read_row_group(group))

    def _open(self, schema: pa.Schema) -> pq.ParquetWriter:
        encodings = {name: encoding for name, encoding in _ENCODINGS.items() if name in schema.names}
        encodings |= {field.name: "DELTA_BINARY_PACKED" for field in schema if field.type == self._unit}
        # Otherwise each page and each header would be a call to the system.
        self._sink = pa.output_stream(str(self._path), compression=None, buffer_size=2**16)
        return pq.ParquetWriter(
            self._sink,
            schema,
            compression="zstd",
            use_dictionary=[name for name in schema.names if name not in encodings],
            # Past this a column has too many values for a dictionary to pay.
            dictionary_pagesize_limit=2**17,
            column_encoding=encodings,
            store_schema=False,
            write_page_checksum=True,
        )
