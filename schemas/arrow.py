"""Arrow schemas from the contracts."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.schemas import MONTH_DATE, Contract, Field, contract

TIMESTAMP = pa.timestamp("us", "UTC")
_TYPES = {
    "string": pa.string(),
    "integer": pa.int64(),
    "number": pa.float64(),
    "duration": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": TIMESTAMP,
}
_SHARED_NULLS = 2**19
# Years 1 and 9999. An absurd time must stay representable, so that validation can name it.
_EPOCH_RANGE = (-62_135_500_000.0, 253_402_200_000.0)


def arrow_type(field: Field) -> pa.DataType:
    return pa.decimal128(38, field.scale) if field.type == "decimal" else _TYPES[field.type]


@cache
def arrow_schema(table: str | Contract) -> pa.Schema:
    fields = (contract(table) if isinstance(table, str) else table).fields
    return pa.schema([(field.name, arrow_type(field)) for field in fields])


def conform(table: str | Contract, columns: Mapping[str, Any] | pa.Table | pa.RecordBatch) -> pa.Table:
    """A table in the contract's column order and types.

    Absent columns are null and single values are repeated. Numbers given for a time are epoch seconds,
    and NaN is null. `month_date` is worked out from `month`.
    """
    schema, types, has_month_date = _shape(table)
    if not isinstance(columns, Mapping):
        if isinstance(columns, pa.Table) and not has_month_date and columns.schema.equals(schema, True):
            return columns
        columns = dict(zip(columns.column_names, columns.columns, strict=True))
    if unknown := columns.keys() - types.keys():
        name = table if isinstance(table, str) else table.name
        raise KeyError(f"{name} has no column {sorted(unknown)}")
    if has_month_date:
        columns = {**columns, MONTH_DATE.name: _first_days(columns.get("month"))}
    rows = next((len(values) for values in columns.values() if _is_column(values)), 0)
    return pa.table([_column(columns.get(name), own, rows) for name, own in types.items()], schema=schema)


@cache
def _shape(table: str | Contract) -> tuple[pa.Schema, dict[str, pa.DataType], bool]:
    schema, fields = arrow_schema(table), (contract(table) if isinstance(table, str) else table).fields
    return schema, dict(zip(schema.names, schema.types, strict=True)), MONTH_DATE in fields


def with_rows(columns: Mapping[str, Any] | pa.Table) -> Mapping[str, Any] | pa.Table:
    """Makes one row of columns that are all single values, which `conform` would repeat no times."""
    if not isinstance(columns, Mapping) or any(map(_is_column, columns.values())):
        return columns
    return {name: [value] for name, value in columns.items()}


def _first_days(months: Any) -> Any:
    if not _is_column(months):
        return _first_day(months)
    texts = _column(months, pa.string(), len(months))
    distinct = texts.unique()
    days = pc.strptime(distinct, "%Y-%m", "s", error_is_null=True).cast(pa.date32())
    return days.take(pc.index_in(texts, distinct))


@cache
def _first_day(month: str | None) -> Any:
    return _first_days([month])[0].as_py()


def _is_column(values: Any) -> bool:
    return isinstance(values, pa.Array | pa.ChunkedArray | np.ndarray | list | tuple)


def _column(values: Any, wanted: pa.DataType, rows: int) -> pa.Array | pa.ChunkedArray:
    if values is None:
        return _nulls(wanted, rows.bit_length())[:rows] if rows < _SHARED_NULLS else pa.nulls(rows, wanted)
    if not _is_column(values):
        return pa.repeat(_column([values], wanted, 1)[0], rows)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, from_pandas=True)
    if values.type == wanted:
        return values
    if wanted == TIMESTAMP and (pa.types.is_floating(values.type) or pa.types.is_integer(values.type)):
        seconds = np.clip(values.to_numpy(zero_copy_only=False).astype(np.float64), *_EPOCH_RANGE)
        return _whole_numbers(np.round(seconds * 1e6)).cast(TIMESTAMP)
    if wanted == pa.int64() and pa.types.is_floating(values.type):
        return _whole_numbers(np.clip(values.to_numpy(zero_copy_only=False), -(2.0**62), 2.0**62))
    return values.cast(wanted, safe=wanted != pa.float64())


@cache
def _nulls(wanted: pa.DataType, bits: int) -> pa.Array:
    """Most columns of a table of runs are empty, and Arrow would fill a new buffer with zeros for each."""
    return pa.nulls(2**bits, wanted)


def _whole_numbers(values: np.ndarray) -> pa.Array:
    missing = np.isnan(values)
    return pa.array(np.where(missing, 0, values).astype(np.int64), mask=missing)
