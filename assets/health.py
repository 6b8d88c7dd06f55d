"""Checks on the published tables for trouble that raises no error, and the alert."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from corehours.accounting.billing.adjustments import load_adjustments
from corehours.accounting.billing.awards import load_awards
from corehours.accounting.billing.checks import (
    adjustment_problems,
    billing_warnings,
    budget_warnings,
    rate_warnings,
)
from corehours.accounting.billing.funds import load_funds
from corehours.accounting.billing.outranked import outranked_warnings
from corehours.accounting.cost.checks import price_table_warnings
from corehours.accounting.energy.checks import intensity_warnings, unknown_watts_warnings
from corehours.accounting.fairshare.drift import drift_warnings
from corehours.accounting.jobs.choice import disagreement_warnings
from corehours.accounting.jobs.missing_resizes import missing_resize_warnings
from corehours.accounting.jobs.own_columns import column_warnings
from corehours.accounting.jobs.scheduler_setup import mixed_cluster_warnings, untracked_gpu_warnings
from corehours.accounting.organisation.aliases import alias_warnings, load_aliases
from corehours.accounting.organisation.names import load_names
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.organisation.tree import load_organisation
from corehours.accounting.resources.checks import (
    per_slot_warnings,
    unknown_name_warnings,
    unsized_gpu_warnings,
)
from corehours.assets.names import Names
from corehours.core.errors import CorehoursError
from corehours.core.months import describe_months
from corehours.engine.remembered import remembering
from corehours.engine.workspace import Workspace
from corehours.outputs.operations.alerts import alert
from corehours.outputs.operations.health import CHECKS, examine
from corehours.replay.steps import troubles
from corehours.store.catalogue import load_published
from corehours.store.erasures import load_erasures
from corehours.store.parquet import read_parts
from corehours.store.readings import load_inputs

STALE_MONTHS = "no_month_is_stale"
_LISTED = 10
# By name: the asset, what must hold, and what finds the warnings in the settings and the published tables.
_WARNINGS: dict[str, tuple[str, str, Any]] = {
    # What is ignored in a file changes no table, so these are on an asset that every run includes.
    "organisation_has_known_columns": (
        "warehouse",
        "The files of the organisation and of names have no ignored column or sheet, and no misspelt parent.",
        lambda settings, _: [
            *load_organisation(settings.organisation).warnings,
            *load_names(settings.names).warnings,
        ],
    ),
    "aliases_apply": (
        "warehouse",
        "The file of aliases spells names as the records do, and no rate is left with an old name.",
        lambda settings, tables: alias_warnings(settings, tables.parts("usage_daily")),
    ),
    "adjustments_are_read_whole": (
        "warehouse",
        "The adjustments file has no row, column or sheet that is left out.",
        lambda settings, _: load_adjustments(settings).omissions(),
    ),
    "awards_are_read_whole": (
        "warehouse",
        "The files of awards and of fund codes have no row, column or sheet that is left out.",
        lambda settings, tables: [
            *load_awards(settings, Spellings(tables.parts("usage_daily"))).omissions(),
            *load_funds(settings, Spellings(tables.parts("usage_daily"))).problems,
        ],
    ),
    "billing_is_known": (
        "warehouse",
        "Where a rate, a budget or an award needs them, every Slurm run has its billing and usage factor.",
        billing_warnings,
    ),
    "price_tables_look_right": (
        "warehouse",
        "No price table has a column or sheet that is ignored, or prices that look mistaken.",
        lambda settings, _: price_table_warnings(settings),
    ),
    "records_agree": (
        "warehouse",
        "Where two records of a run differ, something tells which was written later.",
        lambda _, tables: disagreement_warnings(tables),
    ),
    "own_columns_are_computed": (
        "warehouse",
        "No expression under [columns] fails on a run.",
        lambda _, tables: column_warnings(tables),
    ),
    "budgets_last": (
        "budgets",
        "Every budget names a known account, is not nearly used up, and is likely to last.",
        lambda _, tables, erasures: budget_warnings(
            read_parts("budgets", tables.parts("budgets")).to_pylist(), erasures
        ),
    ),
    "adjustments_apply": (
        "charges",
        "Every row of the adjustments file can be read, and names one known job or account.",
        adjustment_problems,
    ),
    "rates_apply": (
        "charges",
        "Every account, queue, QOS and GPU model that a rate names is known, and no zero price is outranked.",
        rate_warnings,
    ),
    "agrees_with_scheduler": (
        "fairshare_reported",
        "Each node's part of the usage is within drift_tolerance of the scheduler's latest report.",
        drift_warnings,
    ),
    "gpus_are_tracked": (
        "job_runs",
        "The scheduler records which jobs use the GPUs that its nodes have.",
        untracked_gpu_warnings,
    ),
    "resized_jobs_are_whole": (
        "job_runs",
        "Every size of an LSF job that was resized in the last three months is in the records.",
        missing_resize_warnings,
    ),
    "gpu_parts_have_sizes": (
        "job_runs",
        "Every MIG slice and shard that runs held is a known fraction of a GPU.",
        unsized_gpu_warnings,
    ),
    "consumables_are_defined": (
        "job_runs",
        "Where it matters, Grid Engine's complexes say whether a GPU or licence counts for each slot.",
        per_slot_warnings,
    ),
    "resource_names_are_known": (
        "warehouse",
        "Every name under [resources] and [[capacity]] is in some run or listing.",
        unknown_name_warnings,
    ),
    "energy_inputs_are_whole": (
        "warehouse",
        "The file of carbon intensity covers every run, and every name that is given watts is known.",
        lambda *given: [*intensity_warnings(*given), *unknown_watts_warnings(*given)],
    ),
    "files_are_of_one_cluster": (
        "job_runs",
        "The scheduler gives a cluster the same name in all of its files.",
        mixed_cluster_warnings,
    ),
    "replays_completed": (
        "replay_results",
        "Every replay ran, with no failure of a module and no job left waiting.",
        lambda _, tables: troubles(tables.parts("replay_results")),
    ),
}


def health_checks(names: Names) -> dg.AssetChecksDefinition:
    on_warehouse = {
        **CHECKS,
        STALE_MONTHS: "Every month is built from the latest files and settings, and published.",
    }
    specs = [
        dg.AssetCheckSpec(name, asset=names.key("warehouse"), description=text)
        for name, text in on_warehouse.items()
    ]
    specs += [
        dg.AssetCheckSpec(name, asset=names.key(asset), description=text)
        for name, (asset, text, _) in _WARNINGS.items()
    ]

    @dg.multi_asset_check(
        name=names.of("health"), specs=specs, required_resource_keys={names.resource}, can_subset=True
    )
    def health(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        workspace = names.workspace(context)
        with remembering(workspace.site, workspace.options.full):
            results = list(run_checks(context))
        yield from results

    def run_checks(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        workspace = names.workspace(context)
        site, tables = workspace.site, load_published(workspace.site)
        # The centre's own files may still name someone who was erased, and Dagster keeps what is said here.
        erasures, problems = load_erasures(site).without_active(), []
        if any(key.name in CHECKS for key in context.selected_asset_check_keys):
            problems = [found for found in examine(site, tables) if found.is_problem]
        if _publishes(context, names):
            refused = [entry.describe() for entry in load_inputs(site) if entry.is_problem]
            for failure in alert(site, [*refused, *map(str, problems)]):
                workspace.progress.say(f"Warning: {failure}")
        for key in context.selected_asset_check_keys:
            if key.name == STALE_MONTHS:
                yield dg.AssetCheckResult(**_stale_months(names, workspace))
                continue
            if key.name in CHECKS:
                messages = [str(found) for found in problems if found.check == key.name]
            elif key.name == "rates_apply":
                messages = [
                    *rate_warnings(site.settings, tables, erasures),
                    *outranked_warnings(site, tables),
                ]
            elif key.name in ("budgets_last", "adjustments_apply"):
                messages = list(dict.fromkeys(_WARNINGS[key.name][2](site.settings, tables, erasures)))
            else:
                messages = list(dict.fromkeys(_WARNINGS[key.name][2](site.settings, tables)))
            yield dg.AssetCheckResult(
                asset_key=key.asset_key,
                check_name=key.name,
                passed=not messages,
                severity=dg.AssetCheckSeverity.ERROR if key.name in CHECKS else dg.AssetCheckSeverity.WARN,
                description=erasures.renamed("\n".join(messages)) or None,
            )

    return health


def _publishes(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext, names: Names) -> bool:
    """Whether the run includes `warehouse`, as a night does and a check that is run by itself does not."""
    return context.job_def.has_node(names.of("warehouse"))


def _stale_months(names: Names, workspace: Workspace) -> dict[str, Any]:
    waiting = workspace.waiting.months
    return {
        "asset_key": names.key("warehouse"),
        "check_name": STALE_MONTHS,
        "passed": not waiting,
        "severity": dg.AssetCheckSeverity.WARN,
        "description": f"Stale: {describe_months(waiting)}; `corehours run` builds them" if waiting else None,
        "metadata": {month: f"waits for {', '.join(steps)}" for month, steps in waiting.items()},
    }


def report_stale_months(context: dg.AssetExecutionContext, names: Names) -> None:
    """For a run that does not include the check, after which the UI would show an outdated result."""
    if not _publishes(context, names):
        evaluation = dg.AssetCheckEvaluation(**_stale_months(names, names.workspace(context)))
        context.instance.report_runless_asset_event(evaluation)


def organisation_check(names: Names) -> dg.AssetChecksDefinition:
    name, description = (
        "organisation_is_readable",
        "Every row of the organisation and the aliases was understood.",
    )

    # It fails the run, so it goes last of all.
    @dg.multi_asset_check(
        name=names.of(name),
        specs=[dg.AssetCheckSpec(name, asset=names.key("warehouse"), description=description)],
        required_resource_keys={names.resource},
        op_tags={"dagster/priority": -3},
    )
    def check(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        site = names.workspace(context).site
        usage = load_published(site).parts("usage_daily")
        problems = [str(found) for found in load_organisation(site.settings.organisation, usage).problems]
        outcomes = (
            ["the accounts and users of these rows are unmapped until you correct the rows"]
            if problems
            else []
        )
        if wrong_aliases := load_aliases(site.settings).problems:
            outcomes.append("these rows of the aliases rename nothing until you correct them")
        problems = list(map(load_erasures(site).without_active().renamed, [*problems, *wrong_aliases]))
        if len(problems) > _LISTED:
            problems[_LISTED:] = [f"and {len(problems) - _LISTED:,} more"]
        yield dg.AssetCheckResult(passed=not problems, description="\n".join(problems) or None)
        if problems and _publishes(context, names):
            outcome = f"The tables are built, but {', and '.join(outcomes)}."
            raise CorehoursError("\n".join([*problems, outcome]))

    return check
