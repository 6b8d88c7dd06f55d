"""The log that JobCompType=jobcomp/filetxt writes: a line for each run that ended."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, flags, null_if
from corehours.readers.base import Batch, Chunk, LineReader
from corehours.readers.keyvalue import pairs
from corehours.readers.slurm.records import add_jobs
from corehours.readers.slurm.splitting import is_no_record
from corehours.readers.slurm.tears import TORN, Lines, divided_blocks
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
    "array": "ArrayJobId",
    "task": "ArrayTaskId",
    "exitcode": "ExitCode",
}
# A whole record in which no value can be taken for a key or for another record. Each @ is one word.
_REGULAR = re.compile(
    (
        r"JobId=(?P<jobid>[0-9]++) UserId=(?P<user>[^=(]{0,200}+)\([0-9]++\)"
        r" GroupId=(?P<group>[^=(]{0,200}+)\([0-9]++\) Name=(?P<jobname>(?:[^=]*+(?<! UserId)=)*?[^=]*)"
        r" JobState=(?P<state>[!-~]++) Partition=(?P<partition>@) TimeLimit=(?P<timelimitraw>@)"
        r" StartTime=(?P<start>@) EndTime=(?P<end>@) NodeList=(?P<nodelist>@) NodeCnt=(?P<nnodes>@)"
        r" ProcCnt=(?P<ncpus>@) WorkDir=[^=]* ReservationName=(?P<reservation>@)"
        r" (?:Tres=(?P<reqtres>@)|Gres=(?P<reqgres>@)) Account=(?P<account>@) QOS=(?P<qos>@)"
        r" WcKey=(?P<wckey>@) Cluster=(?P<cluster>@) SubmitTime=(?P<submit>@) EligibleTime=(?P<eligible>@)"
        r"(?: ArrayJobId=(?P<array>@) ArrayTaskId=(?P<task>@))?"
        r"(?: HetJobId=(?P<leader>@) HetJobOffset=(?P<offset>@))?"
        r" DerivedExitCode=@ ExitCode=(?P<exitcode>[0-9]++:[0-9]++) "
    ).replace("@", "[!-~]*+")
)
_VALUES = pa.struct([(name, pa.string()) for name in _REGULAR.groupindex])
_NOT_WHOLE = "the line is not a whole jobcomp record"
_NO_VALUE = "4294967294"
# Before 24.05.2 a longer record was cut here, and lost its line end too.
_CUT_AT = 1023
_Row = tuple[str | None, ...]
_Columns = dict[str, pa.Array]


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
        batch, lines, rows = Batch(), [], []
        for line, values in _rows(chunk, batch):
            lines.append(line)
            rows.append(values)
        batch.records += len(rows)
        if rows:
            columns = _as_in_sacct(dict(zip(_VALUES.names, pa.array(rows, _VALUES).flatten(), strict=True)))
            columns |= self._after_resizes(columns, lines, batch)
            table = pa.table({name: own.fill_null("") for name, own in columns.items()} | {"line": lines})
            # sacct knows more: suspension, measured usage and what was really allocated.
            add_jobs(table, self.source, self.state, batch, authority=-1)
        return batch

    def _after_resizes(self, columns: _Columns, lines: list[int], batch: Batch) -> _Columns:
        """Makes each size a run that is submitted and starts at the resize, which is how sacct shows it."""
        resized = self.state.setdefault("resized", {})
        jobs = pc.binary_join_element_wise(columns["jobid"], columns["submit"].fill_null("None"), " ")
        is_resizing = flags(pc.equal(columns["state"], "RESIZING"))
        involved = pa.array([*resized, *jobs.filter(is_resizing).to_pylist()], pa.string())
        times: list[str | None] = [None] * len(lines)
        for row in np.flatnonzero(flags(pc.is_in(jobs, involved))):
            job = jobs[row].as_py()
            if earlier := resized.pop(job, None):
                times[row] = earlier
            elif is_resizing[row]:
                message = (
                    "jobcomp does not say how long a job ran before it was resized. To count that "
                    "time, add a sacct dump of the period"
                )
                batch.warn(message, lines[row])
            if is_resizing[row]:
                resized[job] = columns["end"][row].as_py()
        resizes = pa.array(times, pa.string())
        return {name: pc.coalesce(resizes, columns[name]) for name in ("submit", "eligible", "start")}


def _rows(chunk: Chunk, batch: Batch) -> Iterator[tuple[int, _Row]]:
    odd: Lines = []
    for line, text in chunk.lines():
        if regular := _REGULAR.fullmatch(text):
            if odd:
                yield from _odd_rows(odd, batch)
                odd = []
            yield line, regular.groups()
        else:
            odd.append((line, text))
    yield from _odd_rows(odd, batch)


def _odd_rows(lines: Lines, batch: Batch) -> Iterator[tuple[int, _Row]]:
    for line, text in _records(lines, batch):
        if row := _odd_row(text):
            yield line, row
        else:
            batch.add_rejected(line, _NOT_WHOLE)


def _records(lines: Lines, batch: Batch) -> Iterator[tuple[int, str]]:
    """Yields the text of each record, and rejects those that broke off."""
    is_in_doubt = False
    for block, is_joined in divided_blocks(lines, _OPENING, _HEAD):
        length = _length([text for _, text in block]) if _OPENING.match(block[0][1]) else 0
        line, text = block[0][0], "\n".join(text for _, text in block[:length])
        is_torn = is_joined and length == len(block)
        if is_in_doubt or not text:
            pass
        elif len(text.encode()) == _CUT_AT and not _ENDING.search(text):
            batch.warn(
                "Slurm cut a record at 1,023 bytes, so its last values are missing. To get them, add a "
                "sacct dump of the period",
                line,
            )
            # The last value before the cut is not whole.
            yield line, text.rpartition(" ")[0]
        elif is_torn and not _ENDING.search(text):
            batch.add_rejected(line, TORN)
        elif text.rfind(" ReservationName=") > max(text.rfind(" JobState="), text.rfind(" ExitCode=")):
            batch.add_rejected(line, "the record is cut short before its ExitCode")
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


def _odd_row(text: str) -> _Row | None:
    head = _HEAD.match(text)
    # A job name can hold anything, so the last match is the real one.
    middles = list(_MIDDLE.finditer(text))
    if not head or not middles:
        return None
    middle = middles[-1]
    _, key, tail = text[middle.end() :].rpartition(" ReservationName=")
    later = pairs(key + tail) if key else {}
    row = middle.groupdict() | {name: later.get(key) for name, key in _LATER_KEYS.items()}
    row |= {"jobid": head[1], "user": head[2], "group": head[3], "jobname": text[head.end() : middle.start()]}
    for leader, offset in (("PackJobId", "PackJobOffset"), ("HetJobId", "HetJobOffset")):
        if leader in later and offset in later:
            row |= {"leader": later[leader], "offset": later[offset]}
    return tuple(map(row.get, _REGULAR.groupindex))


def _as_in_sacct(columns: _Columns) -> _Columns:
    array, task, leader, offset = map(columns.pop, ("array", "task", "leader", "offset"))
    in_array = pc.binary_join_element_wise(null_if(array, ""), null_if(task, _NO_VALUE), "_")
    has_no_nodes = pc.equal(columns["nodelist"], "(null)")
    sizes = pc.binary_join_element_wise(columns["ncpus"], columns["nnodes"], columns["reqtres"], " ")
    return columns | {
        "jobid": pc.coalesce(in_array, pc.binary_join_element_wise(leader, offset, "+"), columns["jobid"]),
        "state": pc.if_else(pc.equal(columns["state"], "PENDING"), "REQUEUED", columns["state"]),
        "nodelist": pc.if_else(has_no_nodes, "None assigned", columns["nodelist"]),
        "alloctres": by_distinct(pc.if_else(has_no_nodes, None, sizes), _allocation, pa.string()),
        # An empty Gres says that the job had none, whereas a record without the key says nothing.
        "reqgres": columns["reqgres"].fill_null(NOT_GIVEN),
        "cluster": null_if(columns["cluster"], "unknown"),
    }


def _allocation(sizes: str) -> str | None:
    """Corrects Tres, which may be the request. An exclusive or resized job was allocated something else."""
    cpus, nodes, tres = sizes.split(" ", 2)
    if "=" not in tres:
        return None
    amounts = dict(item.partition("=")[::2] for item in tres.split(","))
    amounts |= {
        name: amount
        for name, amount in (("cpu", cpus), ("node", nodes))
        if amount.isdecimal() and int(amount)
    }
    return ",".join(sorted(f"{name}={amount}" for name, amount in amounts.items()))
