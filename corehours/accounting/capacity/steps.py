"""Plans and builds node_events and utilization_hourly."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.capacity.timeline import CapacityTimeline
from corehours.core.columns import epochs
from corehours.core.database import connect, parquet_scan
from corehours.core.months import month_of, month_span, months_between
from corehours.core.spreading import hour_edges, spread
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.store.catalogue import Key, Part, parts_by_month
from corehours.store.parquet import scan_parts

_HOUR = 3600
# Each column with its source in reservation_hourly. Maintenance comes first, as it takes nodes from the rest.
_RESERVED = {"maintenance_core_hours": "down_core_hours", "reserved_idle_core_hours": "idle_core_hours"}


def merge_events(records: list[Part]) -> Outputs:
    """Overlapping listings repeat an event. A copy that gives its end replaces those that do not."""
    with connect() as connection:
        events = connection.sql(f"""
            SELECT node, state, min(scheduler_state) AS scheduler_state, start_time,
                max(end_time) AS end_time, max(cores) AS cores
            FROM {parquet_scan([part.path for part in records])}
            GROUP BY node, state, start_time ORDER BY start_time, node, state
        """).to_arrow_table()
    return {"node_events": events}


def _plan_events(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        for month, records in sorted(parts_by_month(state.records("node_event_records", cluster)).items()):
            yield Task(Key(cluster, month), merge_events, {"records": records})


def hourly_utilization(
    usage: list[Part],
    snapshots: list[Part],
    events: list[Part],
    cores: int | None,
    month: str,
    zone: str,
    span: tuple[float, float],
    reserved: list[Part],
    reserved_from: float | None,
) -> Outputs:
    edges = np.unique(np.clip(hour_edges(month, zone), *span))
    hours = edges[:-1] // _HOUR * _HOUR
    columns = {"hour": hours, "used_core_hours": _sum(usage, "core_hours", hours)}
    if cores:
        columns["capacity_core_hours"] = cores * np.diff(edges) / _HOUR
        columns["capacity_is_estimate"] = np.zeros(len(hours), bool)
    if snapshots or events:
        columns |= _from_nodes(snapshots, events, edges)
    if reserved_from is not None:
        room = columns.get("capacity_core_hours", np.nan) - np.nan_to_num(columns["used_core_hours"])
        for name, source in _RESERVED.items():
            # Reservations may overlap each other and running jobs, but a core is lost only once.
            held = np.minimum(_sum(reserved, source, hours), np.where(np.isnan(room), np.inf, room).clip(0))
            columns[name] = np.where(edges[1:] > reserved_from, held, np.nan)
            room = room - np.nan_to_num(held)
    return {"utilization_hourly": columns}


def _from_nodes(snapshots: list[Part], events: list[Part], edges: np.ndarray) -> dict[str, np.ndarray]:
    with connect() as connection:
        timeline = CapacityTimeline(connection, snapshots, events)
        sizes, outages, known_from = timeline.sizes(), timeline.outages(), timeline.states_known_from()
    columns = {}
    if sizes.num_rows:
        columns["capacity_core_hours"] = _core_hours(sizes, edges)
        columns["capacity_is_estimate"] = _core_hours(sizes.filter(sizes["is_estimate"]), edges) > 0
    for state in ("down", "drained"):
        lost = _core_hours(outages.filter(pc.equal(outages["state"], state)), edges)
        columns[f"{state}_core_hours"] = np.where(edges[1:] > known_from, lost, np.nan)
    return columns


def _core_hours(periods: pa.Table, edges: np.ndarray) -> np.ndarray:
    """Adds up the periods by hour. An hour is NaN if a period of unknown size falls into it."""
    start, finish = (np.clip(periods[name].to_numpy(), edges[0], edges[-1]) for name in ("start", "finish"))
    cores = periods["cores"].to_numpy()
    amounts = {"known": cores * (finish - start), "unknown": np.isnan(cores) * (finish - start)}
    sums = spread(periods.select([]), start, finish, amounts, edges)
    result = np.zeros(len(edges) - 1)
    known = np.round(sums["known"].to_numpy(), 3) / _HOUR
    result[sums["period"].to_numpy()] = np.where(sums["unknown"].to_numpy() > 0, np.nan, known)
    return result


def _sum(parts: list[Part], column: str, hours: np.ndarray) -> np.ndarray:
    """Adds up a column by hour. An hour with no rows is 0, and one whose rows are all unknown is NaN."""
    total, known, rows = np.zeros((3, len(hours)))
    for table in scan_parts(parts, ["hour", column]):
        times = epochs(table["hour"])
        inside = (times >= hours[0]) & (times <= hours[-1])
        at, amounts = np.searchsorted(hours, times[inside]), table[column].to_numpy()[inside]
        total += np.bincount(at, np.nan_to_num(amounts), len(hours))
        known += np.bincount(at, ~np.isnan(amounts), len(hours))
        rows += np.bincount(at, minlength=len(hours))
    return np.where((rows > 0) & (known == 0), np.nan, total)


def _snapshots_for(month: str, by_month: dict[str, list[Part]]) -> list[Part]:
    """Picks the month's own snapshots and the last one before it. With neither, it picks the earliest."""
    own = by_month.get(month, [])
    if earlier := [other for other in by_month if other < month]:
        parts = by_month[max(earlier)]
        last = max(part.bounds["time"][1] for part in parts)
        return [part for part in parts if part.bounds["time"][1] == last] + own
    if own or not by_month:
        return own
    parts = by_month[min(by_month)]
    first = min(part.bounds["time"][0] for part in parts)
    return [part for part in parts if part.bounds["time"][0] == first]


def _hours_with_data(
    usage: list[Part], snapshots: list[Part], reserved: list[Part], now: float | None
) -> tuple[float, float] | None:
    # A snapshot dated by its file's modification time may lie after "now", and then gives no hours.
    firsts = [part.bounds["hour"][0] for part in usage] + [part.bounds["time"][0] for part in snapshots]
    # A history of reservations may reach back to months whose jobs are not known.
    firsts += [part.bounds["hour"][0] for part in reserved if usage and part.month == usage[0].month]
    if now is None or not firsts or min(firsts) > now:
        return None
    start = min(firsts) // _HOUR * _HOUR
    # Usage after "now" comes from a stray time, which must not add years of empty hours.
    last_used = min(max((part.bounds["hour"][1] for part in usage), default=start), now // _HOUR * _HOUR)
    ends = [-(-now // _HOUR) * _HOUR, start + _HOUR, last_used + _HOUR]
    return start, max(ends)


def _reservations_known_from(state: State, cluster: str, reserved: list[Part]) -> float:
    records = state.records("reservation_records", cluster)
    firsts = [part.bounds["time"][0] for part in records if "time" in part.bounds]
    return min([*firsts, *(part.bounds["hour"][0] for part in reserved), np.inf])


def _plan_utilization(state: State) -> Iterator[Task]:
    for name, cluster in state.settings.clusters.items():
        usage, events = state.parts("usage_hourly", name), state.parts("node_events", name)
        snapshots = state.records("node_records", name)
        reserved = state.parts("reservation_hourly", name)
        if not (hours := _hours_with_data(usage, snapshots, reserved, state.now(name))):
            continue
        reserved_by_month = parts_by_month(reserved)
        reserved_from = _reservations_known_from(state, name, reserved)
        usage_by_month, snapshots_by_month = parts_by_month(usage), parts_by_month(snapshots)
        for month in months_between(month_of(hours[0], state.zone), month_of(hours[1] - 1, state.zone)):
            start, end = month_span(month, state.zone)
            arguments = {
                "usage": usage_by_month.get(month, []),
                "snapshots": _snapshots_for(month, snapshots_by_month),
                "events": [part for part in events if (part.month or "") <= month] or events[:1],
                "cores": cluster.cores,
                "month": month,
                "zone": state.zone,
                "span": (max(start, hours[0]), min(end, hours[1])),
                "reserved": reserved_by_month.get(month, []),
                "reserved_from": max(start, reserved_from) if reserved_from < end else None,
            }
            yield Task(Key(name, month), hourly_utilization, arguments)


STEPS = (
    Step("node_events", ("node_events",), (), _plan_events, optional=True),
    Step(
        "utilization_hourly",
        ("utilization_hourly",),
        ("usage_hourly", "node_events", "reservation_hourly"),
        _plan_utilization,
        version=2,
    ),
)
