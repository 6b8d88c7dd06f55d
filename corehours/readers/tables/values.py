"""Reads a column of text as the type that its contract gives it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags
from corehours.readers.tables.conventions import Conventions
from corehours.readers.tables.currencies import without_currency
from corehours.readers.tables.durations import read_clocks
from corehours.readers.tables.numbers import read_numbers
from corehours.schemas import Field

# Only these stand for "no value" where a name is expected, since None or NA may well be a name.
NULL_MARKS = ("", "-", "NULL", "N/A", "#N/A")
NULL_WORDS = (*map(str.lower, NULL_MARKS), "none", "unknown", "na", "nan", "nat", "\\n", "<none>", "<na>")
EXPECTED = {
    "integer": "a whole number",
    "number": "a number",
    "duration": "a duration such as 1:30:00",
    "date": "a day such as 2026-03-10 or a month such as 2026-03",
    "datetime": "a date and time such as 2026-03-10T14:30:00",
    "boolean": "true or false",
}
_TRUTH = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}


def is_null(texts: pa.Array, *further_words: str) -> np.ndarray:
    return flags(pc.is_in(pc.utf8_lower(texts), pa.array([*NULL_WORDS, *further_words])))


def read_quantities(field: Field, texts: pa.Array, conventions: Conventions) -> np.ndarray:
    """Numbers, durations in seconds, or booleans as 1 and 0. What cannot be read is NaN."""
    if field.type == "boolean":
        return np.array([_TRUTH.get(text.lower(), np.nan) for text in texts.to_pylist()])
    if field.maximum == 1 and (is_percent := flags(pc.ends_with(texts, "%"))).any():
        bare = read_numbers(pc.utf8_rtrim(texts, "% \xa0"), conventions.mark_for)
        return np.where(is_percent, bare / 100, bare)
    values = read_clocks(texts) if field.unit == "s" else np.full(len(texts), np.nan)
    rest = np.isnan(values)
    values[rest] = read_numbers(without_currency(field, texts.filter(rest)), conventions.mark_for)
    return np.where(values % 1 == 0, values, np.nan) if field.type == "integer" else values
