"""The peak memory of steps with several tasks. Slurm's seff takes the largest step's sum over its tasks."""

import re

import pytest

from tests.support.files import shared
from tests.support.slurm import SLURM, dump, runs

JOB = {"AllocTRES": "cpu=64,mem=128G,node=1", "NCPUS": "64"}
BATCH = {"JobID": "1.batch", "NCPUS": "64", "MaxRSS": "3G"}
RANKS = {"JobID": "1.0", "NCPUS": "64", "MaxRSS": "1536M"}


@pytest.mark.parametrize(
    ("columns", "peak", "warning"),
    [
        ({"TRESUsageInTot": "cpu=00:50:00,mem=80G,vmem=200G"}, 80, None),
        ({"TRESUsageInTot": f"fs/disk=9,mem={80 * 2**30},pages=0", "NTasks": "64"}, 80, None),
        ({"AveRSS": "1280M", "NTasks": "64"}, 80, None),
        ({"TRESUsageInAve": "mem=1280M,vmem=3G", "NTasks": "64"}, 80, None),
        ({"NTasks": "64"}, 96, "may be too high"),
        ({"NTasks": "64", "MaxRSS": "50G"}, 128, "may be too high"),
        ({"NTasks": "1"}, 3, None),
        ({}, 3, "may be far too low"),
        ({"NCPUS": "1"}, 3, None),
    ],
)
def test_the_peak_is_that_of_all_tasks(reading, columns, peak, warning):
    found = reading(dump(JOB, BATCH, RANKS | columns))
    assert found.table()["peak_mem_gb"].to_pylist() == [peak]
    assert [warning in message for message in found.batch.warnings] == ([True] if warning else [])


def test_json_agrees_with_the_totals_that_sacct_prints_as_text():
    path = shared("captures/slurm/sacct/full_all_D_noconvert.txt")
    totals = {}
    header, *lines = (line.split("|") for line in path.read_text().splitlines())
    job, total = header.index("JobID"), header.index("TRESUsageInTot")
    for cells in (cells for cells in lines if len(cells) == len(header) and cells[job].startswith("4.")):
        totals[cells[job]] = int(dict(re.findall(r"(\w+)=(\d+)", cells[total])).get("mem", 0))
    for source in (path, SLURM / "full.json.gz"):
        (run,) = [run for run in runs(source) if run["job_id"] == "4"]
        assert run["peak_mem_gb"] * 2**30 == max(totals.values())
