"""The op of the derived tables: it builds them, publishes them, and only then tells Dagster.

They share one op because a month is published in all its tables together.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dagster as dg

from corehours.assets.contract_checks import contract_check, contract_verdict
from corehours.assets.graph import FOLLOWS_THE_MONTH_BEFORE, derived_tables
from corehours.assets.health import report_stale_months
from corehours.assets.materializations import record_publication
from corehours.assets.names import Names
from corehours.assets.specs import table_spec
from corehours.core.errors import CorehoursError
from corehours.engine.registry import step_of
from corehours.engine.workspace import Workspace
from corehours.outputs.report.nightly import refresh_report
from corehours.schemas import contract
from corehours.store.catalogue import load_published

# On a run that builds every month that waits, whichever month it is launched for.
NIGHTLY_TAG = "corehours/nightly"


def build_tables(names: Names, months: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=names.of("build_tables"),
        specs=[_spec(names, table, months) for table in derived_tables()],
        check_specs=[contract_check(names, table) for table in derived_tables()],
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={names.resource},
        can_subset=True,
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[Any]:
        workspace, selected = names.workspace(context), {key.path[-1] for key in context.selected_asset_keys}
        obstacles: list[str] = []
        if selected:
            has_months = any(contract(table).is_monthly for table in selected)
            wanted = list(context.partition_keys) if has_months else []
            workspace.update(
                (wanted[0], wanted[-1]) if wanted and NIGHTLY_TAG not in context.run.tags else None
            )
            times = ", ".join(f"{step} in {seconds:.1f} s" for step, seconds in workspace.seconds.items())
            context.log.info(f"Built {times or 'nothing, as nothing was stale'}.")
            # A result would mark every month of the run as materialised.
            obstacles = _obstacles(workspace, selected, wanted)
            with ThreadPoolExecutor(1) as thread:
                # Recording keeps only one core busy, so the other writes the report ahead of its op.
                if context.job_def.has_node(names.of("report")) and not workspace.options.full:
                    thread.submit(refresh_report, workspace.site, False, workspace.workers)
                yield from record_publication(context, names, () if obstacles else selected, wanted)
            report_stale_months(context, names)
        published = load_published(workspace.site)
        for key in context.selected_asset_check_keys:
            table = key.asset_key.path[-1]
            verdict = contract_verdict(
                names, workspace, table, published.parts(table), again=table not in selected
            )
            yield dg.AssetCheckResult(**verdict)
        if obstacles:
            raise CorehoursError("\n".join(obstacles))

    return build


def _spec(names: Names, table: str, months: dg.PartitionsDefinition) -> dg.AssetSpec:
    group, deps = derived_tables()[table]
    own = []
    if table in FOLLOWS_THE_MONTH_BEFORE:
        month_before = dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1)
        own.append(dg.AssetDep(names.key(table), partition_mapping=month_before))
    return table_spec(
        names, table, group, [*deps, *own], partitions_def=months if contract(table).is_monthly else None
    )


def _obstacles(workspace: Workspace, tables: set[str], months: list[str]) -> list[str]:
    """Why some of what the run was asked for is not published."""
    waiting = workspace.waiting
    late = [month for month in months if month in waiting.months]
    late += [step for step in waiting.whole_steps if any(step_of(table).name == step for table in tables)]
    if not late:
        return []
    return [str(hold) for hold in workspace.state.holds] or [
        f"these are still stale: {', '.join(late)}; `corehours run` builds them"
    ]
