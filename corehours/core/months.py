"""Months as YYYY-MM keys, and their days, cut in a time zone. Instants are epoch seconds."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from corehours.core.errors import ConfigError

# A range of months is its first and its last. This one has them all.
ALL_MONTHS = ("0000-00", "9999-99")
# Stands for a period with no end. Unlike date.max, it leaves room to add days.
DISTANT_DAY = date(9000, 1, 1)


def parse_month(text: str, what: str) -> str:
    if not re.fullmatch(r"[12]\d{3}-(0[1-9]|1[0-2])", text):
        raise ConfigError(f"{what} is {text!r}; write a month as YYYY-MM, such as 2026-03")
    return text


def month_number(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:]) - 1


def add_months(month: str, count: int) -> str:
    year, index = divmod(month_number(month) + count, 12)
    return f"{year:04d}-{index + 1:02d}"


def months_between(first: str, last: str) -> list[str]:
    """Lists the months from `first` to `last`, both included."""
    return [add_months(first, step) for step in range(month_number(last) - month_number(first) + 1)]


def local_time(instant: float, zone: str) -> datetime:
    return datetime.fromtimestamp(instant, ZoneInfo(zone))


def month_of(instant: float, zone: str) -> str:
    return local_time(instant, zone).strftime("%Y-%m")


def first_day(month: str) -> date:
    return date(int(month[:4]), int(month[5:]), 1)


def day_start(day: date, zone: str) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)).timestamp()


def month_span(month: str, zone: str) -> tuple[float, float]:
    """Returns the instants at which the month starts and at which the next one starts."""
    return day_start(first_day(month), zone), day_start(first_day(add_months(month, 1)), zone)


def days_of(month: str) -> list[date]:
    first = first_day(month)
    return [first + timedelta(days) for days in range((first_day(add_months(month, 1)) - first).days)]


def month_ranges(months: Iterable[str]) -> list[tuple[str, str]]:
    """Groups consecutive months into (first, last) ranges."""
    ranges: list[tuple[str, str]] = []
    for month in sorted(set(months)):
        if ranges and month_number(month) - month_number(ranges[-1][1]) == 1:
            ranges[-1] = (ranges[-1][0], month)
        else:
            ranges.append((month, month))
    return ranges


def describe_months(months: Iterable[str]) -> str:
    return ", ".join(first if first == last else f"{first} to {last}" for first, last in month_ranges(months))
