"""Each release leaves a site in tests/data/stores, and every later one must go on from it.

Their source files are gone. Each read jobs of an hour at 0.50 a core-hour: 2 cores in January 2026, then,
from the same file grown longer, 6 in February. January was closed, and a job of 4 cores came late for it.
"""

import shutil
import tarfile

import pytest

from tests.support.files import ROOT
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


def test_it_is_read_as_it_stands_and_takes_new_jobs(site):
    assert query(site, CHARGES) == BILLED
    assert command("verify", "--site", site).code == 0
    write_jobs(site / "in" / "new.csv", Job(4, JANUARY + 70 * DAY, cores=8))
    build(site)
    assert query(site, CHARGES) == [*BILLED, ("2026-03", False, 4)]


def test_its_archive_alone_restores_it(site):
    (site / "warehouse/archive").rename(site / "archive")
    shutil.rmtree(site / "warehouse")
    shutil.move(site / "archive", site / "warehouse/archive")
    build(site)
    assert query(site, CHARGES) == BILLED
