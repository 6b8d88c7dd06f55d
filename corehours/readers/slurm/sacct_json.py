"""sacct --json, from Slurm 21.08 on. Each job and step is put into the words of sacct's text."""

import re
from collections.abc import Iterator
from typing import Any

from corehours.readers.base import Batch, DocumentReader
from corehours.readers.commands import report_error
from corehours.readers.jsonstream import FAILED, Member, members
from corehours.readers.slurm.commands import ERRORS
from corehours.readers.slurm.fields import text_table
from corehours.readers.slurm.records import add_jobs

_BATCH_ROWS = 20_000
_NO_VALUE = 2**32 - 2
_JOBS = re.compile(r'"jobs"\s*:\s*\[\s*(\]?)')
_OWN_KEYS = re.compile(r'"(?:allocation_nodes|derived_exit_code|kill_request_user)"\s*:')
_OWN_META = re.compile(r'"(?:openapi\\?/(?:db|slurmdbd)|sacct")')
_ERRORS_ALONE = re.compile(r'"errors"\s*:\s*\[\s*\{[^\[\]]*\]\s*\}\s*\Z')
# These releases wrote a job's eligible time as its start.
_WITHOUT_STARTS = re.compile(r"21\.08\..*|22\.05\.[0-7](?:\D.*)?")
_OPENING = re.compile(r'^\s*\{\s*"', re.MULTILINE)
# These flags say more than the base state beside them, so they replace it.
_STATE_FLAGS = ("REQUEUED", "RESIZING", "REVOKED")
# Of a step's usage: that of its largest task, and the sum over its tasks.
_FIGURES = ("max", "total")
_MEASURED = {("mem", ""): "mem", ("gres", "gpuutil"): "gres/gpuutil", ("gres", "gpumem"): "gres/gpumem"}


class SacctJson(DocumentReader):
    format = "slurm_sacct_json"
    scheduler = "slurm"
    version = 7

    @classmethod
    def recognises(cls, head: str) -> bool:
        if not _OPENING.search(head[:4096]):
            return False
        if not (jobs := _JOBS.search(head)):
            return bool(_OWN_META.search(head) and _ERRORS_ALONE.search(head))
        # squeue --json has a list of jobs too.
        is_accounting = _OWN_KEYS.search(head) and '"job_state"' not in head
        return bool(is_accounting or (jobs[1] and _OWN_META.search(head)))

    def read(self) -> Iterator[Batch]:
        batch = Batch()
        rows: list[dict[str, Any]] = []
        state: dict[str, Any] = {}
        for member in members(self.source, "jobs", shrink=_shrunk, errors_in=_error):
            if member.fault == FAILED:
                report_error(member.text or "", member.line, batch)
            elif member.fault or _number(member.value, "job_id") is None:
                batch.add_rejected(member.line, member.fault or "the job has no job_id", member.text)
            elif (start := _start(member)) is None and _state(member.value) in ("RUNNING", "SUSPENDED"):
                cause = (
                    "the start of a running job is not given, as in JSON before Slurm 22.05.8; use sacct -P"
                )
                batch.add_rejected(member.line, cause)
            else:
                batch.vouch_for(member.label_time)
                rows += [row | {"line": member.line} for row in _rows(member.value, start)]
            if len(rows) + len(batch.rejected) >= _BATCH_ROWS:
                yield self._finished(batch, rows, state)
                batch, rows = Batch(), []
        yield self._finished(batch, rows, state)

    def _finished(self, batch: Batch, rows: list[dict[str, Any]], state: dict[str, Any]) -> Batch:
        batch.records += len(rows)
        if rows:
            add_jobs(text_table(rows), self.source, state, batch)
        return batch


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: Any, *path: str) -> int | None:
    """Reads a plain number, or one that is wrapped as {set, infinite, number} since 23.02."""
    value = _at(value, *path)
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**64 - 2 else None


def _small(value: Any, *path: str) -> int | None:
    number = _number(value, *path)
    return None if number in (_NO_VALUE, _NO_VALUE + 1) else number


def _text(value: Any, *path: str) -> str | None:
    value = _at(value, *path)
    return value if isinstance(value, str) else None


def _list(value: Any, *path: str) -> list[Any]:
    value = _at(value, *path)
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _error(output: str | dict[str, Any]) -> str | None:
    if isinstance(output, str):
        return output if ERRORS.fullmatch(output) else None
    texts = (
        _text(error, "description") or _text(error, "error") or str(error)
        for error in _list(output, "errors")
    )
    # Up to 22.05, a period with no jobs counts as an error.
    return next((text for text in texts if not text.startswith("Nothing found")), None)


def _start(member: Member) -> int | None:
    """Works out the start where the record has the eligible time in its place."""
    time = _at(member.value, "time")
    start = _small(time, "start")
    if not isinstance(_at(member.value, "state", "current"), str) or start != _small(time, "eligible"):
        return start
    elapsed, suspended = _small(time, "elapsed"), _small(time, "suspended")
    if elapsed is None or suspended is None:
        return start
    if end := _small(time, "end"):
        return end - elapsed - suspended if elapsed else start and end
    meta = member.document.get("meta")
    if (
        not _WITHOUT_STARTS.fullmatch(_text(meta, "Slurm", "release") or "")
        and _text(meta, "plugin", "type") != "openapi/dbv0.0.37"
    ):
        return start
    starts = [own for step in _list(member.value, "steps") if (own := _small(step, "time", "start"))]
    return min(starts, default=member.label_time and member.label_time - elapsed - suspended)


def _rows(job: dict[str, Any], start: int | None) -> Iterator[dict[str, Any]]:
    job_id, state, time = _job_id(job), _state(job), job.get("time")
    yield {
        "jobid": job_id,
        "state": state,
        "exitcode": _exit_code(job.get("exit_code"), state),
        **{name: _text(job, name) for name in ("cluster", "group", "partition", "qos", "constraints")},
        "user": _text(job, "user") or _text(job, "association", "user"),
        "account": _text(job, "account") or _text(job, "association", "account"),
        "jobname": _text(job, "name"),
        "wckey": _text(job, "wckey", "wckey"),
        "licenses": _text(job, "licenses"),
        "nodelist": _text(job, "nodes"),
        "reservationid": _small(job, "reservation", "id"),
        "reservation": _text(job, "reservation", "name"),
        "submit": _small(time, "submission"),
        **{name: _small(time, name) for name in ("eligible", "end", "suspended", "elapsed")},
        "start": start,
        "timelimitraw": _small(time, "limit") or None,
        "allocnodes": _small(job, "allocation_nodes"),
        "reqcpus": _small(job, "required", "CPUs"),
        "reqmem": _memory_request(job.get("required")),
        "alloctres": _tres(_list(job, "tres", "allocated")),
        "reqtres": _tres(_list(job, "tres", "requested")),
        "admincomment": _text(job, "comment", "administrator"),
        **dict.fromkeys(("maxrss", "tresusageintot", "ntasks")),
        **_cpu_times(time),
    }
    for step in _list(job, "steps"):
        largest, total = (_usage(step, figure) for figure in _FIGURES)
        yield {
            "jobid": f"{job_id}.step",
            "state": "OUT_OF_MEMORY" if "OUT_OF_MEMORY" in _list(step, "state") else None,
            "maxrss": largest.get("mem"),
            "tresusageintot": ",".join(f"{name}={amount}" for name, amount in total.items()),
            "ntasks": _small(step, "tasks", "count"),
            **_cpu_times(_at(step, "time")),
        }


def _measured(step: Any, figure: str) -> Iterator[tuple[str, Any]]:
    for item in _list(step, "tres", "requested", figure):
        if name := _MEASURED.get((_text(item, "type") or "", _text(item, "name") or "")):
            yield name, item


def _usage(step: Any, figure: str) -> dict[str, int]:
    counts = ((name, _number(item, "count")) for name, item in _measured(step, figure))
    return {name: count for name, count in counts if count is not None}


def _shrunk(item: Any) -> Any:
    """Keeps only what is needed of a step, since a job may have very many."""
    if _at(item, "step") is None:
        return item
    times = {name: _at(item, "time", name) for name in ("start", "user", "system", "total")}
    usage = {figure: [own for _, own in _measured(item, figure)] for figure in _FIGURES}
    state = _list(item, "state") or [_at(item, "state")]
    return {"time": times, "state": state, "tasks": _at(item, "tasks"), "tres": {"requested": usage}}


def _job_id(job: dict[str, Any]) -> str:
    array, task = _small(job, "array", "job_id"), _small(job, "array", "task_id")
    if array and (tasks := _text(job, "array", "task")) and task is None:
        return f"{array}_[{_task_ranges(tasks)}]"
    if array and task is not None:
        return f"{array}_{task}"
    leader, offset = _small(job, "het", "job_id"), _small(job, "het", "job_offset")
    return f"{leader}+{offset}" if leader and offset is not None else str(_number(job, "job_id"))


def _task_ranges(tasks: str) -> str:
    """The bitmap 0x7C is 2-6."""
    if not re.fullmatch(r"0[xX][0-9a-fA-F]+", tasks):
        return re.sub(r"[^\d,:%-]", "", tasks)
    runs = (match.span() for match in re.finditer("1+", f"{int(tasks, 16):b}"[::-1]))
    return ",".join(f"{first}-{end - 1}" if end > first + 1 else str(first) for first, end in runs)


def _state(job: dict[str, Any]) -> str | None:
    words = [word for word in _list(job, "state", "current") if isinstance(word, str)]
    base = words[0] if words else None
    if base in ("PENDING", "RUNNING"):
        return next((flag for flag in _STATE_FLAGS if flag in words), base)
    return base


def _exit_code(outcome: Any, state: str | None) -> str | None:
    code = _small(outcome, "return_code")
    if signal := _small(outcome, "signal", "id") or _small(outcome, "signal", "signal_id"):
        return f"0:{signal}"
    # Until 23.11, where the status became a list, every return code was written as 0.
    is_lost = not code and isinstance(_at(outcome, "status"), str) and state != "COMPLETED"
    return None if code is None or is_lost else f"{code}:0"


def _memory_request(required: Any) -> str | None:
    if per_cpu := _number(required, "memory_per_cpu"):
        return f"{per_cpu}Mc"
    if per_node := _number(required, "memory_per_node"):
        return f"{per_node}Mn"
    return None


def _tres(items: list[Any]) -> str:
    amounts = {}
    for item in items:
        kind, name, amount = _text(item, "type"), _text(item, "name"), _number(item, "count")
        if kind and amount is not None:
            amounts[f"{kind}/{name}" if name else kind] = f"{amount}M" if kind == "mem" else amount
    return ",".join(sorted(f"{name}={amount}" for name, amount in amounts.items()))


def _cpu_times(time: Any) -> dict[str, float | None]:
    def seconds(name: str) -> float | None:
        whole = _number(time, name, "seconds")
        return None if whole is None else whole + (_number(time, name, "microseconds") or 0) / 1e6

    return {"usercpu": seconds("user"), "systemcpu": seconds("system"), "totalcpu": seconds("total")}
