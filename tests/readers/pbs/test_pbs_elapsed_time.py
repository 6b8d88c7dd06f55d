"""Checkpoints, and walltimes that start and end disprove. The records are synthetic."""

import json
import time

import pytest

from tests.support.pbs import T, ended, line, log, pick, started
from tests.support.reading import read, runs
from tests.support.sites import build, contents, make_site, one_cluster, query

HOUR = 3600
START = line(0, "S", text=started(0))


def end(start, finish, walltime, kind="E", **given):
    return line(finish, kind, text=ended(start, finish, walltime=walltime, **given))


def periods(folder, *lines):
    return pick(runs(log(folder, *lines)), "start_time", "finish_time", "run_seconds", "state")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        pytest.param(
            [line(6 * HOUR, "C"), line(9 * HOUR, "T"), end(9 * HOUR, 11 * HOUR, 8 * HOUR)],
            [(0, 6, 6, "requeued"), (9, 11, 2, "completed")],
            id="once",
        ),
        pytest.param(
            [
                *(line(hour * HOUR, kind) for hour, kind in ((1, "C"), (2, "T"), (4, "C"), (7, "T"))),
                end(7 * HOUR, 8 * HOUR, 4 * HOUR),
            ],
            [(0, 1, 1, "requeued"), (2, 4, 2, "requeued"), (7, 8, 1, "completed")],
            id="twice",
        ),
        pytest.param([line(HOUR, "C")], [(0, 1, 1, "requeued")], id="still held"),
        pytest.param(
            [line(HOUR, "C"), line(2 * HOUR, "T")],
            [(0, 1, 1, "requeued"), (2, None, 0, "running")],
            id="running again",
        ),
        pytest.param(
            [line(HOUR, "C"), line(5 * HOUR, "D")], [(0, 1, 1, "requeued")], id="deleted while held"
        ),
        pytest.param(
            [line(HOUR, "C"), line(5 * HOUR, "D"), end(0, 5 * HOUR, HOUR, status=271)],
            [(0, 1, 1, "cancelled")],
            id="ended while held",
        ),
        pytest.param(
            [line(9 * HOUR, "T"), end(9 * HOUR, 11 * HOUR, 5 * HOUR)],
            [(0, 3, 3, "requeued"), (9, 11, 2, "completed")],
            id="its host went down",
        ),
        pytest.param(
            [
                line(HOUR, "C"),
                end(0, HOUR, HOUR, "R"),
                line(2 * HOUR, "T"),
                end(2 * HOUR, 4 * HOUR, 3 * HOUR),
            ],
            [(0, 1, 1, "requeued"), (2, 4, 2, "completed")],
            id="with an R record",
        ),
        pytest.param(
            [
                line(HOUR, "C", text="Checkpointed"),
                line(2 * HOUR, "C", text="Checkpointed and held"),
                line(3 * HOUR, "T", text="Restart from checkpoint"),
                end(3 * HOUR, 4 * HOUR, 3 * HOUR),
            ],
            [(0, 2, 2, "requeued"), (3, 4, 1, "completed")],
            id="Torque",
        ),
        pytest.param(
            [line(HOUR, "C"), line(3 * HOUR, "T"), end(0, 4 * HOUR, 2 * HOUR)],
            [(0, 1, 1, "requeued"), (3, 4, 1, "completed")],
            id="the end has the first start",
        ),
    ],
)
def test_each_stretch_between_checkpoints_is_a_run(tmp_path, lines, expected):
    in_seconds = [(*(hours and hours * HOUR for hours in row[:3]), row[3]) for row in expected]
    assert periods(tmp_path, START, *lines) == in_seconds


@pytest.mark.parametrize("restart", [line(9 * HOUR, "T"), line(9 * HOUR, "S", text=started(9 * HOUR))])
def test_the_stretches_share_the_cpu_time_and_the_walltime(tmp_path, restart):
    last = end(9 * HOUR, 11 * HOUR, 8 * HOUR, more="resources_used.cput=32:00:00")
    rows = runs(log(tmp_path, START, line(6 * HOUR, "C"), restart, last))
    assert pick(rows, "cpu_seconds", "num_cores", "user_name") == [
        (24 * HOUR, 4, "ann"),
        (8 * HOUR, 4, "ann"),
    ]
    assert [row["resources"].rpartition("walltime=")[2] for row in rows] == ["21600", "7200"]


@pytest.mark.deep
def test_restarts_in_later_months_night_by_night(tmp_path):
    days = 86400
    nights = [
        START + line(HOUR, "C"),
        line(10 * days, "T") + line(10 * days + HOUR, "C"),
        line(40 * days, "T") + end(40 * days, 40 * days + HOUR, 3 * HOUR, more="resources_used.cput=90"),
    ]
    site = make_site(tmp_path, one_cluster("pbs", "log*"))
    for number, text in enumerate(nights):
        log(site, text, name=f"log{number}")
        build(site)
    assert query(site, "SELECT month, run_seconds, cpu_seconds FROM job_runs ORDER BY 1") == [
        (month, HOUR, 30) for month in ("2026-01", "2026-02", "2026-03")
    ]
    nightly = contents(site)
    build(site, full=True)
    assert contents(site) == nightly


@pytest.mark.parametrize(
    ("record", "seconds", "warning"),
    [
        (end(0, 2 * HOUR, 3 * HOUR), 2 * HOUR, "$wallmult"),
        (end(0, 2 * HOUR, 3 * HOUR, "R"), 2 * HOUR, "$wallmult"),
        (end(0, 100, 102), 102, None),
        (end(0, 2 * HOUR, 0), 2 * HOUR, "walltime of 0"),
        (end(0, 200, 0, "R", status=-11, more="resources_used.cput=700"), 200, "walltime of 0"),
        (end(0, 5, 0, more="resources_used.cput=1"), 0, None),
        (end(0, 600, 0, status=-3), 0, None),
    ],
)
def test_start_and_end_stand_in_for_a_walltime_that_they_disprove(tmp_path, record, seconds, warning):
    assert pick(runs(log(tmp_path, record)), "run_seconds") == [(seconds,)]
    assert [warning in message for message in read(tmp_path / "log").batch.warnings] == [True] * bool(warning)


@pytest.mark.parametrize("walltime", [0, 3 * HOUR, 6 * HOUR])
def test_suspension_is_left_out_of_what_stands_in(tmp_path, walltime):
    lines = START, line(HOUR, "z"), line(3 * HOUR, "r"), end(0, 4 * HOUR, walltime)
    assert pick(runs(log(tmp_path, *lines)), "run_seconds", "suspended_seconds") == [(2 * HOUR, 2 * HOUR)]


def listed(folder, **attributes):
    times = {"ctime": 0, "stime": 0} | attributes.pop("times", {})
    job = {name: time.asctime(time.gmtime(T + at)) for name, at in times.items()}
    job |= {"Job_Owner": "ann@login", "exec_host": "n1/0*4", "Resource_List": {"ncpus": 4}} | attributes
    document = {"timestamp": T + 4 * HOUR, "pbs_version": "23", "pbs_server": "head", "Jobs": {"7.head": job}}
    return log(folder, json.dumps(document, indent=4), name="qstat")


def test_qstat_has_the_same_faults(tmp_path):
    used = {"walltime": "00:00:00", "cput": "07:00:00"}
    finished = listed(tmp_path, job_state="F", times={"obittime": 2 * HOUR}, resources_used=used)
    assert pick(runs(finished), "run_seconds") == [(2 * HOUR,)]
    running = listed(tmp_path, job_state="R", resources_used={"walltime": "06:00:00"})
    assert pick(runs(running), "run_seconds") == [(4 * HOUR,)]


def test_qstat_counts_a_restarted_job_from_its_restart(tmp_path):
    running = listed(
        tmp_path, job_state="R", times={"stime": 2 * HOUR}, resources_used={"walltime": "02:30:00"}
    )
    rows = runs(running, log(tmp_path, START, line(HOUR, "C"), line(2 * HOUR, "T")))
    assert pick(rows, "run_seconds", "state") == [(HOUR, "requeued"), (1.5 * HOUR, "running")]


@pytest.mark.parametrize(
    "name",
    ["4410.10", "1e3", "1E+05", "-0", "007", "0x1F", ".5", "9" * 5000, "NaN", "Infinity", "true", "null"],
)
def test_names_that_json_prints_bare_stay_as_written(tmp_path, name):
    path = listed(tmp_path, job_state="R", **dict.fromkeys(("project", "Job_Name", "queue", "euser"), "NAME"))
    path.write_text(path.read_text().replace('"NAME"', name))
    assert pick(runs(path), "account", "job_name", "queue", "user_name", "num_cores") == [(*[name] * 4, 4)]


@pytest.mark.parametrize(("walltime", "expected"), [(0, None), (HOUR, 0)])
def test_a_cpu_time_of_0_is_lost_with_the_walltime(tmp_path, walltime, expected):
    (run,) = runs(log(tmp_path, end(0, HOUR, walltime, more="resources_used.cput=00:00:00")))
    assert (run["run_seconds"], run["cpu_seconds"]) == (HOUR, expected)
