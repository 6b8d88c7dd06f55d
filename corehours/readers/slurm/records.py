"""Job records from text columns under sacct's names."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import (
    by_distinct,
    first_known,
    flags,
    null_if,
    numbers,
    numbers_by_distinct,
    positive,
)
from corehours.core.notations.host_lists import host_count
from corehours.readers.base import Batch, Source
from corehours.readers.row_checks import keep_jobs_where, reject_faulty
from corehours.readers.slurm import quantities
from corehours.readers.slurm.energy import energy_columns
from corehours.readers.slurm.fields import Fields
from corehours.readers.slurm.gres_amounts import job_amounts
from corehours.readers.slurm.jobstats import jobstats_columns
from corehours.readers.slurm.quantities import count, tres
from corehours.readers.slurm.timing import RUNAWAY_CURE, Timing, timing
from corehours.readers.slurm.usage import JobSteps, gpu_peaks, measured_usage

STEP = "job step"
OTHER_CLUSTER = "another cluster"
SEVERAL_CLUSTERS = (
    "the file holds several clusters, and all their jobs were counted for this one. To keep only one of "
    "them, set slurm_cluster for the cluster in corehours.toml"
)
_RESERVATION_COLUMNS = {"reservationid": "id", "reservation": "name"}
_MOST_DESCRIBED = 100
# OverTimeLimit may let a job run on, but seldom for this long.
_OVERRUN_SECONDS = 86400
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
    ids = rows.raw("jobid", "jobidraw")
    is_step = flags(pc.match_substring(ids, "."))
    if is_step.any():
        # A long list of waiting tasks ends in three dots.
        is_step = is_step & ~flags(pc.match_substring(ids, "["))
    is_own = ~is_step & of_this_cluster(rows, source.settings.slurm_cluster, state)
    batch.skip(STEP, is_step.sum())
    batch.skip(OTHER_CLUSTER, (~is_step & ~is_own).sum())
    if is_step.all():
        rows.warn(
            "these rows are job steps with no job above them. Dump the period again with the jobs' own rows",
            is_step,
        )
    if not is_own.any():
        return
    jobs = Fields(table if is_own.all() else table.filter(is_own), batch)
    steps = JobSteps(rows, is_step, is_own)
    columns_of_reservations = [kind for name, kind in _RESERVATION_COLUMNS.items() if jobs.has(name)]
    describe_dump(jobs, [*columns_of_reservations, "none"][0], state)
    written_state = jobs.text("state")
    states = pc.fill_null(by_distinct(written_state, quantities.state_of, pa.string()), "unknown")
    is_new = flags(pc.equal(states, "unknown")) & flags(written_state.is_valid())
    jobs.warn(
        "a job has a state that corehours does not know, so its state is `unknown`. Slurm's own word "
        "is kept in the column scheduler_state. No action is needed",
        is_new,
    )
    allocated, requested = jobs.parts("alloctres", tres), jobs.parts("reqtres", tres)
    # A job has at least one CPU and one host. Slurm prints 0 where its database lacks the count.
    printed_cores = allocated["cores"], jobs.number("ncpus", count), jobs.number("alloccpus", count)
    cores = first_known(*map(positive, printed_cores))
    core_seconds = first_known(jobs.seconds("cputimeraw"), jobs.seconds("cputime"))
    asked_cores = first_known(positive(requested["cores"]), positive(jobs.number("reqcpus", count)))
    elapsed = first_known(
        jobs.seconds("elapsedraw"), jobs.seconds("elapsed"), _ratio(core_seconds, cores), jobs.unknown
    )
    if not jobs.has("elapsed", "elapsedraw") and not (jobs.has("start") and jobs.has("end")):
        elapsed = first_known(elapsed, _ratio(core_seconds, asked_cores))
    when = timing(jobs, states, elapsed, source.timezone)
    cores = first_known(cores, positive(np.round(_ratio(core_seconds, when.elapsed))))
    if (
        is_lost := when.started
        & np.isnan(cores)
        & ((first_known(*printed_cores) == 0) | np.isnan(asked_cores))
    ).any():
        cores = np.where(is_lost, np.fmax(steps.largest(steps.cores()), asked_cores), cores)
        cause = "Slurm's database has no CPUs for a job that ran"
        jobs.warn(
            f"{cause}, so the CPUs of its steps or its request were counted. No action is needed",
            is_lost & ~np.isnan(cores),
        )
        jobs.warn(
            f"{cause}, so they are unknown. Dump the period again with ReqCPUS and with the job steps "
            "(without -X)",
            is_lost & np.isnan(cores),
        )
    jobs.warn(
        "the dump does not give the allocated CPUs, so the requested CPUs were counted. Add AllocTRES "
        "to sacct's --format",
        when.started & np.isnan(cores) & ~np.isnan(asked_cores),
    )
    identity = _identity(jobs)
    resources = _resources(jobs, when.started, _held(when.started, cores, asked_cores), allocated, requested)
    columns = {
        **identity,
        **_labels(jobs),
        **_times(jobs, when),
        **resources,
        **measured_usage(steps, jobs, when, resources["max_mem_gb"]),
        **_gpu_usage_and_jobstats(steps, jobs, when, resources["num_gpus"]),
        **energy_columns(steps, jobs, when),
        "state": when.state,
        "scheduler_state": written_state,
        "authority": authority,
        "source_line": jobs.lines,
    }
    no_id = ~flags(identity["job_id"].is_valid())
    faults = {
        "the job id is cut short or damaged. Run sacct with -P, which prints it in full": no_id,
        **when.faults,
    }
    keep_jobs_where(batch, columns, reject_faulty(batch, faults, jobs.lines))


def _gpu_usage_and_jobstats(steps: JobSteps, jobs: Fields, when: Timing, gpus: np.ndarray) -> dict[str, Any]:
    peaks, jobstats = gpu_peaks(steps, when, gpus), jobstats_columns(jobs, when)
    if peaks and jobstats:
        jobstats["gpu_peak_mem_gb"] = first_known(jobstats["gpu_peak_mem_gb"], peaks["gpu_peak_mem_gb"])
    return peaks | jobstats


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


def describe_dump(rows: Fields, reservation_column: str | None, state: dict[str, Any]) -> None:
    """Adds to `dump_records` what these rows show and the file's earlier ones did not."""
    names, described = pc.utf8_lower(rows.text("cluster")), state.setdefault("described", [])
    for name in names.unique().to_pylist():
        if [name, reservation_column] not in described and len(described) < _MOST_DESCRIBED:
            described.append([name, reservation_column])
            first = flags(pc.is_in(names, pa.array([name], pa.string()))).argmax()
            row = {"scheduler_cluster": [name], "reservation_column": [reservation_column]}
            rows.batch.keep("dump_records", row | {"source_line": [rows.lines[first]]}, records=0)


def _identity(jobs: Fields) -> dict[str, Any]:
    ids = jobs.raw("jobid", "jobidraw")
    if (is_plain := flags(pc.ascii_is_decimal(ids))).all():
        return {"job_id": ids}
    places = np.cumsum(~is_plain) - 1
    parts = pc.extract_regex(ids.filter(~is_plain), _ID).flatten()
    job, task, tasks = (null_if(part, "").take(pa.array(places, mask=is_plain)) for part in parts)
    # The last number before the dots of a list that was cut short may have lost digits.
    tasks = pc.replace_substring_regex(tasks, r"[\d-]*\.\.\.$", "...")
    return {"job_id": pc.if_else(is_plain, ids, job), "task_id": numbers(task), "task_range": tasks}


def _labels(jobs: Fields) -> dict[str, Any]:
    for name in ("user", "account", "partition"):
        is_cut = flags(pc.ends_with(jobs.raw(name), "+"))
        jobs.warn(f"a value of {name} is cut short. Run sacct with -P, which prints it in full", is_cut)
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
    limit = positive(first_known(jobs.seconds("timelimit"), 60 * jobs.seconds("timelimitraw")))
    jobs.warn(
        "a job counts as running more than a day past its time limit, so Slurm may have lost its end; "
        + RUNAWAY_CURE,
        when.started & ~has_ended & (when.elapsed > limit + _OVERRUN_SECONDS),
    )
    return {
        "submit_time": when.times.submit,
        "eligible_time": when.times.eligible,
        "start_time": when.times.start,
        "finish_time": when.times.finish,
        "time_is_ambiguous": when.times.is_ambiguous,
        "run_seconds": when.elapsed,
        "suspended_seconds": when.suspended,
        "time_limit_seconds": limit,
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
    printed = allocated["hosts"], jobs.number("nnodes", count), jobs.number("allocnodes", count)
    hosts = first_known(*map(positive, printed))
    if np.isnan(hosts[started]).any():
        hosts = first_known(hosts, numbers_by_distinct(nodes, host_count))
    hosts = _held(started, hosts, positive(first_known(requested["hosts"], jobs.number("reqnodes", count))))
    asked = jobs.parts("reqmem", quantities.memory_request)
    scaled = first_known(asked["per_job"], asked["per_cpu"] * cores, asked["per_node"] * hosts)
    memory = _held(started, scaled, requested["memory_gb"])
    return {
        "num_cores": cores,
        "num_hosts": hosts,
        "max_mem_gb": _held(started, allocated["memory_gb"], memory),
        **_gpus(jobs, started, allocated, requested),
        "licenses": _licenses(jobs, started, allocated, requested),
        "resources": pc.if_else(started, allocated["text"], None),
        "requested_resources": requested["text"],
        "node_list": nodes,
    }


def _gpus(
    jobs: Fields, started: np.ndarray, allocated: dict[str, Any], requested: dict[str, Any]
) -> dict[str, Any]:
    """Takes the first list that names any GPU, since the TRES lists do so only if Slurm tracks GPUs."""
    # A list without CPUs has lost its other counts too.
    is_allocated = started & (allocated["cores"] > 0)
    lists = [
        (allocated, started),
        (requested, ~is_allocated),
        (allocated, ~started & np.isnan(requested["gpus"])),
    ]
    counts = [np.where((own["cores"] > 0) | (own["gpus"] > 0), own["gpus"], np.nan) for own, _ in lists]
    for name in filter(jobs.has, ("allocgres", "reqgres")):
        lists.append((own := jobs.parts(name, quantities.gres), started | (name == "reqgres")))
        counts.append(own["gpus"])
    gpus, models = jobs.unknown, pa.nulls(len(started), pa.string())
    has_part, has_others = np.zeros((2, len(started)), bool)
    for (own, applies), amount in zip(lists, counts, strict=True):
        is_taken = applies & ~(gpus > 0) & ~np.isnan(amount)
        gpus = np.where(is_taken, amount, gpus)
        if (is_taken & (amount > 0)).any():
            models = pc.if_else(is_taken, own["gpu_model"], models)
        has_part |= applies & (own["has_gpu_part"] > 0)
        has_others |= applies & (own["has_other_gpus"] > 0)
    has_part &= ~(gpus > 0)
    has_others &= ~(gpus > 0)
    jobs.warn(
        "a job held a GRES that looks like GPUs under another name than gpu. To count it in num_gpus "
        'and charge for it, set kind = "gpu" under [resources.NAME] in corehours.toml',
        has_others & started,
    )
    return {
        "num_gpus": np.where(has_part | has_others, np.nan, gpus),
        "gpu_model": models,
        "amounts": _amounts(lists),
    }


def _amounts(lists: list[tuple[dict[str, Any], np.ndarray]]) -> pa.Array | None:
    texts = [
        pc.if_else(applies, own["gres"], None) for own, applies in lists if own["gres"].is_valid().true_count
    ]
    if not texts:
        return None
    joined = pc.binary_join_element_wise(*texts, " ", null_handling="replace")
    return by_distinct(joined, job_amounts, pa.string())


def _licenses(
    jobs: Fields, started: np.ndarray, allocated: dict[str, Any], requested: dict[str, Any]
) -> pa.Array:
    has_allocation = started & flags(allocated["text"].is_valid())
    tracked = pc.if_else(has_allocation, allocated["licenses"], requested["licenses"])
    if not jobs.has("licenses"):
        return tracked
    # ReqTRES lists every alternative, so only AllocTRES can show which one was granted.
    is_open = flags(pc.match_substring(jobs.raw("licenses"), "|")) & ~(
        has_allocation & flags(tracked.is_valid())
    )
    jobs.warn(
        "a job asked for any one of several licences, and the dump does not say which it got, so none "
        "was counted. Add the licences to AccountingStorageTRES in slurm.conf",
        is_open & started,
    )
    listed = by_distinct(jobs.text("licenses"), quantities.licenses, pa.string())
    both = pc.binary_join_element_wise(tracked, listed, " ", null_handling="replace")
    return pc.if_else(is_open, None, by_distinct(both, quantities.with_untracked_licenses, pa.string()))
