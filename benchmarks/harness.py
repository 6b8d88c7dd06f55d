"""Measuring. Each benchmark is a module `bench_*` whose `run(scratch, quick)` yields results."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measure:
    wall: float
    cpu: float
    peak_mb: float | None = None


@dataclass(frozen=True)
class Result:
    name: str
    ours: Measure
    # Records, jobs or lines handled, for a rate.
    items: int | None = None
    baseline_name: str = ""
    baseline: Measure | None = None
    target: str = ""


def measure(work: Callable[[], object]) -> Measure:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Measure(time.perf_counter() - wall, time.process_time() - cpu)


def measure_process(command: Sequence[str | Path]) -> Measure:
    """In a process of its own, which is the only way to learn its peak memory."""
    os.sync()  # Or it would pay for what was written before it.
    read_end, write_end = os.pipe()
    # A child inherits its parent's peak, so a small process in between does the measuring.
    subprocess.run(
        [sys.executable, "-c", _MEASURER, str(write_end), *command], check=True, pass_fds=[write_end]
    )
    os.close(write_end)
    with os.fdopen(read_end) as report:
        return Measure(*map(float, report.read().split()))


def measure_python(code: str, *arguments: object) -> Measure:
    return measure_process([sys.executable, "-c", code, *map(str, arguments)])


def measure_command(*arguments: object) -> Measure:
    return measure_process([sys.executable, "-m", "corehours.cli", *map(str, arguments)])


_MEASURER = """
import os, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
if done.returncode:
    sys.exit(done.stderr)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
os.write(int(sys.argv[1]), f"{wall} {used.ru_utime + used.ru_stime} {megabytes}".encode())
"""
