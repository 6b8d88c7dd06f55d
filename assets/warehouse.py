"""The last step of a run: publishing the staged tables. Assets of its group read the published ones."""

import dagster as dg

from corehours.assets.staleness import report_stale_months
from corehours.core.months import describe_months
from corehours.engine.registry import public_tables, steps
from corehours.engine.workspace import Workspace

GROUP = "publish"


@dg.asset(
    deps=["input_files", "rejected_records", *(table for step in steps() for table in public_tables(step))],
    group_name=GROUP,
    kinds={"duckdb"},
    required_resource_keys={"workspace"},
)
def warehouse(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """warehouse/corehours.duckdb. A month appears in all its tables together or not at all."""
    workspace: Workspace = context.resources.workspace
    publication = workspace.publish()
    changed = set().union(*publication.changed.values()) if publication else set()
    return dg.MaterializeResult(
        metadata={
            "changed months": describe_months(changed) or "none",
            "waiting months": describe_months(workspace.waiting.months) or "none",
        }
    )


def publish_unless_a_later_step_does(context: dg.AssetExecutionContext) -> None:
    """A backfill of chosen assets has no publishing step, yet may complete a month."""
    selection = context.run.asset_selection
    if selection and warehouse.key not in selection:
        context.resources.workspace.publish()
        report_stale_months(context)


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(assets=[warehouse])
