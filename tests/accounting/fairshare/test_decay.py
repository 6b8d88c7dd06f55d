import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corehours.accounting.fairshare.decay import Smooth, Steps, Ticks, ticks

KNOWN = (30.5, 410.5)
TICKS = [*(30.5 + 60 * n for n in range(-1, 7)), *(410.5 + 60 * n for n in range(12))]
RATE = math.log(2) / 200
RUNS = st.lists(st.tuples(st.integers(0, 700), st.integers(1, 300)), min_size=1, max_size=5)
STOPS = st.lists(st.integers(1, 1000), min_size=1, max_size=5, unique=True).map(sorted)


def accrued(decay, runs, stops):
    start, length = np.array(runs, float).T
    usage, now = 0, 0
    for stop in stops:
        inside = (start < stop) & (start + length > now)
        left, added = decay.over(now, stop, start[inside], (start + length)[inside])
        usage, now = usage * left + added.sum(), stop
    return usage


def test_each_known_tick_repeats_until_the_next():
    assert ticks(0, 1000, 60, KNOWN).tolist() == [time for time in TICKS if time <= 1000]


@given(RUNS, STOPS)
def test_smooth_and_stepped_decay_equal_a_sum_over_half_seconds(runs, stops):
    moments = np.concatenate([np.arange(s + 0.25, min(s + length, stops[-1]), 0.5) for s, length in runs])
    smooth = np.exp(-RATE * (stops[-1] - moments)).sum() / 2
    steps = sum(0.7 ** sum(moment < tick <= stops[-1] for tick in TICKS) for moment in moments) / 2
    assert accrued(Smooth(RATE), runs, stops) == pytest.approx(smooth, rel=1e-5)
    assert accrued(Steps(0.7, 60, KNOWN), runs, stops) == pytest.approx(steps)


@given(RUNS, STOPS, st.booleans())
def test_ticks_equal_slurm_taken_event_by_event(runs, stops, charges_at_job_end):
    usage, previous, d = 0, TICKS[0], math.exp(-RATE)
    for time in sorted({*TICKS[1:], *(start + length for start, length in runs)}):
        if time > stops[-1]:
            break
        if is_tick := time in TICKS:
            usage *= d ** (time - previous)
        for start, length in runs:
            if start < time < start + length if is_tick else charges_at_job_end and time == start + length:
                usage += (time - max(previous, start)) * d ** (time - max(previous, start))
        previous = time if is_tick else previous
    assert accrued(Ticks(Smooth(RATE), 60, KNOWN, charges_at_job_end), runs, stops) == pytest.approx(usage)
