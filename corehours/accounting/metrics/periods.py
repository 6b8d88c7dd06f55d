"""The days that a question covers, and those that it is compared with."""

from collections.abc import Callable
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from corehours.core.errors import ConfigError
from corehours.core.months import days_of, first_day, local_time
from corehours.store.catalogue import Catalogue

Days = tuple[date, date]
COMPARISONS = ("previous", "year")
# What `parse_days` gives for an end that is left open.
_OPEN = (date(1900, 1, 1), date(3000, 1, 1))
_TIMES = {"job_runs": ("submit_time", "start_time", "counted_until"), "utilization_hourly": ("hour",)}


def recorded_days(catalogue: Catalogue, with_whole_months: bool = False) -> Days | None:
    """From the first day with a record of a job to the day after the last."""
    times, months = list[float](), set[str]()
    for part in catalogue.parts():
        times += [time for name in _TIMES.get(part.table, ()) for time in part.bounds.get(name, ())]
        if part.table in ("charges", "job_costs") and part.month:
            months.add(part.month)
    days = [local_time(end(times), catalogue.notes["zone"]).date() for end in (min, max) if times]
    if with_whole_months:
        days += [first_day(end(months)) for end in (min, max) if months]
        days += [day for some in (min(days), max(days)) for day in days_of(f"{some:%Y-%m}")] if days else []
    return (min(days), max(days) + timedelta(1)) if days else None


def closed_days(days: Days | None, recorded: Days | None) -> Days | None:
    """An open end becomes that of the records. None if no day is left."""
    first, end = days or _OPEN
    if recorded is None:
        return None
    first, end = recorded[0] if first <= _OPEN[0] else first, recorded[1] if end >= _OPEN[1] else end
    return (first, end) if first < end else None


def earlier_days(
    days: Days | None, comparison: str, is_by_day: bool = False
) -> tuple[Days, Callable[[date], date | None]]:
    """Returns the days to compare with, and a function that moves one of them to its place in `days`.

    A day such as 29 February may have no counterpart. It counts for its month, but for no day.
    """
    if comparison not in COMPARISONS:
        raise ConfigError(f"--compare is {comparison!r}; write previous or year")
    if days is None or days[0] <= _OPEN[0] or days[1] >= _OPEN[1]:
        raise ConfigError("--compare needs a period; give --month, or both --from and --to")
    first, end = days
    if comparison == "year":
        step = relativedelta(years=1)
    elif first.day == end.day == 1:
        step = relativedelta(months=(end.year - first.year) * 12 + end.month - first.month)
    else:
        step = relativedelta(days=(end - first).days)
    last = end - timedelta(1)

    def moved(day: date) -> date | None:
        has_counterpart = day + step - step == day and first <= day + step <= last
        return None if is_by_day and not has_counterpart else min(max(day + step, first), last)

    return (first - step, end - step if end.day == 1 else last - step + timedelta(1)), moved
