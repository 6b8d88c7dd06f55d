"""Job records from named fields, whichever dialect held them. `assemble` joins the fragments."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import distinct_rows, flags, null_if, numbers, positive
from corehours.readers.base import Batch
from corehours.readers.gpu_names import unknown_gpus
from corehours.readers.gridengine.quantities import GIB, epoch_seconds
from corehours.readers.gridengine.requests import Request, request
from corehours.readers.row_checks import keep_jobs_where, warn_where

# Columns by Grid Engine's own names, as text or numbers. `time` is when `reporting` logged the record.
Fields = Mapping[str, pa.Array]

FROM_ACCOUNTING, FROM_REPORTING = 2, 1
RUSAGE = (
    *("ru_utime", "ru_stime", "ru_maxrss", "ru_minflt", "ru_majflt", "ru_nswap"),
    *("ru_inblock", "ru_oublock", "ru_msgsnd", "ru_msgrcv"),
)
ERASED_RUN = "rescheduled run whose times Grid Engine erased"
TIMELESS_ATTEMPT = "failed attempt to start, with no time"
ROUTINE_EVENT = "job_log event that adds nothing to a run"

_USAGE = {"cpu": "cpu_seconds", "mem": "mem_gb_seconds", "io": "io_gb"} | {name: name for name in RUSAGE}
_OWNERSHIP = {
    "owner": "user_name",
    "group": "group_name",
    "job_name": "job_name",
    "project": "project",
    "department": "department",
    "account": "account_string",
}
_ESSENTIAL = ("job_number", "task_number", "submission_time", "start_time", "end_time", "slots")
LOGGED_EVENTS = pa.array(["pending", "sent", "restart", "deleted"])
_RESCHEDULED = (24, 25)
_KILLED = (37, 44, 46, 100)
# Accounting names the master's host only. These are the usual names of environments that use one host.
_ONE_HOST = r"(?i)^(smp|shm|shared|sharedmem|threads?|threaded|openmp|omp|serial|local)([._-]?\w+)?$"
_LISTS = r"(?:^| )(?P<lists>(?:-scope \w+ (?:-hard )?)?-l \S+(?: -scope \w+ (?:-hard )?-l \S+)*)"
_SLOTS = r"-pe \S+ (?P<slots>\d+)(?: |$)"
_REQUEST_TYPE = pa.struct(
    (name, pa.string() if name in ("amounts", "resources") else pa.float64()) for name in Request._fields
)


def keep_accounts(batch: Batch, fields: Fields, lines: np.ndarray, gpu_resource: str | None) -> None:
    """Keeps records of `accounting`. With a field `time`, they are the `acct` records of `reporting`."""
    logged = "time" in fields
    values = {name: numbers(fields[name]) for name in (*_ESSENTIAL, *(["time"] if logged else []))}
    wanted = _readable(batch, fields, values, lines)
    for name in ("failed", "exit_status", "ru_wallclock", "maxvmem", "arid", *_USAGE):
        values[name] = numbers(fields[name])
        is_bad = np.isnan(values[name]) & flags(fields[name].is_valid()) & wanted
        warn_where(
            batch, f"{name} is not a number and was left empty. Check the value in the file", is_bad, lines
        )

    submit, start, finish = (epoch_seconds(values[f"{n}_time"]) for n in ("submission", "start", "end"))
    failed, status, wallclock = values["failed"], values["exit_status"], values["ru_wallclock"]
    is_endless = wanted & ~np.isnan(start) & np.isnan(finish) & ~(wallclock > 0)
    warn_where(
        batch,
        "a run has neither an end time nor a wall-clock time, so its usage is lost and is not charged. "
        "Check the record",
        is_endless,
        lines,
    )
    finish = np.where(np.isnan(finish), start + wallclock, finish)
    start = np.where(
        np.isnan(start) & (wallclock > 0) & (finish - wallclock >= submit), finish - wallclock, start
    )
    started, rescheduled = ~np.isnan(start), np.isin(failed, _RESCHEDULED)
    task_name = _text(fields["pe_taskid"])
    is_task = flags(task_name.is_valid())
    # `reporting` writes what a job has used so far at midnight, and the rest when it ends.
    is_part = logged & started & ((status == -1) | (status == 2**32 - 1))
    is_rest = logged & ~is_part & (wallclock > finish - start + 1)
    start = np.where(is_rest, finish - wallclock, start)
    # The wall-clock time is the difference of the two times. With it, the execution host's figures were lost.
    is_unmeasured = ~is_part & (wallclock == 0) & (finish - start > 1)
    warn_where(
        batch,
        "a run has a wall-clock time of 0, so its start and end times were used. No action is needed",
        wanted & is_unmeasured,
        lines,
    )
    wallclock = np.where(is_unmeasured, finish - start, wallclock)
    is_erased = rescheduled & ~started
    timeless = wanted & ~started & np.isnan(submit) & np.isnan(finish) & ~(values["cpu"] > 0) & (not logged)
    batch.skip(TIMELESS_ATTEMPT, int((timeless & ~is_erased).sum()))
    batch.skip(ERASED_RUN, int((timeless & is_erased).sum()))
    # A reader sees one file, and the record has no time by which to look for it in another.
    message = (
        "Grid Engine erased the times of a rescheduled run here, so corehours looks for the run in the "
        "reporting file. It is counted if the cluster's files include the reporting file of that day, "
        "written with joblog=true. In that case no action is needed"
    )
    warn_where(batch, message, timeless & is_erased, lines)

    environment = _text(fields["granted_pe"])
    slots = values["slots"]
    if (is_unsized := started & (slots == 0)).any():
        in_request = numbers(pc.struct_field(pc.extract_regex(fields["category"], _SLOTS), 0))
        slots = np.where(is_unsized, np.where(flags(environment.is_null()), 1, np.fmax(in_request, 0)), slots)
    asked = _requests(fields["category"], slots, gpu_resource)
    warn_where(
        batch, unknown_gpus("gridengine_gpu_resource"), wanted & flags(asked["num_gpus"].is_null()), lines
    )
    memory = numbers(asked.pop("memory_gb"))
    peak = np.where(values["maxvmem"] > 0, values["maxvmem"] / GIB, np.nan)
    # The names openmpi and ompi begin like openmp and omp.
    is_threaded = _matches(environment, _ONE_HOST) & ~_matches(environment, "(?i)mpi")
    on_one_host = (slots == 1) | flags(environment.is_null()) | is_threaded
    at_time_limit = wallclock >= numbers(asked["time_limit_seconds"]) - 1
    events = {
        "task": is_task,
        "part": is_part & (failed == 0),
        "last_part": is_part | is_rest,
        "erased": is_erased & logged,
        "attempt": ~started & np.isnan(submit) & logged,
    }
    columns = {
        **_identity(fields, values),
        **asked,
        **{
            column: np.where(started & ~is_unmeasured, values[name], positive(values[name]))
            for name, column in _USAGE.items()
        },
        "event": _first_true(events),
        "event_time": epoch_seconds(values["time"]) if logged else None,
        "authority": FROM_REPORTING if logged else FROM_ACCOUNTING,
        "queue": null_if(fields["qname"], "", "UNKNOWN", "(null)"),
        "node_list": null_if(fields["hostname"], "", "UNKNOWN", "(null)"),
        "state": _states(failed, status, started, at_time_limit, peak >= memory),
        "scheduler_state": pc.coalesce(task_name, _integers_as_text(failed)),
        "submit_time": submit,
        "start_time": start,
        "finish_time": finish,
        "run_seconds": np.where(is_part | np.isnan(wallclock) | ~started, finish - start, wallclock),
        "num_cores": slots,
        "num_hosts": np.where(on_one_host, 1, np.nan),
        "max_mem_gb": memory,
        "peak_mem_gb": peak,
        "exit_status": np.where(started & ~is_part, status, np.nan),
        "exit_signal": np.where(
            np.isin(failed, _KILLED) & (status > 128) & (status < 193), status - 128, np.nan
        ),
        "reservation_id": _integers_as_text(positive(values["arid"])),
        "source_line": lines,
    }
    keep_jobs_where(batch, columns, wanted & ~timeless)


def keep_job_logs(batch: Batch, fields: Fields, lines: np.ndarray) -> None:
    """Keeps the `job_log` records that can describe a job which no accounting record covers."""
    # A job that ends normally is also logged as deleted, by the scheduler.
    is_useful = (
        flags(pc.is_in(fields["event"], LOGGED_EVENTS))
        & ~flags(pc.equal(fields["user"], "scheduler"))
        & flags(_text(fields["pe_taskid"]).is_null())
    )
    batch.skip(ROUTINE_EVENT, int((~is_useful).sum()))
    fields, lines = {name: column.filter(is_useful) for name, column in fields.items()}, lines[is_useful]
    values = {
        name: numbers(fields[name]) for name in ("job_number", "task_number", "submission_time", "time")
    }
    wanted = _readable(batch, fields, values, lines)
    time = epoch_seconds(values["time"])
    columns = {
        **_identity(fields, values),
        "event": fields["event"],
        "event_time": time,
        "state": "unknown",
        "submit_time": epoch_seconds(values["submission_time"]),
        "start_time": np.where(flags(pc.equal(fields["event"], "sent")), time, np.nan),
        "source_line": lines,
    }
    keep_jobs_where(batch, columns, wanted)


def _readable(batch: Batch, fields: Fields, values: dict[str, np.ndarray], lines: np.ndarray) -> np.ndarray:
    """Rejects the records in which one of these is no number, as after a stray delimiter."""
    good = np.ones(len(lines), bool)
    for name, column in values.items():
        bad = np.isnan(column) & flags(fields[name].is_valid())
        if name == "job_number":
            bad = ~((column > 0) & (column < 2**53) & (column % 1 == 0))
        for row in np.flatnonzero(bad & good):
            batch.reject(lines[row], f"{name} is {str(fields[name][row].as_py())[:40]!r}, not a number")
        good &= ~bad
    return good


def _identity(fields: Fields, values: dict[str, np.ndarray]) -> dict[str, Any]:
    named = {column: _text(fields[name]) for name, column in _OWNERSHIP.items()}
    job = {"job_id": _integers_as_text(values["job_number"]), "task_id": positive(values["task_number"])}
    return {**job, **named, "account": named["project"]}


def _requests(category: pa.Array, slots: np.ndarray, gpu_resource: str | None) -> dict[str, pa.Array]:
    distinct = category.dictionary_encode()
    # The access lists in front say who asked, not what for.
    asked = pc.replace_substring_regex(distinct.dictionary, r"^(-[Uu] \S+ ?)+", "")
    hard = pc.list_element(pc.split_pattern(asked, "-soft ", max_splits=1), 0)
    lists = pc.fill_null(pc.struct_field(pc.extract_regex(hard, _LISTS), 0), "").dictionary_encode()
    texts, codes = lists.dictionary.to_pylist(), lists.indices.take(distinct.indices).to_numpy()
    # Without scopes two slots stand for any greater number, which leaves far fewer requests to parse.
    is_scoped = flags(pc.match_substring_regex(lists.dictionary, "-scope (master|slave)"))[codes]
    counts = np.clip(np.nan_to_num(slots), 1, np.where(is_scoped, 2**31, 2)).astype(np.int64)
    examples, kinds = distinct_rows([codes, counts], len(codes))
    parsed = [request(texts[codes[row]], int(counts[row]), gpu_resource) for row in examples]
    columns = pa.array(parsed, _REQUEST_TYPE).take(kinds).flatten()
    named = dict(zip(Request._fields, columns, strict=True))
    named["memory_gb"] = pa.array(numbers(named["memory_gb"]) * (slots / counts))
    return named | {"resource_request": _text(asked).take(distinct.indices)}


def _states(
    failed: np.ndarray, status: np.ndarray, started: np.ndarray, at_time_limit: np.ndarray, full: np.ndarray
) -> pa.Array:
    # 37 is any limit that the master enforced. Sun's releases write 100, as for qdel, at a limit too.
    return _first_true(
        {
            "requeued": np.isin(failed, _RESCHEDULED),
            "timeout": (failed == 44) | (np.isin(failed, (37, 100)) & at_time_limit),
            "out_of_memory": (failed == 46) | ((failed == 37) & full),
            "cancelled": (failed == 100) & (status == 137),
            "completed": (failed == 0) & (status == 0) & started,
            "failed": (failed > 0) | (np.abs(status) > 0),
            "unknown": np.ones(len(failed), bool),
        }
    )


def _first_true(cases: dict[str, np.ndarray]) -> pa.Array:
    return pa.array([*cases, None]).take(np.select(list(cases.values()), range(len(cases)), len(cases)))


def _text(column: pa.Array) -> pa.Array:
    return null_if(column, "", "NONE")


def _matches(column: pa.Array, pattern: str) -> np.ndarray:
    distinct = column.dictionary_encode()
    return flags(pc.match_substring_regex(distinct.dictionary, pattern).take(distinct.indices))


def _integers_as_text(values: np.ndarray) -> pa.Array:
    known = np.abs(values) < 2**53
    return pa.array(np.where(known, values, 0).astype(np.int64), mask=~known).cast(pa.string())
