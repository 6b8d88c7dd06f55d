"""A period's runs, batch by batch, so that only the ones around the ledger's time are in memory."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.layout import Payer
from corehours.accounting.fairshare.period import Period
from corehours.accounting.fairshare.rules.base import Rules
from corehours.core.columns import Column, epochs, flags, in_larger_pieces
from corehours.store import spans

INSTANT = 1e-3
_LARGEST_CHARGE = 1e100


class RunBatch:
    """Those of these runs that count between two times."""

    def __init__(self, runs: pa.Table, since: float, until: float) -> None:
        start, end = epochs(runs["start_time"]), epochs(runs["counted_until"])
        # Add an instant so that a running job still runs when it was last seen, and no run has zero length.
        end = np.maximum(end + INSTANT * flags(runs["finish_time"].is_null()), start + INSTANT)
        inside = (start < until) & (end > since)
        self.table = runs if inside.all() else runs.filter(inside)
        self.starts, self.ends = start[inside], end[inside]
        self._payers: dict[Rules, pa.DictionaryArray] = {}
        self._numbers: dict[Rules, np.ndarray] = {}
        self._rates: tuple[Rules, list[np.ndarray]] | None = None

    def payers(self, rules: Rules) -> pa.DictionaryArray:
        if rules not in self._payers:
            columns = rules.payers(self.table)
            if "label" in self.table.column_names:
                unused = [pa.nulls(self.table.num_rows, pa.string())] * (3 - len(columns))
                columns = [*columns, *unused, self.table["label"]]
            self._payers[rules] = encoded_payers(columns)
        return self._payers[rules]

    def payer_numbers(self, rules: Rules, names: pa.Array) -> np.ndarray:
        if rules not in self._numbers:
            self._numbers[rules] = numbers_among(names, self.payers(rules))
        return self._numbers[rules]

    def rates(self, rules: Rules) -> list[np.ndarray]:
        """Each run's usage per second in each stream."""
        if self._rates is None or self._rates[0] is not rules:
            with np.errstate(all="ignore"):
                charges = [np.nan_to_num(charge, posinf=0) for charge in rules.charges(self.table)]
            self._rates = rules, [one.clip(0, _LARGEST_CHARGE) / (self.ends - self.starts) for one in charges]
        return self._rates[1]


def _batches(tables: Iterable[pa.Table], period: Period) -> Iterator[RunBatch]:
    """Not a method, since an object that keeps its own generator is freed only by the garbage collector."""
    span = period.start, period.end
    inside = (RunBatch(table, *span).table for table in tables)
    for rows in in_larger_pieces((table for table in inside if table.num_rows), spans.BATCH_ROWS):
        yield RunBatch(rows, *span)


class PeriodRuns:
    """If the runs fill several batches, `read` is called twice: first only to find the payers."""

    def __init__(
        self, read: Callable[[], Iterable[pa.Table]], period: Period, rules: Sequence[Rules]
    ) -> None:
        self._held: list[RunBatch] = []
        self.payer_names: list[pa.Array] = []
        first_starts: list[float] = []
        for batch in _batches(read(), period):
            self._held = [] if first_starts else [batch]
            first_starts.append(batch.starts.min())
            self.payer_names += [batch.payers(one).dictionary for one in rules]
        self.first_start: float = min(first_starts, default=period.end)
        # For each batch that is still to be read, last first: the earliest start in it or after it.
        self._due = [] if self._held else np.minimum.accumulate(first_starts[::-1]).tolist()
        self._unread = _batches(read(), period) if self._due else iter(())

    def until(self, time: float) -> Iterator[RunBatch]:
        """Yields all runs that start by `time`. Those that have ended by then may be dropped afterwards."""
        held, self._held = self._held, []
        while held or (self._due and self._due[-1] <= time):
            if not held:
                self._due.pop()
            yield (batch := held.pop(0) if held else next(self._unread))
            # The state just before `time` may still be asked for.
            since = time - 2 * INSTANT
            if self._due and np.count_nonzero(batch.ends > since) < len(batch.ends) / 2:
                batch = RunBatch(batch.table, since, math.inf)
            if len(batch.ends):
                self._held.append(batch)


def numbers_among(names: pa.Array, payers: pa.DictionaryArray) -> np.ndarray:
    return pc.index_in(payers.dictionary, names).to_numpy()[payers.indices.to_numpy()]


def encoded_payers(columns: list[Column]) -> pa.DictionaryArray:
    """Encodes each payer as one string, with its fields joined by NUL."""
    parts = [*(column.fill_null("") for column in columns), *[""] * (len(Payer._fields) - len(columns))]
    return pc.binary_join_element_wise(*parts, "\0").combine_chunks().dictionary_encode()
