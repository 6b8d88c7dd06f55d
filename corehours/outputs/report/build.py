"""Chooses the report's pages, and has the sections fill them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from corehours.accounting.metrics.viewer import EVERYONE, Viewer, ViewerTables
from corehours.core import words
from corehours.core.errors import ConfigError
from corehours.core.executors import Workers
from corehours.core.months import local_time
from corehours.core.periods import parse_days
from corehours.core.site import Site
from corehours.outputs.report.model import Scope
from corehours.outputs.report.rendering import Page, chosen_sections, waiting_cautions, write_pages
from corehours.outputs.report.sections import SECTIONS
from corehours.outputs.report.sections.completeness import cluster_records
from corehours.store.catalogue import Catalogue
from corehours.store.parquet import SMALL_ROWS
from corehours.store.views import require_published

# These periods are offered besides the whole history, if that is much longer.
_RECENT = {"Last 365 days": 365, "Last 30 days": 30}
_MODULES = {module.__name__.rpartition(".")[2]: module for module in SECTIONS}


def write_report(
    site: Site,
    out: Path,
    cluster: str | None = None,
    days: tuple[date, date] | None = None,
    account: str | None = None,
    sections: Sequence[str] | None = None,
    workers: Workers | None = None,
) -> None:
    """Without `days`, the report offers the whole history and its latest months."""
    catalogue = require_published(site)
    clusters = catalogue.notes["clusters"]
    if cluster is not None and cluster not in clusters:
        raise ConfigError(f"the tables have no cluster {cluster!r}; they have: {', '.join(clusters)}")
    chosen = chosen_sections(sections, list(_MODULES))
    wanted = [(name, catalogue.for_cluster(name)) for name in clusters if cluster in (None, name)]
    work = partial(_pages_of, site, days, account, chosen)
    found = list((workers or Workers()).map(work, wanted, lambda own: _is_small(own[1])))
    pages = [page for _, own in sorted(found, key=lambda pair: -pair[0]) for page in own]
    if found and not pages:
        subject = "no data" if account is None else f"no usage of the account {account!r}"
        if days is not None:
            subject += " in those days"
        raise ConfigError(
            f"there is {subject}; `corehours usage --by cluster,month,account` shows what there is"
        )
    write_pages(out, pages, catalogue, account)


def _is_small(tables: Catalogue) -> bool:
    return all(part.rows <= SMALL_ROWS for part in tables.parts("job_runs"))


def _pages_of(
    site: Site,
    days: tuple[date, date] | None,
    account: str | None,
    sections: list[str],
    own: tuple[str, Catalogue],
) -> tuple[float, list[Page]]:
    """One cluster's core-hours and its pages. It may run in another process."""
    cluster, catalogue = own
    facts, modules = catalogue.notes["clusters"][cluster], [_MODULES[name] for name in sections]
    with ExitStack() as stack:
        tables = everyone = stack.enter_context(
            ViewerTables(site, EVERYONE, catalogue, many_queries=account is None)
        )
        if account is not None:
            tables = stack.enter_context(
                ViewerTables(site, Viewer.of([account]), catalogue, many_queries=True)
            )
        first, end = days or parse_days(None, None)
        wanted = Scope(tables, cluster, first, end, account, records=cluster_records(everyone, cluster))
        hours, whole = _with_data(wanted, facts["now"], is_chosen=days is not None)
        periods = _periods(whole, is_chosen=days is not None) if whole else ()
        return hours, [_page(scope, choice, facts, modules) for choice, scope in periods]


def _with_data(scope: Scope, now: float | None, is_chosen: bool) -> tuple[float, Scope | None]:
    """Its core-hours, and the scope trimmed to the days that have data."""
    first, last, hours = scope.row(f"""
        SELECT min(date), max(date), sum(core_hours) FROM (
            SELECT cluster, date, account, core_hours FROM usage_daily
            UNION ALL BY NAME SELECT cluster, date FROM reservation_hourly
            UNION ALL BY NAME SELECT cluster, hour::DATE AS date FROM utilization_hourly
        ) WHERE {scope.in_days}
    """)
    if first is None and not is_chosen:
        first = last = local_time(now or time.time(), scope.zone).date()
    if first is None or (hours is None and scope.account is not None):
        return 0, None
    return hours or 0, replace(scope, first=first, end=last + timedelta(days=1))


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
