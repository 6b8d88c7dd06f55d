"""What a job's row and those of its steps say of its measured usage and its size."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import first_known, flags, numbers, positive
from corehours.readers.slurm import cells
from corehours.readers.slurm.fields import Fields
from corehours.readers.slurm.quantities import count
from corehours.readers.slurm.timing import Timing

# Slurm samples a step every 30 seconds by default, so a job that took longer than this has a sample.
_SAMPLED_SECONDS = 60
_BASES = ("total", "estimate", "one_task")
_TOTAL, _ESTIMATE, _ONE_TASK = range(len(_BASES))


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

    def count(self, is_wanted: np.ndarray) -> np.ndarray:
        """How many of the job's steps are wanted, if any."""
        return positive(np.bincount(self._owners, is_wanted[self._is_step], len(is_wanted))[self.is_own])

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

    def highest(self, values: np.ndarray) -> np.ndarray:
        """As `largest`, where 0 is a measurement too."""
        return self.largest(values + 1) - 1

    def cores(self) -> np.ndarray:
        """The CPUs of each row. A job was allocated at least as many as any of its steps."""
        return first_known(self.rows.number("ncpus", count), self.rows.number("alloccpus", count))


def measured_usage(steps: JobSteps, jobs: Fields, when: Timing, memory_gb: np.ndarray) -> dict[str, Any]:
    rows = steps.rows
    tasks = rows.number("ntasks", count)
    user, system = steps.total(rows.seconds("usercpu")), steps.total(rows.seconds("systemcpu"))
    cpu = first_known(steps.total(rows.seconds("totalcpu")), user + system)
    peak, basis = _peak_memory(steps, jobs, tasks, memory_gb)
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
        "peak_mem_basis": pa.array(_BASES).take(pa.array(basis, mask=np.isnan(peak))),
        "num_tasks": steps.largest(tasks),
        "steps_out_of_memory": steps.count(flags(pc.starts_with(rows.raw("state"), "OUT_OF_ME"))),
    }


def gpu_peaks(steps: JobSteps, when: Timing, gpus: np.ndarray) -> dict[str, np.ndarray]:
    """Each task keeps its highest sample, so none of these is a mean over time."""
    rows = steps.rows
    is_sampled = (gpus > 0) & ~np.isnan(when.times.finish) & (when.elapsed > _SAMPLED_SECONDS)
    if not is_sampled.any() or not rows.has("tresusageintot", "tresusageinave"):
        return {}

    def over_tasks(name: str) -> np.ndarray:
        mean = _usage_of(rows, "tresusageinave", name) * numbers(rows.text("ntasks"))
        total = steps.highest(first_known(_usage_of(rows, "tresusageintot", name), mean))
        return np.where(is_sampled, total, np.nan)

    # Tasks that share a GPU each report it.
    percent = np.minimum(over_tasks("gres/gpuutil") / np.fmax(gpus, 1), 100)
    return {"gpu_peak_utilization": percent / 100, "gpu_peak_mem_gb": over_tasks("gres/gpumem") / 2**30}


def _is_named(rows: Fields, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(rows.raw("jobid", "jobidraw"), pattern))


def _peak_memory(
    steps: JobSteps, jobs: Fields, tasks: np.ndarray, memory_gb: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The largest step's sum over its tasks, as in Slurm's own seff, and how it was found."""
    rows = steps.rows
    of_largest_task = first_known(rows.gigabytes("maxrss"), _memory_in(rows, "tresusageinmax"))
    average = first_known(rows.gigabytes("averss"), _memory_in(rows, "tresusageinave"))
    total = first_known(positive(_memory_in(rows, "tresusageintot")), positive(average * tasks))
    peak = steps.largest(np.fmax(total, of_largest_task))
    basis = np.full(len(peak), _TOTAL)
    is_open = np.isnan(total) & (of_largest_task > 0)
    if is_open.any() and rows.has("ntasks"):
        at_most = np.fmin(steps.largest(np.where(is_open, of_largest_task * tasks, np.nan)), memory_gb)
        is_bound = (at_most > peak) & (steps.largest(np.where(is_open, tasks, np.nan)) > 1)
        jobs.warn(
            "peak memory is estimated as MaxRSS times NTasks, which may be too high. For a better "
            "figure, add TRESUsageInTot to sacct's --format",
            is_bound,
        )
        peak, basis[is_bound] = np.where(is_bound, at_most, peak), _ESTIMATE
    # Only a step that srun started, which has a number, can have several tasks.
    elif is_open.any() and (is_open := is_open & _is_named(rows, r"\.\d")).any():
        of_other_tasks = steps.largest(np.where(is_open, of_largest_task * (steps.cores() - 1), np.nan))
        basis[of_other_tasks > memory_gb / 10] = _ONE_TASK
        jobs.warn(
            "peak memory is that of one task and may be far too low, so no memory efficiency is given. "
            "Add NTasks,TRESUsageInTot to sacct's --format",
            basis == _ONE_TASK,
        )
    return peak, basis


def _memory_in(rows: Fields, column: str) -> np.ndarray:
    return _usage_of(rows, column, "mem") / 2**30


def _usage_of(rows: Fields, column: str, name: str) -> np.ndarray:
    """From a list such as `cpu=00:50:00,mem=20480K,vmem=1G`. Sizes are in bytes."""
    if not rows.has(column):
        return rows.unknown
    (sizes,) = pc.extract_regex(rows.raw(column), rf"(?:^|,){name}=(?P<size>[\d.]+[KMGTP]?)(?:,|$)").flatten()
    return cells.byte_counts(sizes)
