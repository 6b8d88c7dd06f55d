"""The site's report."""

import dagster as dg

from corehours.assets.warehouse import GROUP, warehouse
from corehours.engine.workspace import Workspace
from corehours.outputs.report.nightly import refresh_report, report_file


# After the health checks, so that they run even if the report cannot be written.
@dg.asset(
    deps=[warehouse],
    group_name=GROUP,
    kinds={"plotly"},
    required_resource_keys={"workspace"},
    op_tags={"dagster/priority": -1},
)
def report(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """report/index.html: one file that works offline and can be mailed."""
    workspace: Workspace = context.resources.workspace
    # Among the runs of one night, only the last publishes.
    is_due = workspace.publication is not None or not workspace.options.window
    is_built = is_due and refresh_report(workspace.site, workspace.options.full)
    path = dg.MetadataValue.path(report_file(workspace.site))
    return dg.MaterializeResult(metadata={"path": path, "rebuilt": is_built})


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(assets=[report])
