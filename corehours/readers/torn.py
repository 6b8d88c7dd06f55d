"""Lines on which one record breaks off and the next follows, as after a full disk or a careless `cat`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from corehours.readers import grep
from corehours.readers.base import Batch

TORN = "the record is cut short, and the next one follows on the same line"
TORN_AND_LOST = "two records run together on this line, and the place where the second begins is unknown"


def whole_records(
    text: str, starts: Sequence[int], is_whole: Callable[[str], object], line: int, batch: Batch
) -> list[str]:
    """Cuts a line where further records start. The last is whole, and the others only if `is_whole` says so.

    What is rejected is counted here. The caller counts the records that are returned.
    """
    *earlier, last = (text[start:end] for start, end in pairwise([0, *starts, len(text)]))
    records = []
    for piece in earlier:
        if is_whole(piece):
            records.append(piece)
        elif piece.strip() and not grep.is_prefix(piece):
            batch.add_rejected(line, TORN, piece)
    return [*records, last]


def with_lines_replaced(
    texts: pa.Array, lines: np.ndarray, records: Mapping[int, Sequence[str]]
) -> tuple[pa.Array, np.ndarray]:
    """Puts any number of records in the place of each of these rows, all with that row's line."""
    if not records:
        return texts, lines
    counts = np.ones(len(lines), np.int64)
    counts[list(records)] = [len(own) for own in records.values()]
    rows = np.repeat(np.arange(len(lines)), counts)
    new = pa.array([text for row in sorted(records) for text in records[row]], texts.type)
    positions = rows.copy()
    positions[np.isin(rows, list(records))] = len(lines) + np.arange(len(new))
    return pa.concat_arrays([texts, new]).take(positions), lines[rows]
