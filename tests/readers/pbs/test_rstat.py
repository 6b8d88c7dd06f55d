import json
import os
from datetime import UTC, datetime

import pytest

from corehours.readers.driver import file_source
from corehours.readers.pbs.rstat import SHORT_FORM, ReservationDump
from corehours.readers.registry import recognise
from tests.support.reading import read_in_chunks
from tests.support.reservations import FIRST_DUMP, PBS, ZONE, batches_of, epoch, follow_mutants, rows_of

BLOCK = """Resv ID: R7.head
Reserve_Name = NULL
Reserve_Owner = ann@login1
reserve_state = RESV_CONFIRMED
reserve_substate = 2
reserve_start = Sun Nov 01 00:30:00 2026
reserve_end = Sun Nov 01 01:30:00 2026
reserve_duration = 7200
Resource_List.ncpus = 6
resv_nodes = (smp[0]:ncpus=2:mem=1048576kb+smp[1]:ncpus=2)+(smp[0]:ncpus=2:ngpus=1:scratch=2gb:arch=linux)
server = head
ctime = Fri Oct 30 07:50:01 2026
"""
OTHER = BLOCK.replace("R7", "R8")


@pytest.fixture
def read(tmp_path):
    def read(text, name="rstat-20261030T121000Z"):
        (tmp_path / name).write_text(text)
        assert recognise(file_source(tmp_path / name)) is ReservationDump
        batches = batches_of(ReservationDump, tmp_path / name)
        return rows_of(batches), [rejection[:2] for batch in batches for rejection in batch.rejected]

    return read


def test_attributes_of_a_real_dump_are_typed():
    rows = {row["reservation_id"]: row for row in rows_of(batches_of(ReservationDump, FIRST_DUMP))}
    tapeout, standing = rows["R2.pbs-head"], rows["S23.pbs-head"]
    assert (tapeout["name"], tapeout["owner"], tapeout["kind"]) == ("tapeout", "pbalice", "one_off")
    assert tapeout["start_time"] == datetime(2026, 10, 30, 16, tzinfo=UTC)
    assert (tapeout["num_cores"], tapeout["memory_gb"], tapeout["duration_seconds"]) == (64, 128, 21600)
    assert json.loads(tapeout["allocation"])["cn002"] == {"cores": 32, "memory_gb": 64}
    assert json.loads(tapeout["other_attributes"])["partition"] == "pbs-default"
    assert (standing["recurrence_zone"], standing["occurrence_count"]) == ("Europe/London", 4)
    assert rows["R12.pbs-head"]["exclusive"] == "host"


def test_defaults_chunks_and_the_repeated_hour(read):
    (row, listing), rejected = read(
        BLOCK + "Priority = 3\nsite_colour = blue\nreserve_retry = Wed Dec 31 19:00:00 1969\n"
    )
    assert not rejected and listing["event"] == "listing"
    assert (row["mail_points"], row["mail_users"], row["interactive_seconds"]) == ("ac", "ann@login1", 0)
    assert (row["name"], row["priority"], row["retry_time"]) == ("", 3, None)
    assert json.loads(row["other_attributes"]) == {"site_colour": "blue"}
    assert row["end_time"].timestamp() == epoch("2026-11-01T01:30-05:00")
    assert json.loads(row["allocation"]) == {
        "smp[0]": {"cores": 4, "memory_gb": 1, "gpus": 1, "scratch_gb": 2},
        "smp[1]": {"cores": 2},
    }


@pytest.mark.parametrize(
    ("written", "name", "state"),
    [
        ("UN", "RESV_UNCONFIRMED", "requested"),
        ("12", "RESV_IN_CONFLICT", "degraded"),
        ("RESV_WAIT", "RESV_WAIT", "confirmed"),
    ],
)
def test_states_by_name_short_form_or_number(read, written, name, state):
    (row, _), _ = read(BLOCK.replace("RESV_CONFIRMED", written))
    assert (row["scheduler_state"], row["state"], row["scheduler_substate"]) == (
        name,
        state,
        "RESV_CONFIRMED",
    )


def test_folded_lines_are_joined(read):
    assert (
        read(BLOCK.replace(":mem=10", ":me\n\tm=10"))[0][0]["allocation"] == read(BLOCK)[0][0]["allocation"]
    )


def test_only_the_servers_own_variables_are_kept(read):
    (row, _), _ = read(BLOCK + "Variable_List = TOKEN=secret,PBS_O_HOST=login1\n")
    assert row["variables"] == "PBS_O_HOST=login1" and "secret" not in str(row)


def test_a_bad_line_costs_only_itself(read):
    rows, rejected = read(BLOCK.replace("Nov 01 00:30", "Nov 41 00:30").replace("server =", "server") + OTHER)
    assert sorted(line for line, _ in rejected) == [6, 11]
    assert [row["reservation_id"] for row in rows] == ["R7.head", "R8.head", None]


@pytest.mark.parametrize("bad", [BLOCK.replace("R7.head", "what"), BLOCK[:90], BLOCK.partition("\n")[2]])
def test_a_bad_block_is_rejected_and_proves_no_absence(read, bad):
    rows, rejected = read(OTHER + bad + "\n" + OTHER.replace("R8", "R9"))
    assert 13 in dict(rejected)
    assert [row["reservation_id"] for row in rows] == ["R8.head", "R9.head"]


def test_an_empty_dump_is_a_snapshot_and_a_partial_one_is_not(read):
    assert [row["event"] for row in read("")[0]] == ["listing"]
    assert [row["event"] for row in read("### 1793362200 pbs_rstat -f\n", "labelled")[0]] == ["listing"]
    assert [row["event"] for row in read("### 1793362200 pbs_rstat -f R7\n" + BLOCK)[0]] == ["listed"]


@pytest.mark.parametrize("name", ["rstat-S.txt", "rstat-B.txt"])
def test_short_forms_ask_for_the_full_one(name):
    assert recognise(file_source(PBS / name)) is ReservationDump
    batches = batches_of(ReservationDump, PBS / name)
    assert not rows_of(batches) and batches[-1].skipped == {SHORT_FORM: 3}
    assert "pbs_rstat -f" in next(iter(batches[-1].warnings))


def test_a_copied_dump_is_dated_by_what_it_shows(tmp_path):
    (copy := tmp_path / "copy").write_text(BLOCK)
    os.utime(copy, (1.9e9, 1.9e9))
    row = rows_of(batches_of(ReservationDump, copy))[0]
    assert row["time_is_estimate"] and row["created_time"] <= row["time"] < row["start_time"]


def test_chunks_change_nothing():
    assert read_in_chunks(PBS / "dumps.txt.gz", 30_000, ZONE) == read_in_chunks(
        PBS / "dumps.txt.gz", 2**24, ZONE
    )


@pytest.mark.deep
def test_mutants(tmp_path):
    blocks = FIRST_DUMP.read_bytes().split(b"\n\n")
    follow_mutants(ReservationDump, b"### 1793362200 pbs_rstat -f\n" + b"\n\n".join(blocks[:4]), tmp_path)
