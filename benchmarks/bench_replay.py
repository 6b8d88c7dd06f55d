"""Jobs a second under each policy, on the KTH trace or, where that is absent, a synthetic one like it."""

import gc
import heapq
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import corehours.replay
from benchmarks.harness import Measure, Result, measure
from corehours.accounting.jobs.direct import read_file
from corehours.core.settings.replay import ReplayOptions
from corehours.replay.history import history_of_files
from corehours.replay.job import Job
from corehours.replay.study import Study

KTH = Path(__file__).parents[2] / "shared" / "public" / "swf" / "KTH-SP2.swf.gz"
EXAMPLES = Path(corehours.replay.__file__).with_name("examples")
CORES = 100
TARGETS: dict[str | Path, str] = {
    "fcfs": "",
    "easy": "100,000 jobs/s",
    "conservative": "20,000 jobs/s",
    "fairshare": "",
    str(EXAMPLES / "shortest_first.py"): "",
    EXAMPLES / "fcfs.pl": "2,000 jobs/s",
    EXAMPLES / "backfill.pl": "2,000 jobs/s",
}


def _synthetic_trace(path: Path, count: int) -> Path:
    chance = np.random.default_rng(7)
    fields = np.full((count, 18), -1)
    fields[:, 0], fields[:, 1] = np.arange(1, count + 1), np.cumsum(chance.exponential(1000, count))
    fields[:, 2], fields[:, 3] = 0, 1 + chance.exponential(6000, count)
    fields[:, 4], fields[:, 8] = (
        2 ** chance.integers(0, 6, count),
        fields[:, 3] * chance.integers(1, 5, count),
    )
    np.savetxt(path, fields, "%d", header=f"UnixStartTime: 843480031\nMaxProcs: {CORES}", comments="; ")
    return path


def _bare_fcfs(jobs: list[Job]) -> None:
    """The least that a simulator in Python can do."""
    ends: list[tuple[float, int]] = []
    free, now = CORES, 0.0
    for job in jobs:
        now = max(now, job.submit)
        while free < job.cores:
            end, cores = heapq.heappop(ends)
            free, now = free + cores, max(now, end)
        free -= job.cores
        heapq.heappush(ends, (now + min(job.run, job.limit), job.cores))


def _with_children(work: Callable[[], object]) -> Measure:
    """Perl's CPU time counts too."""
    gc.collect()
    wall, children = time.perf_counter(), sum(os.times()[2:4])
    own = measure(work).cpu
    return Measure(time.perf_counter() - wall, own + sum(os.times()[2:4]) - children)


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    is_real = KTH.exists() and not quick
    trace = KTH if is_real else _synthetic_trace(scratch / "synthetic.swf", 1000 if quick else 28_000)
    name = "KTH" if is_real else "synthetic jobs"
    study = Study(history_of_files([read_file(trace, validate=False)], (0, 1e11)), ReplayOptions())
    count = len(study.workload.ids())
    yield Result(f"read SWF, {name}", measure(lambda: read_file(trace, validate=False)), count)
    floor = _with_children(lambda: _bare_fcfs(study.workload.jobs()))
    for choice, target in TARGETS.items():
        ours = _with_children(partial(study.simulate, choice, CORES, []))
        yield Result(
            f"replay {Path(choice).name}, {name}", ours, count, "FCFS with a bare heap", floor, target
        )
