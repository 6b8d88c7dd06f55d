import time
from datetime import UTC, datetime

import dagster as dg
import pytest

from corehours.accounting.usage import steps as usage_steps
from corehours.core.site import Site
from corehours.pipelines.build import build_definitions
from corehours.pipelines.partitions import range_tags
from corehours.pipelines.run_logs import clear_old_runs
from corehours.schemas import published_contracts
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, contents, csv_site, materialise, one, query

FEBRUARY, MARCH = JANUARY + 31 * DAY, JANUARY + 59 * DAY


def launch(site, job, first=None, last=None, assets=None, instance=None, **more):
    """As the UI does: the run takes the lock and opens the site itself."""
    definition = build_definitions(Site(site)).resolve_job_def(job)
    keys = assets and [dg.AssetKey(name) for name in assets]
    tags = range_tags(first, last or first) if first else {}
    return definition.execute_in_process(tags=tags, asset_selection=keys, instance=instance, **more)


@pytest.fixture
def site(tmp_path):
    write_jobs(tmp_path / "in" / "a.csv", Job(1), Job(2, FEBRUARY - DAY, 2 * DAY), Job(3, MARCH + DAY))
    return csv_site(tmp_path)


def test_definitions_load_with_no_site_and_describe_every_table(tmp_path):
    definitions = build_definitions(Site(tmp_path))
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    for table in published_contracts():
        columns = specs[table.name].metadata["dagster/column_schema"].columns
        assert [column.name for column in columns] == table.names
    assert [dep.asset_key.path for dep in specs["usage_daily"].deps] == [["job_runs"]]
    assert [dep.asset_key.path for dep in specs["job_runs"].deps] == [["input_files"]]
    assert specs["job_runs"].partitions_def.get_partition_keys() == [f"{datetime.now(UTC):%Y-%m}"]
    assert definitions.resolve_schedule_def("nightly").job_name == "ingest"
    assert list(tmp_path.iterdir()) == []


def test_partitions_reach_from_the_first_data_to_the_last(site):
    ahead = int(time.time()) + 100 * DAY
    write_jobs(site / "in" / "future.csv", Job(4, ahead))
    launch(site, "ingest")
    months = build_definitions(Site(site)).resolve_job_def("derive").partitions_def.get_partition_keys()
    assert (months[0], months[-1]) == ("2026-01", f"{datetime.fromtimestamp(ahead + 3600, UTC):%Y-%m}")


def test_ingest_then_derive_publishes_with_row_counts_and_checks(site):
    write_jobs(site / "in" / "bad.csv", "9,ann,x,many,4,1,,,\n")
    checks = {c.check_name: c.passed for c in launch(site, "ingest").get_asset_check_evaluations()}
    assert checks == {"no_file_refused": True, "meets_contract": False}
    result = launch(site, "derive", "2026-01", "2026-03")
    events = [event.materialization for event in result.get_asset_materialization_events()]
    runs = [event for event in events if event.asset_key.path == ["job_runs"]]
    assert sorted(event.partition for event in runs) == ["2026-01", "2026-02", "2026-03"]
    assert runs[0].metadata["dagster/row_count"].value == 3
    assert all(check.passed for check in result.get_asset_check_evaluations())
    assert one(site, "SELECT sum(core_hours) FROM usage_daily") == 2 + 96 + 2


def test_a_backfill_of_one_asset_cannot_put_new_jobs_beside_old_usage(site):
    build(site)
    before = contents(site)
    write_jobs(site / "in" / "late.csv", Job(4, MARCH + 2 * DAY))
    instance = dg.DagsterInstance.ephemeral()

    def shown_as_stale():
        key = dg.AssetCheckKey(dg.AssetKey("warehouse"), "no_month_is_stale")
        shown = instance.get_latest_asset_check_evaluation_record(key).evaluation
        assert not shown.passed and shown.description == "Stale: 2026-03"
        return shown.metadata["2026-03"].value

    launch(site, "ingest", instance=instance)
    assert "job_runs" in shown_as_stale()
    launch(site, "derive", "2026-03", assets=["job_runs"], instance=instance)
    assert "usage_daily" in shown_as_stale() and "job_runs" not in shown_as_stale()
    assert contents(site) == before
    (line,) = [
        line
        for line in command("status", "--site", site, "--format", "json").json
        if line["subject"] == "2026-03"
    ]
    assert "usage_daily" in line["detail"] and "job_runs" not in line["detail"]
    assert materialise(site).workspace.publication.changed["usage_daily"] == {"2026-03"}
    assert one(site, "SELECT sum(core_hours) FROM usage_daily WHERE month = '2026-03'") == 4


def test_one_month_alone_includes_the_jobs_that_run_into_it(site):
    outcome = command("run", "--site", site, "--from", "2026-02", "--to", "2026-02")
    assert outcome.code == 0 and "Not published yet: 2026-01, 2026-03" in outcome.err
    assert query(site, "SELECT month, sum(core_hours) FROM usage_daily GROUP BY 1") == [("2026-02", 48)]


def test_a_table_that_breaks_its_contract_is_never_published(site, monkeypatch):
    build(site)
    before = contents(site)
    write_jobs(site / "in" / "late.csv", Job(4, MARCH + 2 * DAY))
    honest = usage_steps.spread

    def negative(keys, start, end, amounts, edges):
        return honest(keys, start, end, {name: -values for name, values in amounts.items()}, edges)

    monkeypatch.setattr(usage_steps, "spread", negative)
    launch(site, "ingest")
    result = launch(site, "derive", "2026-03", raise_on_error=False)
    failed = {
        check.asset_key.path[0]: check for check in result.get_asset_check_evaluations() if not check.passed
    }
    assert (
        not result.success and "core_hours is -2; it must be at least 0" in failed["usage_daily"].description
    )
    assert contents(site) == before


def test_a_fault_in_a_step_is_raised_as_itself(site, monkeypatch):
    monkeypatch.setattr("corehours.engine.workspace.ingest", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        command("run", "--site", site)


def test_old_runs_are_cleared_but_the_last_for_each_month_stays():
    instance = dg.DagsterInstance.ephemeral()
    spans = {
        "first": ("2026-01", "2026-02"),
        "superseded": ("2026-02", "2026-02"),
        "last": ("2026-02", "2026-03"),
    }
    for name, span in spans.items():
        tags = {**range_tags(*span), "name": name}
        instance.add_run(dg.DagsterRun("derive", tags=tags, status=dg.DagsterRunStatus.SUCCESS))
    clear_old_runs(instance, keep_days=1)
    assert len(instance.get_runs()) == 3
    clear_old_runs(instance, keep_days=-1)
    assert {run.tags["name"] for run in instance.get_runs()} == {"first", "last"}
