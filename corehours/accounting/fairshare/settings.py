"""Builds share_settings. corehours.toml overrides the scheduler's settings, which override the defaults."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import pyarrow.compute as pc

from corehours.accounting.fairshare.decay_schedule import fitted_decay_time
from corehours.accounting.fairshare.period import DECAY_TIME
from corehours.accounting.fairshare.rules import RULES
from corehours.core.columns import epochs
from corehours.core.settings.fairshare import half_life_seconds
from corehours.engine.step import Outputs
from corehours.readers.shares import setting_text
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts


class SettingRow(NamedTuple):
    name: str
    value: str
    source: str
    valid_from: float | None = None
    valid_until: float | None = None
    time_is_estimate: bool | None = None


class DecayEvidence(NamedTuple):
    """The reports and runs that PBS's decay schedule is fitted to. If that fails, `first_event` is used."""

    reports: list[Part]
    runs: list[Part]
    first_event: float


def share_settings(
    records: list[Part],
    rules: str,
    tree: str,
    half_life: str | None,
    decay_times: Sequence[float],
    evidence: DecayEvidence | None,
) -> Outputs:
    rows = list(_from_snapshots(records))
    if half_life is not None:
        rows = [row for row in rows if not row.name.startswith("half_life_seconds")]
        rows.append(SettingRow("half_life_seconds", setting_text(half_life_seconds(half_life)), "configured"))
    if decay_times:
        rows = [row for row in rows if row.name != DECAY_TIME]
        ends = zip(decay_times, [None, *decay_times[1:]], [*decay_times[1:], None], strict=True)
        rows += [
            SettingRow(DECAY_TIME, setting_text(time), "configured", since, until)
            for time, since, until in ends
        ]
    given = {row.name for row in rows}
    rows += [
        SettingRow(name, value, "assumed")
        for name, value in RULES[rules].defaults.items()
        if name not in given
    ]
    rows += [SettingRow("rules", rules, "scheduler" if records or tree == "scheduler" else "assumed")]
    rows += [SettingRow("tree", tree, tree)]
    if evidence and half_life is None and not decay_times:
        earliest = {row.name: row.value for row in rows if row.valid_from is None}
        fitted = fitted_decay_time(RULES[rules](earliest), evidence.reports, evidence.runs)
        time, source = (evidence.first_event, "assumed") if fitted is None else (fitted, "fitted")
        rows.append(SettingRow(DECAY_TIME, setting_text(time), source))
    rows.sort(key=lambda row: (row.name, row.valid_from or 0))
    return {"share_settings": dict(zip(SettingRow._fields, zip(*rows, strict=True), strict=True))}


def _from_snapshots(records: list[Part]) -> Iterator[SettingRow]:
    table = read_parts("share_setting_records", records)
    # A snapshot that breaks off counts only where its section has no whole one.
    is_whole = pc.invert(table["is_partial"])
    table = table.filter(
        pc.or_(is_whole, pc.invert(pc.is_in(table["section"], table["section"].filter(is_whole))))
    )
    order = ("section", "time", "time_is_estimate", "settings")
    table = table.sort_by([(name, "ascending") for name in order])
    columns = [epochs(table[n]).tolist() if n == "time" else table[n].to_pylist() for n in order]
    snapshots = zip(*columns, epochs(table["started_time"]).tolist(), strict=True)
    for _, section in groupby(snapshots, lambda snapshot: snapshot[0]):
        yield from _changes(section)


def _changes(snapshots: Iterator[tuple[Any, ...]]) -> Iterator[SettingRow]:
    current: dict[str, SettingRow] = {}
    last_time: float | None = None
    last_text = None
    for _, time, is_estimate, text, started in snapshots:
        if time != last_time and text != last_text:
            since = None if last_time is None else time
            if last_time is not None and last_time < started < time:
                since = started  # Slurm reads its configuration when it starts.
            values, last_text = json.loads(text), text
            for name in [name for name, row in current.items() if values.get(name) != row.value]:
                yield current.pop(name)._replace(valid_until=since)
            for name, value in values.items():
                current.setdefault(name, SettingRow(name, value, "scheduler", since, None, is_estimate))
        last_time = time
    yield from current.values()
