"""Answers a question: some metrics, by some dimensions, over a period, for one viewer."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

from corehours.accounting.metrics.calendar import Calendar
from corehours.accounting.metrics.definitions import MetricDefinition, find_metric
from corehours.accounting.metrics.dimensions import PARENT, Dimension, find_dimension, nearest
from corehours.accounting.metrics.filters import Filter, Where, parse_filters, require_known_values
from corehours.accounting.metrics.periods import Days, closed_days, earlier_days, recorded_days
from corehours.accounting.metrics.planning import refusal, require_meaning, tables_that_answer
from corehours.accounting.metrics.sources import FACT_TABLES, FactTable
from corehours.accounting.metrics.sql import OF_CLUSTERS, FamilyQuery
from corehours.accounting.metrics.units import UNMAPPED, member_kinds
from corehours.accounting.metrics.viewer import ViewerTables, among
from corehours.core.database import identifier, literal
from corehours.core.errors import ConfigError
from corehours.core.months import first_day
from corehours.core.settings.retention import first_month_kept

if TYPE_CHECKING:
    import pyarrow as pa

PREVIOUS, CHANGE = "_previous", "_change_percent"
# Small tables come first, since a value that is found there ends the search.
_LISTS_VALUES = ("usage_daily", "resource_daily", "resource_hourly", "license_hourly", "charges", "job_costs")
_TURNING_DAYS = "SELECT DISTINCT unnest([valid_from, valid_until]) FROM organisation"


@dataclass(frozen=True)
class Question:
    metrics: Sequence[str]
    by: Sequence[str] = ()
    where: Where = ()
    # The first day, and the day after the last. None for all that is recorded.
    days: Days | None = None
    # Keeps the groups with the most of the first metric, over the whole period.
    top: int | None = None
    compare: str | None = None
    # Instants that narrow the days further.
    window: tuple[float, float] = (-math.inf, math.inf)
    # Whether a filter's value that no row has is a mistake.
    checks_values: bool = True


@dataclass
class Answer:
    """The groupings come first, and then the metrics under the names that they were asked by."""

    tables: ViewerTables
    sql: str
    columns: list[str]
    by: list[Dimension]
    metrics: list[MetricDefinition]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def rows(self) -> list[tuple[Any, ...]]:
        return self.tables.rows(self.sql)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def arrow(self) -> "pa.Table":
        return self.tables.run(self.sql).to_arrow_table()


def names_in(names: str | Iterable[str]) -> list[str]:
    """Takes a list, or names with commas between them."""
    listed = names.split(",") if isinstance(names, str) else names
    return [name.strip() for name in listed if name.strip()]


def ask(tables: ViewerTables, question: Question, only_table: str | None = None) -> Answer:
    """`only_table` takes the place of the smallest table that can answer."""
    return _Asking(tables, question, only_table).answer()


class _Asking:
    def __init__(self, tables: ViewerTables, question: Question, only_table: str | None) -> None:
        self._tables, self._question, self._only_table = tables, question, only_table
        self._metrics = {name: find_metric(name) for name in question.metrics}
        if not self._metrics:
            raise ConfigError("--metrics names no metric; give one such as core_hours")
        if question.top is not None and question.top < 1:
            raise ConfigError(f"--top is {question.top}; it must be 1 or more")
        wanted = (name for name in question.by if name.lower() != "none")
        found = (find_dimension(name, tables.site, tables.catalogue) for name in wanted)
        self._by = list({dimension.name: dimension for dimension in found}.values())
        self._filters = parse_filters(question.where, tables)
        self._named = [*self._by, *(one.dimension for one in self._filters)]
        self._notes: list[str] = []
        self._has_earlier = True
        # By the suffix of a period's columns: the groups of time that the records reach.
        self._covered: dict[str, set[tuple[date | str, ...]]] = {}
        # By column: the groups of time in which users cannot be counted.
        self._uncountable: dict[str, list[str]] = {}
        for name in {one.column for one in self._by} & {name.lower() for name in self._metrics}:
            raise ConfigError(f"{name} is both a metric and one of your own columns; rename the column")
        self._members: list[str] = []
        self._turning_days: set[date] = set()
        if any(one.level is not None for one in self._named):
            if not tables.has_rows("organisation"):
                name = next(one.name for one in self._named if one.level is not None)
                raise ConfigError(f"{name} needs an organisation; set `organisation` in corehours.toml")
            self._members = member_kinds(tables)
            self._turning_days = {day for (day,) in tables.rows(_TURNING_DAYS)}

    def answer(self) -> Answer:
        question = self._question
        for metric in self._metrics.values():
            require_meaning(metric, self._by, self._filters, self._tables.viewer)
        if question.checks_values:
            for found in self._filters:
                self._check_values(found)
        # Charges are by whole months, but a longer period would lower XDMoD's utilisation.
        is_exact = any(metric.values & OF_CLUSTERS for metric in self._metrics.values())
        recorded = recorded_days(self._tables.catalogue, with_whole_months=not is_exact)
        days = closed_days(question.days, recorded)
        if days and recorded and not is_exact:
            days = closed_days((max(days[0], recorded[0]), min(days[1], recorded[1])), recorded)
        parts = self._parts(days, "", lambda day: day)
        if question.compare is not None:
            if any(one.name == "hour" for one in self._by):
                raise ConfigError("--compare cannot be used with the grouping hour; group by day")
            is_by_day = any(one.name in ("day", "week") for one in self._named if one.of_day)
            earlier, moved = earlier_days(question.days, question.compare, is_by_day)
            parts += self._parts(earlier, PREVIOUS, moved)
            self._note_coverage(earlier)
        columns = self._columns()
        selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in columns)
        sql = f"SELECT {selected} FROM ({self._top(self._joined(parts))}) ORDER BY {self._order()}"
        names = [name for name, _ in columns]
        return Answer(self._tables, sql, names, self._by, list(self._metrics.values()), self._notes)

    def _calendar(self, days: Days, moved: Callable[[date], date | None]) -> Calendar:
        def label_of(dimension: Dimension, day: date) -> date | str:
            assert dimension.of_day
            return dimension.of_day(moved(day) or day, lambda: self._tables.site.settings.fiscal_year_start)

        def keeps(day: date) -> bool:
            return bool(moved(day)) and all(one.keeps(label_of(one.dimension, day)) for one in of_days)

        of_days = [one for one in self._filters if one.dimension.of_day]
        by = [one for one in self._by if one.of_day]
        return Calendar(
            days, self._question.window, self._tables.zone, by, keeps, label_of, self._turning_days
        )

    def _parts(self, days: Days | None, suffix: str, moved: Callable[[date], date | None]) -> list[str]:
        """A query for each table that is read. Each has the keys, and some of the columns `_value_n`."""
        # With no days, a query on some day still gives the columns their types.
        calendar = self._calendar(days or (date(1900, 1, 1), date(1900, 2, 1)), moved)
        if not calendar.groups:
            period = "the period to compare with" if suffix else "the period"
            raise ConfigError(f"no recorded day of {period} has that {' and '.join(self._times_filtered)}")
        if self._question.compare is not None and (recorded := recorded_days(self._tables.catalogue)):
            reached = (one for one in calendar.stretches if one.first < recorded[1] and one.end > recorded[0])
            self._covered[suffix] = {one.labels for one in reached if one.labels is not None}
        self._find_uncountable(calendar, suffix)
        by_source: dict[int, dict[str, MetricDefinition]] = defaultdict(dict)
        for place, metric in enumerate(self._metrics.values()):
            by_source[FACT_TABLES.index(self._source(metric, calendar))][f"_value_{place}{suffix}"] = metric
        keys = {place: one for place, one in enumerate(self._by) if not one.of_day}
        times = [f"_key_{place}" for place, one in enumerate(self._by) if one.of_day]
        parts = []
        for index, metrics in by_source.items():
            source = FACT_TABLES[index]
            filters = [one for one in self._filters if not one.dimension.of_day] + self._scenario(source)
            query = FamilyQuery(self._tables, source, calendar, keys, filters, self._members).sql(metrics)
            marks = "".join(f", true AS _has{name}" for name in metrics)
            labels = calendar.labels_sql(times)
            parts.append(f"SELECT * EXCLUDE (_group){marks} FROM ({query}) JOIN ({labels}) USING (_group)")
        return parts

    @property
    def _times_filtered(self) -> list[str]:
        return [one.dimension.name for one in self._filters if one.dimension.of_day] or ["day"]

    def _source(self, metric: MetricDefinition, calendar: Calendar) -> FactTable:
        found = tables_that_answer(metric, self._named, calendar, self._tables.viewer, self._members)
        if found := [source for source in found if self._only_table in (None, source.table)]:
            return found[0]
        raise refusal(metric, self._named, self._members)

    def _scenario(self, source: FactTable) -> list[Filter]:
        """Scenarios are alternatives, so their costs must never be added up."""
        own = [one for one in self._filters if one.dimension.name == "scenario"]
        if source.family != "cloud" or any(one.name == "scenario" for one in self._by):
            return []
        if any(len(one.values) != 1 or one.is_negated for one in own):
            raise ConfigError("the costs of several scenarios do not add up; add scenario to --by")
        known = sorted({part.variant for part in self._tables.catalogue.parts("job_costs")})
        if own or len(known) < 2:
            return []
        first = next((name for name in self._tables.site.settings.scenarios if name in known), known[0])
        if (note := f"Cloud cost is under the scenario {first}; --by scenario shows all.") not in self._notes:
            self._notes.append(note)
        return parse_filters({"scenario": first}, self._tables)

    def _check_values(self, found: Filter) -> None:
        dimension, catalogue = found.dimension, self._tables.catalogue
        if dimension.name == "cluster":
            for name in set(filter(None, found.values)) - catalogue.notes["clusters"].keys():
                raise ConfigError(
                    f"cluster has no value {name!r}; {nearest(name, catalogue.notes['clusters'])}"
                )
        elif dimension.level is not None:
            level = "greatest(depth - 1, 1)" if dimension.level == PARENT else dimension.level
            # A member above the deepest level is repeated down to it.
            at_level = "true" if dimension.name == "unit" else f"level = least({level}, depth)"
            units = f"SELECT unit AS value FROM organisation WHERE {at_level}"
            units += f" UNION ALL SELECT {literal(UNMAPPED)}"
            require_known_values(found, self._tables, units)
        elif not dimension.labels and not dimension.is_time:
            queries = {
                f"SELECT {one.dimensions[dimension.name]} AS value FROM {one.table} WHERE {one.where}": None
                for one in FACT_TABLES
                if dimension.name in one.dimensions and one.table in _LISTS_VALUES
            }
            of_runs = [f"SELECT {dimension.of_run} AS value FROM job_runs"] if dimension.of_run else []
            require_known_values(found, self._tables, " UNION ALL ".join([*queries, *of_runs]))

    def _find_uncountable(self, calendar: Calendar, suffix: str) -> None:
        """No table says which pseudonym is whose, so a user with both that and a name would count twice."""
        months = self._tables.site.settings.retention.names_after_months
        if not months or not (recorded := recorded_days(self._tables.catalogue)):
            return
        limit = first_day(first_month_kept(months, self._tables.zone))
        stretches = [one for one in calendar.stretches if one.labels is not None and recorded[0] < limit]
        earlier = {one.labels for one in stretches if one.first < limit}
        later = {one.labels for one in stretches if one.end > limit}
        for place, (name, metric) in enumerate(self._metrics.items()):
            groups = (
                later if metric.family == "new_users" else later & earlier if "user" in metric.values else ()
            )
            note = (
                f"Warning: {name} is unknown where it needs records from both before and after {limit}. "
                "Retention gave users a pseudonym before that day, so some would count twice."
            )
            if groups:
                self._uncountable[f"_value_{place}{suffix}"] = [
                    " ".join(map(str, own or ())) for own in groups
                ]
                self._notes += [] if note in self._notes else [note]

    def _note_coverage(self, earlier: Days) -> None:
        recorded = recorded_days(self._tables.catalogue)
        self._has_earlier = bool(recorded and recorded[0] < earlier[1])
        if not self._has_earlier:
            self._notes.append(
                "The records begin after the period to compare with, so its figures are unknown."
            )
        elif recorded and (recorded[0] - earlier[0]).days > 1:
            self._notes.append(
                f"The records begin on {recorded[0]}, so they cover only part of the earlier period."
            )
        if recorded and self._question.days and (self._question.days[1] - recorded[1]).days > 1:
            self._notes.append(
                "The records end before the period does, so only part of it is compared with the earlier one."
            )

    def _joined(self, parts: list[str]) -> str:
        if len(parts) == 1 and self._by:
            return parts[0]
        keys = [f"_key_{place}" for place in range(len(self._by))]
        union = " UNION ALL BY NAME ".join(f"({part})" for part in parts)
        selected = ", ".join([*keys, "any_value(COLUMNS('^_(has_)?value'))"])
        return f"SELECT {selected} FROM ({union})" + (f" GROUP BY {', '.join(keys)}" if keys else "")

    def _top(self, sql: str) -> str:
        question = self._question
        ranked = [(place, one) for place, one in enumerate(self._by) if not one.is_time]
        if question.top is None:
            return sql
        if not ranked or len(ranked) == len(self._by):
            keys = "".join(f", _key_{place}" for place in range(len(self._by)))
            return f"FROM ({sql}) ORDER BY _value_0 DESC NULLS LAST{keys} LIMIT {question.top}"
        # A series over time keeps the same groups throughout.
        names = [one.name for _, one in ranked]
        whole = replace(question, metrics=question.metrics[:1], by=names, compare=None, checks_values=False)
        leaders = _Asking(self._tables, whole, self._only_table).answer()
        same = " AND ".join(
            f"{_shown(one, f'_key_{place}')} IS NOT DISTINCT FROM leaders.{identifier(one.column)}"
            for place, one in ranked
        )
        return f"FROM ({sql}) SEMI JOIN ({leaders.sql}) AS leaders ON {same}"

    def _value(self, place: int, metric: MetricDefinition, suffix: str = "") -> str:
        """A group that one family has no rows of has 0 of it, if that family's table exists at all."""
        column = f"_value_{place}{suffix}"
        if suffix and not self._has_earlier:
            return f"if(false, {column}, NULL)"
        tables = {source.table for source in FACT_TABLES if source.family == metric.family}
        is_kept = metric.family in ("gpus", "licenses") or any(map(self._tables.has_rows, tables))
        value = f"if(_has{column}, {column}, {self._zero(suffix)})" if metric.is_count and is_kept else column
        if column in self._uncountable:
            return f"if({among(self._time_key or literal(''), self._uncountable[column])}, NULL, {value})"
        return value

    @property
    def _time_key(self) -> str | None:
        times = [f"_key_{place}" for place, one in enumerate(self._by) if one.of_day]
        return f"concat_ws(' ', {', '.join(times)})" if times else None

    def _zero(self, suffix: str) -> str:
        """In a comparison, a time that the records do not reach is unknown, and is no fall to nothing."""
        if not self._time_key or suffix not in self._covered:
            return "0"
        covered = [" ".join(map(str, labels)) for labels in self._covered[suffix]]
        return f"if({among(self._time_key, covered)}, 0, NULL)"

    def _columns(self) -> list[tuple[str, str]]:
        columns = [(one.column, _shown(one, f"_key_{place}")) for place, one in enumerate(self._by)]
        for place, (name, metric) in enumerate(self._metrics.items()):
            columns.append((name, now := self._value(place, metric)))
            if self._question.compare is not None:
                before = self._value(place, metric, PREVIOUS)
                columns.append((name + PREVIOUS, before))
                columns.append((name + CHANGE, f"100 * ({now} - {before}) / nullif(abs({before}), 0)"))
        return columns

    def _order(self) -> str:
        """By time, and then with the largest first. Buckets stay in their own order."""
        keys = {f"_key_{place}": one for place, one in enumerate(self._by)}
        times, others = (
            [key for key, one in keys.items() if one.is_time == wanted] for wanted in (True, False)
        )
        is_ordered = any(one.is_ordered for one in self._by) and self._question.top is None
        return ", ".join([*times, *([] if is_ordered else ["_value_0 DESC NULLS LAST"]), *others])


def _shown(dimension: Dimension, key: str) -> str:
    return f"[{', '.join(map(literal, dimension.labels))}][{key} + 1]" if dimension.labels else key
