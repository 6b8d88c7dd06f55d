"""An asset for each derived table, declared by its step and its contract."""

from collections.abc import Iterator

import dagster as dg

from corehours.assets.metadata import CONTRACT_CHECK, contract_check, parts_metadata, table_spec
from corehours.assets.warehouse import publish_unless_a_later_step_does
from corehours.engine.build import ContractBroken
from corehours.engine.registry import public_tables, step_of, steps, subject_of
from corehours.engine.step import Step
from corehours.engine.workspace import Workspace
from corehours.schemas import contract


def _is_asset(step: Step) -> bool:
    return bool(public_tables(step))


def _upstream_assets(step: Step) -> list[str]:
    names = []
    for table in step.upstream:
        maker = step_of(table)
        if table in public_tables(maker):
            names.append(table)
        else:
            names += public_tables(maker) or _upstream_assets(maker)
    return sorted(set(names)) or ["input_files"]


def _with_helpers(step: Step) -> list[Step]:
    """Steps with no asset or no months are brought up to date too, or a backfill could not finish a month."""
    helpers = [maker for maker in map(step_of, step.upstream) if not (_is_asset(maker) and maker.monthly)]
    return list(dict.fromkeys([*(earlier for helper in helpers for earlier in _with_helpers(helper)), step]))


def _asset(step: Step, months: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    tables = public_tables(step)
    partitions = {table: months for table in tables if contract(table).is_monthly}
    deps = _upstream_assets(step)

    @dg.multi_asset(
        name=f"build_{step.name}",
        specs=[
            table_spec(table, subject_of(step), deps=deps, partitions_def=partitions.get(table))
            for table in tables
        ],
        check_specs=[contract_check(table) for table in tables],
        backfill_policy=dg.BackfillPolicy.single_run() if partitions else None,
        required_resource_keys={"workspace"},
        can_subset=True,
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        workspace: Workspace = context.resources.workspace
        wanted = set(context.partition_keys) if step.monthly else None
        checked = [key.asset_key.to_user_string() for key in context.selected_asset_check_keys]
        try:
            built = [workspace.build(each, wanted) for each in _with_helpers(step)][-1]
        except ContractBroken as error:
            if error.table in checked:
                yield _check(error.table, passed=False, description=str(error))
            raise
        publish_unless_a_later_step_does(context)
        for table in tables:
            if dg.AssetKey(table) in context.selected_asset_keys:
                metadata = parts_metadata(table, workspace.state.parts(table))
                yield dg.MaterializeResult(asset_key=table, metadata={**metadata, "rebuilt": len(built.keys)})
            if table in checked:
                yield _check(
                    table, passed=True, description=f"{built.validated_rows[table]:,} new rows passed"
                )

    return build


def _check(table: str, passed: bool, description: str) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=table, check_name=CONTRACT_CHECK, passed=passed, description=description
    )


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(assets=[_asset(step, months) for step in steps() if _is_asset(step)])
