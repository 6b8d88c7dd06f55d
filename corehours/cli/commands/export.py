from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.words import counted

export = typer.Typer(help="Write jobs or tables to a file for another tool.", no_args_is_help=True)
app.add_typer(export, name="export")

TableOut = Annotated[
    Path, option("FILE", "The file to write. Its name must end in .csv, .parquet or .xlsx.", "--out")
]


@export.command("focus")
@working("Exporting")
def export_focus(
    out: options.Out,
    month: options.Month = None,
    first: Annotated[str | None, option("YYYY-MM", "The first month to include.", "--from")] = None,
    last: Annotated[str | None, option("YYYY-MM", "The last month to include.", "--to")] = None,
    scenario: Annotated[
        str | None, option("NAME", "Write this scenario's simulated cloud costs instead of the charges.")
    ] = None,
    unit_value: Annotated[
        str | None, option("PRICE", "What one service unit is worth, such as 0.02USD.")
    ] = None,
    site: options.BuiltSite = None,
) -> None:
    """Write the charges in the format FOCUS 1.2, for FinOps tools.

    The file is CSV, or Parquet if its name ends in .parquet. A site that charges nothing gets the simulated
    cloud costs of its first scenario.
    """
    from corehours.accounting.billing.focus import UnitValue, charge_rows, simulated_rows, write_focus
    from corehours.accounting.billing.monthly_charges import charged_months
    from corehours.accounting.cost.rules import scenarios_of
    from corehours.core.periods import parse_months, period_ends
    from corehours.store.views import require_published

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    first, last = parse_months(first, last)
    tables = require_published(place)
    if scenario is None and (place.settings.rates or tables.parts("charges")):
        months = [charged for charged in charged_months(place, tables) if first <= charged <= last]
        rows = charge_rows(place, tables, months, UnitValue.parse(unit_value) if unit_value else None)
        what = "charges"
    elif unit_value:
        raise ConfigError("--unit-value is for charges in service units, not for simulated costs")
    else:
        scenario = scenario or next(iter(scenarios_of(place.settings)))
        rows, what = simulated_rows(place, tables, scenario, first, last), f"simulated costs ({scenario})"
    say(f"Wrote {counted(write_focus(rows, out), 'row')} of {what} to {out}")


@export.command("jobs")
@working("Exporting")
def export_jobs(
    out: options.Out,
    site: options.BuiltSite = None,
    cluster: options.Cluster = None,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
    hcs: Annotated[
        bool, typer.Option("--hcs", help="Write only the columns and runs that HPC Cost Simulator accepts.")
    ] = False,
) -> None:
    """Write the runs as a job CSV, with times in UTC.

    A run is chosen by the day of its start, or of its submission if it never started.
    """
    from corehours.accounting.cost.hcs.job_csv import write_hcs_csv
    from corehours.core.periods import parse_days, period_ends
    from corehours.outputs.export.job_csv import write_job_csv
    from corehours.outputs.export.selection import selected_runs
    from corehours.store.views import open_published, require_published

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    days = parse_days(first, last)
    place.check_cluster(cluster)
    catalogue = require_published(place)
    with open_published(place, catalogue) as connection:
        runs = selected_runs(connection, cluster, days, place.settings.timezone)
        if hcs:
            outcome = write_hcs_csv(runs, out)
            rows = outcome.rows
            for verb, counts in (("Left out", outcome.left_out), ("Changed", outcome.changed)):
                for what, count in counts.items():
                    say(f"{verb} {count:,}: {what}")
        else:
            kept = {name for own in place.settings.clusters.values() for name in own.keep_columns}
            fields = [f for f in catalogue.own_fields() if f.name in kept and f.type == "string"]
            rows = write_job_csv(runs, out, fields)
    say(f"Wrote {counted(rows, 'run')} to {out}")


@export.command("swf")
@working("Exporting")
def export_swf(
    out: options.Out,
    site: options.BuiltSite = None,
    cluster: options.OneCluster = None,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
) -> None:
    """Write one cluster's finished runs as a trace in the Standard Workload Format.

    A run is chosen by the day of its arrival. Users, accounts and job names become numbers.
    """
    from corehours.core.periods import period_ends
    from corehours.replay.history import published_history, span_of
    from corehours.replay.swf_export import write_trace

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    name, zone = place.one_cluster(cluster), place.settings.timezone
    history = published_history(place, name, span_of(first, last, zone))
    rows, left_out = write_trace(history, out, name, place.cluster(name).timezone or zone)
    for reason, count in left_out.items():
        say(f"Left out {count:,}: {reason}")
    say(f"Wrote {counted(rows, 'run')} to {out}")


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
    out: TableOut,
    site: options.BuiltSite = None,
    cluster: options.Cluster = None,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
    pseudonymise: Annotated[
        bool,
        typer.Option(
            "--pseudonymise",
            help="Replace each name with the same pseudonym every time, and leave out all free text.",
        ),
    ] = False,
) -> None:
    """Write a table or view as CSV, Parquet or Excel, with times in UTC."""
    from corehours.core.periods import period_ends
    from corehours.outputs.export import tables

    place = Site.locate(site)
    period = period_ends(month, first, last, place.zone)
    rows = tables.export_table(place, name, out, cluster, period, pseudonymise)
    say(f"Wrote {counted(rows, 'row')} to {out}")


@export.command("query")
@working("Exporting")
def export_query(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A query in DuckDB's SQL.")],
    out: TableOut,
    site: options.BuiltSite = None,
) -> None:
    """Write a query's result as CSV, Parquet or Excel."""
    from corehours.outputs.export import tables

    rows = tables.export_query(Site.locate(site), query, out)
    say(f"Wrote {counted(rows, 'row')} to {out}")


@export.command("person")
def export_person(
    user: Annotated[str, typer.Argument(metavar="USER", help="The person's login.")],
    out: Annotated[
        Path | None, option("FILE", "The ZIP file to write. The default is USER.zip.", "--out")
    ] = None,
    site: options.BuiltSite = None,
) -> None:
    """Write all that the site holds about one person, as CSV files in a ZIP file."""
    from corehours.cli.progress import TerminalProgress
    from corehours.outputs.privacy import export as privacy
    from corehours.store.lock import writing

    place, progress = Site.locate(site), TerminalProgress()
    out = out or Path(f"{quote(user, safe='@')}.zip")
    with writing(place, progress):
        counts = privacy.export_person(place, user, out, progress)
    say(f"Wrote {counted(sum(counts.values()), 'row')} in {counted(len(counts), 'CSV file')} to {out}")
    say("A scheduler's line may name other people too, so read archived_lines.csv before you pass it on.")
