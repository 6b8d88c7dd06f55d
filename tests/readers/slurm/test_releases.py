"""Dumps of Open XDMoD's earlier releases, and JSON of Slurm's."""

import json
from itertools import permutations

import pytest

from corehours.readers.slurm.sacct import SacctText
from tests.support.reading import read_in_chunks, read_on_two_nights
from tests.support.slurm import JOBS, written
from tests.support.tearing import check_tears

# From docs/resource-manager-slurm.md at each release's tag.
XDMOD = {
    release: f"""JobID JobIDRaw Cluster Partition {qos} Account Group GID User UID Submit Eligible Start End
    Elapsed ExitCode State NNodes NCPUS ReqCPUS ReqMem {resources} Timelimit NodeList JobName""".split()
    for release, qos, resources in [
        ("8.5", "", "ReqGRES ReqTRES"),
        ("9.0", "", "ReqGRES ReqTRES AllocTRES"),
        ("9.5", "", "ReqTRES AllocTRES"),
        ("10.0", "QOS", "ReqTRES AllocTRES"),
    ]
}
PLAIN = JOBS[0] | {"ReqGRES": "", "NCPUS": "32", "AllocTRES": "cpu=32,mem=8G,node=1", "JobName": "a|b"}
GPUS = JOBS[1] | {"ReqGRES": "gpu:2", "AllocTRES": "cpu=12,gres/gpu=2,mem=8G,node=1"}
WAITED = JOBS[2] | {"ReqGRES": "", "AllocTRES": "", "State": "CANCELLED", "Elapsed": "00:00:00"}
WAITED |= {"Start": WAITED["End"], "NodeList": "None assigned"}


def lines(release, *jobs):
    return "".join("|".join(job[name] for name in XDMOD[release]) + "\n" for job in jobs)


@pytest.mark.parametrize(
    "releases", [*((release,) for release in XDMOD), *permutations(XDMOD, 2), tuple(XDMOD)]
)
def test_xdmods_columns_alone_or_joined(reading, releases):
    found = reading("".join(lines(release, PLAIN, GPUS, WAITED) for release in releases))
    rows = found.table().select(["user_name", "account", "job_name", "num_cores", "num_gpus"]).to_pylist()
    expected = [
        ("ann", "physics", "a|b", 32, 0),
        ("bob", "bio", "sim2", 12, 2),
        ("cat", "chem", "sim3", 64, 0),
    ]
    assert [tuple(row.values()) for row in rows] == expected * len(releases)
    assert (found.batch.rejected, found.batch.warnings) == ([], {})


def test_changes_of_columns_do_not_depend_on_chunks_or_nights(tmp_path):
    path = written(tmp_path, "".join(lines(release, PLAIN, GPUS, WAITED) for release in [*XDMOD, "8.5"]))
    whole = read_in_chunks(path, 2**20)
    assert read_in_chunks(path, 300) == whole
    for cut in (700, 1500, 2200):
        assert read_on_two_nights(path, cut, tmp_path) == whole


@pytest.mark.parametrize("release", XDMOD)
def test_a_torn_line_is_not_a_change_of_columns(release):
    earlier, first, second = (lines(release, job) for job in (GPUS | JOBS[0], GPUS, GPUS | JOBS[2]))
    assert all(tear.keeps_second for tear in check_tears(SacctText, first, second, earlier))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("QOS", "qos"),
        ("Timelimit", "time_limit_seconds"),
        ("Eligible", "eligible_time"),
        ("Group", "group_name"),
    ],
)
@pytest.mark.parametrize("job", [PLAIN, GPUS])
def test_a_databases_null(reading, job, name, column):
    found = reading(lines("10.0", job | {name: r"\N"}, job, job | {name: r"\N"}))
    assert [value is None for value in found.table()[column].to_pylist()] == [True, False, True]
    assert found.batch.warnings == {}


def test_a_databases_time_zero(reading):
    found = reading(lines("10.0", WAITED | dict.fromkeys(("Eligible", "Start"), "1970-01-01T00:00:00")))
    (record,) = found.table().to_pylist()
    assert (record["eligible_time"], record["start_time"], found.batch.warnings) == (None, None, {})


ELIGIBLE = 1_774_774_800


def document(release, state="COMPLETED", steps=(), **times):
    time = {"submission": ELIGIBLE, "eligible": ELIGIBLE, "start": ELIGIBLE, "suspended": 0} | times
    job = {"job_id": 1, "allocation_nodes": 1, "nodes": "cn01", "state": {"current": state}, "time": time}
    job |= {"tres": {"allocated": [{"type": "cpu", "count": 4}]}, "steps": [{"time": step} for step in steps]}
    return json.dumps({"meta": {"Slurm": {"release": release}}, "errors": [], "jobs": [job]})


@pytest.mark.parametrize(
    ("text", "wait"),
    [
        (document("21.08.8-2", end=ELIGIBLE + 9000, elapsed=1000), 8000),
        (document("22.05.7", end=ELIGIBLE + 9000, elapsed=1000, suspended=500), 7500),
        (document("22.05.7", end=ELIGIBLE + 9000, elapsed=0), 9000),
        (document("22.05.8", end=ELIGIBLE + 1000, elapsed=1000), 0),
        (
            document(
                "22.05.6",
                "RUNNING",
                [{"start": ELIGIBLE + 700}, {"start": ELIGIBLE + 600}],
                end=0,
                elapsed=50,
            ),
            600,
        ),
        (f"### {ELIGIBLE + 650} sacct --json\n" + document("22.05.6", "RUNNING", end=0, elapsed=50), 600),
        (document("22.05.10", "RUNNING", end=0, elapsed=50), 0),
    ],
)
def test_json_that_has_the_eligible_time_as_its_start(reading, text, wait):
    assert reading(text).table()["start_time"][0].as_py().timestamp() == ELIGIBLE + wait


def test_such_a_running_job_is_rejected_if_nothing_shows_its_start(reading):
    (rejection,) = reading(document("21.08.5", "RUNNING", end=0, elapsed=50)).batch.rejected
    assert "22.05.8" in rejection.reason


def test_such_a_waiting_job_has_no_start(reading):
    assert reading(document("21.08.5", "PENDING", end=0, elapsed=0)).table()["start_time"].to_pylist() == [
        None
    ]
