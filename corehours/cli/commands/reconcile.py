import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.words import counted, listed

if TYPE_CHECKING:
    from corehours.accounting.reconciliation.compare import Reconciliation

_REPORT = ["cluster", "file", "period_start", "period_end"]
_TOTALS = ["resource", "theirs", "ours", "difference", "unexplained", "causes"]
_JOBS = ["resource", "cause", "job", "seconds", "is_estimate"]
_RECENT_SECONDS, _LISTED = 62 * 86400, 20


@app.command()
def reconcile(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Files with the output of sreport or qacct. By default, the reports that the site has "
            "read are used.",
        ),
    ] = None,
    jobs: Annotated[bool, typer.Option("--jobs", help="List each difference by cause and job.")] = False,
    cluster: options.Cluster = None,
    month: Annotated[
        str | None,
        option("MONTH", "Use the site's reports for this month. The default is the last two months."),
    ] = None,
    first: Annotated[
        str | None, option("TIME", "The time that you gave to qacct as -b, in ISO 8601.", "--from")
    ] = None,
    last: Annotated[
        str | None, option("TIME", "The time that you gave to qacct as -e, in ISO 8601.", "--to")
    ] = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Compare the usage in corehours with the scheduler's own totals, and explain each difference.

    Each figure is the amount of a resource multiplied by seconds, such as core-seconds. The command exits
    with 1 if a difference cannot be explained.
    """
    from corehours.accounting.reconciliation.compare import compare, complaints, coverage_note, touches
    from corehours.accounting.reconciliation.reports import collected_reports, given_reports
    from corehours.core.months import month_span
    from corehours.core.periods import named_month, parse_window
    from corehours.engine.state import State
    from corehours.store.views import require_published

    place = Site.locate(site)
    require_published(place)
    state = State(place)
    if cluster is not None and cluster not in state.settings.clusters:
        raise ConfigError(f"there is no cluster {cluster!r}; there are: {', '.join(state.settings.clusters)}")
    if (files and month) or (not files and (first or last)):
        raise ConfigError("--month chooses among the site's own reports, and --from and --to go with a FILE")
    with working("Reconciling"):
        if files:
            reports = [report for file in files for report in given_reports(state, file, cluster)]
        else:
            reports = collected_reports(state, cluster)
            newest = max((min(report.end, report.taken) for report in reports), default=0)
            window = month_span(named_month(month, place.zone), state.zone) if month else None
            reports = [
                one for one in reports if touches(one, *(window or (newest - _RECENT_SECONDS, math.inf)))
            ]
        if not reports:
            raise ConfigError(
                f"the site has read no totals{f' for {month}' if month else ''}; name a file from sreport or "
                "qacct, or install the script of `corehours collector` again"
            )
        if first or last:
            for report in reports:
                if report.kind != "qacct":
                    raise ConfigError(f"{report.file} states its own period, so it takes no --from or --to")
                report.start, report.end = parse_window(first, last, state.zone)
        results = [compare(state, report) for report in reports]

    everything = [one for comparisons in results for one in comparisons]
    groups = list(dict.fromkeys(name for one in everything for name in one.group))
    where = _REPORT if output != Format.table else ["file"] * (len(reports) > 1)
    rows = (row for one in everything for row in (_job_rows(one) if jobs else [_total_row(one)]))
    print_records([*where, *groups, *(_JOBS if jobs else _TOTALS)], rows, output, spare=("file", "causes"))
    for report, comparisons in zip(reports, results, strict=True):
        problems = complaints(comparisons)
        outcome = f"{len(problems):,} unexplained" if problems else "nothing is unexplained"
        say(f"{report.file}: {counted(len(comparisons), 'total')} of {report.cluster}; {outcome}.")
        for problem in problems[:_LISTED]:
            say(f"  {problem}")
        if problems and (note := coverage_note(state, report)):
            say(f"  Note that {note}.")
    if any(one.resource == "billing" for one in everything) and state.settings.billing.usage_factor:
        say("sreport ignores usage factors, so our billing is shown without them.")
    if any(one.unexplained for one in everything):
        raise typer.Exit(1)


def _seconds(value: float) -> float:
    value = round(value, 3)
    return int(value) if value == int(value) else value


def _common(one: "Reconciliation") -> dict[str, Any]:
    from corehours.core.months import local_time

    report = one.report
    start, end = (local_time(t, "UTC") if math.isfinite(t) else None for t in (report.start, report.end))
    where = zip(_REPORT, (report.cluster, report.file, start, end), strict=True)
    return {**dict(where), **one.group, "resource": one.resource}


def _total_row(one: "Reconciliation") -> dict[str, Any]:
    from corehours.accounting.reconciliation.compare import EXTRA, MISSING

    causes = []
    for cause in dict.fromkeys(found.cause for found in one.explanations):
        own = [found for found in one.explanations if found.cause == cause]
        names = listed(list(dict.fromkeys(found.job for found in own if found.job)), 3)
        about = "about " if any(found.is_estimate for found in own) else ""
        total = _seconds(sum(found.seconds for found in own))
        causes.append(f"{cause}: {about}{total:+,}" + (f" ({names})" if names else ""))
    if one.unexplained:
        causes.append(f"{MISSING if one.unexplained > 0 else EXTRA}: {_seconds(one.unexplained):+,}")
    figures = (one.theirs, one.ours, one.theirs - one.ours, one.unexplained)
    return _common(one) | dict(
        zip(_TOTALS[1:], (*map(_seconds, figures), "; ".join(causes) or None), strict=True)
    )


def _job_rows(one: "Reconciliation") -> Iterator[dict[str, Any]]:
    """Sums are left out, since they would repeat their users' jobs."""
    from corehours.accounting.reconciliation.compare import EXTRA, MISSING, KnownDifference

    rest = KnownDifference(MISSING if one.unexplained > 0 else EXTRA, None, one.unexplained)
    for found in () if one.is_sum else [*one.explanations, *([rest] if one.unexplained else [])]:
        yield _common(one) | found._asdict() | {"seconds": _seconds(found.seconds)}
