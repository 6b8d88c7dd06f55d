"""Checks on the published tables for trouble that raises no error, and the alert."""

from collections.abc import Iterator

import dagster as dg

from corehours.assets.staleness import STALE_MONTHS, verdict
from corehours.assets.warehouse import warehouse
from corehours.engine.workspace import Workspace
from corehours.outputs.operations.alerts import alert
from corehours.outputs.operations.health import CHECKS, examine
from corehours.store.catalogue import load_published
from corehours.store.readings import load_inputs

_DESCRIPTIONS = {
    **CHECKS,
    STALE_MONTHS: "Every month is built from the latest files and settings, and published.",
}


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(name, asset=warehouse, description=text) for name, text in _DESCRIPTIONS.items()
    ],
    required_resource_keys={"workspace"},
    can_subset=True,
)
def health(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
    workspace: Workspace = context.resources.workspace
    site, catalogue = workspace.site, load_published(workspace.site)
    problems = [found for found in examine(site, catalogue) if found.is_problem] if catalogue.notes else []
    if workspace.publication:
        refused = [e.describe() for e in load_inputs(site) if e.status == "refused" and e.is_present]
        for failure in alert(site, [*refused, *map(str, problems)]):
            workspace.progress.say(f"Warning: {failure}")
    for key in context.selected_asset_check_keys:
        if key.name == STALE_MONTHS:
            yield dg.AssetCheckResult(**verdict(workspace))
        else:
            messages = "\n".join(str(found) for found in problems if found.check == key.name)
            yield dg.AssetCheckResult(check_name=key.name, passed=not messages, description=messages or None)


def definitions(months: dg.PartitionsDefinition) -> dg.Definitions:
    return dg.Definitions(asset_checks=[health])
