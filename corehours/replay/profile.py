"""Free cores over time."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from math import inf
from typing import NamedTuple


class Reserved(NamedTuple):
    """Cores that are out of the pool from `start` to `end`."""

    start: float
    end: float
    cores: int


class Profile:
    """`free[i]` holds from `times[i]` to `times[i + 1]`. The last time is infinite."""

    def __init__(self, cores: int, reserved: Iterable[Reserved] = ()) -> None:
        steps: Counter[float] = Counter()
        for start, end, count in reserved:
            steps[start] -= count
            steps[end] += count
        self.times, self.free = [-inf], [cores]
        for time in sorted(steps):
            cores += steps[time]
            if max(0, cores) != self.free[-1]:
                self.times.append(time)
                self.free.append(max(0, cores))
        self.times.append(inf)

    def forget_before(self, now: float) -> None:
        if past := bisect_right(self.times, now) - 1:
            del self.times[:past], self.free[:past]
        self.times[0] = now

    def least(self, start: float, end: float) -> int:
        return min(self.free[bisect_right(self.times, start) - 1 : bisect_left(self.times, end)])

    def add(self, start: float, end: float, cores: int) -> None:
        if start >= end:
            return
        times, free = self.times, self.free
        first = bisect_left(times, start)
        if times[first] != start:
            times.insert(first, start)
            free.insert(first, free[first - 1])
        last = bisect_left(times, end, first)
        if times[last] != end:
            times.insert(last, end)
            free.insert(last, free[last - 1])
        for index in range(first, last):
            free[index] += cores
        if free[last] == free[last - 1]:
            del times[last], free[last]
        if first and free[first] == free[first - 1]:
            del times[first], free[first]

    def earliest(self, cores: int, length: float, booked: float = inf) -> float:
        """Returns the earliest start at which `cores` stay free for `length` seconds.

        A job that is already booked passes its start as `booked`, and never gets a later one.
        """
        start = enough = inf
        for time, free in zip(self.times, self.free):  # noqa: B905
            if time >= enough or time >= booked:
                break
            if free < cores:
                start = enough = inf
            elif start == inf:
                start, enough = time, time + length
        return start if start < booked else booked
