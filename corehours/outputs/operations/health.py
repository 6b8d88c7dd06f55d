"""Checks for trouble that raises no error: missing dumps, a wrong zone or clock, a changed format."""

import shlex
import time
from collections.abc import Iterator
from typing import Any

from corehours.accounting.billing.closed import check_closed_months, closed_folder
from corehours.core.months import local_time, month_of, months_between
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.engine.state import load_holds
from corehours.outputs.operations.plugins import PLUGINS_CHECK, plugin_problems
from corehours.outputs.operations.table_checks import (
    Finding,
    doubled_runs,
    examine_cluster,
    examine_shared_pools,
)
from corehours.store.catalogue import Catalogue, load_published, staged_notes
from corehours.store.erasures import load_erasures
from corehours.store.json_files import read_json, write_json
from corehours.store.readings import Input, Reading, ReadResult, load_inputs, load_last_read, load_readings

CHECKS = {
    "no_month_is_held_back": "No month is kept from being published by a failed rule or by lost runs.",
    "clusters_send_files": "Every cluster has sent something new lately.",
    "no_time_is_stray": "No record or snapshot is dated far beyond all the others of its cluster.",
    "no_gap_in_the_days": "Jobs ended on every recent day, on clusters where they usually do.",
    "rejections_are_steady": "The share of rejected records has not jumped.",
    "usage_fits_capacity": "Recent use of cores, memory, GPUs and licences does not exceed capacity.",
    "no_run_is_in_two_clusters": "No run is counted under two clusters' names.",
    "sums_agree": "Hourly usage, daily usage and the runs behind them add up to the same.",
    PLUGINS_CHECK: "Every installed plug-in loads, and none that the site uses is missing.",
    "no_erasure_is_unfinished": "Every erasure that was begun came to its end.",
    "no_view_failed": "The rows of every view in views/ could be worked out.",
}
_FEW_REJECTIONS, _SMALL_SHARE = 10, 0.01


def examine(site: Site, catalogue: Catalogue) -> list[Finding]:
    """Looks at the closed months and the tables, unless they are those of last time. Needs the lock."""
    last = _last_examination(site)
    now = last | {"closed": require_closed_months(site)}
    if last.get("state") != (state := _state(catalogue)):
        now |= {"state": state, "findings": _examine_tables(site, catalogue)}
    if now != last:
        write_json(site.warehouse / "health.json", now)
    return findings(site, catalogue, load_inputs(site))


def _last_examination(site: Site) -> dict[str, Any]:
    return read_json(site.warehouse / "health.json")


def _state(catalogue: Catalogue) -> str:
    return fingerprint(catalogue.parts(), catalogue.notes.get("clusters", {}), list(CHECKS))


def _examine_tables(site: Site, catalogue: Catalogue) -> list[Finding]:
    found = doubled_runs(catalogue)
    for cluster, facts in catalogue.notes.get("clusters", {}).items():
        if facts["now"] is not None:
            found += examine_cluster(site, catalogue, cluster)
    found += examine_shared_pools(site, catalogue)
    return found


def require_closed_months(site: Site) -> str:
    """Reads their files only if they have changed since `examine` last noted what this returns."""
    files = sorted(closed_folder(site).glob("[12]*/*"))
    state = fingerprint([(site.short_path(path), path.stat().st_ctime_ns) for path in files])
    if state != _last_examination(site).get("closed") and (damage := check_closed_months(site)[1]):
        raise damage[0][1]
    return state


def findings(site: Site, catalogue: Catalogue, inputs: list[Input]) -> list[Finding]:
    """Those of the last `examine`, and those that need no look at the tables."""
    last = _last_examination(site) or {"findings": _examine_tables(site, catalogue)}
    stored = [Finding(*entry) for entry in last.get("findings", ())]
    # While months wait, the published ones need not add up to whole runs.
    if staged_notes(site).get("waiting"):
        stored = [found for found in stored if found.check not in ("sums_agree", "no_gap_in_the_days")]
    held = [
        Finding("no_month_is_held_back", None, str(hold), months=[hold.month] if hold.month else None)
        for hold in load_holds(site)
    ]
    return [
        *held,
        *plugin_problems(site, catalogue, inputs),
        *(
            Finding("no_view_failed", None, message, months=())
            for message in catalogue.failed_views().values()
        ),
        *_unfinished_erasure(site),
        *_silences(site, inputs),
        *_stray_times(site, catalogue, inputs),
        *_rejections(site),
        *stored,
    ]


def obstacles_to_closing(site: Site, month: str) -> list[str]:
    """What any check has found that bears on this month, however long ago."""
    catalogue = load_published(site)
    found = [*examine(site, catalogue), *_faulty_files(site)]
    return [str(finding) for finding in found if finding.months is None or month in finding.months]


def _unfinished_erasure(site: Site) -> Iterator[Finding]:
    if load_erasures(site).unfinished and not site.is_erasing:
        message = "an erasure was cut short; use `corehours erase` for that user again"
        yield Finding("no_erasure_is_unfinished", None, message, months=())


def _silences(site: Site, inputs: list[Input]) -> Iterator[Finding]:
    allowed = site.settings.operations.silent_after_hours
    for name, cluster in site.settings.clusters.items():
        arrivals = [e.last_read_time or 0 for e in inputs if e.cluster == name and e.status == "read"]
        if cluster.retired or not allowed:
            continue
        if not arrivals:
            is_refused = any(e.cluster == name and e.status == "refused" and e.format for e in inputs)
            advice = (
                ("`corehours status --files` shows why they were refused")
                if is_refused
                else ("check its `files` in corehours.toml")
            )
            yield Finding("clusters_send_files", name, f"no file has been read; {advice}", months=())
        elif (hours := (time.time() - max(arrivals)) / 3600) > allowed:
            message = (
                f"nothing new for {hours:.0f} hours; check that the cluster's collector still runs, or set "
                "`retired = true` if it is out of service"
            )
            yield Finding("clusters_send_files", name, message, months=())


def _stray_times(site: Site, catalogue: Catalogue, inputs: list[Input]) -> Iterator[Finding]:
    zone = site.settings.timezone
    for name, cluster in site.settings.clusters.items():
        facts = catalogue.notes.get("clusters", {}).get(name, {})
        stray = facts.get("stray", ())
        stray_paths = {path for path, _, _ in stray}
        own = [entry for entry in inputs if entry.cluster == name and entry.status == "read"]
        sound = {entry.sha256 for entry in own if entry.path not in stray_paths}
        # A snapshot that was given a better name has been dealt with.
        renamed = {entry.path for entry in own if entry.sha256 in sound and not entry.is_present}
        for path, times, latest in stray:
            days = sorted({local_time(time, zone).date() for time in times} - set(cluster.known_stray_dates))
            if days and path not in renamed:
                message = (
                    f"{path} has a time on {days[0]}, but the cluster's other records end on "
                    f"{local_time(facts['now'], zone).date()}, which still counts as the end of its data. "
                    f"To accept the file as it is, add {days[0]} to the cluster's known_stray_dates. To "
                    "withdraw it, use `corehours forget`. To correct it, edit it, use `corehours run`, and "
                    f"then `corehours forget --earlier {shlex.quote(path)}`"
                )
                if (versions := sum(entry.path == path for entry in own)) > 1:
                    message += (
                        f". Take care: {versions} files have been read under this name, and `forget` "
                        "withdraws them all"
                    )
                # The record most likely belongs among those that it came with.
                months = [month_of(time, zone) for time in (latest or facts["now"], *times)]
                yield Finding("no_time_is_stray", name, message, months=months)


def _rejections(site: Site) -> Iterator[Finding]:
    last = load_last_read(site)
    usual = last.earlier_rejected / max(1, last.earlier_records)
    if last.rejected >= _FEW_REJECTIONS and last.rejected / max(1, last.records) > max(
        _SMALL_SHARE, 3 * usual
    ):
        message = (
            f"{last.rejected:,} of the last {last.records:,} records were rejected, against {usual:.1%} "
            "before; the table rejected_records says why"
        )
        yield Finding("rejections_are_steady", None, message, months=())


def _faulty_files(site: Site) -> Iterator[Finding]:
    """Files that are refused, lost or much rejected, each with the months that it may hold."""
    readings, _ = load_readings(site)
    for entry in load_inputs(site):
        reading = readings.get(entry.document or 0)
        # What was not read may be of any month.
        months = _months_reached(site, reading) if reading and entry.status != "refused" else None
        total = reading.total if reading and entry.status == "read" else ReadResult()
        if entry.is_problem:
            yield Finding("no_file_refused", entry.cluster, entry.describe(), months=months)
        elif total.rejected >= _FEW_REJECTIONS and total.rejected > _SMALL_SHARE * total.records:
            message = (
                f"{total.rejected:,} of the {total.records:,} records of {entry.path} were rejected; the "
                "table rejected_records says why"
            )
            yield Finding("rejections_are_steady", entry.cluster, message, months=months)


def _months_reached(site: Site, reading: Reading) -> list[str] | None:
    months = [part.month for part in reading.parts if part.month]
    if not months or not reading.times:
        return None
    return months_between(min(months), max(*months, month_of(reading.times[-1], site.settings.timezone)))
