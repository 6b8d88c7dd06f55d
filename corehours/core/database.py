"""DuckDB connections that stay offline and within bounded memory."""

import os
import re
import tempfile
import uuid
import warnings
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import duckdb

_THREADS = 4
# For each thread.
_SPILLING_MB = 150
# DuckDB gives this advice for every `execute(...).to_arrow_table()`, which we use for small results only.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result")


def connect(zone: str = "UTC", memory: str | None = "700MB") -> duckdb.DuckDBPyConnection:
    """Opens an in-memory database that spills to disk past `memory`. None keeps DuckDB's own limits."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "temp_directory": str(Path(tempfile.gettempdir()) / f"corehours-{uuid.uuid4().hex}"),
    }
    if memory:
        config |= {"memory_limit": memory, "threads": min(_THREADS, os.cpu_count() or 1)}
    connection = duckdb.connect(config=config)
    connection.execute(f"SET TimeZone = {literal(zone)}; SET enable_progress_bar = false")
    return connection


def spill_early(connection: duckdb.DuckDBPyConnection) -> None:
    """Lowers the limit on memory, for work that loses little time by spilling."""
    ((threads,),) = connection.execute("SELECT current_setting('threads')").fetchall()
    connection.execute(f"SET memory_limit = '{_SPILLING_MB * max(threads, 2)}MB'")


@cache
def _shared_database() -> duckdb.DuckDBPyConnection:
    return connect().execute("SET threads = 1")


def connect_for_small_work() -> duckdb.DuckDBPyConnection:
    """Saves the 20 ms that a database takes to open. It is shared, so create only temporary objects."""
    return _shared_database().cursor().execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def literal(text: object) -> str:
    """Quotes a string for places where SQL takes no parameter, such as the body of a view."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def as_pattern(path: Path) -> str:
    """DuckDB reads every path as a glob."""
    return re.sub(r"[\[*?]", r"[\g<0>]", str(path))


def path_literal(path: Path) -> str:
    return literal(as_pattern(path))


def parquet_scan(paths: list[Path], columns_differ: bool = False) -> str:
    # DuckDB would take a folder named key=value for a column.
    names = ", ".join(map(path_literal, paths))
    by_name = ", union_by_name = true" if columns_differ else ""
    return f"read_parquet([{names}], hive_partitioning = false{by_name})"


def with_present_names(rows: str, present_names: Mapping[str, str]) -> str:
    """SQL for these rows with the clusters' present names, since closed months keep the old ones."""
    cases = "".join(f" WHEN {literal(old)} THEN {literal(new)}" for old, new in present_names.items())
    return (
        f"(SELECT * REPLACE (CASE cluster{cases} ELSE cluster END AS cluster) FROM {rows})" if cases else rows
    )
