"""Every command accepts the same ways of writing a job ID."""

import pytest

from tests.support.billing import RATE
from tests.support.jobs import HEADER, Job
from tests.support.sites import build, command, csv_site, one

COMMANDS = (["job"], ["cost", "--explain"], ["statement", "--explain"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = csv_site(tmp_path_factory.mktemp("site"), more=RATE)
    jobs = [(3, 19), (4, 19), ("", "20+0"), ("", "20+1"), ("", 200), ("", "it's$start")]
    lines = (f"{task},{Job(job).line}" for task, job in jobs)
    (folder / "in" / "jobs.csv").write_text(f"task_id,{HEADER}{''.join(lines)}")
    build(folder)
    return folder


def found_by(words, job, site):
    rows = command(*words, job, "--site", site, "--format", "json").json
    return {(row["job_id"], row["task_id"]) for row in rows}


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: words[0])
def test_spellings(site, words):
    run_id = one(site, "SELECT run_id FROM job_runs WHERE job_id = '200'")
    meant = {
        "19[3].pbs01": {("19", 3)},
        "19.4": {("19", 4)},
        "19[]": {("19", 3), ("19", 4)},
        "20": {("20+0", None), ("20+1", None)},
        "20+1": {("20+1", None)},
        "it's$start": {("it's$start", None)},
        run_id: {("200", None)},
    }
    assert {job: found_by(words, job, site) for job in meant} == meant
    unknown = command(*words, "19_5", "--site", site)
    assert unknown.code == 1 and "there is no job '19_5'" in unknown.err
