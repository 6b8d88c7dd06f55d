"""Plans the tables that compare what clusters had with what was used."""

from collections.abc import Iterator

import numpy as np

from corehours.accounting.capacity.daily import daily_resources
from corehours.accounting.capacity.licenses import hourly_licenses, reaches, shared_licenses
from corehours.accounting.capacity.resource_hours import hourly_resources
from corehours.accounting.capacity.supply import SupplyInputs, capacity_entries
from corehours.accounting.capacity.utilization import hourly_utilization
from corehours.core.database import connect, parquet_scan
from corehours.core.months import month_of, month_span, months_between
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.store.catalogue import Key, Part, parts_by_month

_HOUR = 3600


def merge_events(records: list[Part]) -> Outputs:
    """Overlapping listings repeat an event. A copy that gives its end replaces those that do not."""
    with connect() as connection:
        events = connection.sql(f"""
            SELECT node, state, min(scheduler_state) AS scheduler_state, start_time,
                max(end_time) AS end_time, max(cores) AS cores,
                max(memory_gb) AS memory_gb, max(amounts) AS amounts
            FROM {parquet_scan([part.path for part in records])}
            GROUP BY node, state, start_time ORDER BY start_time, node, state
        """).to_arrow_table()
    return {"node_events": events}


def _plan_events(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        for month, records in sorted(parts_by_month(state.records("node_event_records", cluster)).items()):
            yield Task(Key(cluster, month), merge_events, {"records": records})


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


def _months(state: State, name: str) -> Iterator[tuple[str, tuple[float, float], SupplyInputs]]:
    """Each month that has rows, with the time that they cover and all that says what the cluster had."""
    usage, events = state.parts("usage_hourly", name), state.parts("node_events", name)
    snapshots, changes = state.records("node_records", name), state.parts("supply_changes", name)
    hours = _hours_with_data(usage, snapshots, state.parts("reservation_hourly", name), state.now(name))
    if not hours:
        return
    snapshots_by_month, settings = parts_by_month(snapshots), state.settings
    entries = [entry for entry in capacity_entries(settings) if entry.cluster in (None, name)]
    starts = [
        part.bounds["start_time"][0] for part in state.parts("job_runs", name) if "start_time" in part.bounds
    ]
    first_seen = min([*starts, *(part.bounds["time"][0] for part in snapshots)], default=None)
    for month in months_between(month_of(hours[0], state.zone), month_of(hours[1] - 1, state.zone)):
        start, end = month_span(month, state.zone)
        supply = SupplyInputs(
            name,
            state.zone,
            _snapshots_for(month, snapshots_by_month),
            [part for part in events if (part.month or "") <= month] or events[:1],
            changes,
            settings.clusters[name].cores,
            settings.resources,
            entries,
            first_seen if start <= hours[0] else None,
        )
        yield month, (max(start, hours[0]), min(end, hours[1])), supply


def _plan_utilization(state: State) -> Iterator[Task]:
    for name in state.settings.clusters:
        reserved = state.parts("reservation_hourly", name)
        reserved_by_month = parts_by_month(reserved)
        usage_by_month = parts_by_month(state.parts("usage_hourly", name))
        reserved_from = _reservations_known_from(state, name, reserved)
        for month, span, supply in _months(state, name):
            start, end = month_span(month, state.zone)
            arguments = {
                "usage": usage_by_month.get(month, []),
                "supply": supply,
                "month": month,
                "span": span,
                "reserved": reserved_by_month.get(month, []),
                "reserved_from": max(start, reserved_from) if reserved_from < end else None,
            }
            yield Task(Key(name, month), hourly_utilization, arguments)


def _plan_resources(state: State) -> Iterator[Task]:
    shared = shared_licenses(state.settings)
    for name in state.settings.clusters:
        runs = state.by_month_reached(state.parts("job_runs", name), "counted_until")
        held = state.by_month_reached(state.parts("job_resources", name), "end_time")
        for month, span, supply in _months(state, name):
            arguments = {"supply": supply, "runs": runs.get(month, []), "held": held.get(month, [])}
            yield Task(
                Key(name, month),
                hourly_resources,
                arguments | {"shared": shared, "month": month, "span": span},
            )


def _plan_daily(state: State) -> Iterator[Task]:
    for name in state.settings.clusters:
        for month, held in state.by_month_reached(state.parts("job_resources", name), "end_time").items():
            yield Task(Key(name, month), daily_resources, {"held": held, "month": month, "zone": state.zone})


def _plan_licenses(state: State) -> Iterator[Task]:
    shared = shared_licenses(state.settings)
    entries = [
        entry for entry in capacity_entries(state.settings) if entry.name in shared and not entry.cluster
    ]
    held = state.parts("job_resources")
    for month, pools in parts_by_month(state.parts("license_pools")).items():
        start, end = month_span(month, state.zone)
        arguments = {
            "pools": pools,
            "held": [part for part in held if reaches(part, start, end)],
            "entries": [entry for entry in entries if entry.resource == "license"],
            # Jobs that still wait have waited until then.
            "nows": {name: min(state.now(name) or 0, end) for name in state.settings.clusters},
            "month": month,
            "zone": state.zone,
        }
        yield Task(Key(None, month), hourly_licenses, arguments)


_SUPPLY = ("job_runs", "usage_hourly", "node_events", "reservation_hourly", "supply_changes")
STEPS = (
    Step("node_events", ("node_events",), (), _plan_events, optional=True),
    Step("utilization_hourly", ("utilization_hourly",), _SUPPLY, _plan_utilization, version=3),
    Step(
        "resource_hourly",
        ("resource_hourly", "queue_resource_hourly", "license_pools"),
        (*_SUPPLY, "job_resources"),
        _plan_resources,
        version=2,
    ),
    Step("resource_daily", ("resource_daily",), ("job_resources",), _plan_daily, optional=True),
    Step(
        "license_hourly",
        ("license_hourly",),
        ("job_resources", "license_pools"),
        _plan_licenses,
        optional=True,
    ),
)
