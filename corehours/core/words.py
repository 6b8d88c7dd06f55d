"""Formats numbers and dates for use in sentences."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

UNKNOWN = "unknown"


def amount(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if abs(value) >= 1e6:
        return f"{value / 1e6:,.2f} million"
    if abs(value) >= 100 or value == round(value):
        return f"{value:,.0f}"
    return f"{value:.1f}" if abs(value) >= 1 else f"{value:.2g}"


def money(value: float | None) -> str:
    return f"{value:.2f}" if value is not None and 0.01 <= abs(value) < 100 else amount(value)


def percent(share: float | None) -> str:
    """Formats a share. It is never rounded down to 0% or up to 100%."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def time_unit(seconds: float) -> tuple[str, int]:
    """Chooses a unit for a duration. Returns its name and its length in seconds."""
    if seconds >= 7200:
        return "hours", 3600
    return ("minutes", 60) if seconds >= 120 else ("seconds", 1)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    name, length = time_unit(abs(seconds))
    return f"{amount(round(seconds / length, 1))} { {'hours': 'h', 'minutes': 'min', 'seconds': 's'}[name] }"


def durations(*times: float | None) -> list[str]:
    """Formats seconds that are to be compared, in one unit and with three digits or more."""
    longest = max(filter(None, times), default=0)
    unit, length = ("h", 3600) if longest >= 36_000 else ("min", 60) if longest >= 1000 else ("s", 1)
    # Only what is below 1 is rounded here, since rounding twice would turn 45.254 into 45.2.
    values = (time and round(time / length, 2 if abs(time) < length else 6) for time in times)
    return [UNKNOWN if value is None else f"{amount(value)} {unit}" for value in values]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def file_size(count: int) -> str:
    unit, divisor = ("GB", 1e9) if count >= 1e9 else ("MB", 1e6) if count >= 1e6 else ("kB", 1e3)
    return f"{count / divisor:,.1f} {unit}"


def moment(time: datetime, zone: ZoneInfo) -> str:
    return time.astimezone(zone).strftime("%Y-%m-%d %H:%M:%S %Z")


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def days(first: date, end: date) -> str:
    last = end - timedelta(days=1)
    return day(first) if first == last else f"{day(first)} to {day(last)}"


def name(text: str | None) -> str:
    return "(none)" if text is None else text


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
