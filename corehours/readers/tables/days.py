"""The cells `from` and `to`, as people type them and spreadsheets save them."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from corehours.core.months import add_months, first_day
from corehours.readers.tables.dates import YEAR_LAST, read_times

_OPEN = {"", "-", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "now", "present", "open", "ongoing"}


class DayReader:
    """All of a file's dates together say whether 01/02/2026 has its day or its month first."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._orders = set()
        for match in filter(None, (re.match(YEAR_LAST, cell) for cell in cells)):
            if int(match["first"]) > 12 or match["mark"] == ".":
                self._orders.add("dmy")
            elif int(match["second"]) > 12:
                self._orders.add("mdy")
        self._known: dict[str, tuple[date, date]] = {}

    def span(self, first: str, last: str) -> tuple[date, date]:
        """The first day and the day after the last. Raises ValueError with a message for users."""
        start = date.min if first.lower() in _OPEN else self._days(first, "from")[0]
        end = date.max if last.lower() in _OPEN else self._days(last, "to")[1]
        if start >= end:
            raise ValueError(f"from ({first}) is after to ({last})")
        return start, end

    def _days(self, text: str, column: str) -> tuple[date, date]:
        if text not in self._known:
            try:
                self._known[text] = self._read(text)
            except _Ambiguous:
                raise ValueError(
                    f"{column} is {text!r}, which may have its day or its month first; write YYYY-MM-DD"
                ) from None
            except (ValueError, OverflowError):
                raise ValueError(f"{column} is {text!r}; write a day as YYYY-MM-DD") from None
        return self._known[text]

    def _read(self, text: str) -> tuple[date, date]:
        if re.fullmatch(r"(19|20)\d\d", text):
            return date(int(text), 1, 1), date(int(text) + 1, 1, 1)
        if re.fullmatch(r"\d{4}-\d\d", text):
            return first_day(text), first_day(add_months(text, 1))
        if re.fullmatch(r"\d{8}|\d{4}-\d\d-\d\d([T ].*)?", text):
            day = date.fromisoformat(text[:10])
        else:
            seconds = read_times(pa.array([text]), self._order).seconds[0]
            if np.isnan(seconds):
                raise ValueError(text)
            day = date(1970, 1, 1) + timedelta(seconds=float(seconds))
        return day, day if day == date.max else day + timedelta(days=1)

    def _order(self, _: str) -> str:
        if len(self._orders) != 1:
            raise _Ambiguous
        return next(iter(self._orders))


class _Ambiguous(Exception):
    pass
