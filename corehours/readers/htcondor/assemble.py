"""Completes jobs of several runs. Runs with no ad of their own are estimated from the totals in later ads."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

# The totals of all runs from the job's first start to that in event_time. `resources` has core-seconds.
EARLIER_RUNS = "earlier runs"
# The start, and perhaps the end, of the run before the one that starts at event_time.
PREVIOUS_RUN = "previous run"
# A whole run whose sizes are better known from its other ads, as in the history of the parallel universe.
UNSIZED_RUN = "unsized run"

_JOB = ("scheduler_server", "job_id", "task_id", "submit_time")
_TIMES = ("start_time", "finish_time", "eligible_time", "event_time")
_SIZES = ("num_cores", "num_gpus", "max_mem_gb", "usage_is_estimate")
_CHANGED = (*_TIMES, *_SIZES, "event", "state", "scheduler_state", "run_seconds", "cpu_seconds", "resources")
_MICROSECONDS = 1e6
# The shadow and the access point note the same moment up to so many seconds apart.
SLACK = 5
Row = dict[str, Any]


class _Totals(NamedTuple):
    """NaN where unknown."""

    seconds: float = 0
    core_seconds: float = 0
    cpu_seconds: float = 0

    def less(self, other: "_Totals") -> "_Totals":
        return _Totals(*(own - part for own, part in zip(self, other, strict=True)))


def assemble(records: pa.Table) -> pa.Table:
    parts = (records[name].cast(pa.string()).fill_null("") for name in _JOB)
    keys = pc.binary_join_element_wise(*parts, "#")
    # Most procs of a cluster ran once, and are whole already.
    has_fragments = pc.is_in(keys, keys.filter(records["event"].is_valid()).unique())
    some = records.filter(has_fragments)
    columns = {name: some[name] for name in (*_CHANGED, "authority")}
    columns |= {
        name: pc.divide(some[name].cast(pa.int64()).cast(pa.float64(), safe=False), _MICROSECONDS)
        for name in _TIMES
    }
    jobs = defaultdict(list)
    rows = zip(keys.filter(has_fragments).to_pylist(), pa.table(columns).to_pylist(), strict=True)
    for place, (key, row) in enumerate(rows):
        jobs[key].append(row | {"place": place})
    runs = [run for job in jobs.values() for run in _runs_of(job)]
    table = some.take(pa.array([run["place"] for run in runs], pa.int64()))
    for name in _CHANGED:
        values = [run[name] for run in runs]
        if name in _TIMES:
            values = [time and round(time * _MICROSECONDS) for time in values]
        field = table.field(name)
        table = table.set_column(table.column_names.index(name), field, pa.array(values, field.type))
    return pa.concat_tables([records.filter(pc.invert(has_fragments)), table])


def _runs_of(job: list[Row]) -> list[Row]:
    started = [row for row in job if row["start_time"] is not None]
    if not started:
        return [row | {"event": None} for row in job]
    by_start = defaultdict(list)
    for row in started:
        by_start[row["start_time"]].append(row)
    starts = sorted(by_start)
    best = [_best_of(by_start[start]) for start in starts]
    # Ads of one run may divide the time differently. The totals must be those of the ad that gives the run.
    totals = {-math.inf: _Totals()} | {
        row["event_time"]: _Totals(
            row["run_seconds"], float(row["resources"] or "nan"), row["cpu_seconds"] or 0
        )
        for row in sorted(started, key=lambda row: row["authority"] or 0)
        if row["event"] == EARLIER_RUNS
    }
    runs: list[Row] = []
    for since, until in pairwise([*sorted(totals), math.inf]):
        between = best[bisect_left(starts, since) : bisect_left(starts, until)]
        if until == math.inf:
            runs += [row for row in between if row["event"] is None]
            break
        missing, unended = totals[until].less(totals[since]), []
        for row in between:
            if row["event"] is None and row["finish_time"] is not None:
                seconds = row["run_seconds"] or 0
                cores = math.nan if row["num_cores"] is None else row["num_cores"]
                missing = missing.less(_Totals(seconds, seconds * cores, row["cpu_seconds"] or 0))
                runs.append(row)
            else:
                unended.append(row)
        if unended:
            unended = [*_unnamed_runs(between, unended, missing.seconds, until), *unended]
            bounds = sorted({*(row["start_time"] for row in (*between, *unended)), until})
            runs += _estimates(unended, missing, bounds)
    runs.sort(key=lambda run: run["start_time"])
    for run, following in pairwise(runs):
        run["state"], following["eligible_time"] = "requeued", run["finish_time"]
    return runs


def _best_of(rows: list[Row]) -> Row:
    """Of the records with one start."""

    def rank(row: Row) -> tuple[bool, bool, int, float]:
        is_run = row["event"] in (None, UNSIZED_RUN)
        return is_run, row["finish_time"] is not None, row["authority"] or 0, row["run_seconds"] or 0

    best = max(rows, key=rank)
    if best["event"] != UNSIZED_RUN:
        return best
    sized = max((row for row in rows if row["event"] is None), key=rank, default=best)
    return best | {name: sized[name] for name in _SIZES} | {"event": None}


def _unnamed_runs(between: list[Row], unended: list[Row], seconds: float, until: float) -> Iterator[Row]:
    """A row straight after a known run, if the missing time does not fit after the next named start."""
    known, named = between[0], unended[0]
    if known is not named and seconds > (unended[-1]["finish_time"] or until) - named["start_time"] + SLACK:
        start = max(known["finish_time"], known["start_time"] + 1)
        if start < named["start_time"]:
            yield named | {"start_time": start, "finish_time": None}


def _estimates(rows: list[Row], missing: _Totals, starts: list[float]) -> Iterator[Row]:
    """Shares the missing time among runs of which only the start is known, or that were last seen running.

    An ad names two earlier starts at most. The first run also stands for those that none names.
    """
    rooms = [starts[bisect_left(starts, row["start_time"]) + 1] - row["start_time"] for row in rows]
    lengths = _lengths(rows, rooms, missing.seconds)
    cores = [row["num_cores"] for row in rows]
    as_given = sum(
        length * (math.nan if own is None else own) for length, own in zip(lengths, cores, strict=True)
    )
    if 0 < missing.seconds <= missing.core_seconds != as_given:
        lengths, cores = _in_whole_cores(lengths, missing)
    for row, room, length, own in zip(rows, rooms, lengths, cores, strict=True):
        if length > 0:
            has_cpu = missing.cpu_seconds > 0 and missing.seconds > 0
            yield row | {
                **dict.fromkeys(("event", "event_time", "resources", "scheduler_state")),
                "state": "requeued",
                "finish_time": row["start_time"] + min(length, room),
                "run_seconds": length,
                "num_cores": own,
                "cpu_seconds": missing.cpu_seconds * length / missing.seconds if has_cpu else None,
                "usage_is_estimate": True,
            }


def _lengths(rows: list[Row], rooms: list[float], seconds: float) -> list[float]:
    if seconds <= 0:
        # After a crash the access point may not have counted a run that condor_q showed.
        return [row["run_seconds"] or 0 if row["event"] is None else 0 for row in rows]
    if len(rows) == 1:
        return [seconds]
    last = rows[-1]
    if last["finish_time"] is None:
        length: float = round(seconds * rooms[-1] / sum(rooms))
    else:
        length = min(last["finish_time"] - last["start_time"], seconds)
    return [seconds - length, *[0] * (len(rows) - 2), length]


def _in_whole_cores(lengths: list[float], missing: _Totals) -> tuple[list[float], list[int]]:
    """Lengths and cores that give the missing core time."""
    cores, rest = divmod(missing.core_seconds, missing.seconds)
    if not rest:
        return lengths, [int(cores)] * len(lengths)
    if len(lengths) == 1:
        # One row cannot match both totals, and bills rest on core time.
        nearest = round(missing.core_seconds / missing.seconds)
        return [missing.core_seconds / nearest], [nearest]
    others = len(lengths) - 1
    return [rest, *[0] * (others - 1), missing.seconds - rest], [int(cores) + 1, *[int(cores)] * others]
