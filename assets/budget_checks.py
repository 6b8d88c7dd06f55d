"""Warns of budgets that are running out, and of rates and adjustments that fit nothing."""

from collections.abc import Iterable

import dagster as dg

from corehours.accounting.billing.checks import adjustment_problems, budget_warnings, rate_warnings
from corehours.engine.workspace import Workspace
from corehours.store.parquet import read_parts


def _warning(messages: Iterable[str]) -> dg.AssetCheckResult:
    description = "\n".join(dict.fromkeys(messages))
    return dg.AssetCheckResult(
        passed=not description, severity=dg.AssetCheckSeverity.WARN, description=description or None
    )


@dg.asset_check(
    asset="budgets",
    description="Every budget names a known account, is not nearly used up, and is likely to last.",
    required_resource_keys={"workspace"},
)
def budgets_last(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    workspace: Workspace = context.resources.workspace
    return _warning(budget_warnings(read_parts("budgets", workspace.state.parts("budgets")).to_pylist()))


@dg.asset_check(
    asset="charges",
    description="Every row of the adjustments file can be read, and names one known job or account.",
    required_resource_keys={"workspace"},
)
def adjustments_apply(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    workspace: Workspace = context.resources.workspace
    return _warning(adjustment_problems(workspace.state.settings, workspace.state.staged))


@dg.asset_check(
    asset="charges",
    description="Every account, queue, QOS and GPU model that a rate names is known.",
    required_resource_keys={"workspace"},
)
def rates_apply(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
    workspace: Workspace = context.resources.workspace
    return _warning(rate_warnings(workspace.state.settings, workspace.state.staged))


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(asset_checks=[budgets_last, adjustments_apply, rates_apply])
