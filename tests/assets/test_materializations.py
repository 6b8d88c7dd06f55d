"""Materialised means that readers see it."""

import dagster as dg
import pytest

import corehours
from corehours.pipelines import build_definitions
from corehours.pipelines.partitions import range_tags
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.launching import checks_of, launch, recorded, site_instance
from tests.support.sites import build, command, one, query

pytestmark = pytest.mark.deep

MARCH = JANUARY + 59 * DAY


def row_counts(instance, table):
    return {
        month: e.metadata["dagster/partition_row_count"].value
        for month, e in recorded(instance, table).items()
    }


def versions(instance, table):
    return {month: event.tags["dagster/data_version"] for month, event in recorded(instance, table).items()}


def test_an_asset_downstream_of_job_runs_reads_the_new_rows(site):
    build(site)
    write_jobs(site / "in" / "late.csv", Job(4, MARCH + 2 * DAY))
    launch(site, "ingest")
    seen = []

    @dg.asset(deps=["job_runs"])
    def counter():
        seen.append(corehours.query("FROM job_runs", site=site).num_rows)

    both = dg.Definitions(assets=[counter], jobs=[dg.define_asset_job("both", ["job_runs", "counter"])])
    job = dg.Definitions.merge(build_definitions(site), both).resolve_job_def("both")
    job.execute_in_process(tags=range_tags("2026-03", "2026-03"))
    assert seen == [4]


def test_each_month_of_a_range_has_its_own_row_count_and_version(site):
    instance = dg.DagsterInstance.ephemeral()
    write_jobs(site / "in" / "bad.csv", "9,ann,x,many,4,1,,,\n")
    checks = checks_of(launch(site, "ingest", instance=instance))
    assert {key for key, check in checks.items() if not check.passed} == {("input_files", "meets_contract")}
    assert recorded(instance, "completion_records")[None].metadata["dagster/row_count"].value == 3
    launch(site, "derive", "2026-01", "2026-03", instance=instance)
    assert row_counts(instance, "job_runs") == {"2026-01": 2, "2026-02": 0, "2026-03": 1}
    assert not any("dagster/row_count" in event.metadata for event in recorded(instance, "job_runs").values())
    assert len(set(versions(instance, "usage_daily").values())) == 3
    assert one(site, "SELECT sum(core_hours) FROM usage_daily") == 2 + 96 + 2


def test_a_backfill_of_one_asset_publishes_its_month_in_all_tables_and_records_them(site):
    build(site)
    write_jobs(site / "in" / "late.csv", Job(4, JANUARY + 2 * DAY))
    instance = dg.DagsterInstance.ephemeral()
    launch(site, "ingest", instance=instance)
    launch(site, "derive", "2026-01", assets=["job_runs"], instance=instance)
    assert one(site, "SELECT count(*) FROM job_costs WHERE month = '2026-01'") == 3
    assert one(site, "SELECT sum(core_hours) FROM usage_daily WHERE month = '2026-01'") == 2 + 48 + 2
    assert (row_counts(instance, "job_costs")["2026-01"], row_counts(instance, "usage_daily")["2026-01"]) == (
        3,
        3,
    )
    assert None in recorded(instance, "job_efficiency")
    # Fair share carries the late job into the months after it, which wait for the night.
    lines = command("status", "--site", site, "--format", "json").json
    assert [line["subject"] for line in lines if "stale" in line["detail"]] == ["2026-02", "2026-03"]


def test_a_night_records_every_month_that_it_rebuilt_and_no_other(site):
    assert command("run", "--site", site, keeps_runs=True).code == 0
    with site_instance(site) as instance:
        assert row_counts(instance, "job_runs") == {"2026-01": 2, "2026-02": 0, "2026-03": 1}
        before, february = versions(instance, "job_runs"), recorded(instance, "job_costs")["2026-02"]
    write_jobs(site / "in" / "late.csv", Job(4, JANUARY + 2 * DAY))
    assert command("run", "--site", site, keeps_runs=True).code == 0
    with site_instance(site) as instance:
        assert row_counts(instance, "job_runs")["2026-01"] == 3
        assert [month for month, new in versions(instance, "job_runs").items() if new != before[month]] == [
            "2026-01"
        ]
        assert (
            len(
                instance.fetch_materializations(
                    dg.AssetRecordsFilter(february.asset_key, ["2026-02"]), 9
                ).records
            )
            == 1
        )
        assert [record.dagster_run.job_name for record in instance.get_run_records()] == [
            "derive",
            "ingest",
        ] * 2


def test_what_was_published_without_this_dagster_is_recorded_by_its_next_run(site):
    instance = dg.DagsterInstance.ephemeral()
    build(site)
    launch(site, "publish", instance=instance)
    write_jobs(site / "in" / "late.csv", Job(4, JANUARY + 2 * DAY))
    build(site)
    launch(site, "publish", instance=instance)
    assert row_counts(instance, "job_runs") == {"2026-01": 3, "2026-02": 0, "2026-03": 1}


def test_one_month_alone_includes_the_jobs_that_run_into_it(site):
    outcome = command("run", "--site", site, "--from", "2026-02", "--to", "2026-02", keeps_runs=True)
    assert outcome.code == 0 and "Not published yet: 2026-01, 2026-03" in outcome.err
    assert query(site, "SELECT month, sum(core_hours) FROM usage_daily GROUP BY 1") == [("2026-02", 48)]
    with site_instance(site) as instance:
        assert list(recorded(instance, "job_runs")) == ["2026-02"]


def test_a_fault_in_a_step_is_raised_as_itself(site, monkeypatch):
    monkeypatch.setattr("corehours.engine.workspace.ingest", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        command("run", "--site", site, keeps_runs=True)
