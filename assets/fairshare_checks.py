"""Warns when the rebuilt fair share drifts from the scheduler's own figures."""

import dagster as dg

from corehours.accounting.fairshare.drift import latest_drift
from corehours.engine.workspace import Workspace


@dg.asset_check(
    asset="fairshare_reported",
    description="Each node's part of the usage is within drift_tolerance of the scheduler's latest report.",
    required_resource_keys={"workspace"},
)
def agrees_with_scheduler(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    workspace: Workspace = context.resources.workspace
    state, sizes, warnings = workspace.state, {}, []
    for name, cluster in state.settings.clusters.items():
        # Under assumed shares our paths need not be the scheduler's.
        if state.parts("share_trees", name) and (
            drift := latest_drift(state.parts("fairshare_reported", name))
        ):
            sizes[f"largest difference in {name}"] = float(drift.size)
            if drift.size > cluster.fairshare.drift_tolerance:
                warnings.append(f"Fair share in {name} has drifted: {drift}.")
    return dg.AssetCheckResult(
        passed=not warnings,
        severity=dg.AssetCheckSeverity.WARN,
        description="\n".join(warnings) or f"{len(sizes)} clusters have a report to compare with.",
        metadata=sizes,
    )


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(asset_checks=[agrees_with_scheduler])
