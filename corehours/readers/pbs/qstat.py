"""`qstat -f` and `qstat -fx`, as text or JSON: the jobs that the server still remembers."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, null_if, numbers
from corehours.readers.base import Batch, Chunk, DocumentReader, LineReader, Source
from corehours.readers.commands import report_error
from corehours.readers.jsonstream import FAILED
from corehours.readers.pbs import job_values
from corehours.readers.pbs.attributes import Attributes
from corehours.readers.pbs.commands import ERRORS
from corehours.readers.pbs.history import AMBIGUOUS
from corehours.readers.pbs.listings import (
    is_json_listing,
    json_attributes,
    json_members,
    json_time,
    text_attributes,
)
from corehours.readers.row_checks import keep_jobs_where, reject_faulty, warn_unreadable
from corehours.readers.snapshots import LABEL, Lines, labelled_commands, without_labels
from corehours.readers.times import MONTH_NAMES, possible_instants, settle_job_times, wall_clocks

_OPENING = re.compile(r"Job Id:|### ")
# A user's text may hold "Job Id:" too, but the job's name comes before all such text.
_JOB_WITHIN_A_LINE = re.compile(r"Job Id:(?<=[^\n]Job Id:) *\S+ *\n\s+Job_Name = ")
# PBS prints nothing that is read after the first of these, and Torque nothing after the second.
_LAST_ATTRIBUTE = re.compile(r"\s+(?:project|job_radix) = ")
_JOBS_PER_BATCH = 10_000
# Attributes are renamed to the accounting log's names, and Torque's to those of PBS.
_NAMES = {
    "euser": "user",
    "egroup": "group",
    "Account_Name": "account",
    "Job_Name": "jobname",
    "reserve_ID": "resvID",
    "exit_status": "Exit_status",
    "start_time": "stime",
    "comp_time": "obittime",
    "job_array_request": "array_indices_remaining",
}
_STATES = {
    **dict.fromkeys("QHWTB", "pending"),
    **dict.fromkeys("RE", "running"),
    **dict.fromkeys("SU", "suspended"),
    **dict.fromkeys("FCXM", "ended"),
}
_TERMINATED = 91
_TIME = r"^\w{3} +(?P<month>\w{3}) +(?P<day>\d\d?) (?P<clock>\d\d:\d\d:\d\d) (?P<year>\d{4})$"


class Listed(NamedTuple):
    line: int
    id: str
    attributes: dict[str, str]
    # When the listing was made, if it says.
    taken: float | None


class QstatText(LineReader):
    format = "pbs_qstat"
    scheduler = "pbs"
    version = 5
    errors = ERRORS

    @classmethod
    def recognises(cls, head: str) -> bool:
        if text := without_labels(head).strip():
            first_lines = "\n".join(text.split("\n", 8)[:8])
            return bool(re.search(r"^Job Id: *\d\S*\s*\n\s+\w+ = ", first_lines, re.MULTILINE))
        commands = labelled_commands(head)
        return bool(commands) and all(re.fullmatch(r"qstat( -[fxtw]+)+", c) and "f" in c for c in commands)

    @classmethod
    def recognises_empty(cls, name: str) -> bool:
        return bool(re.match(r"qstat[-_.]+[xt]*f[xt]*(?![a-zA-Z])", PurePath(name).name))

    def boundary(self, data: bytes) -> int:
        return data.rfind(b"\nJob Id:") + 1

    def is_whole(self, last_line: bytes) -> bool:
        return True

    @cached_property
    def _has_empty_lines(self) -> bool:
        """qstat prints an empty line after each job, but a filter may have removed them all."""
        return bool(re.search(r"^[ \t]+\S.*\n\n", self.source.head, re.MULTILINE))

    def parse(self, chunk: Chunk) -> Batch:
        batch, listed = Batch(), []
        for lines, is_cut in self._blocks(chunk, batch):
            (line, first), *rest = lines
            if not first.startswith("Job Id:"):
                label = LABEL.match(first)
                if label:
                    self.state["taken"] = int(label[1])
                    batch.vouch_for(None if rest else int(label[1]))
                if rest or not label:
                    batch.add_rejected(
                        line, "these lines belong to no job: no line `Job Id:` is above them", ""
                    )
            elif is_cut and not any(_LAST_ATTRIBUTE.match(text) for _, text in rest[:-1]):
                batch.add_rejected(line, "the job's listing is cut short", first)
            else:
                attributes = text_attributes(rest[:-1] if is_cut else rest, self.source.limits.max_fields)
                listed.append(
                    Listed(line, first.removeprefix("Job Id:").strip(), attributes, self.state.get("taken"))
                )
        _keep_jobs(listed, self.source, batch)
        return batch

    def _blocks(self, chunk: Chunk, batch: Batch) -> Iterator[tuple[Lines, bool]]:
        """Yields the lines of each job or label that are not blank, and whether they break off."""
        torn = _torn_lines(chunk)
        block: Lines = []
        number, is_ended = chunk.first_line - 1, True
        cut_line = number + chunk.data.count(b"\n") if chunk.is_cut else None
        for number, line in chunk.lines():
            if number in torn:
                if is_ended and block:
                    yield block, False
                yield [*([] if is_ended else block), (number, line[: torn[number]])], True
                block, line = [], line[torn[number] :]
            elif block and (
                _OPENING.match(line) or number in chunk.holes or (is_ended and number == cut_line)
            ):
                is_followed = number in chunk.holes or (line.startswith("Job Id:") and self._has_empty_lines)
                yield block, is_followed and not is_ended
                block = []
            if line[:1] not in " \t" and ERRORS.fullmatch(line):
                report_error(line, number, batch)
                continue
            if line.strip():
                block.append((number, line))
            is_ended = not line
        if chunk.is_cut and not is_ended:
            batch.warn(
                "the listing ends in the middle of a line. Take it again or, if it is complete, add a "
                "line end",
                number,
            )
        if block:
            is_followed = number + 1 in chunk.holes or (not chunk.is_last and self._has_empty_lines)
            yield block, not is_ended and (chunk.is_cut or is_followed)


def _torn_lines(chunk: Chunk) -> dict[int, int]:
    """Where a job begins in the middle of a line, by that line's number."""
    text, torn, number, position = chunk.data.decode(), {}, chunk.first_line, 0
    for found in _JOB_WITHIN_A_LINE.finditer(text):
        number, position = number + text.count("\n", position, found.start()), found.start()
        torn[number] = position - text.rfind("\n", 0, position) - 1
    return torn


class QstatJson(DocumentReader):
    format = "pbs_qstat_json"
    scheduler = "pbs"
    version = 5
    errors = ERRORS

    @classmethod
    def recognises(cls, head: str) -> bool:
        text = without_labels(head)
        # With no jobs, qstat prints no member Jobs.
        is_empty = re.fullmatch(r'(\s*\{[^{}]*"pbs_server"[^{}]*\})+\s*', text)
        return is_json_listing(text, "Jobs") or bool(is_empty)

    def read(self) -> Iterator[Batch]:
        batch, listed = Batch(), []
        for member in json_members(self.source, "Jobs"):
            if isinstance(member.value, dict):
                attributes = json_attributes(member.value, self.source.limits.max_fields, member.line)
                listed.append(Listed(member.line, member.name or "", attributes, json_time(member.document)))
                batch.vouch_for(listed[-1].taken)
            elif member.fault == FAILED:
                report_error(member.text or "", member.line, batch)
            else:
                batch.add_rejected(
                    member.line, member.fault or "the job is not a JSON object", member.name or ""
                )
            if len(listed) + len(batch.rejected) >= _JOBS_PER_BATCH:
                _keep_jobs(listed, self.source, batch)
                yield batch
                batch, listed = Batch(), []
        _keep_jobs(listed, self.source, batch)
        yield batch


def _keep_jobs(listed: list[Listed], source: Source, batch: Batch) -> None:
    if not listed:
        return
    batch.records += len(listed)
    lines = np.array([job.line for job in listed])
    ids = job_values.job_ids(pa.array([job.id for job in listed]))
    jobs = Attributes.from_mappings([_renamed(job.attributes) for job in listed])
    job_values.warn_of_quantities(batch, jobs, lines)

    letters = jobs.text("job_state")
    states = np.array([_STATES.get(letter, "unknown") for letter in letters.to_pylist()], object)
    warn_unreadable(batch, "job_state", (states == "unknown") & jobs.has("job_state"), lines)
    has_ended, is_waiting = states == "ended", states == "pending"
    # A subjob that never ran shows its parent's stime.
    started = jobs.has("stime") & (jobs.has("exec_host") | jobs.has("resources_used.walltime")) & ~is_waiting

    def instants(name: str, wanted: np.ndarray, exact: np.ndarray | None = None) -> np.ndarray:
        pair = _instants(jobs.text(name), source.timezone, exact)
        warn_unreadable(batch, name, wanted & jobs.has(name) & np.isnan(pair[0]), lines)
        return np.where(wanted, pair, np.nan)

    everywhere = np.ones(len(lines), bool)
    # queue_rank is the time of queueing, in a unit that depends on the version.
    rank = jobs.number("queue_rank")
    queued = np.select([rank > 1e14, rank > 1e11], [rank / 1e6, rank / 1e3], rank)
    closed = jobs.number("history_timestamp")
    modified, obit = instants("mtime", everywhere, closed), instants("obittime", has_ended, closed)
    start = instants("stime", started)
    finish = np.where(np.isnan(obit), np.where(has_ended, modified, np.nan), obit)
    walltime = jobs.quantity("resources_used.walltime")
    pairs = (instants("ctime", everywhere, queued), instants("etime", everywhere), start, finish)
    submit, eligible, start_pair, finish_pair = ((pair[0], pair[1]) for pair in pairs)
    times = settle_job_times(submit, eligible, start_pair, finish_pair, walltime)

    lacks_start = (walltime > 0) & ~is_waiting & np.isnan(start[0])
    faults = {
        job_values.NO_JOB_ID: flags(ids.job.is_null()),
        "the job has no job_state; its listing may be cut short": ~jobs.has("job_state"),
        "the job has no ctime of the form Fri Oct 30 09:00:00 2026": np.isnan(times.submit),
        "the job has run, but has no stime that can be read": lacks_start,
    }
    keep = reject_faulty(batch, faults, lines, [f"Job Id: {job.id}" for job in listed])
    task_range = pc.if_else(
        ids.is_array & is_waiting, null_if(jobs.text("array_indices_remaining"), "-"), None
    )
    is_parent = ids.is_array & flags(task_range.is_null())
    batch.skip(job_values.ARRAY_PARENT, (is_parent & keep).sum())

    ended, substate = job_values.end_states(jobs, started), jobs.number("substate")
    ended[(substate == _TERMINATED) & np.isin(ended, ("failed", "unknown"))] = "cancelled"
    # A subjob that the server has forgotten is shown as a copy of its parent, whether it ran or not.
    ended[~np.isnan(ids.task) & ~started] = "unknown"
    span = np.where(keep & ~is_parent, times.finish - times.start, np.nan)
    is_lost = job_values.lost_walltimes(batch, jobs, span, lines)
    elapsed = np.where(is_lost, span, walltime)
    # Under $wallmult, or after a restart from a checkpoint, the walltime outruns the clock.
    since_start = np.array([job.taken for job in listed], float) - start[0]
    so_far = np.fmin(np.nan_to_num(walltime), np.where(since_start >= 0, since_start, np.nan))
    columns = job_values.job_columns(batch, jobs, started, source.settings, lines) | {
        "job_id": ids.job,
        "task_id": ids.task,
        "task_range": task_range,
        "state": np.where(has_ended, ended, states),
        "scheduler_state": letters,
        "submit_time": times.submit,
        "eligible_time": times.eligible,
        "start_time": times.start,
        "finish_time": times.finish,
        "time_is_ambiguous": times.is_ambiguous,
        "run_seconds": np.where(started & ~has_ended, so_far, elapsed),
        "cpu_seconds": job_values.cpu_seconds(jobs, is_lost),
        "event": pa.array(np.full(len(lines), AMBIGUOUS), mask=~times.is_ambiguous),
        # The latest record of a waiting job wins. For a run, the accounting log wins.
        "authority": np.where(is_waiting, modified[0], np.nan),
        "source_line": lines,
    }
    keep_jobs_where(batch, columns, keep & ~is_parent)


def _renamed(attributes: dict[str, str]) -> dict[str, str]:
    owner = attributes.get("Job_Owner", "").partition("@")[0]
    return {"user": owner} | {_NAMES.get(name, name): value for name, value in attributes.items()}


def _instants(texts: pa.Array, zone: str, exact: np.ndarray | None) -> np.ndarray:
    """Gives the earlier and later instant of each time. An exact epoch near one of them decides."""
    month, day, clock, year = pc.extract_regex(texts, _TIME).flatten()
    month = pc.add(pc.index_in(month, pa.array(MONTH_NAMES)), 1).cast(pa.string())
    date = pc.binary_join_element_wise(year, pc.utf8_lpad(month, 2, "0"), pc.utf8_lpad(day, 2, "0"), "-")
    pair = np.array(possible_instants(wall_clocks(pc.binary_join_element_wise(date, clock, "T")), zone))
    pair = np.where(np.isnan(pair), numbers(texts), pair)
    if exact is not None:
        for reading in pair.copy():
            pair = np.where(np.abs(reading - exact) < 600, reading, pair)
    # An epoch of zero prints as a date in 1969 or 1970.
    return np.where(pair > 86400, pair, np.nan)
