"""Synthetic sites for the benchmarks."""

from pathlib import Path

from corehours.cli.demo.synthetic import SyntheticWorkload, synthetic_jobs, write_job_csv


def large_centre(jobs: int, months: int = 24) -> SyntheticWorkload:
    return SyntheticWorkload(jobs, months, first_month="2025-01", users=2000, accounts=200)


def write_site(root: Path, workload: SyntheticWorkload, more: str = "") -> Path:
    """Returns the job CSV."""
    (root / "dumps").mkdir(parents=True)
    cluster = (
        '[clusters.synthetic]\nscheduler = "csv"\nfiles = ["dumps"]\nsynthetic = true\ncores = 1000000\n'
    )
    (root / "corehours.toml").write_text(cluster + more)
    write_job_csv(root / "dumps" / "jobs.csv", synthetic_jobs(workload))
    return root / "dumps" / "jobs.csv"
