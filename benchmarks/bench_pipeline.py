"""`corehours run` from a job CSV to all tables, and the nights after. BENCH_JOBS sets the larger size."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Measure, Result, measure_command
from benchmarks.sites import add_jobs, first_run, large_centre
from corehours.cli.demo.synthetic import SyntheticWorkload

_BILLING = """
[billing]
adjustments = "adjustments.csv"

[[rates]]
from = 2025-01-01
core_hour = 0.03

[[budgets]]
account = "physics"
from = 2025-01-01
to = 2026-12-31
amount = 1000000
core_hours = 30000000
"""


def _megabytes(folder: Path) -> float:
    # Hard links count once.
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


def _first_run(site: Path, workload: SyntheticWorkload, target: str) -> Result:
    floor, ours = first_run(site, workload)
    disk = f"{_megabytes(site / 'warehouse'):,.0f} MB on disk for {_megabytes(site / 'dumps'):,.0f} MB"
    name = f"First run, {workload.jobs:,} jobs ({disk})"
    return Result(name, ours, workload.jobs, "the bare libraries", floor, target, floor)


def _night(site: Path, workload: SyntheticWorkload, prefix: str = "") -> Measure:
    add_jobs(site, f"{prefix}night", workload, 15_000, workload.months - 1)
    add_jobs(site, f"{prefix}late", workload, 1, workload.months - 2)
    return measure_command("run", "--site", site)


def _night_with_billing(site: Path, workload: SyntheticWorkload) -> Measure:
    """The settings are applied first, and that run is not measured."""
    (site / "adjustments.csv").write_text(
        "action,job,account,amount,month,reason\nrefund,1,,,,Outage\ncredit,,physics,250,2025-02,Teaching\n"
    )
    with (site / "corehours.toml").open("a") as settings:
        settings.write(_BILLING)
    measure_command("run", "--site", site)
    return _night(site, workload, "billed-")


def _later(site: Path, workload: SyntheticWorkload, first: Result, quick: bool) -> Iterator[Result]:
    def measured(name: str, target: str, *arguments: object) -> Result:
        ours = measure_command(*arguments, "--site", site)
        return Result(name, ours, None, "the first run", first.ours, target, first.floor)

    yield measured("`sql`, a count", "1 s", "sql", "SELECT count(*) FROM job_runs")
    yield measured("`status`", "1 s", "status")
    yield measured("`--help`", "0.3 s", "run", "--help")
    yield measured("The report alone", "", "report")
    add_jobs(site, "very-late", workload, 1, 0)
    if quick:
        return
    yield measured("A late job from the first month", "", "run")
    add_jobs(site, "small", workload, 15_000, workload.months - 1, files=5000)
    yield measured("5,000 new files of three jobs each", "20 s", "run")
    yield measured("A run with nothing new, among those", "4 s", "run")


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    site = scratch / "million"
    workload = large_centre(2000, months=2) if quick else large_centre(1_000_000)
    yield (first := _first_run(site, workload, ""))
    if not quick:
        smaller, smaller_billed = _night(site, workload), _night_with_billing(site, workload)
        site, workload = scratch / "large", large_centre(int(os.environ.get("BENCH_JOBS", 10_000_000)))
        yield (first := _first_run(site, workload, "2 times the floor, 1.5 GB"))
        name, beside = "A night: 15,000 jobs, and one from the month before", "the same on 1 million"
        yield Result(name, _night(site, workload), None, beside, smaller, "12 s; 1.3 times", first.floor)
    yield from _later(site, workload, first, quick)
    if not quick:
        name, ours = "The night with rates, budgets and adjustments", _night_with_billing(site, workload)
        yield Result(name, ours, None, "the same on 1 million", smaller_billed, "", first.floor)
