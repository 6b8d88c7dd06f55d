"""Reading PBS and Torque accounting logs, beside a plain Python loop. The files are synthetic."""

import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Result, measure
from benchmarks.reading import flat_memory, read_alone, warm_up
from corehours.accounting.jobs.direct import merge_readings, read_file


def _line(epoch: int, kind: str, job: int, text: str) -> str:
    return f"{time.strftime('%m/%d/%Y %H:%M:%S', time.gmtime(epoch))};{kind};{job}.head;{text}\n"


def _log(jobs: int, is_torque: bool) -> Iterator[str]:
    """Three records a job. Torque's Q names only the queue, so all of its jobs need joining."""
    chance = random.Random(1)
    for job in range(1, jobs + 1):
        submit = 1_767_225_600 + job * 5
        start, seconds = submit + chance.randrange(600), chance.randrange(1, 20_000)
        hosts = [f"cn{chance.randrange(2000):04}" for _ in range(chance.choice((1, 1, 1, 2, 4)))]
        who = (
            f"user=user{chance.randrange(500)} group=lab "
            f'account="cost centre {job % 40}" jobname=sim{job % 5000} '
            f"queue=workq ctime={submit} qtime={submit} etime={submit}"
        )
        asked = f"Resource_List.mem={chance.randrange(1, 64)}gb Resource_List.nodect={len(hosts)} "
        if is_torque:
            asked += f"Resource_List.nodes={len(hosts)}:ppn=8 Resource_List.walltime=06:00:00"
            where = "exec_host=" + "+".join(f"{host}/0-7" for host in hosts)
        else:
            who += f" project=p{job % 30}"
            asked += (
                f"Resource_List.ncpus={8 * len(hosts)} Resource_List.place=free "
                f"Resource_List.select={len(hosts)}:ncpus=8 Resource_List.walltime=06:00:00"
            )
            where = "exec_host=" + "+".join(f"{host}/0*8" for host in hosts)
            where += " exec_vnode=" + "+".join(f"({host}:ncpus=8)" for host in hosts)
        clock = time.strftime("%H:%M:%S", time.gmtime(seconds))
        used = (
            f"session={job % 32768} end={start + seconds} "
            f"Exit_status=0 resources_used.cpupercent={job % 800} "
            f"resources_used.cput={clock} resources_used.mem={chance.randrange(10**7)}kb "
            f"resources_used.vmem={chance.randrange(10**7)}kb resources_used.walltime={clock} run_count=1"
        )
        yield _line(submit, "Q", job, "queue=workq" if is_torque else f"{who} {asked}")
        yield _line(start, "S", job, f"{who} start={start} {where} {asked}")
        yield _line(start + seconds, "E", job, f"{who} start={start} {where} {asked} {used}")


def _plain_loop(path: Path) -> None:
    """Only splits: it converts and checks nothing."""
    with path.open() as file:
        for line in file:
            dict(pair.partition("=")[::2] for pair in line.split(";", 3)[3].split())


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    jobs = 3_000 if quick else 100_000
    warm_up()
    for name in ("PBS", "Torque"):
        path = scratch / name
        with path.open("w") as file:
            file.writelines(_log(jobs, name == "Torque"))
        ours, baseline = measure(partial(read_alone, path)), measure(partial(_plain_loop, path))
        yield Result(f"read {name} accounting", ours, 3 * jobs, "Python split", baseline, "50,000 records/s")
        merge = partial(merge_readings, [read_file(path, validate=False)])
        yield Result(f"join {name} records into runs", measure(merge), 3 * jobs)
    if not quick:
        yield flat_memory("PBS accounting", scratch / "PBS", 3 * jobs)
