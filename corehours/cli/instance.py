"""Dagster's own state, kept in the site so that runs from the command line appear in the UI."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from corehours.core.errors import ConfigError
from corehours.core.site import Site

if TYPE_CHECKING:
    from dagster import DagsterInstance

_DAGSTER_YAML = """\
# Dagster's settings for this site. corehours writes this file once; it is yours to change.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    # The site's lock makes runs take turns. A limit here would count killed runs for ever.
    max_concurrent_runs: -1
python_logs:
  # Otherwise a run that the daemon launches prints every event.
  python_log_level: INFO
"""


def dagster_home(site: Site) -> Path:
    """Creates it if need be, for which the caller holds the site's lock."""
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    home = site.warehouse / "dagster"
    if not home.exists():
        import dagster as dg

        # Aside, since a kill while Dagster creates its databases would leave them unusable.
        draft = home.with_name("dagster.new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        (draft / "dagster.yaml").write_text(_DAGSTER_YAML)
        with dg.DagsterInstance.from_config(str(draft)) as instance:
            instance.get_run_records(limit=1)
            instance.get_asset_keys(limit=1)
        draft.rename(home)
    return home


def open_instance(home: Path) -> "DagsterInstance":
    import dagster as dg
    import yaml

    try:
        return dg.DagsterInstance.from_config(str(home))
    except (dg.DagsterError, yaml.YAMLError, UnicodeDecodeError) as error:
        raise ConfigError(
            f"{home / 'dagster.yaml'} cannot be used. Correct it, or delete {home}, which holds only "
            f"Dagster's history. The cause: {error}"
        ) from error


@contextmanager
def holding_logs_open(instance: "DagsterInstance", run_id: str) -> Iterator[None]:
    """Makes each of a run's events cheaper, if they are kept in SQLite.

    Dagster connects anew for every event. Whenever the last connection closes, SQLite copies its write-ahead
    log into the database, flushes both and deletes the log. An idle connection puts that off to the end.
    """
    instance.get_records_for_run(run_id, limit=1)  # This creates the run's own database.
    with ExitStack() as stack:
        for name in ("index", run_id):
            path = Path(instance.root_directory, "history", "runs", f"{name}.db")
            if path.exists():
                with suppress(sqlite3.Error):  # Dagster will say what is wrong with it.
                    stack.enter_context(closing(sqlite3.connect(path))).execute(
                        "PRAGMA schema_version"
                    ).close()
        yield
