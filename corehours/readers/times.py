"""Converts local times that have no offset to UTC. All times are float seconds, with NaN for none.

A wall-clock time is held as the epoch that it would have in UTC.
"""

import re
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import Column, epochs

MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_ISO = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,6})?$"
_CLOCK = re.compile(r"(?:(\d{1,6})-)?(?:(\d{1,10}):)?(\d{1,10}):(\d{1,9})", re.ASCII)
# Zones are consulted for the years 1900 to 2200 only. Validation rejects times beyond them.
_PLAUSIBLE = (-2.2e9, 7.3e9)


def wall_clocks(column: Column) -> np.ndarray:
    """From `YYYY-MM-DDThh:mm:ss[.ffffff]`. Anything else, the 30th of February included, is NaN."""
    shaped = pc.if_else(pc.match_substring_regex(column, _ISO), column, None)
    try:
        return epochs(shaped.cast(pa.timestamp("us")))
    except pa.ArrowInvalid:
        return np.array([_wall_clock(text) for text in shaped.to_pylist()], np.float64)


def _wall_clock(text: str | None) -> float:
    try:
        return datetime.fromisoformat(text or "").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return np.nan


def clock_seconds(text: str) -> float | None:
    """From `[[D-]H:]M:S`. For one value; `durations` reads a column."""
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    days, hours, minutes, seconds = map(int, clock.groups("0"))
    return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)


def possible_instants(wall: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The earlier and later instant for each wall-clock time. They differ only in a repeated hour.

    A time that a clock change skipped is read with the offset from before the change.
    """
    if zone == "UTC":
        return wall, wall
    # One look-up serves all of a day on which the clocks do not change.
    days, positions = np.unique(np.floor(wall / 86400) * 86400, return_inverse=True)
    edges = np.concatenate([days - 900, days + 86400])
    offsets = (edges - np.array(_by_quarter_hour(edges, zone))).reshape(4, -1)
    earlier = wall - np.where((offsets == offsets[0]).all(axis=0), offsets[0], np.nan)[positions]
    later, changing = earlier.copy(), np.isnan(earlier) & ~np.isnan(wall)
    earlier[changing], later[changing] = _by_quarter_hour(wall[changing], zone)
    return earlier, later


def _by_quarter_hour(wall: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    known = ~np.isnan(wall)
    # Clocks change on quarter hours, so one look-up serves a quarter.
    quarters, positions = np.unique(np.clip(wall[known], *_PLAUSIBLE) // 900, return_inverse=True)
    local = ZoneInfo(zone)
    offsets = np.array([_offsets(quarter * 900, local) for quarter in quarters.tolist()]).reshape(-1, 2)
    earlier, later = wall.copy(), wall.copy()
    earlier[known] -= offsets[positions, 0]
    later[known] -= offsets.min(axis=1)[positions]
    return earlier, later


def _offsets(wall: float, zone: ZoneInfo) -> tuple[float, float]:
    local = datetime.fromtimestamp(wall, UTC).replace(tzinfo=zone)
    return wall - local.timestamp(), wall - local.replace(fold=1).timestamp()


class JobTimes(NamedTuple):
    submit: np.ndarray
    eligible: np.ndarray
    start: np.ndarray
    finish: np.ndarray
    is_ambiguous: np.ndarray


def settle_job_times(
    submit: tuple[np.ndarray, np.ndarray],
    eligible: tuple[np.ndarray, np.ndarray],
    start: tuple[np.ndarray, np.ndarray],
    finish: tuple[np.ndarray, np.ndarray],
    span: np.ndarray,
) -> JobTimes:
    """Chooses among `possible_instants` by the order of the times and by `span`, finish minus start.

    A time that is still ambiguous takes the earlier instant and is flagged. An exact one is (time, time).
    """
    pairs = (submit, eligible, start, finish)
    chosen = np.array([earlier for earlier, _ in pairs])
    is_ambiguous = np.zeros(len(span), bool)
    rows = np.flatnonzero(np.any([later > earlier for earlier, later in pairs], axis=0))
    if len(rows):
        options = np.array(
            [[pair[fold][rows] for pair, fold in zip(pairs, folds, strict=True)] for folds in _FOLDS]
        )
        faults = _faults(options, span[rows])
        best = options[faults.argmin(axis=0), :, np.arange(len(rows))].T
        chosen[:, rows] = best
        differs = np.any(np.abs(options - best)[:, [0, 2, 3]] > 0, axis=1)
        is_ambiguous[rows] = np.any(differs & (faults == faults.min(axis=0)), axis=0)
    return JobTimes(chosen[0], chosen[1], chosen[2], chosen[3], is_ambiguous)


_FOLDS = list(product((0, 1), repeat=4))


def _faults(options: np.ndarray, span: np.ndarray) -> np.ndarray:
    """Scores each choice of instants by the rules that it breaks. The lowest score is best."""
    submit, eligible, start, finish = options.transpose(1, 0, 2)
    return (
        16 * (finish < start)
        + 8 * (finish - start < span - 60)
        + 4 * (finish - start > span + 900)
        + 2 * ((start < submit) | (finish < submit))
        + (eligible < submit)
        + (start < eligible)
    )
