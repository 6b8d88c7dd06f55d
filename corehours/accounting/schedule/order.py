"""Lays rotated, overlapping and copied schedule files along one line of serial numbers."""

from dataclasses import dataclass, replace
from functools import cmp_to_key

import numpy as np

from corehours.accounting.schedule.dating import NEARBY, is_regular, spacing
from corehours.accounting.schedule.logs import Log

# Where runs are not evenly spaced, only this much time unaccounted for shows that some are missing.
_LOST_SECONDS = 600


@dataclass(frozen=True)
class Stretch:
    """Runs `first` to `last` of a file. Edges of several files may share one serial."""

    log: Log
    first: int
    last: int
    offset: int
    is_edge: bool

    @property
    def end(self) -> int:
        return self.last + self.offset


def lay_out(logs: list[Log]) -> list[Stretch]:
    by_age = sorted(logs, key=cmp_to_key(_compare_ages))
    distinct = list({log.checksums.tobytes(): log for log in reversed(by_age)}.values())[::-1]
    # qsched's helper keeps a copy of one run under this name.
    distinct = [log for log in distinct if not log.name.endswith(".last")] or distinct
    dated = [log for log in distinct if len(log.dated)]
    dated.sort(key=lambda log: (log.starting[log.dated[0]], -log.dated[0], -log.entries[0], -log.last))
    undated = [log for log in distinct if not len(log.dated) and not any(_holds(d, log) for d in dated)]
    line = _Line()
    for log in dated:
        if line.shared_offset(log) is None:
            for filler in list(undated):
                if line.has_room(filler, log):
                    undated.remove(filler)
                    line.add(filler)
        line.add(log)
    for log in undated:
        if log.not_after >= line.latest_time:
            line.add(log)
    return line.stretches


def _compare_ages(one: Log, other: Log) -> int:
    return other.was_saved_before(one) - one.was_saved_before(other)


def _holds(log: Log, other: Log) -> bool:
    shift = log.overlap(other)
    return shift is not None and shift >= 0 and shift + other.last <= log.last


class _Line:
    def __init__(self) -> None:
        self.stretches: list[Stretch] = []
        # The latest dated runs.
        self._serials, self._times = np.zeros(0, np.int64), np.zeros(0)

    @property
    def latest_time(self) -> float:
        return float(self._times[-1]) if len(self._times) else -np.inf

    def shared_offset(self, log: Log) -> int | None:
        if not self.stretches:
            return None
        shift = self.stretches[-1].log.overlap(log)
        return None if shift is None else self.stretches[-1].offset + shift

    def has_room(self, filler: Log, following: Log) -> bool:
        """Whether a file in which no job started belongs here, before that one."""
        if filler.not_before > following.starting[following.dated[0]] or filler.not_after < self.latest_time:
            return False
        if not len(self._times):
            return (
                filler.was_saved_before(following)
                or filler.not_after < following.starting[following.dated[-1]]
            )
        is_next = self.stretches[-1].log.was_saved_before(filler) and filler.was_saved_before(following)
        if is_next or self.shared_offset(filler) is not None:
            return True
        # Its name may mislead. A file of markers alone would fit any gap, so there only the name can say.
        return bool(filler.entries.any()) and 0 < filler.last <= self._missing_runs(following)

    def _missing_runs(self, log: Log) -> int:
        """How many runs the clock asks for between the end and this file. Negative where they overlap."""
        own = log.dated[:NEARBY]
        rates = np.concatenate(
            [np.diff(self._times) / np.diff(self._serials), np.diff(log.starting[own]) / np.diff(own)]
        )
        step, elapsed = spacing(rates), log.starting[own[0]] - self.latest_time
        present = self.stretches[-1].end + own[0] - self._serials[-1]
        missing = round(elapsed / step) - int(present)
        if not is_regular(rates):
            return missing if missing * step > max(_LOST_SECONDS, elapsed / 2) else 0
        # A busy scheduler falls a little behind its interval.
        return missing if abs(missing) > present / 100 else 0

    def _offset(self, log: Log) -> int:
        if not self.stretches:
            return 0
        if (shared := self.shared_offset(log)) is not None:
            return shared
        tail = self.stretches[-1]
        missing = self._missing_runs(log) if len(log.dated) and len(self._times) else 0
        if missing > 0:
            return tail.end + 2
        shift = tail.last + missing
        is_repeat = shift >= 0 and -missing <= log.last and tail.log.agrees_with(log, shift)
        return tail.end + missing if is_repeat else tail.end

    def add(self, log: Log) -> None:
        offset, stretches = self._offset(log), self.stretches
        if stretches and offset < (tail := stretches[-1]).end:
            if (offset + log.last, log.entries[-1]) <= (tail.end, tail.log.entries[-1]):
                return
            # The later file takes over at its first marker, from where it can be read without the other.
            while stretches and stretches[-1].first + stretches[-1].offset > offset:
                stretches.pop()
            if stretches:
                stretches[-1] = replace(
                    stretches[-1], last=min(stretches[-1].last, offset - stretches[-1].offset)
                )
            has_head = not stretches or stretches[-1].end < offset
        else:
            has_head = True
        if has_head and log.entries[0]:
            stretches.append(Stretch(log, 0, 0, offset, True))
        if log.last > 1:
            stretches.append(Stretch(log, 1, log.last - 1, offset, False))
        if log.last:
            stretches.append(Stretch(log, log.last, log.last, offset, True))
        if len(log.dated):
            earlier = self._serials < log.dated[0] + offset
            self._serials = np.concatenate([self._serials[earlier], log.dated + offset])[-NEARBY:]
            self._times = np.concatenate([self._times[earlier], log.starting[log.dated]])[-NEARBY:]
