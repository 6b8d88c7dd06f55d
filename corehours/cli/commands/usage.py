from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_rows, say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
from corehours.core.site import Site

if TYPE_CHECKING:
    from corehours.accounting.metrics.query import Answer

_DIMENSIONS = (
    *("account", "user", "queue", "month", "day", "cluster", "qos", "project", "group", "state", "unit"),
    *("jobsize", "jobwalltime", "jobwaittime", "gpucount", "nodecount", "week", "quarter", "year"),
    *("fiscal_year", *options.LSF_DIMENSIONS),
)
_NAMES = ("name", "gpu_model", "license")
# What a narrow terminal can do without.
_SPARE = ("capacity_hours", "wait_hours", "capacity_is_estimate", "unavailable_hours", "pool")


@app.command()
@working("Adding up")
def usage(
    by: Annotated[
        str | None,
        option(
            "LIST",
            "What to group by, separated by commas. Examples are account, user, queue, unit, jobsize and "
            "month. `none` gives one row. The default is account. With --resource, you can also group by "
            "name, which is then the default.",
            autocompletion=options.completing(*_DIMENSIONS, *_NAMES),
        ),
    ] = None,
    metrics: Annotated[
        str | None,
        option(
            "LIST",
            "The metrics to show, from docs/reference/metrics.md. The default is "
            "core_hours,gpu_hours,node_hours.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        option("NAME=LIST", "Include only these values, as in queue=gpu,debug. You can repeat this option."),
    ] = None,
    top: Annotated[
        int | None, option("N", "Show only the N groups with the highest value of the first metric.")
    ] = None,
    compare: Annotated[
        Literal["previous", "year"] | None,
        option(
            "previous|year", "Add the figures of the previous period, or of the same period one year earlier."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        option("FILE", "Write the result to a .csv, .xlsx or .parquet file, or a chart to an .html file."),
    ] = None,
    resource: Annotated[
        str | None,
        option(
            "NAME",
            "Show how much of a resource was in use. Give gpu, license, memory, cpu, one of your own "
            "resources, a GPU model or a licence feature.",
            "--resource",
            autocompletion=options.completing("gpu", "license", "memory", "cpu"),
        ),
    ] = None,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
    cluster: options.Cluster = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show who used what: any metric by any grouping, or how full the GPUs and licences were."""
    from corehours.accounting.metrics.definitions import DEFAULT_METRICS
    from corehours.accounting.metrics.filters import condition_text
    from corehours.accounting.metrics.query import Question, ask, names_in
    from corehours.accounting.metrics.viewer import EVERYONE, ViewerTables
    from corehours.core.periods import parse_days, period_ends

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    place.check_cluster(cluster)
    if by is None:
        by = "account" if resource is None else "cluster" if resource.lower() in ("cpu", "memory") else "name"
    dimensions, days = names_in(by.lower()), parse_days(first, last)
    is_plain = all(given is None for given in (metrics, where, top, compare, out))
    if resource is not None and not is_plain:
        raise ConfigError(
            "--resource takes only --by, --cluster and a period; for more, use --metrics in its place"
        )
    if is_plain and (resource is not None or not set(dimensions).isdisjoint(_NAMES)):
        from corehours.accounting.usage.resource_summary import implied_resource

        if resource is not None or (resource := implied_resource(place, dimensions)):
            _print_resource(place, resource, dimensions, days, cluster, output)
            return
    filters = [*(where or ()), *([condition_text("cluster", [cluster])] if cluster else [])]
    wanted = DEFAULT_METRICS if metrics is None else names_in(metrics)
    with ViewerTables(place, EVERYONE) as tables:
        answer = ask(tables, Question(wanted, dimensions, filters, days, top, compare))
        if out:
            from corehours.outputs.export.answers import write_answer

            period = f"From {first or 'the first record'} to {last or 'the last'}"
            facts = f"Only where {' and '.join(filters)}." if filters else ""
            write_answer(answer, out, f"In {first}" if first and first == last else period, facts)
            say(f"Wrote {out}")
        else:
            scope = " that meets --where" * bool(where) + " in that period" * bool(first or last)
            _print_answer(answer, output, scope)
    for note in answer.notes:
        say(note)


def _print_answer(answer: "Answer", output: Format, scope: str) -> None:
    from corehours.accounting.metrics.names import with_people
    from corehours.core import words

    answer = with_people(answer)
    rows: list[Any] = answer.rows
    if output == Format.table:
        # A row with an empty name would look like a total.
        rows = [[*map(words.name, row[: len(answer.by)]), *row[len(answer.by) :]] for row in rows]
    print_rows(answer.columns, rows, output, spare=("mail", "display_name"))
    accounts = (row[answer.columns.index("account")] for row in answer.rows if "account" in answer.columns)
    if output == Format.table and None in accounts:
        say("(none) is work whose records name no account; `account_field` can choose another payer.")
    if not rows:
        say(f"There is no usage{scope}; `corehours status` shows the months with data.")


def _print_resource(
    site: Site, resource: str, by: list[str], days: tuple[date, date], cluster: str | None, output: Format
) -> None:
    from corehours.accounting.usage.resource_summary import for_reading, resource_usage_by
    from corehours.accounting.usage.resources import OF_RUNS

    figures, notes = resource_usage_by(site, resource, by, days, cluster)
    if output == Format.table:
        figures = for_reading(figures)
    titles = [column.removeprefix(OF_RUNS) for column in figures.columns]
    rows = ([row[column] for column in figures.columns] for row in figures.rows)
    print_rows(titles, rows, output, [name for name in _SPARE if name in figures.columns])
    for note in notes:
        say(note)
    if not figures.rows:
        say(f"The tables have no use or capacity of {resource} there; `corehours status` shows their months.")
