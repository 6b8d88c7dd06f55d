"""Expands a recurrence rule as PBS does: on the wall clock of the reservation's own zone."""

import re
from datetime import datetime
from itertools import chain, islice
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr

HORIZON_SECONDS = 366 * 86400
MOST_OCCURRENCES = 10_000

_DAY = "(?:MO|TU|WE|TH|FR|SA|SU)"
_HOUR = r"(?:[01]?\d|2[0-3])"
_PARTS = {
    "FREQ": "HOURLY|DAILY|WEEKLY|MONTHLY|YEARLY",
    "INTERVAL": r"0*[1-9]\d{0,3}",
    "COUNT": r"\d{1,18}",
    "UNTIL": r"\d{8}(?:T\d{6}Z?)?",
    "BYDAY": f"{_DAY}(?:,{_DAY})*",
    "BYHOUR": f"{_HOUR}(?:,{_HOUR})*",
    "BYMINUTE": r"[0-5]?\d(?:,[0-5]?\d)*",
    "WKST": _DAY,
}


def rule_parts(rule: str) -> dict[str, str]:
    """Splits a rule into its NAME=VALUE parts. Raises ValueError for a rule that cannot be expanded."""
    parts = {}
    for part in filter(None, rule.upper().replace(" ", "").split(";")):
        name, _, value = part.partition("=")
        if name not in _PARTS or not re.fullmatch(_PARTS[name], value, re.ASCII):
            raise ValueError(f"{part[:40]} is not understood")
        parts[name] = value
    if "FREQ" not in parts:
        raise ValueError("it has no FREQ")
    _until(parts)
    return parts


def _until(parts: dict[str, str]) -> datetime | None:
    # PBS ignores a trailing Z, and reads a date without a time as that day's midnight.
    return datetime.fromisoformat(parts["UNTIL"].rstrip("Z")) if "UNTIL" in parts else None


def planned_starts(rule: str, zone: str, first: float, horizon: float, index: int = 1) -> list[float]:
    """Lists the distinct start times from `first`, which is occurrence number `index`, up to `horizon`."""
    local = ZoneInfo(zone)
    wall = datetime.fromtimestamp(first, local).replace(tzinfo=None, fold=0)
    starts = [first]
    try:
        parts = rule_parts(rule)
        left = min(int(parts.pop("COUNT", 10**18)) - index + 1, MOST_OCCURRENCES)
        until = _until(parts)
        pattern = ";".join(f"{name}={value}" for name, value in parts.items() if name != "UNTIL")
        later = (time for time in rrulestr(pattern, dtstart=wall) if time > wall)
        for time in islice(chain([wall], later), 1, max(left, 1)):
            # If a clock change repeats or skips this time, PBS takes the earlier of the two instants.
            instant = min(time.replace(tzinfo=local, fold=fold).timestamp() for fold in (0, 1))
            if (until and time > until) or instant > horizon:
                break
            if instant > starts[-1]:
                starts.append(instant)
    except ValueError:
        pass  # Either the reader has reported the rule as bad, or no later date satisfies it.
    return starts
