"""The monthly partitions of a site."""

import time
from collections.abc import Collection, Mapping

import dagster as dg

from corehours.core.errors import CorehoursError
from corehours.core.months import add_months, month_number, month_of
from corehours.core.site import Site
from corehours.store.catalogue import staged_notes

_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
_MONTHS_OF_A_NEW_SITE = 120


def monthly_partitions(months: Collection[str], zone: str) -> dg.MonthlyPartitionsDefinition:
    """From the first month with data to the later of this month and the last with data."""
    today = month_of(time.time(), zone)
    ahead = month_number(max(today, *months, today)) - month_number(today)
    return dg.MonthlyPartitionsDefinition(
        start_date=min(today, *months, today), fmt="%Y-%m", timezone=zone, end_offset=1 + ahead
    )


def site_partitions(site: Site) -> dg.MonthlyPartitionsDefinition:
    """The definitions must load with no site, or a broken one. A run then says what is wrong."""
    zone, months = "UTC", list[str]()
    try:
        zone = site.settings.timezone
        span = staged_notes(site).get("span")
        # Dagster follows only the months that it knew when it loaded, and a first night may bring years.
        months = [add_months(month_of(time.time(), zone), -_MONTHS_OF_A_NEW_SITE)] if span is None else span
    except (CorehoursError, OSError):
        pass
    return monthly_partitions(months, zone)


def range_tags(first: str, last: str) -> dict[str, str]:
    return {_FIRST: first, _LAST: last}


def range_of(tags: Mapping[str, str]) -> tuple[str, str] | None:
    first, last = (tags.get(key, tags.get("dagster/partition")) for key in (_FIRST, _LAST))
    return (first, last) if first and last else None
