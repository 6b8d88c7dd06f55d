"""Tells the times that a cluster's files vouch for from stray ones, which must not move its "now"."""

from collections.abc import Iterable, Mapping

import numpy as np

_DAY = 86400
# So many different times may all be mistakes. One more is evidence.
_FEW = 3
_PERIOD = 30 * _DAY


def sample_times(times: Iterable[float] | np.ndarray) -> list[float]:
    """The latest few of every 30 days, which is all that is needed. The order of sampling does not matter."""
    known = np.unique(times if isinstance(times, np.ndarray) else np.fromiter(times, float))
    known = known[~np.isnan(known)]
    periods = known // _PERIOD
    later_in_period = np.searchsorted(periods, periods, "right") - 1 - np.arange(len(known))
    return known[later_in_period <= _FEW].tolist()


def latest_believed(archived: Mapping[float, float]) -> float | None:
    """`archived` says for each time when it was last put into the archive."""
    times = sample_times(archived)
    for before in range(1, len(times)):
        gap, after = times[before] - times[before - 1], len(times) - before
        are_few = after <= _FEW and after < before
        # A time ahead of its own file is suspect. It is stray only after a leap, as a clock may be simulated.
        is_ahead = times[before] > archived[times[before]] + _PERIOD and (before >= after or before > _FEW)
        if is_ahead and (gap > 180 * _DAY or (are_few and gap > _PERIOD)):
            return times[before - 1]
        if are_few and gap > 366 * _DAY:
            return times[before - 1]
    return times[-1] if times else None
