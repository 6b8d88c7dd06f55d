"""Runs SQL that a site wrote, with no access to files or the network."""

import os
import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb

from corehours.core.database import as_pattern, connect, literal

# Every table in PostgreSQL has these, so no column of a site's may have their names.
SYSTEM_COLUMNS = ("cmax", "cmin", "ctid", "tableoid", "xmax", "xmin")
_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_WHOLE_YEARS = "CASE WHEN year({0}) BETWEEN 2 AND 9998 THEN {0} END"
# By DuckDB's type: the contract's, and the SQL that converts a value. Not every database can hold
# an infinite number or date, so these become null.
PUBLISHED_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("varchar", "enum", "uuid"), ("string", "{0}::VARCHAR")),
    **dict.fromkeys((*_INTEGERS, *(f"u{name}" for name in _INTEGERS)), ("integer", "{0}::BIGINT")),
    **dict.fromkeys(("float", "double"), ("number", "CASE WHEN isfinite({0}) THEN {0}::DOUBLE END")),
    "decimal": ("decimal", "{0}"),
    "boolean": ("boolean", "{0}"),
    "date": ("date", _WHOLE_YEARS),
    "interval": ("duration", "epoch({0})"),
    **dict.fromkeys(
        ("timestamp with time zone", "timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"),
        ("datetime", _WHOLE_YEARS + "::TIMESTAMPTZ"),
    ),
}


def connect_confined(
    zone: str, readable: Iterable[Path] = (), threads: int | None = None
) -> duckdb.DuckDBPyConnection:
    """Opens a database that can reach only the given files, and whose settings cannot be changed."""
    # DuckDB tests both the pattern that it is given and the file that it finds.
    allowed = {name for path in readable for name in (str(path), as_pattern(path))}
    connection = connect(zone)
    if threads:
        connection.execute(f"SET threads = {threads}")
    connection.execute(f"""
        SET allowed_paths = [{", ".join(map(literal, allowed))}];
        SET autoload_known_extensions = false;
        SET python_enable_replacements = false;
        SET enable_external_access = false;
        SET lock_configuration = true
    """)
    return connection


def shared_connection(zone: str) -> duckdb.DuckDBPyConnection:
    """This thread's confined connection, as opening one costs more than a small file. Store nothing in it."""
    return _connection_of(zone, os.getpid(), threading.get_ident())


@lru_cache(8)
def _connection_of(zone: str, process: int, thread: int) -> duckdb.DuckDBPyConnection:
    return connect_confined(zone, threads=1)


def fault_of_pattern(connection: duckdb.DuckDBPyConnection, node: dict[str, Any]) -> str | None:
    """For a node of parsed SQL. DuckDB itself finds a wrong regular expression only when it meets a text."""
    if "regex" not in node.get("function_name", "").lower():
        return None
    constants = [argument["expression"].get("literal", {}) for argument in node.get("arguments", ())]
    texts = [constant.get("text", "") if constant.get("kind") == "STRING" else "" for constant in constants]
    # In job_name.regexp_extract(...), the parser takes the column for a schema.
    pattern, *others = texts[0 if node.get("schema") else 1 :] or [""]
    # The option l makes the pattern plain text.
    if others and re.fullmatch(r"[cimnpsg]*l[cilmnpsg]*", others[-1]):
        return None
    try:
        connection.execute("SELECT regexp_matches('', ?)", [pattern]).fetchall()
    except duckdb.InvalidInputException as error:
        return f"DuckDB cannot read the regular expression {literal(pattern)}: {cause_of(error)}"
    return None


def cause_of(error: Exception) -> str:
    """DuckDB's message on one line, without the query that it quotes or a list of signatures."""
    text = str(error).partition("\n\nLINE")[0].partition("\tCandidate functions")[0]
    return " ".join(text.split("Error: ", 1)[-1].split())[:300]
