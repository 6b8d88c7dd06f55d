import gzip
import json

import pytest

from corehours.core.notations.host_lists import host_names
from corehours.readers.driver import file_source
from corehours.readers.registry import recognise
from corehours.readers.slurm.reservation_history import ReservationHistory
from corehours.readers.slurm.reservation_list import ReservationList
from tests.support.reservations import ALDER, SLURM, Followed, batches_of, epoch, follow_mutants, rows_of

LISTING = ALDER / "reservations" / "scontrol-1762073778.txt"
HISTORY = SLURM / "sacctmgr_4_wide.txt"
CORE = (
    "reservation_id",
    "start_time",
    "end_time",
    "num_cores",
    "allocation",
    "kind",
    "flags",
    "authorized_users",
)


def read(path, names=CORE):
    rows = rows_of(batches_of(recognise(file_source(path)), path))
    return [[row[name] for name in names] for row in rows]


def test_part_nodes_licences_and_flags():
    rows = {
        name: rest
        for name, *rest in read(LISTING, ("reservation_id", "allocation", "kind", "recurrence_rule"))
    }
    assert json.loads(rows["gpu_cores"][0]) == {"gpu01": {"cores": 8}}
    assert json.loads(rows["vcs_pool"][0]) == {"": {"license/vcs": 3}}
    assert list(json.loads(rows["patching"][0])) == ["cn01", "cn02", "cn03", "gpu01"]
    assert rows["patching"][1:] == ["maintenance", "FREQ=WEEKLY"]
    assert rows["dropped"][1:] == ["one_off", ""]


def test_every_form_of_one_listing_agrees():
    assert read(SLURM / "scontrol_1_oneline.txt") == read(LISTING)
    assert read(SLURM / "scontrol_24.json.gz") == read(SLURM / "scontrol_24.txt")


def test_every_form_of_one_history_agrees(tmp_path):
    rows = [line.split("|") for line in (SLURM / "sacctmgr_4.txt").read_text().splitlines()]
    rows.insert(1, ["-" * 20] * 6)
    (tmp_path / "fixed").write_text("".join(" ".join(cell.rjust(20) for cell in row) + "\n" for row in rows))
    expected = read(HISTORY, CORE[:4])
    assert len(expected) == 11
    for path in (SLURM / "sacctmgr_4.txt", SLURM / "sacctmgr_4_epoch.txt", tmp_path / "fixed"):
        assert read(path, CORE[:4]) == expected


def test_no_reservations_is_a_snapshot(tmp_path):
    (tmp_path / "none").write_text("No reservations in the system\n")
    assert read(tmp_path / "none", ["event"]) == [["listing"]]


@pytest.mark.parametrize(
    ("hosts", "names"),
    [
        ("n[08-10],g1", ["n08", "n09", "n10", "g1"]),
        ("r[1-2]n[7,9]", ["r1n7", "r1n9", "r2n7", "r2n9"]),
        ("n[1-", None),
    ],
)
def test_host_lists(hosts, names):
    assert host_names(hosts) == names


@pytest.mark.parametrize(
    ("reader", "path", "line", "kept"),
    [(ReservationList, LISTING, 7, 5), (ReservationHistory, HISTORY, 6, 9)],
)
def test_a_bad_time_costs_only_its_record(tmp_path, reader, path, line, kept):
    (tmp_path / "bad").write_text(path.read_text().replace("2025-11-02T04:02:28", "soon"))
    batch = batches_of(reader, tmp_path / "bad")[-1]
    assert [(rejection.line, "'soon'" in rejection.reason) for rejection in batch.rejected] == [(line, True)]
    assert batch.kept == len(rows_of([batch])) == kept


def test_a_recurrence_keeps_its_clock_time_and_stops_at_the_horizon(tmp_path):
    followed = Followed(batches_of(ReservationList, LISTING), tmp_path)
    starts = sorted(start for name, start, _ in followed.periods("planned") if name == "nightly")
    assert epoch("2026-07-01T04:02:28-04:00") in starts
    assert (len(starts), starts[-1]) == (367, epoch("2026-11-03T04:02:28-05:00"))


def test_a_floating_reservation_is_never_held(tmp_path):
    (tmp_path / "float").write_text(LISTING.read_text().replace("Flags=\n", "Flags=TIME_FLOAT\n"))
    followed = Followed(batches_of(ReservationList, tmp_path / "float"), tmp_path, now=1.8e9)
    assert "dropped" in {row["reservation_id"] for row in followed.reservations}
    assert "dropped" not in {row["reservation_id"] for row in followed.occurrences}


def test_histories_alone_show_a_deletion_before_the_start(tmp_path):
    batches = batches_of(ReservationHistory, HISTORY) + batches_of(
        ReservationHistory, SLURM / "sacctmgr_1.txt"
    )
    followed = Followed(batches, tmp_path)
    assert {name for name, *_ in followed.periods("cancelled")} == {"dropped"}
    assert (
        "gpu_cores",
        epoch("2025-11-02T03:54:42-05:00"),
        epoch("2025-11-02T04:01-05:00"),
    ) in followed.periods("held")


@pytest.mark.parametrize(("reader", "path"), [(ReservationList, LISTING), (ReservationHistory, HISTORY)])
@pytest.mark.deep
def test_mutants(tmp_path, reader, path):
    follow_mutants(reader, path.read_bytes(), tmp_path, 150)


@pytest.mark.deep
def test_mutants_of_json(tmp_path):
    compact = json.dumps(json.loads(gzip.decompress((SLURM / "scontrol_24.json.gz").read_bytes())))
    follow_mutants(ReservationList, compact.encode(), tmp_path, 400)
