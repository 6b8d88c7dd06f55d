"""What the Slurm collector asks for. tests/support/schedulers runs it against a real server."""

import re
from datetime import datetime
from itertools import pairwise

import pytest

from tests.support.head_node import DAY, HeadNode

pytestmark = pytest.mark.deep

JANUARY_20 = 1_800_403_200  # 2027-01-20T00:00Z
WORKING = '[ "$TZ $SLURM_TIME_FORMAT" = "UTC %s" ] && printf "JobID\\n1\\n"'


def head(tmp_path, *options):
    node = HeadNode(tmp_path, "slurm", *options, now=JANUARY_20)
    node.stand_in("sacct", WORKING)
    node.stand_in("scontrol", "echo 'ClusterName = alder'")
    node.stand_in("sacctmgr", "echo Name")
    return node


def windows(node):
    found = (re.search(r"--starttime (\S+) --endtime (\S+)", text) for text in node.texts("sacct"))
    return sorted(
        tuple((datetime.fromisoformat(f"{time}Z").timestamp() - JANUARY_20) / DAY for time in match.groups())
        for match in found
    )


def test_history_comes_in_weeks_and_then_each_night_overlaps(tmp_path):
    node = head(tmp_path, "--since", "2027-01")
    node.night(0)
    first = -19 - 14 / 24
    assert [round(start - first, 6) for start, _ in windows(node)] == [0, 7, 14]
    assert all(one[1] == other[0] for one, other in pairwise(windows(node)))
    node.night()
    assert windows(node)[-1] == (-2, 1)


def test_failed_and_missed_nights_are_caught_up(tmp_path):
    node = head(tmp_path, "--since", "2027-01-19")
    node.night(0)
    node.stand_in("sacct", "printf 'JobID\\nhalf'; echo 'Connection refused' >&2; exit 1")
    node.now += DAY
    said = node.run(status=1)
    assert "Connection refused" in said and "'sacct " in said
    assert not any("half" in text for text in node.texts())
    assert len(node.texts("nodes")) == 2
    node.stand_in("sacct", WORKING)
    node.night(9)
    assert windows(node) == [(-2, 5), (-38 / 24, 0), (5, 10)]
    assert "start=2027-01-19T00:00:00" in node.texts("event-history")[-1]


def test_an_earlier_first_day_starts_afresh(tmp_path):
    head(tmp_path, "--since", "2027-01-19").night(0)
    node = head(tmp_path, "--since", "2027-01-15")
    node.night(0)
    assert windows(node) == [(-134 / 24, 0), (-38 / 24, 0)]
    assert len(node.texts("nodes")) == 2


def test_weeks_with_no_jobs_leave_no_file(tmp_path):
    node = head(tmp_path, "--since", "2026-12")
    node.stand_in("sacct", "echo JobID")
    node.night(0)
    assert [end for _, end in windows(node)] == [0]


def limited(hours, code):
    """An sacct whose slurmdbd has this MaxQueryTimeRange."""
    return f"""
        while [ "$1" != --starttime ]; do shift; done
        echo JobID
        [ $(($(date -d "$4" +%s) - $(date -d "$2" +%s))) -gt {round(hours * 3600)} ] || exec echo 1
        echo 'sacct: error: slurmdbd: Too wide of a date range in query' >&2
        exit {code}
    """


@pytest.mark.parametrize("code", [1, 0])
def test_windows_shrink_to_what_slurmdbd_allows(tmp_path, code):
    node = head(tmp_path, "--since", "2027-01-15")
    node.stand_in("sacct", limited(24, code))
    node.night(0)
    found = windows(node)
    assert (found[0][0], found[-1][1]) == (-134 / 24, 0)
    assert all(one[1] == other[0] for one, other in pairwise(found))
    assert all(0.5 < end - start <= 1 for start, end in found)
    assert all(
        text.count("###") == 1 and "NTasks,MaxRSS,TRESUsageInTot" in text for text in node.texts("sacct")
    )
    node.night()
    assert max(end for _, end in windows(node)) == 1


@pytest.mark.parametrize("code", [1, 0])
def test_a_limit_that_no_window_meets_is_reported(tmp_path, code):
    node = head(tmp_path, "--since", "2027-01-19")
    node.stand_in("sacct", limited(0, code))
    assert node.run(status=1).count("Too wide") == 1
    assert node.texts("sacct") == []
