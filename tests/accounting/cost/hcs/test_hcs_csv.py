import pytest

from corehours.accounting.cost.hcs.job_csv import write_hcs_csv
from tests.support.files import shared
from tests.support.job_csv import csv_of, job_runs, saved
from tests.support.rows import csv_rows


@pytest.mark.parametrize("name", ["lsf-87/parsed.csv", "accelerator/parsed.csv", "synthetic/jobs.csv"])
def test_the_simulators_own_files_come_out_line_for_line(name, tmp_path):
    theirs = shared(f"captures/hcs/{name}")
    outcome = write_hcs_csv(job_runs(theirs), tmp_path / "out.csv")
    ours, expected = (path.read_text().splitlines() for path in (tmp_path / "out.csv", theirs))
    assert ours[0] == expected[0]
    assert sorted(ours) == sorted(expected)
    assert (outcome.rows, outcome.left_out, outcome.changed) == (len(expected) - 1, {}, {})


def test_what_the_simulator_would_lose_or_misprice_is_changed_and_counted(tmp_path):
    source = csv_of(
        {"start_time": ""},
        {"finish_time": ""},
        {"num_cores": "0"},
        {"job_id": "123_4", "num_hosts": "0", "queue": "=1+1"},
        {"job_id": "abc", "max_mem_gb": "", "unknown_columns": "max_mem_gb"},
        {"submit_time": "2026-03-14T10:00:05", "finish_time": "2026-03-16T12:00:00.25+00:00", "task_id": 2},
    )
    outcome = write_hcs_csv(job_runs(saved(tmp_path, source)), tmp_path / "out.csv")
    rows = {row["job_id"]: row for row in csv_rows(tmp_path / "out.csv")}
    assert list(outcome.left_out.values()) == [1, 1, 1]
    assert {what.split()[0]: count for what, count in outcome.changed.items()} == {
        "job_id": 2, "task_id": 1, "num_hosts": 1, "max_mem_gb": 1, "times": 1, "submit_time": 1
    }  # fmt: skip
    assert (rows["123"]["num_hosts"], rows["123"]["queue"]) == ("1", "'=1+1")
    assert rows[str(0x352441C2)]["max_mem_gb"] == "0.0"  # The CRC-32 of "abc".
    assert rows["6"]["submit_time"] == rows["6"]["start_time"] == "2026-03-14T10:00:00"
    assert (rows["6"]["finish_time"], rows["6"]["run_time"]) == ("2026-03-16T12:00:00", "02-2:00:00.250000")


def test_with_no_run_to_price_only_the_header_is_written(tmp_path):
    write_hcs_csv(job_runs(saved(tmp_path, csv_of({"start_time": ""}))), tmp_path / "out.csv")
    assert [len(line.split(",")) for line in (tmp_path / "out.csv").read_text().splitlines()] == [27]
