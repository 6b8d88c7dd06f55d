"""Works out the rows of a site's views from the state that is about to be published."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import duckdb
import pyarrow as pa

from corehours.core.database import literal
from corehours.core.errors import InputError
from corehours.core.site import Site
from corehours.core.site_sql import cause_of, connect_confined
from corehours.engine.fingerprint import fingerprint
from corehours.engine.site_views.check import SiteView, needed_sources
from corehours.engine.state import is_present
from corehours.schemas import Contract
from corehours.schemas.arrow import conform
from corehours.store.catalogue import SITE_VIEWS, Catalogue, Key, Part, TaskOutput, parts_folder
from corehours.store.encoding import ROW_GROUP
from corehours.store.integrity import require_intact
from corehours.store.parquet import write_part
from corehours.store.views import public_definition

_MONTH = r"[0-9]{4}-(0[1-9]|1[0-2])"


def add_views(
    site: Site, views: Sequence[SiteView], is_new_run: bool, everything: bool, old: Catalogue, new: Catalogue
) -> list[str]:
    """Adds the views to `new`, and names those whose rows it worked out.

    A view that failed, or that reads the clock, is worked out once in every run.
    """
    new.outputs.pop(SITE_VIEWS, None)
    built = []
    for view in views:
        known = {table.name: table for table in (*new.tables(), *new.views())}
        sources = {table: new.parts(table.name) for table in needed_sources(view.query, known)}
        failed_sources = sorted(view.query.reads.keys() & new.failed_views().keys())
        columns = [(field.name, field.type, field.scale) for field in view.contract.fields]
        files = [(table, [part.path.name for part in parts]) for table, parts in sources.items()]
        inputs = fingerprint(view.contract.sql, columns, site.zone(), files, failed_sources)
        key, failure = Key(variant=view.name), old.failed_views().get(view.name)
        output = old.outputs.get(SITE_VIEWS, {}).get(key)
        is_due = is_new_run and (everything or failure or view.query.reads_clock)
        if is_due or not output or output.fingerprint != inputs or not all(map(is_present, output.parts)):
            try:
                if failed_sources:
                    raise InputError(f"it reads {failed_sources[0]}, which failed; correct that view first")
                output, failure = TaskOutput(inputs, _write_rows(site, view, sources)), None
                built.append(view.name)
            except InputError as error:
                output = TaskOutput(inputs, ())
                failure = f"{view.file} failed, so {view.name} has no rows: {error}"
        new.outputs.setdefault(SITE_VIEWS, {})[key] = output
        new.add_site_view(_described(view, failure is not None), failure)
    return built


def _described(view: SiteView, has_failed: bool) -> Contract:
    """The description is all that reaches the readers of other databases."""
    description = view.contract.description
    if has_failed:
        description = f"This view failed at the last run, so it has no rows. {description}"
    elif view.query.reads_clock:
        description += " It reads the clock, so its rows are those of the last run."
    return replace(view.contract, description=description)


def _write_rows(site: Site, view: SiteView, sources: dict[Contract, list[Part]]) -> tuple[Part, ...]:
    files, table = [part for parts in sources.values() for part in parts], view.contract
    require_intact(files)
    # Several threads would add floating-point numbers in another order each time.
    with connect_confined(site.zone(), [part.path for part in files], threads=1) as connection:
        try:
            for source, parts in sources.items():
                connection.execute(public_definition(source, parts))
            connection.execute(f"CREATE VIEW _query AS {table.sql}")
            connection.execute(f"CREATE TEMP TABLE _rows AS SELECT {', '.join(view.columns)} FROM _query")
            written = [
                write_part(parts_folder(site), table, Key(month=month), _rows(connection, view, month))
                for month in (_months(connection) if table.is_monthly else [None])
            ]
        except duckdb.IOException as error:
            raise OSError(cause_of(error)) from None  # A full disk is not the view's fault.
        except (duckdb.Error, pa.ArrowInvalid) as error:
            raise InputError(cause_of(error)) from None
    return tuple(part for part in written if part)


def _months(connection: duckdb.DuckDBPyConnection) -> list[str]:
    wrong = connection.execute(f"SELECT month FROM _rows WHERE (month ~ '{_MONTH}') IS NOT TRUE LIMIT 1")
    for (month,) in wrong.fetchall():
        raise InputError(
            f"its column month has {'NULL' if month is None else literal(month)}, which is not a month such "
            "as 2026-03; leave such rows out, or give the column another name"
        )
    return [
        month for (month,) in connection.execute("SELECT DISTINCT month FROM _rows ORDER BY 1").fetchall()
    ]


def _rows(connection: duckdb.DuckDBPyConnection, view: SiteView, month: str | None) -> Iterator[pa.Table]:
    """In a fixed order, so that a month whose rows are the same keeps its file."""
    condition = f"month = {literal(month)}" if month else "true"
    order = "" if view.query.is_ordered else "ORDER BY ALL"
    for batch in connection.sql(f"FROM _rows WHERE {condition} {order}").to_arrow_reader(ROW_GROUP):
        yield conform(view.contract, batch)
