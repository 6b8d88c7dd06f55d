"""The jobs of a replay: those whose waits are measured, and the others that competed with them."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.jobs.scheduler_names import under_scheduler_names
from corehours.core.columns import epochs, flags, floats
from corehours.replay.history import REPLAYED_COLUMNS, Span
from corehours.replay.slurm.source import SlurmFiles
from corehours.replay.workload import Workload, in_order_of_arrival

# Files of an earlier release lack these.
_NEWER_COLUMNS = ("requested_resources", "scheduler_user", "scheduler_account")
_COLUMNS = (*REPLAYED_COLUMNS, "qos", "resources", "licenses", "node_list", *_NEWER_COLUMNS)
# To save memory, the measured runs lack the first of these, and the other runs keep only the second.
_OF_REQUESTS = ("resources", "requested_resources", "licenses", "node_list")
_SIMULATED = (
    *("job_id", "task_id", "user_name", "queue", "qos"),
    *("cores", "num_gpus", "time_limit_seconds", "node_list"),
)
# A copy of a job arrives within this fraction of the period, and within an hour, of the original.
_COPY_SPREAD, _MOST_SPREAD_SECONDS = 0.1, 3600


def runs_around(files: SlurmFiles, span: Span) -> pa.Table:
    """The runs that were there at any time from the period's start until its last job started."""
    newer = ", ".join(f"NULL::VARCHAR AS {name}" for name in _NEWER_COLUMNS)
    with files.connect("job_runs") as connection:
        runs = connection.sql(f"""
            SELECT {", ".join(_COLUMNS)} FROM (FROM job_runs UNION ALL BY NAME (SELECT {newer} LIMIT 0))
            WHERE coalesce(epoch(finish_time), 'inf') >= {span[0]} AND coalesce(epoch(submit_time), 0) <= (
                SELECT greatest({span[1]}, epoch(max(start_time))) FROM job_runs
                WHERE epoch(submit_time) < {span[1]}
            )
        """).to_arrow_table()
    return in_order_of_arrival(under_scheduler_names(runs), (-1e12, 1e12))


@dataclass(frozen=True)
class Arrivals:
    """Each array has a value for each simulated job. Those that are running at the start come first."""

    # The job's row among the runs. Copies repeat a row.
    row: np.ndarray
    time: np.ndarray
    is_measured: np.ndarray
    is_copy: np.ndarray

    def take(self, places: np.ndarray) -> "Arrivals":
        return Arrivals(*(column[places] for column in vars(self).values()))


class SlurmJobs:
    def __init__(
        self, runs: pa.Table, span: Span, reservation_ids: set[str], missing_limit: str | float | None
    ) -> None:
        arrival, start = floats(runs["arrival"]), floats(runs["recorded_start"])
        self.has_started = ~np.isnan(start)
        # A job that never started was in the queue only if it became eligible.
        self.arrival = np.where(
            self.has_started, arrival, np.where(np.isnan(epochs(runs["eligible_time"])), np.nan, arrival)
        )
        self.runs = runs.select(_SIMULATED)
        self.recorded_start = start
        self.finish = epochs(runs["finish_time"])
        self.run = np.where(self.has_started, np.nan_to_num(floats(runs["run_seconds"])), 0)
        in_reservation = flags(pc.is_in(runs["reservation_id"], pa.array(reservation_ids, pa.string())))
        known = np.where(np.isnan(arrival), self.finish, arrival)
        in_period = np.flatnonzero((known >= span[0]) & (known < span[1]))
        self.has_request = flags(runs["requested_resources"].is_valid())
        numbered = runs.drop_columns(list(_OF_REQUESTS)).append_column("row", [np.arange(len(runs))])
        own = numbered if len(in_period) == len(runs) else numbered.take(in_period)
        self.workload = Workload.select(own, missing_limit or "run_time", in_reservation[in_period], None)
        self.measured = self.workload.runs["row"].to_numpy()
        first = arrival[self.measured].min(initial=np.inf)
        self.start = float(np.floor(first)) if len(self.measured) else 0.0
        self.period = self.start, float(arrival[self.measured].max(initial=self.start))
        self.last_recorded = float(
            np.fmax(self.finish, start + self.run)[self.measured].max(initial=self.start)
        )
        self.is_running = self.has_started & (start < self.start)
        is_there = np.where(self.has_started, start + self.run >= self.start, ~(self.finish <= self.start))
        is_there &= ~np.isnan(self.arrival) & ~in_reservation & (floats(runs["cores"]) > 0)
        self.is_running &= is_there
        self._rows = np.r_[np.flatnonzero(self.is_running), np.flatnonzero(is_there & ~self.is_running)]
        self._is_measured = np.isin(self._rows, self.measured)

    @property
    def left_out(self) -> Counter[str]:
        return self.workload.left_out

    def arrivals(self, fits: np.ndarray, load: float, chance: np.random.Generator) -> Arrivals:
        """`fits` is by row. `load` is the fraction of work to add or, if negative, to take away."""
        rows = self._rows
        found = Arrivals(rows, self.arrival[rows], self._is_measured, np.zeros(len(rows), bool))
        found = found.take(np.flatnonzero(fits[rows] | self.is_running[rows]))
        return self._with_load(found, load, chance) if load else found

    def _with_load(self, found: Arrivals, load: float, chance: np.random.Generator) -> Arrivals:
        # Even steps through the jobs, in order of partition and size, keep the mix of the work.
        own = np.flatnonzero(found.is_measured)
        rows = found.row[own]
        queues = (
            self.runs["queue"].fill_null("").combine_chunks().dictionary_encode().indices.to_numpy()[rows]
        )
        gpus, cores = (np.nan_to_num(floats(self.runs[name]))[rows] for name in ("num_gpus", "cores"))
        own = own[np.lexsort((cores * self.run[rows], gpus * self.run[rows], queues))]
        picked = own[np.arange(chance.uniform(0, 1 / abs(load)), len(own), 1 / abs(load)).astype(np.int64)]
        if load < 0:
            return found.take(np.setdiff1d(np.arange(len(found.row)), picked))
        first, last = self.period
        spread = min(_COPY_SPREAD * (last - first), _MOST_SPREAD_SECONDS)
        low = np.maximum(found.time[picked] - spread, first)
        high = np.minimum(found.time[picked] + spread, last)
        is_copy = np.ones(len(picked), bool)
        copies = replace(
            found.take(picked),
            time=np.round(chance.uniform(low, high)),
            is_measured=~is_copy,
            is_copy=is_copy,
        )
        both = Arrivals(*map(np.concatenate, zip(vars(found).values(), vars(copies).values(), strict=True)))
        return both.take(np.lexsort((both.time, ~self.is_running[both.row])))
