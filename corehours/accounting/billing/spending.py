"""Adds up, by day, what counts towards each budget."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import duckdb
import pyarrow as pa

from corehours.accounting.billing.monthly_spending import WHO
from corehours.accounting.organisation.tree import Organisation
from corehours.core.settings.billing import Budget

# `person` is the user if the organisation names them, else null. Adding up all other users is much quicker.
_PAYER = "cluster, account, person"


def _of_members(table: str) -> str:
    """Returns SQL for the table's rows that may count towards a budget, with the column `person` added."""
    same = " AND ".join(f"{name} IS NOT DISTINCT FROM member_{name}" for name in WHO.split(", "))
    return f"{table} JOIN members ON {same}"


def _sum(column: str) -> str:
    """Decimals add up to the same in any order."""
    return f"sum({column}::DECIMAL(38, 9))::DOUBLE"


_MEASURES = ("amount", "core_hours", "gpu_hours", "billing_hours")
_DAYS = f"""
    SELECT {_PAYER}, date, {", ".join(map(_sum, _MEASURES))} FROM (
        SELECT {_PAYER}, date, core_hours, gpu_hours FROM {_of_members("usage_daily")}
        UNION ALL BY NAME SELECT {_PAYER}, date, {", ".join(_MEASURES)} FROM {_of_members("spending_daily")}
    ) WHERE date BETWEEN $first AND $last GROUP BY ALL ORDER BY ALL
"""
_LICENSE_DAYS = f"""
    SELECT {_PAYER}, name, date, {_sum("used_hours")} FROM (
        SELECT {_PAYER}, name, date, used_hours FROM {_of_members("resource_daily")}
        WHERE resource = 'license'
        UNION ALL
        SELECT {_PAYER}, license, date, license_hours FROM {_of_members("spending_daily")}
        WHERE license IS NOT NULL
    ) WHERE date BETWEEN $first AND $last GROUP BY ALL ORDER BY ALL
"""
# What statements have beyond the days' sums, on the last day of the month that it counts in.
_LUMP_SUMS = f"""
    SELECT {_PAYER}, day, {_sum("amount")} FROM (
        SELECT {_PAYER}, last_day((coalesce(corrects_month, month) || '-01')::DATE) AS day,
            amount::DECIMAL(38, 9) AS amount, true AS is_billed
        FROM {_of_members("charges")} WHERE currency = $currency AND amount IS NOT NULL
        UNION ALL
        SELECT {_PAYER}, last_day(date), -amount::DECIMAL(38, 9), false FROM {_of_members("spending_daily")}
    ) WHERE day BETWEEN $first AND $last GROUP BY ALL HAVING bool_or(is_billed) ORDER BY ALL
"""
# A run that was charged in several months has a row for each.
_UNKNOWN_RUNS = f"""
    SELECT {_PAYER}, measure, first_date, last_date, sum(runs)::BIGINT FROM (
        SELECT {_PAYER}, measure, first_date, last_date, runs FROM {_of_members("uncounted_runs")}
        WHERE run_id IS NULL
        UNION ALL
        SELECT {_PAYER}, measure, min(first_date), max(last_date), 1 FROM {_of_members("uncounted_runs")}
        WHERE run_id IS NOT NULL GROUP BY {_PAYER}, measure, run_id
    ) GROUP BY ALL
"""


class Spending:
    """Adds up what each budget used by day. Credits and statements' rounding are kept apart as lump sums."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        budgets: Sequence[Budget],
        meant: Sequence[set[str]],
        tree: Organisation,
        currency: str,
    ) -> None:
        self._connection, self._tree = connection, tree
        self._budgets: dict[str | None, list[tuple[int, Budget]]] = defaultdict(list)
        for entry, budget in enumerate(budgets, 1):
            for name in meant[entry - 1]:
                self._budgets[name].append((entry, budget))
        self._features = {n: budget.license for n, budget in enumerate(budgets, 1) if budget.license_hours}
        # The runs that cannot be counted, by their first and last day.
        self.unknown_runs: dict[tuple[int, str], Counter[tuple[date, date]]] = defaultdict(Counter)
        self.by_day: dict[tuple[int, str], dict[date, float]] = defaultdict(lambda: defaultdict(float))
        self.lump_sums: dict[tuple[int, str], dict[date, float]] = defaultdict(lambda: defaultdict(float))
        self.names = {account for account, _ in tree.placements}
        self.clusters: dict[str | None, set[str]] = defaultdict(set)
        self._find_members()
        self._count_unknown_runs()
        period = {
            "first": min(budget.first for budget in budgets),
            "last": max(budget.last for budget in budgets),
        }
        self._add_days(period)
        if self._features:
            self._add_licenses(period)
        lump_sums = connection.execute(_LUMP_SUMS, {**period, "currency": currency}).fetchall()
        for cluster, account, user, day, amount in lump_sums:
            for entry in self._entries(cluster, account, user, day):
                self.lump_sums[entry, "amount"][day] += amount

    def _find_members(self) -> None:
        """Registers the table `members`: each (cluster, account, user) that may count towards a budget."""
        everyone = self._connection.sql(f"SELECT {WHO} FROM usage_daily UNION SELECT {WHO} FROM charges")
        rows = everyone.to_arrow_table()
        counts = []
        for cluster, account, user in (row.values() for row in rows.to_pylist()):
            members = ((account, user), (account, None), (None, user))
            placed = (names for member in members for *_, names in self._tree.placements.get(member, ()))
            names = {account, *(name for names in placed for name in names[:-1])}
            self.names |= names
            for name in names:
                self.clusters[name].add(cluster)
            counts.append(not names.isdisjoint(self._budgets))
        named = {user for _, user in self._tree.placements}
        people = pa.array(
            [user if user in named else None for user in rows["user_name"].to_pylist()], pa.string()
        )
        renamed = rows.rename_columns([f"member_{name}" for name in rows.column_names])
        rows = renamed.append_column("person", people)
        self._connection.register("members", rows.filter(pa.array(counts, pa.bool_())))

    def _entries(self, cluster: str | None, account: str | None, user: str | None, day: date) -> set[int]:
        return {
            entry
            for name in {account, *self._tree.ancestors(account, user, day)[:-1]}
            for entry, budget in self._budgets.get(name, ())
            if budget.first <= day <= budget.last and budget.cluster in (None, cluster)
        }

    def _count_unknown_runs(self) -> None:
        for cluster, account, user, measure, first, last, runs in self._connection.execute(
            _UNKNOWN_RUNS
        ).fetchall():
            days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
            for entry in {entry for day in days for entry in self._entries(cluster, account, user, day)}:
                self.unknown_runs[entry, measure][first, last] += runs

    def _add_days(self, period: Mapping[str, date]) -> None:
        for cluster, account, user, day, *values in self._connection.execute(_DAYS, period).fetchall():
            for entry in self._entries(cluster, account, user, day):
                for measure, value in zip(_MEASURES, values, strict=True):
                    if value is not None:
                        self.by_day[entry, measure][day] += value

    def _add_licenses(self, period: Mapping[str, date]) -> None:
        for cluster, account, user, feature, day, value in self._connection.execute(
            _LICENSE_DAYS, period
        ).fetchall():
            for entry in self._entries(cluster, account, user, day) & self._features.keys():
                if self._features[entry] in (None, feature):
                    self.by_day[entry, "license_hours"][day] += value or 0
