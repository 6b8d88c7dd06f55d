"""Chooses the report's pages, and has the sections fill them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from types import ModuleType
from typing import Any

from corehours.accounting.metrics.viewer import EVERYONE, Viewer, ViewerTables
from corehours.core import words
from corehours.core.errors import ConfigError
from corehours.core.executors import in_two_threads
from corehours.core.months import local_time
from corehours.core.periods import parse_days
from corehours.core.site import Site
from corehours.outputs.report.model import Scope
from corehours.outputs.report.rendering import Page, chosen_sections, waiting_cautions, write_pages
from corehours.outputs.report.sections import SECTIONS
from corehours.outputs.report.sections.completeness import cluster_records
from corehours.store.views import require_published

# These periods are offered besides the whole history, if that is much longer.
_RECENT = {"Last 365 days": 365, "Last 30 days": 30}


def write_report(
    site: Site,
    out: Path,
    cluster: str | None = None,
    days: tuple[date, date] | None = None,
    account: str | None = None,
    sections: Sequence[str] | None = None,
) -> None:
    """Without `days`, the report offers the whole history and its latest months."""
    catalogue = require_published(site)
    clusters = catalogue.notes["clusters"]
    if cluster is not None and cluster not in clusters:
        raise ConfigError(f"the tables have no cluster {cluster!r}; they have: {', '.join(clusters)}")
    known = {module.__name__.rpartition(".")[2]: module for module in SECTIONS}
    modules = [known[name] for name in chosen_sections(sections, list(known))]
    with ExitStack() as stack:

        def scope_of(name: str) -> Scope:
            own = catalogue.for_cluster(name)
            tables = everyone = stack.enter_context(ViewerTables(site, EVERYONE, own))
            if account is not None:
                tables = stack.enter_context(ViewerTables(site, Viewer.of([account]), own))
            first, end = days or parse_days(None, None)
            return Scope(tables, name, first, end, account, records=cluster_records(everyone, name))

        def pages_of(whole: Scope) -> list[Page]:
            periods = _periods(whole, is_chosen=days is not None)
            return [_page(scope, choice, clusters[scope.cluster], modules) for choice, scope in periods]

        wanted = [scope_of(name) for name in clusters if cluster in (None, name)]
        # Each cluster has a connection of its own.
        by_cluster = in_two_threads(pages_of, _with_data(wanted, clusters, is_chosen=days is not None))
        pages = [page for own in by_cluster for page in own]
    write_pages(out, pages, catalogue, account)


def _with_data(wanted: list[Scope], clusters: dict[Any, Any], is_chosen: bool) -> list[Scope]:
    """Trims each scope to the days that have data, and sorts the busiest cluster first."""
    found = []
    for scope in wanted:
        first, last, hours = scope.row(f"""
            SELECT min(date), max(date), sum(core_hours) FROM (
                SELECT cluster, date, account, core_hours FROM usage_daily
                UNION ALL BY NAME SELECT cluster, date FROM reservation_hourly
                UNION ALL BY NAME SELECT cluster, hour::DATE AS date FROM utilization_hourly
            ) WHERE {scope.in_days}
        """)
        if first is None and not is_chosen:
            now = clusters[scope.cluster]["now"] or time.time()
            first = last = local_time(now, scope.zone).date()
        if first is not None and (hours is not None or scope.account is None):
            found.append((hours or 0, replace(scope, first=first, end=last + timedelta(days=1))))
    if wanted and not found:
        subject = "no data" if wanted[0].account is None else f"no usage of the account {wanted[0].account!r}"
        if is_chosen:
            subject += " in those days"
        raise ConfigError(
            f"there is {subject}; `corehours usage --by cluster,month,account` shows what there is"
        )
    return [scope for _, scope in sorted(found, key=lambda pair: -pair[0])]


def _periods(whole: Scope, is_chosen: bool) -> Iterator[tuple[str, Scope]]:
    """Yields the periods that the reader can choose from. The report opens on the first."""
    if is_chosen:
        yield "All", whole
        return
    # Snapshots can cover far more time than the job records, which would dilute every figure.
    first, last = whole.row(f"SELECT min(date), max(date) FROM usage_daily WHERE {whole.in_days}")
    if first and (last - first).days + 1 < whole.days / 2:
        yield "Days with jobs", replace(whole, first=first, end=last + timedelta(days=1))
    yield "All", whole
    for choice, length in _RECENT.items():
        if whole.days > 1.5 * length:
            yield choice, replace(whole, first=whole.end - timedelta(days=length))


def _page(scope: Scope, choice: str, facts: dict[str, Any], modules: Sequence[ModuleType]) -> Page:
    sections = [section for module in modules if (section := module.section(scope))]
    cautions = ["This cluster's data is synthetic."] if facts["synthetic"] else []
    cautions += waiting_cautions(scope.site)
    cautions += [caution for section in sections for caution in section.cautions]
    now = facts["now"] and local_time(facts["now"], scope.zone)
    reach = f"Its records reach {words.day(now)}, {now:%H:%M}." if now else "No records have been read."
    return Page(scope.cluster or "", choice, words.days(scope.first, scope.end), reach, cautions, sections)
