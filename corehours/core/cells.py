"""Formats values for terminals, CSV and JSON, so that users' text is never run as a command or formula."""

import json
import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Text that begins with apostrophes gets one more, so that reading it back is exact.
FORMULA_START = r"'*[-=+@\t\r]"
NUMBER = r"[-+]?[0-9]+(\.[0-9]+)?"
_FORMULA = re.compile(rf"(?!{NUMBER}\Z){FORMULA_START}")


def printable(text: str) -> str:
    """Escapes control characters, so that a job's name cannot send commands to a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def spreadsheet_safe(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def json_value(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    return value if value is None or isinstance(value, str | int) else str(value)


def json_text(value: Any) -> str | None:
    plain = json_value(value)
    return plain if plain is None or isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def csv_value(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_safe(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value if isinstance(value, float) else json_value(value)


def display_value(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        if value == 0 or not math.isfinite(value) or abs(value) >= 100:
            return f"{value:,.2f}"
        return f"{value:.4f}" if abs(value) >= 0.001 else f"{value:.3g}"
    if isinstance(value, Decimal):
        return f"{value:,f}"
    return printable(str(json_value(value)))


def display_column(name: str, values: Sequence[Any]) -> list[str]:
    """Formats a column with one number of decimals throughout, so that the decimal points line up."""
    largest = max(
        (abs(value) for value in values if type(value) is float and math.isfinite(value)), default=0
    )
    decimals = 2 if largest >= 100 or not largest else 4
    is_label = name.endswith(("id", "line", "year"))

    def shown(value: Any) -> str:
        # A small amount must not be rounded to zero.
        if type(value) is float and (value == 0 or abs(value) >= 10**-decimals):
            return f"{value:,.{decimals}f}"
        return f"{value:,}" if type(value) is int and not is_label else display_value(value)

    return [shown(value) for value in values]
