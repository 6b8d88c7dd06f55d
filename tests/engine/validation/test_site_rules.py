"""A site's own expectations, changed contracts, and the months that they hold back."""

import json
from dataclasses import replace

import pytest

from corehours.core.errors import ConfigError
from corehours.schemas import contract
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, contents, csv_site, query, try_to_build

pytestmark = pytest.mark.deep

FEBRUARY = JANUARY + 31 * DAY
RUNS = "SELECT month, count(*) FROM job_runs GROUP BY 1 ORDER BY 1"
SMALL_JOBS = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "num_cores", "max_value": 8}}


@pytest.fixture
def site(tmp_path):
    write_jobs(tmp_path / "in" / "a.csv", Job(1), Job(2, FEBRUARY + DAY))
    (tmp_path / "expectations").mkdir()
    return csv_site(tmp_path, more="[[rates]]\nfrom = 2026-01-01\ncore_hour = 1")


def expect(site, table, *entries):
    (site / "expectations" / f"{table}.json").write_text(
        json.dumps({"name": "ours", "expectations": entries})
    )


def test_a_critical_rule_holds_its_month_back_and_the_others_go_on(site):
    expect(site, "job_runs", SMALL_JOBS | {"severity": "critical"})
    build(site)
    # The large job runs on into February, which must not show usage without its run.
    write_jobs(site / "in" / "b.csv", Job(3, FEBRUARY - DAY, 2 * DAY, cores=64), Job(4, FEBRUARY + 2 * DAY))
    for _ in range(2):
        outcome = command("run", "--site", site)
        assert outcome.code == 1 and "2026-01 is held back" in outcome.err
        assert "expectations/job_runs.json" in outcome.err and "job_id 3, num_cores 64" in outcome.err
        assert query(site, RUNS) == [("2026-01", 1), ("2026-02", 2)]
        assert (
            query(site, "SELECT sum(core_hours) FROM usage_daily")
            == query(site, "SELECT sum(amount) FROM charges")
            == [(6,)]
        )
    status = command("status", "--site", site)
    assert status.code == 1 and "2026-01 is held back" in status.out
    (site / "expectations" / "job_runs.json").unlink()
    assert try_to_build(site).state.holds == [] and command("status", "--site", site).code == 0
    assert query(site, "SELECT sum(core_hours) FROM usage_daily") == [(6 + 64 * 48,)]


def test_a_rule_on_a_later_table_holds_the_month_in_all_tables(site):
    build(site)
    before = contents(site)
    expect(
        site,
        "charges",
        {"type": "expect_column_sum_to_be_between", "kwargs": {"column": "amount", "max_value": 9.5}},
    )
    write_jobs(site / "in" / "b.csv", Job(3, cores=8))
    (hold,) = try_to_build(site).state.holds
    assert hold.month == "2026-01" and "the value is 10" in hold.reason
    assert contents(site) == before


def test_a_table_without_months_is_held_by_itself(site):
    build(site)
    expect(site, "input_files", {"type": "expect_table_row_count_to_equal", "kwargs": {"value": 1}})
    write_jobs(site / "in" / "b.csv", Job(3))
    assert [str(hold).partition(":")[0] for hold in try_to_build(site).state.holds] == [
        "input_files is held back"
    ]
    assert query(site, "SELECT count(*) FROM input_files") == [(1,)] and query(site, RUNS)[0] == (
        "2026-01",
        2,
    )


def test_other_severities_only_warn(site):
    expect(site, "job_runs", SMALL_JOBS | {"severity": "warning"})
    write_jobs(site / "in" / "b.csv", Job(3, cores=64))
    outcome = command("run", "--site", site)
    assert outcome.code == 0 and "Warning: 2026-01: job_runs does not meet" in outcome.err
    assert query(site, RUNS)[0] == ("2026-01", 2)


def test_a_changed_contract_is_checked_against_the_months_that_exist(site, monkeypatch):
    build(site)
    usage = contract("usage_daily")
    fields = tuple(
        replace(field, minimum=3) if field.name == "core_hours" else field for field in usage.fields
    )
    changed = {"usage_daily": replace(usage, fields=fields)}
    monkeypatch.setattr(
        "corehours.engine.validation.tables.contract", lambda name: changed.get(name, contract(name))
    )
    assert [hold.month for hold in try_to_build(site).state.holds] == ["2026-01", "2026-02"]


def test_a_rule_that_cannot_be_evaluated_does_not_pass(site):
    expect(
        site,
        "job_runs",
        {"type": "expect_column_mean_to_be_between", "kwargs": {"column": "user_name", "max_value": 1}},
    )
    assert "it could not be evaluated" in try_to_build(site).state.holds[0].reason


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("job_run", "{}", "did you mean job_runs?"),
        ("job_runs", '{"expectations": [\n{"type": }]}', "line 2: not valid JSON"),
        ("job_runs", "[]", "it must be an expectation suite"),
        ("job_runs", [{"expectation_type": "x"}], 'expectation 1: it needs a "type"'),
        (
            "job_runs",
            [SMALL_JOBS, {"type": "expect_wonders", "kwargs": {}}],
            "expectation 2: expect_wonders not found",
        ),
        ("job_runs", [SMALL_JOBS | {"severity": "fatal"}], "Invalid severity 'fatal'"),
        (
            "job_runs",
            [SMALL_JOBS | {"kwargs": {"column": "cores", "min_value": 1}}],
            "did you mean num_cores?",
        ),
        (
            "job_runs",
            [SMALL_JOBS | {"kwargs": {"column": "num_cores", "max": 1}}],
            "extra fields not permitted",
        ),
    ],
)
def test_a_mistake_in_the_file_is_named_and_nothing_is_published(site, name, text, cause):
    (site / "expectations" / f"{name}.json").write_text(
        text if isinstance(text, str) else json.dumps({"expectations": text})
    )
    with pytest.raises(ConfigError) as raised:
        build(site)
    assert f"{name}.json" in str(raised.value) and cause in str(raised.value)
    assert not (site / "warehouse" / "catalogue.json").exists()
