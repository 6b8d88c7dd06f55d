"""Reads files for validation, in pieces if they are too large to hold."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.database import connect, identifier
from corehours.schemas import contract
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts, scan_parts

_MOST_ROWS, _PIECE_ROWS = 750_000, 400_000
_ROW = "row in the files"


def pieces_of(table: str, parts: Sequence[Part], columns: list[str]) -> Iterator[tuple[np.ndarray, pa.Table]]:
    """Yields rows with their places in the files. Rows that have the same key are in the same piece."""
    if (total := sum(part.rows for part in parts)) <= _MOST_ROWS:
        yield np.arange(total), read_parts(table, parts, columns)
        return
    with tempfile.TemporaryDirectory(prefix="corehours-") as folder:
        paths = [Path(folder, str(number)) for number in range(math.ceil(total / _PIECE_ROWS))]
        _deal(scan_parts(parts, columns, _PIECE_ROWS), contract(table).primary_key, paths)
        for path in filter(Path.exists, paths):
            with pa.OSFile(str(path)) as file:
                tables = []
                while file.tell() < file.size():
                    tables.append(pa.ipc.open_stream(file).read_all())
            rows = pa.concat_tables(tables)
            yield rows[_ROW].to_numpy(), rows.drop_columns(_ROW)


def _deal(tables: Iterator[pa.Table], key: Sequence[str], paths: list[Path]) -> None:
    """Appends each row to the file that its key's hash chooses."""
    done, options = 0, pa.ipc.IpcWriteOptions(compression="lz4")
    with connect() as connection:
        for rows in tables:
            rows = rows.append_column(_ROW, pa.array(np.arange(done, done + len(rows)))).combine_chunks()
            done += len(rows)
            hashed = f"hash({', '.join(map(identifier, key or [_ROW]))}) % {len(paths)}"
            chosen = connection.from_arrow(rows).select(f"({hashed})::INT").to_arrow_table()[0]
            for number, path in enumerate(paths):
                if (own := rows.filter(pc.equal(chosen, number))).num_rows:
                    with path.open("ab") as file, pa.ipc.new_stream(file, own.schema, options=options) as out:
                        out.write_table(own)
