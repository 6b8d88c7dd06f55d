"""Cuts a period into stretches of days within which no grouping by time and no organisation changes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby

from corehours.accounting.metrics.dimensions import Dimension
from corehours.core.database import literal
from corehours.core.months import day_start

# At most one midnight falls into each slot, whatever the zone does.
SLOT_SECONDS = 43_200


@dataclass(frozen=True)
class Stretch:
    first: date
    end: date
    low: float
    high: float
    # Its values of the groupings by time. None if a filter leaves it out.
    labels: tuple[date | str, ...] | None


class Calendar:
    def __init__(
        self,
        days: tuple[date, date],
        window: tuple[float, float],
        zone: str,
        by: Sequence[Dimension],
        keeps: Callable[[date], bool],
        label_of: Callable[[Dimension, date], date | str],
        turning_days: Collection[date] = (),
    ) -> None:
        """`window` may cut into the first and the last day."""
        self.by, self.stretches = by, list[Stretch]()
        turns = 0

        def key(day: date) -> tuple[int, tuple[date | str, ...] | None]:
            nonlocal turns
            turns += day in turning_days
            return turns, tuple(label_of(dimension, day) for dimension in by) if keeps(day) else None

        every_day = (days[0] + timedelta(offset) for offset in range((days[1] - days[0]).days))
        for (_, labels), group in groupby(every_day, key):
            own = list(group)
            first, end = own[0], own[-1] + timedelta(1)
            low, high = max(day_start(first, zone), window[0]), min(day_start(end, zone), window[1])
            self.stretches.append(Stretch(first, end, low, high, labels))
        self.first, self.end = days
        self.low, self.high = self.stretches[0].low, self.stretches[-1].high
        self.is_whole_days = (self.low, self.high) == tuple(day_start(day, zone) for day in days)
        self.groups = list(dict.fromkeys(one.labels for one in self.stretches if one.labels is not None))

    @property
    def is_whole_months(self) -> bool:
        return self.is_whole_days and all(one.first.day == one.end.day == 1 for one in self.stretches)

    def stretches_sql(self, further: Mapping[str, Sequence[float | None]]) -> str:
        """`further` has more columns, each with a value for each of `groups`."""
        places = {labels: place for place, labels in enumerate(self.groups)}
        # The end of the last kept stretch, by group and in all. A row that began before it has counted.
        last_in_group: dict[int, float] = {}
        groups, group_before, before, last = [], [], [], float("-inf")
        for one in self.stretches:
            place = None if one.labels is None else places[one.labels]
            groups.append(place)
            group_before.append(last if place is None else last_in_group.get(place, float("-inf")))
            before.append(last)
            if place is not None:
                last = last_in_group[place] = one.high
        columns = {
            "_stretch": _column(range(len(groups)), "INT"),
            "_group": _column(groups, "INT"),
            "_day": _column((one.first for one in self.stretches), "DATE"),
            "_low": _column((one.low for one in self.stretches), "DOUBLE"),
            "_high": _column((one.high for one in self.stretches), "DOUBLE"),
            "_group_before": _column(group_before, "DOUBLE"),
            "_before": _column(before, "DOUBLE"),
        }
        for name, values in further.items():
            columns[name] = _column((None if place is None else values[place] for place in groups), "DOUBLE")
        return "SELECT " + ", ".join(f"{sql} AS {name}" for name, sql in columns.items())

    def slots_sql(self) -> str:
        """Finds an instant's stretch by a join on whole numbers, which is much quicker than a time zone."""
        first, last = (int(time // SLOT_SECONDS) for time in (self.low, self.high))
        return f"""
            SELECT slot, coalesce(own._stretch, 0) AS stretch, next._low AS next_low
            FROM range({first}, {last + 1}) AS slots(slot)
            ASOF LEFT JOIN _stretches AS own ON slot * {SLOT_SECONDS}::DOUBLE >= own._low
            LEFT JOIN _stretches AS next ON next._stretch = coalesce(own._stretch, 0) + 1
        """

    def days_sql(self) -> str:
        return f"""
            SELECT day::DATE AS _date, _stretches.*
            FROM range(DATE '{self.first}', DATE '{self.end}', INTERVAL 1 DAY) AS days(day)
            ASOF JOIN _stretches ON day::DATE >= _day
        """

    def labels_sql(self, names: Sequence[str]) -> str:
        columns = [f"{_column(range(len(self.groups)), 'INT')} AS _group"]
        for name, labels in zip(names, zip(*self.groups, strict=True), strict=True):
            if isinstance(labels[0], date):
                columns.append(f"{_column(labels, 'DATE')} AS {name}")
            else:
                columns.append(f"unnest([{', '.join(map(literal, labels))}]) AS {name}")
        return f"SELECT {', '.join(columns)}"


def _column(values: Iterable[float | date | None], kind: str) -> str:
    """As one text, because DuckDB takes longer to parse a year of VALUES than to answer most questions."""
    texts = ("NULL" if value is None else str(value) for value in values)
    return f"unnest('[{', '.join(texts)}]'::{kind}[])"
