"""One schedule file's runs as arrays, and how two files are compared to find their order and overlap."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import numpy as np

from corehours.core.columns import epochs
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts

# Files saved closer together than this were copied together, and their times say nothing.
_COPYING_SECONDS = 10


@dataclass(eq=False)
class Log:
    """The arrays are indexed by run. Run 0 precedes the first marker; it and the last may be incomplete."""

    document: int
    name: str
    saved: float
    entries: np.ndarray
    checksums: np.ndarray
    starting: np.ndarray
    earliest_end: np.ndarray
    not_before: float
    not_after: float

    @classmethod
    def load(cls, document: int, path: str, parts: list[Part]) -> "Log":
        table = read_parts("schedule_interval_records", parts)
        saved, starting, starts, ends = (
            epochs(table[name]) for name in ("saved_time", "starting_time", "latest_start", "earliest_end")
        )
        entries, checksums = table["entries"].to_numpy(), table["checksum"].to_numpy()
        window = float(np.fmax.reduce(starts, initial=-np.inf)), float(np.fmin.reduce(ends, initial=np.inf))
        return cls(document, PurePath(path).name, saved[-1], entries, checksums, starting, ends, *window)

    @property
    def last(self) -> int:
        return len(self.entries) - 1

    @cached_property
    def dated(self) -> np.ndarray:
        """The runs that give their own time."""
        return np.flatnonzero(~np.isnan(self.starting))

    def was_saved_before(self, other: "Log") -> bool:
        if abs(self.saved - other.saved) > _COPYING_SECONDS:
            return bool(self.saved < other.saved)
        return _age_by_name(self.name) < _age_by_name(other.name)

    def agrees_with(self, other: "Log", shift: int) -> bool:
        """Whether the whole runs that both have are equal, if the other's run 0 is this one's `shift`."""
        first, end = max(1, shift + 1), min(self.last, other.last + shift)
        return end <= first or np.array_equal(
            self.checksums[first:end], other.checksums[first - shift : end - shift]
        )

    def overlap(self, other: "Log") -> int | None:
        """Finds the other file's run 0 in this file, by a job start or a change that both files show."""
        _, ours, theirs = np.intersect1d(
            self.starting[self.dated], other.starting[other.dated], return_indices=True
        )
        pairs = zip(self.dated[ours].tolist(), other.dated[theirs].tolist(), strict=True)
        if shifts := Counter(here - there for here, there in pairs):
            return shifts.most_common(1)[0][0]
        mine, whole = self.checksums[1:-1], other.checksums[1:-1]
        changes = np.flatnonzero(whole[1:] != whole[:-1])
        for change in (*changes[:1], *changes[-1:]):
            for place in np.flatnonzero((mine[:-1] == whole[change]) & (mine[1:] == whole[change + 1])):
                if self.agrees_with(other, int(place - change)):
                    return int(place - change)
        return None


def _age_by_name(name: str) -> tuple[int, int, str]:
    """logrotate numbers older files higher, dates sort as text, and the live file has no suffix."""
    name = re.sub(r"\.(gz|bz2|xz|zst)$", "", name)
    if numbered := re.fullmatch(r"schedule\.(\d{1,3})", name):
        return 0, -int(numbered[1]), name
    return 2 if name == "schedule" else 1, 0, name
