"""The header of a table whose columns a cluster's mapping names. None of this runs any SQL."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from corehours.core.errors import InputError
from corehours.readers.csv import CONTRACT, is_exported
from corehours.readers.tables.header import (
    DELIMITERS,
    MOST_TITLE_LINES,
    Header,
    column_key,
    find_header,
    header_of,
    required_columns,
    split_cells,
)
from corehours.readers.unsupported import TITLES_OF_JOBS

# Text in single quotes is passed over, and so are the names of functions.
_WORD = re.compile(r"""'[^']*'|"((?:[^"]|"")*)"|\b([^\W\d]\w*)\b(?!\s*\()""")
_VALUE = re.compile(r"\d[-+\d.,:/ TZ]*")
_MOST_LISTED = 200


class WrongMapping(InputError):
    """Its cause begins with the name of the setting, counted from the cluster's section."""

    key: str


def _words(sql: str) -> list[str]:
    return [quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(sql) if quoted or bare]


@dataclass(frozen=True)
class MappedHeader(Header):
    columns: Mapping[str, str] = field(compare=False)

    @cached_property
    def names(self) -> list[str]:
        """A column without a title is called as in DuckDB."""
        return [title or f"column{at}" for at, title in enumerate(self.titles)]

    @cached_property
    def _places(self) -> dict[str, int]:
        forms = (column_key, str.lower, str)
        return {form(name): at for form in forms for at, name in reversed(list(enumerate(self.names)))}

    def place_of(self, name: str) -> int | None:
        forms = (name, name.lower(), column_key(name))
        return next((self._places[form] for form in forms if form and form in self._places), None)

    @cached_property
    def renamed(self) -> dict[str, int]:
        """The places of the columns that the mapping gives by name."""
        found = {}
        for name, value in self.columns.items():
            title = " ".join(value.split())
            is_name = re.fullmatch(r'[^\W\d][\w ]*|"[^"]+"', title) and title.lower() != "null"
            at = self.place_of(title.strip('"') if is_name else title)
            if at is not None and (is_name or title.lower() in map(str.lower, self.names)):
                found[name] = at
        return found

    @cached_property
    def inputs(self) -> dict[str, set[int]]:
        """For each expression, the places of the columns that it mentions."""
        return {
            name: {at for at in map(self.place_of, _words(value)) if at is not None}
            for name, value in self.columns.items()
            if name not in self.renamed
        }

    @cached_property
    def mentioned(self) -> set[int]:
        return set(self.renamed.values()).union(*self.inputs.values())

    @cached_property
    def positions(self) -> dict[str, int]:
        own = Header(self.contract, self.delimiter, self.titles).positions
        return {name: at for name, at in own.items() if name not in self.columns} | self.renamed

    @cached_property
    def least_width(self) -> int:
        return max([0, *self.mentioned, *self.positions.values()]) + 1

    def further_positions(self, titles: Mapping[str, str]) -> dict[str, int]:
        """The inputs of expressions are among them, each under its `input_key`."""
        inputs = {input_key(at): at for places in self.inputs.values() for at in places}
        return super().further_positions(titles) | inputs

    def ignored_titles(self, further: Mapping[str, str] | None = None) -> list[str]:
        """Whoever wrote a mapping has chosen the columns."""
        return []

    def refusal(self, key: str, cause: str, line: int) -> WrongMapping:
        names = ", ".join(self.names[:_MOST_LISTED]) + ", ..." * (self.width > _MOST_LISTED)
        error = WrongMapping(f"{cause.rstrip('.')}. The file's columns are {names}", line)
        error.key = key
        return error

    def check(self, line: int) -> None:
        known = self.positions.keys() | self.columns.keys()
        if "job_id" not in known:
            raise self.refusal("job_id", "columns: job_id is not set, and every job needs an id", line)
        if not known & {"submit_time", "start_time", "finish_time"}:
            raise self.refusal(
                "start_time", "columns: none of submit_time, start_time and finish_time is set", line
            )
        for at in sorted(self.mentioned.union(self.positions.values())):
            if self.names.count(self.names[at]) > 1:
                raise InputError(f"the header has the column {self.names[at]} twice; rename one", line)


def input_key(place: int) -> str:
    return f"#{place}"


def job_header(delimiter: str, titles: tuple[str, ...], columns: Mapping[str, str]) -> Header:
    """A job CSV may lie among the tables that a mapping is for, and is then read as it is."""
    plain, required = Header(CONTRACT, delimiter, titles), set(required_columns(CONTRACT))
    if not columns:
        return plain
    mapped = MappedHeader(CONTRACT, delimiter, titles, columns)
    unmet = {name for name, places in mapped.inputs.items() if not places and _words(columns[name])}
    # One alone is more likely to be a misspelling.
    is_for_others = len(unmet & required) > (0 if is_exported(plain) else 1)
    return plain if is_for_others and required <= plain.positions.keys() else mapped


def _candidates(line: str, columns: Mapping[str, str]) -> Iterator[tuple[int, Header]]:
    """The ways to split a line as a header, each with the number of known columns that it has."""
    for delimiter in (mark for mark in DELIMITERS if mark in line):
        titles = tuple(cell.strip() for cell in split_cells(line, delimiter)[0])
        header = job_header(delimiter, titles, columns)
        known = {*header.positions.values(), *(header.mentioned if isinstance(header, MappedHeader) else ())}
        is_mentioned = isinstance(header, MappedHeader) and header.mentioned
        if len(known) > (1 if is_mentioned else 2):
            yield len(known), header


def find_job_header(lines: Sequence[str], columns: Mapping[str, str]) -> tuple[int, Header] | None:
    """Like `find_header`. With a mapping it is the line that names the most columns."""
    if not columns:
        return find_header(CONTRACT, lines)
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(",;\t "))
    best: tuple[int, int, Header] | None = None
    for number, line in islice(filled, MOST_TITLE_LINES):
        # The rows have begun.
        if best and _has_value(line, best[2].delimiter):
            break
        for known, header in _candidates(line, columns):
            if not best or known > best[0]:
                best = known, number, header
    return best[1:] if best else _first_as_header(lines, columns)


def _first_as_header(lines: Sequence[str], columns: Mapping[str, str]) -> tuple[int, Header] | None:
    """A table of jobs is to be refused, not skipped, even if every name in the mapping is wrong."""
    first = lines[0] if lines else ""
    delimiter = max(DELIMITERS, key=first.count)
    if not re.match(TITLES_OF_JOBS, first) or _has_value(first, delimiter):
        return None
    return 1, job_header(delimiter, tuple(cell.strip() for cell in split_cells(first, delimiter)[0]), columns)


def later_header(line: str, columns: Mapping[str, str]) -> Header | None:
    """For a line below the first header, as in files that were joined together."""
    if not columns:
        return header_of(CONTRACT, line)
    if any(_has_value(line, delimiter) for delimiter in DELIMITERS):
        return None
    found = [pair for pair in _candidates(line, columns) if pair[0] > 2]
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _has_value(line: str, delimiter: str) -> bool:
    return any(_VALUE.fullmatch(cell.strip(' "')) for cell in line.split(delimiter))
