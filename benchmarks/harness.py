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
    # The time of benchmarks/floor.py in the same run, which says how fast the host is.
    floor: Measure | None = None


def measure(work: Callable[[], object]) -> Measure:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Measure(time.perf_counter() - wall, time.process_time() - cpu)


def measure_process(command: Sequence[str | Path]) -> Measure:
    """In a process of its own, which is the only way to learn its peak memory. Its children count too."""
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


# The system knows the peak of the largest process. That of several together has to be sampled.
_MEASURER = """
import contextlib, os, resource, subprocess, sys, threading, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
together = [0]

def sample():
    time.sleep(2)  # Short commands are left in peace.
    import psutil
    while True:
        with contextlib.suppress(psutil.Error):
            # A child that has only just been forked shows its parent's memory.
            older = [p for p in psutil.Process().children(True) if time.time() - p.create_time() > 2]
            together.append(sum(process.memory_info().rss for process in older))
        time.sleep(0.25)

threading.Thread(target=sample, daemon=True).start()
errors = child.communicate()[1]
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
if child.returncode:
    sys.exit(errors)
peak = max(used.ru_maxrss * (1 if sys.platform == "darwin" else 2**10), *together)
os.write(int(sys.argv[1]), f"{wall} {used.ru_utime + used.ru_stime} {peak / 2**20}".encode())
"""
