"""Warns of replays that failed, in whole or in part."""

import dagster as dg

from corehours.engine.workspace import Workspace
from corehours.replay.steps import troubles


@dg.asset_check(
    asset="replay_results",
    description="Every replay ran, with no failure of a module and no job left waiting.",
    required_resource_keys={"workspace"},
)
def replays_completed(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    workspace: Workspace = context.resources.workspace
    warnings = list(troubles(workspace.state.parts("replay_results")))
    return dg.AssetCheckResult(
        passed=not warnings, severity=dg.AssetCheckSeverity.WARN, description="\n".join(warnings) or None
    )


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(asset_checks=[replays_completed])
