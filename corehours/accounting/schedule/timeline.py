"""Puts all of a cluster's scheduling runs in order, dates them, and says what each month is made of."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corehours.accounting.schedule.dating import date_runs
from corehours.accounting.schedule.logs import Log
from corehours.accounting.schedule.order import Stretch, lay_out
from corehours.core.spreading import months_of
from corehours.engine.step import Outputs
from corehours.readers.gridengine.schedule import DEFAULT_SPACING
from corehours.schemas.arrow import TIMESTAMP
from corehours.store.catalogue import Part


def build_timeline(runs: list[Part], lines: list[Part], paths: list[tuple[int, str]], zone: str) -> Outputs:
    logs = [Log.load(number, path, [p for p in runs if p.document == number]) for number, path in paths]
    stretches = lay_out([log for log in logs if log.last or log.entries.any()])
    if not stretches:
        return {}
    breaks = [n for n, (a, b) in enumerate(pairwise(stretches), 1) if b.first + b.offset > a.end + 1]
    blocks = [_dated(stretches[first:end]) for first, end in pairwise([0, *breaks, len(stretches)])]
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    # A run is known by its time, so no two may share one.
    order = np.arange(len(columns["time"]))
    time = columns["time"] = np.maximum.accumulate(columns["time"] - order) + order
    due = np.maximum(columns["until"], time + 1)
    following = np.append(time[1:], due[-1])
    is_followed = np.append(np.diff(columns["serial"]) == 1, False)
    columns["until"] = np.where(is_followed, following, np.minimum(due, following))
    table = {**columns, **{name: pa.array(columns[name]).cast(TIMESTAMP) for name in ("time", "until")}}
    made_of = pa.Table.from_pylist(list(_by_month(columns, stretches, lines, zone)))
    return {"schedule_timeline": table, "schedule_stretches": made_of}


def _dated(stretches: list[Stretch]) -> dict[str, np.ndarray]:
    first = stretches[0].first + stretches[0].offset
    serials = np.arange(first, stretches[-1].end + 1)
    entries = np.zeros(len(serials), np.int64)
    starting, earliest_end = np.full(len(serials), np.nan), np.full(len(serials), np.nan)
    for stretch in stretches:
        own = slice(stretch.first, stretch.last + 1)
        here = slice(stretch.first + stretch.offset - first, stretch.end + 1 - first)
        entries[here] += stretch.log.entries[own]
        starting[here] = np.fmin(starting[here], stretch.log.starting[own])
        earliest_end[here] = np.fmin(earliest_end[here], stretch.log.earliest_end[own])
    log = stretches[-1].log
    guess = max(min(log.saved, log.not_after), log.not_before + DEFAULT_SPACING * len(serials))
    times, is_estimate = date_runs(starting, earliest_end, guess)
    is_complete = np.ones(len(serials), bool)
    is_complete[0], is_complete[-1] = stretches[0].first > 0, False
    facts = {"time_is_estimate": is_estimate, "entries": entries, "is_complete": is_complete}
    return {"serial": serials, "time": times[:-1], "until": times[1:], **facts}


def _by_month(
    columns: dict[str, np.ndarray], stretches: list[Stretch], lines: list[Part], zone: str
) -> Iterator[dict[str, Any]]:
    files = defaultdict(list)
    for part in lines:
        files[part.document].append((part.path.name, *_runs_in(part)))
    months, places = months_of(columns["time"] // 10**6, zone)
    for place in np.unique(places):
        rows = slice(*np.searchsorted(places, [place, place + 1]))
        digest = hashlib.sha256(b"".join(values[rows].tobytes() for values in columns.values())).hexdigest()
        begin, end = (int(serial) for serial in columns["serial"][rows][[0, -1]])
        for stretch in stretches:
            first, last = max(stretch.first, begin - stretch.offset), min(stretch.last, end - stretch.offset)
            if first <= last:
                names = (
                    name for name, low, high in files[stretch.log.document] if low <= last and high >= first
                )
                yield {
                    **{"for_month": months[place], "digest": digest, "document": stretch.log.document},
                    **{"first": first, "last": last, "offset": stretch.offset, "is_edge": stretch.is_edge},
                    "files": " ".join(names),
                }


def _runs_in(part: Part) -> tuple[int, int]:
    footer = pq.read_metadata(part.path)
    column = footer.schema.names.index("number")
    first, last = (
        footer.row_group(group).column(column).statistics for group in (0, footer.num_row_groups - 1)
    )
    return first.min, last.max
