"""The log that JobCompType=jobcomp/filetxt writes: a line for each run that ended."""

import re
from collections.abc import Iterator
from typing import Any

from corehours.readers.base import Batch, Chunk, LineReader
from corehours.readers.keyvalue import pairs
from corehours.readers.slurm.fields import text_table
from corehours.readers.slurm.records import add_jobs
from corehours.readers.slurm.splitting import is_no_record
from corehours.readers.slurm.tears import TORN, divided_blocks
from corehours.readers.slurm.vocabulary import NOT_GIVEN

_OPENING = re.compile(r"JobId=(\d+) UserId=")
_HEAD = re.compile(r"JobId=(\d+) UserId=([^=]{0,200}?)\(\d+\)(?: GroupId=([^=]{0,200}?)\(\d+\))? Name=")
_MIDDLE = re.compile(
    r" JobState=(?P<state>\S+) Partition=(?P<partition>\S*) TimeLimit=(?P<timelimitraw>\S*)"
    r" StartTime=(?P<start>\S*) EndTime=(?P<end>\S*) NodeList=(?P<nodelist>\S*)"
    r" NodeCnt=(?P<nnodes>\S*) (?:ProcCnt|Procs)=(?P<ncpus>\S*)(?= |$)"
)
_ENDING = re.compile(r" ExitCode=\d+:\d+ ")
_LATER_KEYS = {
    "reservation": "ReservationName",
    "reqtres": "Tres",
    "reqgres": "Gres",
    "account": "Account",
    "qos": "QOS",
    "wckey": "WcKey",
    "cluster": "Cluster",
    "submit": "SubmitTime",
    "eligible": "EligibleTime",
    "exitcode": "ExitCode",
}
_NOT_WHOLE = "the line is not a whole jobcomp record"
_NO_VALUE = "4294967294"
# Before 24.05.2 a longer record was cut here, and lost its line end too.
_CUT_AT = 1023


class JobCompletions(LineReader):
    format = "slurm_jobcomp"
    scheduler = "slurm"
    version = 5

    @classmethod
    def recognises(cls, head: str) -> bool:
        return any(_HEAD.match(line) and _MIDDLE.search(line) for line in head.split("\n", 20)[:20])

    def boundary(self, data: bytes) -> int:
        end = len(data)
        while (end := data.rfind(b"\nJobId=", 0, end)) >= 0:
            if _OPENING.match(data[end + 1 : end + 64].decode(errors="ignore")):
                return end + 1
        return 0

    def is_whole(self, last_line: bytes) -> bool:
        return bool(re.search(rb" ExitCode=\d+:\d+ ?$", last_line))

    def parse(self, chunk: Chunk) -> Batch:
        batch, rows = Batch(), []
        for line, text in _records(chunk, batch):
            batch.records += 1
            if row := _row(text):
                rows.append(self._after_resizes(row, line, batch) | {"line": line})
            else:
                batch.reject(line, _NOT_WHOLE)
        if rows:
            # sacct knows more: suspension, measured usage and what was really allocated.
            add_jobs(text_table(rows), self.source, self.state, batch, authority=-1)
        return batch

    def _after_resizes(self, row: dict[str, Any], line: int, batch: Batch) -> dict[str, Any]:
        """Makes each size a run that is submitted and starts at the resize, which is how sacct shows it."""
        resized, job = self.state.setdefault("resized", {}), f"{row['jobid']} {row['submit']}"
        if earlier := resized.pop(job, None):
            row |= dict.fromkeys(("submit", "eligible", "start"), earlier)
        elif row["state"] == "RESIZING":
            batch.warn("jobcomp does not say how long a job ran before it was resized; sacct does", line)
        if row["state"] == "RESIZING":
            resized[job] = row["end"]
        return row


def _records(chunk: Chunk, batch: Batch) -> Iterator[tuple[int, str]]:
    """Yields the text of each record, and rejects those that broke off."""
    is_in_doubt = False
    for block, is_joined in divided_blocks(chunk.lines(), _OPENING, _HEAD):
        length = _length([text for _, text in block]) if _OPENING.match(block[0][1]) else 0
        line, text = block[0][0], "\n".join(text for _, text in block[:length])
        is_torn = is_joined and length == len(block)
        if is_in_doubt or not text:
            pass
        elif len(text.encode()) == _CUT_AT and not _ENDING.search(text):
            batch.warn("Slurm cut a record at 1,023 bytes, so it lacks its last values; sacct has them", line)
            # The last value before the cut is not whole.
            yield line, text.rpartition(" ")[0]
        elif is_torn and not _ENDING.search(text):
            batch.add_rejected(line, TORN)
        elif text.rfind(" ReservationName=") > max(text.rfind(" JobState="), text.rfind(" ExitCode=")):
            batch.add_rejected(line, "the record breaks off before its ExitCode")
        else:
            yield line, text
        # What follows a break within a job name may as well be the rest of that name.
        is_in_doubt = is_torn and bool(_HEAD.match(text)) and " JobState=" not in text
        for line, text in block[length:]:
            if not is_no_record(text):
                batch.add_rejected(line, TORN if is_joined and line == block[-1][0] else _NOT_WHOLE)


def _length(lines: list[str]) -> int:
    """Counts the lines that the record takes, since a name or a directory may hold line ends."""
    middle = next((at for at, line in enumerate(lines) if _MIDDLE.search(line)), 0)
    tails = (at for at, line in enumerate(lines[middle:], middle) if " ReservationName=" in line)
    tail = next(tails, middle)
    # A line with a state of its own is another record, whose beginning is damaged.
    return 1 + (middle if _MIDDLE.search(lines[tail]) else tail)


def _row(text: str) -> dict[str, Any] | None:
    head = _HEAD.match(text)
    # A job name can hold anything, so the last match is the real one.
    middles = list(_MIDDLE.finditer(text))
    if not head or not middles:
        return None
    middle = middles[-1]
    _, key, tail = text[middle.end() :].rpartition(" ReservationName=")
    later = pairs(key + tail) if key else {}
    row: dict[str, Any] = middle.groupdict() | {name: later.get(key) for name, key in _LATER_KEYS.items()}
    if row["state"] == "PENDING":
        row["state"] = "REQUEUED"
    if row["nodelist"] == "(null)":
        row["nodelist"] = "None assigned"
    else:
        row["alloctres"] = _allocation(row["reqtres"], row["ncpus"], row["nnodes"])
    # An empty Gres says that the job had none, whereas a record without the key says nothing.
    if row["reqgres"] is None:
        row["reqgres"] = NOT_GIVEN
    if row["cluster"] == "unknown":
        row["cluster"] = None
    return {
        "alloctres": None,
        **row,
        "jobid": _job_id(head[1], later),
        "user": head[2],
        "group": head[3],
        "jobname": text[head.end() : middle.start()],
    }


def _allocation(tres: str | None, cpus: str, nodes: str) -> str | None:
    """Corrects Tres, which may be the request. An exclusive or resized job was allocated something else."""
    if not tres or "=" not in tres:
        return None
    amounts = dict(item.partition("=")[::2] for item in tres.split(","))
    amounts |= {
        name: amount
        for name, amount in (("cpu", cpus), ("node", nodes))
        if amount.isdecimal() and int(amount)
    }
    return ",".join(sorted(f"{name}={amount}" for name, amount in amounts.items()))


def _job_id(raw_id: str, later: dict[str, str]) -> str:
    if later.get("ArrayJobId") and later.get("ArrayTaskId", _NO_VALUE) != _NO_VALUE:
        return f"{later['ArrayJobId']}_{later['ArrayTaskId']}"
    for leader, offset in (("HetJobId", "HetJobOffset"), ("PackJobId", "PackJobOffset")):
        if leader in later and offset in later:
            return f"{later[leader]}+{later[offset]}"
    return raw_id
