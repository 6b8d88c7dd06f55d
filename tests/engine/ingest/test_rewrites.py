import pytest

from tests.support.jobs import DAY, HOUR, JANUARY, Job, write_jobs
from tests.support.sites import build, csv_site, one


def jobs(*numbers):
    return [Job(number, JANUARY + number * DAY) for number in numbers]


def warnings_after(folder, old, new):
    site = csv_site(folder)
    for version in (old, new):
        write_jobs(site / "in/export.csv", *version)
        warnings = build(site).ingested.warnings
    return warnings


@pytest.mark.parametrize(
    "new",
    [jobs(4, 5, 6), jobs(2, 3, 4), jobs(3, 2, 1, 4), [Job(3, JANUARY + 4 * DAY, wait=DAY + 60)]],
    ids=["the next night", "a window that moves", "another order", "a job that ran again"],
)
def test_the_next_export_under_the_same_name_is_no_correction(tmp_path, new):
    assert warnings_after(tmp_path, jobs(1, 2, 3), new) == []
    assert one(tmp_path, "SELECT count(*) FROM job_runs") == len({*jobs(1, 2, 3), *new})


def test_a_job_that_has_ended_since_is_no_correction(tmp_path):
    running = Job(1).line.rsplit(",", 1)[0] + ",\n"
    assert warnings_after(tmp_path, [running], [Job(1)]) == []


@pytest.mark.parametrize(
    "changed",
    [[], [Job(2, JANUARY + 2 * DAY, cores=8)], [Job(2, JANUARY + 2 * DAY + HOUR)]],
    ids=["gone", "other cores", "other times"],
)
def test_a_finished_run_that_changes_or_goes_is_a_correction(tmp_path, changed):
    (warning,) = warnings_after(tmp_path, jobs(1, 2, 3), [*jobs(1), *changed, *jobs(3)])
    assert "job 2 has changed or gone" in warning
    assert "forget --earlier in/export.csv" in warning


def test_jobs_that_all_move_to_another_period_are_a_correction(tmp_path):
    assert warnings_after(
        tmp_path, jobs(1, 2), [job._replace(start=job.start + 9 * DAY) for job in jobs(1, 2)]
    )
