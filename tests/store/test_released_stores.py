"""Each release leaves a site in tests/data/stores, and every later one must go on from it.

Their source files are gone. Each read jobs of an hour at 0.50 a core-hour: 2 cores in January 2026, then,
from the same file grown longer, 6 in February. January was closed, and a job of 4 cores came late for it.
"""

import shutil
import signal
import tarfile
from datetime import date

import pytest

from tests.support import processes
from tests.support.files import ROOT
from tests.support.folders import assert_folders_equal_sql
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, query

pytestmark = pytest.mark.deep

STORES = sorted((ROOT / "tests/data/stores").glob("*.tar.xz"))
CHARGES = "SELECT month, is_correction, sum(amount) FROM charges GROUP BY ALL ORDER BY ALL"
BILLED = [("2026-01", False, 1), ("2026-02", False, 3), ("2026-02", True, 2)]


@pytest.fixture(params=STORES, ids=lambda path: path.name)
def site(request, tmp_path):
    with tarfile.open(request.param) as store:
        # Python before 3.11.4 has no filters.
        store.extraction_filter = getattr(tarfile, "data_filter", None)
        store.extractall(tmp_path)
    return tmp_path


def closed_month(site):
    statement = command("statement", "--month", "2026-01", "--jobs", "--format", "csv", "--site", site)
    assert statement.code == 0
    return statement.out, {path: path.read_bytes() for path in site.glob("warehouse/archive/statements/*/*")}


def test_it_is_read_as_it_stands_and_takes_new_jobs(site):
    assert query(site, CHARGES) == BILLED
    for name in ("charges", "wait_percentiles"):
        assert query(site, f"SELECT min(month_date) FROM {name}") == [(date(2026, 1, 1),)]
    assert command("verify", "--site", site).code == 0
    closed = closed_month(site)
    write_jobs(site / "in" / "new.csv", Job(4, JANUARY + 70 * DAY, cores=8))
    build(site)
    assert query(site, CHARGES) == [*BILLED, ("2026-03", False, 4)]
    assert closed_month(site) == closed
    assert_folders_equal_sql(site)
    assert not list(site.glob("warehouse/corehours-*"))


@pytest.mark.parametrize("site", STORES[:1], ids=["format 1"], indirect=True)
@pytest.mark.parametrize("before", ["job_runs", "catalogue.json"])
def test_a_kill_during_the_upgrade(site, before):
    process = processes.forked(processes.build_until_killed, site, before)
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert query(site, CHARGES) == BILLED
    assert build(site).damaged == []
    assert query(site, CHARGES) == BILLED
    assert_folders_equal_sql(site)


def test_its_archive_alone_restores_it(site):
    (site / "warehouse/archive").rename(site / "archive")
    shutil.rmtree(site / "warehouse")
    shutil.move(site / "archive", site / "warehouse/archive")
    build(site)
    assert query(site, CHARGES) == BILLED
