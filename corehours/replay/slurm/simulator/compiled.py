"""The entry points from Python. They are compiled once, and then come from Numba's cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.typed import List

from corehours.replay.slurm.simulator.events import advance, place_running_jobs
from corehours.replay.slurm.simulator.state import Simulator


class EntryPoints(NamedTuple):
    # It takes the fields before `ends`, those after it, and the nodes of the jobs that are already running.
    create: Callable[[tuple, tuple, np.ndarray], Simulator]
    # Its second argument says that `factors` has been filled in.
    advance: Callable[[Simulator, bool], int]
    logs: Callable[[Simulator], tuple[np.ndarray, np.ndarray]]


def _entry_points(sources: str) -> EntryPoints:
    """Numba's cache notices a change only in this file or in a closure, so each function uses `sources`."""

    def create(before: Any, after: Any, allocations: np.ndarray) -> Simulator:
        assert sources
        ends = List([(0.0, False, 0)])
        ends.clear()
        s = Simulator(*(before + (ends,) + after))  # noqa: RUF005
        place_running_jobs(s, allocations)
        return s

    def run(s: Simulator, has_new_factors: bool) -> int:
        assert sources
        if has_new_factors:
            s.factors_are_stale, s.in_order = False, 0
        return advance(s)

    def logs(s: Simulator) -> tuple[np.ndarray, np.ndarray]:
        assert sources
        return s.allocations[: s.allocation_count], s.waits[: s.wait_count]

    return EntryPoints(*(njit(cache=True)(function) for function in (create, run, logs)))


_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
SIMULATOR = _entry_points(hashlib.sha256(_SOURCES).hexdigest())
