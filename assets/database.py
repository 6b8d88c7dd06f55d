"""The copy of the tables in PostgreSQL or another database."""

import dagster as dg

from corehours.assets.warehouse import GROUP, warehouse
from corehours.core.months import describe_months
from corehours.core.words import counted
from corehours.engine.workspace import Workspace


# A database that is down fails the run, so the report and the health checks go before it.
@dg.asset(
    deps=[warehouse],
    group_name=GROUP,
    kinds={"postgres"},
    required_resource_keys={"workspace"},
    op_tags={"dagster/priority": -2},
)
def database(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """The database under [publish]. It gets the months that changed, in one transaction."""
    workspace: Workspace = context.resources.workspace
    url = workspace.site.settings.publish.effective_url
    if not url:
        return dg.MaterializeResult(metadata={"sent": "nothing: no url is set under [publish]"})
    # Among the runs of one night, only the last publishes.
    if workspace.options.window and not workspace.publication:
        return dg.MaterializeResult(metadata={"sent": "nothing: months are still being built"})

    from corehours.outputs.database.copy import copy_to_database

    sent = copy_to_database(workspace.site, url, workspace.options.full)
    if sent.months:
        workspace.progress.say(f"Sent {counted(sent.rows, 'row')} to {sent.database}.")
    months = describe_months(set().union(*sent.months.values()) - {""})
    return dg.MaterializeResult(metadata={"sent": f"{counted(sent.rows, 'row')}", "months": months or "none"})


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(assets=[database])
