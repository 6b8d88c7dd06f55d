"""The contract's rules and defaults."""

from datetime import UTC, datetime

import pytest

from corehours.core.errors import InputError
from corehours.readers.csv.reader import JobCsvReader
from corehours.schemas import contract
from tests.support.job_csv import HEADER, JOB, ROW, csv_of, job_runs, parsed, saved
from tests.support.reading import read


def at(hour, minute=0):
    return datetime(2026, 3, 14, hour, minute, tzinfo=UTC)


@pytest.fixture
def runs_of(tmp_path):
    def build(*changes):
        return job_runs(saved(tmp_path, csv_of(*changes))).sort_by("source_line").to_pylist()

    return build


def test_the_contract_can_carry_every_column_of_job_runs():
    carried = {name for field in contract("job_csv").fields for name in (field.name, *field.aliases)}
    derived = {
        "month",
        "month_date",
        "run_id",
        "counted_until",
        "gpu_equivalents",
        "source_file",
        "source_line",
        "scheduler_account",
        "scheduler_user",
    }
    assert set(contract("job_runs").names) - carried == derived


def test_the_seven_required_columns_are_enough(runs_of):
    (run,) = runs_of({"job_id": "007[4].srv"})
    assert {name: value for name, value in run.items() if value not in (None, "")} == {
        **{name: run[name] for name in ("run_id", "source_file")},
        "month": "2026-03", "job_id": "007[4].srv", "state": "completed", "exit_status": 0,
        "submit_time": at(9), "eligible_time": at(9), "start_time": at(10), "finish_time": at(11, 30),
        "counted_until": at(11, 30), "time_is_ambiguous": False, "run_seconds": 5400, "wait_seconds": 3600,
        "num_cores": 4, "num_hosts": 1, "max_mem_gb": 7.5, "source_line": 2,
    }  # fmt: skip


def test_given_values_win_over_defaults(runs_of):
    held, given, negative = runs_of(
        {"ineligible_pend_time": "0:45:00", "project": "p", "ru_utime": "0:01:00", "ru_stime": "2.5"},
        {"wait_time": "7", "run_time": "0:10:00", "project": "p", "account": "a", "user": "ann", "GPUs": 2},
        {"wait_time": "-1 day, 23:40:00", "eligible_time": "2026-03-14T10:20:00", "ru_maxrss": "-1"},
    )
    assert (held["eligible_time"], held["wait_seconds"]) == (at(9, 45), 900)
    assert (held["account"], held["cpu_seconds"]) == ("p", 62.5)
    assert (given["wait_seconds"], given["run_seconds"]) == (7, 600)
    assert (given["account"], given["user_name"], given["num_gpus"]) == ("a", "ann", 2)
    assert (negative["wait_seconds"], negative["ru_maxrss"]) == (0, None)


def test_states(runs_of):
    cases = [
        ({"start_time": "", "finish_time": ""}, "pending"),
        ({"finish_time": "Unknown", "run_time": "60"}, "running"),
        ({"start_time": "0"}, "cancelled"),
        ({"exit_status": "2"}, "failed"),
        ({"exit_status": "oops"}, "unknown"),
        ({"state": "TIMEOUT"}, "timeout"),
        ({"state": "CANCELLED by 1001"}, "cancelled"),
        ({"state": "running"}, "completed"),
    ]
    runs = runs_of(*(change for change, _ in cases))
    assert [run["state"] for run in runs] == [state for _, state in cases]
    assert (runs[1]["counted_until"], runs[2]["run_seconds"]) == (at(10, 1), None)


@pytest.mark.parametrize("name", JOB)
def test_a_missing_required_column_refuses_the_file(name, tmp_path):
    kept = {key: value for key, value in JOB.items() if key != name}
    path = saved(tmp_path, f"Jobs\n{','.join(kept)}\n{','.join(kept.values())}\n")
    with pytest.raises(InputError, match=f"jobs.csv, line 2: the header lacks the required column {name};"):
        parsed(path)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (HEADER.replace("num_cores", "num_core"), "is 'num_core' meant as num_cores"),
        (HEADER + ",Num Cores", "has the column num_cores twice"),
    ],
)
def test_other_faults_of_the_header_are_named(header, message, tmp_path):
    with pytest.raises(InputError, match=message):
        parsed(saved(tmp_path, f"{header}\n{ROW}\n"))


@pytest.mark.parametrize(
    "header",
    [
        "JobID|User|NCPUS|NNodes|Submit|Start|End",
        "JobID,User,NCPUS,NNodes,Submit,Start,End",
        "instance_type,vcpus,memory_gib,on_demand",
        "job_id,start_time,instance_type,cost",
        "The columns are job_id num_cores num_hosts and start_time",
    ],
)
def test_other_tables_are_not_recognised(header):
    assert not JobCsvReader.recognises(f"{header}\n{ROW}\n")


def test_a_bad_required_value_costs_its_row_and_no_other(tmp_path):
    cases = [
        ({"num_cores": "four"}, "num_cores is 'four'"),
        ({"num_cores": "2.5"}, "num_cores is '2.5'"),
        ({"num_cores": "1000000000"}, "num_cores is 1000000000"),
        ({"num_hosts": "-1"}, "num_hosts is -1"),
        ({"num_hosts": " "}, "num_hosts is ' '"),
        ({"max_mem_gb": ""}, "max_mem_gb is empty"),
        ({"max_mem_gb": "inf"}, "max_mem_gb is 'inf'"),
        ({"max_mem_gb": "-2"}, "max_mem_gb is -2"),
        ({"job_id": ""}, "job_id is empty"),
        ({"job_id": "Total", "submit_time": "", "start_time": "", "finish_time": ""}, "are all empty"),
        ({"start_time": "2026-02-30T10:00:00"}, "start_time is '2026-02-30T10:00:00'"),
        ({"start_time": "1.77E+09"}, "start_time is '1.77E+09'"),
        ({"submit_time": "########"}, "submit_time is '########'"),
        ({"finish_time": "9999-01-01T00:00:00"}, "finish_time is 9999-01-01"),
        ({"finish_time": "2026-03-14T09:30:00"}, "is before start_time"),
    ]
    text = csv_of(*(change for change, _ in cases), {"num_cores": "2.0"})
    batch = read(saved(tmp_path, text)).batch
    assert batch.tables["job_records"]["num_cores"].to_pylist() == [2]
    for line, (rejection, (_, reason)) in enumerate(zip(batch.rejected, cases, strict=True), 2):
        assert (rejection.line, rejection.text) == (line, text.split("\n")[line - 1])
        assert reason in rejection.reason


@pytest.mark.parametrize(
    ("change", "warning", "empty"),
    [
        ({"gpus": "two"}, "num_gpus is not a number", "num_gpus"),
        ({"run_time": "soon"}, "run_time is not a duration", "run_seconds"),
        ({"run_time": "-5"}, "run_time is out of range", "run_seconds"),
        ({"metered_kwh": "-4"}, "metered_kwh is out of range", "metered_kwh"),
        ({"run_time": "0.0625"}, "run_time is in days or h:mm", "run_seconds"),
        ({"run_time": "1:30"}, "run_time is in days or h:mm", "run_seconds"),
        ({"eligible_time": "never"}, "eligible_time is not a date", "eligible_time"),
        ({"exit_status": "x"}, "exit_status is not a whole number", "exit_status"),
        ({"job_id": "1.23457E+11"}, "job_id looks like", None),
        ({"num_hosts": "3"}, "num_cores does not divide by num_hosts", None),
        ({"submit_time": "2026-03-14T10:00:01"}, "start_time is before submit_time", None),
    ],
)
def test_a_warning_keeps_the_row(change, warning, empty, tmp_path):
    reading = parsed(saved(tmp_path, csv_of({}, change)))
    ((message, place),) = reading.batch.warnings.items()
    assert (message[: len(warning)], place, reading.batch.kept) == (warning, (1, 3), 2)
    assert not empty or reading.table()[empty].to_pylist()[1] is None


def test_a_negative_measurement_is_left_out_with_a_warning(tmp_path):
    names = [
        *("peak_mem_gb", "host_peak_mem_gb", "gpu_peak_mem_gb", "gpu_peak_utilization", "mem_gb_seconds"),
        *("io_gb", "time_limit_seconds", "num_tasks", "steps_out_of_memory"),
    ]
    batch = read(saved(tmp_path, csv_of(dict.fromkeys(names, "0"), dict.fromkeys(names, "-2")))).batch
    assert batch.tables["job_records"].select(names).to_pydict() == {name: [0, None] for name in names}
    assert batch.warnings == {
        f"{name} is out of range and was left empty. Check the value in the file": (1, 3) for name in names
    }


@pytest.mark.parametrize("nothing", ["1970-01-01T00:00:00", "1969-12-31 19:00:00", "1970-01-01T00:00:00Z"])
def test_a_start_at_epoch_zero_is_no_start(tmp_path, nothing):
    (run,) = job_runs(saved(tmp_path, csv_of({"start_time": nothing}))).to_pylist()
    assert (run["state"], run["start_time"], run["run_seconds"]) == ("cancelled", None, None)


def test_array_tasks_that_cannot_be_told_apart_are_pointed_out(tmp_path):
    one, longer = {"job_id": 1}, {"job_id": 1, "finish_time": "2026-03-14T12:00:00"}
    ((message, place),) = parsed(saved(tmp_path, csv_of(one, {}, one, longer))).batch.warnings.items()
    assert "add the column task_id" in message and place == (1, 5)
    assert not parsed(saved(tmp_path, csv_of(one | {"task_id": 1}, longer | {"task_id": 2}))).batch.warnings


@pytest.mark.parametrize(
    ("change", "column", "value", "warning"),
    [
        ({"num_cores": 0}, "num_cores", None, "the job ran, but num_cores is 0"),
        ({"num_hosts": 0}, "num_hosts", None, "the job ran, but num_hosts is 0"),
        ({"num_cores": 0, "finish_time": "", "run_time": 60}, "num_cores", None, "the job ran, but"),
        ({"num_cores": 0, "start_time": ""}, "num_cores", 0, ""),
        ({"run_time": "00:00:00"}, "run_seconds", 5400, "run_time is 0 although the job ran"),
        ({"run_time": 0, "suspended_seconds": 5400}, "run_seconds", 0, ""),
        ({"run_time": 0, "finish_time": "2026-03-14T10:00:01"}, "run_seconds", 0, ""),
        ({"run_time": "3:00:00"}, "run_seconds", 5400, "run_time is longer than"),
        ({"run_time": 600, "finish_time": "2026-03-14T10:00"}, "run_seconds", 600, "run_time is longer than"),
        ({"state": "TIMEOUT"}, "exit_status", None, ""),
        ({"start_time": ""}, "exit_status", None, ""),
        ({"state": "COMPLETED"}, "exit_status", 0, ""),
        ({"ru_utime": 5, "ru_stime": "x"}, "cpu_seconds", None, "ru_stime is not a duration"),
        ({"ineligible_pend_time": "x"}, "eligible_time", None, "ineligible_pend_time is not a duration"),
    ],
)
def test_figures_that_are_unknown_or_cannot_be_true(change, column, value, warning, tmp_path):
    path = saved(tmp_path, csv_of(change))
    assert job_runs(path)[column].to_pylist() == [value]
    assert [message[: len(warning)] for message in parsed(path).batch.warnings] == [warning] * bool(warning)
