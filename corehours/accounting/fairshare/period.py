"""The inputs of one month's fair share, trimmed to that month so that later changes do not rebuild it."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corehours.accounting.fairshare.rules import GENERAL, RULES, Rules
from corehours.accounting.organisation.pseudonyms import NO_PSEUDONYMS, RetentionPseudonyms, with_names
from corehours.core.columns import epochs
from corehours.core.months import month_of, month_span, months_between
from corehours.core.notations.share_paths import Node
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts

DECAY_TIME = "decay_time"


class Setting(NamedTuple):
    name: str
    value: str
    since: float
    until: float


@dataclass
class Excerpt:
    """Rows that are valid from `since` to `until`. Only their hash enters a task's fingerprint."""

    rows: InitVar[pa.Table]
    digest: str = field(init=False)

    def __post_init__(self, rows: pa.Table) -> None:
        self.table = rows.combine_chunks()
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(self.table)
        self.digest = hashlib.sha256(sink.getvalue()).hexdigest() if rows.num_rows else ""


def with_spans(table: pa.Table, since: str = "valid_from", until: str = "valid_until") -> pa.Table:
    """Replaces two time columns with `since` and `until` in epoch seconds. A null becomes infinite."""
    for name, column, open_end in (("since", since, -math.inf), ("until", until, math.inf)):
        times = epochs(table[column])
        table = table.drop_columns(column).append_column(name, [np.where(np.isnan(times), open_end, times)])
    return table


def spans(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    return table["since"].to_numpy(), table["until"].to_numpy()


def _within(table: pa.Table, start: float, end: float, end_counts: bool = False) -> pa.Table:
    since, until = spans(table)
    rows = np.flatnonzero((since < end) & (until > start))
    since, until = since[rows], until[rows]
    is_later = until > end if end_counts else until >= end
    inside = table.drop_columns(["since", "until"]).take(rows)
    inside = inside.append_column("since", [np.where(since <= start, -math.inf, since)])
    return inside.append_column("until", [np.where(is_later, math.inf, until)])


def settings_of(table: pa.Table) -> list[Setting]:
    return [Setting(**row) for row in table.select(Setting._fields).to_pylist()]


def rules_at(settings: Sequence[Setting], time: float) -> Rules:
    in_force = {row.name: row.value for row in settings if row.since <= time < row.until}
    ticks = sorted({float(row.value) for row in settings if row.name == DECAY_TIME})
    in_force.pop(DECAY_TIME, None)
    return RULES[in_force.get("rules", GENERAL)](in_force, ticks)


def nodes_at(tree: pa.Table, time: float) -> list[Node]:
    since, until = spans(tree)
    rows = tree.filter((since <= time) & (time < until))
    found = zip(*(rows[name].to_numpy().tolist() for name in Node._fields), strict=True)
    return [
        Node(path, name, kind, None if shares < 0 else shares, partition or None)
        for path, name, kind, shares, partition in found
    ]


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    # This is the cluster's zone and not the site's, because Slurm resets usage by it.
    zone: str
    settings: list[Setting]
    tree: Excerpt
    lifetimes: Excerpt
    runs: list[Part]
    carried: list[Part]
    opening_balances: list[Part]
    # Retention may have left a user's runs and balances under two names. This gives them one.
    new_names: dict[str, str] = field(default_factory=dict)


class Sources:
    """Reads the tables that one cluster's fair share depends on, whether staged or published."""

    def __init__(
        self,
        parts: Sequence[Part],
        site_zone: str = "UTC",
        cluster_zone: str | None = None,
        pseudonyms: RetentionPseudonyms = NO_PSEUDONYMS,
    ) -> None:
        self._parts, self.pseudonyms = parts, pseudonyms
        self.site_zone, self._zone = site_zone, cluster_zone or site_zone

    def parts(self, table: str) -> list[Part]:
        return [part for part in self._parts if part.table == table]

    def _read(self, table: str, *columns: str) -> pa.Table:
        return read_parts(table, self.parts(table), columns)

    @cached_property
    def settings(self) -> pa.Table:
        return with_spans(
            self._read("share_settings", "name", "value", "source", "valid_from", "valid_until")
        )

    @cached_property
    def tree(self) -> pa.Table:
        table = with_spans(self._read("share_trees", *Node._fields, "valid_from", "valid_until"))
        # The bytes behind a null are undefined, and would make an Excerpt's hash unstable.
        for name, filler in (("shares", -1.0), ("partition", "")):
            table = table.set_column(table.column_names.index(name), name, table[name].fill_null(filler))
        return table

    @cached_property
    def lifetimes(self) -> pa.Table:
        times = ("created_time", "deleted_time")
        return with_spans(self._read("user_lifetimes", "user_name", *times), *times)

    @cached_property
    def runs_by_month(self) -> dict[str, list[Part]]:
        reached: dict[str, list[Part]] = {}
        for part in self.parts("job_runs"):
            if part.month and {"start_time", "counted_until"} <= part.bounds.keys():
                last = max(part.month, month_of(part.bounds["counted_until"][1], self.site_zone))
                for month in months_between(part.month, last):
                    reached.setdefault(month, []).append(part)
        return dict(sorted(reached.items()))

    @cached_property
    def first_start(self) -> float | None:
        parts = next(iter(self.runs_by_month.values()), [])
        return min((part.bounds["start_time"][0] for part in parts), default=None)

    def period(self, month: str, carried: list[Part]) -> Period:
        start, end = month_span(month, self.site_zone)
        is_first = month == next(iter(self.runs_by_month), None)
        opening_balances = [
            part
            for part in self.parts("fairshare_openings")
            if part.bounds["time"][0] < end and (is_first or part.bounds["time"][1] >= start)
        ]
        if is_first and opening_balances:
            start = min(start, opening_balances[0].bounds["time"][0])
        names = self.pseudonyms.names_in(month)
        return Period(
            start,
            end,
            self._zone,
            settings_of(_within(self.settings, start, end)),
            Excerpt(with_names(_within(self.tree, start, end), names)),
            Excerpt(with_names(_within(self.lifetimes, start, end, end_counts=True), names)),
            self.runs_by_month.get(month, []),
            carried,
            opening_balances,
            names,
        )
