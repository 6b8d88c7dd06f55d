"""Checks for trouble that raises no error: missing dumps, a wrong zone, a changed format."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import duckdb

from corehours.accounting.jobs.gaps import find_gaps
from corehours.core.site import Site
from corehours.core.words import counted
from corehours.engine.fingerprint import fingerprint
from corehours.engine.state import load_holds
from corehours.store.catalogue import Catalogue, read_json, write_json
from corehours.store.readings import Input, load_inputs, load_last_read
from corehours.store.views import open_published

CHECKS = {
    "no_month_is_held_back": "No month is kept from being published by a failed rule.",
    "clusters_send_files": "Every cluster has sent something new lately.",
    "no_gap_in_the_days": "Jobs ended on every recent day, on clusters where they usually do.",
    "rejections_are_steady": "The share of rejected records has not jumped.",
    "usage_fits_capacity": "Recent usage does not exceed capacity.",
    "sums_agree": "Hourly usage, daily usage and the runs behind them add up to the same.",
}
# Older findings are noted but raise no alarm, or one day of maintenance would do so for ever.
_RECENT = timedelta(days=7)
_OVER_CAPACITY = 1.05
_TABLES = ("job_runs", "usage_daily", "usage_hourly", "utilization_hourly")


class Finding(NamedTuple):
    check: str
    cluster: str | None
    message: str
    is_problem: bool = True

    def __str__(self) -> str:
        return f"{self.cluster}: {self.message}" if self.cluster else self.message


def examine(site: Site, catalogue: Catalogue) -> list[Finding]:
    """Looks at the published tables, unless they are those of last time. The caller holds the lock."""
    state = fingerprint(catalogue.parts(), catalogue.notes.get("clusters"))
    if read_json(site.warehouse / "health.json").get("state") != state:
        found: list[Finding] = []
        for cluster, facts in catalogue.notes.get("clusters", {}).items():
            if facts["now"] is not None:
                with open_published(site, catalogue.for_cluster(cluster), _TABLES) as connection:
                    found += _examine_cluster(connection, cluster, facts["now"], catalogue.notes["zone"])
        write_json(site.warehouse / "health.json", {"state": state, "findings": found})
    return findings(site, load_inputs(site))


def findings(site: Site, inputs: list[Input]) -> list[Finding]:
    """Those of the last `examine`, and those that need no look at the tables."""
    stored = [Finding(*entry) for entry in read_json(site.warehouse / "health.json").get("findings", ())]
    # While months wait, the published ones need not add up to whole runs.
    is_whole = not read_json(site.warehouse / "staged.json").get("notes", {}).get("waiting")
    held = [Finding("no_month_is_held_back", None, str(hold)) for hold in load_holds(site)]
    return [*held, *_silences(site, inputs), *_rejections(site), *(stored if is_whole else [])]


def _silences(site: Site, inputs: list[Input]) -> Iterator[Finding]:
    allowed = site.settings.operations.silent_after_hours
    for name, cluster in site.settings.clusters.items():
        arrivals = [e.last_read_time or 0 for e in inputs if e.cluster == name and e.status == "read"]
        if cluster.retired or not allowed:
            continue
        if not arrivals:
            is_refused = any(e.cluster == name and e.status == "refused" and e.format for e in inputs)
            advice = "see why they were refused" if is_refused else "check its `files`"
            yield Finding("clusters_send_files", name, f"no file has been read; {advice}")
        elif (hours := (time.time() - max(arrivals)) / 3600) > allowed:
            message = f"nothing new for {hours:.0f} hours; check its collector, or set `retired = true`"
            yield Finding("clusters_send_files", name, message)


def _rejections(site: Site) -> Iterator[Finding]:
    last = load_last_read(site)
    usual = last.earlier_rejected / max(1, last.earlier_records)
    if last.rejected >= 10 and last.rejected / max(1, last.records) > max(0.01, 3 * usual):
        message = (
            f"{last.rejected:,} of the last {last.records:,} records were rejected, against {usual:.1%} "
            "before; rejected_records says why"
        )
        yield Finding("rejections_are_steady", None, message)


def _examine_cluster(
    connection: duckdb.DuckDBPyConnection, cluster: str, now: float, zone: str
) -> Iterator[Finding]:
    recent = datetime.fromtimestamp(now, ZoneInfo(zone)) - _RECENT
    for first, last in find_gaps(connection, cluster, zone):
        days = f"on {first}" if first == last else f"from {first} to {last}"
        message = f"no job ended {days}; a dump may be missing"
        yield Finding("no_gap_in_the_days", cluster, message, is_problem=last >= recent.date())

    hours, worst, latest = _one(
        connection,
        f"""
        SELECT count(*), max(used_core_hours / capacity_core_hours), epoch(max(hour)) FROM utilization_hourly
        WHERE cluster = $1 AND capacity_core_hours > 0
            AND used_core_hours > {_OVER_CAPACITY} * capacity_core_hours
        """,
        cluster,
    )
    if hours:
        message = (
            f"usage is above capacity in {counted(hours, 'hour')}, by up to {worst - 1:.0%}, last on "
            f"{datetime.fromtimestamp(latest, ZoneInfo(zone)).date()}; usually a wrong time zone, a doubled "
            "source or too few `cores`"
        )
        yield Finding("usage_fits_capacity", cluster, message, is_problem=latest >= recent.timestamp())

    runs, daily, hourly = _one(
        connection,
        """
        SELECT
            (SELECT coalesce(fsum(num_cores * run_seconds) / 3600, 0) FROM job_runs WHERE cluster = $1),
            (SELECT coalesce(fsum(core_hours), 0) FROM usage_daily WHERE cluster = $1),
            (SELECT coalesce(fsum(core_hours), 0) FROM usage_hourly WHERE cluster = $1)
        """,
        cluster,
    )
    if max(abs(runs - daily), abs(runs - hourly)) > 1e-6 + 1e-9 * runs:
        message = (
            f"core-hours disagree: {runs:,.4f} in job_runs, {daily:,.4f} in usage_daily and {hourly:,.4f} in "
            "usage_hourly; try `corehours verify`"
        )
        yield Finding("sums_agree", cluster, message)


def _one(connection: duckdb.DuckDBPyConnection, sql: str, cluster: str) -> tuple:
    return connection.execute(sql, [cluster]).fetchall()[0]
