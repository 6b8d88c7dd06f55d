"""Reads the scheduler's own fair-share reports, and takes opening balances from them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.period import Setting, rules_at
from corehours.core.columns import epochs, flags
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts

# Of two rows for one second, the lower usage is kept: sge_share_mon without -u overstates that of idle users.
_FIGURES = ("usage", "shares", "entitled_share", "factor", "cpu", "mem")
_PREFERENCE = ("time", "path", "time_is_estimate", *_FIGURES)
# A report that is older than this when the logs begin says little about the usage at that point.
_LONGEST_GAP = 31 * 86400


def reports_in(parts: Sequence[Part]) -> Iterator[tuple[float, pa.Table]]:
    """Yields each report's time and rows, in order of time and without duplicates."""
    rows = read_parts("reported_share_records", parts).sort_by([(name, "ascending") for name in _PREFERENCE])
    if not rows.num_rows:
        return
    times, paths = epochs(rows["time"]), rows["path"].combine_chunks()
    is_repeat = (times[1:] == times[:-1]) & flags(pc.equal(paths[1:], paths[:-1]))
    is_first = np.concatenate([[True], ~is_repeat])
    rows = rows.filter(is_first)
    distinct, starts, counts = np.unique(times[is_first], return_index=True, return_counts=True)
    for time, start, count in zip(distinct.tolist(), starts, counts, strict=True):
        yield time, rows.slice(start, count)


def around(parts: Sequence[Part], time: float) -> list[Part]:
    """Selects the files that may hold the last report before `time` and the first report from then on."""
    before = max((p.bounds["time"][1] for p in parts if p.bounds["time"][1] < time), default=time)
    after = min((p.bounds["time"][0] for p in parts if p.bounds["time"][0] >= time), default=time)
    return [p for p in parts if p.bounds["time"][0] <= after and p.bounds["time"][1] >= before]


def opening_balances(reports: list[Part], logs_begin: float, settings: list[Setting]) -> Outputs:
    """Lists possible opening balances. The ledger takes them if the logs explain too little of the usage."""
    whole = [(time, rows) for time, rows in reports_in(reports) if rows["path"][0].as_py() == "/"]
    before = [report for report in whole if logs_begin - _LONGEST_GAP < report[0] < logs_begin]
    after = [report for report in whole if report[0] >= logs_begin]
    rows = [
        (time, logs_begin, *payer, stream, float(amount))
        for time, report in before[-1:] + after[:1]
        for payer, amounts in rules_at(settings, time).opening_balances(report.to_pylist()).items()
        for stream, amount in enumerate(amounts)
        if amount > 0
    ]
    names = ("time", "logs_begin_time", "group", "user_name", "partition", "label", "stream", "amount")
    return {"fairshare_openings": dict(zip(names, zip(*rows, strict=True), strict=True))} if rows else {}
