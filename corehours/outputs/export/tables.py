"""Exports a table, a view or a query's result to a file."""

import difflib
from pathlib import Path

import pyarrow as pa

from corehours.core.csv_text import BATCH_ROWS
from corehours.core.database import connect, identifier, literal
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.months import day_start
from corehours.core.periods import parse_days
from corehours.core.site import Site
from corehours.core.table_files import writer_for
from corehours.outputs.export.pseudonyms import Pseudonyms, shareable_fields, site_key
from corehours.outputs.export.selection import FILED_AT
from corehours.schemas import Contract
from corehours.store.catalogue import Catalogue
from corehours.store.user_sql import executed
from corehours.store.views import open_published, require_published


def export_query(site: Site, sql: str, out: Path) -> int:
    write = writer_for(out)
    with executed(site, sql) as result:
        if (reader := result.to_arrow_reader(BATCH_ROWS)) is None:
            raise ConfigError("the statement has no result to write; give a SELECT query")
        return write(reader.schema, reader, out)


def export_table(
    site: Site,
    name: str,
    out: Path,
    cluster: str | None = None,
    period: tuple[str | None, str | None] = (None, None),
    pseudonymise: bool = False,
) -> int:
    write, catalogue = writer_for(out), require_published(site)
    table = _table(catalogue, name)
    if failure := catalogue.failed_views().get(name):
        raise CorehoursError(failure)
    if pseudonymise and table.is_site_view:
        raise ConfigError(
            f"{name} is one of the site's own views, any of whose columns may hold names, so it cannot be "
            "pseudonymised; export the tables that it reads instead"
        )
    conditions = _within(table, period, site.settings.timezone) if any(period) else ["true"]
    if cluster is not None:
        site.cluster(cluster)
        if "cluster" not in table.names:
            raise ConfigError(f"{name} has no column cluster, so --cluster cannot be used")
        conditions.append(f"cluster = {literal(cluster)}")
    fields = shareable_fields(table) if pseudonymise else [f for f in table.fields if not f.private]
    if not fields:
        raise ConfigError(f"nothing in {name} can be shared without names; choose another table")
    columns = ", ".join(identifier(field.name) for field in fields)
    sql = f"SELECT {columns} FROM {name} WHERE {' AND '.join(conditions)}"
    with open_published(site, catalogue, only=[name]) as connection:
        if not pseudonymise:
            order = f" ORDER BY {', '.join(table.primary_key)}" if table.kind == "view" else ""
            reader = connection.sql(sql + order).to_arrow_reader(BATCH_ROWS)
            return write(reader.schema, reader, out)
        reader, pseudonyms = connection.sql(sql).to_arrow_reader(BATCH_ROWS), Pseudonyms(site_key(site))
        # In their stored order, rows would give away the alphabetical order of the names.
        with connect() as sorter:
            sorter.register(
                "hidden", pa.RecordBatchReader.from_batches(reader.schema, map(pseudonyms.apply, reader))
            )
            rows = sorter.sql("FROM hidden ORDER BY ALL").to_arrow_reader(BATCH_ROWS)
            return write(rows.schema, rows, out)


def _within(table: Contract, period: tuple[str | None, str | None], zone: str) -> list[str]:
    start, end = parse_days(*period)
    if "month" not in table.names:
        raise ConfigError(
            f"{table.name} has no column month, so it cannot be cut to a period; leave out the period"
        )
    if start.day == end.day == 1:
        return [f"month >= '{start:%Y-%m}'", f"month < '{end:%Y-%m}'"]
    if "date" in table.names:
        return [f"date >= '{start}'", f"date < '{end}'"]
    times = [name for name in ("hour", "time") if name in table.names]
    time = FILED_AT if table.name == "job_runs" else next(iter(times), None)
    if time is None:
        raise ConfigError(
            f"{table.name} is kept by month; give whole months, or use `corehours export query`"
        )
    return [f"epoch({time}) >= {day_start(start, zone)}", f"epoch({time}) < {day_start(end, zone)}"]


def _table(catalogue: Catalogue, name: str) -> Contract:
    known = {table.name: table for table in (*catalogue.tables(), *catalogue.views())}
    if name not in known:
        close = difflib.get_close_matches(name, known, 1)
        hint = f"did you mean {close[0]}?" if close else "`corehours sql 'SHOW TABLES'` lists them"
        raise ConfigError(f"there is no table {name!r}; {hint}")
    return known[name]
