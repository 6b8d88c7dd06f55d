import json

import pytest

from corehours.accounting.jobs.direct import read_file
from tests.support.files import DEMO_CAPTURES
from tests.support.job_csv import HEADER, csv_of, saved
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import command, make_site, one_cluster


def test_a_clean_file_and_one_with_warnings_pass(tmp_path):
    clean = command("validate", saved(tmp_path, csv_of({})))
    assert (clean.code, clean.out) == (0, "")
    assert "rows 1, valid 1, rejected 0, warnings 0" in clean.err
    odd = command("validate", saved(tmp_path, csv_of({}, {"num_hosts": 3}, {"num_hosts": 3})))
    assert odd.code == 0
    assert odd.out.splitlines()[1].split(maxsplit=3) == [
        "3",
        "warning",
        "2",
        "num_cores does not divide by num_hosts. Check that num_cores is the total for the whole job",
    ]


@pytest.mark.rejects
def test_each_broken_row_is_listed(tmp_path):
    text = csv_of({"num_cores": "x"}, {}, {"max_mem_gb": "-1"}) + "4,4,7"
    outcome = command("validate", saved(tmp_path, text), "--format", "json")
    findings = json.loads(outcome.out)
    assert outcome.code == 1
    assert [(found["line"], found["level"]) for found in findings] == [
        (2, "error"),
        (4, "error"),
        (5, "error"),
    ]
    assert findings[0]["text"] == text.splitlines()[1]
    assert "rows 4, valid 1, rejected 3" in outcome.err


@pytest.mark.rejects
def test_rows_that_are_rejected_for_one_reason_are_counted_together(tmp_path):
    path = saved(tmp_path, csv_of(*({"num_cores": f"x{n}"} for n in range(40)), {"max_mem_gb": "-1"}))
    shown = [line.split()[:3] for line in command("validate", path).out.splitlines()[1:]]
    assert [int(line) for line, _, _ in shown] == [2, 3, 4, 5, 6, 7, 42]
    assert [int(rows) for _, _, rows in shown] == [1, 1, 1, 1, 1, 35, 1]
    assert len(json.loads(command("validate", path, "--format", "json").out)) == 41


@pytest.mark.rejects
def test_options_settle_what_is_open(tmp_path):
    # In UTC the job would end before it starts.
    job = {"submit_time": "03/04/2026", "max_mem_gb": "1,234", "finish_time": "2026-03-14T09:30:00Z"}
    path = saved(tmp_path, csv_of(job))
    options = [("--date-order", "mdy"), ("--decimal-mark", ","), ("--timezone", "Europe/Berlin")]
    assert command("validate", path, *sum(options, ())).code == 0
    for missing, cause in zip(options, ("date_order", "decimal_mark", "before start_time"), strict=True):
        outcome = command("validate", path, *sum((o for o in options if o != missing), ()))
        assert outcome.code == 1
        assert cause in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b"a,b\n1,2\n", "no header names the required columns job_id, num_cores"),
        (HEADER.removeprefix("job_id,").encode(), "line 1: the header lacks the required column job_id"),
        (b"=" * 62 + b"\nqname        all.q\n", "it is a report of qacct"),
    ],
    ids=["empty", "other table", "missing column", "other format"],
)
def test_a_refusal_names_the_file_and_the_cause(data, cause, tmp_path):
    outcome = command("validate", saved(tmp_path, data))
    assert outcome.code == 1
    assert "jobs.csv" in outcome.err
    assert cause in outcome.err


def test_an_unknown_zone_is_a_wrong_call(tmp_path):
    outcome = command("validate", saved(tmp_path, csv_of({})), "--timezone", "Mars")
    assert outcome.code == 2
    assert "--timezone: 'Mars' is not a time zone" in outcome.err


def test_a_time_years_ahead_is_pointed_out(tmp_path):
    path = write_jobs(tmp_path / "jobs.csv", Job(1), Job(2, JANUARY + 33 * 365 * DAY))
    ((message, place),) = read_file(path).batch.warnings.items()
    assert "more than a year ahead" in message and place == (1, 3)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("alder/sacct/full_epoch.txt", "slurm_sacct"),
        ("alder/scontrol/node_1762073889.txt", "slurm_nodes"),
        ("birch/reporting", "gridengine_reporting"),
        ("cedar/accounting/20261031", "pbs_accounting"),
        ("larch/condor_status.txt", "htcondor_status"),
    ],
)
def test_a_scheduler_s_own_file_passes_although_records_are_skipped(name, format):
    outcome = command("validate", DEMO_CAPTURES / name)
    assert outcome.code == 0
    assert f"was read as {format}." in outcome.err and "rejected 0" in outcome.err


@pytest.mark.rejects
def test_a_bad_line_of_a_scheduler_s_file_is_named(tmp_path):
    lines = (DEMO_CAPTURES / "birch/accounting").read_text().splitlines(keepends=True)
    outcome = command("validate", saved(tmp_path, "".join([*lines, "all.q:torn\n"])), "--format", "json")
    assert outcome.code == 1 and "rejected 1, skipped" in outcome.err
    assert [row["line"] for row in json.loads(outcome.out) if row["level"] == "error"] == [len(lines) + 1]


def test_a_scheduler_s_file_is_read_in_its_cluster_s_zone(tmp_path):
    path = DEMO_CAPTURES / "alder/sacct/full_epoch.txt"
    make_site(tmp_path, one_cluster("slurm", path, timezone="Asia/Tokyo"))
    (row,) = command("validate", path, "--site", tmp_path, "--rows", 1, "--format", "json").json
    assert row["submit_time"].endswith("+09:00")
