"""The health checks that read the published tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

import duckdb

from corehours.accounting.jobs.gaps import find_gaps
from corehours.accounting.metrics.summaries import counted_runs
from corehours.core.months import describe_months, local_time, months_between
from corehours.core.site import Site
from corehours.core.words import counted
from corehours.engine.remembered import remembered_rows
from corehours.outputs.operations.resource_overuse import OVER_CAPACITY, find_overuse
from corehours.store.catalogue import Catalogue, parts_by_month
from corehours.store.views import open_published

# Older findings are noted but raise no alarm, or one day of maintenance would do so for ever.
_RECENT = timedelta(days=7)
_TABLES = ("job_runs", "resource_hourly", "usage_daily", "usage_hourly", "utilization_hourly")
_DOUBLED_RUNS = """
    SELECT clusters, count(*) FROM (
        SELECT list(DISTINCT cluster ORDER BY cluster) AS clusters FROM job_runs
        WHERE hash(job_id, start_time) IN (
            SELECT hash(job_id, start_time) FROM job_runs WHERE start_time IS NOT NULL
            GROUP BY ALL HAVING min(cluster) != max(cluster)
        )
        GROUP BY job_id, task_id, user_name, submit_time, start_time, num_cores
    ) WHERE len(clusters) > 1 GROUP BY ALL ORDER BY ALL
"""


class Finding(NamedTuple):
    check: str
    cluster: str | None
    message: str
    is_problem: bool = True
    # The months whose bills it puts in doubt. None for all of them.
    months: Sequence[str] | None = None

    def __str__(self) -> str:
        return f"{self.cluster}: {self.message}" if self.cluster else self.message


def examine_cluster(site: Site, catalogue: Catalogue, cluster: str) -> Iterator[Finding]:
    zone = catalogue.notes["zone"]
    recent = local_time(catalogue.notes["clusters"][cluster]["now"], zone) - _RECENT
    own = catalogue.for_cluster(cluster)
    ends = counted_runs(own, "end_summaries")
    with open_published(site, own, _TABLES) as connection:
        for first, last in find_gaps(connection, ends, zone):
            # A stray time leaves a gap before it, but has a check of its own.
            if first <= (recent + _RECENT).date():
                days = f"on {first}" if first == last else f"from {first} to {last}"
                message = (
                    f"no job ended {days}, which is a gap; a dump may be missing, so check the cluster's "
                    "files for that time"
                )
                months = months_between(f"{first:%Y-%m}", f"{last:%Y-%m}")
                yield Finding("no_gap_in_the_days", cluster, message, last >= recent.date(), months)
        yield from _overuse(connection, cluster, zone, recent.timestamp())
        yield from _resource_overuse(connection, own, cluster, recent.timestamp())
        yield from _sums(connection, cluster, ends)


def examine_shared_pools(site: Site, catalogue: Catalogue) -> Iterator[Finding]:
    clusters = catalogue.notes.get("clusters", {})
    if len(clusters) > 1 and catalogue.parts("license_hourly"):
        recent = max(facts["now"] or 0 for facts in clusters.values()) - _RECENT.total_seconds()
        with open_published(site, catalogue, ["license_hourly"]) as connection:
            yield from _resource_overuse(connection, catalogue, None, recent)


def _resource_overuse(
    connection: duckdb.DuckDBPyConnection, tables: Catalogue, cluster: str | None, recent: float
) -> Iterator[Finding]:
    zone = tables.notes["zone"]
    for over in find_overuse(connection, tables, of_shared_pools=cluster is None):
        message = (
            f"the use of {over.subject} is above capacity in {counted(over.hours, 'hour')}, {over.extent}, "
            f"last on {local_time(over.latest, zone).date()}; {over.cause}"
        )
        # Many schedulers hand out more memory than there is, which puts no bill in doubt.
        months = [] if over.resource == "memory" else over.months
        yield Finding("usage_fits_capacity", cluster, message, over.latest >= recent, months)


def _overuse(
    connection: duckdb.DuckDBPyConnection, cluster: str, zone: str, recent: float
) -> Iterator[Finding]:
    ((hours, worst, latest, months),) = connection.execute(
        f"""
        SELECT count(*), max(used_core_hours / capacity_core_hours), epoch(max(hour)), list(DISTINCT month)
        FROM utilization_hourly WHERE cluster = $1 AND capacity_core_hours > 0
            AND used_core_hours > {OVER_CAPACITY} * capacity_core_hours
        """,
        [cluster],
    ).fetchall()
    if hours:
        message = (
            f"usage is above capacity in {counted(hours, 'hour')}, by up to {worst - 1:.0%}, last on "
            f"{local_time(latest, zone).date()}; check the cluster's time zone and `cores`, and whether the "
            "same jobs are read from two sources"
        )
        yield Finding("usage_fits_capacity", cluster, message, latest >= recent, sorted(months))


def _sums(connection: duckdb.DuckDBPyConnection, cluster: str, ends: str) -> Iterator[Finding]:
    ((runs, daily, hourly),) = connection.execute(
        f"""
        SELECT
            (SELECT coalesce(fsum(core_seconds) / 3600, 0) FROM {ends}),
            (SELECT coalesce(fsum(core_hours), 0) FROM usage_daily WHERE cluster = $1),
            (SELECT coalesce(fsum(core_hours), 0) FROM usage_hourly WHERE cluster = $1)
        """,
        [cluster],
    ).fetchall()
    if max(abs(runs - daily), abs(runs - hourly)) > 1e-6 + 1e-9 * runs:
        message = (
            f"core-hours disagree: {runs:,.4f} in job_runs, {daily:,.4f} in usage_daily and {hourly:,.4f} "
            "in usage_hourly; check the files with `corehours verify`, and rebuild the tables with "
            "`corehours run --full`"
        )
        yield Finding("sums_agree", cluster, message)


def doubled_runs(catalogue: Catalogue) -> list[Finding]:
    counts: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for month, parts in parts_by_month(catalogue.parts("job_runs")).items():
        if len(parts) > 1:
            for clusters, count in remembered_rows(_DOUBLED_RUNS, {"job_runs": parts}):
                counts[tuple(clusters)][month] = count
    found = []
    for clusters, by_month in counts.items():
        names, runs = f"{', '.join(clusters[:-1])} and {clusters[-1]}", counted(sum(by_month.values()), "run")
        message = (
            f"{names} have {runs} in common, in {describe_months(by_month)}, so that usage counts twice. If "
            "one is the other's old name, remove its section and list it in the other's former_names. "
            "Otherwise correct `files`, and forget the file with --cluster"
        )
        found.append(Finding("no_run_is_in_two_clusters", None, message, months=list(by_month)))
    return found
