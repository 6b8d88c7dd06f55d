"""What a job's row and those of its steps say of its measured usage and its size."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from corehours.core.columns import first_known, flags, positive
from corehours.readers.slurm import cells
from corehours.readers.slurm.fields import Fields
from corehours.readers.slurm.quantities import count
from corehours.readers.slurm.timing import Timing

# Slurm samples a step every 30 seconds by default, so a job that took longer than this has a sample.
_SAMPLED_SECONDS = 60


class JobSteps:
    """Joins the rows of steps to the job above them. Results have a value for each row in `is_own`."""

    def __init__(self, rows: Fields, is_step: np.ndarray, is_own: np.ndarray) -> None:
        self.rows, self.is_own = rows, is_own
        owners = np.maximum.accumulate(np.where(is_step, 0, np.arange(len(is_step))))
        if is_step.any():
            ids = rows.raw("jobid", "jobidraw")
            bases = pc.list_element(pc.split_pattern(ids, ".", max_splits=1), 0)
            is_step = is_step & flags(pc.equal(bases, ids.take(owners)))
        self._is_step, self._owners = is_step, owners[is_step]

    def exist(self) -> np.ndarray:
        return np.bincount(self._owners, minlength=len(self.is_own))[self.is_own] > 0

    def total(self, values: np.ndarray) -> np.ndarray:
        """The job's own value if it has one, else the sum of its steps'."""
        of_steps = np.bincount(self._owners, np.nan_to_num(values[self._is_step]), len(values))
        of_steps = np.where(np.isnan(values) & (of_steps == 0), np.nan, of_steps)
        return np.where(values > 0, values, of_steps)[self.is_own]

    def largest(self, values: np.ndarray) -> np.ndarray:
        """The largest positive value of the job and its steps."""
        values = positive(values)
        np.fmax.at(values, self._owners, values[self._is_step])
        return values[self.is_own]

    def cores(self) -> np.ndarray:
        """The CPUs of each row. A job was allocated at least as many as any of its steps."""
        return first_known(self.rows.number("ncpus", count), self.rows.number("alloccpus", count))


def measured_usage(steps: JobSteps, jobs: Fields, when: Timing, memory_gb: np.ndarray) -> dict[str, Any]:
    rows = steps.rows
    user, system = steps.total(rows.seconds("usercpu")), steps.total(rows.seconds("systemcpu"))
    cpu = first_known(steps.total(rows.seconds("totalcpu")), user + system)
    peak = _peak_memory(steps, jobs, memory_gb)
    # A zero means "not measured" where sacct left the steps out (-X), where they have not ended, and where
    # the cluster gathers nothing (JobAcctGatherType), which shows in that no step has any memory either.
    is_not_gathered = rows.has("maxrss") & np.isnan(peak) & (when.elapsed > _SAMPLED_SECONDS)
    is_true_zero = steps.exist() & ~np.isnan(when.times.finish) & ~is_not_gathered
    is_measured = when.started & ((first_known(cpu, user) > 0) | is_true_zero)
    return {
        "cpu_seconds": np.where(is_measured, cpu, np.nan),
        "ru_utime": np.where(is_measured, user, np.nan),
        "ru_stime": np.where(is_measured, system, np.nan),
        "peak_mem_gb": peak,
    }


def _peak_memory(steps: JobSteps, jobs: Fields, memory_gb: np.ndarray) -> np.ndarray:
    """The largest step's sum over its tasks, as in Slurm's own seff."""
    rows = steps.rows
    tasks = rows.number("ntasks", count)
    of_largest_task = first_known(rows.gigabytes("maxrss"), _memory_in(rows, "tresusageinmax"))
    average = first_known(rows.gigabytes("averss"), _memory_in(rows, "tresusageinave"))
    total = first_known(positive(_memory_in(rows, "tresusageintot")), positive(average * tasks))
    at_least = steps.largest(np.fmax(total, of_largest_task))
    is_open = np.isnan(total) & (of_largest_task > 0)
    if not is_open.any():
        return at_least
    if rows.has("ntasks"):
        at_most = np.fmin(steps.largest(np.where(is_open, of_largest_task * tasks, np.nan)), memory_gb)
        is_bound = (at_most > at_least) & (steps.largest(np.where(is_open, tasks, np.nan)) > 1)
        jobs.warn(
            "peak memory is estimated as MaxRSS times NTasks, which may be too high; "
            "add TRESUsageInTot to the columns",
            is_bound,
        )
        return np.where(is_bound, at_most, at_least)
    # Only a step that srun started, which has a number, can have several tasks.
    is_open &= flags(pc.match_substring_regex(rows.raw("jobid", "jobidraw"), r"\.\d"))
    if is_open.any():
        of_other_tasks = steps.largest(np.where(is_open, of_largest_task * (steps.cores() - 1), np.nan))
        jobs.warn(
            "peak memory is that of one task, and may be far too low; "
            "add NTasks,TRESUsageInTot to the columns",
            of_other_tasks > memory_gb / 10,
        )
    return at_least


def _memory_in(rows: Fields, name: str) -> np.ndarray:
    """GiB, from a list such as `cpu=00:50:00,mem=20480K,vmem=1G`."""
    if not rows.has(name):
        return rows.unknown
    (sizes,) = pc.extract_regex(rows.raw(name), r"(?:^|,)mem=(?P<size>[\d.]+[KMGTP]?)(?:,|$)").flatten()
    return cells.byte_counts(sizes) / 2**30
