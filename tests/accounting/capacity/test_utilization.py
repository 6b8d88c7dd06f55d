from datetime import UTC, datetime

import pytest

from tests.support.files import shared
from tests.support.sites import build, contents, make_site, query
from tests.support.slurm import ALDER, dump

HOUR = 3600
# Hour 0. February begins at hour 4.
ORIGIN = int(datetime(2026, 1, 31, 20, tzinfo=UTC).timestamp())


def at(hour):
    return str(int(ORIGIN + hour * HOUR))


def jobs(*spans):
    common = {"Submit": at(0), "Elapsed": None}
    return dump(*({**common, "JobID": at(first), "Start": at(first), "End": at(end)} for first, end in spans))


def snapshot(hour, **states):
    nodes = "".join(f"NodeName={name} CPUTot=10 State={state}\n" for name, state in states.items())
    return f"### {at(hour)} scontrol -o show node\n{nodes}"


def events(*rows):
    lines = (
        f"{node}|{at(first)}|{at(end) if end else 'Unknown'}|{rest}\n" for node, first, end, rest in rows
    )
    return "NodeName|TimeStart|TimeEnd|State|TRES\n" + "".join(lines)


def site_of(folder, clusters, more="", zone="UTC"):
    config = f'timezone = "{zone}"\n'
    for name, files in clusters.items():
        (folder / name).mkdir()
        for number, text in enumerate(files):
            (folder / name / f"{number}.txt").write_text(text)
        config += f'[clusters.{name}]\nscheduler = "slurm"\nfiles = ["{name}"]\n'
        config += "" if name == "unknown" else "cores = 7\n"
    return make_site(folder, config + more)


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    work = jobs((0.5, 1), (4, 6))
    clusters = {
        "unknown": [work],
        "setting": [work],
        "snapshots": [
            work,
            snapshot(1, a="IDLE", b="DOWN") + snapshot(2.5, a="IDLE+DRAIN", b="IDLE", c="IDLE"),
            snapshot(2.5, a="IDLE+DRAIN", b="IDLE", c="IDLE") + snapshot(5, a="IDLE"),
        ],
        "events": [
            work,
            events(("", -900, 5, "|cpu=20"), ("a", 0.5, None, "DOWN|cpu=10"), ("b", 5, None, "DRAIN|cpu=8")),
            events(("a", 0.5, 4.5, "DOWN|cpu=10"), ("", 5, None, "|cpu=40")),
        ],
        "both": [
            work,
            snapshot(0, a="IDLE", b="IDLE")
            + snapshot(1, a="DOWN", b="IDLE")
            + snapshot(3, a="IDLE", b="IDLE"),
            events(("a", 0.75, 1.5, "DOWN|"), ("b", 2.5, None, "DRAIN|")),
        ],
        "sizeless": [work, events(("a", 0, 1, "DOWN|"))],
    }
    alder = (
        f'[clusters.alder]\nscheduler = "slurm"\ntimezone = "America/New_York"\nfiles = ["{ALDER}/s*/*"]\n'
    )
    site = site_of(tmp_path_factory.mktemp("site"), clusters, alder)
    build(site)
    sql = "SELECT {} FROM utilization_hourly WHERE cluster = ? ORDER BY hour"
    return lambda cluster, name: [value for (value,) in query(site, sql.format(name), cluster)]


def test_every_hour_from_the_first_data_to_now_has_a_row(column):
    assert column("unknown", "used_core_hours") == [2, 0, 0, 0, 4, 4]
    assert column("unknown", "month") == ["2026-01"] * 4 + ["2026-02"] * 2


def test_what_nothing_gives_is_null(column):
    for name in ("capacity", "down", "drained", "reserved_idle"):
        assert column("unknown", f"{name}_core_hours") == [None] * 6


def test_the_setting_serves_where_no_file_does(column):
    assert column("setting", "capacity_core_hours") == [7] * 6


def test_a_snapshot_holds_until_the_next_and_the_first_also_backwards(column):
    assert column("snapshots", "capacity_core_hours") == [20, 20, 25, 30, 30, 10]
    assert column("snapshots", "capacity_is_estimate") == [True] + [False] * 5
    assert column("snapshots", "down_core_hours") == [None, 10, 5, 0, 0, 0]
    assert column("snapshots", "drained_core_hours") == [None, 0, 5, 10, 10, 0]


def test_events_from_overlapping_listings(column):
    assert column("events", "capacity_core_hours") == [20] * 5 + [40]
    assert column("events", "down_core_hours") == [5, 10, 10, 10, 5, 0]
    assert column("events", "drained_core_hours") == [0] * 5 + [8]


def test_events_give_exact_times_and_a_snapshot_ends_an_open_one(column):
    assert column("both", "down_core_hours") == [2.5, 5, 0, 0, 0, 0]
    assert column("both", "drained_core_hours") == [0, 0, 5, 0, 0, 0]


def test_an_outage_of_unknown_size_is_null(column):
    assert column("sizeless", "down_core_hours") == [None, 0, 0, 0, 0, 0]


def test_the_real_capture(column):
    assert column("alder", "capacity_core_hours") == [3 * 16 + 32] * 2


def test_growing_logs_leave_old_months_alone_and_equal_a_full_run(tmp_path):
    size = ("", -900, None, "|cpu=10")
    site = site_of(
        tmp_path, {"c": [jobs((0, 1), (5, 6)), snapshot(1, a="IDLE") + snapshot(5, a="IDLE"), events(size)]}
    )
    build(site)
    with (site / "c" / "0.txt").open("a") as log:
        log.write(jobs((30, 31)).replace(f"|{at(0)}|", f"|{at(29)}|"))
    with (site / "c" / "1.txt").open("a") as log:
        log.write(snapshot(30, a="DOWN"))
    (site / "c" / "3.txt").write_text(events(size, ("a", 29, None, "DOWN|cpu=10")))
    assert [key.month for key in build(site).built["utilization_hourly"]] == ["2026-02"]
    nightly = contents(site)
    build(site, full=True)
    assert contents(site) == nightly


def test_a_month_that_begins_within_an_hour(tmp_path):
    site = site_of(tmp_path, {"c": [jobs((-2, 0))]}, zone="Asia/Kolkata")
    build(site)
    sql = "SELECT month, capacity_core_hours, used_core_hours FROM utilization_hourly ORDER BY hour, month"
    assert query(site, sql) == [("2026-01", 3.5, 2), ("2026-02", 3.5, 2), ("2026-02", 7, 4)]


def test_long_jobs_are_split_between_months_as_xdmod_does(tmp_path):
    path = shared("public/xdmod/phillips.log.gz")
    build(make_site(tmp_path, f'[clusters.c]\nscheduler = "slurm"\nfiles = ["{path}"]\n'))
    sql = "SELECT month, round(sum(used_core_hours), 4) FROM utilization_hourly GROUP BY ALL ORDER BY ALL"
    assert query(tmp_path, sql) == [("2016-12", 9994.7011), ("2017-01", 1773.2872)]
