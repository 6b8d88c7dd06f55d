"""The carbon intensity of electricity over time."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from corehours.core.columns import epochs, floats
from corehours.core.errors import InputError
from corehours.core.settings.energy import Energy
from corehours.core.spreading import months_of
from corehours.engine.step import Outputs
from corehours.readers.tables.header import column_key
from corehours.readers.tables.reader import Row, TypedTable, read_table
from corehours.schemas import Contract, contract
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts

_HOUR, _DAY = 3600, 86400
# A time that needs no zone: one with an offset, or a count of seconds.
_OFFSET = re.compile(r"(?i)(?:z|utc|gmt|:\d\d(?:[.,]\d+)? ?[-+]\d\d?(?::?\d\d)?|^\d{9,}(?:\.\d+)?)$")
_OTHER_UNITS = re.compile(r"lb|kg.*kwh|(?:tco|tonnes?).*mwh")


class IntensityFile(NamedTuple):
    path: Path
    kind: str
    timezone: str

    @classmethod
    def of(cls, settings: Energy) -> "IntensityFile | None":
        if not (settings.enabled and isinstance(settings.intensity, Path)):
            return None
        return cls(settings.intensity, settings.intensity_kind, settings.intensity_timezone)

    def read(self) -> tuple[pa.Table, list[InputError]]:
        """Returns its periods, and what is wrong with it. A row that is wrong leaves a gap."""
        try:
            table = read_table(self.path, _contract(self.kind), timezone=self.timezone)
            periods, problems = _periods(table, _column(table, self.kind), ZoneInfo(self.timezone))
        except InputError as error:
            periods, problems = pa.table({"start_time": pa.nulls(0, pa.float64())}), [error]
        return periods, [problem.in_file(str(self.path)) for problem in problems]


def _contract(kind: str) -> Contract:
    """The column of the other kind is taken as text, so that a bad cell there does not cost its row."""
    whole = contract("intensity_csv")
    used = ("time", "intensity", kind)
    fields = (
        f if f.name in used else replace(f, type="string", minimum=None, maximum=None) for f in whole.fields
    )
    return replace(whole, fields=tuple(fields))


def _column(table: TypedTable, kind: str) -> str:
    positions = table.header.positions
    name = next((name for name in (kind, "intensity") if name in positions), None)
    if name is None:
        cause = f'it has no column for intensity_kind = "{kind}"; change that setting'
        raise InputError(cause, table.header_line)
    if _OTHER_UNITS.search(column_key(title := table.header.titles[positions[name]])):
        raise InputError(
            f"the column {title} must be in grams for each kWh; convert it, and correct its title",
            table.header_line,
        )
    return name


def _instants(rows: list[Row], zone: ZoneInfo) -> Iterator[float]:
    """Where clocks go back, a time with no offset comes twice, and the order of the rows decides."""
    times = [row.values["time"].astimezone(zone) for row in rows]
    is_backwards = len(times) > 1 and times[0] > times[-1]
    seen: set[datetime] = set()
    for row, time in zip(rows, times, strict=True):
        is_repeated = time.replace(fold=0).utcoffset() != time.replace(fold=1).utcoffset()
        if is_repeated and not _OFFSET.search(row.texts["time"]):
            time = time.replace(fold=int((time.replace(tzinfo=None) in seen) != is_backwards))
            seen ^= {time.replace(tzinfo=None)}
        yield time.timestamp()


def _periods(table: TypedTable, column: str, zone: ZoneInfo) -> tuple[pa.Table, list[InputError]]:
    """Each row lasts as long as most rows of the file do, and at most until the next."""
    given: dict[float, set[float]] = defaultdict(set)
    problems = list(table.problems)
    for row, instant in zip(table.rows, _instants(table.rows, zone), strict=True):
        values = given[instant]
        if (value := row.values[column]) is not None:
            if values and value not in values:
                cause = f"{row.texts['time']} is there twice with different values; keep only one zone's rows"
                problems.append(InputError(cause, row.line))
            values.add(value)
    start = np.array(sorted(given), float)
    steps, counts = np.unique(np.diff(start), return_counts=True)
    if len(steps) and steps[0] >= _DAY - _HOUR:
        raise InputError("its rows are a day or more apart; download the hourly figures", table.header_line)
    step = min(steps[counts.argmax()], _HOUR) if len(steps) else _HOUR
    end = np.minimum(start + step, np.append(start[1:], np.inf))
    grams = np.array([min(given[time]) if len(given[time]) == 1 else np.nan for time in start], float)
    periods = pa.table({"start_time": start, "end_time": end, "grams_per_kwh": grams})
    return periods.filter(~np.isnan(grams)), problems


def intensity_rows(file: IntensityFile, zone: str) -> Outputs:
    periods, _ = file.read()
    months, index = months_of(floats(periods["start_time"]), zone)
    return {"carbon_intensity": periods.append_column("month", pa.array(months, pa.string()).take(index))}


@dataclass(frozen=True)
class Intensity:
    """A constant, or else these files of carbon_intensity."""

    constant: float | None
    parts: list[Part]

    def mean(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The mean in kg for each kWh over each interval. NaN where any of the interval is unknown."""
        if self.constant is not None or not self.parts:
            return np.full(len(start), np.nan if self.constant is None else self.constant / 1000)
        periods = read_parts("carbon_intensity", self.parts)
        begins, ends = epochs(periods["start_time"]), epochs(periods["end_time"])
        grams = floats(periods["grams_per_kwh"])
        first = np.searchsorted(begins, start, "right") - 1
        last = np.maximum(np.searchsorted(begins, end, "left") - 1, first)
        gaps_before = np.cumsum(np.append(0, begins[1:] > ends[:-1]))
        is_known = (first >= 0) & (start < ends[first]) & (end <= ends[last])
        is_known &= gaps_before[first] == gaps_before[last]
        before = np.append(0, np.cumsum(grams * (ends - begins)))
        total = before[last] + grams[last] * (end - begins[last])
        total -= before[first] + grams[first] * (start - begins[first])
        mean = np.where(first == last, grams[first], np.maximum(total, 0) / np.maximum(end - start, 1e-6))
        return np.where(is_known, mean / 1000, np.nan)
