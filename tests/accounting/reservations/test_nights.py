"""What a night builds again, and what it publishes. The snapshots are synthetic."""

import shutil
from datetime import UTC, datetime

import pytest

from corehours.core.site import Site
from corehours.engine.registry import step_of
from corehours.engine.workspace import open_workspace
from tests.support.reservations import epoch
from tests.support.sites import build, contents, make_site, one, one_cluster, query

HOUR = 3600


@pytest.fixture
def site(tmp_path):
    (tmp_path / "in").mkdir()
    return make_site(tmp_path, one_cluster("slurm", "in"))


def snapshot(site, taken, start=None, hours=0.5, flags="HOURLY", nodes=3, users="ann"):
    """Unless it has a start, the reservation began in the hour of the snapshot."""
    time = int(epoch(f"{taken}Z"))
    begin = epoch(f"{start}Z") if start else time // HOUR * HOUR
    first, last = (
        f"{datetime.fromtimestamp(t, UTC):%Y-%m-%dT%H:%M:%S}" for t in (begin, begin + hours * HOUR)
    )
    (site / "in" / f"{time}.txt").write_text(
        f"### {time} scontrol show reservation\n"
        f"ReservationName=r StartTime={first} EndTime={last} Nodes=n[1-{nodes}] Flags={flags} "
        f"TRES=cpu={4 * nodes} Users={users} State=ACTIVE\n"
    )


def months_built(workspace):
    steps = ("reservation_hourly", "reservation_occurrences", "reservation_nodes")
    return [[key.variant or key.month for key in workspace.built[step]] for step in steps]


def test_a_night_writes_only_the_nodes_that_came_within_the_horizon(site):
    snapshot(site, "2026-01-10T00:10")
    build(site)
    snapshot(site, "2026-01-11T00:10")
    assert months_built(build(site)) == [["2026-01"], ["2026-01"], ["2027-01"]]
    # A day has passed and 366 are planned, with both ends included.
    rows = 3 * (367 * 24 + 1)
    assert query(site, "SELECT month, count(*) FROM reservation_nodes GROUP BY ALL") == [("2026-01", rows)]


@pytest.mark.deep
def test_plans_move_on_to_the_latest_month_and_make_none_of_their_own(site):
    snapshot(site, "2026-01-31T00:10")
    build(site)
    snapshot(site, "2026-02-01T00:10")
    assert build(site).state.staged.notes["span"] == ["2026-01", "2026-02"]
    by_month = "SELECT month, count(*) FROM reservation_nodes GROUP BY ALL ORDER BY ALL"
    assert query(site, by_month) == [("2026-01", 3 * 24), ("2026-02", 3 * (366 * 24 + 1))]
    snapshot(site, "2026-02-02T00:10")
    assert months_built(build(site)) == [["2026-02"], ["2026-02"], ["2027-02"]]
    nightly = contents(site)
    shutil.rmtree(site / "warehouse")
    build(site)
    assert contents(site) == nightly


def test_the_hours_of_a_later_month_reach_the_occurrence_that_began_before_it(site):
    long = {"start": "2026-01-31T00:00", "hours": 240, "flags": ""}
    snapshot(site, "2026-02-01T00:00", **long)
    build(site)
    snapshot(site, "2026-02-02T00:00", **long)
    assert months_built(build(site)) == [["2026-02"], ["2026-01"], []]
    assert one(site, "SELECT reserved_core_hours FROM reservation_occurrences") == 12 * 48


def test_a_month_that_waits_keeps_its_published_rows_of_a_task_that_returns_several_months(site):
    long = {"start": "2026-02-01T00:00", "hours": 240, "flags": ""}
    changes = """SELECT month, new_value FROM reservation_changes
                 WHERE attribute = 'authorized_users' ORDER BY time"""
    snapshot(site, "2026-01-02T00:00", **long)
    snapshot(site, "2026-02-02T00:00", **long, users="bo")
    build(site)
    assert query(site, changes) == [("2026-02", "bo")]

    # Both months get other changes, but only February gets more hours.
    snapshot(site, "2026-01-03T00:00", **long, users="bo")
    snapshot(site, "2026-02-03T00:00", **long, users="cy")
    with open_workspace(Site.locate(site)) as workspace:
        workspace.ingest()
        for table in ("share_trees", "share_settings", "reservation_changes"):
            workspace.build(step_of(table))
        assert list(workspace.waiting.months) == ["2026-02"]
        workspace.publish()
    assert query(site, changes) == [("2026-01", "bo"), ("2026-02", "bo")]

    build(site)
    assert query(site, changes) == [("2026-01", "bo"), ("2026-02", "cy")]
