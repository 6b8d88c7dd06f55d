"""Splits a line into cells, and finds a table's header, its delimiter and the place of each column."""

import csv
import difflib
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from itertools import islice
from typing import Any

from corehours.core.errors import InputError
from corehours.readers.tables.currencies import is_money, sign_in
from corehours.schemas import Contract

MOST_TITLE_LINES = 100
DELIMITERS = ",;\t|"
# The setting max_line_bytes bounds a cell, so the module's own limit of 128 kB is not needed.
csv.field_size_limit(2**31 - 1)


def split_cells(text: str, delimiter: str) -> tuple[list[str], bool]:
    """A record's cells, and whether one of them has a stray quote. Such a quote is kept as text."""
    if '"' not in text:
        return text.split(delimiter), False
    dialect: dict[str, Any] = {"delimiter": delimiter, "strict": True}
    if ' "' not in text:
        with suppress(csv.Error):
            return next(csv.reader([text], **dialect)), False
    # The module refuses a whole record for one stray quote, or for a blank after a quoted cell. So it is
    # given one cell at a time, and says how many of the pieces between delimiters belong to that cell.
    pieces, cells, has_stray_quote, start = text.split(delimiter), [], False, 0
    while start < len(pieces):
        cell, count = pieces[start], 1
        if cell.lstrip(" ").startswith('"'):
            reader = csv.reader((pieces[n].strip(" ") for n in range(start, len(pieces))), **dialect)
            try:
                next(reader)
                quoted = delimiter.join(pieces[start : start + reader.line_num]).strip(" ")
                cell, count = next(csv.reader([quoted], **dialect))[0], reader.line_num
            except csv.Error:
                has_stray_quote = True
        cells.append(cell)
        start += count
    return cells, has_stray_quote


def column_key(title: str) -> str:
    """Case, blanks and punctuation do not matter in a column's name."""
    return re.sub(r"[\W_]+", "", title).lower()


def _bare_key(title: str) -> str:
    """The key of a title such as `Amount in EUR` or `Spot (USD/h)`, without its currency."""
    sign = sign_in(title)
    return column_key(re.sub(rf"(\bin )?{re.escape(sign)}(/(h|hr|hour)\b)?", "", title) if sign else title)


def required_columns(contract: Contract) -> list[str]:
    return [column.name for column in contract.fields if column.required_column]


@dataclass(frozen=True)
class Header:
    contract: Contract = field(compare=False)
    delimiter: str
    titles: tuple[str, ...]

    @cached_property
    def positions(self) -> dict[str, int]:
        """The index of each column that is present. A column's own name goes before its aliases."""
        keys, positions = list(map(column_key, self.titles)), {}
        for column in self.contract.fields:
            aliases = [keys.index(key) for key in map(column_key, column.aliases) if key in keys]
            if column_key(column.name) in keys:
                positions[column.name] = keys.index(column_key(column.name))
            elif aliases:
                positions[column.name] = aliases[0] if self.contract.ranked_aliases else min(aliases)
            elif column.title_pattern:
                like = {at for at, key in enumerate(keys) if re.search(column.title_pattern, key)}
                if free := like - set(positions.values()):
                    positions[column.name] = min(free)
            elif is_money(column) and column_key(column.name) in (bare := list(map(_bare_key, self.titles))):
                positions[column.name] = bare.index(column_key(column.name))
        return positions

    @property
    def width(self) -> int:
        return len(self.titles)

    @cached_property
    def least_width(self) -> int:
        """The number of cells that a row needs to reach every required column."""
        return max(self.positions.get(name, 0) for name in required_columns(self.contract)) + 1

    def is_of_contract(self) -> bool:
        """Whether it names at least two of the contract's columns, and most of the required ones."""
        required = required_columns(self.contract)
        return len(self.positions) > 1 and 2 * len(self.positions.keys() & required) > len(required)

    def further_positions(self, titles: Mapping[str, str]) -> dict[str, int]:
        """The index of each of these columns, which the contract lacks, by its title or else its name."""
        positions = {}
        for name, title in titles.items():
            exact = [at for text in (title, name) for at, own in enumerate(self.titles) if own == text]
            keys = column_key(title), column_key(name)
            alike = [
                at for key in keys for at, own in enumerate(self.titles) if key and column_key(own) == key
            ]
            if found := exact or alike:
                positions[name] = found[0]
        return positions

    def ignored_titles(self, further: Mapping[str, str] | None = None) -> list[str]:
        used = {*self.positions.values(), *self.further_positions(further or {}).values()}
        return [title for index, title in enumerate(self.titles) if title and index not in used]

    def meant_by(self, title: str) -> str | None:
        """The absent column that an ignored title resembles."""
        absent = {column_key(name): name for name in self.contract.names if name not in self.positions}
        words = set(re.findall(r"[^\W_]+", title.lower()))
        close = [absent[key] for key in difflib.get_close_matches(column_key(title), absent, 1, 0.8)]
        parts = {name: set(name.lower().split("_")) for name in absent.values()}
        close += [name for name, own in parts.items() if words and (words <= own or own <= words)]
        return close[0] if close else None

    def check(self, line: int) -> None:
        if missing := [name for name in required_columns(self.contract) if name not in self.positions]:
            spare = {column_key(title): title for title in self.ignored_titles()[:1000]}
            close = {name: difflib.get_close_matches(column_key(name), spare, 1, 0.7) for name in missing}
            hints = [f"; is {spare[keys[0]]!r} meant as {name}?" for name, keys in close.items() if keys]
            noun = "column" if len(missing) == 1 else "columns"
            advice = "".join(hints) or "; add or rename columns as docs/reference/tables.md says"
            raise InputError(f"the header lacks the required {noun} {', '.join(missing)}{advice}", line)
        keys = list(map(column_key, self.titles))
        for name, index in self.positions.items():
            if keys.count(keys[index]) > 1:
                raise InputError(f"the header has the column {name} twice; rename or remove one", line)


def header_of(contract: Contract, line: str) -> Header | None:
    # Most lines can be ruled out without splitting them.
    letters, required = column_key(line), _required_keys(contract)
    if 2 * sum(bool(keys.search(letters)) for keys in required) <= len(required):
        return None
    return _split_header(contract, line)


@cache
def _required_keys(contract: Contract) -> list[re.Pattern[str]]:
    names = ((column.name, *column.aliases) for column in contract.fields if column.required_column)
    return [re.compile("|".join(map(column_key, own))) for own in names]


# Thousands of files may have the same header.
@lru_cache(16)
def _split_header(contract: Contract, line: str) -> Header | None:
    for delimiter in DELIMITERS:
        header = Header(contract, delimiter, tuple(cell.strip() for cell in split_cells(line, delimiter)[0]))
        if header.is_of_contract():
            return header
    return None


def find_header(contract: Contract, lines: Iterable[str]) -> tuple[int, Header] | None:
    """The first header and its line number. Titles, notes and Excel's `sep=` line may stand above it."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(",;\t "))
    headers = ((number, header_of(contract, line)) for number, line in islice(filled, MOST_TITLE_LINES))
    return next(((number, header) for number, header in headers if header), None)
