from pathlib import Path
from typing import Annotated, Literal

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_rows, print_table, print_text, say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError, InputError
from corehours.core.site import Site
from corehours.core.words import counted

_ROWS = 5


@app.command()
def validate(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="A scheduler's file, or a table of jobs as CSV, Parquet or .xlsx."
        ),
    ] = None,
    timezone: Annotated[
        str | None,
        option(
            "ZONE",
            "The time zone of times that have no offset. The default is UTC, or the time zone of "
            "the cluster whose settings are used.",
        ),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        option(
            "dmy|mdy", "Whether 03/04/2026 has the day or the month first, if the file does not show this."
        ),
    ] = None,
    decimal_mark: Annotated[
        Literal[".", ","] | None,
        option(".|,", "The decimal mark, if numbers such as 1,234 can be read in two ways."),
    ] = None,
    site: Annotated[
        Path | None, option("DIR", "Check this site's settings too, and use its `columns` and keep_columns.")
    ] = None,
    cluster: Annotated[
        str | None,
        option(
            "NAME",
            "Read FILE with this cluster's settings. The default is the cluster that lists the file.",
        ),
    ] = None,
    rows: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            help="Show the first N rows as they would be read, and list faults on standard error.",
        ),
    ] = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Check an input file, or the site's settings and views, without changing anything.

    It lists the first few rows that are rejected for each reason, and counts the rest; --format csv lists
    them all. Each kind of warning is listed once, with its first line. With a column mapping, it also shows
    the first rows. It exits with 1 if the file is refused or a row is rejected. Warnings alone give
    the exit code 0.

    Without FILE, it checks the site's settings, own columns, mappings and views, and exits with 2 if one is
    wrong. It does the same if FILE is one of the site's views.
    """
    from corehours.accounting.jobs.check import RowProblem, check_file, first_rows, folded
    from corehours.core.settings.reading import ReadingSettings
    from corehours.readers.csv.reader import JobCsvReader

    if file and (folder := file.absolute().parent).name == "views" and ".sql" in file.name.lower():
        if not file.is_file():
            raise ConfigError(f"there is no file {file}")
        file, site = None, site or folder.parent
    kept: dict[str, str] = {}
    place, is_given = Site.locate(site), bool(site or cluster or not file)
    if is_given:
        _check_site(place)
        for own in place.settings.clusters.values():
            kept |= own.keep_columns
    if not file:
        _check_mappings(place, cluster, _ROWS if rows is None else rows, output)
        return
    settings, zone = ReadingSettings(keep_columns=kept), "UTC"
    if cluster := cluster or _cluster_of(place, file, is_given):
        settings, zone = place.cluster(cluster).reading, _zone(place, cluster, file)
    given = {"date_order": date_order, "decimal_mark": decimal_mark}
    settings = settings.model_copy(update={name: value for name, value in given.items() if value})
    with working("Checking"):
        result = check_file(file, timezone or zone, settings)
    count = _ROWS if rows is None and settings.columns and output == Format.table else rows
    if count:
        print_table(first_rows(result.records, count, timezone or zone), output)
    problems = folded(result.problems) if output == Format.table else result.problems
    if rows:
        for line, level, affected, message, _ in problems:
            say(f"{file}, line {line}: {level}: {message} ({counted(affected, 'row')})")
    elif output != Format.table:
        print_rows(RowProblem._fields, problems, output)
    elif problems:
        if count:
            print_text("")
        # Whole rows of text would not fit beside the messages.
        print_rows(RowProblem._fields[:-1], (problem[:-1] for problem in problems), output)
    if len(problems) < len(result.problems):
        say("Rows that were rejected for the same reason are counted together. --format csv lists each one.")
    if result.format != JobCsvReader.format:
        say(f"{file} was read as {result.format}.")
    for rule, number in result.skipped.items():
        say(f"Skipped {counted(number, 'record')}, as a run would: {rule}.")
    skipped = sum(result.skipped.values())
    rejected = result.rows - result.valid_rows - skipped
    warnings = sum(problem.rows for problem in result.problems if problem.level == "warning")
    counts = f"rows {result.rows:,}, valid {result.valid_rows:,}, rejected {rejected:,}"
    counts += f", skipped {skipped:,}" if skipped else ""
    say(f"{file}: {counts}, warnings {warnings:,}")
    if rejected:
        raise typer.Exit(1)


def _cluster_of(site: Site, file: Path, is_given: bool) -> str | None:
    """The cluster that lists the file: for a table of jobs, only one with a mapping.

    A site that was named may have just one mapping, which then applies to tables that no cluster lists.
    """
    from corehours.engine.ingest.find import entries_naming

    try:
        clusters = site.settings.clusters
    except ConfigError:
        if site.config_file.is_file():
            say(
                f"Warning: {site.config_file} has a mistake, so no mapping in it was used. `corehours "
                "validate` without a FILE shows the mistake."
            )
        return None
    path = site.short_path(file.parent.resolve() / file.name)
    listing = [name for name, own in clusters.items() if entries_naming(site, own, path)]
    if scheduler := _scheduler_of(file):
        return next(
            (name for name in listing if clusters[name].scheduler == scheduler or clusters[name].columns),
            None,
        )
    mapped = [name for name in listing or (clusters if is_given else ()) if clusters[name].columns]
    if len(mapped) > 1:
        raise ConfigError(f"name the mapping with --cluster; these have one: {', '.join(mapped)}")
    return next(iter(mapped), None)


def _scheduler_of(file: Path) -> str | None:
    """None unless it is a scheduler's own file."""
    from corehours.accounting.jobs.check import reader_of
    from corehours.core.settings.reading import ReadingSettings
    from corehours.readers.csv.reader import JobCsvReader

    try:
        scheduler = reader_of(file, ReadingSettings()).scheduler
    except InputError:
        return None
    return None if scheduler == JobCsvReader.scheduler else scheduler


def _zone(site: Site, name: str, file: Path) -> str:
    from corehours.engine.ingest.find import entries_naming

    entries = entries_naming(site, site.cluster(name), site.short_path(file.parent.resolve() / file.name))
    zones = (*(entry.timezone for entry in entries), site.cluster(name).timezone)
    return next(filter(None, zones), site.settings.timezone)


def _check_mappings(site: Site, only: str | None, count: int, output: Format) -> None:
    from corehours.accounting.jobs.check import first_rows
    from corehours.accounting.jobs.direct import read_file
    from corehours.engine.ingest.find import find_files
    from corehours.engine.ingest.mappings import first_fitting

    names = [name for name in ([only] if only else site.settings.clusters) if site.cluster(name).columns]
    files = find_files(site).files if names else []
    for name in names:
        if not (found := first_fitting(site, name, files)):
            say(f"clusters.{name}.columns was not tried, as none of the cluster's files is a table.")
            continue
        zone = _zone(site, name, found.file)
        reading = read_file(found.file, zone, site.cluster(name).reading, site.settings.limits)
        counts = f"rows {reading.batch.records:,}, rejected {len(reading.batch.rejected):,}"
        say(f"clusters.{name}.columns fits {found.path}: {counts}. `validate FILE` lists any faults.")
        print_table(first_rows(reading.table(), count, zone), output)


def _check_site(site: Site) -> None:
    from corehours.engine.own_columns.definitions import own_columns
    from corehours.engine.site_views.check import load_views
    from corehours.outputs.delta.publisher import check_delta_address

    check_delta_address(site)
    columns, views = own_columns(site), load_views(site)
    own = f", with {counted(len(columns), 'column')} of its own" if columns else ""
    say(f"{site.config_file} is valid{own}.")
    for column in columns:
        say(f"  {column.field.name}: {column.field.type}")
    for view in views:
        say(f"{view.file} is valid, with the columns {', '.join(view.contract.names)}.")
