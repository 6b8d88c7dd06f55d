"""The check that the organisation's file has no mistake."""

import dagster as dg

from corehours.accounting.organisation.tree import load_organisation
from corehours.assets.warehouse import warehouse
from corehours.core.errors import CorehoursError
from corehours.engine.workspace import Workspace

_LISTED = 10


# It fails the run, so it goes last of all.
@dg.asset_check(asset=warehouse, required_resource_keys={"workspace"}, op_tags={"dagster/priority": -3})
def organisation_is_readable(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    """Every row of the organisation's file was understood."""
    workspace: Workspace = context.resources.workspace
    problems = [str(found) for found in load_organisation(workspace.site.settings.organisation).problems]
    if len(problems) > _LISTED:
        problems[_LISTED:] = [f"and {len(problems) - _LISTED:,} more"]
    if problems and workspace.publication:
        outcome = "The tables are built, but what this would place in the organisation is unmapped."
        raise CorehoursError("\n".join([*problems, outcome]))
    return dg.AssetCheckResult(passed=not problems, description="\n".join(problems) or None)


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(asset_checks=[organisation_is_readable])
