import re
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest

from corehours.core import executors
from corehours.core.site import Site
from corehours.store.catalogue import load_published
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.processes import ENVIRONMENT, free_port, wait_until
from tests.support.sites import build, command, contents, csv_site, make_site, query

pytestmark = pytest.mark.deep


def four_months(folder):
    for month in range(4):
        write_jobs(folder / "in" / f"{month}.csv", Job(month, JANUARY + month * 30 * DAY, 5 * DAY))
    return csv_site(folder)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    site = four_months(tmp_path_factory.mktemp("alone"))
    build(site)
    return contents(site)


def test_worker_processes_give_the_same_tables(tmp_path, expected):
    build(four_months(tmp_path), workers=2)
    assert contents(tmp_path) == expected


def test_processes_that_start_unasked_give_the_same_files_and_report(tmp_path, monkeypatch):
    def published(name, *options):
        clusters = ""
        # One cluster's months end before the other's do.
        for cluster, months in (("a", 2), ("b", 4)):
            jobs = [Job(month, JANUARY + month * 30 * DAY, 5 * DAY, months) for month in range(months)]
            write_jobs(tmp_path / name / cluster / "jobs.csv", *jobs)
            clusters += f'[clusters.{cluster}]\nscheduler = "csv"\nfiles = ["{cluster}"]\n'
        site = make_site(tmp_path / name, clusters)
        assert command("run", "--site", site, *options).code == 0
        parts = load_published(Site.locate(site)).parts()
        report = (site / "report" / "index.html").read_text()
        return {(p.table, p.path.name) for p in parts if p.table != "input_files"}, report

    def noting(pool, work, *arguments):
        sent.append(work.func.__name__)
        return submit(pool, work, *arguments)

    sent, submit = [], ProcessPoolExecutor.submit
    monkeypatch.setattr(ProcessPoolExecutor, "submit", noting)
    monkeypatch.setattr(executors, "_MANY_TASKS", 6)
    files, report = published("threads", "--workers", 1)
    assert not sent
    files_of_processes, report_of_processes = published("processes")
    assert set(sent) == {"_run_group", "_pages_of"}
    assert files_of_processes == files
    assert re.findall("<td.*?</td>", report_of_processes) == re.findall("<td.*?</td>", report) != []
    hours = query(
        tmp_path / "processes", "SELECT cluster, sum(core_hours) FROM usage_daily GROUP BY 1 ORDER BY 1"
    )
    assert hours == [("a", 2 * 2 * 120), ("b", 4 * 4 * 120)]


def test_dask_gives_the_same_tables_though_a_worker_is_killed(tmp_path, expected):
    address = f"tcp://127.0.0.1:{free_port()}"
    scheduler = ["dask_scheduler", "--host", address, "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    worker = [
        "dask_worker",
        address,
        "--host",
        "127.0.0.1",
        "--no-nanny",
        "--nthreads",
        "1",
        "--no-dashboard",
    ]
    worker += ["--dashboard-address", "127.0.0.1:0"]
    cluster = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.{name}", *rest], env=ENVIRONMENT, cwd=tmp_path
        )
        for name, *rest in (scheduler, worker, worker)
    ]

    def kill_a_worker():
        wait_until((tmp_path / "warehouse" / "parts" / "job_runs").exists, "the first task")
        cluster[2].kill()

    try:
        killer = threading.Thread(target=kill_a_worker, daemon=True)
        killer.start()
        workspace = build(four_months(tmp_path), dask=address)
        killer.join()
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert workspace.workers.chosen is not None
    assert contents(tmp_path) == expected


def test_an_unreachable_scheduler_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_DASK_SECONDS", 1)
    address = f"tcp://127.0.0.1:{free_port()}"
    outcome = command("run", "--site", four_months(tmp_path), "--dask", address)
    assert outcome.code == 1 and f"no Dask scheduler answers at {address}" in outcome.err
