"""Finds the header, and says which of the contract's columns stands where."""

import difflib
import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

from corehours.core.errors import InputError
from corehours.schemas import contract

CONTRACT = contract("job_csv")
REQUIRED = [field.name for field in CONTRACT.fields if field.required_column]
_DELIMITERS = ",;\t|"
# With this many of the required columns a file was meant as a job CSV. Cost and sacct tables have one or two.
_NEAR_MISS = 4
MOST_TITLE_LINES = 100


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


_NAMES = {_key(field.name): field.name for field in CONTRACT.fields}
_ALIASES = {_key(alias): field.name for field in CONTRACT.fields for alias in field.aliases}
_REQUIRED_KEYS = frozenset(map(_key, REQUIRED))


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    mark = re.escape(delimiter)
    return re.compile(rf' *+"((?>(?:[^"]++|"")*))" *+(?={mark}|\Z)|([^{mark}]*+)')


def split_cells(text: str, delimiter: str) -> tuple[list[str], bool]:
    """A record's cells, and whether one opens a quote that it does not close. That quote stays as text."""
    if '"' not in text:
        return text.split(delimiter), False
    cells, position, is_open, pattern = [], 0, False, _cell_pattern(delimiter)
    while position <= len(text) and (match := pattern.match(text, position)):
        quoted, plain = match.groups()
        cells.append(plain if quoted is None else quoted.replace('""', '"'))
        is_open |= quoted is None and plain.lstrip(" ").startswith('"')
        position = match.end() + 1
    return cells, is_open


@dataclass(frozen=True)
class Header:
    delimiter: str
    titles: tuple[str, ...]

    @cached_property
    def positions(self) -> dict[str, int]:
        """By the contract's names. A column's own name goes before an alias."""
        keys = list(enumerate(map(_key, self.titles)))[::-1]
        return {known[key]: index for known in (_ALIASES, _NAMES) for index, key in keys if key in known}

    @property
    def width(self) -> int:
        return len(self.titles)

    @cached_property
    def least_width(self) -> int:
        return max(self.positions.get(name, 0) for name in REQUIRED) + 1

    @property
    def is_exported(self) -> bool:
        """Whether `export jobs` wrote it, so that its quotes and blanks are all meant."""
        return "unknown_columns" in self.positions

    def ignored_titles(self) -> list[str]:
        used = set(self.positions.values())
        return [title for index, title in enumerate(self.titles) if title and index not in used]

    def check(self, line: int) -> None:
        if missing := [name for name in REQUIRED if name not in self.positions]:
            spare = {_key(title): title for title in self.ignored_titles()[:1000]}
            close = {name: difflib.get_close_matches(_key(name), spare, 1, 0.7) for name in missing}
            hints = [f"; is {spare[keys[0]]!r} meant as {name}?" for name, keys in close.items() if keys]
            noun = "column" if len(missing) == 1 else "columns"
            advice = "".join(hints) or "; add or rename columns as docs/job-csv.md says"
            raise InputError(f"the header lacks the required {noun} {', '.join(missing)}{advice}", line)
        keys = list(map(_key, self.titles))
        for name, index in self.positions.items():
            if keys.count(keys[index]) > 1:
                raise InputError(f"the header has the column {name} twice; rename or remove one", line)


def header_of(line: str) -> Header | None:
    letters = _key(line)
    if sum(key in letters for key in _REQUIRED_KEYS) < _NEAR_MISS:
        return None
    for delimiter in _DELIMITERS:
        titles = tuple(cell.strip() for cell in split_cells(line, delimiter)[0])
        if names_jobs(titles):
            return Header(delimiter, titles)
    return None


def names_jobs(titles: tuple[str, ...]) -> bool:
    return len(_REQUIRED_KEYS.intersection(map(_key, titles))) >= _NEAR_MISS


def find_header(head: str) -> tuple[int, Header] | None:
    """The first header and its line. Titles, notes and Excel's `sep=` line may stand above it."""
    lines = ((number, line) for number, line in enumerate(head.split("\n"), 1) if line.strip(",;\t "))
    headers = ((number, header_of(line)) for number, line in islice(lines, MOST_TITLE_LINES))
    return next(((number, header) for number, header in headers if header), None)
