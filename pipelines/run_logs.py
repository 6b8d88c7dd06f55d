"""Clears this site's old runs from Dagster's storage."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg
from sqlalchemy.exc import DBAPIError

from corehours.assets.materializations import SINCE, UNTIL
from corehours.assets.names import Names
from corehours.core.months import months_between
from corehours.core.site import Site
from corehours.pipelines.jobs import is_ours
from corehours.pipelines.partitions import range_of
from corehours.store.catalogue import load_published

_PAGE = 1000


def clear_old_runs(instance: dg.DagsterInstance, site: Site, names: Names, keep_days: float) -> None:
    """The last run to record a month stays however old it is, or the UI would show that month as missing."""
    old = dg.RunsFilter(created_before=datetime.now(UTC) - timedelta(days=keep_days))
    runs = [record.dagster_run for record in instance.get_run_records(old)]  # Newest first.
    runs = [run for run in runs if run.is_finished and is_ours(run, names)]
    needed = set(_last_to_record(instance, site, names)) if runs else set()
    covered: set[tuple[object, str]] = set()
    for run in runs:
        span = range_of(run.tags)
        assets = run.asset_selection or [run.job_name]
        selected = {(asset, month) for asset in assets for month in (months_between(*span) if span else [""])}
        if run.is_success and not selected <= covered:
            covered |= selected
        elif run.run_id not in needed:
            with suppress(DBAPIError):  # The log of a killed run may be half made.
                instance.delete_run(run.run_id)


def _last_to_record(instance: dg.DagsterInstance, site: Site, names: Names) -> Iterator[str]:
    """The runs that recorded a month as it is published now, whichever month they were launched for."""
    times = {time for months in load_published(site).times.values() for time in months.values()}
    cursor, has_more = None, True
    while has_more:
        records, cursor, has_more = instance.fetch_observations(names.key("warehouse"), _PAGE, cursor)
        for record in records:
            facts = record.asset_observation.metadata if record.asset_observation else {}
            if UNTIL in facts:
                since, until = (float(str(facts[name].value)) for name in (SINCE, UNTIL))
                if any(since < time <= until for time in times):
                    yield record.run_id
