"""Spreads amounts evenly over intervals and adds them up by group and period."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from corehours.core.columns import distinct_rows
from corehours.core.months import day_start, days_of, month_of, month_span, months_between

# Groups are taken in blocks, so that the dense group-by-period arrays stay this small.
_CELLS = 2_000_000


def day_edges(month: str, zone: str) -> np.ndarray:
    return np.array([*(day_start(day, zone) for day in days_of(month)), month_span(month, zone)[1]])


def hour_edges(month: str, zone: str) -> np.ndarray:
    """Returns the edges of the month's UTC hours. In a zone such as India's, the outer two are shorter."""
    start, end = month_span(month, zone)
    return np.unique(np.clip(np.arange(start // 3600, end // 3600 + 2) * 3600, start, end))


def months_of(instants: np.ndarray, zone: str) -> tuple[list[str], np.ndarray]:
    """Returns the months that the instants span, and for each instant the index of its month."""
    if not len(instants):
        return [], np.zeros(0, np.int64)
    months = months_between(month_of(instants.min(), zone), month_of(instants.max(), zone))
    starts = [month_span(month, zone)[0] for month in months]
    return months, np.searchsorted(starts, instants, "right") - 1


def spread(
    keys: pa.Table, start: np.ndarray, end: np.ndarray, amounts: Mapping[str, np.ndarray], edges: np.ndarray
) -> pa.Table:
    """Returns the keys, `period` and the summed amounts, for each distinct key and period that it touches.

    Period n is [edges[n], edges[n + 1]). An interval of no length falls wholly into the period of its start.
    A NaN amount is unknown, and a sum with no known part is null.
    """
    is_instant = end <= start
    has_amount = np.any([np.nan_to_num(values) != 0 for values in amounts.values()], axis=0)
    inside = (start < edges[-1]) & np.where(is_instant, (start >= edges[0]) & has_amount, end > edges[0])
    rows = np.flatnonzero(inside)
    encoded = (column.combine_chunks().dictionary_encode(null_encoding="encode") for column in keys.columns)
    examples, groups = distinct_rows((key.indices.to_numpy()[rows] for key in encoded), len(rows))
    block = max(1, _CELLS // len(edges))
    pieces = []
    for first in range(0, max(len(examples), 1), block):
        chosen = (groups >= first) & (groups < first + block)
        own = rows[chosen]
        count = min(block, len(examples) - first)
        grid = _Grid(groups[chosen] - first, count, start[own], end[own], edges)
        group, period = np.divmod(grid.cells, len(edges))
        columns = {name: keys[name].take(rows[examples[first + group]]) for name in keys.column_names}
        sums = {name: grid.total(values[own]) for name, values in amounts.items()}
        nullable = {name: pa.array(values, from_pandas=True) for name, values in sums.items()}
        pieces.append(pa.table({**columns, "period": period, **nullable}))
    return pa.concat_tables(pieces)


def add_up(pieces: Sequence[pa.Table], by: Sequence[str]) -> pa.Table:
    """Sums every other column, in a fixed order so that the result is the same to the last bit."""
    table = pa.concat_tables(pieces)
    amounts = [name for name in table.column_names if name not in by]
    if len(pieces) > 1:
        table = table.group_by(by, use_threads=False).aggregate([(name, "sum") for name in amounts])
        table = table.rename_columns({f"{name}_sum": name for name in amounts})
    return table.sort_by([(name, "ascending") for name in by])


class _Grid:
    """Sums by group and period. A running sum makes a long interval cost no more than a short one."""

    def __init__(
        self, groups: np.ndarray, count: int, start: np.ndarray, end: np.ndarray, edges: np.ndarray
    ) -> None:
        self.shape, self.widths = (count, len(edges)), np.diff(edges)
        low, high = np.maximum(start, edges[0]), np.minimum(end, edges[-1])
        first = np.searchsorted(edges, low, "right") - 1
        last = np.maximum(first, np.searchsorted(edges, high, "left") - 1)
        self.first, self.last = groups * len(edges) + first, groups * len(edges) + last
        self.length = np.where(end > start, end - start, 1)
        self.head = np.where(end > start, np.minimum(high, edges[first + 1]) - low, 1)
        self.tail = np.where(last > first, high - edges[last], 0)
        self.has_middle = last > first + 1
        # These are the flat indices of the (group, period) cells that some interval touches.
        self.cells = np.flatnonzero(self._running(self.first, self.last + 1, None))

    def _at(self, cells: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, weights, self.shape[0] * self.shape[1])

    def _running(self, first: np.ndarray, end: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        steps = self._at(first, weights)
        steps -= self._at(end, weights)
        return steps.reshape(self.shape).cumsum(axis=1).ravel()

    def total(self, amounts: np.ndarray) -> np.ndarray:
        """Returns the sum of the amounts in each of `cells`."""
        is_unknown = np.isnan(amounts)
        rate = np.where(is_unknown, 0, amounts) / self.length
        sums = (self._at(self.first, rate * self.head) + self._at(self.last, rate * self.tail))[self.cells]
        sums = sums.astype(np.float64, copy=False)  # With no rows, bincount returns integers.
        if len(long := np.flatnonzero(self.has_middle & (rate != 0))):
            first, end = self.first[long] + 1, self.last[long]
            # Where nothing is running, the running sum holds only rounding errors.
            running = self._running(first, end, rate[long])[self.cells]
            running *= self._running(first, end, None)[self.cells] > 0
            sums += running * self.widths[self.cells % self.shape[1]]
        if is_unknown.any():
            known = self._running(self.first[~is_unknown], self.last[~is_unknown] + 1, None)
            sums[known[self.cells] == 0] = np.nan
        return sums
