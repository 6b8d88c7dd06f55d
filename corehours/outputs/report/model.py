"""The input of a report section (`Scope`), and its output (`ReportSection`)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from corehours.accounting.metrics.dimensions import BUILT_IN
from corehours.accounting.metrics.names import DisplayNames
from corehours.accounting.metrics.query import Question, ask, names_in
from corehours.accounting.metrics.viewer import ViewerTables
from corehours.core.database import literal
from corehours.core.months import day_start, first_day
from corehours.core.site import Site

Row = dict[str, Any]


class ClusterRecords(NamedTuple):
    # The first and last day of each gap in which no job ended.
    gaps: list[tuple[date, date]]
    # Files read and refused, and records in all, kept, duplicate, skipped and rejected.
    counts: list[int]


class Figure(NamedTuple):
    """One of the few numbers at the top."""

    value: str
    label: str


class Plot(NamedTuple):
    title: str
    # Plotly's `data` and `layout`.
    figure: dict[str, Any]
    # Its width in sixths of the page: 6, 3 or 2.
    width: int = 6


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    # Only an open table is printed.
    is_open: bool = False


@dataclass
class ReportSection:
    title: str
    figures: list[Figure] = field(default_factory=list)
    # These sentences appear at the top of the page, with all cautions before the findings.
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    # This explains how to read the section.
    note: str = ""
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    # If there is no data, this says what to collect.
    missing: str = ""


@dataclass(frozen=True)
class Scope:
    """One cluster, or all, over a range of days."""

    # For a group's report, these hold nothing of other accounts.
    tables: ViewerTables
    cluster: str | None
    first: date
    end: date
    account: str | None = None
    # A unit of the organisation. Only `ask` heeds it.
    unit: str | None = None
    # What the page may say of the cluster's records as a whole.
    records: ClusterRecords | None = None

    @property
    def site(self) -> Site:
        return self.tables.site

    @property
    def zone(self) -> str:
        return self.tables.zone

    @cached_property
    def names(self) -> DisplayNames:
        return DisplayNames(self.tables)

    def ask(
        self, metrics: str, by: str = "", where: Mapping[str, Any] | None = None, **more: Any
    ) -> list[Row]:
        """Each row is a dictionary of the dimensions' columns and the metrics."""
        filters = {name: value for name, value in (("cluster", self.cluster), ("unit", self.unit)) if value}
        days = self.first, self.end
        groupings = [BUILT_IN + name for name in names_in(by)]
        filters = {BUILT_IN + name: value for name, value in (filters | dict(where or {})).items()}
        question = Question(names_in(metrics), groupings, filters, days, checks_values=False, **more)
        return ask(self.tables, question).records()

    @property
    def days(self) -> int:
        return (self.end - self.first).days

    @property
    def period(self) -> str:
        """What one bar of a chart over time stands for."""
        return "day" if self.days <= 62 else "week" if self.days < 150 else "month"

    @property
    def time_column(self) -> str:
        return "date" if self.period == "day" else self.period

    @property
    def instants(self) -> tuple[float, float]:
        return day_start(self.first, self.zone), day_start(self.end, self.zone)

    @property
    def in_cluster(self) -> str:
        return f"cluster = {literal(self.cluster)}"

    @property
    def in_days(self) -> str:
        return f"{self.in_cluster} AND date >= DATE '{self.first}' AND date < DATE '{self.end}'"

    def within(self, column: str) -> str:
        """Returns an SQL condition for this cluster, and for a time column being within these days."""
        start, end = self.instants
        return f"{self.in_cluster} AND {column} >= to_timestamp({start}) AND {column} < to_timestamp({end})"

    def rows(self, sql: str) -> list[Any]:
        return self.tables.rows(sql)

    def row(self, sql: str) -> Any:
        return self.rows(sql)[0]


def period_start(label: date | str) -> date:
    """The first day of a day, a week or a month as the metrics name it."""
    return first_day(label) if isinstance(label, str) else label
