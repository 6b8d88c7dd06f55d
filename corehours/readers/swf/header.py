"""The `; Key: value` comments of a trace."""

import re
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from corehours.readers.base import EARLIEST_TIME

HEADER_LINE = r"^;\s*(UnixStartTime|StartTime|TimeZoneString|MaxProcs|MaxNodes|Preemption)\s*:\s*(\S.*)$"
_YEAR_2000 = 946_684_800


def leading_integer(text: str | None) -> int | None:
    """Values may have trailing text: `338 (batch partition; 512 total)`."""
    found = re.match(r"\d{1,3}(,\d{3}){1,4}(?!\d)|\d{1,15}", text or "")
    return int(found[0].replace(",", "")) if found else None


def origin_of(header: dict[str, str], first_submit: float, zone: str) -> tuple[float, str | None]:
    """The instant that submit times count from, and a warning if the trace does not state it."""
    stated = leading_integer(header.get("UnixStartTime"))
    # No batch log is older, so an earlier instant is an offset and not a date.
    if first_submit >= EARLIEST_TIME and (not stated or first_submit >= stated):
        return (
            0,
            None
            if stated == 0
            else "the submit times are too large to count from the start of the trace, so they are read as "
            "epochs. No action is needed",
        )
    if stated and stated + first_submit >= EARLIEST_TIME:
        return stated, None
    if (start := _start_time(header, zone)) is not None:
        return start, None
    return _YEAR_2000, (
        "the trace does not say when it began, so its dates are made up: they count from 2000-01-01 "
        "UTC. For real dates, add the header line `; UnixStartTime: EPOCH`"
    )


def _start_time(header: dict[str, str], zone: str) -> float | None:
    """From `Mon Sep 23 14:00:31 CEST 1996`."""
    found = re.match(r"\w+ +(\w+ +\d+ +[\d:]+) +(?:(\S+) +)?(\d{4})", header.get("StartTime", ""))
    if not found:
        return None
    try:
        name = "UTC" if found[2] in ("UTC", "GMT") else header.get("TimeZoneString", zone).split()[0]
        local: tzinfo = ZoneInfo(name)
        start = datetime.strptime(f"{found[1]} {found[3]}", "%b %d %H:%M:%S %Y").replace(tzinfo=local)
        epoch = start.timestamp()
    except (KeyError, ValueError, OSError, OverflowError):
        return None
    return epoch if epoch >= EARLIEST_TIME else None
