"""Records as text columns under sacct's names. All three job formats of Slurm pass through this form."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, floats, numbers_by_distinct, single
from corehours.readers.base import Batch
from corehours.readers.row_checks import warn_where
from corehours.readers.slurm import cells
from corehours.readers.slurm.vocabulary import NO_TIME


def text_table(rows: list[dict[str, Any]]) -> pa.Table:
    """The first row names the columns. `line` stays a number."""
    texts = {
        name: pa.array(["" if (value := row.get(name)) is None else str(value) for row in rows], pa.string())
        for name in rows[0]
        if name != "line"
    }
    return pa.table(texts | {"line": pa.array([row["line"] for row in rows], pa.int64())})


class Fields:
    """A column that the source lacks reads as unknown. So does a bad value, with a warning."""

    def __init__(self, table: pa.Table, batch: Batch) -> None:
        self.table, self.batch = table, batch
        self.lines: np.ndarray = table["line"].to_numpy()
        self.unknown = np.full(table.num_rows, np.nan)

    def has(self, *names: str) -> bool:
        return any(name in self.table.column_names for name in names)

    def raw(self, *names: str) -> pa.Array:
        """The first of these columns that the source has."""
        name = next((name for name in names if self.has(name)), None)
        if name is None:
            return pa.nulls(len(self.lines), pa.string())
        return single(self.table[name])

    def text(self, name: str, *nothing: str) -> pa.Array:
        column = self.raw(name)
        is_nothing = pc.is_in(column, pa.array(["", "(null)", *nothing]))
        return pc.if_else(is_nothing, None, column) if is_nothing.true_count else column

    def number(self, name: str, convert: Callable[[str], float | None]) -> np.ndarray:
        if not self.has(name):
            return self.unknown
        values = numbers_by_distinct(self.raw(name), convert)
        return self._checked(name, values, "")

    def seconds(self, name: str) -> np.ndarray:
        if not self.has(name):
            return self.unknown
        if pa.types.is_floating(self.table[name].type):
            return floats(self.table[name])
        words = ("", "UNLIMITED", "Partition_Limit", "Partition+", "INVALID")
        return self._checked(name, cells.seconds(self.raw(name)), *words)

    def gigabytes(self, name: str) -> np.ndarray:
        if not self.has(name):
            return self.unknown
        return self._checked(name, cells.byte_counts(self.raw(name)), "") / 2**30

    def instants(self, name: str, zone: str) -> cells.Instants:
        if not self.has(name):
            return self.unknown, self.unknown
        earlier, later = cells.instants(self.raw(name), zone)
        return self._checked(name, earlier, *NO_TIME), later

    def parts(self, name: str, convert: Callable[[str], Any]) -> dict[str, Any]:
        """Gives a column for each member of the tuple that `convert` returns. Numbers are NumPy arrays."""
        encoded = pc.fill_null(self.raw(name), "").dictionary_encode()
        values = [convert(text) for text in encoded.dictionary.to_pylist()]
        rows = encoded.indices.to_numpy()
        kinds = type(convert("")).__annotations__
        columns = {}
        for at, (member, kind) in enumerate(kinds.items()):
            if kind == str | None:
                columns[member] = pa.array([value[at] for value in values], pa.string()).take(rows)
            else:
                columns[member] = np.array([value[at] for value in values], float)[rows]
        return columns

    def unreadable(self, name: str, values: np.ndarray, *nothing: str) -> np.ndarray:
        missing = np.isnan(values) & self.has(name)
        return missing & ~flags(pc.is_in(self.raw(name), pa.array(nothing))) if missing.any() else missing

    def _checked(self, name: str, values: np.ndarray, *nothing: str) -> np.ndarray:
        self.warn(
            f"a value of {name} could not be read. Check the value in the file",
            self.unreadable(name, values, *nothing),
        )
        return values

    def warn(self, message: str, where: np.ndarray) -> None:
        warn_where(self.batch, message, where, self.lines)
