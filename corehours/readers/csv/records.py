"""The job CSV's columns as job records, with the contract's defaults and warnings."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, flags
from corehours.readers.csv import CONTRACT, is_exported
from corehours.readers.csv.values import Values
from corehours.readers.meters import METERS, metered
from corehours.readers.times import settle_job_times
from corehours.schemas import contract

_RECORD = contract("job_records")
_STATES = list(_RECORD.field("state").enum or ())
_UNFINISHED = [_STATES.index(state) for state in ("pending", "running", "suspended")]
_OTHER_WORDS = {
    "done": "completed",
    "succeeded": "completed",
    "success": "completed",
    "complete": "completed",
    "exit": "failed",
    **dict.fromkeys(("error", "killed", "aborted"), "failed"),
    "oomkilled": "out_of_memory",
    "canceled": "cancelled",
    "pend": "pending",
    "run": "running",
    # AWS Batch's and Flux's words for a job that waits.
    **dict.fromkeys(("queued", "submitted", "runnable", "starting", "depend", "sched"), "pending"),
}
# Spreadsheets drop the seconds of times, and schedulers round.
_SLACK_SECONDS = 60
_MANY_REPEATS = 2
_LICENSE = re.compile(r"(?:[^=]+(?:=\s*\d{1,15}(?:\.\d{1,15})?)?)?")


def job_records(values: Values) -> dict[str, Any]:
    columns: dict[str, Any] = {"source_line": values.rows.lines}
    for field in CONTRACT.fields:
        is_wanted = values.has(field.name) or field.required_column
        if is_wanted and field.name in _RECORD.names and field.type != "datetime":
            is_text = field.type == "string"
            columns[field.name] = values.text(field.name) if is_text else values.number(field.name)
    _add_times(values, columns)
    _drop_impossible_figures(values, columns)
    _add_defaults(values, columns)
    _add_state(values, columns)
    _add_meter(values, columns)
    _drop_unreadable_licenses(values, columns)
    _warn_of_oddities(values, columns)
    return columns


def _given(columns: dict[str, Any], name: str) -> np.ndarray:
    return columns[name] if name in columns else np.full(len(columns["source_line"]), np.nan)


def _add_times(values: Values, columns: dict[str, Any]) -> None:
    submit, eligible, start, finish = (
        values.instants(f"{n}_time") for n in ("submit", "eligible", "start", "finish")
    )
    is_undated = np.isnan(submit[0]) & np.isnan(start[0]) & np.isnan(finish[0])
    values.reject("submit_time, start_time and finish_time are all empty", is_undated)
    run = values.number("run_time")
    run = np.where(_is_in_other_unit(values, run, finish[0] - start[0]), np.nan, run)
    span = run + np.nan_to_num(_given(columns, "suspended_seconds"))
    times = settle_job_times(submit, eligible, start, finish, span)
    default = times.submit + np.nan_to_num(values.number("ineligible_pend_time"))
    takes_default = np.isnan(times.eligible) & ~values.is_unknown("eligible_time")
    takes_default &= ~values.is_unknown("ineligible_pend_time")
    columns.update(
        submit_time=times.submit,
        eligible_time=np.where(takes_default, default, times.eligible),
        start_time=times.start,
        finish_time=times.finish,
        time_is_ambiguous=times.is_ambiguous | (_given(columns, "time_is_ambiguous") == 1),
        run_seconds=run,
        wait_seconds=values.number("wait_time"),
    )


def _is_in_other_unit(values: Values, run: np.ndarray, span: np.ndarray) -> np.ndarray:
    """A spreadsheet may save an hour and a half as 0.0625 or 1:30, which would be read as far less."""
    in_days = (run % 1 > 0) & (np.abs(run * 86400 - span) < 1) & (span >= 2)
    in_minutes = (run > 0) & (np.abs(run * 60 - span) < 60) & (span >= 60)
    if not (suspect := in_days | in_minutes).any() or is_exported(values.rows.header):
        return np.zeros(len(run), bool)
    colons = pc.count_substring(values.text("run_time"), ":").to_numpy(zero_copy_only=False)
    suspect = (in_days & (colons == 0)) | (in_minutes & (colons == 1))
    values.warn(
        "run_time is in days or h:mm, not h:mm:ss, so finish_time minus start_time was used. No action "
        "is needed",
        suspect,
    )
    return suspect


def _is_too_long(columns: dict[str, Any]) -> np.ndarray:
    span = columns["finish_time"] - columns["start_time"]
    # Whole days may be all that a spreadsheet left of the times, and then run_time knows better.
    return columns["run_seconds"] > span + np.where(span % 86400 == 0, 86400, _SLACK_SECONDS)


def _drop_impossible_figures(values: Values, columns: dict[str, Any]) -> None:
    """Programs write 0 where they have no figure. A job that ran had some time, a core and a host."""
    span = (
        columns["finish_time"] - columns["start_time"] - np.nan_to_num(_given(columns, "suspended_seconds"))
    )
    if not is_exported(values.rows.header):
        lacks_time = (columns["run_seconds"] == 0) & (span > _SLACK_SECONDS)
        values.warn(
            "run_time is 0 although the job ran, so finish_time minus start_time was used. Check these times",
            lacks_time,
        )
        is_too_long = _is_too_long(columns)
        message = (
            "run_time is longer than finish_time minus start_time, so that difference was used. Check "
            "these times"
        )
        values.warn(message, is_too_long)
        columns["run_seconds"] = np.where(lacks_time | is_too_long, np.fmax(span, 0), columns["run_seconds"])
    run = np.where(np.isnan(columns["run_seconds"]), span, columns["run_seconds"])
    for name in ("num_cores", "num_hosts"):
        is_missing = (columns[name] == 0) & (run > 0) & ~np.isnan(columns["start_time"])
        values.warn(
            f"the job ran, but {name} is 0, so it counts as unknown. Write the real number in the file",
            is_missing,
        )
        columns[name] = np.where(is_missing, np.nan, columns[name])


def _add_defaults(values: Values, columns: dict[str, Any]) -> None:
    def fill(name: str, default: np.ndarray) -> None:
        given = _given(columns, name)
        columns[name] = np.where(np.isnan(given) & ~values.is_unknown(name), default, given)

    # A job that never ran, or whose state says that it did not complete, did not exit with 0.
    may_have_completed = ~np.isnan(columns["start_time"] + columns["finish_time"])
    if "state" in columns:
        states = pc.fill_null(by_distinct(columns["state"], _state_number, pa.int64()), -1).to_numpy()
        may_have_completed &= np.isin(states, [-1, *_UNFINISHED, _STATES.index("completed")])
    fill("exit_status", np.where(may_have_completed, 0, np.nan))
    user, system = _given(columns, "ru_utime"), _given(columns, "ru_stime")
    fill("cpu_seconds", np.where(values.is_unknown("ru_stime"), np.nan, user + np.nan_to_num(system)))
    if "project" in columns:
        default = pc.if_else(values.is_unknown("account"), None, columns["project"])
        columns["account"] = pc.coalesce(columns["account"], default) if "account" in columns else default


def _add_meter(values: Values, columns: dict[str, Any]) -> None:
    if "metered_kwh" in columns:
        kwh = columns["metered_kwh"]
        meters = pc.utf8_lower(columns.get("energy_meter", pa.nulls(len(kwh), pa.string()))).fill_null("job")
        is_known = flags(pc.is_in(meters, pa.array(METERS)))
        values.warn(
            f"energy_meter is not one of {', '.join(METERS)}, so the energy was left out. Check the value "
            "in the file",
            ~is_known,
        )
        values.warn(
            "metered_kwh is out of range and was left empty. Check the value in the file",
            flags(pc.less(kwh, 0).fill_null(False)),
        )
        columns |= metered(np.where(is_known, kwh, np.nan), meters)


def _drop_unreadable_licenses(values: Values, columns: dict[str, Any]) -> None:
    """Otherwise `vcs=two` or `vcs=2 verdi=1` would become the name of a licence."""
    if "licenses" in columns and not is_exported(values.rows.header):
        is_list = by_distinct(columns["licenses"], _is_list_of_licenses, pa.bool_())
        is_wrong = ~flags(is_list.fill_null(True))
        values.warn(
            "licenses is not a list such as vcs=2;verdi=1, so it was left out. Check the value in the file",
            is_wrong,
        )
        columns["licenses"] = pc.if_else(is_wrong, None, columns["licenses"])


def _is_list_of_licenses(text: str) -> bool:
    return all(_LICENSE.fullmatch(item.strip()) for item in re.split("[,;\n]", text))


def _state_number(word: str) -> int:
    # Slurm writes "CANCELLED by 1001", and "CANCELLED+" where that does not fit.
    state = word.lower().partition(" by ")[0].strip("+ ").replace(" ", "_")
    state = _OTHER_WORDS.get(state, state)
    return _STATES.index(state) if state in _STATES else -1


def _add_state(values: Values, columns: dict[str, Any]) -> None:
    is_open, is_unstarted = np.isnan(columns["finish_time"]), np.isnan(columns["start_time"])
    status = columns["exit_status"]
    rules = {
        "pending": is_open & is_unstarted,
        "running": is_open,
        "cancelled": is_unstarted,
        "completed": status == 0,
        "unknown": np.isnan(status),
    }
    states = np.select(list(rules.values()), list(map(_STATES.index, rules)), _STATES.index("failed"))
    if (words := columns.get("state")) is not None:
        given = pc.fill_null(by_distinct(words, _state_number, pa.int64()), -1).to_numpy()
        is_usable = (given >= 0) & (is_open | ~np.isin(given, _UNFINISHED))
        message = (
            "state is not a state that corehours knows, or does not fit finish_time, so the state was "
            "worked out from the times and exit_status. docs/reference/tables.md lists the states"
        )
        values.warn(message, ~is_usable & flags(words.is_valid()))
        states = np.where(is_usable, given, states)
        if "scheduler_state" not in values.rows.cells:
            columns["scheduler_state"] = words
    columns["state"] = pa.array(_STATES).take(states)


def _warn_of_oddities(values: Values, columns: dict[str, Any]) -> None:
    cores, hosts, run = columns["num_cores"], columns["num_hosts"], columns["run_seconds"]
    submit, start, finish = columns["submit_time"], columns["start_time"], columns["finish_time"]
    has_started = ~np.isnan(start)
    values.warn(
        "num_cores does not divide by num_hosts. Check that num_cores is the total for the whole job",
        cores % np.where(hosts > 0, hosts, np.nan) > 0,
    )
    values.warn(
        "the job started, but num_cores or num_hosts is 0. Write the real number in the file",
        has_started & ((cores == 0) | (hosts == 0)),
    )
    values.warn("start_time is before submit_time. Check these times and their time zones", start < submit)
    values.warn(
        "run_time is longer than finish_time minus start_time. Check these times",
        run > finish - start + _SLACK_SECONDS,
    )
    values.warn(
        "run_time is given, but with no start_time the job counts as never run. Add its start_time",
        ~has_started & (run > 0),
    )
    is_bare = has_started & np.isnan(finish) & np.isnan(run)
    values.warn(
        "the job has neither finish_time nor run_time, so it counts as running, with no usage yet. If "
        "it has ended, add one of them",
        is_bare,
    )
    is_altered = flags(pc.match_substring_regex(columns["job_id"], r"^(?:\d[.,]\d+E\+\d\d|\d+\.0)$"))
    values.warn(
        "job_id looks like 1.23E+11 or 123.0, as if a spreadsheet saved it as a number. It was kept as "
        "it is. Export the column as text",
        is_altered,
    )


def warn_of_repeats(values: Values, columns: dict[str, Any]) -> None:
    is_repeat, ends_otherwise = _repeated_rows(columns, values.files)
    same = "rows have the same job_id, submit_time and start_time"
    setting = "set count_every_row = true for the cluster"
    is_many = is_repeat.sum() >= max(_MANY_REPEATS, len(is_repeat) / 100)
    if values.is_mapped and (is_many or ends_otherwise.any()):
        message = (
            f"{same} as another row, and do not count. If they are different jobs, map task_id or {setting}"
        )
        values.warn(message, is_repeat)
    else:
        values.warn(
            f"{same} but end at different times, and only one of them counts; if they are tasks of an array, "
            f"add the column task_id or {setting}",
            ends_otherwise,
        )


def _repeated_rows(columns: dict[str, Any], files: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Finished rows that will be merged with another of their file, and those that end at another time."""
    jobs = columns["job_id"].dictionary_encode()
    is_repeat, found = np.zeros((2, len(jobs)), bool)
    if len(jobs.dictionary) < len(jobs):
        numbers = pc.fill_null(jobs.indices, -1).to_numpy()
        rows = np.flatnonzero((np.bincount(numbers + 1)[numbers + 1] > 1) & ~np.isnan(columns["finish_time"]))
        tasks, submit = (np.nan_to_num(_given(columns, n)[rows], nan=-1) for n in ("task_id", "submit_time"))
        start = np.nan_to_num(columns["start_time"][rows], nan=-1)
        keys = np.array([columns["finish_time"][rows], start, submit, tasks, numbers[rows], files[rows]])
        order = np.lexsort(keys)
        is_same = np.diff(keys[:, order]) == 0
        is_repeat[rows[order[1:]]] = is_same[1:].all(axis=0)
        found[rows[order[1:]]] = is_same[1:].all(axis=0) & ~is_same[0]
    return is_repeat, found
