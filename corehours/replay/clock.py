"""Recurring local times: calendar timers, and the windows in which users may not run."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from math import inf
from zoneinfo import ZoneInfo

# Long enough to find a 29th of February.
_SEARCH_DAYS = 8 * 366


@dataclass(frozen=True)
class Recurrence:
    """As in cron: None matches any value, weekday 0 or 7 is Sunday, and January is 1."""

    minute: int | None = None
    hour: int | None = None
    weekday: int | None = None
    day: int | None = None
    month: int | None = None

    def after(self, epoch: float, zone: ZoneInfo) -> float:
        first = datetime.fromtimestamp(epoch, zone).date()
        days = (first + timedelta(days=count) for count in range(_SEARCH_DAYS))
        times = (moment for day in days if self._holds_on(day) for moment in self._times_on(day, zone))
        return next((moment for moment in times if moment > epoch), inf)

    def _holds_on(self, day: date) -> bool:
        is_weekday = self.weekday is None or self.weekday % 7 == day.isoweekday() % 7
        return is_weekday and self.day in (None, day.day) and self.month in (None, day.month)

    def _times_on(self, day: date, zone: ZoneInfo) -> Iterator[float]:
        for hour in (hour for hour in range(24) if self.hour in (None, hour)):
            for minute in (minute for minute in range(60) if self.minute in (None, minute)):
                yield datetime.combine(day, time(hour, minute), zone).timestamp()


@dataclass(frozen=True)
class Window:
    """A period in which `users`, or everyone, may not run. With `allows`, it exempts them from the others."""

    begin: Recurrence
    end: Recurrence
    users: tuple[str, ...] = ()
    allows: bool = False
    once: bool = False


class Windows:
    def __init__(self, windows: tuple[Window, ...], zone: ZoneInfo) -> None:
        self._zone = zone
        # The current or next occurrence of each window.
        self._spans = dict.fromkeys(windows, (-inf, -inf))

    def closed_until(self, user: str, now: float, deadline: float) -> float | None:
        """If a run until `deadline` would overlap a window that bars this user, returns when that ends."""
        if not self._spans:
            return None
        met = [(window, end) for window, (begin, end) in self._current(now) if begin <= deadline]
        if any(window.allows and user in window.users for window, _ in met):
            return None
        closed = (end for window, end in met if not window.allows and user in (window.users or (user,)))
        return min(closed, default=None)

    def _current(self, now: float) -> Iterator[tuple[Window, tuple[float, float]]]:
        for window, (begin, end) in self._spans.items():
            if end <= now and window.once and end > -inf:
                continue
            if end <= now:
                begin, end = window.begin.after(now, self._zone), window.end.after(now, self._zone)
                begin = now if begin > end else begin
                self._spans[window] = begin, end
            yield window, (begin, end)
