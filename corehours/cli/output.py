"""Results go to standard output, and everything else to standard error."""

import csv
import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from itertools import chain, islice
from typing import Any, TextIO

from corehours.cli.display import clear_display, message_stream
from corehours.core.cells import csv_value, display_column, json_value, printable

_TERMINAL_ROWS = 1000


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def say(message: str) -> None:
    _write(message, message_stream())


def print_text(text: str) -> None:
    """Prints a result that is prose, wrapped to fit a terminal."""
    clear_display()
    _write(text, sys.stdout)


def print_exactly(text: str) -> None:
    """Prints a result unchanged, such as a file's content or a path."""
    clear_display()
    sys.stdout.write(text)


def _write(text: str, stream: TextIO) -> None:
    lines = list(map(printable, text.split("\n")))
    if stream.isatty():
        from corehours.cli.terminal import wrap

        lines = [part for line in lines for part in wrap(line, shutil.get_terminal_size().columns)]
    print("\n".join(lines), file=stream)


def print_table(table: Any, output: Format, spare: Sequence[str] = ()) -> None:
    """Prints an Arrow table."""
    batches = table.to_batches(10_000)
    rows = (zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in batches)
    print_rows(table.schema.names, chain.from_iterable(rows), output, spare)


def print_records(
    columns: Sequence[str], records: Iterable[Mapping[str, Any]], output: Format, spare: Sequence[str] = ()
) -> None:
    print_rows(columns, ([record.get(name) for name in columns] for record in records), output, spare)


def print_rows(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], output: Format, spare: Sequence[str] = ()
) -> None:
    """`spare` names the columns that a narrow terminal can do without, the least useful first."""
    # The rows may be computed lazily, so get the first before the progress bars are removed.
    rows = iter(rows)
    rows = chain(list(islice(rows, 1)), rows)
    clear_display()
    if output == Format.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(csv_value, columns))
        writer.writerows(map(csv_value, row) for row in rows)
    elif output == Format.json:
        sys.stdout.write("[")
        for number, row in enumerate(rows):
            record = dict(zip(columns, map(json_value, row), strict=True))
            sys.stdout.write(("," if number else "") + "\n  " + json.dumps(record, ensure_ascii=False))
        sys.stdout.write("\n]\n")
    elif sys.stdout.isatty():
        _print_for_terminal(columns, rows, spare)
    else:
        _print_plain(columns, list(rows))


def _by_column(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[tuple[str, list[str], bool]]:
    """Gives each column's heading and cells as text, and whether it holds numbers."""
    values = ([row[index] for row in rows] for index in range(len(columns)))
    return [
        (printable(name), display_column(name, own), any(type(v) in (int, float, Decimal) for v in own))
        for name, own in zip(columns, values, strict=True)
    ]


def _print_plain(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    padded = []
    for name, cells, is_number in _by_column(columns, rows):
        width = max(map(len, [name, *cells]))
        padded.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in (name, *cells)])
    for row in zip(*padded, strict=True):
        print("  ".join(row).rstrip())


def _print_for_terminal(columns: Sequence[str], rows: Iterator[Sequence[Any]], spare: Sequence[str]) -> None:
    from corehours.cli.terminal import Column, fit

    shown = [list(map(_readable, row)) for row in islice(rows, _TERMINAL_ROWS)]
    table = [Column(*column) for column in _by_column(columns, shown)]
    lines, left_out = fit(table, shutil.get_terminal_size().columns, spare)
    sys.stdout.writelines(f"{line}\n" for line in lines)
    if left_out:
        say(f"No room for {', '.join(left_out)}; widen the terminal, or use `| less -S`.")
    if next(rows, None) is not None:
        say(f"Only the first {_TERMINAL_ROWS:,} rows are shown; --format csv gives all.")


def _readable(value: Any) -> Any:
    """Formats a time with spaces in it, so that a narrow column can wrap it."""
    if not isinstance(value, datetime):
        return value
    return f"{value.replace(tzinfo=None).isoformat(' ')} {value.tzname() or ''}".rstrip()
