"""Checks one input file, a job CSV or a scheduler's own, by reading it as a run would."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import InputError
from corehours.core.periods import parse_zone
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.base import Reader
from corehours.readers.csv import CONTRACT
from corehours.readers.csv.reader import JobCsvReader
from corehours.readers.driver import UNFINISHED_LINE, UNFINISHED_WARNING, file_source
from corehours.readers.registry import failure_notes, recognise
from corehours.readers.tables.header import required_columns
from corehours.readers.unsupported import is_mistaken_for_input, why_unknown

_NOT_SHOWN = ("source_line", "time_is_ambiguous", "eligible_time", "scheduler_state")
_LISTED = 5
_VALUE = re.compile(r"""'[^']*'|"[^"]*"|[^\s,;]*\d[^\s,;]*""")


class RowProblem(NamedTuple):
    line: int
    level: str
    # A warning is reported once: `rows` counts the rows that it applies to, and `line` is the first of them.
    rows: int
    message: str
    text: str | None


class CheckResult(NamedTuple):
    rows: int
    valid_rows: int
    problems: list[RowProblem]
    # The good rows, as job records.
    records: pa.Table
    format: str
    # How many records each named rule left out. They are neither valid nor rejected.
    skipped: dict[str, int]


def check_file(path: Path, timezone: str, settings: ReadingSettings) -> CheckResult:
    """Raises InputError if the file as a whole is refused."""
    parse_zone(timezone)
    reader_of(path, settings)
    reading = read_file(path, timezone, settings)
    batch = reading.batch
    problems = [RowProblem(line, "error", 1, reason, text) for line, reason, text in batch.rejected]
    for message, (count, line) in batch.warnings.items():
        # In a log, the rest of the line may still be written. A file that is being checked must be complete.
        if message == UNFINISHED_WARNING:
            problems.append(RowProblem(line, "error", 1, "the last row is cut short", None))
        else:
            problems.append(RowProblem(line, "warning", count, message, None))
    problems.sort(key=lambda problem: problem[:4])
    skipped = {rule: count for rule, count in sorted(batch.skipped.items()) if rule != UNFINISHED_LINE}
    return CheckResult(batch.records, batch.kept, problems, reading.table(), reading.reader.format, skipped)


def folded(problems: list[RowProblem]) -> list[RowProblem]:
    """Keeps the first few errors that differ only in their values. The next one counts all the rest."""
    kinds = [_VALUE.sub("", one.message) if one.level == "error" else None for one in problems]
    totals, seen, kept = Counter(kinds), Counter[str | None](), []
    for problem, kind in zip(problems, kinds, strict=True):
        seen[kind] += 1
        if kind is None or seen[kind] <= _LISTED:
            kept.append(problem)
        elif seen[kind] == _LISTED + 1:
            kept.append(problem._replace(rows=totals[kind] - _LISTED))
    return kept


def first_rows(records: pa.Table, count: int, timezone: str) -> pa.Table:
    """With the required columns and all others that hold something, and with times in this zone."""
    rows, always = records[:count], required_columns(CONTRACT)
    shown = {"line": rows["source_line"]}
    for name in dict.fromkeys([*always, *rows.column_names]):
        column = rows[name]
        if name in always or (name not in _NOT_SHOWN and column.null_count < len(rows)):
            is_time = pa.types.is_timestamp(column.type)
            shown[name] = column.cast(pa.timestamp("us", timezone)) if is_time else column
    return pa.table(shown)


def reader_of(path: Path, settings: ReadingSettings) -> type[Reader]:
    """Raises InputError if no reader knows the file."""
    source = file_source(path, settings=settings)
    try:
        reader = recognise(source, JobCsvReader.scheduler)
    except InputError as error:
        raise error.in_file(str(path)) from None
    if reader:
        return reader
    if not source.head.strip() or is_mistaken_for_input(source.head):
        raise InputError(why_unknown(source.head), file=str(path))
    required = ", ".join(required_columns(CONTRACT))
    cause = (
        "it is not a job CSV, nor any scheduler output that corehours reads: no header names the required "
        f"columns {required}. If it is a table of jobs, rename its columns, or let `corehours init FILE` "
        "propose a column mapping and then validate with --site. docs/job-csv.md says what each column "
        f"means{failure_notes()}"
    )
    raise InputError(cause, file=str(path))
