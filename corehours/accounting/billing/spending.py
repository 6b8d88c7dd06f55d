"""Adds up, by day, what counts towards each budget."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import duckdb
import pyarrow as pa

from corehours.accounting.billing.lines import UNKNOWN_AMOUNTS
from corehours.accounting.organisation.tree import Organisation
from corehours.core.columns import epochs
from corehours.core.months import days_of, months_between
from corehours.core.settings.billing import Budget
from corehours.core.spreading import day_edges, spread

_WHO = "cluster, account, user_name"
# `person` is the user if the organisation names them, else null. Adding up all other users is much quicker.
_PAYER = "cluster, account, person"


def _of_members(table: str) -> str:
    """Returns SQL for the table's rows that may count towards a budget, with the column `person` added."""
    same = " AND ".join(f"{name} IS NOT DISTINCT FROM member_{name}" for name in _WHO.split(", "))
    return f"{table} JOIN members ON {same}"


# Where slices were billed one by one, a refund or move must still take back only their fractions of a GPU.
_BILLED_BY_THE_SLICE = """
    CREATE TEMP TABLE billed_by_the_slice AS
    SELECT DISTINCT run_id, kind, start_time, gpu_equivalents / num_gpus AS slice_size
    FROM (FROM job_charges WHERE kind != 'usage' AND resource = 'gpu_hour')
    JOIN (
        SELECT run_id, num_gpus, gpu_equivalents FROM job_runs WHERE gpu_equivalents IS DISTINCT FROM num_gpus
    ) USING (run_id)
    GROUP BY run_id, kind, start_time, month, account, sign(quantity), num_gpus, gpu_equivalents
    HAVING sum(allocated) = num_gpus
"""
# Hours of usage come from usage_daily, which needs no rates. This adds money, adjustments and idle time.
_CHARGED = f"""
    SELECT {_PAYER}, start_time, end_time, if(currency = $currency, amount::DOUBLE, NULL) AS amount,
        if(kind != 'usage' AND resource = 'core_hour', quantity::DOUBLE, NULL) AS core_hours,
        if(kind != 'usage' AND resource = 'gpu_hour', quantity::DOUBLE, NULL)
            * if(slices.run_id IS NULL, 1, slice_size) AS gpu_hours
    FROM {_of_members("job_charges")} LEFT JOIN billed_by_the_slice AS slices USING (run_id, kind, start_time)
    WHERE coalesce(corrects_month, month) = $month AND start_time IS NOT NULL
    ORDER BY ALL
"""
_LICENSES_USED = f"""
    SELECT {_PAYER}, name, date, sum(used_hours::DECIMAL(38, 9))::DOUBLE FROM {_of_members("resource_daily")}
    WHERE month = ? AND resource = 'license' GROUP BY ALL ORDER BY ALL
"""
_LICENSES_ADJUSTED = f"""
    SELECT {_PAYER}, regexp_extract(resource, '[.](.*)', 1) AS name, start_time, end_time,
        quantity::DOUBLE AS hours
    FROM {_of_members("job_charges")}
    WHERE coalesce(corrects_month, month) = ? AND kind != 'usage' AND starts_with(resource, 'license_hour.')
    ORDER BY ALL
"""
_BILLING_USED = f"""
    SELECT {_PAYER}, start_time, end_time, billing_hours AS hours FROM {_of_members("job_billing")}
    WHERE month <= $month AND epoch(end_time) >= $start
    UNION ALL
    SELECT {_PAYER}, start_time, end_time, quantity::DOUBLE FROM {_of_members("job_charges")}
    WHERE coalesce(corrects_month, month) = $month AND kind != 'usage' AND resource = 'billing'
    ORDER BY ALL
"""
_INSTANT = "INTERVAL 1 MICROSECOND"
# For each measure, the runs that it cannot count, with their first and last day. A closed month goes on
# listing a run as not charged after a correction has charged it.
_UNKNOWN_RUNS = {
    "amount": f"""
        SELECT {_WHO}, run_id, min(start_time)::DATE AS first, (max(end_time) - {_INSTANT})::DATE AS last
        FROM job_charges AS unknown ANTI JOIN (FROM job_charges WHERE is_correction) USING (run_id, resource)
        WHERE {" OR ".join(f"ends_with(unknown.note, '{note}')" for note in UNKNOWN_AMOUNTS)}
        GROUP BY {_WHO}, run_id
    """,
    "billing_hours": f"""
        SELECT {_WHO}, run_id, start_time::DATE AS first, (end_time - {_INSTANT})::DATE AS last
        FROM job_billing WHERE billing IS NULL AND run_seconds > 0
    """,
    **{
        measure: f"""
            SELECT {_WHO}, run_id, start_time::DATE AS first, (counted_until - {_INSTANT})::DATE AS last
            FROM job_runs WHERE {column} IS NULL AND run_seconds > 0 AND counted_until IS NOT NULL
        """
        for measure, column in (("core_hours", "num_cores"), ("gpu_hours", "gpu_equivalents"))
    },
}
Member = tuple[str | None, str | None, str | None]


class Spending:
    """Adds up what each budget used by day. Credits and statements' rounding are kept apart as lump sums."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        budgets: Sequence[Budget],
        meant: Sequence[set[str]],
        tree: Organisation,
        currency: str,
        zone: str,
    ) -> None:
        self._connection, self._tree, self._currency, self._zone = connection, tree, currency, zone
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
        connection.execute(_BILLED_BY_THE_SLICE)
        for measure in {measure for budget in budgets for measure in budget.limits} & set(_UNKNOWN_RUNS):
            self._count_unknown_runs(measure)
        first, last = connection.execute("""
            SELECT min(month), max(month)
            FROM (SELECT month FROM usage_daily UNION SELECT coalesce(corrects_month, month) FROM charges)
        """).fetchall()[0]
        if first is None:
            return
        for month in months_between(first, last):
            days = days_of(month)
            if any(budget.first <= days[-1] and days[0] <= budget.last for budget in budgets):
                self._add_month(month, days)
                if self._features:
                    self._add_licenses(month, days)
                if any(budget.billing_hours for budget in budgets):
                    self._add_billing(month, days)

    def _find_members(self) -> None:
        """Registers the table `members`: each (cluster, account, user) that may count towards a budget."""
        everyone = self._connection.sql(f"SELECT {_WHO} FROM usage_daily UNION SELECT {_WHO} FROM charges")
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

    def _count_unknown_runs(self, measure: str) -> None:
        unknown = _of_members(f"({_UNKNOWN_RUNS[measure]})")
        sql = f"SELECT {_PAYER}, first, last, count(DISTINCT run_id) FROM {unknown} GROUP BY ALL"
        for cluster, account, user, first, last, runs in self._connection.execute(sql).fetchall():
            days = (first + timedelta(days=offset) for offset in range((last - first).days + 1))
            for entry in {entry for day in days for entry in self._entries(cluster, account, user, day)}:
                self.unknown_runs[entry, measure][first, last] += runs

    def _add_month(self, month: str, days: list[date]) -> None:
        used = self._connection.execute(
            f"""
            SELECT {_PAYER}, date,
                sum(core_hours::DECIMAL(38, 9))::DOUBLE, sum(gpu_hours::DECIMAL(38, 9))::DOUBLE
            FROM {_of_members("usage_daily")}
            WHERE month = ? GROUP BY ALL ORDER BY ALL
            """,
            [month],
        )
        for *who, day, cores, gpus in used.fetchall():
            self._add(who, day, {"core_hours": cores, "gpu_hours": gpus})

        parameters = {"month": month, "currency": self._currency}
        items = self._connection.sql(_CHARGED, params=parameters).to_arrow_table()
        amounts = {name: items[name].to_numpy() for name in ("amount", "core_hours", "gpu_hours")}
        start, end = epochs(items["start_time"]), epochs(items["end_time"])
        daily = spread(items.select(_PAYER.split(", ")), start, end, amounts, day_edges(month, self._zone))
        unrounded: dict[Member, float] = defaultdict(float)
        for cluster, account, user, period, *values in zip(*daily.to_pydict().values(), strict=True):
            self._add((cluster, account, user), days[period], dict(zip(amounts, values, strict=True)))
            unrounded[cluster, account, user] += values[0] or 0

        billed = self._connection.execute(
            f"""
            SELECT {_PAYER}, sum(amount) FROM {_of_members("charges")}
            WHERE coalesce(corrects_month, month) = $month AND currency = $currency AND amount IS NOT NULL
            GROUP BY ALL ORDER BY ALL
            """,
            parameters,
        )
        for cluster, account, user, amount in billed.fetchall():
            for entry in self._entries(cluster, account, user, days[-1]):
                self.lump_sums[entry, "amount"][days[-1]] += float(amount) - unrounded[cluster, account, user]

    def _add_licenses(self, month: str, days: list[date]) -> None:
        rows = self._connection.execute(_LICENSES_USED, [month]).fetchall()
        items = self._connection.sql(_LICENSES_ADJUSTED, params=[month]).to_arrow_table()
        keys, hours = items.select([*_PAYER.split(", "), "name"]), {"hours": items["hours"].to_numpy()}
        start, end = epochs(items["start_time"]), epochs(items["end_time"])
        daily = spread(keys, start, end, hours, day_edges(month, self._zone)).to_pydict()
        rows += [(*key, days[period], value) for *key, period, value in zip(*daily.values(), strict=True)]
        for cluster, account, user, feature, day, value in rows:
            for entry in self._entries(cluster, account, user, day) & self._features.keys():
                if self._features[entry] in (None, feature):
                    self.by_day[entry, "license_hours"][day] += value or 0

    def _add_billing(self, month: str, days: list[date]) -> None:
        edges = day_edges(month, self._zone)
        items = self._connection.sql(
            _BILLING_USED, params={"month": month, "start": edges[0]}
        ).to_arrow_table()
        start, end = epochs(items["start_time"]), epochs(items["end_time"])
        hours = {"billing_hours": items["hours"].to_numpy()}
        daily = spread(items.select(_PAYER.split(", ")), start, end, hours, edges)
        for *who, period, value in zip(*daily.to_pydict().values(), strict=True):
            self._add(who, days[period], {"billing_hours": value})

    def _add(self, who: Sequence[str | None], day: date, values: Mapping[str, float | None]) -> None:
        for entry in self._entries(who[0], who[1], who[2], day):
            for measure, value in values.items():
                if value is not None:
                    self.by_day[entry, measure][day] += value
