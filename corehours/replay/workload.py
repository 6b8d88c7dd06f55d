"""Turns rows of job_runs into the jobs of a replay."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, floats, numbers
from corehours.core.database import connect
from corehours.readers.swf.trace import REQUEST_PREFIX
from corehours.replay.job import Job

_SHORTEST_SECONDS = 0.001
RUN_COLUMNS = (
    *("run_id", "job_id", "task_id", "user_name", "account", "queue", "group_name", "job_name", "state"),
    *("submit_time", "eligible_time", "start_time", "finish_time", "run_seconds", "num_cores"),
    *("time_limit_seconds", "resource_request", "exit_status", "exit_signal"),
    *("reservation_id", "source_line"),
)
_ORDERING = (
    *("run_id", "job_id", "task_id", "source_line", "num_cores", "resource_request"),
    *("submit_time", "eligible_time", "start_time", "finish_time"),
)


def in_order_of_arrival(runs: pa.Table, span: tuple[float, float], by_line: bool = False) -> pa.Table:
    """Sorts the runs that arrived in `span`, and adds `arrival`, `recorded_start`, `recorded_wait`, `cores`.

    A run arrives when it became eligible, but a rerun arrives no sooner than the run before it ended.
    The added times are epoch seconds.
    """
    with connect(memory=None) as connection:
        # Sorting only the columns that decide the order takes a fraction of the memory.
        connection.register("runs", runs.select(_ORDERING).append_column("place", [np.arange(len(runs))]))
        added = connection.sql(f"""
            WITH timed AS (
                SELECT *, epoch_us(start_time) / 1e6 AS recorded_start,
                    coalesce(eligible_time, submit_time) AS ready,
                    lag(finish_time) OVER (
                        PARTITION BY job_id, task_id, submit_time ORDER BY start_time, run_id
                    ) AS earlier_end
                FROM runs
            )
            SELECT place, recorded_start,
                epoch_us(least(start_time, CASE WHEN ready IS NOT NULL THEN greatest(ready, earlier_end) END))
                    / 1e6 AS arrival,
                CASE WHEN ready IS NOT NULL THEN recorded_start - arrival END AS recorded_wait,
                coalesce(try_cast(regexp_extract(resource_request, '^{REQUEST_PREFIX}(\\d+)$', 1) AS BIGINT),
                    num_cores) AS cores
            FROM timed
            WHERE coalesce(arrival, epoch(finish_time)) >= {span[0]}
                AND coalesce(arrival, epoch(finish_time)) < {span[1]}
            ORDER BY arrival, {"source_line," if by_line else ""} try_cast(job_id AS BIGINT), job_id, task_id,
                run_id
        """).to_arrow_table()
    ordered = runs.take(added["place"])
    for name in ("recorded_start", "arrival", "recorded_wait", "cores"):
        ordered = ordered.append_column(name, added[name])
    return ordered


def peak_cores(runs: pa.Table) -> int:
    """The most cores that the recorded runs held at once."""
    start, cores = floats(runs["recorded_start"]), np.nan_to_num(floats(runs["num_cores"]))
    end = start + floats(runs["run_seconds"])
    ran = end > start
    times, steps = np.r_[start[ran], end[ran]], np.r_[cores[ran], -cores[ran]]
    return int(np.cumsum(steps[np.lexsort((steps, times))]).max(initial=0))


@dataclass
class Workload:
    """The runs that can be replayed, in order of arrival, with a further column `limit`."""

    runs: pa.Table
    # The number of runs that cannot be replayed, by reason.
    left_out: Counter[str]
    limits_assumed: int = 0

    @classmethod
    def select(
        cls, runs: pa.Table, missing_limit: str | float, in_reservation: np.ndarray, machine: int | None
    ) -> "Workload":
        """`machine` is the capacity that a trace's header states: a job wider than that is a bad record."""
        run, cores, limit = (floats(runs[name]) for name in ("run_seconds", "cores", "time_limit_seconds"))
        has_no_limit = ~(limit >= _SHORTEST_SECONDS)
        reasons = {
            "never started": np.isnan(floats(runs["recorded_start"])),
            "still running": flags(pc.is_in(runs["state"], pa.array(["running", "suspended"]))),
            "no run time": ~(run >= _SHORTEST_SECONDS),
            "no cores": ~(cores > 0),
            "no time limit": has_no_limit & (missing_limit == "skip"),
            "wider than the recorded machine": np.fmax(cores, floats(runs["num_cores"]))
            > (machine or np.inf),
            "ran in a reservation that is taken out": in_reservation,
        }
        wanted, left_out = np.ones(len(run), bool), Counter[str]()
        for reason, mask in reasons.items():
            left_out[reason] = int((mask & wanted).sum())
            wanted &= ~mask
        assumed = run if isinstance(missing_limit, str) else np.maximum(run, missing_limit)
        limited = runs.append_column("limit", pa.array(np.where(has_no_limit, assumed, limit)))
        return cls(limited.filter(wanted), +left_out, int((has_no_limit & wanted).sum()))

    def ids(self) -> list[int]:
        """Returns the jobs' own IDs if they are distinct numbers, or else numbers in order of arrival."""
        return self._fields[0]

    def jobs(self) -> list[Job]:
        """Returns new Job objects each time, because a replay changes them."""
        return list(map(Job, *self._fields))

    @cached_property
    def _fields(self) -> list[list]:
        runs = self.runs
        ids = numbers(runs["job_id"])
        if not np.all((ids > 0) & (ids < 2**53) & (ids % 1 == 0)) or len(np.unique(ids)) < len(ids):
            ids = np.arange(1, len(ids) + 1)
        has_failed = pc.equal(runs["state"], "failed").cast(pa.int64())
        texts = ("user_name", "account", "queue", "group_name", "job_name")
        return [
            ids.astype(np.int64).tolist(),
            *(runs[name].to_numpy().tolist() for name in ("arrival", "cores", "limit", "run_seconds")),
            *(runs[name].fill_null("").to_numpy().tolist() for name in texts),
            pc.coalesce(runs["exit_status"], has_failed).to_numpy().tolist(),
            runs["exit_signal"].fill_null(0).to_numpy().tolist(),
            flags(pc.equal(runs["state"], "timeout")).tolist(),
        ]
