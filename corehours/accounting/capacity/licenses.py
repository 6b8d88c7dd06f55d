"""Builds one month of license_hourly: how full each pool of licences was, and how long jobs waited."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.capacity.levels import Levels
from corehours.accounting.capacity.supply import UNKNOWN, capacity_entries, days_of
from corehours.accounting.capacity.use import Holds
from corehours.core.columns import epochs, first_known, floats, numbers_by_distinct
from corehours.core.settings.resources import Capacity
from corehours.core.settings.site import Settings
from corehours.core.spreading import hour_edges
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts, scan_parts

_COLUMNS = (
    *("cluster", "resource", "name", "amount", "held_seconds"),
    *("start_time", "end_time", "waited_from", "waited_until"),
)


def shared_licenses(settings: Settings) -> list[str]:
    """Those for which the settings give one pool to several clusters."""
    pools = (
        entry for entry in capacity_entries(settings) if entry.resource == "license" and not entry.cluster
    )
    return sorted({entry.name or "" for entry in pools}) if len(settings.clusters) > 1 else []


def reaches(part: Part, start: float, end: float) -> bool:
    """Whether a file of job_resources may have a job that ran or waited in this time."""
    times = [time for bounds in part.bounds.values() for time in bounds]
    return bool(times) and min(times) < end and (max(times) >= start or "waiting_since" in part.bounds)


def hourly_licenses(
    pools: list[Part],
    held: list[Part],
    entries: list[Capacity],
    nows: dict[str, float],
    month: str,
    zone: str,
) -> Outputs:
    all_edges, shared = hour_edges(month, zone), {entry.name for entry in entries}
    sizes = read_parts("license_pools", pools).to_pylist()
    jobs = _jobs(held, nows, all_edges[0], all_edges[-1])
    periods: dict[tuple[str, str], list[dict]] = {}
    for row in sizes:
        periods.setdefault((row["license"], "" if row["license"] in shared else row["cluster"]), []).append(
            row
        )
    tables = []
    for (name, cluster), own in sorted(periods.items()):
        size = UNKNOWN if name in shared else _size(own)
        for entry in (entry for entry in entries if entry.name == name):
            size = size.replaced(*days_of(entry, zone), entry.amount)
        span = min(row["valid_from"] for row in own), max(row["valid_until"] for row in own)
        edges = np.unique(np.clip(all_edges, span[0].timestamp(), span[1].timestamp()))
        is_own = pc.field("name") == name
        users = jobs.filter(is_own & (pc.field("cluster") == cluster) if cluster else is_own)
        tables.append(_rows(name, cluster or None, size, users, edges))
    return {"license_hourly": pa.concat_tables(tables)}


def _jobs(held: list[Part], nows: dict[str, float], start: float, end: float) -> pa.Table:
    """Those that held or waited for a licence in this time. A wait that has not ended lasts until now."""
    found = []
    for rows in (read_parts("job_resources", [], _COLUMNS), *scan_parts(held, _COLUMNS)):
        rows = rows.filter(pc.field("resource") == "license")
        until = first_known(epochs(rows["waited_until"]), numbers_by_distinct(rows["cluster"], nows.get))
        rows = rows.drop_columns("waited_until").append_column("waited_until", pa.array(until, pa.float64()))
        first = np.fmin(epochs(rows["waited_from"]), epochs(rows["start_time"]))
        last = epochs(rows["end_time"])
        found.append(rows.filter((first < end) & (np.fmax(last, until) >= start)))
    return pa.concat_tables(found)


def _size(periods: list[dict]) -> Levels:
    times = [row["valid_from"].timestamp() for row in periods]
    values = np.array([row["size"] for row in periods], float)
    return Levels.observed(times, values, [row["is_estimate"] for row in periods])


def _rows(name: str, cluster: str | None, size: Levels, jobs: pa.Table, edges: np.ndarray) -> pa.Table:
    started = jobs.filter(jobs["start_time"].is_valid())
    in_use = _running(epochs(started["start_time"]), epochs(started["end_time"]), floats(started["amount"]))
    waiting = _running(epochs(jobs["waited_from"]), floats(jobs["waited_until"]), np.ones(jobs.num_rows))
    times = np.unique(np.concatenate([size.times, in_use.times, waiting.times]))
    limit, used, waiters = (levels.at(times)[0] for levels in (size, in_use, waiting))
    at_limit = np.where(np.isnan(limit), np.nan, (used >= limit) & (limit > 0))

    def hours(values: np.ndarray) -> np.ndarray:
        return Levels(times, values, np.zeros(len(times), bool)).hours(edges)[0]

    capacity, is_estimate = size.hours(edges)
    uses = [use for *_, use in Holds(started, "end_time", "held_seconds", edges).by([], "amount")]
    columns = {
        "hour": edges[:-1] // 3600 * 3600,
        "capacity_hours": capacity,
        "used_hours": uses[0].hours if uses else np.zeros(len(capacity)),
        "peak_used": uses[0].peak if uses else np.zeros(len(capacity)),
        "hours_at_limit": hours(at_limit),
        "wait_hours": hours(waiters),
        "wait_hours_at_limit": hours(waiters * at_limit),
    }
    table = pa.table(
        {
            "cluster": pa.repeat(pa.scalar(cluster, pa.string()), len(capacity)),
            "license": pa.repeat(name, len(capacity)),
            "capacity_is_estimate": pa.array(is_estimate, mask=np.isnan(capacity)),
            **{column: pa.array(values, from_pandas=True) for column, values in columns.items()},
        }
    )
    return table.filter((capacity > 0) | (columns["used_hours"] > 0) | (columns["wait_hours"] > 0))


def _running(start: np.ndarray, end: np.ndarray, amounts: np.ndarray) -> Levels:
    lasts = end > start
    return Levels.summed(start[lasts], end[lasts], amounts[lasts])
