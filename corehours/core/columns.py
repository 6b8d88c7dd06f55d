"""Converts between Arrow and NumPy columns. A value that is null or cannot be parsed becomes NaN."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.Array | pa.ChunkedArray
_MICROSECONDS = pa.timestamp("us", "UTC")
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"
_DURATION = (
    r"^(?:(?P<days>\d{1,9})-)?(?:(?P<hours>\d{1,9}):)?(?P<minutes>\d{1,9}):(?P<seconds>\d{1,9}(?:\.\d*)?)$"
)


def lines_of(data: bytes) -> pa.Array:
    """Splits a chunk into lines, without their line ends."""
    whole = pa.array([data], pa.binary()).view(pa.string())
    return pc.split_pattern(whole, "\n").flatten()[:-1]


def single(column: Column) -> pa.Array:
    """Returns the column as one array. It is copied only if it has several chunks."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def flags(mask: Column) -> np.ndarray:
    """Converts a boolean column to NumPy, with null as false."""
    is_filled = not mask.null_count and pa.types.is_boolean(mask.type)
    return (mask if is_filled else pc.fill_null(mask, False)).to_numpy(zero_copy_only=False)


def filtered(table: pa.Table, keeps: np.ndarray) -> pa.Table:
    """Like `table.filter`, but quicker for a table in which many columns are empty."""
    mask, count = pa.array(keeps), np.count_nonzero(keeps)
    columns = [one[:count] if one.null_count == len(one) else one.filter(mask) for one in table.columns]
    return pa.table(columns, schema=table.schema)


def in_larger_pieces(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """Joins neighbouring tables until they have at least this many rows. The last piece may have fewer."""
    held: list[pa.Table] = []
    count = 0
    for table in tables:
        held.append(table)
        if (count := count + table.num_rows) >= rows:
            yield pa.concat_tables(held)
            held, count = [], 0
    if held:
        yield pa.concat_tables(held)


def null_if(column: Column, *words: str) -> Column:
    return pc.if_else(pc.is_in(column, pa.array(words, pa.string())), pa.scalar(None, pa.string()), column)


def by_distinct(column: Column, convert: Callable[[str], Any], result: pa.DataType) -> pa.Array:
    """Applies a Python function once for each distinct value. Null stays null."""
    encoded = single(column).dictionary_encode()
    return pa.array([convert(text) for text in encoded.dictionary.to_pylist()], result).take(encoded.indices)


def numbers_by_distinct(column: Column, convert: Callable[[str], float | None]) -> np.ndarray:
    return by_distinct(column, convert, pa.float64()).to_numpy(zero_copy_only=False)


def distinct_rows(columns: Iterable[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns an example for each distinct one of the `count` rows, and each row's index among those."""
    codes, possible = np.zeros(count, np.int64), 1
    for column in columns:
        if count and (low := column.min()) != (high := column.max()):
            # Hashing is the slow part, so small whole numbers serve as they are.
            is_code = column.dtype.kind == "i" and low >= 0 and high < count
            own, size = (column, int(high) + 1) if is_code else _numbered(column)
            if possible * size >= 2**63:
                codes, possible = _numbered(codes)
            codes, possible = codes * size + own, possible * size
    if possible > 1:
        codes = _numbered(codes)[0]
    examples = np.zeros(codes.max(initial=-1) + 1, np.int64)
    examples[codes] = np.arange(count)
    return examples, codes


def _numbered(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Numbers the distinct values in the order of their first appearance, and counts them."""
    encoded = pa.array(values).dictionary_encode()
    return encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary)


def grouped(keys: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """`distinct_rows` for the rows of a table, in which null is a value like any other."""
    encoded = (single(column).dictionary_encode(null_encoding="encode") for column in keys.columns)
    return distinct_rows((column.indices.to_numpy() for column in encoded), keys.num_rows)


def numbers(column: Column) -> np.ndarray:
    try:
        values = column.cast(pa.float64())
    except pa.ArrowInvalid:
        values = pc.if_else(pc.match_substring_regex(column, _NUMBER), column, None).cast(pa.float64())
    result = values.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(result), result, np.nan)


def durations(column: Column) -> np.ndarray:
    """Parses `[D-]H:MM:SS[.fff]`, `MM:SS[.fff]` or a plain number into seconds."""
    encoded = single(column).dictionary_encode()
    parts = pc.extract_regex(encoded.dictionary, _DURATION)
    days, hours, minutes, seconds = (numbers(null_if(part, "")) for part in parts.flatten())
    clock = np.nan_to_num(days) * 86400 + np.nan_to_num(hours) * 3600 + minutes * 60 + seconds
    values = np.where(np.isnan(clock), numbers(encoded.dictionary), clock)
    return pa.array(values).take(encoded.indices).to_numpy(zero_copy_only=False)


def epochs(column: Column) -> np.ndarray:
    """Converts a timestamp column to epoch seconds."""
    instants = column if column.type == _MICROSECONDS else column.cast(_MICROSECONDS)
    if isinstance(instants, pa.ChunkedArray) and instants.num_chunks != 1:
        return instants.cast(pa.int64()).to_numpy() / 1e6
    return single(instants).view(pa.int64()).to_numpy(zero_copy_only=False) / 1e6


def floats(column: Column) -> np.ndarray:
    """Converts a column to floats. Timestamps become epoch seconds."""
    if pa.types.is_timestamp(column.type):
        return epochs(column)
    if not pa.types.is_float64(column.type):
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False)


def floats_of(table: pa.Table, name: str) -> np.ndarray:
    """`floats` for a column that the table may lack. All its values are then NaN."""
    return floats(table[name]) if name in table.column_names else np.full(table.num_rows, np.nan)


def first_known(*choices: np.ndarray) -> np.ndarray:
    known = choices[0]
    for choice in choices[1:]:
        known = np.where(np.isnan(known), choice, known)
    return known


def positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)
