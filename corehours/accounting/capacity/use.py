"""How much of each resource runs held in each period, in all and at the peak."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corehours.accounting.capacity.hardware import Supplied
from corehours.core.columns import epochs, floats, grouped
from corehours.core.peaks import Concurrency
from corehours.core.spreading import spread

RUN_COLUMNS = ("queue", "start_time", "counted_until", "run_seconds", "num_cores", "max_mem_gb")
HOLD_COLUMNS = ("queue", "resource", "name", "start_time", "end_time", "held_seconds", "amount")


@dataclass(frozen=True)
class Use:
    """A value for each period. NaN where no run's amount is known."""

    hours: np.ndarray
    peak: np.ndarray


class Holds:
    """Amounts held for intervals. Use is spread evenly, so a suspended run still adds to the peak."""

    def __init__(self, rows: pa.Table, end: str, seconds: str, edges: np.ndarray) -> None:
        self._rows, self._edges = rows, edges
        self._start, self._end = epochs(rows["start_time"]), epochs(rows[end])
        self._hours = floats(rows[seconds]) / 3600

    def by(self, keys: Sequence[str], *columns: str) -> Iterator[tuple[dict, str, Use]]:
        """Yields each distinct key with the use of each of these columns of amounts."""
        examples, groups = grouped(self._rows.select(keys))
        amounts = {name: floats(self._rows[name]) for name in columns}
        hours = self._summed(groups, len(examples), amounts)
        concurrency = Concurrency(groups, len(examples), self._start, self._end, self._edges)
        listed = self._rows.select(keys).take(examples).to_pylist() if keys else [{}] * len(examples)
        for name, values in amounts.items():
            peaks = np.where(np.isnan(hours[name]), np.nan, concurrency.peaks(values))
            for key, own_hours, own_peaks in zip(listed, hours[name], peaks, strict=True):
                yield key, name, Use(own_hours, own_peaks)

    def _summed(
        self, groups: np.ndarray, count: int, amounts: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        totals = {name: values * self._hours for name, values in amounts.items()}
        sums = spread(pa.table({"group": groups}), self._start, self._end, totals, self._edges)
        found = {name: np.zeros((count, len(self._edges) - 1)) for name in amounts}
        for name, hours in found.items():
            hours[sums["group"].to_numpy(), sums["period"].to_numpy()] = floats(sums[name])
        return found


def use_by_resource(runs: pa.Table, held: pa.Table, edges: np.ndarray) -> dict[Supplied, Use]:
    """For the whole cluster and for each queue. Runs with no queue have the queue ''."""
    found = {}
    resources = {"num_cores": "cpu", "max_mem_gb": "memory"}
    of_runs = Holds(_with_queues(runs), "counted_until", "run_seconds", edges)
    of_others = Holds(_with_queues(held), "end_time", "held_seconds", edges)
    for keys in ([], ["queue"]):
        if runs.num_rows:
            for key, column, use in of_runs.by(keys, *resources):
                found[Supplied(resources[column], **key)] = use
        if held.num_rows:
            for key, _, use in of_others.by([*keys, "resource", "name"], "amount"):
                found[Supplied(**key)] = use
    return found


def _with_queues(rows: pa.Table) -> pa.Table:
    return rows.set_column(rows.column_names.index("queue"), "queue", rows["queue"].fill_null(""))
