"""The ways in which schedulers decay usage."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


class Decay(ABC):
    @property
    @abstractmethod
    def half_life(self) -> float:
        """In seconds. Infinite if usage never fades."""

    @abstractmethod
    def over(self, first: float, last: float, start: np.ndarray, end: np.ndarray) -> tuple[float, np.ndarray]:
        """Returns the fraction of usage at `first` that is left at `last`, and each run's decayed seconds.

        The runs must start before `last` and end after `first`.
        """

    def last_recalculation(self, time: float) -> float:
        """Returns the last moment, up to `time`, at which the scheduler recalculated its factors."""
        return time

    def faded_at(self, time: float, fraction: float) -> float:
        """Returns the moment at which the usage at `time` will have decayed to this fraction."""
        return time - self.half_life * math.log2(fraction)


def ticks(first: float, last: float, period: float, known: Sequence[float]) -> np.ndarray:
    """Lists the decay times from the last one before `first` until `last`. Each known one repeats."""
    anchor = max((time for time in known if time <= first), default=known[0])
    starts = [anchor + (first - anchor) // period * period, *(time for time in known if first < time <= last)]
    series = [np.arange(a, b, period) for a, b in zip(starts, [*starts[1:], last + period], strict=True)]
    times = np.concatenate(series)
    return times[times <= last]


@dataclass(frozen=True)
class Smooth(Decay):
    """Continuous decay, in which usage is multiplied by exp(-rate) each second."""

    rate: float

    @classmethod
    def halving_in(cls, seconds: float) -> "Smooth":
        return cls(math.log(2) / seconds if seconds else 0)

    @property
    def half_life(self) -> float:
        return math.log(2) / self.rate if self.rate else math.inf

    def over(self, first: float, last: float, start: np.ndarray, end: np.ndarray) -> tuple[float, np.ndarray]:
        until = np.minimum(end, last)
        length = until - np.maximum(start, first)
        if not self.rate:
            return 1, length
        added = np.exp(-self.rate * (last - until)) * -np.expm1(-self.rate * length) / self.rate
        return math.exp(-self.rate * (last - first)), added


@dataclass(frozen=True)
class Steps(Decay):
    """PBS: usage grows as jobs run, and at each tick all of it is multiplied by a factor."""

    factor: float
    period: float
    known_ticks: Sequence[float]

    @property
    def half_life(self) -> float:
        return math.inf if self.factor >= 1 else self.period / -math.log2(max(self.factor, 1e-9))

    def over(self, first: float, last: float, start: np.ndarray, end: np.ndarray) -> tuple[float, np.ndarray]:
        edges = np.array([first, *ticks(first, last, self.period, self.known_ticks)[1:], last])
        left = self.factor ** np.arange(len(edges) - 2, -1, -1)
        added = np.concatenate([[0], np.cumsum(left * np.diff(edges))])
        return left[0], np.interp(end, edges, added) - np.interp(start, edges, added)

    def faded_at(self, time: float, fraction: float) -> float:
        if self.factor >= 1:
            return math.inf
        steps = math.ceil(-math.log2(fraction) * self.half_life / self.period)
        return ticks(time, time, self.period, self.known_ticks)[0] + steps * self.period


@dataclass(frozen=True)
class Ticks(Decay):
    """Slurm: each tick decays all usage, and then adds what unfinished jobs have used since the last."""

    smooth: Smooth
    period: float
    known_ticks: Sequence[float]
    # If this is false, what a job used after its last tick is never charged.
    charges_at_job_end: bool

    @property
    def half_life(self) -> float:
        return self.smooth.half_life

    def last_recalculation(self, time: float) -> float:
        return ticks(time, time, self.period, self.known_ticks)[0]

    def over(self, first: float, last: float, start: np.ndarray, end: np.ndarray) -> tuple[float, np.ndarray]:
        times = ticks(first, last, self.period, self.known_ticks)
        left = np.exp(-self.smooth.rate * (times[-1] - times))
        whole = np.concatenate([[0], np.cumsum(self._charged(np.diff(times)) * left[1:])])
        # Find each run's first tick in the period, and the last tick before its end.
        opening = np.maximum(np.searchsorted(times, start, "right"), 1)
        closing = np.searchsorted(times, end, "left") - 1
        is_ticked = opening <= closing
        opening = np.minimum(opening, closing)
        head = self._charged(times[opening] - np.maximum(times[opening - 1], start)) * left[opening]
        added = np.where(is_ticked, head + whole[closing] - whole[opening], 0)
        if self.charges_at_job_end:
            added += (end <= last) * self._charged(end - np.maximum(times[closing], start)) * left[closing]
        return left[0], added

    def _charged(self, seconds: np.ndarray) -> np.ndarray:
        return seconds * np.exp(-self.smooth.rate * np.maximum(seconds, 0))
