"""Small replays of synthetic jobs."""

import shutil
import subprocess

import pytest

from corehours.replay.cleo.module import CleoModule
from corehours.replay.config import load_config
from corehours.replay.host import Host
from corehours.replay.job import Job

# Midnight UTC on Monday 2024-01-01.
T0 = 1_704_067_200


def needs_perl(*modules):
    """A mark. Minimal systems have a perl without most of its standard modules."""
    perl = shutil.which("perl")
    loading = [perl, *(f"-M{module}" for module in modules), "-e1"]
    is_there = perl and subprocess.run(loading, capture_output=True).returncode == 0
    return pytest.mark.skipif(not is_there, reason=" with ".join(["needs perl on the PATH", *modules]))


def job(number, submit=0, cores=1, run=10, limit=None, **more):
    return Job(number, float(T0 + submit), cores, float(limit or run), float(run), **{"user": "ann", **more})


def starts(jobs):
    return [None if job.start is None else job.start - T0 for job in jobs]


class PerlReplay:
    """Runs a module's text or file. `log` has what it logged, and `timed_log` the times too."""

    def __init__(self, folder, source, jobs, cores=4, config="", dialect=None, timeout=None, **host):
        path = source
        if isinstance(source, str):
            path = folder / "my-module.pl"
            path.write_text(f"our $cleo = 1; {source}")
        (folder / "cleo.conf").write_text(config)
        self.module, self.timed_log = CleoModule(path, dialect, timeout), []
        self.host = Host(
            self.module,
            cores,
            name=path.name,
            config=load_config(folder / "cleo.conf"),
            log=lambda time, text: self.timed_log.append((time - T0, text)),
            **host,
        )
        self.host.simulate(jobs)
        self.starts, self.log = starts(jobs), [text for _, text in self.timed_log]
        self.failures, self.notes = self.module.failures.total(), "\n".join(self.module.notes())
