"""Settings that no run has applied yet."""

import pytest

from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, csv_site

RATES = '[billing]\nadjustments = "adjust.csv"\n[[rates]]\nfrom = 2026-01-01\ncore_hour = 0.03\n'


@pytest.fixture
def site(tmp_path):
    write_jobs(csv_site(tmp_path, more=RATES) / "in" / "jobs.csv", Job(1), Job(2, JANUARY + 40 * DAY))
    (tmp_path / "adjust.csv").write_text("action,job,reason\n")
    build(tmp_path)
    return tmp_path


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def statement(site):
    return command("statement", "--month", "2026-01", "--site", site, "--format", "json")


@pytest.mark.parametrize(
    ("file", "old", "new", "total"),
    [("corehours.toml", "0.03", "0.05", 0.1), ("adjust.csv", "\n", "\nrefund,1,outage\n", 0)],
)
def test_no_statement_until_new_prices_are_applied(site, file, old, new, total):
    edit(site / file, old, new)
    refused = statement(site)
    assert (refused.code, refused.out) == (1, "") and "apply the changes with `corehours run`" in refused.err
    assert "changed since the last run" in command("status", "--site", site).out
    build(site)
    assert sum(line["amount"] for line in statement(site).json) == total
    assert "changed since" not in command("status", "--site", site).out


def test_a_run_of_other_months_does_not_count(site):
    edit(site / "corehours.toml", "0.03", "0.05")
    assert command("run", "--from", "2026-02", "--site", site).code == 0
    assert statement(site).code == 1


def test_other_changes_only_warn(site):
    assert command("usage", "--site", site).err == ""
    edit(site / "corehours.toml", "[billing]", "cores = 8\n[billing]")
    for words in (["usage"], ["sql", "SELECT 1"], ["job", "1"]):
        outcome = command(*words, "--site", site)
        assert outcome.code == 0 and "corehours.toml has changed" in outcome.err
    assert statement(site).code == 0
    build(site)
    assert command("usage", "--site", site).err == ""
