"""Checks for trouble that raises no error: missing dumps, a wrong zone or clock, a changed format."""

import time
from collections.abc import Iterator

from corehours.core.months import local_time, month_of, months_between
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.engine.state import load_holds
from corehours.outputs.operations.table_checks import Finding, doubled_runs, examine_cluster
from corehours.store.catalogue import Catalogue, load_published, staged_file
from corehours.store.json_files import read_json, write_json
from corehours.store.readings import Input, Reading, ReadResult, load_inputs, load_last_read, load_readings

CHECKS = {
    "no_month_is_held_back": "No month is kept from being published by a failed rule or by lost runs.",
    "clusters_send_files": "Every cluster has sent something new lately.",
    "no_time_is_stray": "No record or snapshot is dated far beyond all the others of its cluster.",
    "no_gap_in_the_days": "Jobs ended on every recent day, on clusters where they usually do.",
    "rejections_are_steady": "The share of rejected records has not jumped.",
    "usage_fits_capacity": "Recent usage does not exceed capacity.",
    "no_run_is_in_two_clusters": "No run is counted under two clusters' names.",
    "sums_agree": "Hourly usage, daily usage and the runs behind them add up to the same.",
}
_FEW_REJECTIONS, _SMALL_SHARE = 10, 0.01


def examine(site: Site, catalogue: Catalogue) -> list[Finding]:
    """Looks at the published tables, unless they are those of last time. The caller holds the lock."""
    file, clusters = site.warehouse / "health.json", catalogue.notes.get("clusters", {})
    last, state = read_json(file), fingerprint(catalogue.parts(), clusters, list(CHECKS))
    if last.get("state") != state:
        found, compared = doubled_runs(catalogue, last.get("compared", {}))
        for cluster, facts in clusters.items():
            if facts["now"] is not None:
                found += examine_cluster(site, catalogue, cluster)
        write_json(file, {"state": state, "findings": found, "compared": compared})
    return findings(site, catalogue, load_inputs(site))


def findings(site: Site, catalogue: Catalogue, inputs: list[Input]) -> list[Finding]:
    """Those of the last `examine`, and those that need no look at the tables."""
    stored = [Finding(*entry) for entry in read_json(site.warehouse / "health.json").get("findings", ())]
    # While months wait, the published ones need not add up to whole runs.
    if read_json(staged_file(site)).get("notes", {}).get("waiting"):
        stored = [found for found in stored if found.check not in ("sums_agree", "no_gap_in_the_days")]
    held = [
        Finding("no_month_is_held_back", None, str(hold), months=[hold.month] if hold.month else None)
        for hold in load_holds(site)
    ]
    return [
        *held,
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


def _silences(site: Site, inputs: list[Input]) -> Iterator[Finding]:
    allowed = site.settings.operations.silent_after_hours
    for name, cluster in site.settings.clusters.items():
        arrivals = [e.last_read_time or 0 for e in inputs if e.cluster == name and e.status == "read"]
        if cluster.retired or not allowed:
            continue
        if not arrivals:
            is_refused = any(e.cluster == name and e.status == "refused" and e.format for e in inputs)
            advice = "see why they were refused" if is_refused else "check its `files`"
            yield Finding("clusters_send_files", name, f"no file has been read; {advice}", months=())
        elif (hours := (time.time() - max(arrivals)) / 3600) > allowed:
            message = f"nothing new for {hours:.0f} hours; check its collector, or set `retired = true`"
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
                    f"{local_time(facts['now'], zone).date()}, and that stays its latest moment. Correct or "
                    f"`forget` the file, or add {days[0]} to the cluster's known_stray_dates"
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
            "before; rejected_records says why"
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
            message = f"{total.rejected:,} of the {total.records:,} records of {entry.path} were rejected"
            yield Finding("rejections_are_steady", entry.cluster, message, months=months)


def _months_reached(site: Site, reading: Reading) -> list[str] | None:
    months = [part.month for part in reading.parts if part.month]
    if not months or not reading.times:
        return None
    return months_between(min(months), max(*months, month_of(reading.times[-1], site.settings.timezone)))
