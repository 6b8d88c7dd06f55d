"""The columns that the accounting log and qstat have in common. Attributes go by the log's names."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, null_if, numbers, positive
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.base import Batch
from corehours.readers.gpu_names import GPU_LIKE, unknown_gpus
from corehours.readers.pbs.allocation import KIB_PER_GIB, allocation
from corehours.readers.pbs.attributes import Attributes
from corehours.readers.pbs.history_record import POLL_SECONDS
from corehours.readers.pbs.measurements import measurements
from corehours.readers.pbs.own_resources import held_by_jobs
from corehours.readers.row_checks import warn_unreadable, warn_where

ARRAY_PARENT = "array parent: its subjobs are the runs"
NO_JOB_ID = "the job id does not have the form 123, 123[4] or 123.server"
_NO_CORES = (
    "a job ran, but its record has neither exec_host nor ncpus, so its cores are unknown and not charged. "
    "Check the record"
)
_NO_GPU_COUNT = (
    "a job asked for GPUs in a form that gives no count, so their number is unknown and is not charged; "
    "check the GPU request in the record"
)
# Torque 2.3 and 2.4 write a task as 12-3.
_JOB_ID = (
    r"^(?P<job>\d+)(?:\[(?P<task>\d{1,15})\]|-(?P<old_task>\d{1,15})|(?P<array>\[[-\d,:%]*\]))?(?:[.@]|$)"
)
_SIGNAL_BASE = 256
_TERMINATED = _SIGNAL_BASE + 15
# The two servers give different meanings to the same negative codes.
_PBS_CODES = {"timeout": (-28, -29), "out_of_memory": (-26, -27, -31), "node_fail": (-4, -14, -20)}
_TORQUE_CODES = {"timeout": (-11, -12), "out_of_memory": (-10,), "node_fail": (-4,)}
_QUANTITIES = (
    *(f"resources_used.{name}" for name in ("walltime", "cput", "mem")),
    *(f"Resource_List.{name}" for name in ("walltime", "ncpus", "ngpus", "mem")),
)


class JobIds(NamedTuple):
    # Null where the text is no job id.
    job: pa.Array
    task: np.ndarray
    is_array: np.ndarray


def job_ids(ids: pa.Array) -> JobIds:
    job, task, old_task, array = pc.extract_regex(ids, _JOB_ID).flatten()
    index = numbers(null_if(pc.binary_join_element_wise(task, old_task, ""), ""))
    return JobIds(job, index, flags(pc.not_equal(array, "")))


def lost_walltimes(batch: Batch, jobs: Attributes, span: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Finds the walltimes of 0 that the rest of the record disproves. `span` is from start to end.

    A job that fails to launch has a negative exit status, and may truly have waited for that without running.
    """
    cores = np.fmax(jobs.quantity("Resource_List.ncpus"), 1)
    has_worked = jobs.quantity("resources_used.cput") > cores
    has_run_long = (span > POLL_SECONDS) & (jobs.number("Exit_status") >= 0)
    is_lost = (jobs.quantity("resources_used.walltime") == 0) & (span > 1) & (has_worked | has_run_long)
    warn_where(
        batch,
        "a job that ran has a walltime of 0, so its start and end times were used. No action is needed",
        is_lost,
        lines,
    )
    return is_lost


def cpu_seconds(jobs: Attributes, is_lost: np.ndarray) -> np.ndarray:
    """Where the walltime was lost, a CPU time of 0 was lost with it."""
    seconds = jobs.quantity("resources_used.cput")
    return np.where(is_lost & (seconds == 0), np.nan, seconds)


def job_columns(
    batch: Batch, jobs: Attributes, started: np.ndarray, settings: ReadingSettings, lines: np.ndarray
) -> dict[str, Any]:
    gpu_resource = settings.pbs_gpu_resource
    project, named_account = jobs.text("project"), jobs.text("account")
    chosen_project = null_if(project, "_pbs_project_default")
    status = jobs.number("Exit_status")
    # A subjob that never ran shows its parent's.
    status[~started & (status >= 0)] = np.nan
    held = allocation(jobs, started, gpu_resource)
    has_no_cores = np.isnan(held["num_cores"])
    warn_where(
        batch,
        _NO_CORES,
        started & has_no_cores & jobs.has("resources_used.walltime") & jobs.has("user"),
        lines,
    )
    warn_where(batch, _NO_GPU_COUNT, started & ~has_no_cores & np.isnan(held["num_gpus"]), lines)
    if not gpu_resource:
        is_unknown = (held["num_gpus"] == 0) & jobs.has_amount_like("Resource_List", GPU_LIKE)
        warn_where(batch, unknown_gpus("pbs_gpu_resource"), is_unknown, lines)
        held["num_gpus"][is_unknown] = np.nan
    held |= held_by_jobs(jobs, started, held["num_gpus"], gpu_resource)
    held |= measurements(batch, jobs, held["num_gpus"], settings, lines)
    return held | {
        "user_name": jobs.text("user"),
        "group_name": jobs.text("group"),
        "project": chosen_project,
        "account_string": named_account,
        # Torque has no projects.
        "account": pc.if_else(project.is_valid(), chosen_project, named_account),
        "queue": jobs.text("queue"),
        "job_name": jobs.text("jobname"),
        "reservation_id": jobs.text("resvID"),
        "reservation_name": null_if(jobs.text("resvname"), "NULL"),
        "run_seconds": jobs.quantity("resources_used.walltime"),
        "time_limit_seconds": jobs.quantity("Resource_List.walltime"),
        # A job that ends before its first poll has 0.
        "peak_mem_gb": positive(jobs.quantity("resources_used.mem")) / KIB_PER_GIB,
        "num_tasks": positive(jobs.quantity("Resource_List.mpiprocs")),
        "exit_status": status,
        "exit_signal": np.where(status > _SIGNAL_BASE, status % 128, np.nan),
        "resources": jobs.resources(),
    }


def end_states(jobs: Attributes, started: np.ndarray) -> np.ndarray:
    """Gives the state that each job is in if it has ended."""
    status = jobs.number("Exit_status")
    is_pbs = jobs.has("exec_vnode") | jobs.has("project")
    overran = jobs.quantity("resources_used.walltime") > jobs.quantity("Resource_List.walltime")
    cases = {
        state: np.where(is_pbs, np.isin(status, codes), np.isin(status, _TORQUE_CODES[state]))
        for state, codes in _PBS_CODES.items()
    }
    cases["timeout"] |= overran & (status > 128)
    cases["cancelled"] = (status == _TERMINATED) | (~started & ~(status < 0))
    cases["completed"] = status == 0
    cases["unknown"] = np.isnan(status)
    return np.select(list(cases.values()), list(cases), "failed").astype(object)


def warn_of_quantities(batch: Batch, jobs: Attributes, lines: np.ndarray) -> None:
    for name in _QUANTITIES:
        warn_unreadable(batch, name, jobs.has(name) & np.isnan(jobs.quantity(name)), lines)
