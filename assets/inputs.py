"""input_files and rejected_records: archiving, reading and validating a site's files."""

from collections.abc import Iterator

import dagster as dg

from corehours.assets.metadata import CONTRACT_CHECK, parts_metadata, table_spec
from corehours.assets.staleness import report_stale_months
from corehours.core.months import describe_months
from corehours.engine.ingest.inventory import INVENTORY
from corehours.engine.workspace import Workspace

GROUP = "inputs"
_REFUSALS = "no_file_refused"


@dg.multi_asset(
    name="read_files",
    specs=[table_spec("input_files", GROUP), table_spec("rejected_records", GROUP, deps=["input_files"])],
    check_specs=[
        dg.AssetCheckSpec(_REFUSALS, asset="input_files", description="Every input file could be read."),
        dg.AssetCheckSpec(
            CONTRACT_CHECK,
            asset="input_files",
            description="Every new record met its contract. Those that did not are in rejected_records.",
        ),
    ],
    required_resource_keys={"workspace"},
    can_subset=True,
)
def read_files(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    workspace: Workspace = context.resources.workspace
    read = workspace.ingest()
    for warning in read.warnings:
        context.log.warning(warning)
    for step in INVENTORY:
        workspace.build(step)
        if dg.AssetKey(step.name) in context.selected_asset_keys:
            metadata = parts_metadata(step.name, workspace.state.parts(step.name))
            yield dg.MaterializeResult(asset_key=step.name, metadata=metadata)
    context.log.info(f"Months that wait: {describe_months(workspace.waiting.months) or 'none'}")
    if workspace.waiting.months:
        report_stale_months(context)
    checks = {
        _REFUSALS: dg.AssetCheckResult(
            asset_key="input_files",
            check_name=_REFUSALS,
            passed=not read.refused,
            description="\n".join(read.refused[:20]) or None,
        ),
        CONTRACT_CHECK: dg.AssetCheckResult(
            asset_key="input_files",
            check_name=CONTRACT_CHECK,
            passed=not read.rejected,
            severity=dg.AssetCheckSeverity.WARN,
            metadata={"records": read.records, "rejected": read.rejected},
        ),
    }
    yield from (checks[key.name] for key in context.selected_asset_check_keys)


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(assets=[read_files])
