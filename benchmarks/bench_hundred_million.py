"""A first run of ten times BENCH_JOBS synthetic jobs, in many files. 100 million need 30 GB of disk."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.harness import Result, measure_command
from benchmarks.sites import first_run_to_compare, large_centre, write_settings
from corehours.cli.demo.synthetic import SyntheticWorkload, synthetic_jobs, write_job_csv
from corehours.core.executors import in_two_threads
from corehours.core.months import add_months


def _write_month(folder: Path, workload: SyntheticWorkload, number: int) -> None:
    """Every month has the same seed, and so the same users."""
    first, end = (workload.jobs * n // workload.months for n in (number, number + 1))
    month = add_months(workload.first_month, number)
    own = replace(workload, jobs=end - first, months=1, first_month=month, first_job=1 + first)
    for piece, jobs in enumerate(synthetic_jobs(own)):
        write_job_csv(folder / f"{month}-{piece:03}.csv", iter([jobs]))


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    tenth = large_centre(200, 2) if quick else large_centre(int(os.environ.get("BENCH_JOBS", 10_000_000)))
    floor, smaller = first_run_to_compare(scratch, tenth)
    site, workload = scratch / "site", replace(tenth, jobs=10 * tenth.jobs)
    write_settings(site)
    list(in_two_threads(partial(_write_month, site / "dumps", workload), range(workload.months)))
    name, beside = f"First run, {workload.jobs:,} jobs", f"{tenth.jobs:,} jobs, whose floor this is"
    ours = measure_command("run", "--site", site)
    yield Result(name, ours, workload.jobs, beside, smaller, "11 times, 2 GB", floor)
