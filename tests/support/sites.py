"""Sites for tests."""

import contextlib
import io
import json
from dataclasses import dataclass
from unittest.mock import patch

import dagster as dg

from corehours.cli import main
from corehours.core.site import Site
from corehours.engine.workspace import RunOptions, open_workspace
from corehours.schemas import published_contracts, view_contracts
from corehours.store.views import open_published


def make_site(folder, config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "corehours.toml").write_text(config)
    return folder


def one_cluster(scheduler, *files, timezone="UTC", more=""):
    """A corehours.toml for cluster `c`. `more` goes at the end, so it may add keys or sections."""
    listed = json.dumps([str(file) for file in files])
    return f'timezone = "{timezone}"\n[clusters.c]\nscheduler = "{scheduler}"\nfiles = {listed}\n{more}\n'


def try_to_build(folder, **options):
    """What the assets do, without Dagster. Months may be held back."""
    with open_workspace(Site.locate(folder), RunOptions(**options)) as workspace:
        workspace.ingest()
        workspace.update()
    return workspace


def build(folder, **options):
    workspace = try_to_build(folder, **options)
    assert not workspace.waiting.months and not workspace.waiting.whole_steps, workspace.state.holds
    return workspace


def _open_for(folder, sql):
    """Creating every view would take longer than the query."""
    named = [table.name for table in (*published_contracts(), *view_contracts()) if table.name in sql]
    return open_published(Site.locate(folder), only=named or None)


def query(folder, sql, *parameters):
    with _open_for(folder, sql) as connection:
        return connection.execute(sql, parameters).fetchall()


def records(folder, sql, *parameters):
    with _open_for(folder, sql) as connection:
        return connection.execute(sql, parameters).to_arrow_table().to_pylist()


def contents(folder):
    """Every published table, without what records arrival itself."""
    tables = {}
    with open_published(Site.locate(folder)) as connection:
        for table in published_contracts():
            if table.name not in ("input_files", "rejected_records"):
                columns = ", ".join(f'"{n}"' for n in table.names if n not in ("source_file", "source_line"))
                rows = connection.execute(f"SELECT {columns} FROM {table.name} ORDER BY ALL")
                tables[table.name] = rows.to_arrow_table().to_pylist()
    return tables


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def command(*arguments, keeps_runs=False):
    """The `corehours` command, in this process. Unless it keeps them, Dagster's runs are in memory."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    in_memory = patch("corehours.cli.night.site_instance", lambda _: dg.DagsterInstance.ephemeral())
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        contextlib.nullcontext() if keeps_runs else in_memory,
    ):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code or 0
    return Outcome(code, out.getvalue(), err.getvalue())


def csv_site(folder, timezone="UTC", more=""):
    """Cluster `c` reads the folder `in`."""
    (folder / "in").mkdir(parents=True, exist_ok=True)
    return make_site(folder, one_cluster("csv", "in", timezone=timezone, more=more))


def one(folder, sql, *parameters):
    ((value,),) = query(folder, sql, *parameters)
    return value
