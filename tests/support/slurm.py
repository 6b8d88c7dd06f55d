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


def _job(number, user, account, cores, day):
    times = {
        name: f"2026-03-0{day}T{hour}:00:00" for name, hour in (("Submit", 10), ("Start", 11), ("End", 13))
    }
    tres = f"billing={cores},cpu={cores},mem=8G,node=1"
    return {
        **{"Cluster": "alder", "JobID": number, "JobIDRaw": number, "JobName": f"sim{day}", "User": user},
        **{"UID": "1001", "Group": "staff", "GID": "100", "Account": account, "Partition": "batch"},
        **{"QOS": "normal", "State": "COMPLETED", "ExitCode": "0:0", "Elapsed": "02:00:00", **times},
        **{"Eligible": times["Submit"], "Timelimit": "04:00:00", "NNodes": "1", "AllocNodes": "1"},
        **{"NCPUS": cores, "ReqCPUS": cores, "ReqMem": "8G", "ReqTRES": tres, "AllocTRES": tres},
        **{"NodeList": f"cn0{day}", "WorkDir": f"/home/{user}", "Constraints": "ib"},
    }


# Three jobs that differ in everything that a bill rests on, by sacct's column names.
JOBS = [
    _job("4101", "ann", "physics", "1", 1),
    _job("4102", "bob", "bio", "12", 2),
    _job("4103", "cat", "chem", "64", 3),
]


def jobcomp_line(job):
    return (
        "JobId={JobID} UserId={User}({UID}) GroupId={Group}({GID}) Name={JobName} JobState={State} "
        "Partition={Partition} TimeLimit=240 StartTime={Start} EndTime={End} NodeList={NodeList} "
        "NodeCnt={NNodes} ProcCnt={NCPUS} WorkDir={WorkDir} ReservationName= Tres={ReqTRES} "
        "Account={Account} QOS={QOS} WcKey= Cluster={Cluster} SubmitTime={Submit} EligibleTime={Eligible} "
        "DerivedExitCode=0:0 ExitCode={ExitCode} \n"
    ).format(**job)
