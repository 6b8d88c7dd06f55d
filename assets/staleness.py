"""The check that names the stale months. Dagster's partition bar knows only whether one was ever built."""

from typing import Any

import dagster as dg

from corehours.core.months import describe_months
from corehours.engine.workspace import Workspace

STALE_MONTHS = "no_month_is_stale"


def verdict(workspace: Workspace) -> dict[str, Any]:
    waiting = workspace.waiting.months
    return {
        "asset_key": dg.AssetKey("warehouse"),
        "check_name": STALE_MONTHS,
        "passed": not waiting,
        "severity": dg.AssetCheckSeverity.WARN,
        "description": f"Stale: {describe_months(waiting)}" if waiting else None,
        "metadata": {month: f"waits for {', '.join(steps)}" for month, steps in waiting.items()},
    }


def report_stale_months(context: dg.AssetExecutionContext) -> None:
    """For a run that does not include the check, after which the UI would show an outdated result."""
    evaluation = dg.AssetCheckEvaluation(**verdict(context.resources.workspace))
    context.instance.report_runless_asset_event(evaluation)
