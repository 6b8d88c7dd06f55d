"""Turns job ads into records: one for the ad's last run, and fragments for what it says of earlier runs."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.plugins import Batch, by_distinct, first_known
from corehours.readers.htcondor.assemble import EARLIER_RUNS, PREVIOUS_RUN, SLACK, UNSIZED_RUN
from corehours.readers.htcondor.classads import Ads
from corehours.readers.htcondor.holdings import Slots

STATUSES = {
    1: "idle",
    2: "running",
    3: "removed",
    4: "completed",
    5: "held",
    6: "transferring",
    7: "suspended",
}
_RUNNING, _REMOVED, _COMPLETED, _HELD, _TRANSFERRING, _SUSPENDED = 2, 3, 4, 5, 6, 7
# Codes of holds.
_OUT_OF_RESOURCES, _OF_DISK, _TOO_LONG = 34, 104, (46, 47)
# An epoch ad's authority is its run's length, since a shadow that reconnects writes a second one.
_AFTER_THE_RUN, _AFTER_THE_JOB = 10**9, 2 * 10**9
_UNKNOWN = "is an expression or absent, and the ad has no provisioned size, so the run's {} are unknown"
_NO_SERVER = (
    "the ad has no GlobalJobId, so jobs of several access points cannot be told apart. Include GlobalJobId "
    "when you export the history"
)
_NO_GROUP = "the accounting group is an expression, so the job has no account. Check the job's AcctGroup"


def _positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)


class JobRecords:
    def __init__(self, ads: Ads, taken: float | None) -> None:
        """`taken` dates running jobs that have no ServerTime."""
        self._ads, self._slots = ads, Slots(ads)
        self._status, self._submit = ads.number("jobstatus"), ads.number("qdate")
        first, current = _positive(ads.number("jobstartdate")), _positive(ads.number("jobcurrentstartdate"))
        completed, written = _positive(ads.number("completiondate")), _positive(ads.number("epochwritedate"))
        self._vacated = ads.number("lastvacatetime")
        wall, last = ads.number("remotewallclocktime"), ads.number("lastremotewallclocktime")
        entered = _positive(ads.number("enteredcurrentstatus"))
        self._start = start = first_known(current, first, first_known(completed, entered) - _positive(wall))
        self._has_run, self._is_epoch = ~np.isnan(start), ~np.isnan(written)
        self._start_is_guessed = self._has_run & np.isnan(current)
        # A job that is being held or removed keeps its slot until its shadow has gone.
        has_shadow = ads.has("shadowbday") & ads.has("servertime") & (self._status != _COMPLETED)
        is_active = np.isin(self._status, (_RUNNING, _TRANSFERRING, _SUSPENDED)) | has_shadow
        self._is_running = is_active & self._has_run & ~self._is_epoch
        # The access point adds a run to the job's totals only after its epoch ad is written.
        self._is_booked = ~self._is_running & ~self._is_epoch
        self._has_left = self._is_booked & np.isin(self._status, (_REMOVED, _COMPLETED))

        booked, self._end_is_guessed = self._ended_run(first, completed, entered)
        seen = np.full(len(ads), taken) if taken else ads.number("lastjobleaserenewal")
        so_far = np.fmax(first_known(ads.number("servertime"), seen) - start, 0)
        seconds = np.select([self._is_epoch, self._is_running], [written - start, so_far], booked)
        self._seconds = np.where(self._has_run, seconds, np.nan)
        ending = np.where(self._has_left, first_known(completed, entered), np.nan)
        self._finish = np.select([self._is_running, self._has_run], [np.nan, start + seconds], ending)
        # A restarted access point books the run so far, and starts a new shadow for the rest.
        before_restart = ads.number("shadowbday") - start
        before_restart = np.where(before_restart > SLACK, before_restart, 0)
        self._booked = np.fmin(np.where(self._is_booked, booked, before_restart), wall)
        self._earlier = np.fmax(wall - self._booked, 0)
        self._first = first_known(first, np.fmax(start - self._earlier, self._submit))
        self._last_booked = last

    def _ended_run(
        self, first: np.ndarray, completed: np.ndarray, entered: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The seconds of a last run that is in the job's totals, and where they are a guess."""
        ads, start, wall = self._ads, self._start, self._ads.number("remotewallclocktime")

        def until(end: np.ndarray) -> np.ndarray:
            return np.where(end >= start, end - start, np.nan)

        stopped = np.isin(ads.number("lastjobstatus"), (_RUNNING, _TRANSFERRING, _SUSPENDED))
        elapsed = first_known(
            until(completed),
            _positive(until(self._vacated)),
            np.where(stopped, until(entered), np.nan),
        )
        is_only = (first >= start) | self._start_is_guessed
        stated = first_known(np.where(is_only, wall, np.nan), ads.number("lastremotewallclocktime"))
        # Older releases do not state it, and a job may be removed long after its run.
        guess = first_known(until(ads.number("lastjobleaserenewal")), until(entered))
        guess = np.fmax(guess, wall - (start - first))
        seconds = first_known(stated, np.fmin(first_known(elapsed, guess), wall))
        # The access point's figures lack some or all of the time before its restart.
        has_reconnected = (ads.number("numjobreconnects") > 0) & (elapsed > seconds + SLACK)
        is_guessed = self._is_booked & self._has_run & np.isnan(stated) & np.isnan(elapsed)
        return np.where(has_reconnected, elapsed, seconds), is_guessed

    def add_to(self, batch: Batch) -> None:
        ads = self._ads
        is_untimed = self._has_run & np.isnan(self._seconds)
        for line in ads.lines[is_untimed]:
            batch.reject(line, "the job ran, but the ad has neither RemoteWallClockTime nor an end")
        job, run = self._job(), self._last_run()
        _keep(batch, job | run, ~is_untimed)
        has_earlier = (self._first < self._start) & ~is_untimed
        if has_earlier.any():
            sizes, core_seconds = self._slots.of_earlier_runs(self._earlier, self._booked)
            earlier = job | sizes._asdict() | {name: run[name] for name in ("amounts", "authority")}
            earlier |= {"state": "requeued", "event_time": self._start}
            _keep(batch, earlier | self._earlier_runs(core_seconds), has_earlier, records=0)
            previous = self._previous_run()
            is_placed = (previous["start_time"] > self._first) & (previous["start_time"] < self._start)
            _keep(batch, earlier | previous, has_earlier & is_placed, records=0)
        has_expression = _is_expression(ads, "acctgroup") | _is_expression(ads, "accountinggroup")
        doubts = {
            f"RequestCpus {_UNKNOWN.format('cores')}": self._has_run & np.isnan(run["num_cores"]),
            f"RequestGPUs {_UNKNOWN.format('GPUs')}": self._has_run & np.isnan(run["num_gpus"]),
            _NO_SERVER: _is_null(job["scheduler_server"]),
            _NO_GROUP: _is_null(job["account"]) & has_expression,
        }
        for message, where in doubts.items():
            if where.any():
                batch.warn(message, ads.lines[where][0], where.sum())
        _warn_of_spellings(job["account"], ads, batch)

    def _job(self) -> dict[str, Any]:
        ads = self._ads
        owner = pc.coalesce(ads.text("owner"), pc.replace_substring_regex(ads.text("user"), "@[^@]*$", ""))
        names = (ads.text("accountinggroup"), ads.text("acctgroup"), ads.text("acctgroupuser"), owner)
        program = pc.replace_substring_regex(ads.text("cmd"), r"^.*[/\\]", "")
        return {
            "job_id": pa.array(ads.number("clusterid").astype(np.int64)).cast(pa.string()),
            "task_id": ads.number("procid"),
            "scheduler_server": pc.utf8_lower(pc.replace_substring_regex(ads.text("globaljobid"), "#.*", "")),
            "user_name": owner,
            "account": by_distinct(
                pc.binary_join_element_wise(*(name.fill_null("") for name in names), "\0"),
                lambda joined: accounting_group(*joined.split("\0")[:4]),
                pa.string(),
            ),
            "project": ads.text("projectname"),
            "job_name": pc.coalesce(ads.text("jobbatchname"), ads.text("jobdescription"), program),
            "submit_time": self._submit,
            "time_limit_seconds": _positive(
                np.fmin(ads.number("allowedjobduration"), ads.number("allowedexecuteduration"))
            ),
            "source_line": ads.lines,
        }

    def _last_run(self) -> dict[str, Any]:
        ads, slots, sizes = self._ads, self._slots, self._slots.held()
        machines = pc.if_else(self._has_run, slots.machines(), None)
        hosts = pc.count_substring(machines, ",").to_numpy(zero_copy_only=False) + 1.0
        in_slot = self._has_run & (slots.count > 0)

        def measured(values: np.ndarray) -> np.ndarray:
            return np.where(in_slot, values, np.nan)

        resident = first_known(ads.number("residentsetsize_raw"), ads.number("residentsetsize")) / 1024
        suspended = ads.number("cumulativesuspensiontime")
        is_own_suspension = ~self._is_running & ((suspended == 0) | (self._first >= self._start))
        is_unsized = in_slot & slots.is_parallel & ~ads.has("cpusprovisioned")
        is_guessed = self._start_is_guessed | self._end_is_guessed
        return {
            **sizes._asdict(),
            **self._outcome(),
            "start_time": self._start,
            "finish_time": self._finish,
            "run_seconds": self._seconds,
            "suspended_seconds": measured(np.where(is_own_suspension, suspended, np.nan)),
            "usage_is_estimate": (in_slot & (slots.has_only_request | slots.may_differ)) | is_guessed,
            "queue": pc.if_else(self._is_booked, ads.text("lastremotepool"), ads.text("remotepool")),
            "num_tasks": np.where(slots.count > 1, slots.count, np.nan),
            "node_list": machines,
            "num_hosts": first_known(hosts, np.where(slots.count > 1, np.nan, slots.count)),
            "amounts": slots.amounts(),
            "requested_resources": slots.request(),
            # These are 0 from the submission on, until something is measured.
            "cpu_seconds": measured(_positive(self._cpu_seconds("remote"))),
            "peak_mem_gb": measured(_positive(first_known(ads.number("memoryusage"), resident)) / 1024),
            "peak_mem_basis": pc.if_else(slots.count > 1, "one_task", None),
            "gpu_efficiency": measured(
                np.minimum(ads.number("gpusaverageusage") / _positive(sizes.num_gpus), 1)
            ),
            "gpu_peak_mem_gb": measured(_positive(ads.number("gpusmemoryusage")) / 1024),
            "event": pc.if_else(is_unsized, UNSIZED_RUN, None),
            "authority": np.select(
                [self._has_left, self._is_booked],
                [_AFTER_THE_JOB, _AFTER_THE_RUN],
                np.nan_to_num(self._seconds),
            ),
        }

    def _cpu_seconds(self, prefix: str) -> np.ndarray:
        return self._ads.number(f"{prefix}usercpu") + np.nan_to_num(self._ads.number(f"{prefix}syscpu"))

    def _outcome(self) -> dict[str, Any]:
        """Exit codes, signals and holds linger from earlier runs, so each is read only where it applies."""
        ads, status = self._ads, self._status
        by_signal, code = ads.is_true("exitbysignal"), ads.number("exitcode")
        is_earlier_vacate = (self._vacated == self._start) & (self._first < self._start) & (self._seconds > 1)
        was_vacated = (self._vacated >= self._start) & ~is_earlier_vacate
        has_exited = self._has_left & (status == _COMPLETED)
        has_exited |= self._is_epoch & ~was_vacated & (by_signal | ~np.isnan(code))
        hold = first_known(ads.number("holdreasoncode"), ads.number("lastholdreasoncode"))
        detail = first_known(ads.number("holdreasonsubcode"), ads.number("lastholdreasonsubcode"))
        is_removed = self._has_left & (status == _REMOVED)
        ended_held = is_removed & self._has_run & (ads.number("lastjobstatus") == _HELD)
        states = {
            "suspended": self._is_running & (status == _SUSPENDED),
            "running": self._is_running,
            "failed": has_exited & (by_signal | (np.nan_to_num(code) != 0)),
            "completed": has_exited,
            "out_of_memory": ended_held & (hold == _OUT_OF_RESOURCES) & (detail != _OF_DISK),
            "timeout": ended_held & np.isin(hold, _TOO_LONG),
            "cancelled": is_removed,
            "requeued": self._has_run,
            "pending": np.ones(len(ads), bool),
        }
        words = pa.array(list(STATUSES.values())).take(status.astype(int) - 1)
        return {
            "state": pa.array(list(states)).take(np.argmax(list(states.values()), axis=0)),
            "scheduler_state": pc.if_else(self._is_epoch, None, words),
            "exit_status": np.where(has_exited & ~by_signal, code, np.nan),
            "exit_signal": np.where(has_exited & by_signal, ads.number("exitsignal"), np.nan),
        }

    def _earlier_runs(self, core_seconds: np.ndarray) -> dict[str, Any]:
        return {
            "event": EARLIER_RUNS,
            "start_time": self._first,
            "run_seconds": self._earlier,
            "cpu_seconds": np.maximum(self._cpu_seconds("cumulativeremote") - self._cpu_seconds("remote"), 0),
            # A record has no column for core time.
            "resources": pa.array(core_seconds, from_pandas=True).cast(pa.string()),
        }

    def _previous_run(self) -> dict[str, Any]:
        start = self._ads.number("joblaststartdate")
        finish = np.where(self._is_booked, self._vacated, start + self._last_booked)
        finish = np.where((finish >= start) & (finish <= self._start), finish, np.nan)
        return {"event": PREVIOUS_RUN, "start_time": start, "finish_time": finish}


def _keep(batch: Batch, columns: dict[str, Any], chosen: np.ndarray, records: int | None = None) -> None:
    def of_chosen(values: Any) -> Any:
        if isinstance(values, np.ndarray):
            return values[chosen]
        return values.filter(chosen) if isinstance(values, pa.Array) else values

    batch.keep("job_records", {name: of_chosen(values) for name, values in columns.items()}, records)


def _is_null(values: pa.Array) -> np.ndarray:
    return values.is_null().to_numpy(zero_copy_only=False)


def _is_expression(ads: Ads, name: str) -> np.ndarray:
    return pc.invert(pc.starts_with(ads.raw(name), '"')).fill_null(False).to_numpy(zero_copy_only=False)


def _warn_of_spellings(accounts: pa.Array, ads: Ads, batch: Batch) -> None:
    spellings: dict[str, str] = {}
    for account in accounts.drop_null().unique().to_pylist():
        if (other := spellings.setdefault(account.lower(), account)) != account:
            message = (
                f"HTCondor treats {other} and {account} as one group, but corehours counts them as two "
                "accounts. To join them, add an alias"
            )
            batch.warn(message, ads.lines[pc.index(accounts, account).as_py()])


def accounting_group(submitter: str, group: str, user: str, owner: str) -> str | None:
    """The negotiator goes by AccountingGroup, which is the group, a dot and the user. Both may have dots."""
    if submitter.lower() in ("", group.lower()):
        return group or None
    # A transform may have moved the job to a subgroup, and left AcctGroup as the user wrote it.
    if user and submitter.endswith(f".{user}"):
        return submitter.removesuffix(f".{user}")
    if group and submitter.lower().startswith(f"{group}.".lower()):
        return group
    submitter = submitter.partition("@")[0]
    for name in filter(None, (user.partition("@")[0], owner)):
        if f".{submitter}".endswith(f".{name}"):
            return submitter[: -len(name) - 1] or None
    return submitter.rpartition(".")[0] or submitter or None
