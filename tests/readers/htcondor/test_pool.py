"""A real pool's output, against the answers that came with it."""

import csv
import random
from datetime import datetime

import pytest

from corehours.accounting.jobs.direct import merge_readings
from corehours.core.errors import InputError
from tests.support.files import shared
from tests.support.htcondor import (
    BY_GROUP,
    BY_OWNER,
    EPOCHS,
    HISTORY,
    QUEUE,
    STATUS,
    history_ads,
    reading,
    runs_of,
    saved,
    seconds_by,
)

# The history lacks job 20, which is still in the queue. Its first run was 16 s of 2 cores and a GPU.
LEFT_BY_OWNER = BY_OWNER[0] | {"hccora": 447 - 32}, {"hccora": 177 - 16}
LEFT_BY_GROUP = BY_GROUP[0] | {"group_bio": 473 - 32}, {"group_bio": 177 - 16}


def captured(name):
    return shared(f"captures/htcondor/{name}")


def totals(rows):
    return seconds_by(rows, "user_name"), seconds_by(rows, "account")


@pytest.mark.parametrize(
    "name",
    ["spool/epoch_history", "condor_history/end_epochs_long.txt.gz", "condor_history/end_epochs.json.gz"],
)
def test_each_format_of_the_epochs_gives_every_run(name):
    rows = runs_of(captured(name))
    assert totals(rows) == (BY_OWNER, BY_GROUP)
    assert len(rows) == 32 and not any(row["usage_is_estimate"] for row in rows)


@pytest.mark.parametrize("name", ["end_long.txt", "end.json", "end.jsonl"])
def test_each_format_of_condor_history_gives_the_totals(name):
    assert totals(runs_of(captured(f"condor_history/{name}"))) == (LEFT_BY_OWNER, LEFT_BY_GROUP)


def test_the_history_alone_gives_the_totals_and_marks_earlier_runs():
    rows = runs_of(*HISTORY)
    assert totals(rows) == (LEFT_BY_OWNER, LEFT_BY_GROUP)
    assert sum(row["run_seconds"] or 0 for row in rows) == 593
    assert {row["job_id"] for row in rows if row["usage_is_estimate"]} == {"5", "6", "12", "14", "16", "17"}
    names = ("run_seconds", "num_cores", "num_gpus", "max_mem_gb", "usage_is_estimate")
    sixth = [tuple(row[name] for name in names) for row in rows if row["job_id"] == "6"]
    assert sixth == [(12, 3, 1, None, True), (9, 3, 1, None, True), (30, 4, 2, 8, False)]


def test_files_for_one_job(tmp_path):
    ads = [text.rpartition("*** Offset")[0] for text in history_ads(*HISTORY)]
    paths = [saved(tmp_path, text, f"history.{number}.0") for number, text in enumerate(ads)]
    assert totals(runs_of(*paths)) == (LEFT_BY_OWNER, LEFT_BY_GROUP)


def test_everything_together_in_any_order_gives_the_runs_of_the_event_logs():
    patterns = ("spool/*", "startd_history/*", "condor_[hq]*/*long*", "condor_[hq]*/*json*")
    readings = [reading(path) for pattern in patterns for path in sorted(captured("").glob(pattern))]
    assert len(readings) == 15
    orders = []
    for seed in range(3):
        random.Random(seed).shuffle(readings)
        warnings = []
        rows = merge_readings(readings, warn=warnings.append)
        orders.append(rows.drop_columns(["source_file", "source_line"]).to_pylist())
        assert not warnings
    rows = orders[0]
    assert orders[1:] == [rows, rows]
    assert totals(rows) == (BY_OWNER, BY_GROUP)
    assert not any(row["usage_is_estimate"] for row in rows)

    ran = sorted((row for row in rows if row["run_seconds"]), key=lambda r: (int(r["job_id"]), r["task_id"]))
    logged = list(csv.DictReader(captured("expected/runs.csv").read_text().splitlines()))
    states = {"running": "running", "removed": "cancelled"}
    for row, run in zip(ran, logged, strict=True):
        assert (row["job_id"], row["task_id"], row["user_name"]) == (
            run["job"],
            int(run["proc"]),
            run["owner"],
        )
        sizes = row["num_cores"], row["num_gpus"], row["max_mem_gb"] * 1024, row["node_list"] or ""
        assert sizes == (int(run["cores"]), int(run["gpus"]), int(run["memory_mib"]), run["host"])
        if run["end"]:
            assert row["finish_time"] == datetime.fromisoformat(run["end"])
        if run["ended_by"] == "exited":
            assert row["state"] == ("failed" if run["job"] in ("10", "11", "14") else "completed")
        else:
            assert row["state"] == (
                "cancelled" if run["job"] == "18" else states.get(run["ended_by"], "requeued")
            )
    assert [row["run_seconds"] for row in rows if row["state"] == "running"] == [119]
    never = {row["job_id"]: row["state"] for row in rows if not row["start_time"]}
    assert never == {"7": "cancelled", "21": "pending"}


@pytest.mark.parametrize("seed", range(2))
def test_some_of_the_epochs_and_an_early_queue_leave_the_core_time_as_it_is(tmp_path, seed):
    some = random.Random(seed).sample(history_ads(EPOCHS), 16)
    rows = runs_of(*HISTORY, QUEUE, saved(tmp_path, "".join(some)), captured("condor_q/mid_long.txt"))
    assert totals(rows) == (BY_OWNER, BY_GROUP)
    assert [row["job_id"] for row in rows if not row["finish_time"]] == ["21", "20"]


def test_two_access_points_with_the_same_numbers_and_times(tmp_path):
    paths = [*HISTORY, QUEUE]
    others = [saved(tmp_path, path.read_text().replace('"ap1.', '"ap2.'), path.name) for path in paths]
    rows = runs_of(*paths, EPOCHS, *others)
    assert seconds_by(rows, "scheduler_server")[0] == {f"ap{n}.larch.example.org": 1298 for n in (1, 2)}
    assert len({row["run_id"] for row in rows}) == len(rows) == 2 * 37


def test_a_dump_without_global_ids_repeats_no_run(tmp_path):
    bare = saved(tmp_path, "".join(history_ads(*HISTORY)).replace("GlobalJobId", "Other"))
    assert totals(runs_of(*HISTORY, EPOCHS, bare)) == (BY_OWNER, BY_GROUP)


@pytest.mark.parametrize("name", ["end_long.txt", "mid_long.txt", "end.json"])
def test_each_machine_counts_once(name):
    nodes = reading(captured(f"condor_status/{name}")).table("node_records").to_pylist()
    found = {
        node["node"].split(".")[0]: (node["cores"], node["memory_gb"] * 1024, node["gpus"]) for node in nodes
    }
    assert found == {"ep1": (16, 64000, 0), "gpu1": (12, 96000, 4), "old1": (8, 16000, 0)}
    assert {(node["state"], node["is_partial"], node["time_is_estimate"]) for node in nodes} == {
        ("up", False, False)
    }


def test_a_listing_that_is_cut_or_chosen_is_partial(tmp_path):
    text = STATUS.read_text()
    cut = text[: text.index("GPUs = 3")]
    labelled = [
        f"### 1798512000 condor_status -long -constraint DynamicSlot =!= true\n{text}",
        f"### 1798513000 condor_status -long -avail\n{text}",
        f"### 1798514000 condor_q -long\n### 1798514000 condor_status -long\n{cut}",
    ]
    read = reading(saved(tmp_path, "".join(labelled)))
    assert any("do not count as removed" in warning for warning in read.batch.warnings)
    nodes = read.table("node_records").to_pylist()
    found = [(node["time"].timestamp() - 1798512000, node["is_partial"]) for node in nodes]
    assert found == [*[(0, False)] * 3, *[(1000, True)] * 3, (2000, True)]


@pytest.mark.parametrize(
    "name",
    ["condor_history/end.xml.gz", "condor_history/end_af.txt", "condor_q/end_table.txt", "events/1.log"],
)
def test_other_output_is_refused_with_advice(name):
    with pytest.raises(InputError, match="HTCondor"):
        reading(captured(name))
