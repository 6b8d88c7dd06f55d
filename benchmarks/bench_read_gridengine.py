"""Reading Grid Engine's job records, beside a plain Python loop. The files are synthetic."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result, measure
from benchmarks.reading import flat_memory, read_alone, warm_up
from corehours.accounting.jobs.direct import merge_readings, read_file

_RUSAGE = ("utime", "stime", "maxrss", "minflt", "majflt", "nswap", "inblock", "oublock", "nvcsw", "nivcsw")


def _jobs(count: int) -> Iterator[tuple[int, str, int, int, str]]:
    chance = random.Random(1)
    for job in range(1, count + 1):
        user = f"user{chance.randrange(500)}"
        request = (
            f"-u {user} -l h_rt={chance.randrange(1, 49) * 1800},h_vmem={chance.randrange(1, 33)}G -pe smp 4"
        )
        yield job, user, 1_767_225_600 + job * 5, chance.randrange(1, 20_000), request


def _account(job: int, user: str, start: int, seconds: int, request: str) -> str:
    return (
        f"all.q:node{job % 300}:lab:{user}:sim{job % 5000}:{job}:sge:0:{start - 60}:{start}:"
        f"{start + seconds}:0:0:"
        f"{seconds}:{seconds * 3.7:.6f}:1.250000:104188.000000:0:0:0:0:28001:0:0:0.000000:24:0:0:0:41:549:"
        f"chip:default:smp:4:0:{seconds * 3.8:.6f}:{seconds * 1.1:.6f}:0.000044:{request}:0.000000:NONE:"
        f"{job * 4096}.000000:0:0\n"
    )


def _reports(job: int, user: str, start: int, seconds: int, request: str) -> str:
    events = ("pending", "sent", "delivered", "finished")
    logs = (
        f"{time}:job_log:{time}:{event}:{job}:0:NONE:r:master:head:0:1024:{start - 60}:"
        f"sim:{user}:lab:chip:default:sge:text\n"
        for time, event in zip((start - 60, start, start, start + seconds), events, strict=True)
    )
    return "".join(logs) + f"{start + seconds}:acct:{_account(job, user, start, seconds, request)}"


def _json(job: int, user: str, start: int, seconds: int, request: str) -> str:
    times = {"submission_time": start - 60, "start_time": start, "end_time": start + seconds}
    record = {"job_number": job, "task_number": 0, **{name: time * 10**6 for name, time in times.items()}}
    texts = {
        "owner": user,
        "group": "lab",
        "account": "sge",
        "qname": "all.q",
        "hostname": f"node{job % 300}",
    }
    rusage = {"ru_wallclock": seconds} | {f"ru_{name}": job % 977 for name in _RUSAGE}
    usage = {
        "rusage": rusage,
        "eusage": {"cpu": seconds * 3.5, "mem": 1.5, "io": 0.25, "maxvmem": job * 4096},
    }
    rest = {"slots": 4, "job_name": "sim", "category": request, "failed": 0, "exit_status": 0, "usage": usage}
    return json.dumps({**record, **texts, **rest}, separators=(",", ":")) + "\n"


def _plain_loop(path: Path) -> None:
    with path.open() as file:
        for line in file:
            if line[0] == "{":
                json.loads(line)
            else:
                [float(field) if field[:1].isdigit() else field for field in line.split(":")]


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    count = 10_000 if quick else 500_000
    warm_up()
    forms = (("accounting", _account, 1), ("reporting", _reports, 5), ("accounting.jsonl", _json, 1))
    for name, form, lines_a_job in forms:
        path = scratch / name
        with path.open("w") as file:
            file.writelines(form(*job) for job in _jobs(count // lines_a_job))
        ours, baseline = measure(lambda p=path: read_alone(p)), measure(lambda p=path: _plain_loop(p))
        yield Result(f"read Grid Engine {name}", ours, count, "Python loop", baseline, "200,000 records/s")
    reading = read_file(scratch / "reporting", validate=False)
    yield Result("join Grid Engine reporting into runs", measure(lambda: merge_readings([reading])), count)
    if not quick:
        yield flat_memory("Grid Engine accounting", scratch / "accounting", count)
