import re
import shutil
from datetime import UTC, datetime

import pytest

from tests.support.gridengine import BIRCH, GRIDENGINE
from tests.support.schedules import PUBLIC, capture_lines
from tests.support.sites import build, command, make_site, one_cluster, query

MEASURED = GRIDENGINE / "measured"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    files = [str(MEASURED / name) for name in ("accounting", "schedule")]
    more = f'[clusters.m]\nscheduler = "gridengine"\nfiles = {files}'
    names = ("accounting", "reporting", "schedule", "qrstat.txt")
    config = one_cluster("gridengine", *(BIRCH / name for name in names), more=more)
    build(folder := make_site(tmp_path_factory.mktemp("site"), config))
    return folder


def listings():
    for cluster, folder in (("c", GRIDENGINE), ("m", MEASURED)):
        times = dict(line.split() for line in (folder / "interval_times.tsv").read_text().splitlines())
        for number, text in re.findall(
            r"qsched -a \(interval (\d+)\)\n([^#]*)", (folder / "qsched.txt").read_text()
        ):
            yield cluster, float(times[number]), [line.split() for line in text.splitlines()[2:]]


@pytest.mark.parametrize("cluster, time, listed", list(listings()))
def test_promises_equal_qsched(site, cluster, time, listed):
    def as_qsched(row):
        # qsched shows "no limit" as the last second of 32-bit time.
        ends = (row["promised_start"], row["promised_end"] or "2106-02-07T06:28:15Z")
        times = " ".join(f"{datetime.fromisoformat(end):%m/%d/%Y %H:%M:%S}" for end in ends).split()
        memory = f"{row['h_vmem_gb']:g}G" if row["h_vmem_gb"] >= 1 else f"{row['h_vmem_gb'] * 1024:g}M"
        return [f"{row['job_id']}.{row['task_id']}", row["user_name"], *times, str(row["slots"]), memory]

    at = datetime.fromtimestamp(time, UTC).isoformat()
    rows = command("promises", "--site", site, "--cluster", cluster, "--at", at, "--format", "json").json
    assert [as_qsched(row) for row in rows] == listed


def test_promises_says_what_is_wrong(site):
    unnamed = command("promises", "--site", site)
    assert (unnamed.code, "name one of c, m with --cluster" in unnamed.err) == (2, True)
    early = command("promises", "--site", site, "--cluster", "c", "--at", "2026-01-01")
    assert (early.code, "begins later, at 2026-03-10T22:58:11" in early.err) == (1, True)
    latest = command("promises", "--site", site, "--cluster", "c")
    assert (latest.code, "No job held a promise" in latest.err) == (0, True)


def test_job_says_behind_which_jobs_a_promise_slipped(site):
    def told(job):
        return command("job", job, "--site", site, "--cluster", "c").out.partition("Promised starts")[2]

    assert "23:36:41 UTC; waiting for job 7, which had run past its planned end" in told("9")
    assert "23:44:21 UTC; waiting for job 9, which was ahead of it" in told("8")
    assert "began, 11 min later than first promised" in told("8")
    assert "began, 8.5 min earlier than first promised" in told("5")


def test_three_sources_give_three_advance_reservations(site):
    rows = query(
        site,
        """
        SELECT reservation_id, name, status, strftime(start_time, '%H:%M'), strftime(end_time, '%H:%M'),
            round(reserved_core_hours * 3600), round(used_core_hours * 3600), round(idle_core_hours * 3600)
        FROM reservation_occurrences ORDER BY 1
        """,
    )
    used = 2 * 437 + 301  # Jobs 12 and 17.
    assert rows == [
        ("1", "tapeout", "held", "23:55", "00:15", 4 * 1200, used, 4 * 1200 - used),
        ("2", "cancelled", "cancelled", "00:20", "00:30", 0, 0, 0),
        ("3", "unused", "held", "00:05", "00:15", 600, 0, 600),
    ]


@pytest.mark.deep
def test_nights_equal_one_run_and_leave_old_months_alone(tmp_path):
    def tables():
        return [query(tmp_path, f"FROM {table} ORDER BY ALL") for table in (*PUBLIC, "job_runs")]

    # In this zone April begins at the capture's midnight.
    names = ("accounting", "reporting", "schedule")
    logs = {name: capture_lines(21 * 86400 + 4 * 3600, name) for name in names}
    make_site(tmp_path, one_cluster("gridengine", *names, timezone="America/New_York"))
    months = []
    for cuts in ((16, 200, 1200), (27, 420, 3000), (None, None, None)):
        for name, cut in zip(names, cuts, strict=True):
            (tmp_path / name).write_text("".join(logs[name][:cut]))
        months.append([key.month for key in build(tmp_path).built["schedule"]])
    assert months == [["2026-03"], ["2026-03", "2026-04"], ["2026-04"]]
    totals = "SELECT count(start_time), sum(cpu_seconds), sum(run_seconds) FROM job_runs"
    assert query(tmp_path, totals) == [(74, 49721, 25068 + 320)]
    nightly = tables()
    shutil.rmtree(tmp_path / "warehouse")
    build(tmp_path)
    assert tables() == nightly
    assert query(tmp_path, "SELECT count(*) FROM schedule_intervals GROUP BY month ORDER BY month") == [
        (124,),
        (122,),
    ]
