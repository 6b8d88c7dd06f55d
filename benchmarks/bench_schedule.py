"""Reading and collapsing Grid Engine's schedule file, beside a plain Python loop. The file is synthetic."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result, measure, measure_command, measure_python
from corehours.core.streams import stream_of
from corehours.readers.base import Source
from corehours.readers.driver import read_batches
from corehours.readers.gridengine.schedule import ScheduleReader

_RUNNING_JOBS, _PROMISES, _SPACING = 2000, 20, 15
_STREAM = "import sys, benchmarks.bench_schedule as b; b.read_stream(int(sys.argv[1]))"


def _lines(job: int, state: str, start: int) -> bytes:
    host, head = f"node{job % 300}", f"{job}:1:{state}:{start}:86460"
    uses = (f"H:{host}:slots:2", f"H:{host}:h_vmem:8589934592", f"Q:all.q@{host}:slots:2", "P:smp:slots:2")
    return "".join(f"{head}:{use}.000000\n" for use in uses).encode()


def synthetic_runs(lines: int) -> Iterator[bytes]:
    """A busy cluster: in every run ten jobs end, ten start, and all promises slip."""
    chance, time, job = random.Random(1), 1_767_225_600, _RUNNING_JOBS
    running = [_lines(number + 1, "RUNNING", time - number) for number in range(_RUNNING_JOBS)]
    for _ in range(lines // (4 * (_RUNNING_JOBS + _PROMISES))):
        time += _SPACING
        for _ in range(10):
            running.pop(chance.randrange(len(running)))
        started = range(job + 1, job + 11)
        waiting = (_lines(10**8 + number, "RESERVING", time + 3600) for number in range(_PROMISES))
        yield b"".join([b"::::::::\n", *running, *(_lines(n, "STARTING", time) for n in started), *waiting])
        running += [_lines(number, "RUNNING", time) for number in started]
        job += 10


def _read(source: Source) -> None:
    assert not any(batch.rejected for batch, _ in read_batches(ScheduleReader, source))


def read_stream(lines: int) -> None:
    """With no file, since 100 million lines take 6 GB."""
    _read(Source("schedule", lambda _: stream_of(synthetic_runs(lines))))


def _plain_loop(path: Path) -> None:
    with path.open() as file:
        for line in file:
            line.split(":")


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    lines, path = 300_000 if quick else 10_000_000, scratch / "schedule"
    with path.open("wb") as file:
        file.writelines(synthetic_runs(lines))
    read_stream(10_000)  # Arrow imports pandas at its first use, which is no part of reading.
    ours = measure(lambda: _read(Source("schedule", lambda _: path.open("rb"))))
    baseline = measure(lambda: _plain_loop(path))
    yield Result("read a schedule file", ours, lines, "only splitting lines", baseline, "1,500,000 lines/s")
    if not quick:
        (scratch / "corehours.toml").write_text(
            '[clusters.c]\nscheduler = "gridengine"\nfiles = ["schedule"]\n'
        )
        yield Result("corehours run on a schedule file", measure_command("run", "--site", scratch), lines)
        large, small = (measure_python(_STREAM, count) for count in (10 * lines, lines))
        yield Result(
            "make and read 100M schedule lines", large, 10 * lines, "10M lines", small, "equal memory"
        )
