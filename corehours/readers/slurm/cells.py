"""Whole columns of Slurm's times, durations and sizes. The usual spellings take a short cut."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import (
    durations,
    epochs,
    first_known,
    flags,
    numbers,
    numbers_by_distinct,
)
from corehours.readers.slurm.vocabulary import NO_TIME
from corehours.readers.times import possible_instants, wall_clocks

Instants = tuple[np.ndarray, np.ndarray]
# A spelling, and the milliseconds that each of its characters stands for.
_CLOCKS = {
    "00:00:00": (36e6, 36e5, 0, 6e5, 6e4, 0, 1e4, 1e3),
    "00:00.000": (6e5, 6e4, 0, 1e4, 1e3, 0, 100, 10, 1),
    "0-00:00:00": (864e5, 0, 36e6, 36e5, 0, 6e5, 6e4, 0, 1e4, 1e3),
}


def _only(column: pa.Array, where: np.ndarray) -> pa.Array:
    return column if where.all() else column.filter(where)


def _whole_numbers(column: pa.Array) -> np.ndarray:
    values = np.full(len(column), np.nan)
    if (is_whole := flags(pc.ascii_is_decimal(column))).any():
        values[is_whole] = numbers(_only(column, is_whole))
    return values


def _lengths(column: pa.Array) -> np.ndarray:
    return pc.binary_length(column).fill_null(0).to_numpy()


def seconds(column: pa.Array) -> np.ndarray:
    values, lengths = _whole_numbers(column), _lengths(column)
    for spelling, weights in _CLOCKS.items():
        if (where := np.isnan(values) & (lengths == len(spelling))).any():
            texts = _only(column, where).cast(pa.binary(len(spelling)))
            data = np.frombuffer(texts.buffers()[1], np.uint8)[texts.offset * len(spelling) :]
            characters = data[: len(texts) * len(spelling)].reshape(len(texts), -1)
            digits = characters - np.frombuffer(spelling.encode(), np.uint8)
            fits = (digits <= np.where(weights, 9, 0).astype(np.uint8)).all(axis=1)
            values[where] = np.where(fits, np.einsum("ij,j->i", digits, np.array(weights)) / 1000, np.nan)
    if (rest := np.isnan(values) & (lengths > 0)).any():
        values[rest] = durations(column.filter(rest))
    return values


def byte_counts(column: pa.Array) -> np.ndarray:
    """From `3223552` or `3148K`."""
    values = _whole_numbers(column)
    for power, suffix in enumerate("KMGTP", 1):
        if (where := flags(pc.ends_with(column, suffix))).any():
            values[where] = numbers(pc.ascii_rtrim(column.filter(where), suffix)) * 1024.0**power
    return values


def instants(column: pa.Array, zone: str) -> Instants:
    """Reads local times, epochs and times with an offset. Gives the earlier and later instant of each."""
    exact = _whole_numbers(column)
    is_spelt = np.isnan(exact) & (_lengths(column) >= len("2026-01-31T23:59:59"))
    exact[np.isin(exact, [int(text) for text in NO_TIME if text.isdecimal()])] = np.nan
    if not is_spelt.any():
        return exact, exact
    wall, spelt = np.full(len(column), np.nan), _only(column, is_spelt)
    try:
        wall[is_spelt] = epochs(spelt.cast(pa.timestamp("s")))
    except pa.ArrowInvalid:
        wall[is_spelt] = wall_clocks(spelt)
        odd = is_spelt & np.isnan(wall)
        exact[odd] = numbers_by_distinct(column.filter(odd), _with_offset)
    wall[wall == 0] = np.nan
    earlier, later = possible_instants(wall, zone)
    return first_known(exact, earlier), first_known(exact, later)


def _with_offset(text: str) -> float | None:
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC).timestamp() if time.tzinfo else None
    except (ValueError, OverflowError):
        return None
