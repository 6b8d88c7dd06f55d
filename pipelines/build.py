"""One function builds the definitions, for the UI, the command line and the tests."""

import warnings

import dagster as dg

from corehours.assets import asset_definitions
from corehours.core.site import Site
from corehours.engine.workspace import Workspace
from corehours.pipelines.automation import (
    alert_on_failure,
    derive_after_ingest,
    files_arrived,
    nightly_schedule,
)
from corehours.pipelines.jobs import DERIVE, INGEST, PUBLISH
from corehours.pipelines.partitions import site_partitions
from corehours.pipelines.resources import workspace_resource


def build_definitions(
    site: Site, months: dg.PartitionsDefinition | None = None, workspace: Workspace | None = None
) -> dg.Definitions:
    """Given a workspace, the runs share it and its lock."""
    # Dagster marks backfill policies as beta, and a run over a range of months needs one.
    warnings.filterwarnings("ignore", ".*backfill_policy.*", dg.BetaWarning)
    resource = dg.ResourceDefinition.hardcoded_resource(workspace) if workspace else workspace_resource(site)
    return dg.Definitions.merge(
        asset_definitions(months or site_partitions(site)),
        dg.Definitions(
            jobs=[INGEST, DERIVE, PUBLISH],
            schedules=[nightly_schedule(site)],
            sensors=[derive_after_ingest(site), files_arrived(site), alert_on_failure(site)],
            resources={"workspace": resource},
            # A process for each step would spend longer importing than building.
            executor=dg.in_process_executor,
        ),
    )
