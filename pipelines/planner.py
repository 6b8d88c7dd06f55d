"""Decides what runs after `ingest`, for the command line and for the daemon alike."""

from typing import NamedTuple

import dagster as dg

from corehours.assets.graph import derived_tables
from corehours.assets.names import Names
from corehours.assets.tables import NIGHTLY_TAG
from corehours.assets.warehouse import publish_assets
from corehours.core.months import ALL_MONTHS
from corehours.core.site import Site
from corehours.engine.registry import step_of
from corehours.store.catalogue import staged_notes


class PlannedRun(NamedTuple):
    job: str
    month: str | None = None
    # None for all of the job's.
    assets: list[dg.AssetKey] | None = None
    tags: dict[str, str] = {NIGHTLY_TAG: "true"}


def next_run(
    site: Site, names: Names, months: dg.PartitionsDefinition, window: tuple[str, str] = ALL_MONTHS
) -> PlannedRun:
    """`publish` if nothing waits. Otherwise one run of `derive`, which builds all that waits."""
    notes = staged_notes(site)
    known = months.get_partition_keys()
    waiting = [month for month in notes.get("waiting", {}) if window[0] <= month <= window[1]]
    if not waiting and not notes.get("waiting_steps"):
        return PlannedRun(names.of("publish"))
    # A run needs a month that the loaded definitions know. One that was held back would fail it again.
    held = {month for _, _, month, _ in notes.get("held", ())}
    inside = [month for month in known if window[0] <= month <= window[1] and month not in held]
    month = max(set(inside) & set(waiting) or inside or set(known) - notes["waiting"].keys() or known)
    # Dagster records each asset twice, which costs more than building most of them.
    busy = [table for table in derived_tables() if step_of(table).name not in notes.get("idle_steps", ())]
    return PlannedRun(names.of("derive"), month, list(map(names.key, (*busy, *publish_assets()))))
