"""Works out a site's own columns from its settings, and refuses those that are wrong."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import duckdb

from corehours.core.database import identifier
from corehours.core.errors import ConfigError
from corehours.core.settings.columns import ComputedColumn
from corehours.core.settings.load import place_of_setting
from corehours.core.site import Site
from corehours.core.site_expressions import ExpressionChecker, WrongExpression
from corehours.core.site_sql import PUBLISHED_TYPES, SYSTEM_COLUMNS, cause_of, connect_confined
from corehours.readers.tables.header import column_key
from corehours.schemas import Contract, Field, contract
from corehours.schemas.arrow import conform

# PostgreSQL cuts longer names short.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,62}")
# The names that `--by` takes or prints, and those that DuckDB gives to a file's rows.
_RESERVED = {
    *("day", "date", "user", "group", "family", "instance_type", "purchase", "status", "scenario"),
    *("core_hours", "gpu_hours", "node_hours", "instance_hours", "unpriced_core_hours", "unpriced_runs"),
    "used_hours",
    *("runs", "cost", "amount", "currency", "charged_for", "filename", "file_index", "file_row_number"),
}


@dataclass(frozen=True)
class OwnColumn:
    field: Field
    # Gives its value in the field's type. None for a column that is kept from job CSVs.
    sql: str | None = None


class _WrongColumn(Exception):
    def __init__(self, setting: tuple[str, ...], cause: object) -> None:
        self.setting, self.cause = setting, cause


def own_columns(site: Site) -> tuple[OwnColumn, ...]:
    """Those kept from job CSVs, then those of [columns]. Raises ConfigError if one is wrong."""
    settings = site.settings
    kept = tuple(
        (cluster, name, title)
        for cluster, own in settings.clusters.items()
        for name, title in own.keep_columns.items()
    )
    try:
        return _defined(kept, tuple(settings.columns.items()), settings.timezone)
    except _WrongColumn as wrong:
        place = place_of_setting(site.config_file, wrong.setting)
        raise ConfigError(f"{place}: {'.'.join(wrong.setting)}: {wrong.cause}") from None


def runs_contract(columns: tuple[OwnColumn, ...]) -> Contract:
    return contract("job_runs").with_fields(column.field for column in columns)


def kept_column(name: str, title: str) -> OwnColumn:
    return OwnColumn(Field(name, "string", f"The job CSV's column {title}.", is_own=True))


@lru_cache(16)
def _defined(
    kept: tuple[tuple[str, str, str], ...], computed: tuple[tuple[str, ComputedColumn], ...], zone: str
) -> tuple[OwnColumn, ...]:
    columns: dict[str, OwnColumn] = {}
    for cluster, name, title in kept:
        setting = ("clusters", cluster, "keep_columns")
        if column_key(name) in map(column_key, contract("job_csv").names):
            raise _WrongColumn(setting, f"{name} is a column of the job CSV already, so it needs no setting")
        if fault := _fault_of_name(name):
            raise _WrongColumn(setting, f'{fault}, as in keep_columns = {{my_name = "{title}"}}')
        columns.setdefault(name, kept_column(name, title))
    if not computed:
        return tuple(columns.values())
    with connect_confined(zone) as connection:
        checker = ExpressionChecker(connection)
        for name, column in computed:
            if name in columns:
                raise _WrongColumn(
                    ("columns", name), "keep_columns has a column of this name; choose another"
                )
            if fault := _fault_of_name(name):
                raise _WrongColumn(("columns", name), fault)
            so_far = runs_contract(tuple(columns.values()))
            try:
                checker.check(column.expression, so_far.names)
                columns[name] = _typed(connection, so_far, name, column)
            except WrongExpression as error:
                is_later = any(f"no column {other};" in str(error) for other, _ in computed)
                later = f"{str(error).partition(';')[0]} yet; an expression may use only the columns above it"
                raise _WrongColumn(("columns", name), later if is_later else error) from None
            except duckdb.Error as error:
                raise _WrongColumn(("columns", name), cause_of(error)) from None
    return tuple(columns.values())


def _fault_of_name(name: str) -> str | None:
    if name.lower() in {*contract("job_runs").names, *contract("job_records").names, *_RESERVED}:
        return f"corehours uses the name {name.lower()} itself; choose another"
    if name in SYSTEM_COLUMNS:
        return f"PostgreSQL keeps the name {name} for itself; choose another"
    if not _NAME.fullmatch(name):
        return f"{name!r} cannot name a column; use up to 63 of a to z, digits and _, with a letter first"
    return None


def _typed(
    connection: duckdb.DuckDBPyConnection, runs: Contract, name: str, column: ComputedColumn
) -> OwnColumn:
    # A run with only its times brings out the mistakes that would fail on every run, such as a wrong zone.
    connection.register("job_runs", conform(runs, {f.name: [0] for f in runs.fields if f.type == "datetime"}))
    # The line end closes a comment.
    expression = f"({column.expression.strip().rstrip(';')}\n)"
    (found,) = connection.sql(f"SELECT {expression} FROM job_runs").types
    if found.id not in PUBLISHED_TYPES:
        raise WrongExpression(f"its type is {found}, which cannot be published; cast it, as with ::VARCHAR")
    kind, conversion = PUBLISHED_TYPES[found.id]
    field = Field(
        name,
        kind,
        column.description or f"The site's own column: {' '.join(column.expression.split())}",
        unit="s" if kind == "duration" else None,
        scale=cast(int, dict(found.children)["scale"]) if kind == "decimal" else Field.scale,
        is_own=True,
    )
    sql = conversion.format(expression)
    # Some functions hide an aggregate, which cannot stand beside a plain column.
    connection.execute(f"SELECT run_id, TRY({sql}) AS {identifier(name)} FROM job_runs").fetchall()
    return OwnColumn(field, sql)
