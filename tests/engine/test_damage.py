"""Ordinary accidents to the warehouse. Each test builds the bad state directly."""

import os
import shutil
import sqlite3

import pytest

from corehours.core.errors import CorehoursError
from corehours.core.site import Site
from corehours.engine.ingest.forget import forget_lost
from corehours.engine.workspace import open_workspace
from corehours.readers.csv.conversion import Conversion
from corehours.readers.csv.reader import JobCsvReader
from tests.support.damage import cut, flip_a_bit
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, contents, csv_site, query, try_to_build

pytestmark = pytest.mark.deep

RATES = "[[rates]]\nfrom = 2026-01-01\ncore_hour = 1\n"
RUNS = "SELECT job_id, source_file FROM job_runs ORDER BY 1"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Three nights. The first night's file has been rotated away, and its archive was copied aside."""
    site = csv_site(tmp_path_factory.mktemp("damage") / "site", more=RATES)
    write_jobs(site / "in" / "a.csv", Job(1))
    build(site)
    shutil.copytree(site / "warehouse" / "archive", site / "older")
    (site / "in" / "a.csv").unlink()
    for name, jobs in (("z.csv", [Job(2), Job(3)]), ("b.csv", [Job(4, JANUARY + 40 * DAY)])):
        write_jobs(site / "in" / name, *jobs)
        build(site)
    return site, contents(site)


@pytest.fixture
def site(template, tmp_path):
    return shutil.copytree(template[0], tmp_path / "site")


def put_older_archive_back(site):
    shutil.rmtree(site / "warehouse" / "archive")
    shutil.copytree(site / "older", site / "warehouse" / "archive")


def segment_of_the_first_night(site):
    (older,) = (site / "older").rglob("*.zst")
    return site / "warehouse" / "archive" / older.relative_to(site / "older")


def problems(site):
    outcome = command("status", "--site", site, "--format", "csv")
    found = [line for line in outcome.out.splitlines() if line.startswith("problem")]
    assert outcome.code == bool(found)
    return found


EVERY_RUN = [("1", "in/a.csv"), ("2", "in/z.csv"), ("3", "in/z.csv"), ("4", "in/b.csv")]


@pytest.mark.parametrize("has_copy", [True, False])
def test_an_older_archive_is_put_back_while_the_files_are_still_there(site, has_copy):
    put_older_archive_back(site)
    if not has_copy:
        # The two files then get each other's numbers, as they are found in order of name.
        (site / "warehouse" / "ledger.json").unlink()
    assert build(site).ingested.refused == []
    assert query(site, RUNS) == EVERY_RUN and command("verify", "--site", site).code == 0


@pytest.mark.parametrize("has_copy", [True, False])
def test_an_older_archive_is_put_back_and_a_later_file_is_gone(site, has_copy):
    put_older_archive_back(site)
    gone = (site / "in" / "z.csv").rename(site / "z.csv")
    if not has_copy:
        (site / "warehouse" / "ledger.json").unlink()
    outcome = command("run", "--site", site)
    assert outcome.code == 1 and "in/z.csv" in outcome.err and "forget --lost" in outcome.err
    assert query(site, RUNS) == EVERY_RUN and problems(site)
    gone.rename(site / "in" / "z.csv")
    assert command("run", "--site", site).code == 0
    assert query(site, RUNS) == EVERY_RUN and problems(site) == []


def move_a_file_to_another_cluster(path):
    with sqlite3.connect(path) as connection:
        connection.execute("UPDATE documents SET cluster = 'd' WHERE id = 1")
    connection.close()


@pytest.mark.parametrize(
    "spoil",
    [lambda path: path.unlink(), lambda path: path.write_bytes(b""), cut, move_a_file_to_another_cluster],
)
def test_a_ledger_that_is_lost_or_changed_is_recovered(site, spoil):
    spoil(site / "warehouse" / "archive" / "ledger.sqlite")
    assert "was recovered" in build(site).ingested.warnings[0]
    assert query(site, RUNS) == EVERY_RUN


def test_a_lost_ledger_with_no_copy_does_not_pass_for_a_new_site(site):
    (site / "warehouse" / "archive" / "ledger.sqlite").write_bytes(b"")
    (site / "warehouse" / "ledger.json").unlink()
    for _ in range(2):
        with pytest.raises(CorehoursError, match="nothing says what the archived files are"):
            build(site)
    assert query(site, RUNS) == EVERY_RUN


def test_the_records_of_a_damaged_copy_outlive_a_change_of_zone_until_they_are_given_up(site):
    flip_a_bit(segment_of_the_first_night(site), 0.5)
    (refusal,) = build(csv_site(site, "Asia/Tokyo", RATES), full=True).ingested.refused
    assert refusal.startswith("in/a.csv: its copy in the archive is missing or damaged")
    assert query(site, RUNS) == EVERY_RUN and "in/a.csv" in problems(site)[0]
    outcome = command("forget", "--lost", "--site", site)
    assert outcome.code == 0 and "Gave up: in/a.csv" in outcome.err
    assert query(site, RUNS) == EVERY_RUN[1:] and problems(site) == []


def test_a_damaged_copy_is_made_again_from_the_log_after_it_grew_and_was_rotated(site):
    cut(segment_of_the_first_night(site))
    write_jobs(site / "in" / "a.csv.1", Job(1), Job(5))
    read = build(site).ingested
    assert read.refused == [] and "in/a.csv: its copy in the archive was missing" in read.warnings[0]


def test_with_both_its_copy_and_its_records_gone_nothing_is_published(site):
    segment_of_the_first_night(site).unlink()
    shutil.rmtree(site / "warehouse" / "records")
    write_jobs(site / "in" / "new.csv", Job(5))
    with pytest.raises(
        CorehoursError, match=r"in/a\.csv: its copy in the archive is missing or damaged, and so are"
    ):
        build(site)
    assert query(site, RUNS) == EVERY_RUN


def test_any_other_loss_of_published_runs_holds_their_month_back(site):
    # Every trace of the later files is gone, but for the published tables.
    put_older_archive_back(site)
    for name in ("warehouse/ledger.json", "warehouse/readings.json", "in/z.csv"):
        (site / name).unlink()
    write_jobs(site / "in" / "new.csv", Job(5, JANUARY + 41 * DAY))
    (hold,) = try_to_build(site).state.holds
    assert hold.month == "2026-01" and "2 published runs of c" in hold.reason and "in/z.csv" in hold.reason
    assert query(site, RUNS) == [*EVERY_RUN, ("5", "in/new.csv")] and "in/z.csv" in problems(site)[0]
    with open_workspace(Site(site)):
        forget_lost(Site(site))
    build(site)
    assert [job for job, _ in query(site, RUNS)] == ["1", "4", "5"]


def test_a_reader_that_drops_records_is_caught_unless_its_version_says_so(site, monkeypatch):
    monkeypatch.setattr(Conversion, "add", lambda *_, **__: None)
    shutil.rmtree(site / "warehouse" / "records")
    assert [hold.month for hold in try_to_build(site).state.holds] == ["2026-01", "2026-02"]
    assert query(site, RUNS) == EVERY_RUN
    monkeypatch.setattr(JobCsvReader, "version", JobCsvReader.version + 1)
    assert try_to_build(site).state.holds == []


@pytest.mark.parametrize(
    "name", ["parts/job_runs/2026-01/*", "records/job_records/2026-01/*", "catalogue.json", "readings.json"]
)
@pytest.mark.parametrize("spoil", [cut, lambda path: flip_a_bit(path, 0.3)])
def test_a_damaged_file_is_rebuilt_with_a_warning(site, template, name, spoil):
    newest = max((site / "warehouse").glob(name), key=lambda path: path.stat().st_size)
    spoil(newest)
    assert build(site).damaged == [str(newest.relative_to(site))]
    assert contents(site) == template[1]


def test_a_query_does_not_answer_from_a_damaged_file(site):
    for path in (site / "warehouse").glob("parts/usage_daily/2026-01/*"):
        flip_a_bit(path, 0.1)
    for words in (["usage"], ["sql", "SELECT sum(core_hours) FROM usage_daily"]):
        outcome = command(*words, "--site", site)
        assert (outcome.code, outcome.out) == (
            1,
            "",
        ) and "damaged; `corehours run` rebuilds it" in outcome.err
    assert "damaged" in problems(site)[0]


def test_decay_that_leaves_no_trace_in_a_files_times_is_noticed_when_the_file_is_read(site):
    for path in [
        *(site / "warehouse").glob("parts/job_runs/2026-01/*"),
        *(site / "warehouse").glob("parts/charges/2026-01/*"),
    ]:
        flip_a_bit(path, 0.1)
    later = (site / "warehouse" / "checked").stat().st_mtime + 3600
    os.utime(site / "warehouse" / "checked", (later, later))
    assert "damaged" in command("statement", "--month", "2026-01", "--site", site).err
    assert len(build(csv_site(site, more=RATES.replace("= 1", "= 2"))).damaged) == 2
    assert query(site, "SELECT sum(amount) FROM charges WHERE month = '2026-01'") == [(12,)]


def test_a_grown_log_that_is_refused_keeps_its_earlier_nights_even_after_a_restore(tmp_path):
    site = csv_site(tmp_path, more="[limits]\nmax_line_bytes = 300")
    lines = [Job(1), Job(2), Job(3, user="x" * 200), Job(4)]
    for count in (1, 2, 3, 4):
        write_jobs(site / "in" / "log", *lines[:count])
        build(site)
    write_jobs(site / "in" / "log", Job(5))
    (refusal,) = build(site).ingested.refused
    assert refusal.startswith("in/log, line 4: the line is longer") and "still counts" in refusal
    assert [job for job, _ in query(site, RUNS)] == ["1", "2", "5"] and problems(site)
    for path in (site / "warehouse").iterdir():
        if path.name != "archive":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    build(site)
    assert [job for job, _ in query(site, RUNS)] == ["1", "2", "5"]
    assert build(csv_site(site)).ingested.refused == [] and len(query(site, RUNS)) == 5
