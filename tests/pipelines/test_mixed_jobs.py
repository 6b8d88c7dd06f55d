"""Somebody else's job that holds our assets beside its own."""

import dagster as dg
import pytest

from corehours.pipelines import build_definitions
from tests.pipelines.test_embedding import follow
from tests.support.sites import csv_site

pytestmark = pytest.mark.deep


@dg.asset
def weather():
    raise RuntimeError("not ours")


@dg.op(name="report")
def foreign_report():
    raise RuntimeError("not ours")


@dg.job
def reporting():
    foreign_report()


@pytest.mark.parametrize("prefix", [[], ["north"]])
def test_it_raises_our_alert_only_if_a_step_of_ours_fails(tmp_path, prefix):
    site = csv_site(tmp_path, more='[operations]\non_failure_command = "cat >> alerts"')
    ours, instance = build_definitions(site, prefix), dg.DagsterInstance.ephemeral()
    sensor = "_".join([*prefix, "alert_on_failure"])

    def is_alerted(job, **arguments):
        result = job.execute_in_process(instance=instance, raise_on_error=False, **arguments)
        follow(ours, sensor, instance, result, "PIPELINE_FAILURE")
        return (site / "alerts").exists()

    def job_with(asset):
        job = dg.define_asset_job("mine", dg.AssetSelection.assets(weather, [*prefix, asset]))
        host = dg.Definitions(assets=[weather], jobs=[job])
        return dg.Definitions.merge(ours, host).resolve_job_def("mine")

    assert not is_alerted(reporting)
    # No file has been read, so the table cannot be built.
    failing = job_with("job_runs")
    assert not is_alerted(failing, asset_selection=[weather.key])
    assert is_alerted(failing, partition_key="2026-01")
    message = (site / "alerts").read_text()
    assert "files must be read first" in message and "not ours" not in message
