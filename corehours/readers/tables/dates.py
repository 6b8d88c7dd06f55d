"""Dates and times, in the spellings that programs and spreadsheets leave behind."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import epochs, flags, floats, null_if, numbers, numbers_by_distinct
from corehours.core.months import add_months, first_day
from corehours.readers.base import is_plausible
from corehours.readers.tables.month_names import read_month
from corehours.readers.times import possible_instants

_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?"
_ISO_OFFSET = r"(?:Z|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)$"
_DIGITS_AND_CLOCK = r"^[-/.\d]+ (?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?$"
_CLOCK_AND_ZONE = (
    r"(?i)^(?P<day>[^:]*?[^:T ,_])(?:(?:[T ,_]+|,? at )(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:[.,]\d+)?))?[ \x{202f}\x{a0}]*"
    r"(?P<half>[AP]\.?M\.?)? *(?P<zone>(?:Z|UTC|GMT)?(?:[-+][\d:]+)?))?$"
)
_REWRITES = (
    (r"^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)(Z|[-+]\d+)?$", r"\1-\2-\3 \4:\5:\6\7"),
    # ctime puts the year last.
    (r"^([A-Za-z ]+ \d\d?) ([\d:]+(?: UTC| GMT)?) (\d{4})$", r"\1 \3 \2"),
)
YEAR_LAST = r"^(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)\b"
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_EXCEL_DAY_OF_1970 = 25569
_EXCEL_DAYS = (29221, 58441)  # 1980 to 2060
# Says "dmy" or "mdy" for a date that ends in its year, or None if that is not known.
DateOrder = Callable[[str], str | None]


class Times(NamedTuple):
    """`seconds` holds epochs where `is_exact`, wall-clock times elsewhere, and NaN for unreadable cells."""

    seconds: np.ndarray
    is_exact: np.ndarray
    is_day_number: np.ndarray

    def instants(self, timezone: str) -> tuple[np.ndarray, np.ndarray]:
        """The earlier and the later instant that each time may mean."""
        earlier, later = possible_instants(np.where(self.is_exact, np.nan, self.seconds), timezone)
        return np.where(self.is_exact, self.seconds, earlier), np.where(self.is_exact, self.seconds, later)


class Days(NamedTuple):
    """A day, a month or a year."""

    first: date
    # The day after the last.
    end: date


def read_days(cells: pa.Array, order_for: DateOrder, delimiter: str) -> list[Days | None]:
    seconds = read_times(cells, order_for).seconds.tolist()
    return [_days(*cell, delimiter) for cell in zip(cells.to_pylist(), seconds, strict=True)]


def _days(text: str, seconds: float, delimiter: str) -> Days | None:
    try:
        if re.fullmatch(r"(19|20)\d\d", text):
            return Days(date(int(text), 1, 1), date(int(text) + 1, 1, 1))
        if month := read_month(text, delimiter):
            return Days(first_day(month), first_day(add_months(month, 1)))
        if re.fullmatch(r"\d{8}|\d{4}-\d\d-\d\d([T ].*)?", text):
            day = date.fromisoformat(text[:10])
        else:
            day = date(1970, 1, 1) + timedelta(seconds=seconds)
    except (ValueError, OverflowError):
        return None
    return Days(day, day if day == date.max else day + timedelta(days=1))


def read_instants(cells: pa.Array, order_for: DateOrder, timezone: str) -> list[datetime | None]:
    """In the hour that repeats when clocks go back, a time without an offset means the earlier instant."""
    earlier, _ = read_times(cells, order_for).instants(timezone)
    return [datetime.fromtimestamp(epoch, UTC) if is_plausible(epoch) else None for epoch in earlier]


def read_times(cells: pa.Array, order_for: DateOrder) -> Times:
    if (seconds := _plain_iso(cells)) is not None:
        return Times(seconds, np.zeros(len(cells), bool), np.zeros(len(cells), bool))
    times = Times(np.full(len(cells), np.nan), np.zeros(len(cells), bool), np.zeros(len(cells), bool))
    rest = np.flatnonzero(flags(cells.is_valid()))
    for pattern, zone in ((_ISO + "$", None), (_ISO + _ISO_OFFSET, "UTC")):
        texts = cells if len(rest) == len(cells) else cells.take(rest)
        fits = flags(pc.match_substring_regex(texts, pattern))
        try:
            times.seconds[rest[fits]] = epochs(
                (texts if fits.all() else texts.filter(fits)).cast(pa.timestamp("us", zone))
            )
        except pa.ArrowInvalid:
            continue
        times.is_exact[rest[fits]] = zone is not None
        rest = rest[~fits]
    if len(rest):
        is_simple = flags(pc.match_substring_regex(cells.take(rest), _DIGITS_AND_CLOCK))
        times.seconds[rest[is_simple]] = _from_digits(cells.take(rest[is_simple]), order_for)
        rest = rest[~is_simple]
    if len(rest):
        is_number = flags(pc.match_substring_regex(cells.take(rest), r"^\d{1,13}(?:[.,]\d+)?$"))
        counted, spelt = rest[is_number], rest[~is_number]
        times.seconds[counted], times.is_day_number[counted] = _from_numbers(
            numbers(pc.replace_substring(cells.take(counted), ",", "."))
        )
        times.is_exact[counted] = ~times.is_day_number[counted]
        times.seconds[spelt], times.is_exact[spelt] = _from_spellings(cells.take(spelt), order_for)
    return times


def _plain_iso(cells: pa.Array) -> np.ndarray | None:
    """Reads a column in which every time is like 2026-03-14T13:05:00, without a slow pattern."""
    # A cast that fails is slow, and 14.03.2026 13:05:00 has the same length.
    begins_so = flags(pc.match_substring_regex(cells[:100], _ISO)).any()
    if begins_so and pc.all(pc.equal(pc.binary_length(cells), len("2026-03-14T13:05:00"))).as_py():
        with suppress(pa.ArrowInvalid):
            return epochs(cells.cast(pa.timestamp("us")))
    return None


def typed_times(cells: pa.Array) -> Times:
    """`read_times` for timestamps, with or without a zone, or for numbers."""
    if pa.types.is_timestamp(cells.type):
        return Times(epochs(cells), np.full(len(cells), bool(cells.type.tz)), np.zeros(len(cells), bool))
    values = floats(cells)
    seconds, is_day = _from_numbers(np.where(values < 1e13, values, np.nan))
    return Times(seconds, ~is_day, is_day)


def _from_digits(texts: pa.Array, order_for: DateOrder) -> np.ndarray:
    """Reads times such as 14.03.2026 13:05. Splitting is several times quicker than a pattern with groups."""
    halves = pc.split_pattern(texts, " ")
    clocks = pc.list_element(halves, 1)
    # Arrow can read the time of day once it is padded and put after the date 1970-01-01.
    clocks = pc.if_else(
        pc.equal(pc.find_substring(clocks, ":"), 1), pc.binary_replace_slice(clocks, 0, 0, "0"), clocks
    )
    seconds = epochs(pc.binary_replace_slice(clocks, 0, 0, "1970-01-01 ").cast(pa.timestamp("us")))
    return (
        numbers_by_distinct(pc.list_element(halves, 0), lambda text: _day_number(text, order_for)) * 86400
        + seconds
    )


def _from_numbers(value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Epochs in seconds or milliseconds, and Excel's day numbers. Their ranges lie far apart."""
    is_day = (value >= _EXCEL_DAYS[0]) & (value < _EXCEL_DAYS[1])
    choices = [np.round((value - _EXCEL_DAY_OF_1970) * 86400), value / 1000, value]
    return np.select([is_day, value >= 3e11, value >= 1e8], choices, np.nan), is_day


def _from_spellings(texts: pa.Array, order_for: DateOrder) -> tuple[np.ndarray, np.ndarray]:
    for pattern, replacement in _REWRITES:
        if flags(pc.match_substring_regex(texts, pattern)).any():
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    day, hour, minute, second, half, zone = pc.extract_regex(texts, _CLOCK_AND_ZONE).flatten()
    days = numbers_by_distinct(day, lambda text: _day_number(text, order_for))
    hours, minutes, seconds = (
        np.nan_to_num(numbers(null_if(part, "")))
        for part in (hour, minute, pc.replace_substring(second, ",", "."))
    )
    afternoon = numbers_by_distinct(half, lambda text: {"a": 0, "p": 12}.get(text[:1].lower()))
    has_half = ~np.isnan(afternoon)
    clock = np.where(has_half, hours % 12 + afternoon, hours) * 3600 + minutes * 60 + seconds
    is_valid = (minutes < 60) & (seconds < 61) & (clock <= 86400) & ~(has_half & (hours > 12))
    instants = np.where(is_valid, days * 86400 + clock - numbers_by_distinct(zone, _offset), np.nan)
    return instants, flags(pc.not_equal(zone, ""))


def _offset(zone: str) -> float | None:
    if not (text := zone.upper().lstrip("ZUTCGM")):
        return 0
    match = re.fullmatch(r"([-+])(0?\d|1[0-4])(?::?([0-5]\d))?", text)
    if not match:
        return None
    seconds = int(match[2]) * 3600 + int(match[3] or 0) * 60
    return -seconds if match[1] == "-" else seconds


def _day_number(text: str, order_for: DateOrder) -> float | None:
    if match := re.fullmatch(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?", text):
        year, month, day = match.groups()
    elif match := re.fullmatch(YEAR_LAST + r"\.?", text):
        day, month, year = match["first"], match["second"], match["year"]
        order = "dmy" if int(day) == int(month) else order_for(text)
        if order is None:
            return None
        if order == "mdy":
            day, month = month, day
    else:
        words = re.findall(r"[a-z]{3,}", text.lower())
        months = [str(n) for n, name in enumerate(_MONTHS, 1) for word in words if name.startswith(word)]
        digits = re.findall(r"[0-9]+", text)
        if len(months) != 1 or len(digits) != 2:
            return None
        month, (day, year) = months[0], digits[::-1] if len(digits[0]) == 4 else digits
    try:
        century = (1900 if int(year) >= 70 else 2000) if len(year) == 2 else 0
        return date(century + int(year), int(month), int(day)).toordinal() - _EPOCH_DAY
    except (ValueError, OverflowError):
        return None
