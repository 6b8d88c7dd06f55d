"""What the default, two worker processes or two Dask workers gain over two threads.

One cluster's BENCH_JOBS synthetic jobs come in files of half a million, since one file is read by one worker.
Twenty clusters share a fifth as many. Memory is that of all processes together. The time for Dask includes
starting its cluster.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Measure, Result, measure_command, measure_python
from benchmarks.sites import add_jobs, large_centre, twenty_clusters, write_layout, write_settings
from corehours.cli.demo.synthetic import synthetic_jobs, write_job_csv

_WITH_DASK = """
import subprocess, sys
from distributed import LocalCluster

options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with LocalCluster(n_workers=2, **options) as cluster:
    run = ["run", "--site", sys.argv[1], "--dask", cluster.scheduler_address]
    subprocess.run([sys.executable, "-m", "corehours.cli", *run], check=True)
"""
_THREADS = "two threads"
_WAYS: dict[str, Callable[[Path], Measure]] = {
    _THREADS: lambda site: measure_command("run", "--site", site, "--workers", 1),
    "the default": lambda site: measure_command("run", "--site", site),
    "`--workers 2`": lambda site: measure_command("run", "--site", site, "--workers", 2),
    "two Dask workers": lambda site: measure_python(_WITH_DASK, site),
}


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    workload = large_centre(2000, 2) if quick else large_centre(int(os.environ.get("BENCH_JOBS", 5_000_000)))
    files, site = scratch / "files", scratch / "site"
    write_settings(files)
    for number, jobs in enumerate(synthetic_jobs(workload)):
        write_job_csv(files / "dumps" / f"{number:03}.csv", iter([jobs]))
    measured: dict[tuple[str, str], Measure] = {}
    for way, run_on in _WAYS.items():
        shutil.copytree(files, site, copy_function=os.link)
        for work in (f"First run, {workload.jobs:,} jobs", "A night of 15,000 jobs"):
            measured[work, way] = run_on(site)
            yield Result(f"{work}, with {way}", measured[work, way], None, _THREADS, measured[work, _THREADS])
            add_jobs(site, "night", workload, 15_000, workload.months - 1)
        shutil.rmtree(site)
    smaller = replace(workload, jobs=workload.jobs // 5)
    work = f"First run, {smaller.jobs:,} jobs on twenty clusters"
    for way, run_on in _WAYS.items():
        write_layout(site, twenty_clusters(smaller))
        measured[work, way] = run_on(site)
        yield Result(f"{work}, with {way}", measured[work, way], None, _THREADS, measured[work, _THREADS])
        shutil.rmtree(site)
