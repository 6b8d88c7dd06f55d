"""JOB_RESIZE records, and the run for each size that they make of a job."""

import json
import re
from collections import defaultdict
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.amounts import amounts_text, read_amounts
from corehours.core.columns import flags
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.base import is_plausible
from corehours.readers.lsf.fields import RecordFields
from corehours.readers.lsf.gpu_usage import with_gpu_usage
from corehours.readers.lsf.requests import requested

Row = dict[str, Any]
_RESIZE = "resize"
# Only JOB_FINISH has the request, so a fragment carries the settings by which that is read for its size.
_SETTINGS = {"lsf_memory_unit", "lsf_memory_scope", "lsf_resource_scope", "lsf_gpu_resource"}
_SIZE = ("num_cores", "num_hosts", "node_list")
# LSF measures these for the whole job. They are divided by core-seconds.
_TOTALS = ("cpu_seconds", "ru_utime", "ru_stime", "metered_kwh")
# These cannot be divided, and go to the largest size.
_UNDIVIDED = (
    *("peak_mem_gb", "gpu_peak_mem_gb", "ru_maxrss", "ru_majflt", "ru_minflt", "ru_nswap"),
    *("ru_inblock", "ru_oublock", "ru_msgsnd", "ru_msgrcv"),
)
# Two records may date one change differently, since LSF first notifies the job.
_SAME_CHANGE_SECONDS = 60


def job_resize(fields: RecordFields, settings: ReadingSettings) -> Row:
    """Gives a fragment with the size before the change. It is filed under the month of the next size."""
    logged, job, index, started = map(fields.number, ("the time", "jobId", "idx", "startTime"))
    fields.number("userId")
    user = fields.text("userName")
    _, since = map(fields.number, ("resizeType", "lastResizeStartTime"))
    # lsbatch.h has a second time before the count of hosts. Without it, the record's own time is the end.
    until = fields.number("lastResizeFinishTime") if fields.has_number(1) else logged
    tasks = _slots(fields, "execHosts")
    _slots(fields, "resizeHosts")
    # From 9.1.3 the allocated slots follow, which an exclusive job has more of than tasks.
    allocated = _slots(fields, "allocSlots") if fields.has_number() else {}
    if not (hosts := tasks or allocated):
        raise ValueError("the record lists no hosts")
    if not is_plausible(logged):
        raise ValueError("the record's time is not plausible")
    since = max(since, started)
    changed = until if is_plausible(until) and started <= until <= logged else logged
    return {
        "job_id": str(job),
        "task_id": index if index > 0 else None,
        "user_name": user or None,
        "event": _RESIZE,
        "event_time": changed,
        "state": "resized",
        "run_seconds": max(changed - since, 0) if is_plausible(since) else None,
        "num_cores": max(sum(tasks.values()), sum(allocated.values())),
        "num_tasks": sum(hosts.values()),
        "num_hosts": max(len(tasks), len(allocated)),
        "node_list": ",".join(hosts),
        "resources": settings.model_dump_json(include=_SETTINGS),
    }


def _slots(fields: RecordFields, name: str) -> dict[str, int]:
    """By host, from entries that are `"host"`, once for each slot, or `"16*host"`."""
    slots: dict[str, int] = defaultdict(int)
    for _ in range(fields.number(f"the length of {name}")):
        entry = fields.text(name)
        short = re.fullmatch(r"([0-9]{1,9})\*(.*)", entry)
        slots[short[2] if short else entry] += int(short[1]) if short else 1
    return slots


def assemble(records: pa.Table) -> pa.Table:
    is_resize = flags(pc.equal(records["event"], _RESIZE))
    runs = with_gpu_usage(records.filter(~is_resize))
    if not is_resize.any():
        return runs
    resizes: dict[tuple[str, int | None], list[Row]] = defaultdict(list)
    for resize in records.filter(is_resize).to_pylist():
        resizes[resize["job_id"], resize["task_id"]].append(resize)
    is_resized = flags(pc.is_in(runs["job_id"], records["job_id"].filter(is_resize)))
    rows: dict[int, Row] = {}
    for run in runs.filter(is_resized).to_pylist():
        # Two records of one run give the same earlier sizes, which are kept once.
        rows |= {row["record"]: row for row in _sizes(run, resizes[run["job_id"], run["task_id"]])}
    return pa.concat_tables([runs.filter(~is_resized), pa.Table.from_pylist([*rows.values()], runs.schema)])


def _sizes(run: Row, resizes: list[Row]) -> list[Row]:
    """A requeued job begins again at the size that it asked for, so each run has resizes of its own."""
    start, finish = run["start_time"], run["finish_time"]
    # Of several changes within a second, only the first ends a size that was held for any time.
    ordered = sorted(
        resizes, key=lambda row: (row["event_time"], -(row["run_seconds"] or 0), row["source_line"])
    )
    ends: dict[datetime, Row] = {}
    for resize in ordered:
        if start and finish and start < resize["event_time"] <= finish:
            ends.setdefault(resize["event_time"], resize)
    if not ends:
        return [run]
    rows = [*(_before(resize, run) for resize in ends.values()), dict(run)]
    lengths = np.diff([time.timestamp() for time in (start, *ends, finish)])
    core_seconds = lengths * [row["num_cores"] or 1 for row in rows]
    largest = max(rows, key=lambda row: row["num_cores"] or 0)
    # Each record says for how long its size was held. If the run is longer, a record before it is missing.
    last_held = run["event_time"] and (finish - run["event_time"]).total_seconds()
    stated = [*(resize["run_seconds"] for resize in ends.values()), last_held]
    for row, length, seconds in zip(rows, lengths, stated, strict=True):
        row["usage_is_estimate"] = seconds is not None and bool(length > seconds + _SAME_CHANGE_SECONDS)
    for row, since, length, weight in zip(rows, (start, *ends), lengths, core_seconds, strict=True):
        # LSF does not say when a job was suspended.
        row |= _parts(run, ("run_seconds", "suspended_seconds"), length / lengths.sum())
        row |= _parts(run, _TOTALS, weight / core_seconds.sum())
        if row is not largest:
            row |= dict.fromkeys(_UNDIVIDED)
        if since > start:
            held = _still_held(row["amounts"], (since - start).total_seconds())
            row |= {"start_time": since, "wait_seconds": 0, "amounts": held}
    return rows


def _before(resize: Row, run: Row) -> Row:
    hosts, slots, tasks = (np.array([resize[n]], float) for n in ("num_hosts", "num_cores", "num_tasks"))
    request = pa.array([run["resource_request"]], pa.string())
    asked = requested(request, hosts, slots, tasks, ReadingSettings(**json.loads(resize["resources"])))
    return {
        **run,
        **{name: pa.array(values, from_pandas=True)[0].as_py() for name, values in asked.items()},
        **{name: resize[name] for name in (*_SIZE, "state", "document", "record", "source_line")},
        **dict.fromkeys(("exit_status", "exit_signal")),
        "scheduler_state": "JOB_RESIZE",
        "finish_time": resize["event_time"],
    }


def _parts(run: Row, names: tuple[str, ...], part: float) -> Row:
    return {name: run[name] * part for name in names if run[name] is not None}


def _still_held(amounts: str | None, elapsed: float) -> str | None:
    """A `duration` counts from the job's start, not from each resize."""
    return amounts_text(
        amount if amount.seconds is None else amount._replace(seconds=amount.seconds - elapsed)
        for amount in read_amounts(amounts)
        if amount.seconds is None or amount.seconds > elapsed
    )
