"""Finds figures of a run that its other fields show to be untrue, whichever scheduler wrote them."""

from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa

from corehours.core.columns import epochs, floats
from corehours.readers.base import Batch, Reader
from corehours.readers.registry import traits_of
from corehours.readers.row_checks import warn_where

# Raise it when the same records would come out differently, so that sites read their archives again.
VERSION = 2
_DAY = 86400
# The elapsed time and the two ends are noted by different daemons.
_SLACK_SECONDS = 10
_MOST_GB_ON_A_HOST = 65536
_MOST_KW_ON_A_HOST = 200


def check_figures(reader: type[Reader], batch: Batch) -> None:
    """Changes the batch's job records in place, with a warning for each kind of fault."""
    jobs = batch.tables["job_records"]
    lines = jobs["source_line"].to_numpy()

    def replace(name: str, where: np.ndarray, values: np.ndarray | float, warning: str) -> None:
        nonlocal jobs
        if where.any():
            warn_where(batch, warning, where, lines)
            column = pa.array(np.where(where, values, floats(jobs[name])), from_pandas=True)
            jobs = jobs.set_column(jobs.column_names.index(name), name, column.cast(jobs[name].type))

    start, finish = epochs(jobs["start_time"]), epochs(jobs["finish_time"])
    span, run = finish - start, floats(jobs["run_seconds"])
    cores, hosts = floats(jobs["num_cores"]), floats(jobs["num_hosts"])
    traits = traits_of(reader.scheduler)

    warning = (
        "the suspended time is longer than the time from start to end, so it was left empty. No action "
        "is needed"
    )
    replace("suspended_seconds", floats(jobs["suspended_seconds"]) > span + 3600, np.nan, warning)

    # The job CSV's reader has a rule of its own, which allows for what spreadsheets do to times.
    if not reader.input_contract:
        is_long = run > span + _SLACK_SECONDS
        is_kept = is_long if traits.elapsed_is_exact else _spans_a_clock_change(is_long, run, start, finish)
        warning = "the elapsed time is longer than the time from start to end"
        warn_where(
            batch,
            f"{warning}, and was charged as it is. Check the record and the cluster's timezone",
            is_kept,
            lines,
        )
        awake = np.fmax(span - np.nan_to_num(floats(jobs["suspended_seconds"])), 0)
        replace(
            "run_seconds",
            is_long & ~is_kept,
            awake,
            f"{warning}, so the time from start to end was charged. Check the record",
        )

    seconds = np.where(np.isnan(run), span, floats(jobs["run_seconds"]))
    if not traits.can_run_on_no_cores:
        warning = (
            "a job ran on 0 cores, so its cores count as unknown and are not charged. To charge them, "
            "add a file with a record of the run that gives its cores"
        )
        replace("num_cores", (cores == 0) & (seconds > 0), np.nan, warning)

    # A job that is not confined can use a whole host. The view job_efficiency draws the same line.
    most_cpu = (seconds + 60) * np.fmax(2 * cores, 64 * np.fmax(hosts, 1))
    warning = (
        "the CPU time is far more than the cores times the elapsed time, so it is left out of "
        "efficiencies. No action is needed"
    )
    warn_where(batch, warning, (floats(jobs["cpu_seconds"]) > most_cpu) & (seconds > 0), lines)

    most_memory = _MOST_GB_ON_A_HOST * np.fmax(np.where(np.isnan(hosts), cores, hosts), 1)
    warning = "the peak memory is more than any host has, so it was left empty. Check its unit"
    replace("peak_mem_gb", floats(jobs["peak_mem_gb"]) > most_memory, np.nan, warning)

    most_energy = (
        _MOST_KW_ON_A_HOST * np.fmax(np.where(np.isnan(hosts), cores, hosts), 1) * (span + 60) / 3600
    )
    warning = "the energy is more than any host can draw, so it was left empty. Check its unit"
    replace("metered_kwh", floats(jobs["metered_kwh"]) > most_energy, np.nan, warning)
    batch.tables["job_records"] = jobs


def _spans_a_clock_change(
    is_long: np.ndarray, run: np.ndarray, start: np.ndarray, finish: np.ndarray
) -> np.ndarray:
    """Local times that are read in the wrong zone lose the hour that repeats. The elapsed time is right."""
    found = is_long & (np.abs(run - (finish - start) - 3600) <= _SLACK_SECONDS)
    for row in np.flatnonzero(found):
        days = range(int(start[row] // _DAY) - 1, int(finish[row] // _DAY) + 2)
        found[row] = any(map(_clocks_go_back_somewhere, days))
    return found


@cache
def _clocks_go_back_somewhere(day: int) -> bool:
    def offset(zone: ZoneInfo, day: int) -> float:
        return (datetime.fromtimestamp(day * _DAY, zone).utcoffset() or timedelta()).total_seconds()

    return any(offset(zone, day + 1) < offset(zone, day) for zone in _all_zones())


@cache
def _all_zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones()]
