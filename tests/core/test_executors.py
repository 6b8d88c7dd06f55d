import os
import subprocess
import sys

import psutil
import pytest

from corehours.core.executors import open_workers
from tests.support.processes import ENVIRONMENT, wait_until

WITH_A_WORKER = """
import os, time
from corehours.core.executors import open_workers

with open_workers(2) as workers:
    print(workers.chosen.submit(os.getpid).result(), flush=True)
    time.sleep(300)
"""


def process_id(_):
    return os.getpid()


@pytest.mark.parametrize(
    ("count", "cores", "small_tasks", "elsewhere"),
    [
        (None, 2, 63, [False, False]),
        (None, 2, 64, [True, False]),
        (None, 1, 500, [False, False]),
        (1, 2, 500, [False, False]),
        (2, 2, 0, [True, True]),
    ],
)
def test_processes_start_unasked_only_for_many_small_tasks(monkeypatch, count, cores, small_tasks, elsewhere):
    monkeypatch.setattr(os, "cpu_count", lambda: cores)
    with open_workers(count) as workers:
        workers.expect_small_tasks(small_tasks)
        found = list(workers.map(process_id, ["small", "large"], lambda item: item == "small"))
    assert [number != os.getpid() for number in found] == elsewhere


def test_a_worker_ends_when_its_run_is_killed():
    def has_ended():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    command = [sys.executable, "-c", WITH_A_WORKER]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as run:
        worker = psutil.Process(int(run.stdout.readline()))
        run.kill()
    assert wait_until(has_ended, "the worker to end", 30)
