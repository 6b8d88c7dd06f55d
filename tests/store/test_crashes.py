"""Guarantee 4. COREHOURS_TEST_KILLS sets how many runs are killed at random moments."""

import os
import random
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager

import duckdb
import pytest

from corehours.core.database import literal
from corehours.core.site import Site
from corehours.store.lock import writing
from corehours.store.views import open_published
from tests.support import processes
from tests.support.files import program
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, command, contents, csv_site

pytestmark = pytest.mark.deep

STATE = """
    SELECT (SELECT count(*) FROM job_runs), (SELECT count(*) FROM job_costs),
        (SELECT sum(kept) FROM input_files),
        (SELECT round(sum(core_hours)) FROM usage_daily), (SELECT round(sum(core_hours)) FROM usage_hourly)
"""
OLD, NEW = (2, 2, 2, 4, 4), (4, 4, 4, 4 + 2 + 96, 4 + 2 + 96)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A site after one night, with the next night's files in place, and that night's tables."""
    site = csv_site(tmp_path_factory.mktemp("crashes") / "site")
    first = [Job(1), Job(2, JANUARY + 40 * DAY)]
    write_jobs(site / "in" / "log.csv", *first)
    build(site)
    write_jobs(site / "in" / "log.csv", *first, Job(3, JANUARY + 41 * DAY))
    write_jobs(site / "in" / "late.csv", Job(4, JANUARY + 30 * DAY, 2 * DAY))
    saved = shutil.copytree(site, site.with_name("saved"))
    build(site)
    return site, saved, contents(site)


@pytest.fixture
def site(template):
    site, saved, _ = template
    shutil.rmtree(site)
    return shutil.copytree(saved, site)


def state_of_the_database_file(site):
    with duckdb.connect() as connection:
        connection.execute(
            f"ATTACH {literal(site / 'warehouse' / 'corehours.duckdb')} AS bi (READ_ONLY); USE bi"
        )
        return connection.execute(STATE).fetchone()


@contextmanager
def polling_readers(site):
    seen, done = set(), threading.Event()

    def poll():
        while not done.wait(0.3):
            try:
                with open_published(Site(site)) as connection:
                    seen.update([connection.execute(STATE).fetchone(), state_of_the_database_file(site)])
            except Exception as error:
                seen.add(repr(error))

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        yield
    finally:
        done.set()
        reader.join()
    assert seen and seen <= {OLD, NEW}


def assert_next_run_finishes(site, template):
    build(site)
    assert contents(site) == template[2]
    assert state_of_the_database_file(site) == NEW
    assert list(site.rglob("*.partial*")) == []


@pytest.mark.parametrize(
    "before",
    [
        *(
            "segments",
            "job_records",
            "readings.json",
            "inputs.json",
            "job_runs",
            "staged.json",
            "usage_hourly",
        ),
        *("input_files", "corehours.duckdb", "catalogue.json"),
    ],
)
def test_a_kill_at_each_step(site, template, before):
    with polling_readers(site):
        process = processes.forked(processes.build_until_killed, site, before)
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert_next_run_finishes(site, template)


def test_kills_at_random_moments_and_two_runs_together(site, template):
    moments = random.Random(4)
    with polling_readers(site):
        for _ in range(int(os.environ.get("COREHOURS_TEST_KILLS", 4))):
            process = processes.forked(processes.run_until_killed, site, moments.randint(1, 15))
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
        together = [processes.forked(processes.run_command, site) for _ in range(2)]
        for process in together:
            process.join()
    assert [process.exitcode for process in together] == [0, 0]
    assert contents(site) == template[2]


@pytest.mark.parametrize("size", [20, 3000, 200_000])
def test_a_full_disk(site, template, tmp_path, size):
    with polling_readers(site):
        process = processes.forked(processes.run_with_files_up_to, site, size, tmp_path / "said")
        process.join()
        assert process.exitcode == 1
        assert (tmp_path / "said").read_text().splitlines()[-1].startswith("Error: ")
        assert command("run", "--site", site).code == 0
        assert_next_run_finishes(site, template)


def test_a_read_only_folder(site, template):
    # Root may write anywhere, unless it gives that up.
    plain_user = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def corehours(*arguments):
        words = [*plain_user, *processes.COREHOURS, *arguments, "--site", site]
        return subprocess.run(words, env=processes.ENVIRONMENT, capture_output=True, text=True)

    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    try:
        run, reader = (
            corehours("run"),
            corehours("sql", "SELECT count(*) AS n FROM job_runs", "--format", "csv"),
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", site], check=True)
    assert run.returncode == 1 and "Permission denied" in run.stderr and "Traceback" not in run.stderr
    assert reader.stdout == "n\n2\n"
    assert_next_run_finishes(site, template)


def test_a_second_writer_waits_and_says_for_whom(site):
    with writing(Site(site)):
        second = processes.start("verify", "--site", site, stderr=subprocess.PIPE)
        assert f"held by process {os.getpid()}" in second.stderr.readline()
        assert second.poll() is None
    second.communicate()
    assert second.returncode == 0


def test_an_open_reader_neither_blocks_a_run_nor_loses_its_files(site):
    with duckdb.connect(site / "warehouse" / "corehours.duckdb") as dashboard:
        process = processes.forked(build, site)
        process.join()
        assert process.exitcode == 0
        assert dashboard.execute(STATE).fetchone() == OLD
    assert state_of_the_database_file(site) == NEW
