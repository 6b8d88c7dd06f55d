"""JOB_RESIZE and EVENT_ADRSV_FINISH, in synthetic records. T is Saturday 2026-01-31, 22:00 UTC."""

import pytest

from corehours.readers.erasing import Chosen
from corehours.readers.lsf.erasing import drop_text
from tests.support.fuzzing import check_cuts, check_damage
from tests.support.lsf import record, reservation, resize
from tests.support.pbs import T, log, pick
from tests.support.reading import read, runs
from tests.support.sites import build, command, make_site, one_cluster, query

HOUR, DAY = 3600, 86400
GROWN_AND_SHRUNK = (
    resize(40, ["a", "a"], ["4*b"]),
    resize(90, ["2*a", "4*b"], ["a", "4*b"], since=40),
    record(request="rusage[mem=1024:ngpus_physical=1, vcs=2:duration=1]"),
)


def test_each_size_is_a_run(tmp_path):
    rows = runs(log(tmp_path, *GROWN_AND_SHRUNK))
    assert pick(rows, "state", "start_time", "finish_time", "wait_seconds", "num_cores", "node_list") == [
        ("resized", 10, 40, 10, 2, "a"),
        ("resized", 40, 90, 0, 6, "a,b"),
        ("completed", 90, 110, 0, 1, "a"),
    ]
    assert pick(rows, "run_seconds", "max_mem_gb", "num_gpus", "account", "exit_status") == [
        (30, 1, 1, "chip", None),
        (50, 2, 2, "chip", None),
        (20, 1, 1, "chip", 0),
    ]


def test_memory_follows_the_sites_settings(tmp_path):
    rows = runs(log(tmp_path, *GROWN_AND_SHRUNK), lsf_memory_scope="slot", lsf_memory_unit="GB")
    assert [row["max_mem_gb"] for row in rows] == [2048, 6144, 1024]


def test_measured_totals_are_kept(tmp_path):
    finish = record(run=50).replace("-1 " * 19, "90 10 " + "-1 " * 17).replace("0 -1 0", "0 1048576 0", 1)
    rows = runs(log(tmp_path, resize(60, ["3*a"], ["2*a"]), finish))
    assert pick(rows, "run_seconds", "suspended_seconds", "cpu_seconds", "peak_mem_gb") == [
        (25, 25, 75, 1),
        (25, 25, 25, None),
    ]


def test_a_resize_belongs_to_its_own_run_and_task(tmp_path):
    path = log(
        tmp_path,
        resize(50, ["a"], ["b"], index=2, allocated=["8*a"]),
        resize(50, ["a", "b"], ["b"], index=2, since=50),
        record(index=1),
        record(index=2, status=32, reason=10),
        record(index=2, start=200, finish=300),
        resize(400, ["9*a"], ["a"], job=8),
    )
    assert sorted(pick(runs(path, path), "task_id", "start_time", "state", "num_cores")) == [
        (1, 10, "completed", 1),
        (2, 10, "resized", 8),
        (2, 50, "requeued", 1),
        (2, 200, "completed", 1),
    ]


def periods(folder, line, timezone="UTC"):
    found = read(log(folder, line), timezone)
    assert (found.batch.kept, found.batch.rejected) == (1, [])
    return sorted(pick(found.table("reservation_records").to_pylist(), "start_time", "end_time"))


@pytest.mark.parametrize(
    ("logged", "window", "duration", "expected"),
    [
        (HOUR + 15, (0, HOUR), HOUR, [(0, HOUR)]),
        (600, (0, HOUR), 600, [(0, 600)]),
        (600, (0, HOUR), HOUR, [(0, 600)]),
        (DAY + 3 * HOUR + 9, "23:00-1:00", 2 * HOUR, [(DAY + HOUR, DAY + 3 * HOUR)]),
        (9 * DAY, "23:0-1:0", 4 * HOUR, [(n * DAY + HOUR, n * DAY + 3 * HOUR) for n in (7, 8)]),
        (2 * DAY, "6:23:0-0:2:30", 99 * HOUR, [(HOUR, 4.5 * HOUR)]),
    ],
)
def test_active_periods(tmp_path, logged, window, duration, expected):
    assert periods(tmp_path, reservation(logged, window, duration, {"a": 1})) == expected


def test_a_recurring_window_is_on_the_clusters_clock(tmp_path):
    line = reservation(HOUR + 5, "17:00-18:00", HOUR, {"a": 1})
    assert periods(tmp_path, line, "America/New_York") == [(0, HOUR)]


def test_fields_in_the_order_of_the_header_file(tmp_path):
    line = f'"EVENT_ADRSV_FINISH" "7.06" {T + 70} {T} 1 5 "ann#0" "ann" 1 "a" 4 "{T}-{T + 60}" 60 "bea"\n'
    assert periods(tmp_path, line) == [(0, 60)]


def test_bad_records_and_one_that_never_began(tmp_path):
    batch = read(
        log(
            tmp_path,
            reservation(-60, (0, HOUR), HOUR, {"a": 1}),
            reservation(HOUR, "noon", HOUR, {"a": 1}),
            reservation(HOUR, (0, HOUR), HOUR, {"a": 1}).replace(' 1 "a"', ' 2 "a"'),
            resize(40, ["a"], ["b"]).replace(" 7 ", " x "),
        )
    ).batch
    assert batch.skipped == {"an advance reservation that had not been active": 1}
    assert [rejection[:2] for rejection in batch.rejected] == [
        (2, "the time window is 'noon', not two epochs or a window such as 8:00-14:30"),
        (3, "the record is cut short before a host"),
        (4, "jobId is x, not a whole number"),
    ]


def test_damage_chunks_and_nights(tmp_path):
    lines = [*GROWN_AND_SHRUNK, reservation(9 * DAY, "23:0-1:0", 4 * HOUR, {"a": 1, "b": 2})]
    path = log(tmp_path, *lines * 3)
    check_cuts(path, tmp_path)
    check_damage(path, tmp_path, rounds=10)


def test_erasing_drops_the_users_number():
    lines = [GROWN_AND_SHRUNK[0], reservation(HOUR, (0, HOUR), HOUR, {"a": 1}, user="cy")]
    assert list(drop_text(iter(lines), Chosen({"ann"}))) == [lines[0].replace(" 500 ", " 0 "), lines[1]]
    assert list(drop_text(iter(lines), Chosen({"bea"}))) == [lines[0], lines[1].replace(" 501 ", " 0 ")]


USAGE = "SELECT month, round(sum(core_hours), 6) FROM usage_daily GROUP BY ALL ORDER BY ALL"
HELD = """
    SELECT kind, reserved_core_hours, used_core_hours, idle_core_hours, down_core_hours
    FROM reservation_occurrences ORDER BY start_time
"""


@pytest.mark.deep
def test_a_site_over_two_nights_and_an_erasure(tmp_path):
    """A job shrinks from 4 slots to 1 in the next month, while its reservation shrinks from 8 to 2."""
    site = make_site(tmp_path, one_cluster("lsf", "lsb.acct*"))
    log(
        site,
        record(1, start=10, finish=10),
        resize(3 * HOUR, ["4*a"], ["3*a"], since=HOUR, start=HOUR),
        reservation(3 * HOUR, (0, 6 * HOUR), 3 * HOUR, {"a": 4, "b": 4}),
        name="lsb.acct.1",
    )
    build(site)
    log(
        site,
        record(start=HOUR, finish=5 * HOUR, rsv="ann#0", request="rusage[vcs=2:duration=150]"),
        reservation(6 * HOUR + 20, (0, 6 * HOUR), 3 * HOUR, {"a": 2}),
        reservation(13 * HOUR, "10:00-11:00", HOUR, {"b": 4}, "system#1", 12, user="system"),
        reservation(DAY + 13 * HOUR, "10:00-11:00", HOUR, {"b": 4}, "system#1", 12, user="system"),
        name="lsb.acct",
    )
    build(site)
    expected = [("one_off", 30, 10, 20, 0), *[("maintenance", 4, 0, 0, 4)] * 2]
    assert query(site, HELD) == expected
    assert query(site, USAGE) == [("2026-01", 4), ("2026-02", 6)]
    assert query(site, "SELECT sum(amount * held_seconds) / 3600 FROM job_resources WHERE name = 'vcs'") == [
        (5,)
    ]
    listed = command("reservations", "--site", site, "--from", "2026-01", "--format", "json").json
    assert (listed[0]["reservation_id"], listed[0]["idle_core_hours"]) == ("ann#0", 20)

    erased = command("erase", "ann", "--site", site, "--yes")
    assert erased.code == 0, erased.err
    assert query(site, HELD) == expected
    assert query(site, USAGE) == [("2026-01", 4), ("2026-02", 6)]
    assert "ann" not in str(query(site, "SELECT reservation_id, authorized_users FROM reservations"))


def test_times_that_lsf_left_at_zero(tmp_path):
    untimed = resize(40, ["2*a"], ["a"]).replace(f"{T + 10} ", "0 ").replace(f"0 {T + 40} 1", "0 0 1")
    rows = runs(log(tmp_path, untimed, record()))
    assert pick(rows, "start_time", "finish_time", "num_cores") == [(10, 40, 2), (40, 110, 1)]


SIZES = (resize(1000, ["8*a"], ["4*a"]), resize(2000, ["4*a"], ["3*a"], since=1000))


@pytest.mark.parametrize(
    ("collected", "expected"),
    [
        (SIZES, [(10, 8, False), (1000, 4, False), (2000, 1, False)]),
        (SIZES[1:], [(10, 4, True), (2000, 1, False)]),
        (SIZES[:1], [(10, 8, False), (1000, 1, True)]),
        ((), [(10, 1, True)]),
    ],
)
def test_a_size_whose_record_is_missing_is_marked(tmp_path, collected, expected):
    rows = runs(log(tmp_path, *collected, record(finish=3000, resized=T + 2002)))
    assert pick(rows, "start_time", "num_cores", "usage_is_estimate") == expected


def test_a_resize_of_an_earlier_run_marks_nothing(tmp_path):
    (row,) = runs(log(tmp_path, record(start=200, finish=300, resized=T + 50)))
    assert not row["usage_is_estimate"]


@pytest.mark.deep
def test_a_run_warns_until_the_missing_archive_comes(tmp_path):
    site = make_site(tmp_path, one_cluster("lsf", "lsb.acct*"))
    log(site, record(finish=3 * HOUR, resized=T + 2000), name="lsb.acct")
    assert "missing for 1 resized job" in command("run", "--site", site).err
    log(site, *SIZES, name="lsb.acct.1")
    done = command("run", "--site", site)
    assert (done.code, "JOB_RESIZE" in done.err) == (0, False)


def test_a_resize_with_one_time(tmp_path):
    line = f'"JOB_RESIZE" "9.13" {T + 40} 7 0 {T + 10} 500 "ann" 1 {T + 10} 2 "a" "b" 1 "b"\n'
    rows = runs(log(tmp_path, line, record()))
    assert pick(rows, "start_time", "finish_time", "num_cores") == [(10, 40, 2), (40, 110, 1)]


def test_a_reservation_with_the_slots_in_use(tmp_path):
    hosts = '2 "a" 4 1 "b" 8 0'
    line = f'"EVENT_ADRSV_FINISH" "9.13" {T + 70} {T} 1 5 "ann#0" "ann" {hosts} "{T}-{T + 60}" 60 "bea" ""\n'
    assert read(log(tmp_path, line)).table("reservation_records")["num_cores"].to_pylist() == [12]
