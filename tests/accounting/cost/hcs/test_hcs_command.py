import csv
import json

import openpyxl
import pytest
from pytest import approx

from tests.support.costs import PRICES, hcs_files
from tests.support.files import shared
from tests.support.formulas import Calculator
from tests.support.rows import csv_rows
from tests.support.sites import command

CAPTURES = {
    "synthetic/us-east-1": ("captures/hcs/synthetic/jobs.csv", "us-east-1"),
    "synthetic/eu-west-1": ("captures/hcs/synthetic/jobs.csv", "eu-west-1"),
    "lsf-87": ("public/lsf/cluster-87/jobs.csv", "us-east-1"),
    "accelerator": ("captures/hcs/accelerator/parsed.csv", "us-east-1"),
    "multi-hour": ("public/accelerator/multi-hour-jobs.csv", "us-east-1"),
}
JOBS = """\
job_id,num_cores,max_mem_gb,num_hosts,submit_time,start_time,finish_time,queue,project
1,1,1,1,2025-03-01T00:00:00,2025-03-01T00:00:00,2025-03-01T04:00:00,long,cfd
"=a,b",4,1,1,2025-03-01T05:00:00,2025-03-01T06:30:00,2025-03-01T06:45:00,short,
3,64,1,1,2025-03-01T00:00:00,2025-03-01T00:00:00,2025-03-01T01:00:00,long,
"""


def hcs(region, folder, *options):
    config, prices = hcs_files(region)
    outcome = command("hcs", "--config", config, "--prices", prices, "--output-dir", folder, *options)
    assert outcome.code == 0, outcome.err
    return outcome


def cells(path):
    def value(text):
        try:
            return approx(float(text), abs=0.001)
        except ValueError:
            return text

    return [list(map(value, row)) for row in csv.reader(path.read_text().splitlines())]


def numbers(path):
    return [[getattr(cell, "expected", cell) for cell in row] for row in cells(path)]


def job_rows(folder):
    return [row for path in sorted((folder / "hourly-files").iterdir()) for row in csv_rows(path)]


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = (
        "instance_mapping: {instance_prefix_list: [a, c]}\nconsumption_model_mapping: {minimum_cpu_speed: 0}"
    )
    for name, text in {"jobs.csv": JOBS, "prices.csv": PRICES, "config.yml": config}.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def on_paper(*options, source=("csv", "--input-csv", "jobs.csv")):
    return command(
        "hcs", "--prices", "prices.csv", "--acknowledge-config", "--disable-version-check", *options, *source
    )


def hourly_costs(folder):
    rows = csv_rows(folder / "output/hourly_stats.csv")
    return [float(row["Total OnDemand Costs"]) + float(row["Total Spot Costs"]) for row in rows]


@pytest.mark.parametrize("capture", CAPTURES)
def test_the_simulators_answers(tmp_path, capture):
    (jobs, region), answers = CAPTURES[capture], shared(f"captures/hcs/{capture}")
    hcs(region, tmp_path, "csv", "--input-csv", shared(jobs))
    for name in ("hourly_stats.csv", "summary.csv"):
        assert numbers(tmp_path / name) == cells(answers / name)
    ours = [(r["Job id"], r["start_time"], r["Instance type"], r["Spot"].lower()) for r in job_rows(tmp_path)]
    theirs = [
        (r["job_id"], r["start_time"], r["instance_type"], r["spot"])
        for r in csv_rows(answers / "job_costs.csv")
    ]
    assert sorted(ours) == sorted(theirs)
    totals = json.loads((answers / "totals.json").read_text())
    assert {row["job_id"] for row in csv_rows(tmp_path / "unpriced_jobs.csv")} == set(
        totals["unpriced_job_ids"]
    )
    expected = cells(answers / "summary_stats.csv")
    for row, hours in ((1, 1), (2, totals["hours"])):
        for column, name in ((3, "on_demand_cost"), (5, "spot_cost")):
            expected[row][column] = approx(totals[name] / hours, abs=0.001)
    assert numbers(tmp_path / "summary_stats.csv") == expected


def test_the_accelerator_source_gives_the_simulators_hours(tmp_path):
    hcs("us-east-1", tmp_path, "accelerator", "--sql-input-file", shared("public/accelerator/sql_output.txt"))
    assert numbers(tmp_path / "hourly_stats.csv") == cells(
        shared("captures/hcs/accelerator/hourly_stats.csv")
    )


def test_the_lsf_source_gives_the_default_memory_to_jobs_that_asked_for_none(tmp_path):
    source = "lsf", "--logfile-dir", shared("public/lsf/cluster-87"), "--default-max-mem-gb", 100
    hcs("us-east-1", tmp_path, *source)
    ours = {row["Job id"]: float(row["memory (GB)"]) / int(row["Num Hosts"]) for row in job_rows(tmp_path)}
    theirs = csv_rows(shared("captures/hcs/lsf-87/parsed.csv"))
    assert {job for job, memory in ours.items() if memory == 100} == {
        row["job_id"] for row in theirs if "mem=" not in row["resource_request"]
    }


def test_rebuilding_from_earlier_output_keeps_the_totals(tmp_path):
    original = shared("captures/hcs/multi-hour/hourly_stats.csv")
    hcs("us-east-1", tmp_path, "csv", "--input-csv", shared(CAPTURES["multi-hour"][0]))
    for source in (["hourly_stats"], ["hourly_stats_csv", "--input-hourly-stats-csv", original]):
        (tmp_path / "hourly_stats.csv").unlink()
        hcs("us-east-1", tmp_path, *source)
        assert numbers(tmp_path / "hourly_stats.csv") == cells(original)
        summary = openpyxl.load_workbook(tmp_path / "hourly_stats.xlsx", data_only=True)["CostSummary"]
        assert [row[1] for row in summary.values if row[0] == "Total"][-1] == approx(10.187507, abs=0.001)


def test_the_workbooks_formulas_bill_a_plan_once(tmp_path):
    answers = shared("captures/hcs/synthetic/eu-west-1")
    hcs("eu-west-1", tmp_path, "hourly_stats_csv", "--input-hourly-stats-csv", answers / "hourly_stats.csv")
    book = openpyxl.load_workbook(tmp_path / "hourly_stats.xlsx")
    assert book.sheetnames == [
        *("CostSummary", "JobStats", "JobCounts", "JobDurations", "JobWaitTimes", "InstanceFamilySummary"),
        *("Config", "InstanceFamilyRates", "Hourly", "Core Hours Chart"),
    ]
    entries = {row[0].value: row[1] for row in book["CostSummary"].iter_rows()}
    for row in csv_rows(answers / "savings_plans.csv"):
        entries["c6a"].value = float(row["ec2_sp_commit_c6a"])
        entries["CSP Hourly Commit"].value = float(row["compute_sp_commit"])
        total = Calculator(book).value("CostSummary", entries["Total"].coordinate)
        assert total == approx(float(row["total_without_double_charge"]), abs=0.001)


def test_arm_and_unpriced_jobs_are_warned_of(here):
    outcome = on_paper()
    assert hourly_costs(here) == [0.5, 0.5, 0.5, 0.5, 0, 0, 0.25]
    assert "1 jobs with 64.0 core-hours fit no instance type" in outcome.err
    assert "88.9% of the cost, are priced on Arm instances (a)" in outcome.err
    assert [row["Job id"] for row in job_rows(here / "output")] == ["1", "'=a,b"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--starttime", "2025-03-01T00:30:00", "--endtime", "2025-03-01T02:00:00"], [0.5, 0.5]),
        (["--starttime", "2025-03-01T03:00:00"], [0.5, 0, 0, 0.25]),
        (["--queues", "-lo,.*"], [0.25]),
        (["--projects", "cfd"], [0.5] * 4),
        (["--timezone", "Asia/Kolkata", "--queues", "long"], [0.25, 0.5, 0.5, 0.5, 0.25]),
    ],
)
def test_windows_and_filters(here, options, expected):
    on_paper()
    assert on_paper(*options).code == 0
    assert hourly_costs(here) == expected


def test_the_jobs_are_written_with_their_derived_times(here):
    on_paper("--output-csv", "parsed.csv", "--queues", "short")
    [row] = csv_rows(here / "parsed.csv")
    assert (row["wait_time"], row["run_time"], row["num_cores"]) == ("1:30:00", "0:15:00", "4")


@pytest.mark.rejects
def test_repeats_are_billed_once_and_a_bad_row_costs_only_itself(here):
    bad = "9,1,1,1,2025-03-01T00:00:00,2025-03-01T00:00:00,2525-03-01T00:00:00,long,\n"
    (here / "jobs.csv").write_text(JOBS + JOBS.splitlines(keepends=True)[1] + bad)
    assert "jobs.csv, line 6: rejected" in on_paper("--output-csv", "parsed.csv").err
    assert sum(hourly_costs(here)) == 2.25
    assert len(csv_rows(here / "parsed.csv")) == 3


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--queues", "-long"], 1, "no job was priced"),
        (["--queues", "("], 2, "--queues: '(' is not a valid regular expression"),
        (["--starttime", "yesterday"], 2, "--starttime is 'yesterday'"),
        (["--timezone", "Mars"], 2, "not a time zone"),
        (["--logfile-dir", "."], 2, "--logfile-dir is for the source lsf"),
        (["--config", "absent.yml"], 2, "absent.yml: cannot be read"),
    ],
)
def test_mistakes(here, options, code, message):
    outcome = on_paper(*options)
    assert outcome.code == code and message in outcome.err


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            "version: 1\ninstance_mapping:\n  hyperthread: true",
            "line 3: instance_mapping.hyperthread: no such",
        ),
        ("consumption_model_mapping:\n  minimum_cpu_speed: fast", "config.yml, line 2: consumption_model"),
        ("a: [1\nb: 2", "config.yml, line 2: not valid YAML"),
        ("instance_mapping: {instance_prefix_list: [zz]}", "no instance type is selected"),
    ],
)
def test_mistakes_in_the_configuration(here, config, message):
    (here / "config.yml").write_text(config)
    outcome = on_paper()
    assert outcome.code == 2 and message in outcome.err


def fake_program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_sacct_is_run_and_memory_for_each_core_is_understood(here):
    times = "2025-03-01T00:00:00|" * 3 + "02:00:00|00:00:00|2025-03-01T02:00:00"
    line = f"PREEMPTED|7|2|4Gc|1||{times}|0:0|0:0|1|2||||||04:00:00|00:00:00|00:00:00|00:00:00|batch"
    fake_program(here / "bin/sacct", f"echo \"$@\" > arguments; echo '{line}'")
    source = "slurm", "--slurm-root", here, "--sacct-output-file", "sacct.txt"
    assert on_paper("--starttime", "2025-02-01T00:00:00", source=source).code == 0
    assert "--starttime 2025-02-01T00:00:00" in (here / "arguments").read_text()
    assert hourly_costs(here) == [4, 4]
    fake_program(here / "bin/sacct", "echo 'no database' >&2; exit 1")
    assert "failed with status 1: no database" in on_paper(source=source).err
    assert (here / "sacct.txt").read_text() == line + "\n"


def test_netcat_is_not_taken_for_accelerator(here, monkeypatch):
    fake_program(here / "bin/nc", 'echo "$@" >> calls; echo "OpenBSD netcat"')
    monkeypatch.setenv("PATH", str(here / "bin"))
    assert "source vovrc.sh" in on_paper(source=("accelerator", "--sql-output-file", "out.txt")).err
    assert (here / "calls").read_text() == "-h\n"


def test_an_empty_filter_lifts_the_configured_one_and_the_input_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs.csv").write_text(JOBS)
    (tmp_path / "config.yml").write_text("Jobs:\n  QueueRegExps: [short]\n")
    assert "Priced 3 of 3" in command("hcs", "--queues", "", "csv", "--input-csv", "jobs.csv").err
    outcome = command("hcs", "--output-csv", tmp_path / "jobs.csv", "csv", "--input-csv", "jobs.csv")
    assert outcome.code == 2 and (tmp_path / "jobs.csv").read_text() == JOBS
