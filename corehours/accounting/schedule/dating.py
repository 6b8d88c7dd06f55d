"""Dates scheduling runs. Each time depends on nearby runs only, so old times stay as a file grows."""

from bisect import bisect_right

import numpy as np

from corehours.readers.base import EARLIEST_TIME, LATEST_TIME
from corehours.readers.gridengine.schedule import DEFAULT_SPACING

# How many dated runs the spacing is judged from.
NEARBY = 12
# Times in the file are whole seconds.
_TOLERANCE = 2


def spacing(rates: np.ndarray) -> float:
    """Gives the usual seconds between runs. `rates` has the mean for each gap between two dated runs."""
    rates = rates[rates > 0]
    return float(np.sort(rates)[(len(rates) - 1) // 2]) if len(rates) else DEFAULT_SPACING


def is_regular(rates: np.ndarray) -> bool:
    return len(rates) > 0 and bool(np.mean(np.abs(rates - spacing(rates)) <= 1) >= 0.8)


def date_runs(starting: np.ndarray, earliest_end: np.ndarray, guess: float) -> tuple[np.ndarray, np.ndarray]:
    """Dates successive runs. Returns their times, with that of the next run, and which are estimates.

    `guess` is taken as the time of the last run if no run gives a time.
    """
    exact = _in_order(np.flatnonzero(~np.isnan(starting)), starting)
    known = np.full(len(starting), np.nan)
    known[exact] = starting[exact]
    overrun = _overrun_times(starting, earliest_end)
    if len(exact) > 1:
        # Times from overrunning jobs help only where the spacing is uneven, and must fit the exact ones.
        before = np.fmax.accumulate(known)
        after = np.fmin.accumulate(known[::-1])[::-1]
        is_idle = np.abs(overrun - _spread(known, guess)[:-1]) <= _TOLERANCE
        overrun[is_idle | (overrun <= before) | (overrun >= after)] = np.nan
    is_estimate = np.isnan(known)
    times = _spread(np.where(is_estimate, overrun, known), guess)
    micros = np.round(np.where(np.append(is_estimate, True), np.round(times), times) * 1e6).astype(np.int64)
    return micros, is_estimate


def _spread(known: np.ndarray, guess: float) -> np.ndarray:
    places = _in_order(np.flatnonzero(~np.isnan(known)), known)
    times = known[places]
    if not len(places):
        places, times = np.array([len(known) - 1]), np.array([guess])
    rates = np.diff(times) / np.diff(places)
    runs = np.arange(len(known) + 1)
    early = np.minimum(runs - places[0], 0) * spacing(rates[:NEARBY])
    late = np.maximum(runs - places[-1], 0) * spacing(rates[-NEARBY:])
    return np.clip(np.interp(runs, places, times) + early + late, EARLIEST_TIME, LATEST_TIME)


def _overrun_times(starting: np.ndarray, earliest_end: np.ndarray) -> np.ndarray:
    """Dates runs by jobs that are past their planned end, which each run moves to when the next is due."""
    # In the run after a start, the new RUNNING line is that of the started job, not of an overrunning one.
    ends = np.where(np.isnan(np.append(0, starting[:-1])), earliest_end, np.nan)
    steps = np.diff(ends)
    steady = np.flatnonzero((steps[1:] > 0) & (np.abs(steps[1:] - steps[:-1]) <= 1)) + 1
    times = np.full(len(ends), np.nan)
    for shift in (-1, 0, 1):
        times[steady + shift] = ends[steady + shift] - steps[steady]
    return times


def _in_order(places: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Keeps the most places whose times do not go back, which drops damaged digits and reset clocks."""
    values = times[places]
    if np.all(np.diff(values) >= 0):
        return places
    ends: list[float] = []
    lengths = []
    for value in values.tolist():
        length = bisect_right(ends, value)
        ends[length : length + 1] = [value]
        lengths.append(length)
    chosen, wanted = [], len(ends) - 1
    for index in reversed(range(len(lengths))):
        if lengths[index] == wanted:
            chosen.append(index)
            wanted -= 1
    return places[chosen[::-1]]
