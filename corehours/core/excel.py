"""Helpers for writing Excel workbooks with XlsxWriter."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from corehours.core.files import output_file


class Formula(NamedTuple):
    """A formula and its result, which programs that do not calculate formulas show."""

    text: str
    value: float


class Book:
    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook
        self.bold = workbook.add_format({"bold": True})
        self.heading = workbook.add_format({"bold": True, "bottom": 1, "text_wrap": True, "valign": "bottom"})
        self.right_heading = workbook.add_format(
            {"bold": True, "bottom": 1, "text_wrap": True, "align": "right"}
        )
        self.right_text = workbook.add_format({"text_wrap": True, "align": "right"})
        self.number = workbook.add_format({"num_format": "#,##0.00"})
        self.whole = workbook.add_format({"num_format": "#,##0"})
        self.rate = workbook.add_format({"num_format": "0.00000"})
        self.share = workbook.add_format({"num_format": "0.0%"})
        self.entry = workbook.add_format({"bg_color": "#FFF2CC", "border": 1})

    def sheet(
        self, name: str, first_width: float = 20, width: float = 14, style: Any = None, columns: int = 60
    ) -> Any:
        sheet = self.workbook.add_worksheet(name)
        sheet.set_column(0, 0, first_width)
        sheet.set_column(1, columns, width, style or self.number)
        return sheet

    def chart(
        self,
        kind: str,
        title: str,
        x: str,
        y: str,
        series: Iterable[dict[str, Any]],
        subtype: str | None = None,
    ) -> Any:
        chart = self.workbook.add_chart({"type": kind} | ({"subtype": subtype} if subtype else {}))
        for entry in series:
            chart.add_series(entry)
        chart.set_title({"name": title, "name_font": {"size": 13}})
        chart.set_x_axis({"name": x})
        chart.set_y_axis({"name": y, "num_format": "#,##0"})
        chart.set_size({"width": 900, "height": 380})
        return chart


@contextmanager
def new_book(path: Path, **options: bool) -> Iterator[Book]:
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    with output_file(path, ".xlsx") as file:
        workbook = xlsxwriter.Workbook(file, options)
        yield Book(workbook)
        try:
            workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None


def put_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and write it unescaped.
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *filter(None, [style]))
    else:
        sheet.write_string(row, column, text, style)


def put_row(sheet: Any, row: int, values: Sequence[Any], style: Any = None, first_column: int = 0) -> None:
    """Text is always written as text. None and NaN leave the cell empty."""
    for column, value in enumerate(values, first_column):
        if isinstance(value, Formula):
            sheet.write_formula(row, column, value.text, style, float(value.value))
        elif isinstance(value, int | float):
            if math.isfinite(value):
                sheet.write_number(row, column, value, style)
        elif value is not None:
            put_text(sheet, row, column, str(value), style)


def series_of(sheet: Any, column: int, first_row: int, last_row: int, labels: int = 0) -> dict[str, Any]:
    """Describes a column as a chart series, which takes its name from the cell above it."""
    return {
        "name": [sheet.name, first_row - 1, column],
        "categories": [sheet.name, first_row, labels, last_row, labels],
        "values": [sheet.name, first_row, column, last_row, column],
    }
