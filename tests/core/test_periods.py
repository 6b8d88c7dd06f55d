"""A period means the same in every command."""

import csv
from datetime import UTC, datetime

import pytest

from corehours.core import periods
from tests.support.jobs import DAY, HOUR, JANUARY, Job, write_jobs
from tests.support.sites import build, command, csv_site

# Noon on 31 January, 1 February and 2 February, for an hour each.
JOBS = [Job(n, JANUARY + (29 + n) * DAY + 12 * HOUR, cores=2**n) for n in (1, 2, 3)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = csv_site(tmp_path_factory.mktemp("site"), timezone="Europe/Berlin")
    write_jobs(folder / "in" / "jobs.csv", *JOBS)
    build(folder)
    return folder


def set_clock(monkeypatch, *moment):
    monkeypatch.setattr(periods, "now", lambda: datetime(*moment, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("period", "cores"),
    [
        (["--month", "2026-02"], [4, 8]),
        (["--month", "last"], [2]),
        (["--month", "this"], [4, 8]),
        (["--from", "2026-01-31", "--to", "2026-02-01"], [2, 4]),
        (["--to", "2026-02-02T00:00:00"], [2, 4]),
        (["--from", "2026-02-02T00:00:00"], [8]),
    ],
)
def test_commands_agree(site, tmp_path, monkeypatch, period, cores):
    set_clock(monkeypatch, 2026, 1, 31, 23, 30)  # February has begun in Berlin.

    def rows(*words):
        return command(*words, *period, "--site", site, "--format", "json").json

    def exported(column, *words):
        outcome = command("export", *words, *period, "--site", site, "--out", tmp_path / "out.csv")
        assert outcome.code == 0, outcome.err
        return sorted(
            float(row[column]) for row in csv.DictReader((tmp_path / "out.csv").read_text().split())
        )

    assert rows("usage")[0]["core_hours"] == rows("cost", "--by", "account")[0]["core_hours"] == sum(cores)
    assert rows("replay", "--cores", 8, "--missing-limit", "run_time")[0]["jobs"] == len(cores)
    assert exported("num_cores", "jobs") == exported("num_cores", "table", "job_runs") == cores
    for table in ("usage_daily", "usage_hourly"):
        assert exported("core_hours", "table", table) == cores


def test_last_month_in_january_is_december(monkeypatch):
    set_clock(monkeypatch, 2027, 1, 1, 3)
    assert periods.named_month("last", lambda: "UTC") == "2026-12"
    assert periods.named_month("last", lambda: "America/Denver") == "2026-11"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["table", "job_runs", "--from", "2026-04", "--to", "2026-03"], "is after"),
        (["focus", "--from", "2026-04", "--to", "2026-03"], "is after"),
        (["table", "charges", "--from", "2026-01-15"], "is kept by month"),
        (["jobs", "--month", "2026-01", "--to", "2026-02"], "either --month, or"),
        (["jobs", "--month", "March"], "`last` or `this`"),
    ],
)
def test_a_wrong_period_writes_nothing(site, tmp_path, words, cause):
    outcome = command("export", *words, "--site", site, "--out", tmp_path / "out.csv")
    assert outcome.code == 2 and cause in outcome.err and not (tmp_path / "out.csv").exists()
