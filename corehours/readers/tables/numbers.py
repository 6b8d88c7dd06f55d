"""Numbers with either decimal mark, and with or without marks between thousands."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, numbers, numbers_by_distinct

# The mark in 1,234 or 1.234 may be a decimal mark, or it may group thousands.
AMBIGUOUS_NUMBER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_PLAIN = r"^-?(?:\d+(?:[.,](?:\d\d?|\d{4,}))?|(?:0|\d{4,})[.,]\d{3})$"
_BLANKS = " '\u2019\u00a0\u202f\u2009"
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:\d*|[1-9]\d{{0,2}}(?:[{other}{_BLANKS}]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_WITHOUT_GROUPS = {
    ".": str.maketrans("", "", "," + _BLANKS),
    ",": str.maketrans(",", ".", "." + _BLANKS),
}


def _number(text: str, mark: str) -> float | None:
    try:
        value = float(text.translate(_WITHOUT_GROUPS[mark])) if _SPELLINGS[mark].fullmatch(text) else np.nan
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def mark_shown(text: str, is_whole: bool) -> str | None:
    """The decimal mark, if only one of the two makes sense of this number."""
    values = {mark: _number(text, mark) for mark in ".,"}
    possible = [mark for mark, value in values.items() if value is not None]
    if len(possible) == 2 and is_whole:
        possible = [mark for mark in possible if (values[mark] or 0) % 1 == 0]
    return possible[0] if len(possible) == 1 else None


def read_numbers(cells: pa.Array, mark_for: Callable[[str], str | None]) -> np.ndarray:
    """What is not a number becomes NaN. `mark_for` gives the decimal mark of an ambiguous number."""

    def convert(text: str) -> float | None:
        if re.match(AMBIGUOUS_NUMBER, text):
            mark = mark_for(text)
            return _number(text, mark) if mark else None
        value = _number(text, ".")
        return _number(text, ",") if value is None else value

    plain = flags(pc.match_substring_regex(cells, _PLAIN))
    values = np.full(len(cells), np.nan)
    values[plain] = numbers(pc.replace_substring(cells.filter(plain), ",", "."))
    if (rest := ~plain & flags(cells.is_valid())).any():
        values[rest] = numbers_by_distinct(cells.filter(rest), convert)
    return values
