from collections import defaultdict
from itertools import pairwise
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corehours.core import spreading

EDGES = np.array([10.0, 20, 30, 35, 60, 70, 80])
intervals = st.tuples(
    st.sampled_from(["a", "b", "c", None]),
    st.integers(0, 90),
    st.integers(0, 90),
    st.none() | st.integers(1, 10**6),
)


def by_hand(rows):
    sums = defaultdict(lambda: None)
    for key, start, length, amount in rows:
        for period, (low, high) in enumerate(pairwise(EDGES)):
            overlap = min(high, start + length) - max(low, start)
            if overlap > 0 or (length == 0 and amount and low <= start < high):
                known = sums[key, period]
                if amount is not None:
                    sums[key, period] = (known or 0) + (amount * overlap / length if length else amount)
    return dict(sums)


@given(st.lists(intervals, max_size=12), st.sampled_from([7, 1000]))
def test_spread_equals_the_overlaps_worked_out_one_by_one(rows, cells):
    keys = pa.table({"key": pa.array([row[0] for row in rows], pa.string())})
    start, length, amount = (np.array([row[index] for row in rows], float) for index in (1, 2, 3))
    with mock.patch.object(spreading, "_CELLS", cells):
        result = spreading.spread(keys, start, start + length, {"sum": amount}, EDGES).to_pylist()
    assert {(row["key"], row["period"]): row["sum"] for row in result} == pytest.approx(by_hand(rows))


def test_days_and_hours_follow_the_clock_changes():
    assert sorted(set(np.diff(spreading.day_edges("2026-03", "America/New_York")) / 3600)) == [23, 24]
    assert len(spreading.hour_edges("2026-11", "America/New_York")) - 1 == 30 * 24 + 1
    assert np.diff(spreading.hour_edges("2026-01", "Asia/Kolkata"))[[0, 1, -1]].tolist() == [1800, 3600, 1800]
