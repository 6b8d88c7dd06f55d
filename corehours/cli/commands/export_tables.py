from pathlib import Path
from typing import Annotated

import typer

from corehours.cli.app import BuiltSiteOption, ClusterOption, FromOption, MonthOption, ToOption, export
from corehours.cli.output import say
from corehours.cli.progress import working
from corehours.core.site import Site
from corehours.core.words import counted

OutOption = Annotated[
    Path, typer.Option("--out", metavar="FILE", help="The file to write: .csv, .parquet or .xlsx.")
]


def _table_names() -> list[str]:
    from corehours.schemas import published_contracts, view_contracts

    return sorted(table.name for table in (*published_contracts(), *view_contracts()))


@export.command("table")
@working("Exporting")
def export_table(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A table or view, such as usage_daily.", autocompletion=_table_names
        ),
    ],
    out: OutOption,
    site: BuiltSiteOption = None,
    cluster: ClusterOption = None,
    month: MonthOption = None,
    first: FromOption = None,
    last: ToOption = None,
    pseudonymise: Annotated[
        bool,
        typer.Option(
            "--pseudonymise", help="Replace names with stable keyed ones, and leave out all free text."
        ),
    ] = False,
) -> None:
    """Write a table or view as CSV, Parquet or Excel, with times in UTC."""
    from corehours.core.periods import period_ends
    from corehours.outputs.export import tables

    place = Site.locate(site)
    period = period_ends(month, first, last, place.zone)
    _say_written(tables.export_table(place, name, out, cluster, period, pseudonymise), out)


@export.command("query")
@working("Exporting")
def export_query(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB's SQL.")],
    out: OutOption,
    site: BuiltSiteOption = None,
) -> None:
    """Write a query's result as CSV, Parquet or Excel."""
    from corehours.outputs.export import tables

    _say_written(tables.export_query(Site.locate(site), query, out), out)


def _say_written(rows: int, out: Path) -> None:

    say(f"Wrote {counted(rows, 'row')} to {out}")
