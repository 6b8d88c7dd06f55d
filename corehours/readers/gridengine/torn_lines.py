"""Finds the lines of `accounting` and `reporting` that hold more than one record."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, numbers
from corehours.readers.base import Batch, is_plausible
from corehours.readers.gridengine.colon_lines import ColonLines
from corehours.readers.gridengine.quantities import epoch_seconds, in_seconds
from corehours.readers.torn import whole_records

REPORT_TYPES = (
    *("acct", "new_job", "job_log", "job_done", "sharelog", "new_ar", "ar_attr", "ar_log", "ar_acct"),
    *("host", "host_consumable", "queue", "queue_consumable"),
)
# An accounting record from job_number to io. No other part of one has numbers in all these places.
_FIGURES = r"\d+:[^:]*:-?\d+:(?:\d+:){4}-?\d+:(?:[-+\d.e]+:){18}(?:[^:]*:){3}\d+:-?\d+:(?:[-+\d.e]+:){3}"
_SECOND_ACCOUNT = rf"^(?:[^:]*:){{6,}}{_FIGURES}"
# From `iow` to the colon after `arid`, which is the last field that is read.
THROUGH_ARID = r":[\d.]+:(?:NONE|\d+\.[\w.-]*[A-Za-z][\w.-]*):[\d.]+:\d+:"
_WHOLE_ACCOUNT = re.compile(rf"(?:\d{{9,16}}:acct:)?(?:[^:]*:){{5}}{_FIGURES}.*?{THROUGH_ARID}")
# A job may be named like a type, so what follows the type must fit too.
_REPORT_OPENING = re.compile(
    rf"(?<!\d)(\d{{9,}}):(?=acct:(?:[^:]*:){{5}}{_FIGURES}"
    r"|(?:new_job|job_log|job_done|sharelog|new_ar|ar_[a-z]+|host\w*:[^:]*|queue\w*:[^:]*:[^:]*):\d{9,16}:)"
)
_SHIFTED = "too many fields come before a job number: two records run together, or a name holds a colon"
_FAILED, _PE_TASKID, _TWO_RECORDS = 11, 41, 85
# Seconds, milliseconds and microseconds.
_TIME_DIGITS = (10, 13, 16)
# Times that begin with the same three digits are less than this far apart.
_ALIKE_SECONDS = 2e7


def torn_accounts(
    texts: pa.Array, split: ColonLines, rows: np.ndarray, lines: np.ndarray, batch: Batch
) -> dict[int, list[str]]:
    """Gives the whole records of each torn row of `accounting`.

    A record begins with the name of its queue, which runs into what precedes it. So the second is rejected.
    """
    is_usual = flags(pc.equal(split.field(rows, _PE_TASKID), "NONE")) & (split.counts[rows] < _TWO_RECORDS)
    is_usual &= flags(pc.less(pc.binary_length(split.field(rows, _FAILED)), 9))
    rows = rows[~is_usual]
    records = {}
    for row in rows[flags(pc.match_substring_regex(texts.take(rows), _SECOND_ACCOUNT))].tolist():
        text = texts[row].as_py()
        batch.add_rejected(lines[row], _SHIFTED)
        first = _WHOLE_ACCOUNT.match(text)
        records[row] = [first[0]] if first and not re.match(_SECOND_ACCOUNT, first[0]) else []
    return records


def torn_reports(
    texts: pa.Array, split: ColonLines, rows: np.ndarray, lines: np.ndarray, batch: Batch
) -> dict[int, list[str]]:
    """Gives the whole records of each torn row of `reporting`."""
    stamps = numbers(split.field(rows, 0))
    times = epoch_seconds(stamps)
    is_odd = ~is_plausible(times)
    for digits in _TIME_DIGITS[:-1]:
        # The first digits of a time in seconds and the whole of the next look like milliseconds.
        is_odd |= (stamps >= 10**digits) & (abs(epoch_seconds(stamps % 10**digits) - times) < _ALIKE_SECONDS)
    records = {}
    for row in rows[is_odd | split.has_later(REPORT_TYPES)[rows]].tolist():
        text = texts[row].as_py()
        if starts := [at for found in _REPORT_OPENING.finditer(text) if (at := _start_of_time(found, text))]:
            records[row] = whole_records(text, starts, _WHOLE_ACCOUNT.match, lines[row], batch)
    return records


def _start_of_time(opening: re.Match[str], text: str) -> int:
    """Digits of the torn record may precede the time. The record's other times show how long it is."""
    digits = opening[1]
    others = [in_seconds(int(own)) for own in re.findall(r"(?<=:)\d{9,16}(?=:)", text[opening.end() - 1 :])]

    def distance(count: int) -> float:
        return min((abs(in_seconds(int(digits[-count:])) - other) for other in others), default=0)

    counts = [count for count in reversed(_TIME_DIGITS) if count <= len(digits)]
    return opening.end(1) - min(counts, key=distance, default=len(digits))
