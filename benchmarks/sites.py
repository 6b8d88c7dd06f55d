"""Synthetic sites for the benchmarks."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from benchmarks.harness import Measure, measure_command, measure_process
from corehours.cli.demo.synthetic import SyntheticWorkload, synthetic_jobs, write_job_csv
from corehours.core.months import add_months

# The files of each cluster.
Layout = list[list[Iterator[pa.Table]]]


def large_centre(jobs: int, months: int = 24) -> SyntheticWorkload:
    return SyntheticWorkload(jobs, months, first_month="2025-01", users=2000, accounts=200)


def write_settings(root: Path, more: str = "") -> None:
    (root / "dumps").mkdir(parents=True)
    cluster = (
        '[clusters.synthetic]\nscheduler = "csv"\nfiles = ["dumps"]\nsynthetic = true\ncores = 1000000\n'
    )
    (root / "corehours.toml").write_text(cluster + more)


def write_site(root: Path, workload: SyntheticWorkload, more: str = "") -> Path:
    """Returns the job CSV."""
    write_settings(root, more)
    write_job_csv(root / "dumps" / "jobs.csv", synthetic_jobs(workload))
    return root / "dumps" / "jobs.csv"


def measure_floor(csv: Path) -> Measure:
    out = csv.parent.with_name("floor")
    floor = measure_process([sys.executable, "-m", "benchmarks.floor", csv, out])
    shutil.rmtree(out)
    return floor


# The floor and our first run, kept so that several benchmarks need not each measure them.
_FIRST_RUNS: dict[SyntheticWorkload, tuple[Measure, Measure]] = {}


def first_run(site: Path, workload: SyntheticWorkload) -> tuple[Measure, Measure]:
    """Builds the site. Returns the floor and our run."""
    floor = measure_floor(write_site(site, workload))
    _FIRST_RUNS[workload] = floor, measure_command("run", "--site", site)
    return _FIRST_RUNS[workload]


def first_run_to_compare(scratch: Path, workload: SyntheticWorkload) -> tuple[Measure, Measure]:
    if workload not in _FIRST_RUNS:
        first_run(scratch / "compared", workload)
        shutil.rmtree(scratch / "compared")
    return _FIRST_RUNS[workload]


def large_site(scratch: Path, quick: bool) -> Path:
    """A built site of 10 million jobs with rates, or the one that BENCH_SITE names."""
    if named := os.environ.get("BENCH_SITE"):
        return Path(named)
    workload = (
        large_centre(2000, months=2) if quick else large_centre(int(os.environ.get("BENCH_JOBS", 10**7)))
    )
    write_site(scratch / "site", workload, "[[rates]]\nfrom = 2025-01-01\ncore_hour = 0.03\n")
    measure_command("run", "--site", scratch / "site")
    return scratch / "site"


def add_jobs(
    site: Path, name: str, workload: SyntheticWorkload, jobs: int, month: int, files: int = 1
) -> None:
    first_month = add_months(workload.first_month, month)
    first_job = workload.jobs + 100_000 * (1 + len(list((site / "dumps").iterdir())))
    more = replace(workload, jobs=jobs, months=1, first_month=first_month, first_job=first_job)
    rows, each = pa.concat_tables(synthetic_jobs(more)), jobs // files
    for number in range(files):
        write_job_csv(site / "dumps" / f"{name}-{number}.csv", iter([rows.slice(number * each, each)]))


def twenty_clusters(workload: SyntheticWorkload) -> Layout:
    each = replace(workload, jobs=workload.jobs // 20, users=workload.users // 20, accounts=10)
    return [[synthetic_jobs(replace(each, seed=seed))] for seed in range(20)]


def write_layout(site: Path, layout: Layout) -> None:
    config = ""
    for cluster, files in enumerate(layout):
        (site / f"c{cluster}").mkdir(parents=True)
        config += f'[clusters.c{cluster}]\nscheduler = "csv"\nfiles = ["c{cluster}"]\nsynthetic = true\n'
        for number, tables in enumerate(files):
            write_job_csv(site / f"c{cluster}" / f"{number:05}.csv", tables)
    (site / "corehours.toml").write_text(config)
