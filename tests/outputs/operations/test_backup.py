import shutil

import pytest

from tests.support.damage import cut
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, contents, make_site, one_cluster

pytestmark = pytest.mark.deep


@pytest.fixture
def site(tmp_path):
    (tmp_path / "elsewhere.csv").write_text("account,parent\nann-lab,science\n")
    more = '[billing]\nadjustments = "money/adjust.csv"\n[[rates]]\nfrom = 2026-01-01\ncore_hour = 1'
    config = f'organisation = "{tmp_path / "elsewhere.csv"}"\n{one_cluster("csv", "in", more=more)}'
    site = make_site(tmp_path / "site", config)
    (site / "money").mkdir()
    (site / "money" / "adjust.csv").write_text("action,job,reason\nrefund,2,outage\n")
    write_jobs(site / "in" / "log", Job(1), Job(2, JANUARY + 40 * DAY))
    build(site)
    return site


def statement(site):
    outcome = command("statement", "--month", "2026-01", "--account", "ann-lab", "--site", site)
    assert outcome.code == 0, outcome.err
    return outcome.out


def test_a_backup_copies_only_what_is_new_and_restores_the_site(site, tmp_path):
    copy = tmp_path / "copy"
    assert command("backup", copy, "--site", site).code == 0
    assert (copy / "outside" / tmp_path.relative_to("/") / "elsewhere.csv").exists()
    assert "Copied 0 files (0.0 kB)" in command("backup", copy, "--site", site).err
    write_jobs(site / "in" / "log", Job(1), Job(2, JANUARY + 40 * DAY), Job(3))
    assert command("close", "2026-01", "--site", site).code == 0
    # The log's new segment, the ledger, and the closed month's three.
    assert "Copied 5 files" in command("backup", copy, "--site", site).err
    assert (copy / "warehouse" / "archive").stat().st_mode & 0o077 == 0
    tables, closed = contents(site), statement(site)
    shutil.rmtree(site)
    shutil.copytree(copy, site)
    assert build(site).ingested.refused == []
    assert (contents(site), statement(site)) == (tables, closed)


def test_damage_is_not_copied_and_what_is_purged_goes(site, tmp_path):
    copy = tmp_path / "copy"
    (segment,) = site.rglob("*.zst")
    write_jobs(site / "in" / "wrong.csv", Job(9))
    build(site)
    command("backup", copy, "--site", site)
    assert len(list(copy.rglob("*.zst"))) == 2
    command("forget", "wrong.csv", "--purge", "--site", site)
    good = segment.read_bytes()
    cut(segment)
    outcome = command("backup", copy, "--site", site)
    assert outcome.code == 1 and "in/log: its copy in the archive is missing or damaged" in outcome.err
    assert [path.read_bytes() for path in copy.rglob("*.zst")] == [good]


def test_it_never_takes_the_place_of_something_else(site, tmp_path):
    other = make_site(tmp_path / "other", one_cluster("csv", "in"))
    write_jobs(other / "in" / "a.csv", Job(1))
    assert "is not empty" in command("backup", other, "--site", site).err
    build(other)
    earlier = shutil.copytree(site, tmp_path / "earlier")
    write_jobs(site / "in" / "new.csv", Job(3))
    build(site)
    for source, target, cause in (
        (site, other, "another site"),
        (earlier, site, "a later state"),
        (site, site, "is the site"),
    ):
        outcome = command("backup", target, "--site", source)
        assert outcome.code == 2 and cause in outcome.err


def test_a_misnamed_rule_file_is_copied_too(site, tmp_path):
    (site / "expectations").mkdir()
    (site / "expectations" / "job_runs.yaml").write_text("draft")
    assert command("backup", tmp_path / "copy", "--site", site).code == 0
    assert (tmp_path / "copy" / "expectations" / "job_runs.yaml").read_text() == "draft"


def test_backup_and_verify_count_alike(site, tmp_path):
    assert "holds 1 input file, as well" in command("backup", tmp_path / "copy", "--site", site).err
    assert "Checked 1 input file: none" in command("verify", "--site", tmp_path / "copy").err


def test_verify_says_that_it_has_repaired_the_ledger(site):
    cut(site / "warehouse" / "archive" / "ledger.sqlite")
    outcome = command("verify", "--site", site)
    assert outcome.code == 1 and "nothing is left to do" in outcome.err
    assert command("verify", "--site", site).code == 0
