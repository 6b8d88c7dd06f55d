"""Job records from text columns under sacct's names."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, first_known, flags, null_if, numbers, numbers_by_distinct
from corehours.core.notations.host_lists import host_count
from corehours.readers.base import Batch, Source
from corehours.readers.row_checks import keep_jobs_where, reject_faulty
from corehours.readers.slurm import quantities
from corehours.readers.slurm.fields import Fields
from corehours.readers.slurm.quantities import count, tres
from corehours.readers.slurm.timing import Timing, timing

STEP = "job step"
OTHER_CLUSTER = "another cluster"
SEVERAL_CLUSTERS = "the file holds several clusters, all counted as this one; set slurm_cluster to keep one"
_ID = r"^(?P<job>\d+(?:\+\d+)?)(?:_(?P<task>\d+)|_\[(?P<range>[^\]%]*).*)?$"


def missing_columns(names: Collection[str]) -> list[str]:
    """Lists the columns that must be added before a run can be built from these."""

    def has(*wanted: str) -> bool:
        return any(name in names for name in wanted)

    has_cores = has("ncpus", "alloccpus", "alloctres", "reqcpus", "reqtres")
    has_cputime = has("cputime", "cputimeraw")
    has_length = has("elapsed", "elapsedraw") or (has_cores and has_cputime)
    missing = [] if has("jobid", "jobidraw") else ["JobID"]
    if not (has("start") and has("end")) and not (has("start", "end") and has_length):
        missing += [name for name in ("Start", "End") if not has(name.lower())]
    return missing if has_cores or has_cputime else [*missing, "NCPUS"]


def add_jobs(
    table: pa.Table, source: Source, state: dict[str, Any], batch: Batch, authority: int | None = None
) -> None:
    """Keeps, skips or rejects every row. A job's steps must follow it. The column `line` numbers the rows."""
    rows = Fields(table, batch)
    is_step = flags(pc.match_substring(rows.raw("jobid", "jobidraw"), "."))
    is_own = ~is_step & of_this_cluster(rows, source.settings.slurm_cluster, state)
    batch.skip(STEP, is_step.sum())
    batch.skip(OTHER_CLUSTER, (~is_step & ~is_own).sum())
    if is_step.all():
        rows.warn("these rows are job steps with no job above them", is_step)
    if not is_own.any():
        return
    jobs = Fields(table if is_own.all() else table.filter(is_own), batch)
    written_state = jobs.text("state")
    states = pc.fill_null(by_distinct(written_state, quantities.state_of, pa.string()), "unknown")
    is_new = flags(pc.equal(states, "unknown")) & flags(written_state.is_valid())
    jobs.warn("a job state is not known; scheduler_state holds it", is_new)
    allocated, requested = jobs.parts("alloctres", tres), jobs.parts("reqtres", tres)
    cores = first_known(allocated["cores"], jobs.number("ncpus", count), jobs.number("alloccpus", count))
    core_seconds = first_known(jobs.seconds("cputimeraw"), jobs.seconds("cputime"))
    asked_cores = first_known(requested["cores"], jobs.number("reqcpus", count))
    elapsed = first_known(
        jobs.seconds("elapsedraw"), jobs.seconds("elapsed"), _ratio(core_seconds, cores), jobs.unknown
    )
    if not jobs.has("elapsed", "elapsedraw") and not (jobs.has("start") and jobs.has("end")):
        elapsed = first_known(elapsed, _ratio(core_seconds, asked_cores))
    when = timing(jobs, states, elapsed, source.timezone)
    cores = first_known(cores, np.round(_ratio(core_seconds, when.elapsed)))
    jobs.warn(
        "allocated CPUs are not given, so requested ones were counted; add AllocTRES to the columns",
        when.started & np.isnan(cores) & ~np.isnan(asked_cores),
    )
    identity = _identity(jobs)
    columns = {
        **identity,
        **_labels(jobs),
        **_times(jobs, when),
        **_resources(jobs, when.started, _held(when.started, cores, asked_cores), allocated, requested),
        **_usage(rows, is_step, is_own, when),
        "state": when.state,
        "scheduler_state": written_state,
        "authority": authority,
        "source_line": jobs.lines,
    }
    no_id = ~flags(identity["job_id"].is_valid())
    faults = {"the job id is cut short or damaged; sacct -P prints it whole": no_id, **when.faults}
    keep_jobs_where(batch, columns, reject_faulty(batch, faults, jobs.lines))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def of_this_cluster(rows: Fields, wanted: str | None, state: dict[str, Any]) -> np.ndarray:
    names = pc.utf8_lower(rows.text("cluster"))
    if wanted:
        return ~flags(pc.not_equal(names, wanted.lower()))

    if names.null_count < len(names):
        first = state.setdefault("cluster", names.drop_null()[0].as_py())
        rows.warn(SEVERAL_CLUSTERS, flags(pc.not_equal(names, first)))
    return np.ones(len(names), bool)


def _identity(jobs: Fields) -> dict[str, Any]:
    ids = jobs.raw("jobid", "jobidraw")
    if (is_plain := flags(pc.ascii_is_decimal(ids))).all():
        return {"job_id": ids}
    places = np.cumsum(~is_plain) - 1
    parts = pc.extract_regex(ids.filter(~is_plain), _ID).flatten()
    job, task, tasks = (null_if(part, "").take(pa.array(places, mask=is_plain)) for part in parts)
    return {"job_id": pc.if_else(is_plain, ids, job), "task_id": numbers(task), "task_range": tasks}


def _labels(jobs: Fields) -> dict[str, Any]:
    for name in ("user", "account", "partition"):
        is_cut = flags(pc.ends_with(jobs.raw(name), "+"))
        jobs.warn(f"a value of {name} is cut short; sacct -P prints it whole", is_cut)
    return {
        "user_name": pc.coalesce(jobs.text("user"), jobs.text("uid")),
        "account": jobs.text("account"),
        "queue": jobs.text("partition"),
        "job_name": jobs.text("jobname"),
        "group_name": jobs.text("group"),
        "qos": jobs.text("qos"),
        # A star marks a key that the job got by default.
        "project": null_if(pc.ascii_ltrim(jobs.text("wckey"), "*"), ""),
        "reservation_id": jobs.text("reservationid", "0"),
        "reservation_name": jobs.text("reservation"),
        "resource_request": jobs.text("constraints"),
    }


def _times(jobs: Fields, when: Timing) -> dict[str, Any]:
    has_ended = when.started & ~np.isnan(when.times.finish)
    code = jobs.number("exitcode", lambda text: count(text.partition(":")[0]))
    signal = jobs.number("exitcode", lambda text: count(text.partition(":")[2] or "0"))
    return {
        "submit_time": when.times.submit,
        "eligible_time": when.times.eligible,
        "start_time": when.times.start,
        "finish_time": when.times.finish,
        "time_is_ambiguous": when.times.is_ambiguous,
        "run_seconds": when.elapsed,
        "suspended_seconds": when.suspended,
        "time_limit_seconds": first_known(jobs.seconds("timelimit"), 60 * jobs.seconds("timelimitraw")),
        "exit_status": np.where(has_ended, code, np.nan),
        "exit_signal": np.where(has_ended & (signal > 0), signal, np.nan),
    }


def _held(started: np.ndarray, allocated: np.ndarray, requested: np.ndarray) -> np.ndarray:
    """Takes the allocation if the job started, else the request. If that is unknown, it takes the other."""
    return np.where(started, first_known(allocated, requested), first_known(requested, allocated))


def _resources(
    jobs: Fields, started: np.ndarray, cores: np.ndarray, allocated: dict[str, Any], requested: dict[str, Any]
) -> dict[str, Any]:
    nodes = pc.if_else(started, jobs.text("nodelist", "None assigned"), None)
    hosts = first_known(allocated["hosts"], jobs.number("nnodes", count), jobs.number("allocnodes", count))
    if np.isnan(hosts[started]).any():
        hosts = first_known(hosts, numbers_by_distinct(nodes, host_count))
    hosts = _held(started, hosts, first_known(requested["hosts"], jobs.number("reqnodes", count)))
    asked = jobs.parts("reqmem", quantities.memory_request)
    scaled = first_known(asked["per_job"], asked["per_cpu"] * cores, asked["per_node"] * hosts)
    memory = _held(started, scaled, requested["memory_gb"])
    gpus = allocated["gpus"]
    if jobs.has("allocgres"):
        gres = jobs.number("allocgres", quantities.gres_gpus)
        gpus = np.where(started & ~(gpus > 0), first_known(gres, gpus), gpus)
    has_allocation = started & flags(allocated["text"].is_valid())
    listed_licenses = by_distinct(jobs.text("licenses"), quantities.licenses, pa.string())
    return {
        "num_cores": cores,
        "num_hosts": hosts,
        "num_gpus": _held(started, gpus, requested["gpus"]),
        "max_mem_gb": _held(started, allocated["memory_gb"], memory),
        "gpu_model": pc.if_else(has_allocation, allocated["gpu_model"], requested["gpu_model"]),
        "licenses": pc.coalesce(
            pc.if_else(has_allocation, allocated["licenses"], requested["licenses"]), listed_licenses
        ),
        "resources": pc.if_else(started, allocated["text"], None),
        "node_list": nodes,
    }


def _usage(rows: Fields, is_step: np.ndarray, is_own: np.ndarray, when: Timing) -> dict[str, Any]:
    """Gives the measured usage, from the job's row and those of its steps."""
    if not rows.has("maxrss", "tresusageinmax", "totalcpu", "usercpu", "systemcpu"):
        return {}
    positions = np.arange(len(is_step))
    owners = np.maximum.accumulate(np.where(is_step, 0, positions))
    if is_step.any():
        ids = rows.raw("jobid", "jobidraw")
        bases = pc.list_element(pc.split_pattern(ids, ".", max_splits=1), 0)
        is_step = is_step & flags(pc.equal(bases, ids.take(owners)))
    step_owners = owners[is_step]

    def total(values: np.ndarray) -> np.ndarray:
        of_steps = np.bincount(step_owners, np.nan_to_num(values[is_step]), len(values))
        return np.where(values > 0, values, np.where(np.isnan(values) & (of_steps == 0), np.nan, of_steps))

    user, system = total(rows.seconds("usercpu"))[is_own], total(rows.seconds("systemcpu"))[is_own]
    cpu = first_known(total(rows.seconds("totalcpu"))[is_own], user + system)
    # A zero means "not measured" where sacct left the steps out (-X) or they have not ended.
    has_steps = np.bincount(step_owners, minlength=len(positions))[is_own] > 0
    is_measured = when.started & ((first_known(cpu, user) > 0) | (has_steps & ~np.isnan(when.times.finish)))
    if rows.has("maxrss"):
        peaks = rows.gigabytes("maxrss")
    else:
        peaks = rows.number("tresusageinmax", _peak_of_usage).copy()
    np.fmax.at(peaks, step_owners, peaks[is_step])
    return {
        "cpu_seconds": np.where(is_measured, cpu, np.nan),
        "ru_utime": np.where(is_measured, user, np.nan),
        "ru_stime": np.where(is_measured, system, np.nan),
        "peak_mem_gb": np.where(peaks > 0, peaks, np.nan)[is_own],
    }


def _peak_of_usage(text: str) -> float:
    size = next((item[4:] for item in text.split(",") if item.startswith("mem=")), "")
    return quantities.gigabytes(size, "") or 0
