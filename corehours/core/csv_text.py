"""Writes CSV files, formatting a whole column at a time."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.cells import FORMULA_START, NUMBER, json_text
from corehours.core.columns import by_distinct
from corehours.core.files import output_file

Runs: TypeAlias = pa.Table | Iterable[pa.RecordBatch]
BATCH_ROWS = 50_000


def batches_of(runs: Runs) -> Iterable[pa.RecordBatch]:
    return runs.to_batches(BATCH_ROWS) if isinstance(runs, pa.Table) else runs


def text_cells(column: pa.Array) -> pa.Array:
    """Quotes text where needed, and puts an apostrophe before what a spreadsheet would run as a formula."""
    encoded = column.dictionary_encode()
    texts = encoded.dictionary
    guarded = pc.replace_substring_regex(texts, f"^({FORMULA_START})", r"'\1")
    safe = pc.if_else(pc.match_substring_regex(texts, f"^{NUMBER}$"), texts, guarded)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(safe, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(safe, r'[",;\t\r\n]'), quoted, safe).take(encoded.indices)


def time_cells(column: pa.Array, suffix: str) -> pa.Array:
    """Formats times as ISO 8601 in UTC. Whole seconds get no fraction."""
    texts = column.cast(pa.timestamp("us")).cast(pa.string())
    texts = pc.replace_substring(pc.binary_replace_slice(texts, 10, 11, "T"), ".000000", "")
    return pc.binary_join_element_wise(texts, suffix, "")


def csv_cells(column: pa.Array) -> pa.Array:
    """Formats a column of any type as CSV cells."""
    kind, types = column.type, pa.types
    if types.is_timestamp(kind):
        return time_cells(column.cast(pa.timestamp("us"), safe=False), "Z" if kind.tz else "")
    if any(is_a(kind) for is_a in (types.is_integer, types.is_floating, types.is_boolean, types.is_date)):
        return column.cast(pa.string())
    if types.is_decimal(kind):
        texts = column.cast(pa.string())
        # Arrow writes the smallest decimals, zero among them, with an exponent.
        odd = pc.if_else(pc.match_substring(texts, "E"), texts, None)
        return pc.coalesce(by_distinct(odd, lambda text: f"{Decimal(text):f}", pa.string()), texts)
    if not (types.is_string(kind) or types.is_large_string(kind)):
        column = pa.array(map(json_text, column.to_pylist()), pa.string())
    return text_cells(column.cast(pa.string()))


def digits(values: np.ndarray, width: int = 1) -> pa.Array:
    return pc.ascii_lpad(pa.array(values).cast(pa.string()), width, "0")


def clock_cells(seconds: np.ndarray) -> pa.Array:
    """Formats seconds as h:mm:ss[.ffffff]. An unknown, negative or absurdly large value becomes null."""
    is_known = (seconds >= 0) & (seconds < 1e12)
    whole, fraction = np.divmod(np.round(np.where(is_known, seconds, 0) * 1e6).astype(np.int64), 10**6)
    parts = digits(whole // 3600), digits(whole // 60 % 60, 2), digits(whole % 60, 2)
    clocks = pc.binary_join_element_wise(*parts, ":")
    if fraction.any():
        clocks = pc.if_else(
            fraction > 0, pc.binary_join_element_wise(clocks, digits(fraction, 6), "."), clocks
        )
    return pc.if_else(is_known, clocks, None)


def write_rows(file: BinaryIO, columns: Sequence[pa.Array]) -> None:
    if len(columns[0]):
        # Not null_handling="skip", which would drop the commas of empty cells.
        lines = pc.binary_join_element_wise(*columns, ",", null_handling="replace")
        file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
        file.write(b"\n")


def write_csv(path: Path, names: Sequence[str], batches: Iterable[Sequence[pa.Array]]) -> int:
    """Writes a header and batches of formatted columns. Returns the number of rows."""
    rows = 0
    with output_file(path, ".csv") as file:
        file.write(",".join(names).encode() + b"\n")
        for columns in batches:
            write_rows(file, columns)
            rows += len(columns[0])
    return rows
