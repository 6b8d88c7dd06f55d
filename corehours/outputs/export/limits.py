"""Writes the sacctmgr commands that make Slurm stop an account when its allocation is used up.

GrpTRESMins limits a counter of Slurm's own, which decays, is reset, and may hold usage from before the
allocation. So each limit is that counter as it now stands, plus what is left.
"""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from corehours.accounting.billing.checks import budget_name
from corehours.accounting.billing.counters import LimitCounters
from corehours.accounting.billing.money import shown
from corehours.accounting.billing.rates import as_recorded
from corehours.accounting.fairshare.accounts import accounts_below
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.organisation.tree import load_organisation
from corehours.core.cells import printable
from corehours.core.errors import ConfigError
from corehours.core.months import local_time
from corehours.core.settings.billing import BILLING, SWITCHES
from corehours.core.words import duration, listed
from corehours.engine.state import State
from corehours.store.parquet import read_parts

Row = dict[str, Any]
_TRES = {"billing_hours": "billing", "core_hours": "cpu", "gpu_hours": "gres/gpu"}
# sacctmgr takes a name apart at these, whatever the shell's quotes.
_UNSAFE = re.compile(r"""[,'"=\\\x00-\x1f\x7f]""")
_MONTH_SECONDS = 32 * 86400
_GENERAL = {"billing", "cpu"}
_NO_LIMIT = -1


@dataclass
class LimitScript:
    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    commands: int = 0

    def comment(self, text: str) -> None:
        self.lines.append(f"# {printable(text)}")

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        self.comment(text)


def limit_script(state: State, cluster: str | None, account: str | None, at: float | None) -> LimitScript:
    clusters = state.settings.clusters
    names = [name for name, own in clusters.items() if own.scheduler == "slurm" and cluster in (None, name)]
    if not names:
        which = (
            f"{cluster} is not a Slurm cluster of this site" if cluster else "this site has no Slurm cluster"
        )
        raise ConfigError(f"limits are for Slurm, and {which}")
    if all(clusters[name].retired for name in names):
        raise ConfigError(
            f"limits are for Slurm clusters in service, and corehours.toml has `retired = true` for "
            f"{listed(names)}"
        )
    names = [name for name in names if not clusters[name].retired]
    budgets = read_parts("budgets", state.parts("budgets")).to_pylist()
    if not (
        budgets := [row for row in budgets if account is None or row["account"].lower() == account.lower()]
    ):
        raise ConfigError(
            f"{account!r} has no allocation; `corehours budgets` lists them"
            if account
            else "there are no [[budgets]] or awards; add some to corehours.toml"
        )
    script = LimitScript(["#!/bin/sh"])
    script.comment("These limits enforce what is left of each allocation. corehours does not run them.")
    for name in names:
        if (now := state.now(name)) is None:
            script.warn(f"{name} has no records yet, so it gets no limits")
        else:
            rows = [row for row in budgets if row["cluster"] in (None, name)]
            _ClusterLimits(state, name, now if at is None else at, script).write(rows, len(names) > 1)
    return script


class _ClusterLimits:
    def __init__(self, state: State, cluster: str, now: float, script: LimitScript) -> None:
        self._state, self._cluster, self._now, self._script = state, cluster, now, script
        self._day = local_time(now, state.zone).date()
        self._counters = LimitCounters(state, cluster, now)
        self._below = accounts_below(state.parts("share_trees", cluster))
        usage = state.parts("usage_daily", cluster)
        self._accounts = Spellings(usage)
        placements = load_organisation(state.settings.organisation, usage).placements.values()
        self._units = {unit for found in placements for *_, names in found for unit in names[:-1]}
        self._ledger = defaultdict(list)
        for line in read_parts("allocation_ledger", state.parts("allocation_ledger")).to_pylist():
            self._ledger[line["entry"], line["measure"]].append(line)

    def write(self, rows: list[Row], is_shared: bool) -> None:
        script, zone = self._script, self._state.zone
        script.lines.append("")
        script.comment(f"{self._cluster}, as of {local_time(self._now, zone):%Y-%m-%d %H:%M %Z}")
        if self._state.settings.clusters[self._cluster].account_field not in (None, "account"):
            script.warn(
                f"{self._cluster} is billed by another field than Slurm's account, so it gets no limits"
            )
            return
        for note in self._notes():
            script.warn(f"{self._cluster}: {note}")
        if is_shared and any(row["cluster"] is None for row in rows):
            script.comment("An allocation for all clusters gives each of them all that is left.")
        by_account = defaultdict(list)
        for row in _in_force(rows, self._day):
            by_account[row["account"].lower()].append(row)
        for account, own in sorted(by_account.items()):
            script.lines.append("")
            limits: dict[str, int] = {}
            granted: set[str] = set()
            for row in sorted(own, key=lambda row: not _holds_on(row, self._day)):
                try:
                    tres, minutes = self._limit(account, row, granted)
                    if minutes != _NO_LIMIT or tres not in limits:
                        limits[tres] = min(minutes, limits.get(tres, minutes))
                except ValueError as error:
                    script.warn(
                        f"{budget_name(row)}: {row['account']} gets no limit on {row['unit']}: {error}"
                    )
            if limits:
                amounts = ",".join(f"{tres}={minutes}" for tres, minutes in sorted(limits.items()))
                where = ["where", f"name={account}", f"cluster={self._counters.slurm_name}"]
                command = ["sacctmgr", "-i", "modify", "account", *where, "set", f"GrpTRESMins={amounts}"]
                script.lines.append(shlex.join(command))
                script.commands += 1

    def _notes(self) -> Iterator[str]:
        counters, rules = self._counters, self._counters.rules
        if not counters.knows_settings:
            yield "Slurm's defaults for decay are assumed; add the output of `scontrol show config`"
        elif rules.settings["charges_at_job_end"] != "true":
            yield "AccountingStorageEnforce lacks `limits`, so Slurm ignores these"
        if half_life := rules.number("half_life_seconds"):
            daily = 1 - 0.5 ** (86400 / half_life)
            yield (
                f"Slurm halves its counter in {duration(half_life)}, which frees {daily:.0%} of it a day; "
                "apply fresh limits every night"
            )
        if resets := counters.resets(self._now + 1, self._now + _MONTH_SECONDS):
            when = f"{local_time(resets[0], self._state.zone):%Y-%m-%d %H:%M}"
            yield f"Slurm resets its counter at {when}, and these limits are too high from then on"

    def _limit(self, account: str, row: Row, granted: set[str]) -> tuple[str, int]:
        """Raises ValueError with the reason if Slurm cannot enforce it.

        `granted` gathers the TRES of the account's awards in force, which must come first.
        """
        if _UNSAFE.search(account):
            raise ValueError("sacctmgr cannot be given that name safely")
        if not (account in self._below if self._below else self._accounts.of(account)):
            raise ValueError(f"Slurm has no such account on {self._cluster}")
        if (
            len(self._below.get(account, ())) > 1
            and not row["award_line"]
            and row["account"] not in self._units
        ):
            raise ValueError(
                "Slurm would count the accounts below it, and the budget does not; make it an award"
            )
        if row["remaining"] is None:
            raise ValueError("its usage is not known")
        tres, per_hour = self._tres(row)
        if not _holds_on(row, self._day):
            if not row["award_line"]:
                raise ValueError(f"its period is {row['first_date']} to {row['last_date']}")
            lapse = f"{account}: no award of {row['unit']} is in force"
            # Nearly every job needs these two, so a limit of 0 would stop the award that took over.
            if tres in granted or (tres in _GENERAL and granted & _GENERAL):
                self._script.comment(f"{lapse}, but one in another unit has taken its place")
                return tres, _NO_LIMIT
            self._script.comment(f"{lapse}, so {tres} is stopped")
            return tres, 0
        if row["award_line"]:
            granted.add(tres)
        lines = self._ledger[row["entry"], row["measure"]]
        left = sum(
            (Decimal(line["amount"] or 0) for line in lines if _has_happened(line, self._day)), Decimal(0)
        )
        if left <= 0:
            # Any other limit would let it run again as soon as the counter has decayed.
            self._script.comment(f"{account}: its {row['unit']} are used up, so {tres} is stopped")
            return tres, 0
        counted, source = self._counters.minutes(account, tres, self._below.get(account, {account}))
        minutes = float(left / per_hour * 60)
        self._script.comment(
            f"{account}: {shown(left)} {row['unit']} are left until {row['last_date']}, which is "
            f"{minutes:,.1f} minutes of {tres}; Slurm has counted {counted:,.1f}, {source}"
        )
        if self._counters.has_factors and (
            tres != "billing" or not self._state.settings.billing.usage_factor
        ):
            self._script.comment("Slurm applies usage factors to this limit, but the allocation does not.")
        # The ledger is in hundredths of an hour, so the sum is rounded to the nearest minute.
        return tres, math.floor(counted + minutes + 0.5)

    def _tres(self, row: Row) -> tuple[str, Decimal]:
        """The TRES, and what an hour of it takes from the allocation."""
        if row["measure"] in _TRES:
            return _TRES[row["measure"]], Decimal(1)
        if row["measure"] == "license_hours":
            feature = None if row["award_line"] else self._state.settings.budgets[row["entry"] - 1].license
            if not feature or _UNSAFE.search(feature):
                raise ValueError("Slurm limits one licence at a time, and this allocation names none")
            return f"license/{feature}", Decimal(1)
        prices: dict[Any, Decimal] = {}
        rates = as_recorded(self._state.settings.rates, self._accounts)
        accounts = (None, *self._below.get(row["account"].lower(), self._accounts.of(row["account"])))
        for rate in sorted(rates, key=lambda rate: rate.first):
            is_in_force = rate.first <= self._day <= (rate.last or self._day)
            if is_in_force and rate.cluster in (None, self._cluster) and rate.account in accounts:
                prices |= {
                    (rate.selection, term): price
                    for term, price in rate.terms.items()
                    if term not in SWITCHES
                }
        if len(distinct := {(term, price) for (_, term), price in prices.items() if price}) == 1:
            ((term, price),) = distinct
            if tres := {BILLING: "billing", "core_hour": "cpu", "gpu_hour": "gres/gpu"}.get(term):
                return tres, price
        raise ValueError("Slurm can limit money only where a single price applies; give it in billing_hours")


def _holds_on(row: Row, day: date) -> bool:
    return bool(row["first_date"] <= day <= row["last_date"])


def _has_happened(line: Row, day: date) -> bool:
    return bool(line["date"] < day if line["kind"] in ("expiry", "carry_out") else line["date"] <= day)


def _in_force(rows: list[Row], day: date) -> Iterator[Row]:
    """For each account and unit, the allocations of this day, or else the one that is nearest to it."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["account"].lower(), row["unit"]].append(row)
    for own in groups.values():
        current = [row for row in own if _holds_on(row, day)]
        yield from current or [max(own, key=lambda row: (bool(row["award_line"]), row["last_date"]))]
