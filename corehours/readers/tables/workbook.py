"""Turns the sheets of an Excel workbook that hold a contract's table into CSV text."""

import csv
import io
import math
import re
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from typing import Any, NamedTuple

from corehours.core.errors import InputError, limit_error
from corehours.core.settings.reading import Limits
from corehours.readers.tables.currencies import is_money, sign_in
from corehours.readers.tables.header import MOST_TITLE_LINES, Header
from corehours.schemas import Contract, Field

_MOST_ROWS = 2**20  # Excel's own limit
# openpyxl keeps these parts in memory. Each may be so many times as large as max_line_bytes.
_PARTS_IN_MEMORY = {"xl/sharedStrings.xml": 16, "xl/styles.xml": 1, "xl/workbook.xml": 1}
_HIGHEST_COMPRESSION_RATIO = 100
# In these columns of text, a number means what its format shows, such as 0077 or 60%.
_AS_SHOWN = ("fund_code", "percent")
_WORDS_OF_JOBS = ("(?i)start|submit|creat|beg[ai]n", "(?i)end|finish|stop|run|elaps|durat|delet|complet|wall")


class _Table(NamedTuple):
    sheet: Any
    header_row: int
    header: Header


def workbook_as_csv(
    blocks: Iterable[bytes], limits: Limits, contract: Contract, later_sheets: list[str] | None = None
) -> Iterator[bytes]:
    """Any other zip file, and a workbook without that table, give one line that no reader accepts.

    If `later_sheets` is given, only the first sheet with the table is read, and the others are named there.
    """
    import openpyxl

    # It warns of the styles and extensions that it leaves out, which do not matter for reading values.
    warnings.filterwarnings("ignore", module="openpyxl")
    tables: list[_Table] = []
    # A zip file's index is at its end, so it cannot be streamed.
    with tempfile.SpooledTemporaryFile(16 * 2**20) as file:
        for block in blocks:
            file.write(block)
        file.seek(0)
        is_workbook = b"xl/" in file.read(2**16)
        try:
            with zipfile.ZipFile(file) as archive:
                is_workbook = "xl/workbook.xml" in archive.namelist()
            if is_workbook:
                _check_sizes(archive.infolist(), limits)
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
                tables = _tables(book, contract, later_sheets)
            for table in tables:
                yield from _as_csv(table, with_titles=table is tables[0])
        except InputError:
            raise
        # openpyxl raises a dozen kinds of error for a damaged file, and does not document them.
        except Exception as error:
            if is_workbook:
                raise InputError(f"the workbook is damaged or cut short ({error}); save it again") from None
    if not tables:
        yield b"a zip file or workbook without a job table\n"


def _check_sizes(parts: list[zipfile.ZipInfo], limits: Limits) -> None:
    """zipfile never unpacks more of a part than its stated size, so the stated sizes can be trusted."""
    if sum(part.file_size for part in parts) > limits.max_file_gb * 2**30:
        raise limit_error(f"the workbook unpacks to more than {limits.max_file_gb:g} GiB", "max_file_gb")
    for part in parts:
        most = _PARTS_IN_MEMORY.get(part.filename, math.inf)
        # The length of a row is not known before it is read, but real sheets never compress this well.
        if (
            part.file_size > _HIGHEST_COMPRESSION_RATIO * part.compress_size
            and "/media/" not in part.filename
        ):
            most = 1
        if part.file_size > most * limits.max_line_bytes:
            cause = f"the workbook's part {part.filename} unpacks to {part.file_size:,} bytes"
            raise limit_error(cause, "max_line_bytes")


def _rows(sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    # Some programs state a sheet's size wrongly, and openpyxl would stop there.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_ROWS:
            raise InputError(
                f"the sheet {sheet.title!r} has more rows than a workbook can hold; save it as CSV"
            )
        yield number, row


def _tables(book: Any, contract: Contract, later_sheets: list[str] | None) -> list[_Table]:
    """The sheets with the contract's header. Hidden ones count only if there is no other."""
    tables, others, unlikely = [], dict[str, _Table](), list[_Table]()
    for sheet in book.worksheets:
        for number, row in islice(_rows(sheet), MOST_TITLE_LINES):
            titles = tuple(" ".join(_text(cell.value).split()) for cell in row)
            if (header := Header(contract, ",", titles)).is_of_contract():
                tables.append(_Table(sheet, number, header))
                break
            # A column mapping can make a table of jobs out of any sheet.
            if contract.name == "job_csv" and sum(map(bool, titles)) > 3 and sheet.sheet_state == "visible":
                unlikely.append(_Table(sheet, number, header))
                if all(re.search(words, " ".join(titles)) for words in _WORDS_OF_JOBS):
                    others.setdefault(sheet.title, unlikely[-1])
    if not tables:
        return list(others.values()) or unlikely[:1]
    tables = [table for table in tables if table.sheet.sheet_state == "visible"] or tables
    if later_sheets is not None:
        later_sheets += [table.sheet.title for table in tables[1:]]
        tables = tables[:1]
    # The reader of jobs checks the header too, and knows whether a mapping gives what it lacks.
    if len(tables) > 1 or contract.name != "job_csv":
        for table in tables:
            try:
                table.header.check(table.header_row)
            except InputError as error:
                remedy = "; hide the sheet if it is not to be read" if len(tables) > 1 else ""
                raise InputError(
                    f"in the sheet {table.sheet.title!r} {error.cause}{remedy}", error.line
                ) from None
    return tables


def _as_csv(table: _Table, with_titles: bool) -> Iterator[bytes]:
    header = table.header
    fields = {at: header.contract.field(name) for name, at in header.positions.items()}
    for number, row in _rows(table.sheet):
        cells = [_cell_text(cell, fields.get(at)) for at, cell in enumerate(row)]
        cells, text = cells + [""] * (header.width - len(row)), io.StringIO()
        if number == table.header_row:
            cells = list(header.titles)
        if number >= table.header_row or with_titles:
            csv.writer(text, lineterminator="\n").writerow(cells if any(cells) else ())
            yield text.getvalue().encode(errors="replace")


def _cell_text(cell: Any, field: Field | None) -> str:
    """The cell's value, with what its format adds to the meaning."""
    value, text = cell.value, _text(cell.value)
    if field and field.name in _AS_SHOWN and type(value) in (int, float):
        return _as_shown(value, cell.number_format) or text
    if field is None or field.type == "string":
        return text
    # The number 1.234 is written as 1.2340, so that its point cannot be taken to group thousands.
    if isinstance(value, float) and text[-4:-3] == ".":
        text += "0"
    if is_money(field) and isinstance(value, int | float):
        # In [$€-407], the dollar sign is only syntax, and the number names a language.
        sign = sign_in(re.sub(r"\[\$([^-\]]*)[^\]]*\]", r" \1 ", cell.number_format).replace("\\", ""))
        return f"{text} {sign}" if sign else text
    if field.type == "date" and isinstance(value, datetime) and value.day == 1:
        # Excel stores a typed month as its first day, and shows it without the day.
        shown = re.sub(r'\[[^\]]*\]|"[^"]*"', "", cell.number_format.lower())
        return f"{value:%Y-%m}" if "m" in shown and "d" not in shown else text
    return text


def _as_shown(value: float, number_format: str) -> str | None:
    """Knows the formats of percentages, and those that add zeros or separators. It never rounds."""
    if number_format.endswith("%"):
        return f"{value * 100:.12g}%"
    pattern = re.sub(r'["\\]', "", number_format)
    if places := re.fullmatch(r"(0+)\.(0+)", pattern):
        text = f"{value:0{len(pattern)}.{len(places[2])}f}"
        return text if float(text) == value else None
    if not re.fullmatch(r"0[0 /-]*", pattern) or value < 0 or value != int(value):
        return None
    digits = list(str(int(value)).zfill(pattern.count("0")))
    shown = [digits.pop() if mark == "0" else mark for mark in reversed(pattern)]
    return "".join([*digits, *reversed(shown)])


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        # The file format writes a control character as _x000D_, and openpyxl does not undo that.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.year < 1904:
        from openpyxl.utils.datetime import to_excel

        # This is a duration of a day or more, in a cell that is formatted as a time of day.
        value = timedelta(seconds=round(to_excel(value) * 86400, 3))
    return value.isoformat() if isinstance(value, datetime | time) else str(value)
