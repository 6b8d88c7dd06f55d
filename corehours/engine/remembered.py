"""Lets a check on all history read only the months whose files have changed since it last ran."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from corehours.core.database import connect, connect_for_small_work
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.store.catalogue import Catalogue, Part, parts_by_month
from corehours.store.json_files import read_json, write_json
from corehours.store.parquet import SMALL_ROWS, attach_parts

Rows = list[list[Any]]


@dataclass
class _Results:
    """Both are by the hash of a query, and then by that of what it read."""

    earlier: dict[str, dict[str, Rows]]
    used: dict[str, dict[str, Rows]] = field(default_factory=dict)


_results: ContextVar[_Results] = ContextVar("results")


def results_file(site: Site) -> Path:
    return site.warehouse / "checks.json"


@contextmanager
def remembering(site: Site, full: bool = False) -> Iterator[None]:
    """Outside it, and with `full`, every query is run. The caller holds the site's lock."""
    results = _Results({} if full else read_json(results_file(site)).get("queries", {}))
    token = _results.set(results)
    try:
        yield
    finally:
        _results.reset(token)
    if (kept := results.earlier | results.used) != results.earlier:
        write_json(results_file(site), {"queries": kept})


def remembered_rows(sql: str, tables: Mapping[str, list[Part] | pa.Table], **parameters: Any) -> Rows:
    """The query must give few rows, of text, numbers and lists of them."""
    results, query = _results.get(_Results({})), fingerprint(sql)
    read = {name: rows if isinstance(rows, list) else rows.to_pydict() for name, rows in tables.items()}
    key, used = fingerprint(read, parameters), results.used.setdefault(query, {})
    if key not in used:
        earlier = results.earlier.get(query, {})
        used[key] = earlier[key] if key in earlier else _run(sql, tables, parameters)
    return used[key]


def _run(sql: str, tables: Mapping[str, list[Part] | pa.Table], parameters: dict[str, Any]) -> Rows:
    is_small = all(
        part.rows <= SMALL_ROWS for own in tables.values() if isinstance(own, list) for part in own
    )
    with connect_for_small_work() if is_small else connect() as connection:
        for name, rows in tables.items():
            if isinstance(rows, list):
                attach_parts(connection, name, rows)
            else:
                connection.register(name, rows)
        # As they will be when they are read back.
        found: Rows = json.loads(json.dumps(connection.execute(sql, parameters).fetchall()))
    return found


def rows_of_each_month(sql: str, catalogue: Catalogue, table: str, **parameters: Any) -> Rows:
    """The rows that the query gives for one month of the table after another."""
    months = parts_by_month(catalogue.parts(table)).values()
    return [row for parts in months for row in remembered_rows(sql, {table: parts}, **parameters)]


def distinct_values(catalogue: Catalogue, table: str, column: str) -> set[str]:
    sql = f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL"
    return {value for (value,) in rows_of_each_month(sql, catalogue, table)}
