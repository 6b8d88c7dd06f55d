"""Turns the rows of a table into those of a job CSV, as the cluster's [columns] says."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corehours.core.site_expressions import WrongExpression
from corehours.readers.csv import CONTRACT
from corehours.readers.csv.folders import repeated
from corehours.readers.csv.mapped_header import MappedHeader, input_key
from corehours.readers.tables.conventions import Conventions
from corehours.readers.tables.expressions import Computed, Expression
from corehours.readers.tables.header import Header, column_key
from corehours.readers.tables.rows import Rows
from corehours.readers.tables.typed import as_texts, is_text

_TIME_AND_NUMBER = re.compile(r"'[-+]\(TIMESTAMP[A-Z ]*, (BIGINT|DOUBLE|INTEGER|DECIMAL)")


class MappedRows(NamedTuple):
    rows: Rows
    # By the index of a row, why an expression failed for it.
    failures: dict[int, str]


class ColumnMapping:
    """Raises InputError if the mapping does not fit the header, which is at `line`."""

    def __init__(self, header: MappedHeader, line: int, zone: str, folders: Mapping[str, str | None]) -> None:
        self._header, self._line = header, line
        self._folders = {column_key(title): value for title, value in folders.items()}
        self._expressions: dict[str, Expression] = {}
        # For each expression, the place of each column that it names.
        self._inputs: dict[str, dict[str, int]] = {}
        for name, sql in header.columns.items():
            try:
                if name not in CONTRACT.names:
                    raise WrongExpression(_no_such_key(name))
                if name not in header.renamed:
                    self._add(name, sql, zone)
            except WrongExpression as error:
                raise header.refusal(name, f"{self._setting(name)}: {error}", line) from None
        header.check(line)

    def _setting(self, name: str) -> str:
        return f'columns.{name} = "{self._header.columns[name]}"'

    def _add(self, name: str, sql: str, zone: str) -> None:
        try:
            expression = Expression(sql, CONTRACT.field(name), zone)
        except WrongExpression as error:
            if sql.replace(" ", "").replace("_", "").isalnum():
                raise WrongExpression(f"{self._no_such_column(sql, name)}, and as SQL: {error}") from None
            raise
        self._inputs[name] = {}
        for column in expression.columns:
            if (at := self._header.place_of(column)) is not None:
                self._inputs[name][column] = at
            elif column_key(column) not in self._folders:
                raise WrongExpression(self._needs_quotes(expression) or self._no_such_column(column, name))
        expression.check()
        self._expressions[name] = expression

    def _needs_quotes(self, expression: Expression) -> str | None:
        dotted = (".".join(path) for path in expression.paths if len(path) > 1)
        title = next((title for title in dotted if self._header.place_of(title) is not None), None)
        return title and f'a title with a dot goes in double quotes, as "{title}"'

    def _no_such_column(self, column: str, key: str) -> str:
        names = {name.lower(): name for name in self._header.names}
        close = difflib.get_close_matches(column.lower(), names, 1)
        hint = " (text goes in single quotes)" if CONTRACT.field(key).type == "string" else ""
        return f"the file has no column {column}" + (f" (is {names[close[0]]} meant?)" if close else hint)

    def _computed(self, rows: Rows, conventions: Conventions) -> Iterator[tuple[str, Computed]]:
        for name, expression in self._expressions.items():
            columns = {column: rows.cells[input_key(at)] for column, at in self._inputs[name].items()}
            for column in set(expression.columns) - columns.keys():
                columns[column] = repeated(self._folders[column_key(column)], rows)
            yield name, expression.compute(columns, len(rows.lines), conventions)

    def apply(self, rows: Rows, conventions: Conventions, is_first: bool) -> MappedRows:
        """An expression that fails for all of a file's first rows is at fault, and refuses the file."""
        cells, failures = dict(rows.cells), dict[int, str]()
        for name, (values, has_failed, cause) in self._computed(rows, conventions):
            cells[name], failed = values, np.flatnonzero(has_failed)
            if is_first and len(failed) == len(values) > 1:
                first = self._reasons(name, rows, failed[:1])[0]
                if _TIME_AND_NUMBER.search(cause or ""):
                    cause = "a number that is added to a time needs its unit, as in start + to_seconds(n)"
                what = f"{first}, and for every other row" + (f": {cause}" if cause else "")
                raise self._header.refusal(name, what, self._line)
            failures = dict(zip(failed.tolist(), self._reasons(name, rows, failed), strict=True)) | failures
        return MappedRows(rows._replace(cells=cells), failures)

    def _reasons(self, name: str, rows: Rows, failed: np.ndarray) -> list[str]:
        texts = {
            self._header.names[at]: as_texts(rows.cells[input_key(at)].take(failed)).to_pylist()
            for at in self._inputs[name].values()
        }
        values = (
            ", ".join(f"{title} {(cells[row] or '')[:80]!r}" for title, cells in texts.items())
            for row in range(len(failed))
        )
        return [f"{self._setting(name)}: it fails for {text or 'this row'}" for text in values]

    def examples(self, rows: Rows) -> Iterator[Rows]:
        """The texts that go into the expressions or come out. They may show what 03/04/2026 means."""
        undecided = Conventions(self._header.delimiter, "", list)
        results = {name: computed.cells for name, computed in self._computed(rows, undecided)}
        yield rows._replace(cells={name: cells for name, cells in results.items() if is_text(cells)})
        places = {at for inputs in self._inputs.values() for at in inputs.values()}
        inputs = {self._header.names[at]: rows.cells[input_key(at)] for at in sorted(places)}
        inputs = {title: cells for title, cells in inputs.items() if is_text(cells)}
        for like in ("max_mem_gb", "submit_time"):
            fields = tuple(replace(CONTRACT.field(like), name=title) for title in inputs)
            header = Header(replace(CONTRACT, fields=fields), self._header.delimiter, tuple(inputs))
            yield Rows(header, rows.lines, inputs)


def _no_such_key(name: str) -> str:
    keys = {column_key(key): own.name for own in CONTRACT.fields for key in (own.name, *own.aliases)}
    keys |= {"endtime": "finish_time"}
    close = difflib.get_close_matches(column_key(name), keys, 1)
    hint = f"is {keys[close[0]]} meant?" if close else "to keep a column of your own, list it in keep_columns"
    return f"the job CSV has no column {name} ({hint})"
