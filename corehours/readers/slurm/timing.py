"""When each Slurm run started and ended, from whichever columns the site chose."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import first_known, flags
from corehours.readers.slurm.cells import Instants
from corehours.readers.slurm.fields import Fields
from corehours.readers.slurm.quantities import count
from corehours.readers.slurm.vocabulary import NO_TIME
from corehours.readers.times import JobTimes, settle_job_times

RUNAWAY_CURE = "run `sacctmgr show runawayjobs`, and dump the period again"


class Timing(NamedTuple):
    times: JobTimes
    elapsed: np.ndarray
    suspended: np.ndarray
    state: pa.Array
    # Rows that cannot be placed in time, by the reason.
    faults: dict[str, np.ndarray]

    @property
    def started(self) -> np.ndarray:
        return ~np.isnan(self.times.start)


def timing(fields: Fields, state: pa.Array, elapsed: np.ndarray, zone: str) -> Timing:
    def is_in(*states: str) -> np.ndarray:
        return flags(pc.is_in(state, pa.array(states)))

    submit, eligible, start, end = (fields.instants(n, zone) for n in ("submit", "eligible", "start", "end"))
    bad_start = fields.unreadable("start", start[0], *NO_TIME)
    bad_end = fields.unreadable("end", end[0], *NO_TIME)
    suspended = fields.seconds("suspended")
    span = elapsed + np.nan_to_num(suspended)

    has_no_end = np.isnan(end[0]) & ~bad_end & fields.has("end")
    is_open = is_in("running", "suspended") | (is_in("unknown") & has_no_end)
    waited = is_in("pending") | _never_started(
        fields, start[0], end[0], elapsed, is_in("cancelled"), bad_start
    )
    clipped = is_in("running") & ~np.isnan(end[0])
    fields.warn(
        "running jobs have an End, so sacct was probably run with -T, which cuts runs short. Dump the "
        "period again without -T",
        clipped,
    )
    # With no end in its database, Slurm counts Elapsed up to the moment of the dump.
    is_end_lost = has_no_end & ~is_open & ~waited & flags(pc.not_equal(fields.raw("end"), ""))

    start = _without(_filled(start, end, -span), waited)
    end = _without(_filled(end, start, span), is_in("pending"))
    times = settle_job_times(submit, eligible, start, end, span)
    gap = times.finish - times.start - elapsed
    elapsed = first_known(elapsed, times.finish - times.start - np.nan_to_num(suspended))
    times = times._replace(finish=np.where(is_open, np.nan, times.finish))
    if not fields.has("suspended") and fields.has("end") and fields.has("start"):
        suspended = np.where((gap >= 0) & ~is_open, gap, np.nan)
    fields.warn(
        "local times fall in the repeated hour when the clocks go back, so the earlier hour was "
        "assumed. To avoid this, run sacct with SLURM_TIME_FORMAT=%s",
        times.is_ambiguous,
    )
    if not fields.has("state"):
        state = pc.if_else(is_open, pc.if_else(waited, "pending", "running"), state)
    hint = "; times must read 2026-01-31T23:59:59, or be epochs (SLURM_TIME_FORMAT=%s)"
    faults = {
        f"the start time cannot be read{hint}": ~waited & np.isnan(times.start),
        f"the end time cannot be read{hint}": ~waited & ~is_open & np.isnan(times.finish),
        f"the job has ended but has no End, so its length is unknown; {RUNAWAY_CURE}": is_end_lost,
    }
    elapsed, suspended = _without((elapsed, suspended), waited)
    return Timing(times, elapsed, suspended, state, faults)


def _never_started(
    fields: Fields,
    start: np.ndarray,
    end: np.ndarray,
    elapsed: np.ndarray,
    is_cancelled: np.ndarray,
    bad_start: np.ndarray,
) -> np.ndarray:
    """Up to Slurm 21.08 a job that was cancelled while waiting has a start, equal to its end."""
    took_no_time = first_known(elapsed, end - start, np.zeros(len(start))) == 0
    if fields.has("nodelist"):
        no_nodes = flags(pc.starts_with(fields.raw("nodelist"), "None assi"))
    else:
        no_nodes = is_cancelled & ~(fields.number("allocnodes", count) > 0)
    no_start = np.isnan(start) & ~bad_start & (fields.has("start") | np.isnan(end))
    return took_no_time & (no_nodes | no_start)


def _filled(times: Instants, others: Instants, difference: np.ndarray) -> Instants:
    return first_known(times[0], others[0] + difference), first_known(times[1], others[1] + difference)


def _without(pair: Instants, where: np.ndarray) -> Instants:
    return np.where(where, np.nan, pair[0]), np.where(where, np.nan, pair[1])
