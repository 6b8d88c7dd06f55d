"""Writes and reads the immutable Parquet files."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corehours.core.columns import in_larger_pieces
from corehours.core.database import identifier, literal, parquet_scan
from corehours.core.errors import DamagedFile
from corehours.core.files import add_file, flush_later, partial_in
from corehours.schemas import Contract, contract
from corehours.schemas.arrow import TIMESTAMP, arrow_schema, conform
from corehours.store.catalogue import Key, Part, short_hash
from corehours.store.encoding import Writer, as_contracted
from corehours.store.integrity import checksum, is_intact, note_intact

# Up to so many rows, a piece of work costs little more than it would with none.
SMALL_ROWS = 20_000


def write_part(folder: Path, table: str | Contract, key: Key, pieces: Iterable[pa.Table]) -> Part | None:
    """Writes `folder/table/month/<hash>.parquet`. None if there are no rows."""
    table = contract(table) if isinstance(table, str) else table
    if not (own := {field.name: field.exact_type for field in table.own_fields}):
        return _write_part(folder, table, key, pieces)
    plain = partial_in(folder / table.name)
    writer = Writer(plain)

    def also_without_own_columns() -> Iterator[pa.Table]:
        for piece in pieces:
            if piece.num_rows:
                writer.write(piece.drop_columns(list(own)))
                yield piece

    try:
        plain.touch(0o600)
        part = _write_part(folder, table, key, also_without_own_columns())
        writer.close()
        return part and replace(part, own_types=own, plain_name=f"{checksum(plain)}.parquet")
    finally:
        plain.unlink(missing_ok=True)


def _write_part(folder: Path, table: Contract, key: Key, pieces: Iterable[pa.Table]) -> Part | None:
    target_folder = folder / table.name / (key.month or "all")
    partial, writer, rows, layout = None, None, 0, ""
    bounds: dict[str, tuple[float, float]] = {}
    try:
        for piece in pieces:
            if not piece.num_rows:
                continue
            if writer is None:
                partial = partial_in(target_folder)
                is_private = any(field.private for field in table.fields)
                partial.touch(0o600 if is_private else 0o666)
                writer, layout = Writer(partial), short_hash(piece.column_names)
            writer.write(piece)
            rows += piece.num_rows
            _widen(bounds, piece)
        if writer is None or partial is None:
            return None
        writer.close()
        target = target_folder / f"{checksum(partial)}.parquet"
        # To replace a good file would part it from its link in the table's folder, and take its space twice.
        if is_intact(target):
            flush_later(target)  # A run that was killed may have left it unflushed.
        else:
            add_file(partial, target)
            note_intact(target)
    finally:
        if partial:
            partial.unlink(missing_ok=True)
    return Part(table.name, target, rows, *key, bounds=bounds, layout=layout)


def _widen(bounds: dict[str, tuple[float, float]], piece: pa.Table) -> None:
    for field in piece.schema:
        if field.type == TIMESTAMP and piece[field.name].null_count < piece.num_rows:
            ends = pc.min_max(piece[field.name])
            low, high = ends["min"].value / 1e6, ends["max"].value / 1e6
            known = bounds.get(field.name, (low, high))
            bounds[field.name] = (min(low, known[0]), max(high, known[1]))


def scan_parts(parts: Sequence[Part], columns: Sequence[str], rows: int = 1_000_000) -> Iterator[pa.Table]:
    """These columns of these files, in order, in tables of about this many rows."""
    by_file = groupby(parts, lambda part: part.path)
    groups = (group for _, own in by_file for group in _rows_of_file(list(own), list(columns)))
    yield from in_larger_pieces(groups, rows)


def _rows_of_file(parts: list[Part], columns: list[str]) -> Iterator[pa.Table]:
    if not parts[0].file_rows:
        return chain.from_iterable(_row_groups(part, columns) for part in parts)
    whole = pa.concat_tables(_row_groups(parts[0], columns))
    return (whole.slice(part.first_row, part.rows) for part in parts)


def _row_groups(part: Part, columns: list[str]) -> Iterator[pa.Table]:
    with opened(part) as file:
        for group in range(file.num_row_groups):
            yield as_contracted(file.read_row_group(group, columns, use_threads=part.rows > SMALL_ROWS))


def stored_schema(part: Part) -> pa.Schema:
    with opened(part) as file:
        return file.schema_arrow


@contextmanager
def opened(part: Part) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(part.path, page_checksum_verification=True, pre_buffer=False) as file:
            yield file
    except (OSError, pa.ArrowException):
        if not part.path.exists() or checksum(part.path) != part.path.stem:
            raise DamagedFile(part.path) from None
        raise


def filled_columns(parts: Iterable[Part]) -> set[str]:
    """Those that have a value somewhere, by the files' footers."""
    filled = set()
    for footer in map(pq.read_metadata, {part.path for part in parts}):
        for group in map(footer.row_group, range(footer.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                if not column.is_stats_set or column.statistics.null_count < group.num_rows:
                    filled.add(column.path_in_schema)
    return filled


def read_parts(table: str, parts: Sequence[Part], columns: Sequence[str] | None = None) -> pa.Table:
    """All of it in memory. With no parts, an empty table of the right types."""
    names = columns or contract(table).names
    tables = list(scan_parts(parts, names))
    return pa.concat_tables(tables) if tables else arrow_schema(table).empty_table().select(names)


def stored_names(table: Contract, part: Part) -> list[str]:
    """The contract's columns that a file has. That of a month that waits to be rebuilt may lack some."""
    stored = set(stored_schema(part).names)
    return [field.name for field in table.fields if field.name in stored and not part.lacks(field)]


def read_whole(table: Contract, parts: Sequence[Part]) -> pa.Table:
    """Every column of the contract, with nulls where a file lacks one."""
    pieces = (rows for part in parts for rows in scan_parts([part], stored_names(table, part)))
    return pa.concat_tables([arrow_schema(table).empty_table(), *(conform(table, rows) for rows in pieces)])


def rows_of_parts(parts: Sequence[Part]) -> str:
    """SQL to follow FROM. `file_index` numbers the files in the order in which the parts first name them."""
    by_file: dict[Path, list[Part]] = {}
    for part in parts:
        by_file.setdefault(part.path, []).append(part)
    is_shared = any(part.file_rows for part in parts)
    # Two clusters or scenarios may have the very same file, whose rows then count twice.
    paths = list(by_file) if is_shared else [part.path for part in parts]
    scan = parquet_scan(paths, len({part.layout for part in parts}) > 1)
    conditions = [
        f"(file_index != {number} OR document IN ({', '.join(str(part.document) for part in own)}))"
        for number, own in enumerate(by_file.values())
        if sum(part.rows for part in set(own)) < own[0].file_rows
    ]
    return f"{scan} WHERE {' AND '.join(conditions)}" if conditions else scan


def attach_parts(
    connection: duckdb.DuckDBPyConnection, table: str, parts: Sequence[Part], name: str | None = None
) -> None:
    """Makes the files a view, named after the table unless told otherwise."""
    if parts:
        scan = rows_of_parts(parts)
        # A site's own column could be taken for a name within our queries.
        own = ", ".join(map(literal, sorted({column for part in parts for column in part.own_types})))
        columns = f"COLUMNS(lambda name: name NOT IN ({own}))" if own else "*"
        connection.execute(
            f"CREATE OR REPLACE TEMP VIEW {identifier(name or table)} AS SELECT {columns} FROM {scan}"
        )
    else:
        connection.register(name or table, arrow_schema(table).empty_table())
