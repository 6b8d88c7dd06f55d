"""Real output of Slurm 22.05 and 24.11, against the answers that came with it."""

import json
from collections import Counter
from datetime import UTC, datetime

import pytest

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import InputError
from tests.support.files import shared
from tests.support.slurm import (
    REFERENCE,
    SLURM,
    ZONE,
    expected_jobs,
    finished,
    read,
    runs,
    sacct_id,
    total,
)

NEWER = SLURM / "v24.11"
COLUMNS = {
    "user_name": "user",
    "account": "account",
    "queue": "partition",
    "qos": "qos",
    "job_name": "job_name",
    "reservation_id": "reservation_id",
    "resource_request": "resource_request",
}


def check(rows, folder=SLURM, without=()):
    answers = expected_jobs(folder)
    for row in rows:
        answer = answers[sacct_id(row), row["submit_time"]]
        for ours, theirs in COLUMNS.items():
            assert ours in without or (row[ours] or "") == answer[theirs]
        for name in ("start_time", "finish_time"):
            assert row[name] == (datetime.fromisoformat(answer[name]) if answer[name] else None)
        assert row["scheduler_state"].rstrip("+").split()[0] == answer["state"].split()[0]
        if row["start_time"] and row["finish_time"]:
            amounts = {name: name for name in ("run_seconds", "suspended_seconds", "num_cores", "num_hosts")}
            for ours, theirs in (amounts | {"max_mem_gb": "max_mem_gb", "num_gpus": "gpus"}).items():
                assert ours in without or row[ours] == pytest.approx(float(answer[theirs]), abs=1e-5)
            peak = (row["peak_mem_gb"] or 0) * 2**30
            assert "peak_mem_gb" in without or peak == float(answer["max_rss_bytes"] or 0)


def test_the_reference_dump():
    batch = read_file(REFERENCE, ZONE).batch
    assert (batch.records, batch.kept, batch.skipped, batch.rejected) == (168, 58, {"job step": 110}, [])
    rows = runs(REFERENCE)
    assert Counter(row["state"] for row in rows) == Counter(
        completed=39, running=4, cancelled=3, node_fail=3, failed=2, preempted=2, pending=2
    ) + Counter(["timeout", "requeued", "resized"])
    by_account = {name: total([r for r in rows if r["account"] == name]) for name in ("rtl", "physical")}
    assert by_account == {"rtl": 1618, "physical": 2017}
    running = [row for row in rows if row["state"] == "running"]
    assert all(row["finish_time"] is None and row["run_seconds"] > 0 for row in running)


@pytest.mark.parametrize("name", ["full_epoch.txt", "full.json.gz"])
@pytest.mark.parametrize(("folder", "answers"), [(SLURM, (58, 7492, 633)), (NEWER, (59, 7453, 634))])
def test_every_field_of_text_and_json(folder, name, answers):
    rows = runs(folder / name if (folder / name).exists() else REFERENCE)
    assert (len(rows), total(rows), total(rows, "num_gpus")) == answers
    # JSON also has the sum over a step's tasks, which test_memory.py compares with the text's.
    check(rows, folder, ("peak_mem_gb",) if name.endswith(".json.gz") else ())


SHORT = ("qos", "reservation_id", "resource_request", "max_mem_gb", "num_gpus")


@pytest.mark.parametrize(
    ("name", "zone", "count", "without"),
    [
        ("full_all_X_D", ZONE, 58, ("peak_mem_gb",)),
        ("full_short_D_trailing", ZONE, 58, SHORT),
        ("full_short_X", ZONE, 55, (*SHORT, "peak_mem_gb")),
        ("full_short_comma", ZONE, 55, (*SHORT[:3], "peak_mem_gb")),
        ("full_short_fixed", ZONE, 55, (*SHORT, "job_name")),
        ("full_headerless_xdmod", "UTC", 58, ("reservation_id", "resource_request", "peak_mem_gb")),
        ("full_headerless_hcs", ZONE, 55, (*SHORT[:2], *SHORT[3:], "user_name", "account", "job_name")),
    ],
)
def test_every_dialect(name, zone, count, without):
    rows = runs(SLURM / f"{name}.txt", zone=zone)
    assert len(rows) == count
    check(rows, without=without)


@pytest.mark.parametrize(
    ("name", "count", "core_seconds"),
    [
        ("sacct/full_all_D.txt", 58, 7492),
        ("sacct/full_all_D_noconvert.txt", 58, 7492),
        ("sacct/by_id_epoch.txt", 65, 7492),
        ("sacct/future_end.json.gz", 60, 7492),
        ("v24.11/sacct/full_all_D.txt", 59, 7453),
        ("v24.11/sacct/full_v40.json.gz", 59, 7453),
        ("v24.11/sacct/full_v41.json.gz", 59, 7453),
    ],
)
def test_the_larger_captures(name, count, core_seconds):
    rows = runs(shared(f"captures/slurm/{name}"))
    assert (len(rows), len(finished(rows)), total(rows)) == (count, 50, core_seconds)


def test_default_columns_are_refused_by_name():
    with pytest.raises(InputError, match=r"full_default_fixed.txt, line 1: .* add Start, End"):
        read(SLURM / "full_default_fixed.txt")


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_overlapping_dumps_merge(order):
    rows = runs(*(SLURM / f"dump{number}_epoch.txt" for number in order))
    assert (len(rows), total(rows)) == (58, 7492)
    check(rows)


def test_a_run_has_one_identity_in_every_format():
    ids = {row["run_id"] for row in runs(REFERENCE)}
    assert {row["run_id"] for row in runs(SLURM / "full.json.gz")} == ids
    # Two jobs that were cancelled before they became eligible are in no window of sacct's.
    logged = runs(SLURM / "jobcomp.txt")
    assert sorted(row["job_id"] for row in logged if row["run_id"] not in ids) == ["32", "6"]


def test_sacct_supersedes_jobcomp():
    rows = runs(SLURM / "jobcomp.txt", SLURM / "full_short_D_trailing.txt")
    assert (len(rows), total(rows)) == (60, 7492)


def test_jobcomp_alone():
    answers = expected_jobs()
    rows = [row for row in finished(runs(SLURM / "jobcomp.txt")) if row["job_id"] != "46"]
    assert len(rows) == 48
    for row in rows:
        answer = answers[sacct_id(row), row["submit_time"]]
        assert row["run_seconds"] == int(answer["run_seconds"]) + int(answer["suspended_seconds"])
        assert (row["num_cores"], row["num_gpus"]) == (int(answer["num_cores"]), int(answer["gpus"]))
        assert (row["scheduler_state"], row["suspended_seconds"]) == (answer["state"].split()[0], None)
    assert {"synth\nétape 二", '配置配線 "v2", ü'} <= {row["job_name"] for row in rows}


def test_json_has_source_lines_and_no_invented_exit_code():
    failed = next(row for row in runs(SLURM / "full.json.gz") if row["job_id"] == "2")
    assert failed["exit_status"] is None
    assert next(row for row in runs(NEWER / "full.json.gz") if row["job_id"] == "2")["exit_status"] == 3
    assert read(NEWER / "full.json.gz").table()["source_line"][0].as_py() == 3


def test_the_repeated_hour_in_los_angeles():
    answers = {(job, answer["start_time"]): answer for (job, _), answer in expected_jobs().items()}
    rows = finished(runs(SLURM / "dump3_losangeles.txt", zone="America/Los_Angeles"))
    assert total(rows) == 8391
    assert all(row["finish_time"] >= row["start_time"] for row in rows)
    crossing = next(row for row in rows if (row["job_id"], row["state"]) == ("42", "completed"))
    assert not crossing["time_is_ambiguous"]
    assert (
        answers["42", f"{crossing['start_time']:%FT%TZ}"]["finish_time"]
        == f"{crossing['finish_time']:%FT%TZ}"
    )


def test_phillips():
    rows = runs(shared("public/xdmod/phillips.log.gz"), zone="UTC")
    ran = finished(rows)
    assert (len(rows), len(ran), total(rows)) == (4285, 4046, 42_364_758)
    hours = [round(total(rows, name) / 3600, 4) for name in ("num_hosts", "num_gpus")]
    assert hours == [1344.8686, 506.9128]
    waited = sum((row["start_time"] - row["submit_time"]).total_seconds() for row in ran)
    assert round(waited / 3600, 4) == 18_829.9292


def xdmod_sample(name):
    rows = read(shared(f"public/xdmod/slurm/input/{name}.log"), "UTC").table().to_pylist()
    return rows, json.loads(shared(f"public/xdmod/slurm/output/{name}.json").read_text())


def test_xdmod_fields():
    rows, answers = xdmod_sample("accounting-logs")
    for row, answer in zip(rows, answers, strict=True):
        assert row["start_time"] == datetime.fromtimestamp(int(answer["start_time"]), UTC)
        assert (row["job_name"], row["user_name"]) == (answer["job_name"], answer["user_name"])
        for ours, theirs in (("num_cores", "ncpus"), ("num_gpus", "ngpus"), ("run_seconds", "elapsed")):
            # One sample job has 0 CPUs, which no job can have had.
            assert row[ours] == (int(answer[theirs]) or (None if ours == "num_cores" else 0))


def test_xdmod_arrays():
    rows, answers = xdmod_sample("accounting-logs-with-job-arrays")
    for row, answer in zip(rows, answers, strict=True):
        spans = [part.split("-") for part in (row["task_range"] or str(row["task_id"])).split(",")]
        assert [task for span in spans for task in range(int(span[0]), int(span[-1]) + 1)] == answer


def test_rows_that_xdmod_skips_are_kept():
    assert [row["state"] for row in xdmod_sample("non-ended-job-state")[0]] == ["running", "pending"]
    assert [row["scheduler_state"] for row in xdmod_sample("unknown-job-state")[0]] == ["FOO", "BAR"]
    assert xdmod_sample("utf8-multibyte-chars")[0][0]["job_name"] == "aàb"
