"""From the fields of JOB_FINISH records to the columns of job_records."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import null_if, numbers, positive
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.base import Batch
from corehours.readers.gpu_names import unknown_gpus
from corehours.readers.lsf.layout import RUSAGE
from corehours.readers.lsf.requests import requested
from corehours.readers.meters import PER_KWH, metered
from corehours.readers.row_checks import warn_where

_EXITED, _DONE = 32, 64
# The termination reasons of lsbatch.h, from 0.
_REASONS = (
    *("UNKNOWN", "PREEMPT", "WINDOW", "LOAD", "OTHER", "RUNLIMIT", "DEADLINE", "PROCESSLIMIT", "FORCE_OWNER"),
    *("FORCE_ADMIN", "REQUEUE_OWNER", "REQUEUE_ADMIN", "CPULIMIT", "CHKPNT", "OWNER", "ADMIN", "MEMLIMIT"),
    *("EXTERNAL_SIGNAL", "RMS", "ZOMBIE", "SWAP", "THREADLIMIT", "SLURM", "BUCKET_KILL", "CTRL_PID"),
    *("CWD_NOTEXIST", "REMOVE_HUNG_JOB", "ORPHAN_SYSTEM", "PRE_EXEC_FAIL", "DATA", "MC_RECALL", "RC_RECLAIM"),
)
_STATES = {
    **dict.fromkeys(("RUNLIMIT", "CPULIMIT", "DEADLINE", "WINDOW"), "timeout"),
    **dict.fromkeys(("OWNER", "ADMIN", "FORCE_OWNER", "FORCE_ADMIN", "BUCKET_KILL"), "cancelled"),
    **dict.fromkeys(("ORPHAN_SYSTEM", "CHKPNT"), "cancelled"),
    **dict.fromkeys(("REQUEUE_OWNER", "REQUEUE_ADMIN", "MC_RECALL"), "requeued"),
    **dict.fromkeys(("PREEMPT", "RC_RECLAIM"), "preempted"),
    **dict.fromkeys(("MEMLIMIT", "SWAP"), "out_of_memory"),
    **dict.fromkeys(("ZOMBIE", "REMOVE_HUNG_JOB"), "node_fail"),
}
# A run time of 0 also means "not known". It is believed only if the job ended this soon after its start.
_SHORT_SECONDS = 60


class Hosts(NamedTuple):
    slots: np.ndarray
    distinct: np.ndarray
    names: pa.Array


def job_columns(job: dict[str, Any], settings: ReadingSettings, batch: Batch) -> dict[str, Any]:
    """`job` has the columns of `layout.job_finish` and `line`. Warnings count the records in `is_kept`."""

    def warn(message: str, mask: np.ndarray) -> None:
        warn_where(batch, message, mask & job["is_kept"], job["line"])

    submit, start, finish = (positive(job[name]) for name in ("submitTime", "startTime", "eventTime"))
    started = ~np.isnan(start)
    span = finish - start
    run = job["runTime"]
    run = np.where(started & ((run > 0) | ((run == 0) & (span <= _SHORT_SECONDS))), run, np.nan)
    eligible = np.fmax(submit + _measured(job["ineligiblePendTime"]), positive(job["beginTime"]))

    # An exclusive job, or one with several cores a task, is allocated more slots than it has tasks.
    tasks, allocated = _hosts(job["execHosts"]), _hosts(job["allocSlots"])
    listed = np.where(started, np.fmax(tasks.slots, allocated.slots), np.nan)
    was_resized = job["lastResizeTime"] > start
    is_short = (listed < job["numProcessors"]) & ~was_resized
    warn(
        "a job lists fewer slots than the minimum that it asked for, so it is charged for that "
        "minimum. No action is needed",
        is_short,
    )
    cores = np.where(is_short | np.isnan(listed), _measured(job["numProcessors"]), listed)
    hosts = np.where(started, np.fmax(tasks.distinct, allocated.distinct), np.nan)
    warn(
        "a space is missing between the record's two counts of hosts, but both could be read. No "
        "action is needed",
        job["lost_blank"],
    )

    states, words = _states(job["jStatus"], job["exitInfo"], started)
    warn(
        "a job's status is neither DONE nor EXIT, so its state is unknown. Check the record",
        states == "unknown",
    )
    status = np.where(started, _measured(job["exitStatus"]), np.nan)
    usage = {name: _measured(job[name]) for name in RUSAGE if name}
    request = pc.utf8_trim_whitespace(pc.coalesce(job["effectiveResReq"], job["resReq"]))
    is_command = pc.equal(job["jobName"], job["command"]).fill_null(False)
    num_tasks = np.where(started & ~is_short & (tasks.slots > 0), tasks.slots, cores)
    asked = requested(request, np.where(started, hosts, 1), cores, num_tasks, settings)
    warn(
        unknown_gpus("lsf_gpu_resource"), np.isnan(asked["num_gpus"]) & ~np.isnan(np.where(started, hosts, 1))
    )
    energy, unit = job["serial_job_energy"], settings.lsf_energy_unit
    if not unit:
        warn(
            "a job has an energy value, but its unit is unknown, so it is not used. To use it, set "
            "lsf_energy_unit for the cluster in corehours.toml",
            energy > 0,
        )
    return {
        "job_id": pa.array(np.where(job["is_kept"], job["jobId"], 0).astype(np.int64)).cast(pa.string()),
        "task_id": positive(job["idx"]),
        "task_range": _task_ranges(job["indexRanges"], job["idx"] < 0),
        "user_name": job["userName"],
        "account": job["projectName"],
        "project": job["projectName"],
        "department": job["chargedSAAP"],
        "qos": job["sla"],
        "application": job["app"],
        "job_group": job["jgroup"],
        "license_project": job["licenseProject"],
        "queue": job["queue"],
        # Command lines enter no table, not even where one stands in for a name.
        "job_name": pc.if_else(is_command, None, job["jobName"]),
        "state": states,
        "scheduler_state": words,
        "submit_time": submit,
        "eligible_time": np.where(eligible > start, start, np.maximum(eligible, submit)),
        "start_time": start,
        "finish_time": finish,
        "run_seconds": run,
        "suspended_seconds": np.maximum(span - run, 0),
        "time_limit_seconds": positive(job["runLimit"]),
        "num_cores": cores,
        "num_hosts": hosts,
        "node_list": pc.if_else(started, pc.coalesce(tasks.names, allocated.names), None),
        "peak_mem_gb": positive(job["maxRMem"]) / 2**20,
        "cpu_seconds": usage["ru_utime"] + usage["ru_stime"],
        # A wait status: the return code times 256, or else a signal.
        "exit_status": np.where(status % 128 > 0, np.nan, status // 256),
        "exit_signal": positive(status % 128),
        "reservation_id": pc.coalesce(job["rsvId"], job["longRsvId"]),
        "resource_request": null_if(request, ""),
        # The record has only the last size. `resizes.assemble` clears this if it finds the earlier ones.
        "usage_is_estimate": pc.if_else(was_resized, True, None),
        "event_time": np.where(was_resized, np.fmin(job["lastResizeTime"], finish), np.nan),
        "source_line": job["line"],
        **usage,
        **(metered(energy / PER_KWH[unit], "nodes") if unit else {}),
        **asked,
    }


def _measured(values: np.ndarray) -> np.ndarray:
    return np.where(values >= 0, values, np.nan)


def _hosts(lists: pa.ListArray) -> Hosts:
    """From entries that are `"host"`, once for each slot, or `"16*host"`."""
    rows, entries = pc.list_parent_indices(lists).to_numpy(), lists.flatten().dictionary_encode()
    times, names = pc.extract_regex(
        pc.utf8_trim(entries.dictionary, '"'), r"(?s)^(?:(?P<times>\d{1,12})\*)?(?P<name>.*)$"
    ).flatten()
    positions, names = entries.indices.to_numpy(), names.dictionary_encode()
    slots = np.bincount(rows, np.nan_to_num(numbers(null_if(times, "")), nan=1)[positions], len(lists))
    codes = names.indices.to_numpy()[positions]
    firsts = np.sort(np.unique(rows * len(names.dictionary) + codes, return_index=True)[1])
    counts = np.bincount(rows[firsts], minlength=len(lists))
    offsets = pa.array(np.concatenate([[0], np.cumsum(counts)]), pa.int32())
    distinct = pa.ListArray.from_arrays(offsets, names.dictionary.take(codes[firsts]))
    return Hosts(positive(slots), positive(counts), null_if(pc.binary_join(distinct, ","), ""))


def _states(status: np.ndarray, reason: np.ndarray, started: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    is_done, has_exited = (status // flag % 2 == 1 for flag in (_DONE, _EXITED))
    reason = np.where((reason > 0) & (reason < len(_REASONS)), reason, 0).astype(np.int64)
    states = np.array([_STATES.get(name, "failed") for name in _REASONS], object)[reason]
    states[~started & (reason == 0)] = "cancelled"
    words = np.array(["EXIT", *(f"EXIT TERM_{name}" for name in _REASONS[1:])], object)[reason]
    own_code = pa.array(status, from_pandas=True).cast(pa.string())
    return (
        np.select([is_done, has_exited], ["completed", states], "unknown"),
        pc.if_else(is_done, "DONE", pc.if_else(has_exited, pa.array(words, pa.string()), own_code)),
    )


def _task_ranges(lists: pa.ListArray, is_range: np.ndarray) -> pa.Array:
    texts: list[str | None] = [None] * len(lists)
    for row in np.flatnonzero(is_range):
        parts = lists[row].as_py()
        spelt = (
            first if first == last else f"{first}-{last}" + ("" if step == "1" else f":{step}")
            for first, last, step in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        )
        texts[row] = ",".join(spelt) or None
    return pa.array(texts, pa.string())
