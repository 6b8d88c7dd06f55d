"""Clears old runs from Dagster's storage."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg
from sqlalchemy.exc import DBAPIError

from corehours.core.months import months_between
from corehours.pipelines.partitions import range_of


def clear_old_runs(instance: dg.DagsterInstance, keep_days: float) -> None:
    """The last run to build a month stays however old it is, or the UI would show that month as missing."""
    cutoff = datetime.now(UTC) - timedelta(days=keep_days)
    rebuilt: set[tuple[object, str]] = set()
    for record in instance.get_run_records():  # Newest first.
        run = record.dagster_run
        span = range_of(run.tags)
        assets = run.asset_selection or [run.job_name]
        built = {(asset, month) for asset in assets for month in (months_between(*span) if span else [""])}
        is_last_to_build = run.is_success and not built <= rebuilt
        if is_last_to_build:
            rebuilt |= built
        elif run.is_finished and record.create_timestamp < cutoff:
            with suppress(DBAPIError):  # The log of a killed run may be half made.
                instance.delete_run(run.run_id)
