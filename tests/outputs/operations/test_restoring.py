"""Backups and sites that have gone separate ways, and damage to what cannot be rebuilt."""

import shutil

import pytest

from corehours.accounting.billing.closed import ClosedMonthDamaged
from corehours.accounting.billing.closing import close_month
from corehours.core.site import Site
from corehours.outputs.operations.health import examine
from corehours.store.catalogue import load_published
from tests.support.damage import cut, flip_a_bit
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, csv_site, make_site, query

pytestmark = pytest.mark.deep

RATES = "[[rates]]\nfrom = 2026-01-01\ncore_hour = 1\n"
ARCHIVE = "warehouse/archive"
CLOSED = f"{ARCHIVE}/statements/2026-01"


def night(site, *jobs):
    """Each job comes in a file of its own, which is cleared away once it is read."""
    files = [site / "in" / f"{job}.csv" for job in jobs]
    for job, file in zip(jobs, files, strict=True):
        write_jobs(file, Job(job, JANUARY + job * DAY))
    workspace = build(site)
    for file in files:
        file.unlink()
    return workspace


def close_january(site):
    close_month(Site(site), "2026-01")
    build(site)


def jobs_of(site):
    return sorted(int(job) for (job,) in query(site, "SELECT job_id FROM job_runs"))


def back_up(site, copy):
    return command("backup", copy, "--site", site)


def put_back(copy, site):
    shutil.copytree(copy / ARCHIVE, site / ARCHIVE, dirs_exist_ok=True)


def problems(site):
    outcome = command("status", "--site", site, "--format", "csv")
    found = [line for line in outcome.out.splitlines() if line.startswith("problem")]
    assert outcome.code == bool(found), outcome.err
    return "\n".join(found)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """`open` has read job 1. `closed` went on to read job 2, and closed January."""
    folder = tmp_path_factory.mktemp("restoring")
    night(csv_site(folder / "open", more=RATES), 1)
    night(shutil.copytree(folder / "open", folder / "closed"), 2)
    close_january(folder / "closed")
    return folder


@pytest.fixture
def site(template, tmp_path):
    return shutil.copytree(template / "closed", tmp_path / "site")


@pytest.fixture
def earlier(template, tmp_path):
    return shutil.copytree(template / "open", tmp_path / "earlier")


@pytest.fixture
def copy(site, tmp_path):
    assert back_up(site, tmp_path / "copy").code == 0
    return tmp_path / "copy"


@pytest.mark.parametrize("nights", [[40], [40, 41, 42]])
@pytest.mark.parametrize("has_lost_its_warehouse", [False, True])
def test_a_site_that_went_its_own_way_keeps_its_files_and_the_backups(
    earlier, copy, nights, has_lost_its_warehouse
):
    if has_lost_its_warehouse:
        shutil.rmtree(earlier / "warehouse")
    for job in nights:
        night(earlier, job)
    refused = back_up(earlier, copy)
    assert refused.code == 2 and "copy its warehouse/archive over the site's" in refused.err
    assert len(list(copy.rglob("*.zst"))) == 2
    put_back(copy, earlier)
    assert "joined" in build(earlier).ingested.warnings[0]
    assert jobs_of(earlier) == [1, 2, *nights]
    assert back_up(earlier, copy).code == 0
    build(copy)
    assert jobs_of(copy) == [1, 2, *nights]


def test_a_log_that_grew_differently_in_the_two_keeps_the_runs_of_both(earlier, tmp_path):
    write_jobs(earlier / "in" / "log", Job(5))
    build(earlier)
    other = shutil.copytree(earlier, tmp_path / "other")
    for place, job in ((earlier, 6), (other, 7)):
        write_jobs(place / "in" / "log", Job(5), Job(job))
        build(place)
    (earlier / "in" / "log").unlink()
    put_back(other, earlier)
    build(earlier)
    assert jobs_of(earlier) == [1, 5, 6, 7]


def test_an_older_backup_does_not_bring_back_what_was_purged(site, copy):
    assert command("forget", "2.csv", "--purge", "--site", site).code == 0
    put_back(copy, site)
    build(site)
    assert jobs_of(site) == [1]
    assert back_up(site, copy).code == 0 and len(list(copy.rglob("*.zst"))) == 1


def test_rotation_by_number_does_not_stop_the_backup(earlier, tmp_path):
    logs = []
    for job in (5, 6, 7):
        logs.insert(0, Job(job))
        for number, log in enumerate(logs):
            write_jobs(earlier / "in" / f"log.{number}", log)
        build(earlier)
        assert back_up(earlier, tmp_path / "copy").code == 0


def test_a_file_that_the_backup_has_under_another_name_is_not_lost(earlier, copy):
    shutil.rmtree(earlier / "warehouse")
    write_jobs(earlier / "in" / "1.csv.1", Job(1, JANUARY + DAY))
    build(earlier)
    (earlier / "in" / "1.csv.1").unlink()
    put_back(copy, earlier)
    build(earlier)
    assert jobs_of(earlier) == [1, 2]


def test_a_backup_with_a_damaged_ledger_keeps_the_files_that_the_site_lacks(site, earlier, copy):
    cut(copy / ARCHIVE / "ledger.sqlite")
    assert back_up(earlier, copy).code == 2 and len(list(copy.rglob("*.zst"))) == 2
    assert back_up(site, copy).code == 0


def test_a_damaged_copy_in_the_backup_is_replaced_and_one_in_the_site_is_named(site, copy):
    theirs = min(copy.rglob("*.zst"))
    good = theirs.read_bytes()
    flip_a_bit(theirs, 0.5)
    assert back_up(site, copy).code == 0 and theirs.read_bytes() == good
    flip_a_bit(site / theirs.relative_to(copy), 0.5)
    outcome = back_up(site, copy)
    assert outcome.code == 1 and "the backup has a good one" in outcome.err and theirs.read_bytes() == good


@pytest.mark.parametrize("spoil", [shutil.rmtree, lambda folder: cut(folder / "month.json")])
def test_the_backup_of_a_lost_closed_month_does_not_reopen_it(site, tmp_path, spoil):
    spoil(site / CLOSED)
    assert back_up(site, tmp_path / "new").code == 1
    with pytest.raises(ClosedMonthDamaged):
        build(tmp_path / "new")


def test_a_month_that_is_closed_only_in_the_backup_or_closed_twice_is_named(earlier, tmp_path):
    other = shutil.copytree(earlier, tmp_path / "other")
    close_january(other)
    assert back_up(other, tmp_path / "copy").code == 0
    outcome = back_up(earlier, tmp_path / "copy")
    assert outcome.code == 1 and "2026-01 is closed in the backup, but open in the site" in outcome.err
    night(earlier, 3)
    close_january(earlier)
    outcome = back_up(earlier, tmp_path / "copy")
    assert outcome.code == 1 and "2026-01 was closed twice" in outcome.err


@pytest.mark.parametrize("name", ["month.json", "charges.parquet", "job_charges.parquet"])
@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: flip_a_bit(path, 0.5)])
def test_a_damaged_closed_month_is_noticed_until_it_is_put_back(site, copy, name, spoil):
    examine(Site(site), load_published(Site(site)))
    spoil(site / CLOSED / name)
    assert name in problems(site)
    with pytest.raises(ClosedMonthDamaged):
        examine(Site(site), load_published(Site(site)))
    put_back(copy, site)
    assert problems(site) == ""


def test_a_run_fails_while_a_closed_month_is_damaged(site, copy):
    flip_a_bit(site / CLOSED / "job_charges.parquet", 0.5)
    outcome = command("run", "--site", site)
    assert outcome.code == 1 and "job_charges.parquet is damaged" in outcome.err
    assert "Traceback" not in outcome.err
    put_back(copy, site)
    assert command("run", "--site", site).code == 0 and problems(site) == ""


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: flip_a_bit(path, 0.5)])
def test_status_names_a_file_that_the_archive_has_lost_since_the_last_run(earlier, spoil):
    (segment,) = earlier.rglob("*.zst")
    spoil(segment)
    assert "in/1.csv" in problems(earlier)


@pytest.mark.parametrize("name", ["catalogue.json", "staged.json", "readings.json", "inputs.json"])
def test_a_missing_list_is_a_problem_until_it_is_rebuilt(earlier, name):
    (earlier / "warehouse" / name).unlink()
    assert name in problems(earlier)
    assert name in command("verify", "--site", earlier, "--format", "csv").out
    assert build(earlier).damaged == [f"warehouse/{name}"]
    assert problems(earlier) == "" and jobs_of(earlier) == [1]


def test_a_site_with_no_files_yet_misses_no_list(tmp_path):
    build(csv_site(tmp_path))
    assert build(tmp_path).damaged == []


def test_status_does_not_need_the_stored_findings(tmp_path):
    cluster = 'scheduler = "csv"\nfiles = ["in"]\n'
    site = make_site(tmp_path, f'timezone = "UTC"\n[clusters.a]\n{cluster}[clusters.b]\n{cluster}')
    night(site, 1)
    assert not (site / "warehouse" / "health.json").exists()
    assert "no_run_is_in_two_clusters" in problems(site)


def test_status_notes_the_files_of_a_cluster_that_is_no_longer_in_the_settings(earlier):
    settings = earlier / "corehours.toml"
    settings.write_text(settings.read_text().replace("[clusters.c]", "[clusters.d]"))
    night(earlier, 3)
    assert "former_names" in command("status", "--site", earlier, "--format", "csv").out


def test_the_advice_on_a_stray_time_that_was_corrected_in_place_cures_it(earlier):
    usual = [Job(job, JANUARY + job * DAY) for job in range(3, 9)]
    for start in (JANUARY + 3000 * DAY, JANUARY):
        write_jobs(earlier / "in" / "jobs.csv", *usual, Job(9, start))
        build(earlier)
    assert "forget --earlier in/jobs.csv" in problems(earlier)
    assert command("forget", "--earlier", "in/jobs.csv", "--site", earlier).code == 0
    assert problems(earlier) == "" and jobs_of(earlier) == [1, *range(3, 10)]
