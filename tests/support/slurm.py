"""Slurm's captures, and small dumps written by hand."""

import csv
from datetime import datetime

from corehours.accounting.jobs.direct import merge_readings, read_file
from corehours.core.settings.reading import ReadingSettings
from tests.support.files import DATA, DEMO_CAPTURES

SLURM = DATA / "slurm"
ALDER = DEMO_CAPTURES / "alder"
REFERENCE = ALDER / "sacct" / "full_epoch.txt"
ZONE = "America/New_York"
JOB = {
    "JobID": "1",
    "State": "COMPLETED",
    "Submit": "2026-03-02T09:00:00",
    "Start": "2026-03-02T10:00:00",
    "End": "2026-03-02T11:00:00",
    "Elapsed": "01:00:00",
    "NCPUS": "4",
}


def read(path, zone=ZONE, **settings):
    """Without validation, which is slow to start."""
    return read_file(path, zone, ReadingSettings(**settings), validate=False)


def runs(*paths, zone=ZONE):
    return merge_readings([read(path, zone) for path in paths]).to_pylist()


def written(folder, text, name="dump.txt"):
    (folder / name).write_text(text)
    return folder / name


def dump(*changes):
    """sacct -P text with a row for each change to JOB. None leaves a column out."""
    rows = [JOB | change for change in changes]
    names = [name for name in {key: 0 for row in rows for key in row} if rows[0].get(name, "") is not None]
    lines = [names, *([row.get(name, "") for name in names] for row in rows)]
    return "".join("|".join(line) + "\n" for line in lines)


def finished(rows):
    return [row for row in rows if row["start_time"] and row["finish_time"]]


def total(rows, column="num_cores"):
    return sum(row[column] * row["run_seconds"] for row in finished(rows))


def sacct_id(row):
    tasks = f"[{row['task_range']}]" if row["task_range"] else row["task_id"]
    return row["job_id"] if tasks is None else f"{row['job_id']}_{tasks}"


def expected_jobs(folder=SLURM):
    """The capture's own table of answers, by job and submit time."""
    with (folder / "expected_jobs.csv").open(newline="") as file:
        return {(r["job_id"], datetime.fromisoformat(r["submit_time"])): r for r in csv.DictReader(file)}
