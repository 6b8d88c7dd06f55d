"""Reads a small table, such as the organisation or a price table, in one piece."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct
from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from corehours.readers.base import Chunk
from corehours.readers.tables.conventions import Conventions
from corehours.readers.tables.currencies import is_money, may_mean, sign_in, split_amount
from corehours.readers.tables.dates import read_days, read_instants
from corehours.readers.tables.header import Header, column_key, find_header, required_columns, split_cells
from corehours.readers.tables.rows import Rows, Splitter
from corehours.readers.tables.values import EXPECTED, NULL_MARKS, NULL_WORDS, read_quantities
from corehours.readers.tables.workbook import workbook_as_csv
from corehours.readers.text import read_text
from corehours.schemas import Contract, Field

Item = TypeVar("Item")
# What people write for the end of a period that has not ended.
_OPEN_ENDS = ("now", "present", "open", "ongoing")
_FULL_WIDTH_DIGITS = str.maketrans("０１２３４５６７８９．，－／：", "0123456789.,-/:")


class Row(NamedTuple):
    line: int
    # Both have all of the contract's columns. A cell with no value is None in `values`.
    values: dict[str, Any]
    texts: dict[str, str]

    def days(self) -> tuple[date, date]:
        """The first day of `from`, and the day after `to`. An empty cell leaves that end open."""
        start = self.values["from"].first if self.values["from"] else date.min
        end = self.values["to"].end if self.values["to"] else date.max
        if start >= end:
            raise ValueError(
                f"from ({self.texts['from']}) is after to ({self.texts['to']}); correct one of the dates"
            )
        return start, end


@dataclass(frozen=True)
class TypedTable:
    above_header: list[str]
    header_line: int
    header: Header
    rows: list[Row]
    # Why each of the other rows was left out.
    problems: list[InputError]
    # What the file holds that was not read.
    warnings: list[InputError]
    # The currency signs and codes in the good rows, each with the first line that has it.
    signs: dict[str, int]

    def converted(self, convert: Callable[[Row], Item]) -> tuple[list[Item], list[InputError]]:
        """Converts each row. Those for which `convert` raises ValueError join the problems."""
        items, problems = [], list(self.problems)
        for row in self.rows:
            try:
                items.append(convert(row))
            except ValueError as error:
                problems.append(InputError(str(error), row.line))
        return items, sorted(problems, key=lambda problem: problem.line or 0)


def read_table(
    path: Path,
    contract: Contract,
    strict: bool = False,
    others: Field | None = None,
    timezone: str = "UTC",
    currency: str | None = None,
    titles: Sequence[str] = (),
) -> TypedTable:
    """Raises InputError if the file has no usable header. A bad row is left out and listed in `problems`.

    `strict` is for tables of figures, which are wrong if a row is missing: any bad or short row refuses the
    file, and a row of totals is skipped. Columns that the contract lacks are read like `others`, if given.
    A row with money in another currency than `currency` is bad. Without one, the caller must heed `signs`.
    With `titles`, a file that has no header has these columns.
    """
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError("corehours cannot read this kind of workbook; save it as .xlsx or CSV")
    limits, later_sheets = Limits(), list[str]()
    text = read_text(
        path, partial(workbook_as_csv, limits=limits, contract=contract, later_sheets=later_sheets)
    )
    lines = text.replace("\xa0", " ").split("\n")
    header_line, header = find_header(contract, lines) or _assumed_header(contract, lines, titles)
    if others:
        more = (replace(others, name=title) for title in header.ignored_titles() if column_key(title))
        header = replace(header, contract=replace(contract, fields=(*contract.fields, *more)))
    header.check(header_line)
    body = Chunk("\n".join([*lines[header_line:], ""]).encode(), header_line + 1, is_last=True)
    splitter = Splitter(body, header, limits.max_fields, strict)
    faults, rows = {line: reason for line, reason, _ in splitter.batch.rejected}, []
    if found := list(splitter.rows()):
        rows = _typed_rows(found[0], Conventions(header.delimiter, text, lambda: found), timezone, faults)
    signs: dict[str, int] = {}
    for row in rows:
        for name, sign in _signs(row, header):
            if currency and not may_mean(sign, currency):
                faults.setdefault(row.line, f"{name} is in {sign}, but it must be in {currency}")
            else:
                signs.setdefault(sign, row.line)
    rows = [row for row in rows if row.line not in faults]
    problems = [InputError(faults[line], line) for line in sorted(faults)]
    if strict and problems:
        raise problems[0]
    # One line for all of them, so that a wide file does not crowd out the run's other warnings.
    unread = [InputError(ignored, header_line)] if (ignored := _ignored(header, splitter.untitled)) else []
    if later_sheets:
        names = ", ".join(map(repr, dict.fromkeys(later_sheets)))
        unread.append(InputError(f"only the first sheet with the table is read; move or hide {names}"))
    return TypedTable(lines[: max(header_line - 1, 0)], header_line, header, rows, problems, unread, signs)


def _ignored(header: Header, untitled: set[int]) -> str:
    hints = {title: header.meant_by(title) for title in header.ignored_titles()}
    plain = [title for title, meant in hints.items() if not meant]
    plain += [f"number {at + 1} (which has no title)" for at in sorted(untitled)]
    causes = [
        f"the column {title} is ignored; did you mean {meant}?" for title, meant in hints.items() if meant
    ]
    if plain:
        listed = f"column {plain[0]} is" if len(plain) == 1 else f"columns {', '.join(plain)} are"
        causes.append(f"the {listed} ignored; docs/reference/tables.md lists those that are read")
    return " Also, ".join(causes)


def _signs(row: Row, header: Header) -> Iterator[tuple[str, str]]:
    """Each amount's column with its signs: in the cell, in the column's title, and in a column `currency`."""
    for name, at in header.positions.items():
        if is_money(header.contract.field(name)) and row.values[name] is not None:
            own = split_amount(row.texts[name].translate(_FULL_WIDTH_DIGITS))[1]
            # A title that is the column's very name, such as that of an instance family, holds no sign.
            titled = None if header.titles[at] == name else sign_in(header.titles[at])
            stated = row.texts.get("currency", "")
            yield from ((name, sign) for sign in (own, titled, stated) if sign and sign not in NULL_MARKS)


def _assumed_header(contract: Contract, lines: list[str], titles: Sequence[str]) -> tuple[int, Header]:
    if not titles or not (first := next(filter(str.strip, lines), None)):
        _no_header(contract, lines)
    delimiter = max(",;\t", key=lambda mark: len(split_cells(first, mark)[0]))
    return 0, Header(contract, delimiter, tuple(titles))


def _no_header(contract: Contract, lines: list[str]) -> NoReturn:
    needed = required_columns(contract)
    example = [name for index, name in enumerate(contract.names) if index < 5 or name in needed]
    cause = f"no header was found; it must name {', '.join(needed)}, as in the line: {','.join(example)}"
    first = next((n for n, line in enumerate(lines, 1) if line.strip() and not line.startswith("#")), 1)
    raise InputError(cause if "".join(lines).strip() else f"the file is empty: {cause}", first)


def _typed_rows(found: Rows, conventions: Conventions, timezone: str, faults: dict[int, str]) -> list[Row]:
    """Adds the first fault of each bad row to `faults`, and returns the good rows."""
    contract, names = found.header.contract, found.header.contract.names
    rows = [Row(line, dict.fromkeys(names), dict.fromkeys(names, "")) for line in found.lines.tolist()]
    for name, cells in found.cells.items():
        field, texts = contract.field(name), pc.utf8_trim_whitespace(cells.fill_null(""))
        values = _values(field, texts, conventions, timezone)
        for row, text, value in zip(rows, texts.to_pylist(), values, strict=True):
            row.texts[name] = text
            try:
                row.values[name] = _checked(field, text, value)
            except ValueError as error:
                doubt = next((why for part, why in conventions.doubts.items() if part in text), None)
                faults.setdefault(row.line, f"{name} is {text!r}, which {doubt}" if doubt else str(error))
    first_lines: dict[tuple[Any, ...], int] = {}
    for row in rows:
        key = tuple(row.values[name] for name in contract.primary_key)
        if key and first_lines.setdefault(key, row.line) != row.line:
            written = ", ".join(row.texts[name] for name in contract.primary_key)
            faults.setdefault(row.line, f"{written} is repeated; it is also on line {first_lines[key]}")
    return [row for row in rows if row.line not in faults]


def _values(field: Field, texts: pa.Array, conventions: Conventions, timezone: str) -> list[Any]:
    """Python values, with None for what cannot be read."""
    if field.type == "string":
        return texts.to_pylist()
    texts = by_distinct(texts, lambda text: text.translate(_FULL_WIDTH_DIGITS), pa.string())
    if field.type == "date":
        return read_days(texts, conventions.order_for, conventions.delimiter)
    if field.type == "datetime":
        return read_instants(texts, conventions.order_for, timezone)
    convert = {"integer": int, "boolean": bool}.get(field.type, float)
    numbers = read_quantities(field, texts, conventions).tolist()
    return [None if math.isnan(number) else convert(number) for number in numbers]


def _checked(field: Field, text: str, value: Any) -> Any:
    """The value, if it meets the field's constraints. Otherwise this raises ValueError."""
    is_open_end = field.type == "date" and text.lower() in _OPEN_ENDS
    # A spreadsheet's accounting format shows no amount as "$ -".
    bare = split_amount(text)[0] if is_money(field) else text
    if not text or is_open_end or (field.type != "string" and bare.lower() in NULL_WORDS):
        if field.required:
            raise ValueError(f"{field.name} is empty")
        return None
    if field.enum:
        if text.lower() not in field.enum:
            raise ValueError(f"{field.name} is {text!r}; write one of {', '.join(field.enum)}")
        return text.lower()
    if value is None:
        raise ValueError(f"{field.name} is {text!r}; it must be {EXPECTED[field.type]}")
    if field.minimum is not None and value < field.minimum:
        below = "negative" if field.minimum == 0 else f"below {field.minimum}"
        raise ValueError(f"{field.name} is {below}: {text}")
    if field.maximum is not None and value > field.maximum:
        raise ValueError(f"{field.name} is above {field.maximum}: {text}")
    return value
