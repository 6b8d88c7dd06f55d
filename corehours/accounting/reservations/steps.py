"""The reservation tables. A cluster without reservation records has no tasks."""

from collections.abc import Iterator
from functools import lru_cache

from corehours.accounting.reservations.hourly import build_hourly
from corehours.accounting.reservations.monthly_timelines import Row, build_timelines
from corehours.accounting.reservations.occurrences import build_changes, build_occurrences
from corehours.engine.state import State
from corehours.engine.step import Step, Task
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import read_parts


def _plan_timelines(state: State) -> Iterator[Task]:
    for name, cluster in state.settings.clusters.items():
        if records := state.records("reservation_records", name):
            arguments = {
                "records": records,
                "node_records": state.records("node_records", name),
                "now": state.now(name),
                "cluster_zone": cluster.timezone or state.zone,
                "site_zone": state.zone,
            }
            yield Task(Key(name), build_timelines, arguments)


@lru_cache(32)
def _read_sheets(part: Part) -> list[Row]:
    return read_parts("reservation_worksheets", [part]).to_pylist()


def _sheets(state: State, cluster: str, column: str) -> list[Row]:
    parts = state.parts("reservation_worksheets", cluster)
    return [sheet for part in parts for sheet in _read_sheets(part) if sheet[column]]


def _plan_hourly(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        if sheets := _sheets(state, cluster, "held"):
            runs = state.by_month_reached(state.parts("job_runs", cluster), "counted_until")
            for sheet in sheets:
                month = sheet["for_month"]
                arguments = {
                    "held": sheet["held"],
                    "runs": runs.get(month, []),
                    "month": month,
                    "zone": state.zone,
                }
                arguments["has_jobs"] = any(first <= month for first in runs)
                yield Task(Key(cluster, month), build_hourly, arguments)


def _plan_occurrences(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        if sheets := _sheets(state, cluster, "occurrences"):
            hours = state.parts("reservation_hourly", cluster)
            for sheet in sheets:
                own = [part for part in hours if sheet["for_month"] <= part.month <= sheet["last_month"]]
                arguments = {"occurrences": sheet["occurrences"], "hourly": own}
                yield Task(Key(cluster, sheet["for_month"]), build_occurrences, arguments)


def _plan_changes(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        for sheet in _sheets(state, cluster, "changes"):
            yield Task(Key(cluster, sheet["for_month"]), build_changes, {"changes": sheet["changes"]})


STEPS = (
    Step(
        "reservations",
        ("reservations", "reservation_worksheets"),
        (),
        _plan_timelines,
        monthly=False,
        optional=True,
    ),
    Step(
        "reservation_hourly",
        ("reservation_hourly",),
        ("reservation_worksheets", "job_runs"),
        _plan_hourly,
        optional=True,
    ),
    Step(
        "reservation_occurrences",
        ("reservation_occurrences", "reservation_nodes"),
        ("reservation_worksheets", "reservation_hourly"),
        _plan_occurrences,
        optional=True,
    ),
    Step(
        "reservation_changes",
        ("reservation_changes",),
        ("reservation_worksheets",),
        _plan_changes,
        optional=True,
    ),
)
