import pytest

from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import csv_site


@pytest.fixture
def site(tmp_path):
    """Two jobs start in January, of which one runs into February, and one starts in March."""
    write_jobs(
        tmp_path / "in" / "a.csv", Job(1), Job(2, JANUARY + 30 * DAY, 2 * DAY), Job(3, JANUARY + 60 * DAY)
    )
    return csv_site(tmp_path)
