"""A PostgreSQL server of the tests' own, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "s3cret-of-the-tests"


def postgres_programs():
    """The folder with initdb, or None."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


class Server:
    def __init__(self, folder, durable):
        self.folder, self.programs = folder, postgres_programs()
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={'on' if durable else 'off'}"
        (folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(folder, self.user)
            shutil.chown(folder / "password", self.user)
        self._run(
            *("initdb", "-D", "data", "-U", "admin", "--pwfile=password", "-A", "scram-sha-256"),
            *("-E", "UTF8", "--locale=C.UTF-8", "--no-sync"),
        )

    def _run(self, program, *arguments, check=True):
        command = [self.programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=check, capture_output=True)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-t", "180", "-D", "data", "-l", "log", "-o", self.options)

    def crash(self):
        """Every process quits at once, and the next start has to recover."""
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate", check=False)

    def url(self, database):
        return f"postgresql://admin:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        execute(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)


def execute(url, sql):
    with psycopg.connect(url, autocommit=True, options="-c search_path=corehours,public") as connection:
        result = connection.execute(sql)
        return result.fetchall() if result.description else None


@contextmanager
def postgres_server(durable=False):
    # Not under pytest's folder, which the user postgres may not enter.
    with tempfile.TemporaryDirectory(prefix="corehours-postgres-") as folder:
        server = Server(Path(folder), durable)
        try:
            server.start()
            yield server
        finally:
            server.crash()
