"""Waits, slowdown and utilisation of a schedule, beside those of the baseline and the record."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

_SLOWDOWN_FLOOR_SECONDS = 10
_GROUP_COLUMNS = {"queue": "queue", "account": "account", "user": "user_name"}
GROUPINGS = ("queue", "size", "account", "user")


@dataclass
class Schedule:
    """Each array has a value for each job of the workload, which is NaN if the job did not start."""

    capacity: int
    start: np.ndarray
    wait: np.ndarray
    run: np.ndarray
    cores: np.ndarray
    slowdown: np.ndarray
    cost: np.ndarray | None = None
    # How often each job ran, where copies were added to raise the load.
    copies: np.ndarray | None = None


def bounded_slowdown(wait: np.ndarray, run: np.ndarray) -> np.ndarray:
    return np.maximum(1, (wait + run) / np.maximum(run, _SLOWDOWN_FLOOR_SECONDS))


class Comparison:
    def __init__(self, arrival: np.ndarray, tried: Schedule, baseline: Schedule, recorded: Schedule) -> None:
        self._has_started = ~np.isnan(tried.start)
        self._schedules = {"": tried, "baseline_": baseline, "recorded_": recorded}
        self._offered = {
            prefix: schedule.capacity
            * (np.nanmax(np.r_[schedule.start + schedule.run, arrival]) - arrival.min())
            for prefix, schedule in self._schedules.items()
            if len(arrival)
        }

    def figures(self, jobs: np.ndarray) -> dict[str, Any]:
        """Compares the three schedules over those of these jobs that started in the one being tried."""
        rows = jobs[self._has_started[jobs]]
        figures: dict[str, Any] = {"jobs": len(jobs), "never_started": len(jobs) - len(rows)}
        for prefix, schedule in self._schedules.items():
            if len(waits := _known(schedule.wait[rows])):
                figures[f"{prefix}mean_wait_seconds"] = float(waits.mean())
                figures[f"{prefix}p95_wait_seconds"] = float(np.percentile(waits, 95))
                figures[f"{prefix}max_wait_seconds"] = float(waits.max())
                figures[f"{prefix}mean_bounded_slowdown"] = float(_known(schedule.slowdown[rows]).mean())
            copies = 1 if schedule.copies is None else schedule.copies[rows]
            if len(used := _known(schedule.run[rows] * schedule.cores[rows] * copies)):
                figures[f"{prefix}utilization"] = float(used.sum() / self._offered[prefix])
            if schedule.cost is not None and len(costs := _known(schedule.cost[rows])):
                figures[f"{prefix}cost"] = float(costs.sum())
        if figures.get("recorded_mean_wait_seconds") and "baseline_mean_wait_seconds" in figures:
            replayed, recorded = (
                figures[f"{prefix}_mean_wait_seconds"] for prefix in ("baseline", "recorded")
            )
            figures["baseline_error"] = replayed / recorded - 1
        return figures


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def groups(runs: pa.Table, jobs: np.ndarray, grouping: str) -> Iterator[tuple[str | None, np.ndarray]]:
    """Yields each group's value and the indexes of its jobs, sorted by value."""
    if grouping == "size":
        keys = pa.array(np.ceil(np.log2(runs["cores"].to_numpy()[jobs])).astype(np.int64))
    else:
        keys = runs[_GROUP_COLUMNS[grouping]].take(jobs)
    table = (
        pa.table({"key": keys, "job": jobs}).group_by("key", use_threads=False).aggregate([("job", "list")])
    )
    table = table.sort_by("key")
    for key, members in zip(table["key"].to_pylist(), table["job_list"], strict=True):
        yield _size_class(key) if grouping == "size" else key, members.values.to_numpy()


def _size_class(power: int) -> str:
    return str(2**power) if power < 2 else f"{2 ** (power - 1) + 1}-{2**power}"
