"""Decides what 03/04/2026 and 1,234 mean, by the other values in the file or else by a setting."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, flags, numbers
from corehours.core.errors import InputError
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.tables.currencies import without_currency
from corehours.readers.tables.dates import YEAR_LAST
from corehours.readers.tables.numbers import AMBIGUOUS_NUMBER, mark_shown
from corehours.readers.tables.rows import Rows
from corehours.schemas import Field


class Example(NamedTuple):
    line: int
    column: str
    text: str

    def __str__(self) -> str:
        return f"{self.column} {self.text!r}"


class Conventions:
    """Goes through the file's rows a second time, but only when a value is ambiguous.

    With `settings`, an ambiguity that they do not settle refuses the file, and the message names the setting.
    Small tables have no such settings. There the answer is None, and `doubts` says why.
    """

    def __init__(
        self,
        delimiter: str,
        head: str,
        all_rows: Callable[[], Iterable[Rows]],
        settings: ReadingSettings | None = None,
    ) -> None:
        self.delimiter, self._all_rows = delimiter, all_rows
        self._settings, self._has_settings = settings or ReadingSettings(), settings is not None
        # In a comma-separated file a point is the decimal mark, unless quoted numbers hold commas.
        self.trusts_points = delimiter == "," and not re.search(r'"[\d.]+,\d+"', head)
        self.doubts: dict[str, str] = {}

    def order_for(self, text: str) -> str | None:
        seen, setting = self._date_examples, self._settings.date_order
        shown = [order for order in ("dmy", "mdy") if order in seen]
        remedy = _remedy("date_order", '"dmy" or "mdy"')
        if len(shown) == 1:
            if setting not in (None, shown[0]) and "ambiguous" in seen:
                raise _contradiction(seen[shown[0]], "date_order", setting)
            return shown[0]
        # No country writes month.day.year.
        if not shown and ("." in text or "ambiguous" not in seen):
            return "dmy"
        if setting:
            return setting
        if not self._has_settings:
            self.doubts[text] = "may have its day or its month first; write YYYY-MM-DD"
            return None
        if shown:
            first, second = sorted((seen["dmy"], seen["mdy"]))
            cause = f"{second} has day and month in the opposite order to {first} on line {first.line}"
            raise InputError(f"{cause}; correct it, or {remedy}", second.line)
        cause = f"{seen['ambiguous']} may be day first or month first, and no date in the file shows which"
        raise InputError(f"{cause}; {remedy}", seen["ambiguous"].line)

    def mark_for(self, text: str) -> str | None:
        if "." in text and self.trusts_points:
            return "."
        seen, setting = self._number_examples, self._settings.decimal_mark
        shown = [mark for mark in ".," if mark in seen]
        if not shown and self.delimiter == ";":
            # The price of an hour is far more likely to have three decimals than to be in the thousands.
            shown = [mark for mark in ".," if f"price{mark}" in seen]
        if len(shown) == 1:
            if setting not in (None, shown[0]):
                raise _contradiction(seen[shown[0]], "decimal_mark", setting)
            return shown[0]
        if setting:
            return setting
        # Spreadsheets use semicolons where the comma is the decimal mark, and then a point groups thousands.
        if not shown and "ambiguous," not in seen and self.delimiter != ";":
            return "."
        if not self._has_settings:
            self.doubts[text] = "can be read two ways; leave out thousands marks, or add a fourth decimal"
            return None
        example = seen.get("ambiguous," if "," in text else "ambiguous.") or Example(0, "the number", text)
        doubt = "the file has both decimal marks" if shown else "no number in the file shows which"
        cause = f"{example} may have a decimal mark or a mark between thousands, and {doubt}"
        remedy = _remedy("decimal_mark", '"." or ","')
        raise InputError(f"{cause}; {remedy}", example.line)

    @cached_property
    def _date_examples(self) -> dict[str, Example]:
        return self._first_examples(("date", "datetime"), _date_kinds)

    @cached_property
    def _number_examples(self) -> dict[str, Example]:
        return self._first_examples(("integer", "number", "duration"), _number_kinds)

    def _first_examples(
        self, types: tuple[str, ...], kinds_of: Callable[[pa.Array, Field], dict[str, np.ndarray]]
    ) -> dict[str, Example]:
        """For each kind of value that `kinds_of` tells apart, the first one in the file."""
        seen: dict[str, Example] = {}
        for rows in self._all_rows():
            for field in rows.header.contract.fields:
                if field.type not in types or field.name not in rows.cells:
                    continue
                cells = without_currency(field, pc.utf8_trim_whitespace(rows.cells[field.name]))
                # Only the date of a time matters here, and dates repeat far more often.
                keys = pc.utf8_slice_codeunits(cells, 0, 12) if field.type == "datetime" else cells
                distinct = keys.unique().drop_null()
                for kind, mask in kinds_of(distinct, field).items():
                    if mask.any():
                        row = keys.index(distinct[int(mask.argmax())]).as_py()
                        example = Example(int(rows.lines[row]), field.name, cells[row].as_py())
                        seen[kind] = min(seen.get(kind, example), example, key=lambda found: found.line)
        return seen


def _remedy(setting: str, values: str) -> str:
    option = "--" + setting.replace("_", "-")
    return f"set {setting} to {values} for the cluster in corehours.toml (`validate` takes {option})"


def _contradiction(example: Example, name: str, setting: str | None) -> InputError:
    cause = f'{example} does not fit {name} = "{setting}", and other values could be read either way'
    return InputError(f"{cause}; correct the value or the setting", example.line)


def _date_kinds(texts: pa.Array, field: Field) -> dict[str, np.ndarray]:
    parts = pc.extract_regex(texts, YEAR_LAST).flatten()
    first, second = numbers(parts[0]), numbers(parts[2])
    low, high = np.minimum(first, second), np.maximum(first, second)
    is_date = (low >= 1) & (low <= 12) & (high <= 31)
    is_dotted = flags(pc.equal(parts[1], "."))
    kinds = {"dmy": first > 12, "mdy": second > 12, "ambiguous": (high <= 12) & (low < high) & ~is_dotted}
    if field.type == "date":
        # People type these in several styles, and 01.06.2026 must not follow a 5/31/2026 above it.
        kinds["dmy"] |= is_dotted
    return {kind: mask & is_date for kind, mask in kinds.items()}


def _number_kinds(texts: pa.Array, field: Field) -> dict[str, np.ndarray]:
    marked = pc.if_else(pc.match_substring_regex(texts, "^[^:]*[.,][^:]*$"), texts, None)
    shown = by_distinct(marked, lambda text: mark_shown(text, field.type == "integer"), pa.string())
    is_ambiguous = flags(pc.match_substring_regex(marked, AMBIGUOUS_NUMBER))
    kinds = {}
    for mark in ".,":
        kinds[mark] = flags(pc.equal(shown, mark))
        kinds[f"ambiguous{mark}"] = is_ambiguous & flags(pc.match_substring(marked, mark))
        if field.unit == "currency/h":
            kinds[f"price{mark}"] = kinds[f"ambiguous{mark}"]
    return kinds
