"""sacct --json, from Slurm 21.08 on. Each job and step is put into the words of sacct's text."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.readers.base import Batch, DocumentReader
from corehours.readers.commands import report_error
from corehours.readers.jsonshapes import as_list, shaped
from corehours.readers.jsonstream import FAILED, Member, members
from corehours.readers.slurm.commands import ERRORS
from corehours.readers.slurm.records import add_jobs
from corehours.readers.slurm.sacct_shapes import (
    CpuTime,
    ExitCode,
    JobRequirements,
    Number,
    SacctJob,
    SacctStep,
    TresAmount,
    WrappedNumber,
)

_BATCH_ROWS = 20_000
_NO_VALUE, _NO_LARGE_VALUE = 2**32 - 2, 2**64 - 2
_NO_VALUES = {_NO_VALUE, _NO_VALUE + 1}
_JOBS = re.compile(r'"jobs"\s*:\s*\[\s*(\]?)')
_OWN_KEYS = re.compile(r'"(?:allocation_nodes|derived_exit_code|kill_request_user)"\s*:')
_OWN_META = re.compile(r'"(?:openapi\\?/(?:db|slurmdbd)|sacct")')
_ERRORS_ALONE = re.compile(r'"errors"\s*:\s*\[\s*\{[^\[\]]*\]\s*\}\s*\Z')
# These releases wrote a job's eligible time as its start.
_WITHOUT_STARTS = re.compile(r"21\.08\..*|22\.05\.[0-7](?:\D.*)?")
_OPENING = re.compile(r'^\s*\{\s*"', re.MULTILINE)
# These flags say more than the base state beside them, so they replace it.
_STATE_FLAGS = ("REQUEUED", "RESIZING", "REVOKED")
_MEASURED = {"mem": {"": "mem"}, "gres": {"gpuutil": "gres/gpuutil", "gpumem": "gres/gpumem"}}


def _columns(texts: str, counts: str) -> pa.StructType:
    return pa.struct(
        dict.fromkeys(texts.split(), pa.string())
        | dict.fromkeys(counts.split(), pa.uint64())
        | dict.fromkeys(("usercpu", "systemcpu", "totalcpu"), pa.float64())
        | {"line": pa.int64()}
    )


_JOB = _columns(
    "jobid state exitcode cluster group partition qos constraints user account jobname wckey licenses "
    "nodelist reservation reqmem alloctres reqtres admincomment start",
    "reservationid submit eligible end suspended elapsed timelimitraw allocnodes reqcpus",
)
_STEP = _columns("jobid state tresusageintot", "maxrss ntasks")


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
        rows = _Rows()
        state: dict[str, Any] = {}
        for member in members(self.source, "jobs", shrink=_shrunk, errors_in=_error, shape=SacctJob):
            job = member.value
            if member.fault == FAILED:
                report_error(member.text or "", member.line, batch)
            elif member.fault or _number(job.job_id) is None:
                batch.add_rejected(member.line, member.fault or "the job has no job_id", member.text)
            elif (start := _start(member)) is None and _state(job) in ("RUNNING", "SUSPENDED"):
                cause = (
                    "the start of a running job is not given, as in JSON before Slurm 22.05.8; use sacct -P"
                )
                batch.add_rejected(member.line, cause)
            else:
                batch.vouch_for(member.label_time)
                rows.add(job, start, member.line)
            if len(rows.is_step) + len(batch.rejected) >= _BATCH_ROWS:
                yield self._finished(batch, rows, state)
                batch, rows = Batch(), _Rows()
        yield self._finished(batch, rows, state)

    def _finished(self, batch: Batch, rows: "_Rows", state: dict[str, Any]) -> Batch:
        batch.records += len(rows.is_step)
        if rows.jobs:
            add_jobs(rows.table(), self.source, state, batch)
        return batch


class _Rows:
    """Tuples in the order of `_JOB` and `_STEP`, which are much quicker to make than dictionaries."""

    def __init__(self) -> None:
        self.jobs: list[tuple[Any, ...]] = []
        self.steps: list[tuple[Any, ...]] = []
        self.is_step: list[bool] = []

    def add(self, job: SacctJob, start: int | None, line: int) -> None:
        job_id, state, time = _job_id(job), _state(job), job.time
        self.is_step += [False] + [True] * len(job.steps)
        self.jobs.append(
            (
                *(job_id, state, _exit_code(job.exit_code, state), job.cluster, job.group, job.partition),
                *(job.qos, job.constraints, job.user or job.association.user),
                *(job.account or job.association.account, job.name, job.wckey.wckey, job.licenses, job.nodes),
                *(job.reservation.name, _memory_request(job.required), _tres(job.tres.allocated)),
                *(
                    _tres(job.tres.requested),
                    job.comment.administrator,
                    None if start is None else str(start),
                ),
                *(_small(job.reservation.id), _small(time.submission), _small(time.eligible)),
                *(_small(time.end), _small(time.suspended), _small(time.elapsed), _small(time.limit) or None),
                *(_small(job.allocation_nodes), _small(job.required.cpus)),
                *(_seconds(time.user), _seconds(time.system), _seconds(time.total), line),
            )
        )
        for step in job.steps:
            usage, used = step.tres.requested, step.time
            self.steps.append(
                (
                    f"{job_id}.step",
                    "OUT_OF_MEMORY" if "OUT_OF_MEMORY" in as_list(step.state) else None,
                    ",".join([f"{name}={amount}" for name, amount in _usage(usage.total).items()]),
                    _usage(usage.max).get("mem"),
                    _small(step.tasks.count),
                    *(_seconds(used.user), _seconds(used.system), _seconds(used.total), line),
                )
            )

    def table(self) -> pa.Table:
        parts = (pa.array(self.jobs, _JOB), pa.array(self.steps, _STEP))
        rows = pa.concat_tables(map(pa.Table.from_struct_array, parts), promote_options="default")
        # Each job is followed by its steps.
        rows = rows.take(np.argsort(np.argsort(self.is_step, kind="stable")))
        columns = (
            column if column.type in (pa.float64(), pa.int64()) else column.cast(pa.string()).fill_null("")
            for column in rows.columns
        )
        return pa.table(list(columns), rows.column_names)


def _number(value: Number) -> int | None:
    if type(value) is not int:
        if type(value) is WrappedNumber:
            value = value.number if value.set and not value.infinite else None
        if type(value) is float and value.is_integer():
            value = int(value)
        if type(value) is not int:
            return None
    return value if 0 <= value < _NO_LARGE_VALUE else None


def _small(value: Number) -> int | None:
    if type(value) is int and 0 <= value < _NO_VALUE:
        return value
    number = None if value is None else _number(value)
    return None if number in _NO_VALUES else number


def _text(value: Any, *path: str) -> str | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None


def _error(output: str | dict[str, Any]) -> str | None:
    if isinstance(output, str):
        return output if ERRORS.fullmatch(output) else None
    texts = (
        _text(error, "description") or _text(error, "error") or str(error)
        for error in as_list(output.get("errors"))
    )
    # Up to 22.05, a period with no jobs counts as an error.
    return next((text for text in texts if not text.startswith("Nothing found")), None)


def _start(member: Member) -> int | None:
    """Works out the start where the record has the eligible time in its place."""
    job: SacctJob = member.value
    time, start = job.time, _small(job.time.start)
    if not isinstance(job.state.current, str) or start != _small(time.eligible):
        return start
    elapsed, suspended = _small(time.elapsed), _small(time.suspended)
    if elapsed is None or suspended is None:
        return start
    if end := _small(time.end):
        return end - elapsed - suspended if elapsed else start and end
    meta = member.document.get("meta")
    if (
        not _WITHOUT_STARTS.fullmatch(_text(meta, "Slurm", "release") or "")
        and _text(meta, "plugin", "type") != "openapi/dbv0.0.37"
    ):
        return start
    starts = [own for step in job.steps if (own := _small(step.time.start))]
    return min(starts, default=member.label_time and member.label_time - elapsed - suspended)


def _usage(items: tuple[TresAmount, ...]) -> dict[str, int]:
    usage: dict[str, int] = {}
    for item in items:
        name = item.type in _MEASURED and _MEASURED[item.type].get(item.name or "")
        if name and (count := _number(item.count)) is not None:
            usage[name] = count
    return usage


def _shrunk(item: Any) -> Any:
    """Keeps only what is needed of a step, since a job may have very many."""
    return shaped(item, SacctStep) if isinstance(item, dict) and item.get("step") is not None else item


def _job_id(job: SacctJob) -> str:
    if array := _small(job.array.job_id):
        if (task := _small(job.array.task_id)) is not None:
            return f"{array}_{task}"
        if job.array.task:
            return f"{array}_[{_task_ranges(job.array.task)}]"
    if (leader := _small(job.het.job_id)) and (offset := _small(job.het.job_offset)) is not None:
        return f"{leader}+{offset}"
    return str(_number(job.job_id))


def _task_ranges(tasks: str) -> str:
    """The bitmap 0x7C is 2-6."""
    if not re.fullmatch(r"0[xX][0-9a-fA-F]+", tasks):
        return re.sub(r"[^\d,:%-]", "", tasks)
    runs = (match.span() for match in re.finditer("1+", f"{int(tasks, 16):b}"[::-1]))
    return ",".join(f"{first}-{end - 1}" if end > first + 1 else str(first) for first, end in runs)


def _state(job: SacctJob) -> str | None:
    words = [word for word in as_list(job.state.current) if isinstance(word, str)]
    base = words[0] if words else None
    if base in ("PENDING", "RUNNING"):
        return next((flag for flag in _STATE_FLAGS if flag in words), base)
    return base


def _exit_code(outcome: ExitCode, state: str | None) -> str | None:
    code = _small(outcome.return_code)
    if signal := _small(outcome.signal.id) or _small(outcome.signal.signal_id):
        return f"0:{signal}"
    # Until 23.11, where the status became a list, every return code was written as 0.
    is_lost = not code and isinstance(outcome.status, str) and state != "COMPLETED"
    return None if code is None or is_lost else f"{code}:0"


def _memory_request(required: JobRequirements) -> str | None:
    if per_cpu := _number(required.memory_per_cpu):
        return f"{per_cpu}Mc"
    if per_node := _number(required.memory_per_node):
        return f"{per_node}Mn"
    return None


@lru_cache(2**12)
def _tres(items: tuple[TresAmount, ...]) -> str:
    amounts = {}
    for item in items:
        if (kind := item.type) and (amount := _number(item.count)) is not None:
            name = f"{kind}/{item.name}" if item.name else kind
            amounts[name] = f"{name}={amount}M" if kind == "mem" else f"{name}={amount}"
    return ",".join(sorted(amounts.values()))


def _seconds(time: CpuTime) -> float | None:
    whole = _number(time.seconds)
    return None if whole is None else whole + (_number(time.microseconds) or 0) / 1e6
