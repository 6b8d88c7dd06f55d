"""Builds usage_daily and usage_hourly."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from corehours.core.columns import epochs
from corehours.core.months import days_of
from corehours.core.spreading import add_up, day_edges, hour_edges, spread
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.store.catalogue import Key, Part
from corehours.store.spans import Spans

_MEASURES = {"core_hours": "num_cores", "gpu_hours": "gpu_equivalents", "node_hours": "num_hosts"}
_RUN_COLUMNS = ("start_time", "counted_until", "run_seconds", *_MEASURES.values())


def _spread_runs(runs: pa.Table, keys: list[str], edges: np.ndarray) -> pa.Table:
    hours = runs["run_seconds"].to_numpy() / 3600
    amounts = {name: runs[column].to_numpy() * hours for name, column in _MEASURES.items()}
    start, end = epochs(runs["start_time"]), epochs(runs["counted_until"])
    return spread(runs.select(keys), start, end, amounts, edges)


def _usage(runs: list[Part], keys: list[str], edges: np.ndarray) -> pa.Table:
    batches = Spans("job_runs", runs, "counted_until").scan([*keys, *_RUN_COLUMNS], edges)
    pieces = [_spread_runs(table, keys, edges) for table in batches]
    return add_up(pieces, ["period", *keys])


def daily_usage(runs: list[Part], month: str, zone: str) -> Outputs:
    usage = _usage(runs, ["account", "user_name", "queue"], day_edges(month, zone))
    dates = pa.array(days_of(month)).take(usage["period"])
    return {"usage_daily": usage.drop_columns("period").append_column("date", dates)}


def hourly_usage(runs: list[Part], month: str, zone: str) -> Outputs:
    edges = hour_edges(month, zone)
    usage = _usage(runs, ["account", "queue"], edges)
    hours = pa.array(edges // 3600 * 3600).take(usage["period"])
    return {"usage_hourly": usage.drop_columns("period").append_column("hour", hours)}


def _plan(build: Callable[..., Outputs], state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        for month, runs in state.by_month_reached(state.parts("job_runs", cluster), "counted_until").items():
            yield Task(Key(cluster, month), build, {"runs": runs, "month": month, "zone": state.zone})


STEPS = (
    Step("usage_daily", ("usage_daily",), ("job_runs",), partial(_plan, daily_usage)),
    Step("usage_hourly", ("usage_hourly",), ("job_runs",), partial(_plan, hourly_usage)),
)
