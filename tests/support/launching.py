"""Runs of a site's jobs as the UI launches them: each takes the lock and opens the site itself."""

import dagster as dg

from corehours.pipelines import build_definitions
from corehours.pipelines.partitions import range_tags


def launch(site, job, first=None, last=None, assets=None, instance=None, **more):
    definition = build_definitions(site).resolve_job_def(job)
    keys = assets and [dg.AssetKey(name) for name in assets]
    tags = range_tags(first, last or first) if first else {}
    return definition.execute_in_process(tags=tags, asset_selection=keys, instance=instance, **more)


def run_checks(site, *assets, instance=None):
    """As "Execute all" on the assets' tab Checks does: with no asset and no month. By asset and check."""
    only_checks = dg.define_asset_job("checks", dg.AssetSelection.checks_for_assets(*assets))
    host = dg.Definitions(jobs=[only_checks], executor=dg.in_process_executor)
    job = dg.Definitions.merge(build_definitions(site), host).resolve_job_def("checks")
    result = job.execute_in_process(instance=instance)
    assert result.get_asset_materialization_events() == []
    return checks_of(result)


def checks_of(result):
    return {
        (check.asset_key.path[-1], check.check_name): check for check in result.get_asset_check_evaluations()
    }


def recorded(instance, *key):
    """The latest materialization of each month."""
    records = instance.fetch_materializations(dg.AssetKey(list(key)), limit=1000, ascending=True).records
    return {record.partition_key: record.asset_materialization for record in records}


def site_instance(site):
    return dg.DagsterInstance.from_config(str(site / "warehouse" / "dagster"))
