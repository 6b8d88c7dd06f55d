"""Puts the files that job records came from in the order in which they were written."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from corehours.readers.snapshots import time_taken

_DATE_IN_PATH = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)")


class Origin(NamedTuple):
    """The document that a record came from. One that was written later has a higher rank."""

    document: int
    path: str
    rank: int


class Dump(NamedTuple):
    document: int
    path: str
    # The latest moment that its content vouches for.
    latest_time: float | None
    # The other names under which the same bytes were found.
    copies: Sequence[str] = ()


def _times_in(path: str) -> Iterator[float]:
    if not (taken := time_taken(path, 0)).is_estimate:
        yield taken.epoch
    for day in _DATE_IN_PATH.findall(path):
        with suppress(ValueError):
            yield calendar.timegm(date(*map(int, day)).timetuple())


def writing_order(dumps: Sequence[Dump]) -> dict[int, tuple[float, ...]]:
    """By document, a key that is greater for one that was written later, and equal where nothing tells."""
    keys: dict[int, tuple[float, ...]] = {}
    by_path: dict[str, tuple[float, ...]] = defaultdict(lambda: (0, 0, -1))
    for dump in sorted(dumps):
        latest = dump.latest_time or 0
        named = [time for path in (dump.path, *dump.copies) for time in _times_in(path)]
        # A file that took another's place is the later one, whatever it holds.
        *before, versions = by_path[dump.path]
        key = max((max([latest, *named]), latest, 0), (*before, versions + 1))
        keys[dump.document] = by_path[dump.path] = key
    return keys


def ranked_origins(dumps: Sequence[Dump], keys: dict[int, tuple[float, ...]]) -> list[Origin]:
    """A rank, unlike a time, stays the same as a log grows."""
    ranks = {key: rank for rank, key in enumerate(sorted({keys[dump.document] for dump in dumps}))}
    return [Origin(dump.document, dump.path, ranks[keys[dump.document]]) for dump in dumps]
