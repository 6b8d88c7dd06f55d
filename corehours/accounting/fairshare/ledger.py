"""Tracks each payer's decayed usage through one period, and gives the share state at any moment of it."""

import bisect
import math
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.layout import Payer, TreeLayout
from corehours.accounting.fairshare.period import DECAY_TIME, Period, nodes_at, rules_at, spans
from corehours.accounting.fairshare.rules.base import NEGLIGIBLE, Rules, UsageSnapshot
from corehours.accounting.fairshare.runs import INSTANT, PeriodRuns, encoded_payers, numbers_among
from corehours.accounting.fairshare.share_state import ShareState
from corehours.accounting.jobs.scheduler_names import scan_as_scheduled
from corehours.accounting.organisation.pseudonyms import with_names
from corehours.core.columns import epochs
from corehours.store.parquet import read_parts

_TIME_COLUMNS = ("start_time", "counted_until", "finish_time", "run_seconds")
RUN_COLUMNS = ("user_name", "account", *_TIME_COLUMNS, "num_cores")
_PAYER_COLUMNS = ("group", "user_name", "partition", "label")
# A report gives opening balances if it shows this much more usage than the logs, this soon after they begin.
_OPENING_EXCESS = 1.1
_OPENING_HALF_LIVES = 2


def run_columns(period: Period) -> list[str]:
    return [*RUN_COLUMNS, *rules_at(period.settings, period.start).run_columns]


class UsageLedger:
    def __init__(
        self,
        period: Period,
        *,
        carried: pa.Table | None = None,
        runs: pa.Table | None = None,
        shares: Mapping[str, float] | None = None,
    ) -> None:
        """`carried` and `runs` are used instead of the period's files. `shares` overrides shares by path.

        Where `runs` has a column `label`, each label has a balance of its own.
        """
        self.period, self.time, self._shares = period, period.start, shares or {}
        changes = {t for row in period.settings if row.name != DECAY_TIME for t in (row.since, row.until)}
        self._rule_times = [period.start, *sorted(filter(math.isfinite, changes))]
        self._rules = [rules_at(period.settings, time) for time in self._rule_times]
        self._tree_times = np.unique(spans(period.tree.table))

        carried = read_parts("fairshare_balances", period.carried) if carried is None else carried
        openings = read_parts("fairshare_openings", period.opening_balances)
        carried, self._opening_balances = (with_names(rows, period.new_names) for rows in (carried, openings))
        balance_tables = carried, self._opening_balances
        stored = [encoded_payers([rows[n] for n in _PAYER_COLUMNS]) for rows in balance_tables]

        def read_runs() -> Iterator[pa.Table]:
            tables = scan_as_scheduled(period.runs, run_columns(period), 1) if runs is None else [runs]
            return (with_names(table, period.new_names) for table in tables)

        self._runs = PeriodRuns(read_runs, period, self._rules)
        self.first_start = self._runs.first_start
        names = [*(encoded.dictionary for encoded in stored), *self._runs.payer_names]
        self._payer_names = pc.unique(pa.concat_arrays(names)).sort()
        self.payers = payers_named(self._payer_names)
        self._opening_payers = numbers_among(self._payer_names, stored[1])
        self.balances = self._as_balances(carried, numbers_among(self._payer_names, stored[0]))
        self._at_last_recalculation = self.balances.copy()

        self.opened_at: list[float] = []
        self._events = self._list_events()
        self._laid_out: tuple[tuple[int, int], TreeLayout] | None = None

    def _as_balances(self, rows: pa.Table, payers: np.ndarray) -> np.ndarray:
        balances = np.zeros((self._rules[0].streams, len(self.payers)))
        np.add.at(balances, (rows["stream"].to_numpy(), payers), rows["amount"].to_numpy())
        return balances

    def _list_events(self) -> list[tuple[float, str]]:
        events = [(time, "settings") for time in self._rule_times[1:]]
        ends = [*self._rule_times[1:], self.period.end]
        for rules, start, end in zip(self._rules, self._rule_times, ends, strict=True):
            events += [(time, "clear") for time in rules.resets(start, end, self.period.zone) if time < end]
        reported = np.unique(epochs(self._opening_balances["time"])).tolist()
        events += [(time, "open") for time in reported if self.period.start <= time < self.period.end]
        return sorted(events, reverse=True)

    def _version(self, time: float) -> int:
        return max(bisect.bisect_right(self._rule_times, time) - 1, 0)

    @property
    def rules(self) -> Rules:
        return self._rules[self._version(self.time)]

    @cached_property
    def _lifetimes(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The users' names, and each lifetime's and payer's index in them. `len(users)` means no user."""
        names = self.period.lifetimes.table["user_name"]
        users = pc.unique(names).sort()
        of_payers = pc.index_in(pa.array([payer.user for payer in self.payers], pa.string()), users)
        of_lifetimes = pc.index_in(names, users).to_numpy()
        return users.to_pylist(), of_lifetimes, of_payers.fill_null(len(users)).to_numpy()

    def advance(self, time: float, just_before: bool = False) -> None:
        """Moves on to `time`. `just_before` stops short of a reset or opening balance at that very time."""
        while self._events and (
            self._events[-1][0] < time or (self._events[-1][0] == time and not just_before)
        ):
            when, event = self._events.pop()
            self._accrue_until(when)
            if event != "settings":
                self.balances = self._opened() if event == "open" else np.zeros_like(self.balances)
                self._at_last_recalculation = self.balances.copy()
        self._accrue_until(time)

    def _accrue_until(self, time: float) -> None:
        if (recalculated := self.rules.decay().last_recalculation(time)) > self.time:
            self._accrue(recalculated)
            self._at_last_recalculation = self.balances.copy()
        if time > self.time:
            self._accrue(time)

    def _accrue(self, time: float) -> None:
        rules, nothing = self.rules, np.zeros(0)
        ways = [rules.decay(stream) for stream in range(rules.streams)]
        first_erased = rules.streams - rules.erased_streams
        erased_at = self._erasures(time) if rules.erased_streams else nothing
        left = {way: way.over(self.time, time, nothing, nothing)[0] for way in set(ways)}
        for stream, way in enumerate(ways):
            self.balances[stream] *= left[way]
            if stream >= first_erased:
                self.balances[stream, erased_at > self.time] = 0
        for runs in self._runs.until(time):
            rows = np.flatnonzero((runs.starts < time) & (runs.ends > self.time))
            start, end = runs.starts[rows], runs.ends[rows]
            payer = runs.payer_numbers(rules, self._payer_names)[rows]
            seconds = {way: np.maximum(way.over(self.time, time, start, end)[1], 0) for way in left}
            for stream, rates in enumerate(runs.rates(rules)):
                added = rates[rows] * seconds[ways[stream]]
                if stream >= first_erased:
                    added *= end > erased_at[payer]
                self.balances[stream] += np.bincount(payer, added, len(self.payers))
        self.time = time

    def _erasures(self, time: float) -> np.ndarray:
        """Returns, for each payer, when its user was last deleted between the ledger's time and `time`."""
        users, of_lifetime, of_payer = self._lifetimes
        deleted = spans(self.period.lifetimes.table)[1]
        inside = (deleted > self.time) & (deleted <= time)
        latest = np.full(len(users) + 1, -math.inf)
        np.maximum.at(latest, of_lifetime[inside], deleted[inside])
        return latest[of_payer]

    def _opened(self) -> np.ndarray:
        rules, is_now = self.rules, epochs(self._opening_balances["time"]) == self.time
        reported = self._as_balances(self._opening_balances.filter(is_now), self._opening_payers[is_now])
        explained = rules.usage(self.balances).sum()
        if not rules.charges_evenly:
            # A job may have used early on what we spread over its whole run, so count the rest of it too.
            rest = np.zeros((rules.streams, 1))
            for runs in self._runs.until(self.time):
                to_come = (runs.starts < self.time) * np.maximum(runs.ends - self.time, 0)
                rest += [[rates @ to_come] for rates in runs.rates(rules)]
            explained += rules.usage(rest).sum()
        since_logs_began = self.time - epochs(self._opening_balances["logs_begin_time"])[0]
        is_early = since_logs_began <= _OPENING_HALF_LIVES * rules.decay().half_life
        # After a report from before the logs begin there is a gap in usage, so the next one is taken too.
        if is_early and (self.opened_at or rules.usage(reported).sum() > _OPENING_EXCESS * explained + 1):
            self.opened_at.append(self.time)
            return reported
        return self.balances

    def share_state(self, just_before: bool = False) -> ShareState:
        """With `just_before`, it uses the tree and the settings that applied until this instant."""
        when = self.time - INSTANT if just_before else self.time
        users, of_lifetime, _ = self._lifetimes
        versions = self._version(when), int(np.searchsorted(self._tree_times, when, "right"))
        rules = self._rules[versions[0]]
        if self._laid_out is None or self._laid_out[0] != versions:
            nodes = nodes_at(self.period.tree.table, when)
            self._laid_out = versions, rules.layout(nodes, self.payers, users, self._shares)
        created, deleted = spans(self.period.lifetimes.table)
        exists = np.bincount(of_lifetime[(created <= when) & (deleted > self.time)], minlength=len(users)) > 0
        running = np.zeros(0, np.int64)
        for runs in self._runs.until(self.time):
            payers = runs.payer_numbers(rules, self._payer_names)
            running = np.append(running, payers[(runs.starts <= when) & (runs.ends > when)])
        return rules.share_state(
            self._laid_out[1], UsageSnapshot(self.balances, self._at_last_recalculation, running, exists)
        )

    def table(self, just_before: bool = False) -> pa.Table:
        return self.share_state(just_before).table(self.rules.settings.get("tree", "assumed") == "assumed")

    def closing_balances(self) -> pa.Table:
        self.advance(self.period.end, just_before=True)
        payer, stream = np.nonzero(self.balances.T >= NEGLIGIBLE)
        columns = zip(*self.payers, strict=True) if self.payers else [()] * len(_PAYER_COLUMNS)
        names = [pa.array(column, pa.string()).take(payer) for column in columns]
        return pa.table([*names, stream, self.balances[stream, payer]], [*_PAYER_COLUMNS, "stream", "amount"])


def payers_named(names: pa.Array) -> list[Payer]:
    return [Payer(*name.split("\0", len(Payer._fields) - 1)) for name in names.to_numpy(zero_copy_only=False)]
