"""Durations such as 1:30:00, in the spellings that programs and spreadsheets leave behind."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, numbers, numbers_by_distinct

_PLAIN = r"^\d{1,6}:[0-5]\d:[0-5]\d(?:\.\d{1,6})?$"
_SECONDS = r"(\d\d?(?:[.,]\d+)?)"
_WITH_DAYS = re.compile(rf"(?:(\d{{1,6}})[-.]|(-?\d{{1,6}}) days?,? \+?)?(\d{{1,9}}):(\d\d?):{_SECONDS}")
_MINUTES = re.compile(rf"(\d{{1,9}}):{_SECONDS}")
_TIME_OF_DAY = re.compile(rf"(\d\d?):(\d\d)(?::{_SECONDS})?\s*(?:([AP])\.?M\.?)?", re.IGNORECASE)
# Excel shows 50 hours as two o'clock on its day 2, which is 2 January 1900.
_EXCEL_DAY = re.compile(r"(?:(1899-12-3[01])|1900-01-(\d\d)|(\d\d?)[-/.](\d\d?)[-/.]1900)[T ](.+)")
_ISO = re.compile(r"P(?=.*\d)(?:(\d{1,6})D)?(?:T(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d+)?)S)?)?")


def read_clocks(cells: pa.Array) -> np.ndarray:
    """Each duration in seconds, or NaN if it cannot be read."""
    values = np.full(len(cells), np.nan)
    plain = flags(pc.match_substring_regex(cells, _PLAIN))
    parts = numbers(pc.split_pattern(cells.filter(plain), ":").flatten()).reshape(-1, 3)
    values[plain] = np.round(parts[:, 0] * 3600 + parts[:, 1] * 60 + parts[:, 2], 6)
    if (rest := ~plain & flags(pc.match_substring_regex(cells, "[:P]"))).any():
        values[rest] = numbers_by_distinct(cells.filter(rest), _seconds)
    return values


def _total(days: str | None, hours: str | None, minutes: str | None, seconds: str | None) -> float:
    whole = int(days or 0) * 86400 + int(hours or 0) * 3600 + int(minutes or 0) * 60
    return round(whole + float((seconds or "0").replace(",", ".")), 9)


def _seconds(text: str) -> float | None:
    if match := _WITH_DAYS.fullmatch(text):
        is_valid = int(match[4]) < 60 and _total(None, None, None, match[5]) <= 60
        return _total(match[1] or match[2], match[3], match[4], match[5]) if is_valid else None
    if match := _MINUTES.fullmatch(text):
        return _total(None, None, match[1], match[2])
    if match := _ISO.fullmatch(text):
        return _total(*match.groups())
    days = 0
    if match := _EXCEL_DAY.fullmatch(text):
        # The month is January, so of two numbers the day is the one that is not 1.
        pair = [int(part) for part in match.group(3, 4) if part]
        if pair and 1 not in pair:
            return None
        days = int(match[2] or 0)
        if pair:
            days = pair[1] if pair[0] == 1 else pair[0]
        text = match[5]
    if match := _TIME_OF_DAY.fullmatch(text):
        hours = int(match[1])
        if match[4]:
            hours = hours % 12 + (12 if match[4] in "pP" else 0)
        return _total(str(days), str(hours), match[2], match[3])
    return None
