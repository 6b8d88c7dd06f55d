"""Reading Slurm's job records, beside Python's own split and json. All files but one are synthetic."""

import gzip
import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

import msgspec

from benchmarks.harness import Result, measure, measure_python
from benchmarks.reading import warm_up
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import recognise
from corehours.readers.slurm.sacct_shapes import SacctJob
from tests.support.slurm import SLURM

_READ = "import sys, benchmarks.bench_read_slurm as b; b.read(b.Path(sys.argv[1]))"
_LOAD = "import sys, json; json.load(open(sys.argv[1]))"
_HEADER = (
    "Cluster|JobID|User|Group|Account|Partition|QOS|ReservationId|State|ExitCode|Submit|Eligible|Start|End|"
    "ElapsedRaw|Suspended|TimelimitRaw|NNodes|NCPUS|ReqCPUS|ReqMem|ReqTRES|AllocTRES|NodeList|Constraints|"
    "MaxRSS|UserCPU|SystemCPU|JobName\n"
)


def _jobs(count: int) -> Iterator[tuple[int, str, int, int, int, int]]:
    chance = random.Random(1)
    for job in range(1, count + 1):
        size = 2 ** chance.randrange(7), 1024 * chance.randrange(1, 65)
        yield job, f"user{chance.randrange(500)}", 1_767_225_600 + job * 5, chance.randrange(1, 20_000), *size


def _clock(epoch: int) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat()[:19]


def _text(steps: bool, job: int, user: str, start: int, seconds: int, cores: int, memory: int) -> str:
    """With steps the times are epochs, and without them local. One name in a thousand holds a pipe."""
    times = "|".join(map(str if steps else _clock, (start - 60, start - 60, start, start + seconds)))
    tres = f"billing={cores},cpu={cores},mem={memory}M,node=1"
    job_id = f"{job // 10}_{job % 10}" if job % 100 < 20 else job
    cpu = f"{seconds // 60 % 60:02}:{seconds % 60:02}.{job % 1000:03}|00:01.{job % 997:03}"
    line = (
        f"big|{job_id}|{user}|lab|chip|batch|normal||COMPLETED|0:0|{times}|{seconds}|00:00:00|600|1|{cores}|"
        f"{cores}|{memory}M|{tres}|{tres}|cn{job % 300}|||{cpu}|sim{'' if job % 1000 else '|'}{job % 5000}\n"
    )
    return line + "".join(
        f"big|{job_id}.{step}|||chip||||COMPLETED|0:0|{times}|{seconds}|00:00:00||1|{cores}|{cores}|||{tres}|"
        f"cn{job % 300}||{job * 4096 + len(step)}|{cpu}|{step}\n"
        for step in (("batch", "extern") if steps else ())
    )


def _jobcomp(job: int, user: str, start: int, seconds: int, cores: int, memory: int) -> str:
    return (
        f"JobId={job} UserId={user}(1) GroupId=lab(1) Name=sim JobState=COMPLETED Partition=batch "
        f"TimeLimit=600 StartTime={_clock(start)} EndTime={_clock(start + seconds)} NodeList=cn{job % 300} "
        f"NodeCnt=1 ProcCnt={cores} WorkDir=/home/{user} ReservationName= Tres=cpu={cores},mem={memory}M "
        f"Account=chip QOS=normal WcKey= Cluster=big SubmitTime={_clock(start - 60)} "
        f"EligibleTime={_clock(start - 60)} DerivedExitCode=0:0 ExitCode=0:0 \n"
    )


def _json(job: int, user: str, start: int, seconds: int, cores: int, memory: int) -> str:
    amounts = {"cpu": cores, "mem": memory, "node": 1, "billing": cores}
    tres = [{"type": kind, "name": "", "id": 1, "count": count} for kind, count in amounts.items()]
    time: dict[str, Any] = {"submission": start - 60, "start": start, "end": start + seconds}
    time |= {"elapsed": seconds, "total": {"seconds": seconds, "microseconds": job}}
    usage = dict.fromkeys(("max", "min", "average", "total"), tres)
    record = {
        "job_id": job,
        "user": user,
        "allocation_nodes": 1,
        "nodes": f"cn{job % 300}",
        "state": {"current": ["COMPLETED"]},
        "time": time,
        "tres": {"allocated": tres, "requested": tres},
        "steps": [{"step": {"id": f"{job}.batch"}, "time": time, "tres": {"requested": usage}}],
    }
    return ("," if job > 1 else "") + json.dumps(record) + "\n"


def read(path: Path) -> None:
    source = file_source(path, "America/New_York")
    reader = recognise(source)
    assert reader
    assert not any(batch.rejected for batch, _ in read_batches(reader, source))


def _split(path: Path, delimiter: str) -> None:
    with path.open() as file:
        for line in file:
            dict(enumerate(line.split(delimiter)))


def _load(path: Path) -> None:
    json.loads(path.read_bytes())


def _decode(data: bytes) -> None:
    """Only the fields that the reader wants. It makes no records and checks nothing."""
    msgspec.json.decode(data, type=dict[str, list[SacctJob]])


def _copies_of_capture(path: Path, copies: int) -> int:
    """Returns the number of jobs."""
    document = json.loads(gzip.decompress((SLURM / "v24.11" / "full.json.gz").read_bytes()))
    jobs = ",\n".join(
        indent(json.dumps(job, indent=2, ensure_ascii=False), "    ") for job in document["jobs"]
    )
    path.write_text('{\n  "jobs": [\n' + ",\n".join([jobs] * copies) + "\n  ]\n}\n", "utf-8")
    return copies * len(document["jobs"])


def _written(path: Path, line: Any, jobs: int, opening: str = "", closing: str = "") -> Path:
    with path.open("w") as file:
        file.write(opening)
        file.writelines(line(*job) for job in _jobs(jobs))
        file.write(closing)
    return path


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    warm_up()
    records = 6_000 if quick else 600_000
    path, split = scratch / "slurm-records", "splitting lines into dicts"
    for name, line, jobs, items in (
        ("sacct text, local times, no steps", partial(_text, False), records, records),
        ("sacct text, epochs, with steps", partial(_text, True), records // 3, records),
    ):
        _written(path, line, jobs, _HEADER)
        ours, baseline = measure(partial(read, path)), measure(partial(_split, path, "|"))
        yield Result(f"Read {name}", ours, items, split, baseline, "200,000 records a second")
    _written(path, _jobcomp, records // 6)
    ours, baseline = measure(partial(read, path)), measure(partial(_split, path, " "))
    yield Result("Read jobcomp", ours, records // 6, split, baseline, "100,000 records a second")
    jobs = _copies_of_capture(path, 2 if quick else 200)
    ours, baseline = measure(partial(read, path)), measure(partial(_decode, path.read_bytes()))
    name = "Read sacct --json, copies of a capture with 13 kB a job"
    yield Result(name, ours, jobs, "msgspec alone", baseline, "25,000 jobs a second")
    _written(path, _json, records // 12, '{"jobs": [\n', "]}")
    ours, baseline = measure(partial(read, path)), measure(partial(_load, path))
    name = "Read sacct --json, one step and 2 kB a job"
    yield Result(name, ours, records // 12, "json.load", baseline, "25,000 jobs a second")
    for jobs in (500,) if quick else (25_000, 100_000):
        _written(path, _json, jobs, '{"jobs": [\n', "]}")
        name = f"Read sacct --json, {path.stat().st_size / 2**20:.0f} MB, in a new process"
        ours, baseline = measure_python(_READ, path), measure_python(_LOAD, path)
        yield Result(name, ours, jobs, "json.load", baseline, "memory does not grow with the file")
