"""Columns that come with a type, from Parquet or from an expression, in the forms that readers take."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from corehours.core.columns import floats, null_if
from corehours.core.text import as_text
from corehours.schemas import Field

_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_text(column: pa.Array) -> bool:
    return bool(types.is_string(column.type))


def simplified(column: pa.Array) -> pa.Array:
    """One type for each kind of value. Empty text and NaN become null, as they would in a CSV file."""
    kind = column.type
    if types.is_dictionary(kind):
        return simplified(column.dictionary_decode())
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind):
        try:
            return simplified(column.cast(pa.string()))
        except pa.ArrowInvalid:
            return pa.array([as_text(data) if data else None for data in column.to_pylist()], pa.string())
    if kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        return null_if(column.cast(pa.string()), "")
    if types.is_floating(kind) or types.is_decimal256(kind):
        # By way of text, a single-precision 7.3 stays 7.3. DuckDB has no decimals as wide as BigQuery's.
        wide = column if kind == pa.float64() else column.cast(pa.string()).cast(pa.float64())
        return pc.if_else(pc.is_nan(wide), None, wide)
    if types.is_timestamp(kind):
        return column.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    if types.is_duration(kind):
        return column.cast(pa.duration("us"), safe=False)
    return column


def as_cells(field: Field, column: pa.Array) -> pa.Array:
    """Text, or else floats for a quantity and timestamps or floats for a time. The column is `simplified`."""
    kind = column.type
    if is_text(column):
        return column
    if field.type == "datetime" and (types.is_timestamp(kind) or types.is_date(kind)):
        return column if types.is_timestamp(kind) else column.cast(pa.timestamp("us"), safe=False)
    if field.type != "string" and (types.is_integer(kind) or types.is_floating(kind)):
        return column.cast(pa.float64(), safe=False)
    if field.type != "string" and types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64())
    if field.type not in ("string", "datetime") and types.is_boolean(kind):
        return column.cast(pa.float64())
    if field.unit == "s" and (types.is_duration(kind) or types.is_interval(kind)):
        return pa.array(_seconds(column), from_pandas=True)
    return as_texts(column)


def as_texts(column: pa.Array) -> pa.Array:
    kind = column.type
    if types.is_duration(kind) or types.is_interval(kind):
        clocks = (f"PT{seconds:f}S" if seconds == seconds else None for seconds in _seconds(column))
        return pa.array(clocks, pa.string())
    if types.is_floating(kind) or types.is_decimal(kind):
        # A column of ids that has gaps is often saved as floats.
        values, texts = floats(column), column.cast(pa.string())
        if types.is_decimal(kind):
            return pc.replace_substring_regex(texts, r"\.0+$", "")
        is_whole = (np.abs(values) < 2**63) & (np.trunc(values) == values)
        whole = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(is_whole, whole, texts)
    if types.is_primitive(kind) or is_text(column):
        return column.cast(pa.string())
    return pa.array([_text(value) or None for value in column.to_pylist()], pa.string())


def _text(value: Any) -> str:
    """A list is joined by commas, and a map or a struct is written as name=value."""
    if isinstance(value, dict):
        value = [pair for pair in value.items() if pair[1] is not None]
    if isinstance(value, list | tuple):
        return ("," if isinstance(value, list) else "=").join(map(_text, value))
    return "" if value is None else value.hex() if isinstance(value, bytes) else str(value)


def _seconds(column: pa.Array) -> np.ndarray:
    if types.is_duration(column.type):
        return floats(column.cast(pa.int64())) / _PER_SECOND[column.type.unit]
    # Arrow has no function that takes an interval apart. A month has 30 days, as in DuckDB.
    parts = np.frombuffer(column.buffers()[1], _INTERVAL, len(column), column.offset * _INTERVAL.itemsize)
    seconds = (parts["months"] * 30.0 + parts["days"]) * 86400 + parts["nanoseconds"] / 1e9
    return np.where(column.is_valid().to_numpy(zero_copy_only=False), seconds, np.nan)
