import pytest

from corehours.core.notations.recurrence import MOST_OCCURRENCES, planned_starts
from corehours.readers.base import Batch
from corehours.readers.pbs.rstat import ReservationDump
from corehours.readers.reservations import keep_observations
from tests.support.reservations import (
    CEDAR,
    FIRST_DUMP,
    PBS,
    ZONE,
    Followed,
    answers,
    batches_of,
    epoch,
    held_by_the_server,
)

T, HOUR, DAY = epoch("2026-06-01T12:00Z"), 3600, 86400


def test_the_plans_of_all_standing_reservations(tmp_path):
    plan = answers("standing-expansion.tsv")
    expected = {(row["resv_id"], epoch(row["start_utc"]), epoch(row["end_utc"])) for row in plan}
    found = []
    for dump in (FIRST_DUMP, CEDAR / "reservations" / "rstat-f-20261128T171500Z.txt"):
        rows = Followed(batches_of(ReservationDump, dump), tmp_path).occurrences
        found += [
            (r["reservation_id"], r["start_time"], r["end_time"]) for r in rows if r["kind"] == "standing"
        ]
    assert len({name for name, *_ in expected}) == 18
    assert sorted(found) == sorted(expected)


def test_dumps_alone_give_the_history_and_mark_what_they_cannot_know(tmp_path):
    followed = Followed(batches_of(ReservationDump, PBS / "dumps.txt.gz"), tmp_path)
    truth = held_by_the_server()
    # Three were deleted between two dumps, and the server dropped the last occurrence of S15.
    assert {name[:3] for name, *_ in truth - followed.periods("held")} == {"R6.", "R13", "R90"}
    wrong = [
        row
        for row in followed.occurrences
        if row["status"] == "held"
        and (row["reservation_id"], row["start_time"], row["end_time"]) not in truth
    ]
    assert len(wrong) == 4 and all(row["end_is_estimate"] for row in wrong)
    cut_short = next(row for row in wrong if row["name"] == "cut_short")
    assert epoch("2026-10-30T19:30Z") < cut_short["end_time"] < epoch("2026-10-30T20:20Z")
    changes = {
        (row["reservation_id"], row["attribute"], row["old_value"], row["new_value"])
        for row in followed.changes
    }
    assert ("R5.pbs-head", "end_time", "2026-10-31T03:30:00Z", "2026-10-31T04:30:00Z") in changes
    assert ("S0.pbs-head", "state", "confirmed", "degraded") in changes


def test_a_dump_printed_in_another_zone_is_outvoted(tmp_path):
    right = batches_of(ReservationDump, FIRST_DUMP)
    shifted = batches_of(ReservationDump, PBS / "rstat-f-utc-20261030T121000Z.txt.gz")
    assert "timezone" in next(iter(shifted[-1].warnings))
    assert Followed(right + shifted, tmp_path).occurrences == Followed(right, tmp_path).occurrences


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        ("FREQ=DAILY", 11),
        ("FREQ=DAILY;COUNT=999999999", 11),
        ("FREQ=DAILY;UNTIL=20200101", 1),
        ("FREQ=DAILY;INTERVAL=0", 1),
        ("FREQ=HOURLY;INTERVAL=24;BYHOUR=3", 1),
        ("FREQ=DAILY;BYDAY=SA,SU", 3),
    ],
)
def test_rules_end(rule, count):
    assert len(planned_starts(rule, ZONE, T, T + 10 * DAY)) == count


def test_a_huge_rule_is_capped():
    assert len(planned_starts("FREQ=HOURLY", "UTC", T, T + 1000 * DAY)) == MOST_OCCURRENCES


@pytest.fixture
def follow(tmp_path):
    def follow(*observations, now=T + 30 * DAY):
        batch = Batch()
        keep_observations(batch, [observation | {"source_line": 1} for observation in observations])
        return Followed([batch], tmp_path, now)

    return follow


def observed(event, time, start=None, length=HOUR, **more):
    period = {} if start is None else {"start_time": T + start, "end_time": T + start + length}
    is_named = event not in ("listing", "booked", "released")
    return {
        "event": event,
        "time": T + time,
        **period,
        **({"reservation_id": "r"} if is_named else {}),
        **more,
    }


def outline(followed):
    rows = sorted(followed.occurrences, key=lambda row: row["start_time"])
    return [(row["status"], row["start_time"] - T, row["end_time"] - T) for row in rows]


def test_an_id_that_is_reused_is_another_reservation(follow):
    followed = follow(
        observed("listed", 0, HOUR, created_time=T, state="confirmed"),
        observed("ended", 2 * HOUR),
        observed("confirmed", 9 * DAY, 10 * DAY),
        observed("begun", 10 * DAY, 10 * DAY, created_time=T + 9 * DAY),
    )
    assert [row["generation"] for row in followed.reservations] == [1, 2]
    assert outline(followed) == [("held", HOUR, 2 * HOUR), ("held", 10 * DAY, 10 * DAY + HOUR)]


def test_a_name_used_again_is_another_occurrence(follow):
    followed = follow(
        observed("listed", 0, 0, 4 * HOUR, state="running"),
        observed("listing", 2 * HOUR),
        observed("listed", DAY, 2 * DAY, state="confirmed"),
    )
    assert outline(followed) == [("held", 0, HOUR), ("held", 2 * DAY, 2 * DAY + HOUR)]
    assert all(row["end_is_estimate"] for row in followed.occurrences)


def test_a_one_off_moved_between_two_dumps_is_held_once(follow):
    known = {"created_time": T, "state": "confirmed", "kind": "one_off"}
    followed = follow(observed("listed", 0, HOUR, **known), observed("listed", DAY, 2 * DAY, **known))
    assert outline(followed) == [("held", 2 * DAY, 2 * DAY + HOUR)]


def test_what_was_never_confirmed_is_never_held(follow):
    followed = follow(observed("listed", 0, HOUR, state="requested"), observed("listing", DAY))
    assert outline(followed) == [("cancelled", HOUR, 2 * HOUR)]
    assert followed.reservations[0]["state"] == "refused"


def test_an_occurrence_that_the_log_skips_was_not_held(follow):
    followed = follow(
        observed("requested", -HOUR, recurrence_rule="FREQ=DAILY;COUNT=4", created_time=T - HOUR),
        observed("confirmed", -HOUR, 0),
        observed("begun", 0, 0),
        observed("begun", 2 * DAY, 2 * DAY),
        now=T + 2 * DAY + 60,
    )
    assert [status for status, *_ in outline(followed)] == ["held", "cancelled", "held", "planned"]
    assert followed.occurrences[2]["counted_until"] == T + 2 * DAY + 60


def test_a_rule_first_seen_midway_keeps_its_numbers(follow):
    followed = follow(
        observed("listed", 0, HOUR, recurrence_rule="FREQ=DAILY;COUNT=5", occurrence_index=4), now=T
    )
    assert [row["occurrence"] for row in followed.occurrences] == [4, 5]


def test_bookings_count_once_with_or_without_a_name(follow):
    lines = [
        observed(event, time, DAY, queue="q", allocation={node: {"cores": 2}})
        for event, time in (("booked", 0), ("booked", 60), ("released", DAY + 600))
        for node in ("a", "b")
    ]
    for followed, name in (
        (follow(*lines), "unnamed-"),
        (follow(*lines, observed("confirmed", 0, DAY)), "r"),
    ):
        assert outline(followed) == [("held", DAY, DAY + 600)]
        assert followed.occurrences[0]["num_cores"] == 4
        assert [row["reservation_id"][:8] for row in followed.reservations] == [name]
