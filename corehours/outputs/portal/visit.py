"""One request: who is asking, and the tables as they may see them, within the limits on time and rows."""

import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import duckdb
from flask import abort, g, request

from corehours.accounting.metrics.filters import condition_text
from corehours.accounting.metrics.periods import Days, closed_days
from corehours.accounting.metrics.query import Answer, Question, ask, names_in
from corehours.accounting.metrics.viewer import EVERYONE, Viewer, ViewerTables
from corehours.core.database import literal
from corehours.core.errors import ConfigError
from corehours.core.months import local_time
from corehours.core.periods import parse_days, period_ends
from corehours.outputs.portal.published import PublishedSite
from corehours.store.catalogue import Catalogue

_MEMORY = "1GB"
# A period counts as nearly empty below this share of another's core-hours.
_NEARLY_EMPTY = 0.1
# A cluster that has been silent for longer is gone, even if nobody has marked it as retired.
_LONGEST_LAG = timedelta(180)


@dataclass(frozen=True)
class Identity:
    # None for the site's owner.
    user: str | None
    is_staff: bool = False
    accounts: frozenset[str] = frozenset()

    @property
    def viewer(self) -> Viewer:
        return EVERYONE if self.is_staff else Viewer(self.accounts, self.user)


class Visit:
    def __init__(self, published: PublishedSite, identity: Identity) -> None:
        self.published, self.identity, self.settings = published, identity, published.settings
        self._stack, self._opened = ExitStack(), list[ViewerTables]()
        self._done, self.is_late = threading.Event(), False
        threading.Thread(target=self._watch_the_time, daemon=True).start()

    def _watch_the_time(self) -> None:
        """An interruption between two queries is lost, so it is repeated."""
        wait = self.settings.portal.query_seconds
        while not self._done.wait(wait):
            self.is_late, wait = True, 0.02
            for tables in list(self._opened):
                with suppress(duckdb.Error):
                    tables.interrupt()

    def close(self) -> None:
        self._done.set()
        self._stack.close()

    def tables(self, viewer: Viewer | None = None, catalogue: Catalogue | None = None) -> ViewerTables:
        """`viewer` is for a page about one user or account, and must see no more than the visitor does."""
        viewer = viewer or self.identity.viewer
        own = self.identity
        if not own.is_staff and (
            viewer.sees_all or viewer.accounts - own.accounts or viewer.user not in (None, own.user)
        ):
            abort(404)
        tables = ViewerTables(self.published.site, viewer, catalogue or self.published.catalogue)
        self._opened.append(self._stack.enter_context(tables))
        tables.using().execute(f"SET memory_limit = '{_MEMORY}'")
        return tables

    def ask(self, tables: ViewerTables, question: Question) -> Answer:
        most = self.settings.portal.max_rows
        answer = ask(tables, question)
        answer = replace(answer, sql=f"{answer.sql} LIMIT {most + 1}")
        if len(answer.rows) > most:
            abort(
                422,
                f"The answer has more than {most:,} rows. Choose a shorter period, fewer groupings or top.",
            )
        return answer

    def figures(
        self, tables: ViewerTables, metrics: str, by: str = "", days: Days | None = None, **more: Any
    ) -> Answer:
        return self.ask(
            tables, Question(names_in(metrics), names_in(by), days=days, checks_values=False, **more)
        )

    def chosen_days(
        self, length: int | None, tables: ViewerTables | None = None, cluster: str | None = None
    ) -> Days:
        """The period in the URL. By default it is the records' last days, or with no length all of them.

        If those days would be empty, it ends with the last usage that `tables` show.
        """
        month, first, last = (request.args.get(name) or None for name in ("month", "from", "to"))
        first, last = period_ends(month, first, last, self.published.site.zone)
        for name, text in (("from", first), ("to", last)):
            # A browser's date field takes a half-typed year, such as 0026.
            if text and text[:4].isdecimal() and not "1900" <= text[:4] <= "2999":
                raise ConfigError(f"{name} is {text!r}; its year must be from 1900 to 2999")
        days = parse_days(first, last)
        if length is None:
            return days
        if first:
            # Forms and links cannot carry an open end, so it becomes that of the records.
            days = closed_days(days, self.published.recorded) or days
        if first and last:
            return days
        now = self.published.nows.get(cluster or "")
        today = local_time(now, self.published.zone).date() if now else self.published.today
        if first:
            return days[0], max(today, days[0]) + timedelta(1)
        if not last and tables and (latest := self._last_usage(tables, today - timedelta(length), cluster)):
            today = latest
        if not last and tables and tables.viewer.sees_all and not cluster:
            today = self._last_busy_day(tables, today, length)
        end = days[1] if last else today + timedelta(1)
        return end - timedelta(length), end

    def _last_busy_day(self, tables: ViewerTables, today: date, length: int) -> date:
        """Goes back to where a lagging cluster's records end, if the days since are nearly empty."""
        span = timedelta(length)
        lagging = [day for day in self.published.last_days if today - _LONGEST_LAG < day < today - span / 2]
        if not lagging:
            return today
        since = min(lagging) - span
        daily = tables.rows(
            f"SELECT date, coalesce(sum(core_hours), 0) FROM usage_daily WHERE month >= '{since:%Y-%m}' "
            "GROUP BY date"
        )
        used = {
            end: sum(hours for day, hours in daily if end - span < day <= end) for end in (today, *lagging)
        }
        return max(end for end, hours in used.items() if hours >= _NEARLY_EMPTY * max(used.values()))

    def _last_usage(self, tables: ViewerTables, since: date, cluster: str | None) -> date | None:
        """None if there is some after `since`."""
        rows = "FROM usage_daily WHERE " + (f"cluster = {literal(cluster)}" if cluster else "true")
        if tables.rows(f"SELECT 1 {rows} AND month >= '{since:%Y-%m}' AND date > DATE '{since}' LIMIT 1"):
            return None
        latest: date | None = tables.rows(f"SELECT max(date) {rows}")[0][0]
        return latest


def visit() -> Visit:
    found: Visit = g.visit
    return found


def number_argument(name: str, default: int | None, least: int, most: int) -> Any:
    if not (text := request.args.get(name, "").strip()):
        return default
    if not (text.isascii() and text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
        raise ConfigError(f"{name} is {text!r}; it must be a whole number from {least:,} to {most:,}")
    return int(text)


def chosen_filters() -> list[str]:
    filters = [text for text in request.args.getlist("where") if text.strip()]
    named = ("cluster", "account", "user", "queue", "state")
    given = {name: list(filter(None, request.args.getlist(name))) for name in named}
    return filters + [condition_text(name, values) for name, values in given.items() if values]
