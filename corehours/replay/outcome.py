"""The result of one policy on one capacity, as rows of the replay tables."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.core.columns import floats
from corehours.replay.figures import Comparison, Schedule, groups
from corehours.schemas import contract
from corehours.schemas.arrow import conform

_CARRIED = ("run_id", "job_id", "task_id", "user_name", "account", "queue")


def table_of(name: str, rows: list[dict[str, Any]], **common: str) -> pa.Table:
    return conform(
        name, {column: [row.get(column) for row in rows] for column in contract(name).names} | common
    )


@dataclass
class Outcome:
    policy: str
    runs: pa.Table
    # The indexes of the runs that were replayed.
    replayed: np.ndarray
    # The schedule being tried, the baseline's and the recorded one.
    schedules: tuple[Schedule, Schedule, Schedule]
    left_out: Counter[str]
    facts: dict[str, Any]
    notes: list[str]
    what_if: str | None = None

    @property
    def key(self) -> dict[str, Any]:
        return {"policy": self.policy, "cores": self.schedules[0].capacity, "what_if": self.what_if}

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(floats(self.runs["arrival"]), *self.schedules)

    def figures(self, jobs: np.ndarray) -> dict[str, Any]:
        return self._comparison.figures(jobs)

    def left_out_rows(self) -> list[dict[str, Any]]:
        return [self.key | {"reason": reason, "jobs": count} for reason, count in self.left_out.items()]

    def waits_by_cause(self, grouping: str | None) -> list[dict[str, Any]]:
        """A pool of cores has only one cause."""
        return []

    def summary(self) -> dict[str, Any]:
        figures = self.figures(self.replayed)
        return self.key | figures | self.facts | {"not_replayed": self.left_out.total()}

    def by_group(self, grouping: str) -> list[dict[str, Any]]:
        return [
            self.key | {"grouped_by": grouping, "group_value": value} | self.figures(members)
            for value, members in groups(self.runs, self.replayed, grouping)
        ]

    def job_columns(self) -> dict[str, Any]:
        tried, baseline, recorded = self.schedules
        columns = {
            "num_cores": tried.cores,
            "arrival_time": floats(self.runs["arrival"]),
            "start_time": tried.start,
            "finish_time": tried.start + tried.run,
            "run_seconds": tried.run,
            "wait_seconds": tried.wait,
            "bounded_slowdown": tried.slowdown,
            "baseline_wait_seconds": baseline.wait,
            "recorded_wait_seconds": recorded.wait,
            "cost": tried.cost,
        }
        carried = {name: self.runs[name].take(self.replayed) for name in _CARRIED}
        return (
            self.key
            | carried
            | {n: column[self.replayed] for n, column in columns.items() if column is not None}
        )
