import json
import lzma

import pytest

from corehours.accounting.jobs.direct import merge_readings, read_file
from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from corehours.readers.driver import file_source
from corehours.readers.registry import recognise
from tests.support.files import DATA
from tests.support.fuzzing import check_cuts, check_damage
from tests.support.pbs import CORE_SECONDS, LOGS, ZONE, pick, total
from tests.support.reading import read, runs

HISTORIES = [DATA / "pbs" / f"qstat-fx.{form}.xz" for form in ("txt", "json")]
SNAPSHOTS = [DATA / "pbs" / f"qstat-f.{form}" for form in ("txt", "json")]
TORQUE = """\
Job Id: 179[2].host
    Job_Name = sim
    Job_Owner = ann@login
    resources_used.walltime = 00:10:00
    job_state = C
    Account_Name = chip
    ctime = Sun Nov  1 01:10:00 2026
    exec_host = n1/0+n1/1+n
\t2/0
    start_time = Sun Nov  1 01:20:00 2026
    comp_time = Sun Nov  1 01:30:00 2026
    exit_status = 3
"""


@pytest.fixture(scope="module")
def logs():
    return [read(path, ZONE) for path in LOGS[:3]]


def without_source(rows):
    return [{name: value for name, value in row.items() if not name.startswith("source")} for row in rows]


@pytest.mark.parametrize("paths", [HISTORIES, SNAPSHOTS])
def test_text_and_json_agree_and_hold_no_environment(paths):
    text, document = (without_source(runs(path, timezone=ZONE)) for path in paths)
    assert text and text == document
    assert "/opt/" not in str(text) and "PBS_O_" not in str(text)


def test_history_agrees_with_the_log(logs):
    logged = {row["run_id"]: row for row in merge_readings(logs).to_pylist()}
    listed = [
        row for row in runs(HISTORIES[0], timezone=ZONE) if row["start_time"] and row["job_id"] != "106"
    ]
    listed = [
        row for row in listed if row["start_time"] <= max(run["finish_time"] for run in logged.values())
    ]
    # Of the log's 103 runs, qstat has forgotten the rerun, two subjobs and the phases of job 106.
    assert len(listed) == 103 - 1 - 2 - 2
    names = ("state", "user_name", "account", "queue", "num_cores", "num_gpus", "run_seconds", "node_list")
    assert pick(listed, *names) == pick([logged[row["run_id"]] for row in listed], *names)


def test_log_and_qstat_together_count_each_run_once(logs):
    everything = [read(path, ZONE) for path in (*HISTORIES, *SNAPSHOTS)] + logs
    rows = merge_readings(everything).to_pylist()
    assert total(rows) == CORE_SECONDS
    assert len(rows) == 103 + 3 + 1


def test_a_running_job_counts_up_to_its_reported_walltime():
    listed = json.loads(SNAPSHOTS[1].read_text())["Jobs"]
    running = [row for row in runs(SNAPSHOTS[0], timezone=ZONE) if row["state"] == "running"]
    assert len(running) == sum(job["job_state"] == "R" for job in listed.values()) > 0
    for row in running:
        hours, minutes, seconds = listed[f"{row['job_id']}.pbs-head"]["resources_used"]["walltime"].split(":")
        elapsed = 3600 * int(hours) + 60 * int(minutes) + int(seconds)
        assert (row["finish_time"], (row["counted_until"] - row["start_time"]).total_seconds()) == (
            None,
            elapsed,
        )


def test_torque_in_the_repeated_hour_is_flagged_until_the_log_settles_it(tmp_path):
    listing, log = tmp_path / "qstat", tmp_path / "log"
    listing.write_text(TORQUE)
    names = ("task_id", "user_name", "account", "num_cores", "node_list", "exit_status", "time_is_ambiguous")
    assert pick(runs(listing, timezone=ZONE), *names) == [(2, "ann", "chip", 3, "n1,n2", 3, True)]
    second = 1_793_512_800  # The second 01:00.
    log.write_text(f"11/01/2026 01:20:00;S;179[2].host;user=ann ctime={second + 600} start={second + 1200}\n")
    (row,) = runs(listing, log, timezone=ZONE)
    assert (row["start_time"].timestamp(), row["finish_time"].timestamp()) == (second + 1200, second + 1800)


def test_a_rejected_job_shows_no_environment(tmp_path):
    path = tmp_path / "qstat"
    path.write_text(f"{TORQUE}\nJob Id: 180.host\n    Variable_List = TOKEN=secret\n")
    (rejection,) = read(path).batch.rejected
    assert (rejection.line, rejection.text) == (14, "Job Id: 180.host")


def test_the_invalid_json_of_older_servers(tmp_path):
    path = tmp_path / "qstat.json"
    path.write_text(
        SNAPSHOTS[1].read_text().replace('"/bin/bash"', '"say "hi" \\x"').replace('"Linux"', "007")
    )
    assert without_source(runs(path, timezone=ZONE)) == without_source(runs(SNAPSHOTS[1], timezone=ZONE))


@pytest.mark.parametrize(
    ("name", "text", "is_ours"),
    [
        ("qstat-f.txt", "", True),
        ("out", "### 1793362201 qstat -fx\n", True),
        ("out", '{"timestamp": 1, "pbs_version": "23", "pbs_server": "head"}', True),
        ("qstat-Qf.txt", "Queue: workq\n    queue_type = Execution\n", False),
        ("out", '{"pbs_version": "23", "pbs_server": "head", "Queue": {"workq": {}}}', False),
    ],
)
def test_no_jobs_and_other_listings(tmp_path, name, text, is_ours):
    (tmp_path / name).write_text(text)
    reader = recognise(file_source(tmp_path / name), "pbs")
    assert (reader is not None and reader.format.startswith("pbs_qstat")) == is_ours


def test_json_below_a_banner_and_with_sorted_keys(tmp_path):
    path = tmp_path / "out"
    document = json.loads(lzma.decompress(HISTORIES[1].read_bytes()))
    path.write_text("Welcome to cedar\n" + json.dumps(document, sort_keys=True, indent=8))
    assert read(path, ZONE).batch.kept == sum("[]" not in job for job in document["Jobs"])


def test_limits():
    for path in SNAPSHOTS:
        with pytest.raises(InputError, match="max_fields"):
            read_file(path, limits=Limits(max_fields=20))
    with pytest.raises(InputError, match="max_json_depth"):
        read_file(SNAPSHOTS[1], limits=Limits(max_json_depth=3))


def test_chunks_and_nights_change_nothing(tmp_path):
    path = tmp_path / "qstat"
    path.write_bytes(lzma.decompress(HISTORIES[0].read_bytes()))
    check_cuts(path, tmp_path)


@pytest.mark.parametrize("path", SNAPSHOTS)
def test_damage(path, tmp_path):
    check_damage(path, tmp_path, rounds=15)
