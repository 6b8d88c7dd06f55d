"""The logs here are synthetic, in the layout that Cleo's source writes."""

from datetime import UTC, datetime

import pytest

from corehours.readers.cleo.short_log import CleoShortLogReader
from tests.support.reading import read, read_in_chunks, read_on_two_nights, runs
from tests.support.rows import pick
from tests.support.traces import check_mutations

TASK = "regular-1275652500-17"
ENTRIES = [
    ("11:55:00", "main", "ADD request ann; regular"),
    ("11:55:00", "regular", f"ADDED {TASK}; regular;0; ann; 3; /home/ann/sim -p secret; x"),
    ("11:55:01", "child", "ADDED child-1275652501-2; regular;17; ann; 3; ./sim"),
    ("11:56:00", "regular", "ADDED regular-1275652560-18; regular;0; bob; 8; ./big"),
    ("12:00:00", "child", "RUN2 child-1275652501-2; ann; 3; ./sim"),
    ("12:00:00", "regular", f"RUN {TASK}; ann; 3; /home/ann/sim -p secret; x"),
    ("12:00:00", "regular", f"RUN_NODES {TASK}; ann; 3; 1; n1:1,n1:2,n2:1; n2:2"),
    ("12:30:00", "main", "DEL request bob; regular; 18"),
    ("13:00:00", "regular", f"END_TASK0 {TASK}"),
    ("13:00:00", "regular", f"END_TASK {TASK}; ann; 0; 0; ::"),
    ("13:00:00", "regular", f"END_TASK_NODES {TASK}; n1:1,n1:2,n2:1"),
    ("13:00:00", "child", "END_TASK child-1275652501-2; ann; 0; 0; ::"),
]


def log(folder, entries, name="log", day="Fri Jun  4"):
    path = folder / name
    path.write_text("".join(f"[{day} {time} 2010] {queue:<8}:{text}\n" for time, queue, text in entries))
    return path


def at(hour, minute=0):
    return datetime(2010, 6, 4, hour, minute, tzinfo=UTC)


def test_a_task_counts_once_with_its_extra_processors(tmp_path):
    deleted, run = runs(log(tmp_path, ENTRIES))
    assert pick([run], "job_id", "queue", "user_name", "job_name") == [(TASK, "regular", "ann", "sim")]
    assert pick([run], "submit_time", "start_time", "run_seconds") == [(at(11, 55), at(12), 3600)]
    assert pick([run], "num_cores", "num_hosts", "node_list", "state") == [(4, 2, "n1,n2", "completed")]
    assert pick([deleted], "state", "start_time", "finish_time") == [("cancelled", None, at(12, 30))]
    assert "secret" not in str(run)


def test_rotated_and_overlapping_logs(tmp_path):
    names = ("run_id", "state", "run_seconds", "num_cores")
    parts = log(tmp_path, ENTRIES[6:], "new"), log(tmp_path, ENTRIES[:8], "old")
    assert pick(runs(*parts), *names) == pick(runs(log(tmp_path, ENTRIES)), *names)


def test_a_log_that_begins_or_ends_within_a_run(tmp_path):
    assert pick(runs(log(tmp_path, ENTRIES[5:7])), "state", "submit_time", "finish_time") == [
        ("running", at(11, 55), None)
    ]
    assert pick(runs(log(tmp_path, ENTRIES[8:11])), "start_time", "finish_time") == [(None, at(13))]


def test_restarts_reused_numbers_and_failed_starts(tmp_path):
    entries = [
        ("10:00:00", "q", "ADDED 1; q;0; ann; 2; a"),
        ("10:00:00", "r", "ADDED 1; r;0; bob; 4; b"),
        ("10:00:00", "q", "RUN_FAIL 1; ann; 2; a"),
        ("10:00:00", "r", "CANCEL: 1; bob; 4; b"),
        ("10:01:00", "q", "RUN 1; ann; 2; a"),
        ("10:02:00", "q", "END_TASK 1; ann; 1; 0; 3601:00:00"),
        ("10:02:00", "q", "RUN 1; ann; 2; a"),
        ("10:05:00", "q", "DEL request ann; q; 1"),
        ("10:05:00", "q", "END_TASK 1; ann; 0; 9; ::"),
        ("11:00:00", "q", "ADDED 1; q;0; cy; 1; c"),
        ("11:00:00", "q", "RUN 1; cy; 1; c"),
        ("11:00:00", "q", "END_TASK 1; cy; 0; 0; ::"),
    ]
    assert pick(runs(log(tmp_path, entries)), "user_name", "state", "wait_seconds", "run_seconds") == [
        ("bob", "cancelled", None, None),
        ("ann", "failed", 60, 60),
        ("ann", "cancelled", 0, 180),
        ("cy", "completed", 0, 0),
    ]


def test_the_repeated_hour_is_settled_by_the_order_of_lines(tmp_path):
    entries = [("02:50:00", "q", "RUN 1; ann; 2; a"), ("02:10:00", "q", "END_TASK 1; ann; 0; 0; ::")]
    (run,) = runs(log(tmp_path, entries, day="Sun Oct 31"), timezone="Europe/Moscow")
    assert (run["start_time"], run["run_seconds"]) == (datetime(2010, 10, 30, 22, 50, tzinfo=UTC), 1200)


def test_bad_lines(tmp_path):
    entries = [*ENTRIES[:2], ("25:00:00", "q", "RUN 1; a; 1; x"), ("12:00:00", "q", "RUN 1")]
    batch = read(log(tmp_path, [*entries, ("12:00:00", "q", "RUN 2; a; many; x")])).batch
    assert [rejection[:2] for rejection in batch.rejected] == [
        (3, "'Fri Jun  4 25:00:00 2010' is not a date"),
        (4, "RUN needs the fields id; user; np"),
    ]
    assert (batch.kept, list(batch.warnings)) == (
        2,
        ["np of RUN is not a number and was left empty. Check the value in the file"],
    )


def test_the_long_log_is_not_taken_for_the_short_one():
    assert not CleoShortLogReader.recognises("[Fri Jun  4 12:57:11 2010] regular :INFO Added main/0 = 3\n")


def test_chunks_and_nights_change_nothing(tmp_path):
    path = log(tmp_path, ENTRIES)
    whole = read_in_chunks(path, 2**20)
    assert all(read_in_chunks(path, size) == whole for size in (1, 100, 333))
    assert all(read_on_two_nights(path, cut, tmp_path) == whole for cut in range(5, path.stat().st_size, 41))


@pytest.mark.deep
def test_mutated_records(tmp_path):
    check_mutations(log(tmp_path, ENTRIES))
