"""The tables of an Excel workbook as CSV text. Any other zip file gives one line that no reader takes."""

import csv
import io
import re
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, time, timedelta
from itertools import islice
from typing import IO, Any, NamedTuple

from corehours.core.errors import InputError, limit_error
from corehours.core.settings.reading import Limits
from corehours.readers.tables.header import CONTRACT, MOST_TITLE_LINES, Header, names_jobs

_NO_JOB_TABLE = b"a zip file or workbook without a job table\n"
_MOST_ROWS = 2**20  # Excel's own limit
_ROWS_A_BLOCK = 500
# A workbook keeps all its text in one list, which is held in memory. It may be this many longest lines.
_TEXT_LIST_LINES = 16


class _Table(NamedTuple):
    sheet: Any
    header_row: int
    header: Header


def workbook_as_csv(blocks: Iterable[bytes], limits: Limits) -> Iterator[bytes]:
    return _converted(blocks, limits, _jobs_as_csv)


def first_sheet_as_csv(blocks: Iterable[bytes], limits: Limits) -> Iterator[bytes]:
    return _converted(blocks, limits, _first_sheet)


def _converted(
    blocks: Iterable[bytes], limits: Limits, convert: Callable[[Any], Iterable[bytes]]
) -> Iterator[bytes]:
    is_empty = True
    # A zip file's index is at its end.
    with tempfile.SpooledTemporaryFile(16 * 2**20) as file:
        for block in blocks:
            file.write(block)
        file.seek(0)
        seems_a_workbook = b"xl/" in file.read(2**16)
        try:
            with _BoundedZip(file, limits) as archive:
                seems_a_workbook = "xl/workbook.xml" in archive.namelist()
                for block in convert(_open_book(file, archive)) if seems_a_workbook else ():
                    is_empty = False
                    yield block
        except InputError:
            raise
        # What openpyxl raises for a damaged part is not documented, and is of a dozen kinds.
        except Exception as error:
            if seems_a_workbook:
                raise InputError(f"the workbook is damaged or cut short ({error}); save it again") from None
        if is_empty:
            yield _NO_JOB_TABLE


class _BoundedPart(io.RawIOBase):
    """Stops a part before openpyxl holds more of it than the limits allow."""

    def __init__(self, part: IO[bytes], name: str, longest: int) -> None:
        self._part, self._name, self._longest = part, name, longest
        self._in_row = self._held = 0

    def read(self, size: int = -1) -> bytes:
        data = self._part.read(size if size >= 0 else self._longest + 1)
        # Only sheets and the list of texts are read in pieces, and only a sheet's rows are then let go.
        ends_row = size >= 0 and b"row>" in data
        ends_text = size >= 0 and b"si>" in data
        self._held = 0 if ends_row and "sheets/" in self._name else self._held + len(data)
        self._in_row = 0 if ends_row or ends_text else self._in_row + len(data)
        if self._in_row > self._longest or self._held > _TEXT_LIST_LINES * self._longest:
            raise limit_error(
                f"the workbook's part {self._name} holds too much in one piece", "max_line_bytes"
            )
        return data

    def close(self) -> None:
        self._part.close()
        super().close()


class _BoundedZip(zipfile.ZipFile):
    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        super().__init__(file)
        self.limits = limits

    def open(self, name: Any, *arguments: Any, **options: Any) -> Any:
        return _BoundedPart(super().open(name, *arguments, **options), str(name), self.limits.max_line_bytes)


def _open_book(file: IO[bytes], archive: _BoundedZip) -> Any:
    from openpyxl.reader.excel import ExcelReader

    # zipfile never gives more of a part than its stated size.
    if sum(part.file_size for part in archive.infolist()) > archive.limits.max_file_gb * 2**30:
        raise limit_error(
            f"the workbook unpacks to more than {archive.limits.max_file_gb:g} GiB", "max_file_gb"
        )
    reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
    reader.archive = archive
    with warnings.catch_warnings(action="ignore"):
        reader.read()
    return reader.wb


def _rows(sheet: Any) -> Iterator[list[tuple[Any, ...]]]:
    # Some programs state a sheet's size wrongly, and openpyxl would stop there.
    sheet.reset_dimensions()
    rows, count = sheet.iter_rows(values_only=True), 0
    while count <= _MOST_ROWS:
        with warnings.catch_warnings(action="ignore"):
            block = list(islice(rows, _ROWS_A_BLOCK if count else MOST_TITLE_LINES))
        if not block:
            return
        count += len(block)
        yield block
    raise InputError(f"the sheet {sheet.title!r} has more rows than a workbook can hold")


def _first_sheet(book: Any) -> Iterator[bytes]:
    sheet = next(sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    rows, text = [list(map(_text, row)) for block in _rows(sheet) for row in block], io.StringIO()
    width = max(map(len, rows), default=0)
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    yield text.getvalue().encode(errors="replace")


def _jobs_as_csv(book: Any) -> Iterator[bytes]:
    for number, table in enumerate(_job_tables(book)):
        yield from _as_csv(table, with_titles=number == 0)


def _job_tables(book: Any) -> list[_Table]:
    """Every sheet with a job header, such as one a month. Hidden ones count only if there is no other."""
    tables = []
    for sheet in book.worksheets:
        for number, row in enumerate(next(_rows(sheet), []), 1):
            titles = tuple(" ".join(_text(cell).split()) for cell in row)
            if names_jobs(titles):
                tables.append(_Table(sheet, number, Header(",", titles)))
                break
    tables = [table for table in tables if table.sheet.sheet_state == "visible"] or tables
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
    header, number = table.header, 0
    numeric = [at for name, at in header.positions.items() if CONTRACT.field(name).type != "string"]
    for block in _rows(table.sheet):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        for row in block:
            number += 1
            cells = [*map(_text, row), *[""] * (header.width - len(row))]
            for at in numeric:
                # A typed 1.234 is not open to doubt, and as 1.2340 it does not look so.
                if cells[at][-4:-3] == "." and isinstance(row[at], float):
                    cells[at] += "0"
            if number == table.header_row:
                writer.writerow(header.titles)
            elif number > table.header_row or with_titles:
                writer.writerow(cells if any(cells) else ())
        yield text.getvalue().encode(errors="replace")


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        # The file format spells control characters so, and openpyxl leaves them.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.year < 1904:
        from openpyxl.utils.datetime import to_excel

        # A day or more, in a cell formatted as a time of day.
        value = timedelta(seconds=round(to_excel(value) * 86400, 3))
    return value.isoformat() if isinstance(value, datetime | time) else str(value)
