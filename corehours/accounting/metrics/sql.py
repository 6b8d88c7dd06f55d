"""Writes the SQL that adds up some metrics of one family from one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from corehours.accounting.metrics.calendar import SLOT_SECONDS, Calendar
from corehours.accounting.metrics.capacity import cluster_capacities
from corehours.accounting.metrics.definitions import MetricDefinition
from corehours.accounting.metrics.dimensions import DIMENSIONS, Dimension
from corehours.accounting.metrics.filters import Filter
from corehours.accounting.metrics.sources import FactTable, with_efficiency
from corehours.accounting.metrics.summaries import SUMMARIES, WAITS, Split, Summary, split_off
from corehours.accounting.metrics.units import level_condition, level_value, placed
from corehours.accounting.metrics.viewer import ViewerTables
from corehours.core.database import identifier

# Values that come from the capacity, and not from a table of the family.
OF_CLUSTERS = {"cores_of_clusters", "core_seconds_of_clusters"}
# Where the zone is not a whole hour from UTC, a month's first row begins on the day before.
_DATES = {
    "month": "(month || '-01')::DATE",
    "date": "date",
    "hour": "greatest(hour::DATE, (month || '-01')::DATE)",
}
# The integral of the carbon intensity up to the start of each of its periods.
_CARBON = """
    SELECT cluster, epoch(start_time) AS since, epoch(end_time) - since AS length, grams_per_kwh AS grams,
        sum(grams * length) OVER (PARTITION BY cluster ORDER BY since) - grams * length AS before
    FROM carbon_intensity
"""


@dataclass(frozen=True)
class FamilyQuery:
    tables: ViewerTables
    source: FactTable
    calendar: Calendar
    # Without those of time, which are in the calendar. Key number n has the column `_key_n`.
    keys: dict[int, Dimension]
    filters: Sequence[Filter]
    members: Sequence[str]

    def sql(self, metrics: dict[str, MetricDefinition]) -> str:
        """It gives `_group`, the keys, and a column for each metric under its name in `metrics`."""
        if summary := self._summary(metrics):
            span = self.calendar.low, self.calendar.high
            if split := split_off(self.tables.catalogue, summary.table, self.source.table, *span):
                return self._with_summaries(metrics, summary, split)
        needed = {value for metric in metrics.values() for value in metric.values}
        values = {name: f"({sql})" for name, sql in self.source.values.items()}
        further: dict[str, list[float | None]] = {}
        if needed & OF_CLUSTERS:
            further, of_clusters = cluster_capacities(self.tables, self.calendar)
            values |= of_clusters
        pieces = self._pieces(self._rows())
        if "co2e_kg" in needed and self.source.timing == "span":
            pieces = self._with_carbon_share(pieces)
        if self.members or any(one.level is not None for one in self._dimensions):
            pieces = placed(pieces, self.members)
        keys = [
            f"{level_value(one)} AS _key_{n}" if one.level is not None else f"_key_{n}"
            for n, one in self.keys.items()
        ]
        sums = [f"{metric.sql.format(**values)} AS {name}" for name, metric in metrics.items()]
        conditions = [level_condition(one) for one in self.filters if one.dimension.level is not None]
        groups = ", ".join(str(place) for place in range(1, len(keys) + 2))
        return f"""
            WITH _stretches AS ({self.calendar.stretches_sql(further)})
            SELECT {", ".join(["_group", *keys, *sums])} FROM ({pieces})
            WHERE {" AND ".join(["_group IS NOT NULL", *conditions])} GROUP BY {groups}
        """

    def _summary(self, metrics: dict[str, MetricDefinition]) -> Summary | None:
        """A summary knows no times within its month, and has the rows of every viewer."""
        if len(self.calendar.stretches) > 1 or self.members or not self.tables.viewer.sees_all:
            return None
        for summary in SUMMARIES:
            # A site's own column may have the name of one of our dimensions.
            known = [one for one in DIMENSIONS if one.name in ("cluster", *summary.dimensions)]
            answers_all = all(metric.name in summary.metrics for metric in metrics.values())
            if answers_all and all(one in known for one in self._dimensions):
                return summary
        return None

    def _with_summaries(self, metrics: dict[str, MetricDefinition], summary: Summary, split: Split) -> str:
        keys = ", ".join(["_group", *(f"_key_{n}" for n in self.keys)])
        stored = ["0", *(identifier(one.name) for one in self.keys.values()), "runs", *summary.values]
        conditions = ["true", *(one.sql(identifier(one.dimension.name)) for one in self.filters)]
        values = ", ".join(f"{self.source.values[name]} AS {name}" for name in summary.values)
        rows = f"""
            SELECT {keys}, 1 AS runs, {values} FROM ({self._pieces(self._rows(split.rest))})
            UNION ALL SELECT {", ".join(stored)} FROM {split.summaries} WHERE {" AND ".join(conditions)}
        """
        if summary is WAITS:
            rows = f"""
                SELECT *, sum(runs) OVER (PARTITION BY {keys} ORDER BY wait ROWS UNBOUNDED PRECEDING)
                        AS _runs_so_far,
                    sum(if(wait IS NULL, 0, runs)) OVER (PARTITION BY {keys}) AS _runs_with_wait
                FROM (SELECT {keys}, wait, sum(runs)::BIGINT AS runs FROM ({rows}) GROUP BY ALL)
            """
        columns = {name: name for name in summary.values}
        sums = (f"{summary.metrics[one.name].format(**columns)} AS {name}" for name, one in metrics.items())
        return f"""
            WITH _stretches AS ({self.calendar.stretches_sql({})})
            SELECT {keys}, {", ".join(sums)} FROM ({rows}) GROUP BY {keys}
        """

    @property
    def _dimensions(self) -> list[Dimension]:
        return [*self.keys.values(), *(one.dimension for one in self.filters)]

    def _rows(self, wanted: str = "true") -> str:
        """The table's rows that touch the period and meet the filters, with their keys and times."""
        source, calendar = self.source, self.calendar
        months = f"month BETWEEN '{calendar.first:%Y-%m}' AND '{calendar.end - timedelta(1):%Y-%m}'"
        table = source.rows_sql(months, wanted)
        low, high = (f"to_timestamp({time!r})" for time in (calendar.low, calendar.high))
        if source.timing in _DATES:
            times, within = [f"{_DATES[source.timing]} AS _date"], months
        elif source.timing == "instant":
            times = [f"epoch_us({source.start}) / 1e6 AS _start"]
            within = f"{source.start} >= {low} AND {source.start} < {high}"
        else:
            times = [f"epoch_us({source.start}) / 1e6 AS _start", f"epoch_us({source.end}) / 1e6 AS _end"]
            within = f"{source.start} < {high} AND {source.end} >= {low}"
        columns = {"hour": "hour", **source.dimensions}
        of_runs = {one.name: one.of_run for one in self._dimensions if one.of_run and one.name not in columns}
        if self.members and "user" not in columns and source.runs != "none" and self.members != ["account"]:
            of_runs["user"] = "user_name"
        join = ""
        if source.runs == "own":
            columns |= of_runs
        elif of_runs:
            joined = ", ".join(f"{sql} AS _run_{place}" for place, sql in enumerate(of_runs.values()))
            columns |= {name: f"_run_{place}" for place, name in enumerate(of_runs)}
            # A correction may be for a run of any earlier month.
            since = "true" if source.family in ("charges", "cloud") else f"counted_until >= {low}"
            runs = f"SELECT run_id, {joined} FROM job_runs WHERE month <= '{calendar.end:%Y-%m}' AND {since}"
            join = f"LEFT JOIN ({runs}) USING (run_id)"
        keys = [f"{columns[one.name]} AS _key_{n}" for n, one in self.keys.items() if one.level is None]
        if self.members:
            keys += ["account AS _account", f"{columns.get('user', 'NULL::VARCHAR')} AS _user_name"]
        conditions = [
            one.sql(columns[one.dimension.name]) for one in self.filters if one.dimension.level is None
        ]
        rows = f"""
            SELECT *, {", ".join([*times, *keys])} FROM {table} {join}
            WHERE {" AND ".join([within, wanted, source.where, *conditions])}
        """
        return with_efficiency(rows) if source.family == "efficiency" else rows

    def _pieces(self, rows: str) -> str:
        """Gives each row once for each stretch that it touches."""
        timing, calendar = self.source.timing, self.calendar
        if timing in _DATES:
            return f"FROM ({rows}) JOIN ({calendar.days_sql()}) USING (_date)"
        if len(calendar.stretches) == 1:
            paired = f"FROM ({rows}), _stretches"
        elif timing == "instant":
            paired = f"""
                WITH _slots AS ({calendar.slots_sql()})
                SELECT rows.*, _stretches.* FROM ({rows}) AS rows JOIN _slots ON slot = {_slot("_start")}
                JOIN _stretches ON _stretch = stretch + coalesce(_start >= next_low, false)::INT
            """
        else:
            first, last = f"greatest(_start, {calendar.low!r})", f"least(_end, {calendar.high!r})"
            paired = f"""
                WITH _slots AS ({calendar.slots_sql()})
                FROM (
                    SELECT rows.*, unnest(generate_series(
                        a.stretch + coalesce(_start >= a.next_low, false)::INT,
                        b.stretch + coalesce(_end >= b.next_low, false)::INT
                    )) AS _stretch
                    FROM ({rows}) AS rows
                    JOIN _slots AS a ON a.slot = {_slot(first)} JOIN _slots AS b ON b.slot = {_slot(last)}
                ) JOIN _stretches USING (_stretch)
            """
        if timing == "instant":
            return paired
        touches = "true" if timing == "closed_span" else "(_end > _low OR _start >= _low)"
        return f"""
            SELECT *, greatest(_start, _low) AS _since, least(_end, _high) AS _until,
                _until - _since AS _seconds, if(_end > _start, _seconds / (_end - _start), 1) AS _share,
                _start >= _group_before AS _is_first, _start >= _before AS _is_first_of_all
            FROM ({paired}) WHERE {touches}
        """

    def _with_carbon_share(self, pieces: str) -> str:
        """Carbon follows the grid's intensity, so a piece gets its part of the integral over the run."""
        if not self.tables.has_rows("carbon_intensity"):
            return f"SELECT *, _share AS _carbon_share FROM ({pieces})"
        times = ("_start", "_since", "_until", "_end")
        start, since, until, end = (
            f"(c{t}.before + c{t}.grams * least({t} - c{t}.since, c{t}.length))" for t in times
        )
        joins = (
            f"ASOF LEFT JOIN _carbon AS c{t} ON c{t}.cluster = cut.cluster AND {t} >= c{t}.since"
            for t in times
        )
        return f"""
            WITH _carbon AS ({_CARBON}), _pieces AS NOT MATERIALIZED ({pieces})
            SELECT *, 1 AS _carbon_share FROM _pieces WHERE _share = 1
            UNION ALL
            SELECT cut.*, coalesce(({until} - {since}) / nullif({end} - {start}, 0), _share)
            FROM (FROM _pieces WHERE _share != 1) AS cut {" ".join(joins)}
        """


def _slot(time: str) -> str:
    return f"floor({time} / {SLOT_SECONDS})::BIGINT"
