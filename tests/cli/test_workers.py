import subprocess
import sys
import threading

import pytest

from corehours.core import executors
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.processes import ENVIRONMENT, free_port, wait_until
from tests.support.sites import build, command, contents, csv_site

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
