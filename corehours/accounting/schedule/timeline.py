"""Puts all of a cluster's scheduling runs in order, dates them, and says what each month is made of."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corehours.accounting.schedule.dating import date_runs
from corehours.accounting.schedule.logs import Log
from corehours.accounting.schedule.order import FileRange, put_in_order
from corehours.core.spreading import months_of
from corehours.engine.step import Outputs
from corehours.readers.gridengine.schedule import DEFAULT_SPACING
from corehours.schemas.arrow import TIMESTAMP
from corehours.store.catalogue import Part


def build_timeline(runs: list[Part], lines: list[Part], paths: list[tuple[int, str]], zone: str) -> Outputs:
    logs = [Log.load(number, path, [p for p in runs if p.document == number]) for number, path in paths]
    ranges = put_in_order([log for log in logs if log.last or log.entries.any()])
    if not ranges:
        return {}
    breaks = [n for n, (a, b) in enumerate(pairwise(ranges), 1) if b.first + b.offset > a.end + 1]
    blocks = [_dated(ranges[first:end]) for first, end in pairwise([0, *breaks, len(ranges)])]
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    # The time is a run's key, so runs with equal times are set a microsecond apart.
    order = np.arange(len(columns["time"]))
    time = columns["time"] = np.maximum.accumulate(columns["time"] - order) + order
    due = np.maximum(columns["until"], time + 1)
    following = np.append(time[1:], due[-1])
    is_followed = np.append(np.diff(columns["serial"]) == 1, False)
    columns["until"] = np.where(is_followed, following, np.minimum(due, following))
    table = {**columns, **{name: pa.array(columns[name]).cast(TIMESTAMP) for name in ("time", "until")}}
    months, places = months_of(time // 10**6, zone)
    table["month"] = pa.array(months).take(places)
    monthly = []
    for place in np.unique(places):
        begin, end = np.searchsorted(places, [place, place + 1])
        monthly += _clipped(
            ranges, months[place], int(columns["serial"][begin]), int(columns["serial"][end - 1])
        )
    return {
        "schedule_timeline": table,
        "schedule_file_ranges": pa.Table.from_pylist(monthly),
        "schedule_line_files": _line_files(monthly, lines),
    }


def _dated(ranges: list[FileRange]) -> dict[str, np.ndarray]:
    """Gives the timeline's columns for ranges that follow each other with no run missing."""
    first = ranges[0].first + ranges[0].offset
    serials = np.arange(first, ranges[-1].end + 1)
    entries = np.zeros(len(serials), np.int64)
    starting, earliest_end = np.full(len(serials), np.nan), np.full(len(serials), np.nan)
    for file_range in ranges:
        own = slice(file_range.first, file_range.last + 1)
        here = slice(file_range.first + file_range.offset - first, file_range.end + 1 - first)
        entries[here] += file_range.log.entries[own]
        starting[here] = np.fmin(starting[here], file_range.log.starting[own])
        earliest_end[here] = np.fmin(earliest_end[here], file_range.log.earliest_end[own])
    log = ranges[-1].log
    guess = max(min(log.saved, log.not_after), log.not_before + DEFAULT_SPACING * len(serials))
    times, is_estimate = date_runs(starting, earliest_end, guess)
    is_complete = np.ones(len(serials), bool)
    is_complete[0], is_complete[-1] = ranges[0].first > 0, False
    facts = {"time_is_estimate": is_estimate, "entries": entries, "is_complete": is_complete}
    return {"serial": serials, "time": times[:-1], "until": times[1:], **facts}


def _clipped(ranges: list[FileRange], month: str, begin: int, end: int) -> list[dict[str, Any]]:
    """Gives the rows of `schedule_file_ranges` for a month, whose runs have these first and last serials."""
    rows = []
    for own in ranges:
        first, last = max(own.first, begin - own.offset), min(own.last, end - own.offset)
        if first <= last:
            row = {"month": month, "document": own.log.document, "first": first, "last": last}
            rows.append(row | {"offset": own.offset, "is_edge": own.is_edge})
    return rows


def _line_files(monthly_ranges: list[dict[str, Any]], lines: list[Part]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for part in lines:
        files[part.document].append((part.path.name, *_runs_in(part)))
    needed = set()
    for row in monthly_ranges:
        for name, first, last in files[row["document"]]:
            if first <= row["last"] and last >= row["first"]:
                needed.add((row["month"], name))
    return {"month": [month for month, _ in sorted(needed)], "file": [name for _, name in sorted(needed)]}


def _runs_in(part: Part) -> tuple[int, int]:
    """Gives the first and last run that a file of lines covers, from its footer."""
    footer = pq.read_metadata(part.path)
    column = footer.schema.names.index("number")
    first, last = (
        footer.row_group(group).column(column).statistics for group in (0, footer.num_row_groups - 1)
    )
    return first.min, last.max
