import signal

from corehours.engine.workspace import Workspace
from tests.support.jobs import Job, write_jobs
from tests.support.sites import command, csv_site, one


def test_ctrl_c_ends_a_run_without_a_traceback_and_the_next_run_finishes(tmp_path, monkeypatch):
    write_jobs(tmp_path / "in" / "jobs.csv", Job(1))
    with monkeypatch.context() as patched:
        patched.setattr(Workspace, "update", lambda *_: signal.raise_signal(signal.SIGINT))
        assert command("run", "--site", csv_site(tmp_path)).code == 130
    assert command("run", "--site", tmp_path).code == 0
    assert one(tmp_path, "SELECT sum(core_hours) FROM usage_daily") == 2
