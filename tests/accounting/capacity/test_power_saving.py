"""Slurm's nodes that are switched off or only planned. Its own rollup books neither as down."""

import pytest

from tests.support.sites import build, make_site, one_cluster, query
from tests.support.slurm import dump, written

START, HOUR = 1_773_100_800, 3600
SUMS = (
    "SELECT sum(capacity_core_hours), sum(down_core_hours), sum(drained_core_hours) FROM utilization_hourly"
)


def at(hour):
    return "Unknown" if hour is None else str(round(START + hour * HOUR))


def sums(folder, *events, more=""):
    """Over ten hours of three nodes with 32 cores each."""
    rows = [
        f"{node}|{at(start)}|{at(end)}|{state}|cpu={32 if node else 96}\n"
        for node, start, end, state in events
    ]
    files = [
        written(folder, f"### {at(10)}\nNodeName|TimeStart|TimeEnd|State|TRES\n" + "".join(rows), "events"),
        written(folder, dump({"Submit": at(0), "Start": at(0), "End": at(1)}), "jobs"),
        *([written(folder, more, "nodes")] if more else []),
    ]
    build(make_site(folder, one_cluster("slurm", *files)))
    return query(folder, SUMS)[0]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (
            [("", 0, None, ""), ("n2", 1, 9, "IDLE~"), ("n3", 2, 3, "DOWN*"), ("n1", 4, 6, "DRAIN~")],
            (960, 32, 64),
        ),
        ([("", 0, None, ""), ("n2", 1, None, "DOWN"), ("n2", 3, None, "IDLE~")], (960, 64, 0)),
        ([("", 0, None, ""), ("n3", 0, 4, "FUTR")], (4 * 64 + 6 * 96, 0, 0)),
        ([("", 2, None, ""), ("n3", 2, None, "FUTR~")], (640, 0, 0)),
    ],
)
def test_events(tmp_path, events, expected):
    assert sums(tmp_path, *events) == expected


def test_a_future_node_is_not_taken_twice_from_a_snapshot_that_lacks_it(tmp_path):
    states = {"n1": "IDLE", "n2": "MIXED+CLOUD+NOT_RESPONDING+POWERING_UP", "n3": "FUTURE"}
    nodes = "".join(f"NodeName={name} CPUTot=32 State={state}\n" for name, state in states.items())
    assert sums(tmp_path, ("", 0, None, ""), ("n3", 0, None, "FUTR"), more=f"### {at(5)}\n{nodes}") == (
        640,
        0,
        0,
    )
