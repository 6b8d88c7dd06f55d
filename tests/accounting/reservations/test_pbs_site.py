import gzip
import shutil

import pytest

from corehours.readers.pbs.accounting import AccountingLog
from tests.support.pbs import LOGS
from tests.support.reservations import (
    CEDAR,
    PBS,
    ZONE,
    Followed,
    answers,
    batches_of,
    epoch,
    follow_mutants,
    held_by_the_server,
    rows_of,
)
from tests.support.sites import build, command, contents, make_site, one_cluster, query

DUMPS = PBS / "dumps.txt.gz"
OTHERS = [*CEDAR.rglob("pbsnodes*"), PBS / "rstat-S.txt", PBS / "rstat-B.txt"]
HELD = "FROM reservation_occurrences WHERE status = 'held'"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = make_site(
        tmp_path_factory.mktemp("site"), one_cluster("pbs", *LOGS, DUMPS, *OTHERS, timezone=ZONE)
    )
    build(folder)
    return folder


def test_standing_reservations_and_who_may_use_them(site):
    standing = command("reservations", "--kind", "standing", "--site", site, "--format", "json").json
    assert {row["reservation_id"][0] for row in standing} == {"S"}
    for name in ("S3", "S3.pbs-head", "nightly_regression_full_chip"):
        (row,) = command("access", "--reservation", name, "--site", site, "--format", "json").json
        assert {"pbcarol", "pbdave"} <= set(row["authorized_users"].split(","))
        assert row["authorized_groups"] == "verif"
    assert "`corehours reservations` lists" in command("access", "--reservation", "S99", "--site", site).err
    assert "add --user" in command("access", "--groups", "verif", "--site", site).err


def test_every_held_occurrence_to_the_second(site):
    assert (
        set(query(site, f"SELECT reservation_id, epoch(start_time), epoch(end_time) {HELD}"))
        == held_by_the_server()
    )
    totals = f"SELECT count(*), sum(epoch(end_time - start_time)), bool_or(end_is_estimate) {HELD}"
    assert query(site, totals) == [(92, 669_609, False)]
    assert query(site, f"SELECT round(sum(used_core_hours) * 3600) {HELD}") == [(1_070_004,)]
    assert query(site, "SELECT count(*) FROM reservations") == [(35,)]


def test_the_log_alone_gives_the_same_and_the_sizes(tmp_path):
    followed = Followed([batch for log in LOGS for batch in batches_of(AccountingLog, log)], tmp_path)
    assert followed.periods("held") == held_by_the_server()
    sizes = {(row["reservation_id"], row["start_time"]): row for row in followed.occurrences}
    for row in answers("occurrences-held.tsv"):
        found = sizes[row["resv_id"], epoch(row["start_utc"])]
        assert found["num_cores"] == int(row["ncpus_at_start"])
        assert found["num_gpus"] == int(row["ngpus_at_start"])
    assert {row["reservation_id"][:2] for row in followed.reservations if row["state"] == "refused"} == {
        "R8",
        "S9",
    }


def test_the_first_days_log_alone_gives_the_plans(tmp_path):
    followed = Followed(batches_of(AccountingLog, LOGS[0]), tmp_path)
    plan = [row for row in answers("standing-expansion.tsv") if row["start_utc"] < "2027"]
    found = {period for period in followed.periods("held", "planned") if period[0].startswith("S")}
    assert found == {(row["resv_id"], epoch(row["start_utc"]), epoch(row["end_utc"])) for row in plan}


def test_hours_follow_resizes_whole_hosts_and_maintenance(site):
    rows = query(site, f"SELECT reservation_id, reserved_core_hours, idle_core_hours, down_core_hours {HELD}")
    hours = {name.partition(".")[0]: rest for name, *rest in rows}
    assert hours["R5"][0] == pytest.approx(16 * 1.5 + 8 * 2)
    assert hours["R12"][0] == pytest.approx(64 * 2)  # It asked for 4 cores, with place=exclhost.
    assert hours["M120"] == pytest.approx([96 * 4, 0, 96 * 4])
    assert hours["R11"] == [0, 0, 0]  # That maintenance took its node.
    gpus = query(
        site, f"SELECT reserved_gpu_hours, used_gpu_hours + idle_gpu_hours {HELD} AND name = 'gpu_train'"
    )
    assert gpus == [pytest.approx((10, 10))]


def test_access_names_the_rule(site):
    options = ("--site", site, "--cluster", "c", "--host", "login1.hpc.example.com", "--format", "json")
    rules = {
        user: next(
            (row["allowed"], row["rule"])
            for row in command("access", "--user", user, *options).json
            if row["name"] == "tapeout"
        )
        for user in ("pbbob", "pbcarol")
    }
    assert rules == {
        "pbbob": (True, "users: +pbbob@*.hpc.example.com allows"),
        "pbcarol": (False, "users: -pbcarol denies"),
    }


@pytest.mark.deep
def test_nights_in_any_order_equal_one_run_and_leave_old_months_alone(site, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    make_site(tmp_path, one_cluster("pbs", "in", *OTHERS, timezone=ZONE))
    dumps = gzip.decompress(DUMPS.read_bytes())
    march = dumps.index(b"### 1805")
    (inbox / "dumps").write_bytes(dumps[:march])
    for log in LOGS[-4::-1]:
        shutil.copy(log, inbox)
    build(tmp_path)
    (inbox / "dumps").write_bytes(dumps)
    (inbox / "again").write_bytes(dumps[dumps.index(b"### 1795") :])
    for log in LOGS[-3:]:
        shutil.copy(log, inbox)
    built = build(tmp_path).built
    rebuilt = {key.month for step, keys in built.items() if step.startswith("reservation_") for key in keys}
    assert rebuilt == {"2027-03"}
    assert contents(tmp_path) == contents(site)


def test_a_bad_record_is_rejected_by_line(tmp_path):
    lines = [line for line in LOGS[0].read_text().splitlines() if ";R2." in line]
    lines[2] = lines[2].replace("start=1793376000", "start=noon")
    (tmp_path / "log").write_text("\n".join(lines) + "\n")
    batches = batches_of(AccountingLog, tmp_path / "log")
    assert [rejection.line for batch in batches for rejection in batch.rejected] == [3]
    assert [row["event"] for row in rows_of(batches)] == ["requested", "confirmed", "ended"]


def test_mutants(tmp_path):
    lines = (line for log in LOGS[:2] for line in log.read_bytes().splitlines(True))
    follow_mutants(
        AccountingLog, b"".join(line for line in lines if b";S0." in line or b";R5." in line), tmp_path, 150
    )


def test_utilization_counts_each_idle_hour_once(site):
    sums = "SELECT sum(reserved_idle_core_hours), sum(maintenance_core_hours) FROM utilization_hourly"
    reserved = query(site, f"SELECT sum(reserved_core_hours) {HELD}")[0][0]
    assert query(site, sums) == [pytest.approx((reserved - 1_070_004 / 3600 - 96 * 4, 96 * 4))]
