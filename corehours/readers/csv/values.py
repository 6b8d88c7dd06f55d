"""Reads the job CSV's columns, and keeps track of the rows to reject or to warn about."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.cells import FORMULA_START
from corehours.core.columns import flags, floats, null_if
from corehours.readers.base import Batch
from corehours.readers.csv import CONTRACT, is_exported
from corehours.readers.csv.mapped_header import MappedHeader
from corehours.readers.tables.conventions import Conventions
from corehours.readers.tables.dates import read_times, typed_times
from corehours.readers.tables.rows import Rows
from corehours.readers.tables.typed import as_texts, is_text
from corehours.readers.tables.values import EXPECTED, is_null, read_quantities
from corehours.schemas import Field
from corehours.schemas.arrow import conform


class Values:
    """Numbers and times are NaN where there is none. Faults are reported by `report`, once all is read.

    A column is text, or else has one of the types that `as_cells` gives.
    """

    def __init__(self, rows: Rows, conventions: Conventions, timezone: str, failures: dict[int, str]) -> None:
        self.rows, self._conventions, self._timezone = rows, conventions, timezone
        self._count = len(rows.lines)
        self.files = np.zeros(self._count, np.int32) if rows.files is None else rows.files
        self._cells = {name: cells for name, cells in rows.cells.items() if cells.null_count < len(cells)}
        self._reasons = dict(failures)
        self.is_mapped = isinstance(rows.header, MappedHeader)
        self._warnings: list[tuple[str, np.ndarray]] = []
        self._unreadable: dict[str, np.ndarray] = {}

    def has(self, name: str) -> bool:
        return name in self._cells

    def warn(self, message: str, rows: np.ndarray) -> None:
        self._warnings.append((message, rows))

    def reject(self, reason: str, rows: np.ndarray) -> None:
        for row in np.flatnonzero(rows).tolist():
            self._reasons.setdefault(row, reason)

    def is_unknown(self, name: str) -> np.ndarray:
        """Where an empty value takes no default: the row says so, or its cell could not be read."""
        unknown = self._unreadable.get(name, np.zeros(self._count, bool))
        if not self.has("unknown_columns"):
            return unknown
        lists = self._cells["unknown_columns"].dictionary_encode()
        return unknown | flags(pc.match_substring_regex(lists.dictionary, rf"\b{name}\b").take(lists.indices))

    def text(self, name: str) -> pa.Array:
        cells = as_texts(self._cells.get(name, pa.nulls(self._count, pa.string())))
        if self.has(name) and not is_exported(self.rows.header):
            cells = null_if(pc.utf8_trim_whitespace(cells), "")
        if self.has(name) and pc.any(pc.starts_with(cells, "'")).as_py():
            cells = pc.replace_substring_regex(cells, f"^'({FORMULA_START})", r"\1")
        return cells

    def number(self, name: str) -> np.ndarray:
        field = CONTRACT.field(name)
        values = np.full(self._count, np.nan)
        if self.has(name):
            # Few values are distinct, so each is read once.
            encoded = self._cells[name].dictionary_encode()
            positions = pc.fill_null(encoded.indices, len(encoded.dictionary)).to_numpy()
            distinct, is_bad = self._quantities(field, encoded.dictionary)
            if not field.required_column:
                distinct = self._within_range(field, distinct, positions)
            values = np.append(distinct, np.nan)[positions]
            self._complain(field, np.append(is_bad, False)[positions])
        if field.required_column:
            is_empty = np.isnan(values) & ~self.is_unknown(name)
            if not self.is_mapped:
                self.reject(f"{name} is empty", is_empty)
            elif name in self.rows.cells or name == "num_cores":
                self.warn(
                    f"the table gives no {name}, so it counts as unknown. Check these rows, and "
                    f"columns.{name} in corehours.toml",
                    is_empty,
                )
        return values

    def _quantities(self, field: Field, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The values, and where they cannot be read."""
        if not is_text(cells):
            values = floats(cells)
            is_bad = ~np.isfinite(values)
            if field.type in ("integer", "boolean"):
                is_bad |= np.trunc(values) != values
            return np.where(is_bad, np.nan, values), is_bad
        texts = pc.utf8_trim_whitespace(cells)
        values = read_quantities(field, texts, self._conventions)
        is_bad = np.isnan(values)
        if self.is_mapped or not field.required_column:
            is_bad[is_bad] = ~is_null(texts.filter(is_bad), "unlimited")
        return values, is_bad

    def _within_range(self, field: Field, distinct: np.ndarray, positions: np.ndarray) -> np.ndarray:
        if (field.unit == "s" or field.name.startswith("ru_")) and not is_exported(self.rows.header):
            # LSF writes -1 for a value that it does not know.
            distinct = np.where(distinct == -1, np.nan, distinct)
        # Validation checks the other columns. Durations are renamed or used in defaults before it runs.
        if field.type != "duration":
            return distinct
        outside = (distinct < field.minimum) | (distinct > (field.maximum or np.inf))
        self.warn(
            f"{field.name} is out of range and was ignored. Check the value and its unit",
            np.append(outside, False)[positions],
        )
        return np.where(outside, np.nan, distinct)

    def instants(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The earlier and later instant that each cell may mean."""
        if not self.has(name):
            return np.full(self._count, np.nan), np.full(self._count, np.nan)
        cells = self._cells[name]
        if is_text(cells):
            times = read_times(cells := pc.utf8_trim_whitespace(cells), self._conventions.order_for)
        else:
            times = typed_times(cells)
        seconds = times.seconds
        is_bad = np.isnan(seconds) & flags(cells.is_valid())
        is_bad[is_bad] = ~is_null(as_texts(cells.filter(is_bad)), "0", "-1", "0.0", "-1.0")
        self._complain(CONTRACT.field(name), is_bad)
        self.warn(
            f"{name} is a small number, so it was read as an Excel date (a count of days). Check that "
            "the dates are right",
            times.is_day_number,
        )
        if name in ("eligible_time", "start_time") or (self.is_mapped and name == "finish_time"):
            # A program wrote "no time", which is epoch 0, as a date in its own zone.
            seconds[(np.abs(seconds) <= 14 * 3600) & (seconds % 900 == 0)] = np.nan
        return times.instants(self._timezone)

    def _complain(self, field: Field, is_bad: np.ndarray) -> None:
        expected = EXPECTED[field.type]
        if not field.required_column:
            self._unreadable[field.name] = is_bad
            self.warn(f"{field.name} is not {expected} and was ignored. Check the value in the file", is_bad)
            return
        rows = np.flatnonzero(is_bad)
        texts = as_texts(self._cells[field.name].take(rows)).to_pylist()
        for row, text in zip(rows.tolist(), texts, strict=True):
            self._reasons.setdefault(row, f"{field.name} is {text[:80]!r}; it must be {expected}")

    def report(self, batches: Sequence[Batch], columns: dict[str, Any]) -> None:
        """Keeps the good rows of these job records, and rejects the others. Each file has its own batch."""
        lines, files, is_kept = self.rows.lines, self.files, np.ones(self._count, bool)
        for row, reason in sorted(self._reasons.items()):
            batches[files[row]].add_rejected(lines[row], reason)
            is_kept[row] = False
        for message, rows in self._warnings:
            affected = np.flatnonzero(rows & is_kept)
            found = np.unique(files[affected], return_index=True, return_counts=True)
            for file, first, count in zip(*found, strict=True):
                batches[file].warn(message, lines[affected[first]], count)
        if self._reasons:
            columns = {
                name: values[is_kept] if isinstance(values, np.ndarray) else values.filter(is_kept)
                for name, values in columns.items()
            }
        kept, edges = conform("job_records", columns), files[is_kept].searchsorted(range(len(batches) + 1))
        for batch, (first, end) in zip(batches, pairwise(edges.tolist()), strict=True):
            batch.records += end - first
            batch.keep("job_records", kept.slice(first, end - first))
