"""The result of one what-if under Slurm's policy, with its range and the causes of its waits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.replay.figures import Schedule, groups
from corehours.replay.outcome import Outcome
from corehours.replay.slurm.waits import WaitsByCause, side_by_side

FITS_NO_NODE = "fits no node"


@dataclass
class Repeats:
    """Several simulations of one machine. All but `waits` is from the most typical one."""

    schedule: Schedule
    # By simulation and job. It is NaN for a job that did not start.
    waits: np.ndarray
    is_replayed: np.ndarray
    fits: np.ndarray
    causes: WaitsByCause
    node_lists: pa.Array
    facts: dict[str, Any]
    notes: list[str]

    def range_of_means(self, jobs: np.ndarray) -> tuple[float, float] | tuple[None, None]:
        waits = self.waits[:, jobs]
        counts = np.isfinite(waits).sum(axis=1)
        if len(waits) < 2 or not counts.all():
            return None, None
        means = np.nansum(waits, axis=1, dtype=np.float64) / counts
        return float(means.min()), float(means.max())


@dataclass(kw_only=True)
class SlurmOutcome(Outcome):
    tried: Repeats
    baseline: Repeats

    def figures(self, jobs: np.ndarray) -> dict[str, Any]:
        figures, started = super().figures(jobs), jobs[np.isfinite(self.tried.schedule.start[jobs])]
        for prefix, repeats in (("", self.tried), ("baseline_", self.baseline)):
            ends = (f"{prefix}{end}_mean_wait_seconds" for end in ("lowest", "highest"))
            figures |= dict(zip(ends, repeats.range_of_means(started), strict=True))
        return figures

    def summary(self) -> dict[str, Any]:
        """Waits look better without the jobs that a what-if shuts out, so those are counted beside them."""
        is_stuck = ~self.tried.fits | (self.tried.is_replayed & np.isnan(self.tried.schedule.start))
        shut_out = is_stuck & np.isfinite(self.baseline.schedule.start)
        return super().summary() | {"shut_out": int(shut_out.sum())}

    def job_columns(self) -> dict[str, Any]:
        causes = pa.array(self.tried.causes.main_causes(len(self.runs)), pa.string())
        own = {"node_list": self.tried.node_lists, "waited_for": causes}
        return super().job_columns() | {name: column.take(self.replayed) for name, column in own.items()}

    def left_out_rows(self) -> list[dict[str, Any]]:
        names = ",".join(job_names(self.runs, np.flatnonzero(~self.tried.fits)))
        return [
            row | {"job_ids": names if row["reason"] == FITS_NO_NODE else None}
            for row in super().left_out_rows()
        ]

    def waits_by_cause(self, grouping: str | None) -> list[dict[str, Any]]:
        """Like the other figures, those of the baseline are for the jobs that started in the what-if."""
        started = self.replayed[np.isfinite(self.tried.schedule.start[self.replayed])]
        found = list(groups(self.runs, started, grouping)) if grouping else [(None, started)]
        group_of_job = np.full(len(self.runs), -1)
        for number, (_, members) in enumerate(found):
            group_of_job[members] = number
        rows = side_by_side(self.tried.causes, self.baseline.causes, group_of_job)
        return [self.key | row | {"queue": found[row["group"]][0]} for row in rows]


def job_names(runs: pa.Table, jobs: np.ndarray) -> list[str]:
    rows = runs.select(["job_id", "task_id"]).take(jobs).to_pylist()
    return [row["job_id"] + ("" if row["task_id"] is None else f"_{row['task_id']}") for row in rows]
