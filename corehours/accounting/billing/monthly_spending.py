"""Adds up one month's charges and billing by day, so that budgets need not read every run each night."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from corehours.accounting.billing.awards import load_awards
from corehours.accounting.billing.lines import UNKNOWN_AMOUNTS
from corehours.accounting.organisation.aliases import Alias, attach_aliases, load_aliases, present_name
from corehours.accounting.organisation.spellings import names_in_file
from corehours.core.columns import epochs
from corehours.core.database import connect, literal, with_present_names
from corehours.core.months import DISTANT_DAY, days_of, month_span
from corehours.core.spreading import add_up, day_edges, spread
from corehours.engine.state import State
from corehours.engine.step import Outputs, Task
from corehours.store.catalogue import Key, Part, parts_by_month
from corehours.store.encoding import ROW_GROUP
from corehours.store.parquet import attach_parts

WHO = "cluster, account, user_name"
_KEYS = [*WHO.split(", "), "license"]
_MEASURES = ("amount", "core_hours", "gpu_hours", "license_hours", "billing_hours")
_SPAN = f"{WHO}, start_time, end_time"
_MONEY = "if(currency = $currency, amount::DOUBLE, NULL) AS amount"
# Where slices were billed one by one, a refund or move must still take back only their fractions of a GPU.
_BILLED_BY_THE_SLICE = """
    SELECT DISTINCT run_id, kind, start_time, gpu_equivalents / num_gpus AS slice_size
    FROM (FROM charged WHERE kind != 'usage' AND resource = 'gpu_hour')
    JOIN (
        SELECT run_id, num_gpus, gpu_equivalents FROM job_runs WHERE gpu_equivalents IS DISTINCT FROM num_gpus
    ) USING (run_id)
    GROUP BY run_id, kind, start_time, month, account, sign(quantity), num_gpus, gpu_equivalents
    HAVING sum(allocated) = num_gpus
"""
_ADJUSTED = f"""
    SELECT {_SPAN}, {_MONEY},
        if(resource = 'core_hour', quantity::DOUBLE, NULL) AS core_hours,
        if(resource = 'gpu_hour', quantity::DOUBLE, NULL)
            * if(slices.run_id IS NULL, 1, slice_size) AS gpu_hours,
        if(starts_with(resource, 'license_hour.'), regexp_extract(resource, '[.](.*)', 1), NULL) AS license,
        if(license IS NULL, NULL, quantity::DOUBLE) AS license_hours,
        if(resource = 'billing', quantity::DOUBLE, NULL) AS billing_hours
    FROM charged LEFT JOIN ({_BILLED_BY_THE_SLICE}) AS slices USING (run_id, kind, start_time)
    WHERE kind != 'usage' AND start_time IS NOT NULL
"""
# The hours of other measures come from the daily tables, which need no rates.
_USED = {
    "amount": f"SELECT {_SPAN}, {_MONEY} FROM charged WHERE kind = 'usage' AND start_time IS NOT NULL",
    "billing_hours": f"SELECT {_SPAN}, billing_hours FROM job_billing WHERE end_time IS NOT NULL",
}
# For each measure, the runs that it cannot count. A closed month goes on listing a run as not charged after a
# correction has charged it.
_UNCOUNTED = {
    "amount": f"""
        SELECT {WHO}, min(start_time) AS since, max(end_time) AS until,
            if(epoch(since) <= $start OR epoch(until) >= $end, run_id, NULL) AS shared_run
        FROM charged AS unknown ANTI JOIN (FROM charged WHERE is_correction) USING (run_id, resource)
        WHERE {" OR ".join(f"ends_with(unknown.note, '{note}')" for note in UNKNOWN_AMOUNTS)}
        GROUP BY {WHO}, run_id
    """,
    **{
        measure: f"""
            SELECT {WHO}, start_time AS since, {end} AS until, NULL AS shared_run FROM {table}
            WHERE {column} IS NULL AND run_seconds > 0 AND {end} IS NOT NULL
                AND epoch(start_time) >= $start AND epoch(start_time) < $end
        """
        for measure, table, column, end in (
            ("billing_hours", "job_billing", "billing", "end_time"),
            ("core_hours", "job_runs", "num_cores", "counted_until"),
            ("gpu_hours", "job_runs", "gpu_equivalents", "counted_until"),
        )
    },
}


@dataclass(frozen=True)
class Renamings:
    """A closed month keeps the names that it was billed under, but counts against today's account."""

    present_clusters: Mapping[str, str]
    aliases: Sequence[Alias]
    closed_months: Sequence[str]

    @classmethod
    def of(cls, state: State) -> "Renamings":
        closed = [part.month or "" for part in state.parts("closed_months")]
        aliases = load_aliases(state.settings, state.erasures).aliases if closed else []
        return cls(state.settings.present_names, aliases, closed if aliases else [])

    def attach(self, connection: duckdb.DuckDBPyConnection, tables: Mapping[str, list[Part]]) -> None:
        attach_aliases(connection, self.aliases)
        for table, parts in tables.items():
            attach_parts(connection, table, parts, f"stored_{table}")
            rows = with_present_names(f"stored_{table}", self.present_clusters)
            if self.closed_months and table in ("charges", "job_charges"):
                rows = self._with_present_payers(table, rows)
            connection.execute(f"CREATE TEMP VIEW {table} AS FROM {rows}")

    def _with_present_payers(self, table: str, rows: str) -> str:
        time = "(coalesce(corrects_month, month) || '-01')::TIMESTAMPTZ"
        epoch = f"epoch(coalesce(start_time, {time}))" if table == "job_charges" else f"epoch({time})"
        account, user = (
            f"if(month IN ({', '.join(map(literal, self.closed_months))}), "
            f"{present_name(kind, column, 'billed.cluster', epoch)}, {column}) AS {column}"
            for kind, column in (("account", "account"), ("user", "user_name"))
        )
        return f"(SELECT * REPLACE ({account}, {user}) FROM {rows} AS billed)"


def plan_spending(state: State) -> Iterator[Task]:
    settings = state.settings
    # Each measure, with the first and the last day on which something counts it.
    followed = [(name, b.first, b.last) for b in settings.budgets for name in b.limits]
    followed += [(award.measure, award.first, DISTANT_DAY) for award in load_awards(settings).rows]
    if not followed:
        return
    renamings, charges = Renamings.of(state), _charges_by_month_counted(state)
    runs = state.by_month_reached(state.parts("job_runs"), "counted_until")
    billing = state.by_month_reached(state.parts("job_billing"), "end_time")
    for month in sorted({*charges, *runs}):
        days, own = days_of(month), charges.get(month, [])
        closed = [other for other in parts_by_month(own) if other in renamings.closed_months]
        arguments = {
            "month": month,
            "zone": state.zone,
            "currency": settings.billing.currency,
            "tables": {
                "job_charges": own,
                "job_runs": runs.get(month, []),
                "job_billing": billing.get(month, []),
            },
            "renamings": Renamings(renamings.present_clusters, renamings.aliases if closed else [], closed),
            "counted": {name for name, first, last in followed if first <= days[-1] and days[0] <= last},
            # A run may last from an earlier month into a budget's period.
            "measures": {name for name, _, _ in followed},
        }
        # Budgets need every month, whichever months a run is asked to build.
        yield Task(Key(variant=month), month_spending, arguments)


def _charges_by_month_counted(state: State) -> dict[str, list[Part]]:
    """Each file of job_charges under its own month and under those that it corrects."""
    files = parts_by_month(state.parts("job_charges"))
    found = defaultdict(list, {month: list(own) for month, own in files.items()})
    if state.parts("closed_months"):
        for part in state.parts("charges"):
            for month in names_in_file(part, "corrects_month"):
                found[month] += files.get(part.month or "", [])
    return found


def month_spending(
    month: str,
    zone: str,
    currency: str,
    tables: Mapping[str, list[Part]],
    renamings: Renamings,
    counted: Collection[str],
    measures: Collection[str],
) -> Outputs:
    """`measures` are those of all budgets and awards, and `counted` those that need this month's days."""
    with connect(zone) as connection:
        connection.execute("SET threads = 1")  # The order of a sum decides its last digits.
        renamings.attach(connection, tables)
        in_month = f"coalesce(corrects_month, month) = {literal(month)}"
        connection.execute(f"CREATE TEMP VIEW charged AS FROM job_charges WHERE {in_month}")
        outputs = {
            "uncounted_runs": [
                _uncounted(connection, name, month, zone) for name in _UNCOUNTED if name in measures
            ]
        }
        if counted:
            queries = [_ADJUSTED, *(sql for name, sql in _USED.items() if name in counted)]
            outputs["spending_daily"] = _by_day(connection, queries, month, zone, currency)
    return outputs


def _uncounted(connection: duckdb.DuckDBPyConnection, measure: str, month: str, zone: str) -> pa.Table:
    sql = f"""
        SELECT {WHO}, '{measure}' AS measure, shared_run::VARCHAR AS run_id, since::DATE AS first_date,
            (until - INTERVAL 1 MICROSECOND)::DATE AS last_date, count(*) AS runs
        FROM ({_UNCOUNTED[measure]}) GROUP BY ALL ORDER BY ALL
    """
    start, end = month_span(month, zone)
    return connection.sql(sql, params={"start": start, "end": end}).to_arrow_table()


def _by_day(
    connection: duckdb.DuckDBPyConnection, queries: list[str], month: str, zone: str, currency: str
) -> list[pa.Table]:
    sql = " UNION ALL BY NAME ".join(f"({query})" for query in queries)
    edges, pieces = day_edges(month, zone), []
    for batch in connection.sql(sql, params={"currency": currency}).to_arrow_reader(ROW_GROUP):
        items = pa.table(batch)
        amounts = {name: items[name].to_numpy() for name in _MEASURES}
        pieces.append(
            spread(
                items.select(_KEYS), epochs(items["start_time"]), epochs(items["end_time"]), amounts, edges
            )
        )
    if not pieces:
        return []
    sums = add_up(pieces, [*_KEYS, "period"])
    return [sums.append_column("date", pa.array(days_of(month)).take(sums["period"])).drop_columns("period")]
