"""The whole report as an Excel workbook with charts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corehours.accounting.cost.report import views
from corehours.accounting.cost.report.study import CostStudy
from corehours.accounting.cost.report.views import View
from corehours.core.excel import Book, new_book, put_row, series_of

_BARS = 15


def write_workbook(path: Path, studies: list[CostStudy], cores: Sequence[int]) -> None:
    currency = ", ".join(dict.fromkeys(study.prices.currency for study in studies))
    with new_book(path) as book:
        summary = views.side_by_side(views.summaries(studies))
        sheet = _table(book, "Summary", summary, 26)
        for row, caution in enumerate(
            ["Every figure is an estimate.", *views.warnings(studies)], len(summary.rows) + 2
        ):
            put_row(sheet, row, [caution])
        labels, count = [row[0] for row in summary.rows], len(studies)
        series = [
            {
                "name": [sheet.name, row, 0],
                "categories": [sheet.name, 0, 1, 0, count],
                "values": [sheet.name, row, 1, row, count],
            }
            for row, label in enumerate(labels, 1)
            if label.startswith("annual_cost")
        ]
        if series:
            sheet.insert_chart(
                1, count + 2, book.chart("column", "Cost of a year", "Scenario", currency, series)
            )
        for by in ("month", "account", "user", "queue", "cluster", "family"):
            view = views.costs_side_by_side(studies, by)
            sheet = _table(book, f"By {by}", view)
            last = len(view.rows) if by == "month" else min(len(view.rows), _BARS)
            series = [series_of(sheet, column, 1, last) for column in range(1, count + 1)]
            sheet.insert_chart(
                1, count + 2, book.chart("column", f"Cost by {by}", by.title(), currency, series)
            )
        _table(book, "Unpriced", views.breakdown(studies, ["status"]))
        _table(book, "Commitments", views.commitments(studies))
        _own_machines(book, views.own_machines(studies, cores), currency)
        _table(book, "Idle reservations", views.reservations(studies))
        _table(book, "Peaks", views.peaks(studies))
        _table(book, "Assumptions", views.assumed(studies), 24)


def _table(book: Book, name: str, view: View, width: int = 18) -> Any:
    sheet = book.sheet(name, 30, width)
    sheet.freeze_panes(1, 1)
    for column, title in enumerate(view.columns):
        cells = [row[column] for row in view.rows]
        has_numbers = any(isinstance(cell, int | float) for cell in cells)
        put_row(sheet, 0, [title], book.right_heading if has_numbers else book.heading, column)
        for row, cell in enumerate(cells, 1):
            style = book.right_text if has_numbers else None
            if title.endswith(("coverage", "utilization")):
                style = book.share
            elif isinstance(cell, float):
                style = book.rate if 0 < cell < 1 else book.number
            elif isinstance(cell, int):
                style = book.whole
            put_row(sheet, row, [cell], style, column)
    return sheet


def _own_machines(book: Book, view: View, currency: str) -> None:
    if not view.rows:
        return
    sheet, names = _table(book, "Own machines", view), [row[0] for row in view.rows]
    cores, cost = view.columns.index("cores"), view.columns.index("annual_cost")
    series = []
    for name in dict.fromkeys(names):
        first = names.index(name) + 1
        series.append(
            series_of(sheet, cost, first, first + names.count(name) - 1, cores)
            | {"name": [sheet.name, first, 0]}
        )
    chart = book.chart(
        "scatter", "Cost of a year by cores kept", "Cores kept", currency, series, "straight_with_markers"
    )
    sheet.insert_chart(len(names) + 2, 0, chart)
