"""Lines of colon-separated fields, split once and read a column at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, lines_of
from corehours.core.errors import limit_error
from corehours.core.settings.reading import Limits
from corehours.readers.base import Chunk


def record_lines(chunk: Chunk) -> tuple[pa.Array, np.ndarray]:
    """The lines that are neither blank nor comments, and their numbers."""
    lines = pc.ascii_trim(lines_of(chunk.data), " \t\r\f\v\x1a")
    is_record = flags(pc.greater(pc.binary_length(lines), 0)) & ~flags(pc.starts_with(lines, "#"))
    return lines if is_record.all() else lines.filter(is_record), np.flatnonzero(is_record) + chunk.first_line


class ColonLines:
    def __init__(self, lines: pa.Array, numbers: np.ndarray, limits: Limits) -> None:
        split = pc.split_pattern(lines, ":", max_splits=limits.max_fields)
        offsets = split.offsets.to_numpy()
        self._cells, self._first = split.values, offsets[:-1]
        self.counts = np.diff(offsets)
        if (crowded := self.counts > limits.max_fields).any():
            cause = f"the line has more than {limits.max_fields:,} fields"
            raise limit_error(cause, "max_fields", int(numbers[crowded][0]))

    def field(self, rows: np.ndarray, position: int | np.ndarray) -> pa.Array:
        """Null where the line is too short."""
        absent = position >= self.counts[rows]
        return self._cells.take(pa.array(self._first[rows] + position, mask=absent if absent.any() else None))

    def has_later(self, words: Sequence[str]) -> np.ndarray:
        """Whether one of the words follows a field as long as a time, other than the first."""
        is_long = pc.binary_length(self._cells).to_numpy() > 8
        is_long[self._first] = is_long[-1] = False
        cells = np.flatnonzero(is_long) + 1
        cells = cells[flags(pc.is_in(self._cells.take(cells), pa.array(words)))]
        return np.bincount(np.searchsorted(self._first, cells, "right") - 1, minlength=len(self.counts)) > 0

    def joined(self, rows: np.ndarray, first: int, ends: np.ndarray) -> pa.Array:
        """The fields from `first` up to each end, with their colons."""
        sizes = ends - first
        if (sizes == 1).all():
            return self.field(rows, first)
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        cells = np.repeat(self._first[rows] + first - offsets[:-1], sizes) + np.arange(offsets[-1])
        return pc.binary_join(
            pa.ListArray.from_arrays(offsets.astype(np.int32), self._cells.take(cells)), ":"
        )
