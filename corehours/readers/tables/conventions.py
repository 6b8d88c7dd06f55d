"""What 03/04/2026 and 1,234 mean in a file: by what the whole file shows, else by a setting."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, flags, numbers
from corehours.core.errors import InputError
from corehours.readers.base import Source
from corehours.readers.csv.rows import Rows
from corehours.readers.tables.dates import YEAR_LAST
from corehours.readers.tables.header import CONTRACT
from corehours.readers.tables.numbers import OPEN_NUMBER, mark_shown


class Example(NamedTuple):
    line: int
    column: str
    text: str

    def __str__(self) -> str:
        return f"{self.column} {self.text!r}"


class Conventions:
    """The file is gone through a second time only when a value needs it."""

    def __init__(self, source: Source, delimiter: str, all_rows: Callable[[], Iterable[Rows]]) -> None:
        self._settings, self._delimiter, self._all_rows = source.settings, delimiter, all_rows
        # Between commas a point is the contract's decimal point, unless quoted numbers hold commas.
        self._trusts_points = delimiter == "," and not re.search(r'"[\d.]+,\d+"', source.head)

    def order_for(self, text: str) -> str:
        seen, setting = self._date_examples, self._settings.date_order
        shown = [order for order in ("dmy", "mdy") if order in seen]
        remedy = _remedy("date_order", '"dmy" or "mdy"')
        if len(shown) == 1:
            if setting not in (None, shown[0]) and "open" in seen:
                raise _contradiction(seen[shown[0]], "date_order", setting)
            return shown[0]
        if shown and not setting:
            first, second = sorted((seen["dmy"], seen["mdy"]))
            cause = f"{second} has day and month the other way round than {first} on line {first.line}"
            raise InputError(f"{cause}; correct it, or {remedy}", second.line)
        # No country writes month.day.year.
        if not shown and ("." in text or "open" not in seen):
            return "dmy"
        if setting:
            return setting
        cause = f"{seen['open']} may be day first or month first, and no date in the file shows which"
        raise InputError(f"{cause}; {remedy}", seen["open"].line)

    def mark_for(self, text: str) -> str:
        if "." in text and self._trusts_points:
            return "."
        seen, setting = self._number_examples, self._settings.decimal_mark
        shown = [mark for mark in ".," if mark in seen]
        if len(shown) == 1:
            if setting not in (None, shown[0]):
                raise _contradiction(seen[shown[0]], "decimal_mark", setting)
            return shown[0]
        if setting:
            return setting
        # Spreadsheets use semicolons where the comma is taken, so there a point may group thousands.
        if not shown and "open," not in seen and self._delimiter != ";":
            return "."
        example = seen.get("open," if "," in text else "open.") or Example(0, "the number", text)
        doubt = "the file has both decimal marks" if shown else "no number in the file shows which"
        cause = f"{example} may have a decimal mark or a mark between thousands, and {doubt}"
        remedy = _remedy("decimal_mark", '"." or ","')
        raise InputError(f"{cause}; {remedy}", example.line)

    @cached_property
    def _date_examples(self) -> dict[str, Example]:
        return self._first_examples(("datetime",), _date_kinds)

    @cached_property
    def _number_examples(self) -> dict[str, Example]:
        return self._first_examples(("integer", "number", "duration"), _number_kinds)

    def _first_examples(
        self, types: tuple[str, ...], kinds_of: Callable[[pa.Array, str], dict[str, np.ndarray]]
    ) -> dict[str, Example]:
        seen: dict[str, Example] = {}
        for rows in self._all_rows():
            for field in CONTRACT.fields:
                if field.type not in types or field.name not in rows.cells:
                    continue
                cells = pc.utf8_trim_whitespace(rows.cells[field.name])
                # Of a time only the date matters, and there are far fewer of those.
                keys = pc.utf8_slice_codeunits(cells, 0, 12) if field.type == "datetime" else cells
                distinct = keys.unique().drop_null()
                for kind, mask in kinds_of(distinct, field.type).items():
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


def _date_kinds(texts: pa.Array, _: str) -> dict[str, np.ndarray]:
    parts = pc.extract_regex(texts, YEAR_LAST).flatten()
    first, second = numbers(parts[0]), numbers(parts[2])
    low, high = np.minimum(first, second), np.maximum(first, second)
    is_date = (low >= 1) & (low <= 12) & (high <= 31)
    kinds = {
        "dmy": first > 12,
        "mdy": second > 12,
        "open": (high <= 12) & (low < high) & flags(pc.not_equal(parts[1], ".")),
    }
    return {kind: mask & is_date for kind, mask in kinds.items()}


def _number_kinds(texts: pa.Array, column_type: str) -> dict[str, np.ndarray]:
    marked = pc.if_else(pc.match_substring_regex(texts, "^[^:]*[.,][^:]*$"), texts, None)
    shown = by_distinct(marked, lambda text: mark_shown(text, column_type == "integer"), pa.string())
    is_open = flags(pc.match_substring_regex(marked, OPEN_NUMBER))
    kinds = {mark: flags(pc.equal(shown, mark)) for mark in ".,"}
    return kinds | {f"open{mark}": is_open & flags(pc.match_substring(marked, mark)) for mark in ".,"}
