"""A real OpenPBS server's log, against the figures that come with the capture."""

from collections import Counter

import pytest

from corehours.accounting.jobs.direct import merge_readings
from tests.support.fuzzing import check_cuts, check_damage, lines_in
from tests.support.pbs import CEDAR, CORE_SECONDS, LOGS, ZONE, total
from tests.support.reading import read


@pytest.fixture(scope="module")
def readings():
    return [read(path, ZONE) for path in LOGS]


@pytest.fixture(scope="module")
def rows(readings):
    return merge_readings(readings).to_pylist()


def of_job(rows, job_id, *columns):
    return [tuple(row[name] for name in columns) for row in rows if row["job_id"] == job_id]


def test_totals(rows):
    assert total(rows) == CORE_SECONDS
    assert total(row for row in rows if row["reservation_id"]) == 1_070_004
    assert total(rows, "num_gpus") == 93_660
    # 101 E records, one R record, and job 106's first phase.
    assert sum(row["start_time"] is not None for row in rows) == 103


def test_nothing_is_rejected_or_warned_of(readings):
    assert [found.path for found in readings if found.batch.rejected or found.batch.warnings] == []
    assert sum(found.batch.records for found in readings) == sum(p.read_text().count("\n") for p in LOGS)
    skipped = sum((found.batch.skipped for found in readings), Counter())
    assert skipped["licence count"] == 3317
    assert skipped["array parent: its subjobs are the runs"] == 6


def test_a_rerun_is_a_run(rows):
    assert of_job(rows, "41", "state", "num_cores", "run_seconds") == [
        ("requeued", 16, 3300),
        ("completed", 16, 7001),
    ]


def test_suspension_is_not_charged(rows):
    (row,) = (row for row in rows if row["job_id"] == "105")
    assert (row["run_seconds"], row["suspended_seconds"]) == (8400, 3600)
    assert (row["finish_time"] - row["start_time"]).total_seconds() == 12_000


def test_a_job_that_gave_nodes_back_is_charged_by_its_phases(rows):
    assert of_job(rows, "106", "state", "num_cores", "run_seconds", "node_list") == [
        ("resized", 12, 3583, "cn001,cn002,cn003"),
        ("completed", 4, 3617, "cn001"),
    ]


def test_an_array_is_its_subjobs(rows):
    assert sorted(of_job(rows, "40", "task_id", "run_seconds")) == [(task, 2700) for task in range(1, 7)]
    assert set(of_job(rows, "132", "task_id", "task_range", "state")) == {
        (1, None, "completed"),
        (2, None, "completed"),
        (3, None, "cancelled"),
        (4, None, "cancelled"),
        (None, "5", "cancelled"),
    }


def test_jobs_deleted_before_they_started(rows):
    waited = {row["job_id"]: row for row in rows if row["start_time"] is None and not row["task_range"]}
    assert set(waited) == {"43", "45", "58"}
    assert {(row["state"], row["run_seconds"]) for row in waited.values()} == {("cancelled", None)}
    assert waited["45"]["finish_time"].isoformat() == "2026-10-30T14:05:00+00:00"


def test_names(rows):
    columns = ("account", "project", "account_string", "group_name", "queue", "max_mem_gb")
    assert of_job(rows, "38", *columns) == [
        ("big project", "big project", "acme chips", "design", "workq", 8)
    ]
    assert of_job(rows, "35", "account", "reservation_id", "reservation_name") == [
        (None, "S15.pbs-head", "standup")
    ]
    assert of_job(rows, "94", "queue", "reservation_id", "reservation_name") == [
        ("R96", "R96.pbs-head", None)
    ]


def test_resources_are_numbers(rows):
    ((text,),) = of_job(rows, "38", "resources")
    resources = dict(pair.split("=") for pair in text.split(","))
    assert resources["Resource_List.walltime"] == "7200"
    assert resources["Resource_List.mem"] == str(8 * 2**20)
    assert resources["resources_used.walltime"] == "3000"
    assert all(value.isdigit() for value in resources.values())


def test_a_wrong_zone_is_pointed_out():
    (message,) = read(LOGS[0], "Europe/Berlin").batch.warnings
    assert "Set the cluster's timezone" in message


def test_chunks_and_nights_change_nothing(tmp_path):
    check_cuts(CEDAR / "accounting" / "20261101", tmp_path)


def test_damage(tmp_path):
    text = "".join(path.read_text() for path in LOGS[:3])
    jobs = (";41.", ";45.", ";38.", ";105.", ";106.", ";112.", ";132[", ";R2.")
    sample = tmp_path / "sample"
    sample.write_text("".join(line for line in text.splitlines(True) if any(job in line for job in jobs)))
    check_damage(sample, tmp_path, lines_in)
