"""Columns that stand in the names of a file's folders, as Hive, Spark, pandas and DuckDB write them."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from urllib.parse import unquote

import pyarrow as pa

from corehours.readers.csv import CONTRACT
from corehours.readers.csv.mapped_header import MappedHeader
from corehours.readers.tables.header import Header
from corehours.readers.tables.rows import Rows

_NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")


def folder_columns(path: str) -> dict[str, str | None]:
    """From the folders such as account=physics that are directly above the file."""
    if "=" not in path:
        return {}
    found: dict[str, str | None] = {}
    for folder in reversed(PurePath(path).parts[:-1]):
        if not (match := re.fullmatch(r"([\w%. -]+)=(.*)", folder)):
            break
        found.setdefault(unquote(match[1]), None if match[2] in _NO_VALUE else unquote(match[2]))
    return found


def repeated(value: str | None, rows: Rows) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.string()), len(rows.lines))


def with_folder_columns(rows: Rows, columns: Mapping[str, str | None], kept: Mapping[str, str]) -> Rows:
    """Adds those that have one of our names, or are kept. The file's own columns and the mapping go first."""
    folders, values = Header(CONTRACT, ",", tuple(columns)), list(columns.values())
    mapped = rows.header.columns if isinstance(rows.header, MappedHeader) else ()
    places = folders.positions | folders.further_positions(kept)
    cells = {name: repeated(values[at], rows) for name, at in places.items() if name not in mapped}
    return rows._replace(cells=cells | rows.cells)
