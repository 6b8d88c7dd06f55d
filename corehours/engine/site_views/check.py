"""Checks a site's views against the contracts, before anything is built."""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import cast

import duckdb
from duckdb.sqltypes import DuckDBPyType

from corehours.core.database import identifier
from corehours.core.errors import ConfigError, InputError
from corehours.core.plugins import OWN, PUBLISHERS
from corehours.core.site import Site
from corehours.core.site_sql import PUBLISHED_TYPES, SYSTEM_COLUMNS, cause_of, connect_confined
from corehours.engine.missing_plugins import load_failures, plugin_notes
from corehours.engine.own_columns.definitions import own_columns
from corehours.engine.site_views.files import name_of, read_sql, split_description, view_files
from corehours.engine.site_views.query import ONLY_TABLES, Query, parse_query
from corehours.schemas import Contract, Field, contracts, sources_of
from corehours.schemas.checks import OTHER_ASSETS
from corehours.store.catalogue import Catalogue
from corehours.store.views import public_definition

# Our assets and tables that have no contract.
_TAKEN = {*OTHER_ASSETS, *OWN[PUBLISHERS], "publish_log"}
# PostgreSQL's names have 63 bytes, and that of an index begins with its table's.
_LONGEST_NAME, _LONGEST_COLUMN = 48, 63


@dataclass(frozen=True)
class SiteView:
    # It is published as a table, since only DuckDB can run its SQL.
    contract: Contract
    # As the site names it, such as views/top_users.sql.
    file: str
    query: Query
    # The SQL that turns each of the query's columns into the contract's.
    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.contract.name


def load_views(site: Site) -> list[SiteView]:
    """Each after those that it reads. Raises `ConfigError` if any is wrong."""
    views, mistakes = check_views(site)
    if mistakes:
        # A table may be unknown because its plug-in is broken.
        raise ConfigError("\n".join([*mistakes, *map(str, load_failures())]))
    return views


def check_views(site: Site) -> tuple[list[SiteView], list[str]]:
    """The views that are right, and what is wrong with the others."""
    if not (paths := view_files(site)):
        return [], []
    ours = Catalogue(notes=plugin_notes())
    ours.note_own_fields([column.field for column in own_columns(site)])
    with connect_confined(site.settings.timezone) as connection:
        check = _Check(site, connection, {table.name: table for table in (*ours.tables(), *ours.views())})
        for path in paths:
            check.parse(path)
        for name in check.in_order():
            check.bind(name)
    return check.views, check.mistakes


def needed_sources(query: Query, known: Mapping[str, Contract]) -> list[Contract]:
    """The tables and views that must exist for it, in the order of `known`."""
    ours = [known[name] for name in query.reads if known[name].kind == "view"]
    needed = set(query.reads).union(*map(sources_of, ours))
    return [table for table in known.values() if table.name in needed]


class _Check:
    def __init__(self, site: Site, connection: duckdb.DuckDBPyConnection, known: dict[str, Contract]) -> None:
        self.site, self.connection, self.known = site, connection, known
        self.views: list[SiteView] = []
        self.mistakes: list[str] = []
        self._paths: dict[str, Path] = {}
        self._parsed: dict[str, tuple[str, Query]] = {}
        self._created: set[str] = set()
        self._taken = {*_TAKEN, *known, *(found.name for found in contracts())}
        reserved = "FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"
        self._keywords = {word for word, *_ in connection.execute(reserved).fetchall()}

    @contextmanager
    def _noting_mistakes(self, path: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.mistakes.append(str(error.in_file(self.site.short_path(path))))
        except duckdb.Error as error:
            place = re.search(r"^LINE (\d+):", str(error), re.MULTILINE)
            line = int(place[1]) if place else None
            self.mistakes.append(str(InputError(cause_of(error), line, self.site.short_path(path))))

    def parse(self, path: Path) -> None:
        with self._noting_mistakes(path):
            self._check_name(name := name_of(path))
            self._paths[name], text = path, read_sql(path)
            self._parsed[name] = text, parse_query(self.connection, text)

    def _check_name(self, name: str) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or len(name) > _LONGEST_NAME:
            raise InputError(
                f"a view's name must begin with a letter and have at most {_LONGEST_NAME} letters, digits "
                "and underscores; rename the file"
            )
        if name in self._taken:
            raise InputError(f"corehours itself uses the name {name}; rename the file")
        if name.startswith("sqlite_"):
            raise InputError("SQLite keeps the names that begin with sqlite_ for itself; rename the file")
        if name.endswith("_pkey"):
            raise InputError("PostgreSQL gives the names that end in _pkey to keys; rename the file")
        if name in self._keywords:
            raise InputError(f"{name} is a reserved word in SQL; rename the file")
        if name in self._paths:
            raise InputError(f"{self._paths[name].name} already defines the view {name}; remove one of them")

    def in_order(self) -> list[str]:
        reads = {name: sorted(query.reads) for name, (_, query) in self._parsed.items()}
        while True:
            try:
                return [name for name in TopologicalSorter(reads).static_order() if name in reads]
            except CycleError as error:
                first, *others = cycle = error.args[1][::-1]
                cause = f"a view cannot depend on itself, but {first} reads {', which reads '.join(others)}"
                file = self.site.short_path(self._paths[first])
                self.mistakes.append(str(InputError(cause, self._parsed[first][1].reads[others[0]], file)))
                reads = {name: sources for name, sources in reads.items() if name not in cycle}

    def bind(self, name: str) -> None:
        path, (text, query) = self._paths[name], self._parsed[name]
        with self._noting_mistakes(path):
            for source, line in query.reads.items():
                if source not in self.known and source not in self._paths:
                    raise InputError(self._why_unknown(source), line)
            if not query.reads.keys() <= self.known.keys():
                return  # It reads a wrong view, which has a message of its own.
            for table in needed_sources(query, self.known):
                if table.name not in self._created:
                    self.connection.execute(public_definition(table, []))
                    self._created.add(table.name)
            file, (description, sql) = self.site.short_path(path), split_description(text)
            description = description or f"The site's own view, from {file}."
            columns = self._columns(text, file)
            self.known[name] = Contract(name, description, "table", tuple(columns), sql=sql)
            self.views.append(SiteView(self.known[name], file, query, tuple(columns.values())))

    def _why_unknown(self, source: str) -> str:
        if re.search(r"[./\\]", source):
            return f"{ONLY_TABLES}, so it cannot read {source}"
        close = difflib.get_close_matches(source, [*self.known, *self._paths], 1)
        hint = f"did you mean {close[0]}?" if close else "`corehours sql 'SHOW TABLES'` lists them"
        return f"there is no table or view {source}; {hint}"

    def _columns(self, text: str, file: str) -> dict[Field, str]:
        # Only execute() puts the line into an error, and only sql() gives the types without running it.
        self.connection.execute(f"DESCRIBE {text}")
        result, columns = self.connection.sql(text), dict[Field, str]()
        for name, found in zip(result.columns, result.types, strict=True):
            if name.lower() in (field.name for field in columns):
                raise InputError(f"two columns are named {name}; leave one out, or rename it with AS")
            field, sql = _column(name, found, f"From {file}.")
            columns[field] = sql
        types = {field.name: field.type for field in columns}
        if "month" in types and types.get("month_date", "date") != "date":
            raise InputError(
                "in a view with a column month, the column month_date must be a date; leave it out, or "
                "rename it"
            )
        return columns


def _column(name: str, found: DuckDBPyType, description: str) -> tuple[Field, str]:
    """Its field, and the SQL that gives its values in the field's type."""
    if not re.fullmatch(r"\w+", name) or len(name.encode()) > _LONGEST_COLUMN:
        raise InputError(
            f"the column {name} needs a name that every database takes: give it one with AS, of at "
            f"most {_LONGEST_COLUMN} letters, digits and underscores"
        )
    if name.lower() in SYSTEM_COLUMNS:
        raise InputError(f"PostgreSQL keeps the column name {name.lower()} for itself; give another with AS")
    if found.id not in PUBLISHED_TYPES:
        raise InputError(
            f"the column {name} has the type {found}, which cannot be published; cast it, as with ::VARCHAR"
        )
    kind, conversion = PUBLISHED_TYPES[found.id]
    # Other databases do not all ignore case.
    field = Field(name.lower(), kind, description, unit="s" if kind == "duration" else None)
    if field.name == "month" and kind != "string":
        raise InputError(
            f"the column month must be text such as 2026-03, not {found}; use strftime(..., '%Y-%m'), "
            "or give the column another name"
        )
    if kind == "decimal":
        field = replace(field, scale=cast(int, dict(found.children)["scale"]))
    return field, f"{conversion.format(identifier(name))} AS {identifier(field.name)}"
