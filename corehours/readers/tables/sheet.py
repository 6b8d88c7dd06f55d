"""A table with a header, and its numbers."""

import csv
import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from corehours.core.errors import InputError
from corehours.readers.tables.text import read_text

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 50


def column_name(cell: str) -> str:
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


@dataclass(frozen=True)
class Sheet:
    above_header: list[str]
    header_line: int
    # As written, and as `column_name` spells them.
    titles: list[str]
    columns: list[str]
    # Each with its line number. A row that ends early lacks the last columns.
    rows: list[tuple[int, dict[str, str]]]
    delimiter: str
    # The rows that were left out for a stray delimiter or quote.
    problems: list[InputError]

    @cached_property
    def decimal_marks(self) -> set[str]:
        cells = (cell for _, row in self.rows for cell in row.values())
        return {found[1] for cell in cells if (found := re.fullmatch(r"\d+([.,])\d+", cell))}

    def require(self, *names: str) -> None:
        if missing := [name for name in names if name not in self.columns]:
            raise InputError(f"the header has no column {', '.join(missing)}", self.header_line)

    def number(self, text: str, column: str, line: int) -> float | None:
        """Not negative. None if the cell is empty."""
        if text.lower() in ("", "na", "n/a", "#n/a", "nan", "null", "none", "-"):
            return None
        digits = text.strip("$€£").replace(" ", "")
        if len(self.decimal_marks) > 1 and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            cause = (
                f"{column} is {text!r} in a file with both marks in its numbers; leave out thousands marks"
            )
            raise InputError(cause, line)
        if self.delimiter == ";" and re.fullmatch(r"-?\d+,\d+", digits):
            digits = digits.replace(",", ".")
        elif re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", digits):
            digits = digits.replace(",", "")
        try:
            value = float(digits)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{column} is {text!r}; write a plain number, such as 1024 or 0.25", line)
        if value < 0:
            raise InputError(f"{column} is negative: {text}", line)
        return value


def read_sheet(
    path: Path, is_header: Callable[[list[str]], bool], no_header: str, used: Collection[str] | None = None
) -> Sheet:
    """`used` names the columns that are read, if not all: others may repeat. A bad row costs no other."""
    lines = read_text(path).split("\n")
    top, delimiter, titles = _find_header(lines, is_header, no_header)
    columns = list(map(column_name, titles))
    for name in columns:
        if name and columns.count(name) > 1 and (used is None or name in used):
            raise InputError(f"the header has the column {name} twice", top + 1)
    rows, problems = [], []
    for line, cells in _rows(lines, top + 1, delimiter):
        if cells is None:
            problems.append(InputError("a quote is not closed, or text follows it", line))
        elif not any(cells) or cells[0].startswith("#") or list(map(column_name, cells)) == columns:
            continue
        elif any(cells[len(columns) :]):
            cause = f"the row has {len(cells)} cells, but the header has {len(columns)}"
            problems.append(InputError(f"{cause}; put text with {delimiter!r} in quotes", line))
        else:
            rows.append((line, dict(zip(columns, cells, strict=False))))
    return Sheet(lines[:top], top + 1, titles, columns, rows, delimiter, problems)


def read_whole_sheet(path: Path, key_column: str) -> Sheet:
    """For tables of figures, which are wrong if a row is missing. A row of totals is left out."""
    sheet = read_sheet(path, lambda columns: key_column in columns, f"the header has no column {key_column}")
    rows = [(line, cells) for line, cells in sheet.rows if cells[sheet.columns[0]].lower() != "total"]
    named = list(filter(None, sheet.columns))
    problems = sheet.problems + [
        InputError(f"the row has {len(cells)} cells, but the header has {len(named)}", line)
        for line, cells in rows
        if named[-1] not in cells
    ]
    if problems:
        raise in_order(problems)[0]
    return replace(sheet, rows=rows)


def in_order(problems: list[InputError]) -> list[InputError]:
    return sorted(problems, key=lambda problem: problem.line or 0)


def _rows(lines: list[str], done: int, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """None for a line whose quotes are wrong. The next starts afresh, so an open quote swallows nothing."""
    blanks_after_quote = re.compile(f'(?<=") +(?=[{delimiter}]|$)')

    def row(tidy: Callable[[str], str]) -> tuple[list[str], int] | None:
        rest = (tidy(lines[index]) + "\n" for index in range(done, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            return [cell.strip() for cell in next(reader)], reader.line_num
        except csv.Error:
            return None

    while done < len(lines):
        cells, count = row(str) or row(partial(blanks_after_quote.sub, "")) or (None, 1)
        yield done + 1, cells
        done += count


def _find_header(
    lines: list[str], is_header: Callable[[list[str]], bool], no_header: str
) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
        delimiter = max(_DELIMITERS, key=line.count)
        titles = next(_rows([line], 0, delimiter))[1] or line.split(delimiter)
        if is_header(list(map(column_name, titles))):
            return index, delimiter, titles
    if not any(line.strip() for line in lines):
        raise InputError(f"the file is empty: {no_header}", 1)
    first = next((n for n, line in enumerate(lines, 1) if line.strip() and not line.startswith("#")), 1)
    raise InputError(no_header, first)
