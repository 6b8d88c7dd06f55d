"""Puts rotated, overlapping and copied schedule files in order, and gives each run a serial number."""

from dataclasses import dataclass, replace
from functools import cmp_to_key

import numpy as np

from corehours.accounting.schedule.dating import NEARBY, is_regular, spacing
from corehours.accounting.schedule.logs import Log

# Where runs are not evenly spaced, a gap must be at least this long to show that some are missing.
_LOST_SECONDS = 600


@dataclass(frozen=True)
class FileRange:
    """The runs `first` to `last` of a file, whose serial numbers are greater by `offset`.

    An edge is a file's first or last run. It may continue in another file, so edges can share a serial.
    """

    log: Log
    first: int
    last: int
    offset: int
    is_edge: bool

    @property
    def end(self) -> int:
        return self.last + self.offset


def put_in_order(logs: list[Log]) -> list[FileRange]:
    by_age = sorted(logs, key=cmp_to_key(_compare_ages))
    distinct = list({log.checksums.tobytes(): log for log in reversed(by_age)}.values())[::-1]
    # qsched's helper keeps a copy of one run under this name.
    distinct = [log for log in distinct if not log.name.endswith(".last")] or distinct
    dated = [log for log in distinct if len(log.dated)]
    dated.sort(key=lambda log: (log.starting[log.dated[0]], -log.dated[0], -log.entries[0], -log.last))
    undated = [log for log in distinct if not len(log.dated) and not any(_contains(d, log) for d in dated)]
    sequence = _Sequence()
    for log in dated:
        if sequence.shared_offset(log) is None:
            for undated_log in list(undated):
                if sequence.has_room(undated_log, log):
                    undated.remove(undated_log)
                    sequence.add(undated_log)
        sequence.add(log)
    for log in undated:
        if log.not_after >= sequence.latest_time:
            sequence.add(log)
    return sequence.ranges


def _compare_ages(one: Log, other: Log) -> int:
    if one.was_saved_before(other):
        return -1
    return 1 if other.was_saved_before(one) else 0


def _contains(log: Log, other: Log) -> bool:
    shift = log.overlap(other)
    return shift is not None and shift >= 0 and shift + other.last <= log.last


class _Sequence:
    def __init__(self) -> None:
        self.ranges: list[FileRange] = []
        # The latest dated runs.
        self._serials, self._times = np.zeros(0, np.int64), np.zeros(0)

    @property
    def latest_time(self) -> float:
        return float(self._times[-1]) if len(self._times) else -np.inf

    def shared_offset(self, log: Log) -> int | None:
        if not self.ranges:
            return None
        shift = self.ranges[-1].log.overlap(log)
        return None if shift is None else self.ranges[-1].offset + shift

    def has_room(self, undated_log: Log, following: Log) -> bool:
        """Whether a file in which no job started belongs between the sequence and the following file."""
        if (
            undated_log.not_before > following.starting[following.dated[0]]
            or undated_log.not_after < self.latest_time
        ):
            return False
        if not len(self._times):
            return (
                undated_log.was_saved_before(following)
                or undated_log.not_after < following.starting[following.dated[-1]]
            )
        is_next = self.ranges[-1].log.was_saved_before(undated_log) and undated_log.was_saved_before(
            following
        )
        if is_next or self.shared_offset(undated_log) is not None:
            return True
        # Its name may mislead, so it may also fill a gap. A file of markers alone would fit any gap.
        return bool(undated_log.entries.any()) and 0 < undated_log.last <= self._missing_runs(following)

    def _missing_runs(self, log: Log) -> int:
        """Estimates how many runs lie between the sequence and this file. It is negative if they overlap."""
        own = log.dated[:NEARBY]
        rates = np.concatenate(
            [np.diff(self._times) / np.diff(self._serials), np.diff(log.starting[own]) / np.diff(own)]
        )
        step, elapsed = spacing(rates), log.starting[own[0]] - self.latest_time
        present = self.ranges[-1].end + own[0] - self._serials[-1]
        missing = round(elapsed / step) - int(present)
        if not is_regular(rates):
            return missing if missing * step > max(_LOST_SECONDS, elapsed / 2) else 0
        # A busy scheduler falls a little behind its interval.
        return missing if abs(missing) > present / 100 else 0

    def _offset(self, log: Log) -> int:
        if not self.ranges:
            return 0
        if (shared := self.shared_offset(log)) is not None:
            return shared
        tail = self.ranges[-1]
        missing = self._missing_runs(log) if len(log.dated) and len(self._times) else 0
        if missing > 0:
            return tail.end + 2
        shift = tail.last + missing
        is_repeat = shift >= 0 and -missing <= log.last and tail.log.agrees_with(log, shift)
        return tail.end + missing if is_repeat else tail.end

    def add(self, log: Log) -> None:
        offset, ranges = self._offset(log), self.ranges
        has_head = True
        if ranges and offset < (tail := ranges[-1]).end:
            if (offset + log.last, log.entries[-1]) <= (tail.end, tail.log.entries[-1]):
                return
            # The later file takes over at its first marker, from where it can be read without the other.
            while ranges and ranges[-1].first + ranges[-1].offset > offset:
                ranges.pop()
            if ranges:
                ranges[-1] = replace(ranges[-1], last=min(ranges[-1].last, offset - ranges[-1].offset))
            has_head = not ranges or ranges[-1].end < offset
        if has_head and log.entries[0]:
            ranges.append(FileRange(log, 0, 0, offset, True))
        if log.last > 1:
            ranges.append(FileRange(log, 1, log.last - 1, offset, False))
        if log.last:
            ranges.append(FileRange(log, log.last, log.last, offset, True))
        if len(log.dated):
            earlier = self._serials < log.dated[0] + offset
            self._serials = np.concatenate([self._serials[earlier], log.dated + offset])[-NEARBY:]
            self._times = np.concatenate([self._times[earlier], log.starting[log.dated]])[-NEARBY:]
