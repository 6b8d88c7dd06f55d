"""DuckDB connections that stay offline and within bounded memory."""

import os
import re
import tempfile
import uuid
import warnings
from pathlib import Path

import duckdb

_THREADS = 4
# Advice on speed for each `execute(...).to_arrow_table()`. Results of any size go through `sql(...)` instead.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result")


def connect(zone: str = "UTC", memory: str | None = "700MB") -> duckdb.DuckDBPyConnection:
    """In memory. Past `memory` it spills to the temporary folder; None leaves DuckDB's own limits."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "temp_directory": str(Path(tempfile.gettempdir()) / f"corehours-{uuid.uuid4().hex}"),
    }
    if memory:
        config |= {"memory_limit": memory, "threads": min(_THREADS, os.cpu_count() or 1)}
    connection = duckdb.connect(config=config)
    connection.execute(f"SET TimeZone = {literal(zone)}; SET enable_progress_bar = false")
    return connection


def literal(text: object) -> str:
    """For the places where SQL takes no parameter, such as the body of a view."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def parquet_scan(paths: list[Path]) -> str:
    # DuckDB takes these characters for a glob, and key=value folders for columns.
    names = ", ".join(literal(re.sub(r"[\[*?]", r"[\g<0>]", str(path))) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false)"
