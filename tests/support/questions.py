"""A small site whose answers can be worked out by hand, with names that must stay text."""

import csv
import shutil
from pathlib import Path

import corehours.cli.demo
from tests.support.jobs import DAY, HOUR, JANUARY, iso
from tests.support.sites import make_site, one_cluster

SCRIPT, FORMULA, DROP = "<script>window.ran=1</script>", "=cmd()", "'; DROP TABLE job_runs; --"
AWKWARD = 'a,"b"\n\\.\n100% é'
_COLUMNS = "job_id user_name account num_cores state cpu_seconds peak_mem_gb licenses job_name".split()  # noqa: SIM905
# Each runs for an hour with 8 GiB and a limit of four hours. Then come its day and its wait.
JOBS = [
    ((1, "ann", "physics", 4, "completed", 2 * HOUR, 2, "vcs=2,lint", "secret-plan"), 9, 100),
    ((2, "ann", "physics", 4, "failed", 0, "", "vcs=1", AWKWARD), 10, 200),
    ((3, "ann", "physics", 4, "completed", "", "", "", FORMULA), 20, 600),
    ((4, "bob", "lasers", 16, "requeued", "", "", "", DROP), 20, 60),
    ((5, FORMULA, SCRIPT, 1, "completed", 2 * HOUR, 16, "", SCRIPT), 40, 0),
    ((6, SCRIPT, DROP, 2, "timeout", HOUR, 4, "", "x"), 41, 60),
]
RATES = """
[[rates]]
from = 2026-01-01
cluster = "c"
core_hour = 0.25

[[budgets]]
account = "physics"
from = 2026-01-01
to = 2026-12-31
core_hours = 20
"""
ORGANISATION = """account,user,parent,from,to
physics,,science,,2026-01-15
physics,,arts,2026-01-16,
lasers,,physics,,
"""


def write_questions(path, jobs):
    times = ["submit_time", "eligible_time", "start_time", "finish_time"]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*_COLUMNS, "queue", "max_mem_gb", "num_hosts", "time_limit_seconds", *times])
        for cells, day, wait in jobs:
            start = JANUARY + day * DAY
            moments = map(iso, (start - wait, start - wait / 2, start, start + HOUR))
            writer.writerow([*cells, "batch", 8, 1, 4 * HOUR, *moments])


def captured_clusters(folder, *names):
    """Copies some of the demo's clusters into the site, and gives their settings."""
    captures = Path(corehours.cli.demo.__file__).parent / "captures"
    for name in names:
        shutil.copytree(captures / name, folder / "dumps" / name)
    return "".join((captures / name / "cluster.toml").read_text() + "\n" for name in names)


def questions_site(folder, more=""):
    (folder / "in").mkdir(parents=True)
    write_questions(folder / "in" / "jobs.csv", JOBS)
    (folder / "org.csv").write_text(ORGANISATION)
    return make_site(
        folder, 'organisation = "org.csv"\n' + one_cluster("csv", "in", more=f"cores = 32\n{more}")
    )
