import random
import re
from collections import Counter

import pytest

from tests.support.fuzzing import mutated
from tests.support.gridengine import GRIDENGINE, T
from tests.support.schedules import MARKER, capture_lines, schedule_tables

LINES = capture_lines()
TIMELINE = ("schedule_timeline",)


def observed_times(folder):
    return [float(line.split()[1]) for line in (folder / "interval_times.tsv").read_text().splitlines()[1:]]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return schedule_tables(tmp_path_factory.mktemp("whole"), {"schedule": LINES})


@pytest.fixture(scope="module")
def timeline(tmp_path_factory):
    return schedule_tables(tmp_path_factory.mktemp("timeline"), {"schedule": LINES}, TIMELINE)


def entries_by_run():
    """Each run's entries, worked out plainly from the file."""
    for block in "".join(LINES).split(MARKER)[1:]:
        entries = {}
        for line, count in Counter(block.split()).items():
            job, task, state, start, duration, level, name, resource, amount = line.split(":")
            key = (job, int(task), state, level, name, resource, int(start), int(start) + int(duration))
            entries[key] = float(amount) * (count if job == "0" or level == "L" else 1)
        yield entries


def test_intervals_are_dated_within_a_second(whole):
    rows = whole["schedule_intervals"]
    assert [row["time"] for row in rows] == pytest.approx(observed_times(GRIDENGINE), abs=1)
    entries = [row["entries"] for row in rows]
    assert (len(entries), entries.count(0), sum(entries)) == (246, 33, 5391)
    assert [not row["time_is_estimate"] for row in rows] == [
        any(key[2] == "STARTING" for key in entries) for entries in entries_by_run()
    ]


def test_companion_runs(tmp_path):
    tables = schedule_tables(tmp_path, {"schedule": (GRIDENGINE / "measured" / "schedule").read_bytes()})
    times = [row["time"] for row in tables["schedule_intervals"]]
    assert times == pytest.approx(observed_times(GRIDENGINE / "measured"), abs=1)
    assert {row["job_id"] for row in tables["schedule_spans"] if row["end_time"] is None} == {"3", "7"}
    assert [row["job_id"] for row in tables["job_promises"]] == ["7"]
    # Nothing in this file shows the extra run 30, or the restart before run 84.
    rows = schedule_tables(tmp_path, {"schedule": (GRIDENGINE / "edge" / "schedule").read_bytes()})[
        "schedule_intervals"
    ]
    assert [row["time"] for row in rows[29:83]] == pytest.approx(
        observed_times(GRIDENGINE / "edge")[29:83], abs=1
    )
    assert [number for number, row in enumerate(rows, 1) if not row["time_is_estimate"]] == [33, 52]


def test_spans_give_back_every_run_and_cannot_be_joined_further(whole):
    names = ("job_id", "task_id", "state", "level", "object", "resource", "start_time", "end_time")
    spans = [(tuple(row[name] for name in names), row) for row in whole["schedule_spans"]]
    earlier = {}
    for run, entries in zip(whole["schedule_intervals"], entries_by_run(), strict=True):
        present = [(key, row) for key, row in spans if row["first_seen"] <= run["time"] <= row["last_seen"]]
        assert sorted((key, row["amount"]) for key, row in present) == sorted(entries.items())
        assert {key for key, row in present if row["first_seen"] == run["time"]} == {
            key for key in entries if earlier.get(key) != entries[key]
        }
        earlier = entries


def amounts_at(rows, time, column):
    current = (row for row in rows if row["start_time"] <= time < row["end_time"] and row[column])
    return {(row["level"], row["object"], row["resource"]): row[column] for row in current}


def test_amounts_in_use_and_reserved(whole):
    for run, entries in zip(whole["schedule_intervals"], entries_by_run(), strict=True):
        sums = {"in_use": Counter(), "reserved": Counter()}
        for (job, _, state, level, name, resource, *_), amount in entries.items():
            if job != "0":
                column = sums["reserved" if state == "RESERVING" else "in_use"]
                column[level, name, resource] += amount
                column["C", "all.q", resource] += amount if level == "Q" else 0
        for column, expected in sums.items():
            assert amounts_at(whole["schedule_amounts"], run["time"], column) == +expected


@pytest.mark.parametrize(
    "time, slots, licences",
    [(1773186899, 0, 0), (1773186900, 4, 4), (1773187500, 5, 4), (1773188100, 0, 0), (1773188500, 0, 0)],
)
def test_advance_reservations_hold_amounts_over_their_period(whole, time, slots, licences):
    held = amounts_at(whole["schedule_amounts"], time, "advance_reserved")
    assert (held.get(("C", "all.q", "slots"), 0), held.get(("G", "global", "lic_sim"), 0)) == (
        slots,
        licences,
    )


def test_promises_of_the_capture(whole):
    def story(job, task=1):
        rows = [row for row in whole["job_promises"] if (row["job_id"], row["task_id"]) == (job, task)]
        rows.sort(key=lambda row: row["first_seen"])
        assert (
            sum(row["slip_seconds"] or 0 for row in rows)
            == rows[-1]["promised_start"] - rows[0]["promised_start"]
        )
        (started,) = {row["actual_start"] for row in rows}
        return [row["promised_start"] % 86400 for row in rows], started % 86400

    def clock(text):
        return sum(int(part) * unit for part, unit in zip(text.split(":"), (3600, 60, 1), strict=True))

    assert story("5") == ([clock("23:21:41"), clock("23:21:41"), clock("23:17:11")], clock("23:13:11"))
    assert story("9")[0] == list(range(clock("23:31:11"), clock("23:36:41") + 1, 30))
    promised, started = story("8")
    assert [*promised[:2], promised[-1], started] == [
        clock(t) for t in ("23:31:11", "23:38:51", "23:44:21", "23:42:11")
    ]
    assert story("33", 1) == story("33", 2) == ([clock("00:29:31")], clock("00:27:11"))


@pytest.mark.parametrize(
    "form", ["{start}:{end}", "{start}000:{duration}000", "{start}000000:{duration}000000"]
)
def test_end_times_milliseconds_and_microseconds(tmp_path, whole, form):
    def rewritten(match):
        return ":" + form.format(start=match[1], duration=match[2], end=int(match[1]) + int(match[2])) + ":"

    assert (
        schedule_tables(tmp_path, {"schedule": re.sub(r":(\d{10}):(\d+):", rewritten, "".join(LINES))})
        == whole
    )


def test_no_limit_in_microseconds_and_a_file_that_begins_within_a_run(tmp_path):
    line = f"4:1:MIGRATING:{T}000000:{2**64 - 1 - T * 10**6}:Q:q@h:slots:2.000000\n"
    tables = schedule_tables(
        tmp_path, {"schedule": [line, MARKER, line.replace("MIGRATING", "STARTING"), MARKER]}
    )
    assert {(row["state"], row["start_time"], row["end_time"]) for row in tables["schedule_spans"]} == {
        ("MIGRATING", T, None),
        ("STARTING", T, None),
    }
    assert [row["is_complete"] for row in tables["schedule_intervals"]] == [False, True, False]


def test_an_overrunning_job_dates_the_runs_around_a_restart(tmp_path):
    times = [T + 30 * run + (500 if run > 12 else 0) for run in range(25)]
    lines = []
    for run, time in enumerate(times):
        lines += [MARKER, f"1:1:RUNNING:{T - 900}:{time + 30 - T + 900}:Q:q@h:slots:1\n"]
        if run in (0, 24):
            lines.append(f"{run + 2}:1:STARTING:{time}:60:Q:q@h:slots:1\n")
    rows = schedule_tables(tmp_path, {"schedule": lines}, TIMELINE)["schedule_timeline"]
    assert [row["time"] for row in rows] == times


def pieces(cuts, overlap=0):
    """Named as logrotate does, and given in no order."""
    ends = list(zip([0, *cuts], [*cuts, len(LINES)], strict=True))[::-1]
    files = [
        (f"schedule.{age}" if age else "schedule", LINES[max(0, a - overlap) : b])
        for age, (a, b) in enumerate(ends)
    ]
    return dict(random.Random(1).sample(files, len(files)))


@pytest.mark.parametrize(
    "files",
    [
        pytest.param(pieces([3, 20, 1963, 1975, 2010, 2544, 5630]), id="rotated within runs"),
        pytest.param(pieces(range(150, len(LINES), 450)), id="rotated often"),
        pytest.param(pieces([1000, 2000, 4000], overlap=300), id="overlapping"),
        pytest.param(pieces([238, 1200, 3546], overlap=5), id="overlapping within a run"),
        pytest.param({"a": LINES[:2000], "b": LINES, "c": LINES, "d": LINES[1400:1700]}, id="copied"),
    ],
)
def test_several_files_give_the_tables_of_one(tmp_path, whole, files):
    assert schedule_tables(tmp_path, files, chunk_bytes=50_000) == whole


# After the last start, nothing can tell an overlap of unchanging runs from more of them.
@pytest.mark.parametrize("overlap, last_cut", [(0, len(LINES)), (90, 5400)])
def test_rotation_at_any_line_keeps_the_timeline(tmp_path, timeline, overlap, last_cut):
    for cut in random.Random(overlap).sample(range(200, last_cut), 10):
        assert schedule_tables(tmp_path, pieces([cut], overlap), TIMELINE) == timeline, cut


def test_lost_runs_leave_a_gap(tmp_path, whole):
    tables = schedule_tables(tmp_path, {"schedule.1": LINES[:1931], "schedule": LINES[2835:]})
    times = [row["time"] for row in whole["schedule_intervals"]]
    assert [row["time"] for row in tables["schedule_intervals"]] == times[:91] + times[153:]
    assert not amounts_at(tables["schedule_amounts"], times[100], "in_use")


# The month turns within the reservations, while job 9 slips, and while job 33 waits.
@pytest.mark.parametrize("shift", [21 * 86400, 21 * 86400 + 1500, 21 * 86400 - 1500])
def test_the_turn_of_a_month_changes_no_row(tmp_path, whole, shift):
    tables = schedule_tables(tmp_path, {"schedule": capture_lines(shift)})
    times = ("time", "start_time", "end_time", "first_seen", "last_seen", "promised_start", "actual_start")
    for table in ("schedule_intervals", "schedule_spans", "job_promises"):
        moved = [row | {name: row[name] - shift for name in times if name in row} for row in tables[table]]
        assert Counter(map(str, moved)) == Counter(map(str, whole[table]))
    for run in whole["schedule_intervals"]:
        for column in ("in_use", "reserved", "advance_reserved"):
            expected = amounts_at(whole["schedule_amounts"], run["time"], column)
            assert amounts_at(tables["schedule_amounts"], run["time"] + shift, column) == expected


@pytest.mark.parametrize("seed", range(3))
def test_mutated_files_still_give_tables(tmp_path, seed):
    files = {
        name: mutated("".join(lines).encode(), seed) for name, lines in pieces([1500, 3000], 200).items()
    }
    assert len(schedule_tables(tmp_path, files)["schedule_intervals"]) > 200
