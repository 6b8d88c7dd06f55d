"""Writes rows to a CSV, Parquet or Excel file, atomically."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from corehours.core.cells import json_text
from corehours.core.csv_text import csv_cells, text_cells, write_csv
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.excel import new_book, put_text
from corehours.core.files import output_file

Writer: TypeAlias = Callable[[pa.Schema, Iterable[pa.RecordBatch], Path], int]
EXCEL_ROWS, _EXCEL_CHARACTERS = 2**20 - 1, 2**15 - 1


def writer_for(path: Path) -> Writer:
    """Chooses a writer by the file's suffix. The writer returns the number of rows that it wrote."""
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_excel}
    if path.suffix.lower() not in writers:
        raise ConfigError(f"--out is {path}; its name must end in .csv, .parquet or .xlsx")

    def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> int:
        try:
            return writers[path.suffix.lower()](schema, batches, path)
        except pa.ArrowException as error:
            raise CorehoursError(
                f"{path} cannot be written: {error}; check the folder, its permissions and its free space"
            ) from None

    return write


def _write_csv(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> int:
    names = text_cells(pa.array(schema.names, pa.string())).to_pylist()
    return write_csv(path, names, (list(map(csv_cells, batch.columns)) for batch in batches))


def _write_parquet(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> int:
    if repeated := [name for name in schema.names if schema.names.count(name) > 1]:
        raise ConfigError(f"the result has the column {repeated[0]} twice; rename one with AS")
    rows = 0
    with output_file(path) as target, pq.ParquetWriter(target, schema, compression="zstd") as file:
        for batch in batches:
            file.write_batch(batch)
            rows += batch.num_rows
    return rows


def _write_excel(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path) -> int:
    # Count the rows first, so as not to spend minutes on a sheet that cannot hold them.
    kept, rows = [], 0
    for batch in batches:
        kept.append(batch)
        if (rows := rows + batch.num_rows) > EXCEL_ROWS:
            raise CorehoursError(
                f"an Excel sheet holds only {EXCEL_ROWS:,} rows; choose fewer, or write .csv or .parquet"
            )
    with new_book(path, constant_memory=True, use_zip64=True) as book:
        sheet = book.workbook.add_worksheet("corehours")
        bold = book.workbook.add_format({"bold": True, "bottom": 1})
        patterns = {"day": "yyyy-mm-dd", "local": "yyyy-mm-dd hh:mm:ss", "utc": 'yyyy-mm-dd hh:mm:ss "UTC"'}
        styles = {name: book.workbook.add_format({"num_format": form}) for name, form in patterns.items()}
        for column, field in enumerate(schema):
            sheet.set_column(
                column, column, max(len(field.name) + 4, 23 if pa.types.is_timestamp(field.type) else 12)
            )
            put_text(sheet, 0, column, field.name, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, rows, len(schema) - 1)
        records = (zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in kept)
        for row, values in enumerate((values for some in records for values in some), 1):
            for column, value in enumerate(values):
                if value is not None:
                    _put(sheet, row, column, value, styles)
    return rows


def _put(sheet: Any, row: int, column: int, value: Any, styles: dict[str, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    # Excel keeps 15 digits, so a longer whole number stays exact only as text.
    elif (isinstance(value, int) and abs(value) < 1e15) or (
        isinstance(value, float | Decimal) and math.isfinite(value)
    ):
        sheet.write_number(row, column, float(value))
    elif isinstance(value, datetime) and value.tzinfo:
        sheet.write_datetime(row, column, value.astimezone(UTC).replace(tzinfo=None), styles["utc"])
    elif isinstance(value, date):
        sheet.write_datetime(row, column, value, styles["local" if isinstance(value, datetime) else "day"])
    elif len(text := json_text(value) or "") > _EXCEL_CHARACTERS:
        raise CorehoursError(f"row {row:,} has a text too long for Excel's cells; write .csv or .parquet")
    else:
        put_text(sheet, row, column, text)
