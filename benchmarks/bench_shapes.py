"""Awkward shapes of site, each beside an ordinary one with as many synthetic jobs, BENCH_JOBS."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import Measure, Result, measure_command
from benchmarks.sites import Layout, first_run_to_compare, large_centre, twenty_clusters, write_layout
from corehours.cli.demo.synthetic import SyntheticWorkload, synthetic_jobs


def _with(table: pa.Table, **columns: np.ndarray) -> pa.Table:
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def _one_array(workload: SyntheticWorkload) -> Layout:
    def as_tasks(jobs: pa.Table) -> pa.Table:
        same = np.ones(len(jobs), np.int64)
        return _with(jobs, task_id=jobs["job_id"].to_numpy(), job_id=same, submit_time=same * 1_735_689_600)

    return [[map(as_tasks, synthetic_jobs(workload))]]


def _year_long(workload: SyntheticWorkload) -> Layout:
    def stretched(jobs: pa.Table) -> pa.Table:
        is_long = jobs["job_id"].to_numpy() % 100 == 0
        return _with(jobs, finish_time=jobs["finish_time"].to_numpy() + is_long * 365 * 86400)

    return [[map(stretched, synthetic_jobs(workload))]]


def _daily_files(workload: SyntheticWorkload) -> Layout:
    jobs = pa.concat_tables(
        synthetic_jobs(replace(workload, months=5 * workload.months, first_month="2017-01"))
    )
    starts = np.unique(jobs["submit_time"].to_numpy() // 86400, return_index=True)[1]
    return [[iter([jobs[first:end]]) for first, end in zip(starts, [*starts[1:], len(jobs)], strict=True)]]


_SHAPES: dict[str, Callable[[SyntheticWorkload], Layout]] = {
    "One array": _one_array,
    "One job in a hundred lasts a year": _year_long,
    "50,000 users": lambda workload: [[synthetic_jobs(replace(workload, users=50_000))]],
    "Ten years of daily files": _daily_files,
    "Twenty clusters": twenty_clusters,
}
_TARGETS = {"Ten years of daily files": "2 times", "Twenty clusters": "2 times"}


def _first_run(site: Path, layout: Layout) -> Measure:
    write_layout(site, layout)
    measured = measure_command("run", "--site", site)
    shutil.rmtree(site)
    return measured


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    workload = large_centre(200, 1) if quick else large_centre(int(os.environ.get("BENCH_JOBS", 1_000_000)))
    if quick:
        # Every shape is made, but only one is run.
        layouts = {name: shape(workload) for name, shape in _SHAPES.items()}
        yield Result("One array", _first_run(scratch / "site", layouts["One array"]), workload.jobs)
        return
    for name, shape in _SHAPES.items():
        # Measured anew for each, because a shared host's speed drifts within minutes.
        ordinary = _first_run(scratch / "site", [[synthetic_jobs(workload)]])
        measured = _first_run(scratch / "site", shape(workload))
        yield Result(
            name, measured, workload.jobs, "an ordinary site", ordinary, _TARGETS.get(name, "no cliff")
        )
    spread = replace(workload, jobs=10 * workload.jobs)
    floor, ordinary = first_run_to_compare(scratch, spread)
    measured = _first_run(scratch / "site", [[synthetic_jobs(replace(spread, months=1))]])
    name, beside = f"{spread.jobs:,} jobs in one month", f"as many in {spread.months} months"
    yield Result(name, measured, spread.jobs, beside, ordinary, "1.5 GB", floor)
