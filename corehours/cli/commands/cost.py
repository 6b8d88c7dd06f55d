from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_rows, print_text, say
from corehours.cli.progress import working
from corehours.core.cells import printable
from corehours.core.errors import ConfigError
from corehours.core.site import Site

if TYPE_CHECKING:
    from corehours.accounting.cost.report.study import CostStudy


Show = Literal["commitments", "own-machines", "reservations", "peaks", "assumptions"]


_DIMENSIONS = (
    *("month", "cluster", "account", "user", "group", "project", "queue"),
    *("family", "instance_type", "purchase", "status", *options.LSF_DIMENSIONS),
)
_SPARE = (
    *("license_cost", "idle_license_hours"),
    *("break_even_months", "saving", "break_even_utilization", "payment", "years", "coverage"),
    *("cost_over_term", "unpriced_runs", "instance_hours", "unpriced_core_hours", "cloud_core_hours"),
    *("annual_cost", "own_utilization", "utilization", "name"),
)


@app.command()
@working("Pricing")
def cost(
    scenario: Annotated[
        list[str] | None,
        option(
            "NAME",
            "Show only this scenario. For several, repeat the option or use commas.",
            autocompletion=options.scenario_names,
        ),
    ] = None,
    by: Annotated[
        str | None,
        option(
            "LIST",
            "What to group by, separated by commas. Choose from family, instance_type, purchase, status "
            "and the dimensions of `corehours usage`.",
            autocompletion=options.completing(*_DIMENSIONS),
        ),
    ] = None,
    show: Annotated[Show | None, typer.Option(help="Show this table instead of the summary.")] = None,
    keep_cores: Annotated[
        list[int] | None,
        option(
            "N",
            "Show the cost if you keep N cores and the rest runs in the cloud. You can repeat this option.",
            min=0,
        ),
    ] = None,
    explain: Annotated[str | None, option("JOB", "Show how the cost of this job is calculated.")] = None,
    xlsx: Annotated[
        Path | None, option("FILE", "Also write an Excel workbook with charts to this file.")
    ] = None,
    month: options.Month = None,
    first: Annotated[
        str | None, option("TIME", "The first month or day to include, or an exact start time.", "--from")
    ] = None,
    last: Annotated[
        str | None, option("TIME", "The last month or day to include, or an exact end time.", "--to")
    ] = None,
    cluster: options.Cluster = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Compare what the jobs would cost in the cloud, scenario by scenario."""
    from corehours.accounting.cost.report import views
    from corehours.accounting.cost.report.advice import proposal
    from corehours.accounting.cost.report.assumptions import cautions
    from corehours.accounting.cost.report.study import open_studies
    from corehours.accounting.cost.report.summary import require_history
    from corehours.accounting.metrics.names import with_labels
    from corehours.core.periods import parse_window, period_ends

    show = show or ("own-machines" if keep_cores else None)
    if sum(map(bool, (by, show, explain))) > 1 or (keep_cores and show != "own-machines"):
        raise ConfigError("give only one of --by, --show, --keep-cores and --explain")
    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    names = [name.strip() for listed in scenario or () for name in listed.split(",")]
    with open_studies(place, names, cluster, parse_window(first, last, place.settings.timezone)) as studies:
        if show == "own-machines" and all(s.scenario.on_premises_core_hour is None for s in studies):
            raise ConfigError(
                "what your own machines cost is not known; set on_premises_core_hour "
                f"under [scenarios.{studies[0].name}] in {place.config_file}"
            )
        if xlsx or not explain:
            for study in studies:
                require_history(study)
                study.warnings += cautions(study)
        if explain:
            _print_explanation(studies, explain, output)
        elif by:
            dimensions = [name.strip().lower() for name in by.split(",") if name.strip()]
            view = views.breakdown(studies, dimensions)
            if output == Format.table:
                view = views.naming_nulls(view._replace(rows=with_labels(place, *view)))
            print_rows(*view, output, _SPARE)
        elif show == "own-machines":
            print_rows(*views.own_machines(studies, keep_cores or ()), output, _SPARE)
        elif show:
            tables = {
                "commitments": views.commitments,
                "reservations": views.reservations,
                "peaks": views.peaks,
                "assumptions": views.assumed,
            }
            print_rows(*tables[show](studies), output, _SPARE)
            if show == "commitments" and output == Format.table:
                for study in studies:
                    say(proposal(study))
        elif output == Format.table:
            _print_page(studies)
        else:
            print_rows(*views.summaries(studies), output)
        if xlsx:
            from corehours.accounting.cost.report.workbook import write_workbook

            with working("Writing the workbook"):
                write_workbook(xlsx, studies, keep_cores or ())
            say(f"Wrote {xlsx}.")
        for warning in views.warnings(studies):
            say(f"Warning: {warning}")


def _print_page(studies: "list[CostStudy]") -> None:
    from corehours.accounting.cost.report import views
    from corehours.accounting.cost.report.assumptions import assumptions

    columns, rows = views.side_by_side(views.summaries(studies))
    for row in rows:
        if row[0] == "cost_per_core_hour":
            row[1:] = [rate and Decimal(f"{rate:.4f}") for rate in row[1:]]
    print_rows(columns, [row for row in rows if row[0] != "price_source"], Format.table)
    print()
    print_rows(*views.costs_side_by_side(studies, "month"), Format.table)
    base = assumptions(studies[0])
    lines = ["", f"Every figure is an estimate. {studies[0].name} assumes:"]
    lines += [f"  {subject}: {text}" for subject, text in base.items()]
    for study in studies[1:]:
        if changes := [
            f"  {subject}: {text}" for subject, text in assumptions(study).items() if text != base[subject]
        ]:
            lines += [f"{study.name} differs in:", *changes]
    lines += ["", "--show commitments lists what to buy, and --by account who costs what."]
    print_text("\n".join(map(printable, lines)))


def _print_explanation(studies: "list[CostStudy]", job: str, output: Format) -> None:
    from itertools import groupby

    from corehours.accounting.cost.report import views

    view = views.explanation(studies, job)
    if output != Format.table:
        return print_rows(*view, output)
    for (scenario, cluster, job_id, task, _), rows in groupby(view.rows, lambda row: row[:5]):
        heading = f"Job {job_id}{'' if task is None else f'_{task}'} on {cluster}, scenario {scenario}"
        print_text(
            "\n".join(map(printable, [heading, *(f"  {step:<11}{detail}" for *_, step, detail in rows), ""]))
        )
