import pytest
from hypothesis import given
from hypothesis import strategies as st

from corehours.core.stray_times import latest_believed, sample_times

DAY = 86400
A_WEEK = [0, 1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("days", "archived_on", "now"),
    [
        pytest.param([*A_WEEK, 3650], 7, 6, id="a job ten years ahead"),
        pytest.param([*A_WEEK, 371], 7, 6, id="a wrong year"),
        pytest.param([*A_WEEK, 70], 7, 6, id="two months ahead of its own file"),
        pytest.param([*A_WEEK, *range(3650, 3700)], 7, 6, id="many jobs from a host with a wrong clock"),
        pytest.param([0, 3650], 1, 0, id="one of two"),
        pytest.param([*A_WEEK, 1000, 2000], 5000, 6, id="old logs with two strays that are past by now"),
        pytest.param([*A_WEEK, 70], 71, 70, id="the first job after a long outage"),
        pytest.param([*A_WEEK, 1000, 1001, 1002, 1003], 1003, 1003, id="a cluster that is in use again"),
        pytest.param([*A_WEEK, *range(70, 80)], -100, 79, id="a simulated clock"),
        pytest.param([-9000, *A_WEEK], -1000, 6, id="a stray time in the past of a simulated clock"),
        pytest.param([0, 1000], 5000, 1000, id="too little to go by"),
    ],
)
def test_the_latest_moment(days, archived_on, now):
    assert latest_believed({day * DAY: archived_on * DAY for day in days}) == now * DAY


@given(st.lists(st.integers(0, 100 * DAY)), st.integers(0, 20))
def test_sampling_in_pieces_equals_sampling_the_whole(times, cut):
    assert sample_times(sample_times(times[:cut]) + sample_times(times[cut:])) == sample_times(times)
