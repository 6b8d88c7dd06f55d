"""Our definitions in somebody else's Dagster."""

import dagster as dg
import pytest

import corehours
from corehours.assets.names import Names
from corehours.core.site import Site
from corehours.pipelines import build_definitions
from corehours.pipelines.partitions import range_tags
from corehours.pipelines.run_logs import clear_old_runs
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.launching import launch, recorded
from tests.support.sites import build, csv_site, one

DAILY = dg.DailyPartitionsDefinition(start_date="2026-01-01")


@dg.asset(partitions_def=DAILY)
def weather():
    pass


@dg.op
def nothing():
    pass


@dg.op
def fails():
    raise RuntimeError("not ours")


def foreign_job(name, op=nothing):
    return dg.GraphDefinition(name, node_defs=[op]).to_job()


@pytest.fixture
def site(tmp_path):
    write_jobs(tmp_path / "in" / "a.csv", Job(1), Job(2, JANUARY + 40 * DAY))
    return csv_site(tmp_path, more='[operations]\non_failure_command = "cat >> alerts"')


def follow(definitions, sensor, instance, result, event):
    """What the sensor makes of a run that has ended."""
    (found,) = [each for each in result.all_events if each.event_type_value == event]
    context = dg.build_run_status_sensor_context(sensor, found, instance, result.dagster_run)
    return definitions.resolve_sensor_def(sensor)(
        context.for_run_failure() if "FAILURE" in event else context
    )


@pytest.mark.deep
def test_two_sites_stand_beside_foreign_assets_and_an_executor(tmp_path):
    for name, jobs in (("north", [Job(1)]), ("south", [Job(1), Job(2)])):
        write_jobs(csv_site(tmp_path / name) / "in" / "a.csv", *jobs)
    host = dg.Definitions(assets=[weather], executor=dg.multiprocess_executor, resources={"workspace": 1})
    sites = [
        build_definitions(str(tmp_path / "north"), "north"),
        build_definitions(tmp_path / "south", ["hpc", "south"]),
    ]
    definitions, instance = dg.Definitions.merge(host, *sites), dg.DagsterInstance.ephemeral()
    dg.Definitions.validate_loadable(definitions)
    for prefix in ("north", "hpc_south"):
        result = definitions.resolve_job_def(f"{prefix}_ingest").execute_in_process(instance=instance)
        other = "north" if prefix != "north" else "hpc_south"
        assert isinstance(
            follow(definitions, f"{other}_derive_after_ingest", instance, result, "PIPELINE_SUCCESS"),
            dg.SkipReason,
        )
        request = follow(definitions, f"{prefix}_derive_after_ingest", instance, result, "PIPELINE_SUCCESS")
        definitions.resolve_job_def(request.job_name).execute_in_process(
            instance=instance,
            partition_key=request.partition_key,
            asset_selection=request.asset_selection,
            tags=request.tags,
        )
    for key, count in ((("north", "job_runs"), 1), (("hpc", "south", "job_runs"), 2)):
        assert recorded(instance, *key)["2026-01"].metadata["dagster/partition_row_count"].value == count
    assert one(tmp_path / "south", "SELECT count(*) FROM job_runs") == 2


def test_derive_leaves_foreign_assets_alone(site):
    @dg.asset(deps=["job_runs"])
    def mine():
        pass

    definitions = dg.Definitions.merge(build_definitions(site), dg.Definitions(assets=[mine, weather]))
    dg.Definitions.validate_loadable(definitions)
    ops = {node.name for node in definitions.resolve_job_def("derive").nodes}
    assert "build_tables" in ops and ops.isdisjoint({"mine", "weather"})


def test_a_prefix_that_dagster_cannot_use_is_explained(site):
    with pytest.raises(corehours.CorehoursError, match="key_prefix has 'my-site'"):
        build_definitions(site, "my-site")


def test_the_clean_up_deletes_only_our_own_runs_and_keeps_the_last_for_each_month(site):
    instance = dg.DagsterInstance.ephemeral()
    foreign = [foreign_job("ingest").execute_in_process(instance=instance).run_id for _ in range(3)]
    foreign += [
        dg.materialize([weather], instance=instance, partition_key="2026-01-05").run_id for _ in range(2)
    ]
    build(site)
    # The first also records January, which the others were not launched for.
    first, superseded, last = (
        launch(site, "derive", "2026-02", assets=["job_runs"], instance=instance).run_id for _ in range(3)
    )

    def left(keep_days):
        clear_old_runs(instance, Site(site), Names(), keep_days)
        return {record.dagster_run.run_id for record in instance.get_run_records()}

    assert left(keep_days=1) == {*foreign, first, superseded, last}
    assert left(keep_days=-1) == {*foreign, first, last}
    assert set(recorded(instance, "job_runs")) == {"2026-01", "2026-02"}


def test_only_our_own_failures_raise_the_alert(site):
    definitions, instance = build_definitions(site), dg.DagsterInstance.ephemeral()
    result = foreign_job("derive", fails).execute_in_process(instance=instance, raise_on_error=False)
    follow(definitions, "alert_on_failure", instance, result, "PIPELINE_FAILURE")
    assert not (site / "alerts").exists() and not (site / "warehouse" / "failure.json").exists()
    job = definitions.resolve_job_def("derive")
    result = job.execute_in_process(
        instance=instance, tags=range_tags("2026-01", "2026-01"), raise_on_error=False
    )
    follow(definitions, "alert_on_failure", instance, result, "PIPELINE_FAILURE")
    assert "files must be read first" in (site / "alerts").read_text()


@pytest.mark.parametrize(
    ("tags", "expected"), [({}, dg.RunRequest), ({"corehours/site": "site"}, dg.SkipReason)]
)
def test_arriving_files_wait_only_for_our_own_runs(site, tags, expected):
    instance = dg.DagsterInstance.ephemeral()
    instance.add_run(dg.DagsterRun("ingest", tags=tags, status=dg.DagsterRunStatus.STARTED))
    sensor = build_definitions(site).resolve_sensor_def("files_arrived")
    assert isinstance(sensor(dg.build_sensor_context(instance=instance)), expected)
