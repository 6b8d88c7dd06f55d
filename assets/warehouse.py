"""The end of a night: the published warehouse, and the report and the database copy that are made of it."""

from collections.abc import Iterator
from datetime import timedelta
from importlib.metadata import version
from typing import Any

import dagster as dg

from corehours.assets.graph import INVENTORY_TABLES, derived_tables
from corehours.assets.materializations import data_version, record_publication
from corehours.assets.names import Names
from corehours.core.months import describe_months
from corehours.core.words import counted
from corehours.outputs.report.nightly import refresh_report, report_file
from corehours.store.catalogue import load_published

PUBLISH_ASSETS = ("warehouse", "report", "database")
_GROUP = "publish"
_FRESHNESS = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=50), warn_window=timedelta(hours=26))


def _asset(
    names: Names, name: str, deps: list[str], kind: str, description: str, priority: int = 0, **more: Any
) -> Any:
    spec = dg.AssetSpec(
        names.key(name),
        deps=list(map(names.key, deps)),
        description=description,
        group_name=_GROUP,
        kinds={kind},
        code_version=version("corehours"),
        **more,
    )
    return dg.multi_asset(
        name=names.of(name),
        specs=[spec],
        required_resource_keys={names.resource},
        op_tags={"dagster/priority": priority},
    )


def warehouse(names: Names) -> dg.AssetsDefinition:
    description = (
        "warehouse/corehours.duckdb, with every table and view. A month appears in all its tables together."
    )

    @_asset(
        names,
        "warehouse",
        [*INVENTORY_TABLES, *derived_tables()],
        "duckdb",
        description,
        freshness_policy=_FRESHNESS,
    )
    def publish(context: dg.AssetExecutionContext) -> Iterator[Any]:
        workspace = names.workspace(context)
        workspace.publish()
        yield from record_publication(context, names)
        published, last = (
            load_published(workspace.site),
            context.instance.get_latest_materialization_event(context.asset_key),
        )
        since = last.timestamp if last else 0
        changed = {
            month
            for months in published.times.values()
            for month, time in months.items()
            if month and time > since
        }
        yield dg.MaterializeResult(
            metadata={
                "changed months": describe_months(changed) or "none",
                "waiting months": describe_months(workspace.waiting.months) or "none",
            },
            data_version=dg.DataVersion(data_version(published.parts())),
        )

    return publish


def report(names: Names) -> dg.AssetsDefinition:
    # After the health checks, so that they run even if the report cannot be written.
    @_asset(
        names,
        "report",
        ["warehouse"],
        "plotly",
        "report/index.html: one file that works offline and can be mailed.",
        -1,
    )
    def write(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        workspace = names.workspace(context)
        refresh_report(workspace.site, workspace.options.full)
        return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(report_file(workspace.site))})

    return write


def database(names: Names) -> dg.AssetsDefinition:
    description = "The database under [publish]. It gets the months that changed, in one transaction."

    # A database that is down fails the run, so the report and the health checks go before it.
    @_asset(names, "database", ["warehouse"], "postgres", description, -2)
    def copy(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        workspace = names.workspace(context)
        if not (url := workspace.site.settings.publish.effective_url(names.prefix)):
            return dg.MaterializeResult(metadata={"sent": "nothing: no url is set under [publish]"})

        from corehours.outputs.database.copy import copy_to_database  # Slow to import, and few sites need it.

        sent = copy_to_database(workspace.site, url, workspace.options.full)
        if sent.months:
            workspace.progress.say(f"Sent {counted(sent.rows, 'row')} to {sent.database}.")
        months = describe_months(set().union(*sent.months.values()) - {""})
        return dg.MaterializeResult(metadata={"sent": counted(sent.rows, "row"), "months": months or "none"})

    return copy
