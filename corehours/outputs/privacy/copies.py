"""Clears erased names out of what building the tables anew does not reach."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from corehours.core.database import identifier
from corehours.core.site import Site
from corehours.engine.remembered import results_file
from corehours.engine.state import State
from corehours.engine.sweep import sweep
from corehours.engine.waiting import find_waiting
from corehours.outputs.mail.record import mail_folder
from corehours.store.erasures import NOBODY, Erasures, load_erasures
from corehours.store.json_files import read_json, write_json
from corehours.store.lock import writing

# These quote the messages of earlier runs.
_NOTES = ("health.json", "failure.json", "alerted.json")


def finish_retention(site: Site) -> None:
    """After a run that succeeded. While a month waits, its old files are still the published ones."""
    if site.retention_mark.exists():
        with writing(site):
            waiting = find_waiting(State(site))
            if not waiting.months and not waiting.whole_steps:
                clear_copies(site, after_retention=True)
                site.retention_mark.unlink(missing_ok=True)


def clear_copies(site: Site, after_retention: bool = False) -> list[str]:
    """Names the files that may still hold a name. The caller holds the site's lock."""
    everyone = load_erasures(site)
    erasures = everyone.as_of()
    # A message may be about an active user's old jobs or their new ones, so their pseudonym will not do.
    active = everyone.of(replace(own, pseudonym="someone") for own in everyone.people if own.is_active)
    messages = _DagsterText(erasures, active if after_retention else NOBODY, after_retention)
    sweep(State(site), keep_days=0)
    results_file(site).unlink(missing_ok=True)
    for path in [*mail_folder(site).glob("[!.]*.json"), *(site.warehouse / name for name in _NOTES)]:
        content = read_json(path)
        # Mail quotes no path, and what was sent to bob.smith must not become bob's.
        renamed = partial(erasures.renamed, is_path=path.name in _NOTES)
        if (new := _renamed(renamed, content)) != content:
            write_json(path, new, path.stat().st_mode & 0o777)
    for path in (site.warehouse / "dagster").rglob("*"):
        if path.name.endswith(".db"):
            _rename_in_database(path, messages)
        elif path.suffix in (".out", ".err", ".log") and path.is_file():
            text = path.read_text(errors="surrogateescape")
            if (new := messages.renamed(text)) != text:
                path.write_text(new, errors="surrogateescape")
    return [site.short_path(path) for path in site.warehouse.glob("corehours-*.duckdb")]


def _renamed(renamed: Callable[[str], str], value: Any, keeps_row: Callable[[Any], bool] = bool) -> Any:
    """Keys stay. A row of a table's preview may have free text too, so it stays or goes as a whole."""
    if isinstance(value, dict) and value.get("__class__") == "TableRecord":
        return value if keeps_row(value["data"]) else value | {"data": dict.fromkeys(value["data"])}
    if isinstance(value, dict):
        return {key: _renamed(renamed, item, keeps_row) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(renamed, item, keeps_row) for item in value]
    return renamed(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class _DagsterText:
    erasures: Erasures
    active: Erasures
    # Nothing says how old a preview's rows are.
    drops_previews: bool

    def renamed(self, text: str) -> str:
        """A single word is Dagster's own, even if a user has it too."""
        if text.isidentifier():
            return text
        text = self.erasures.renamed(text, is_path=True)
        # Among all of a site's users, some will be called like a part of Dagster's tags or paths.
        return self.active.renamed(text) if " " in text else text

    def _keeps_row(self, row: Any) -> bool:
        return not self.drops_previews and _renamed(partial(self.erasures.renamed, is_path=True), row) == row

    def renamed_json(self, text: Any) -> Any:
        if isinstance(text, str) and (
            (self.drops_previews and "TableRecord" in text)
            or any(own.found_in(text.encode()) for own in (self.erasures, self.active))
        ):
            with suppress(ValueError):
                old = json.loads(text)
                if (new := _renamed(self.renamed, old, self._keeps_row)) != old:
                    return json.dumps(new)
        return text


def _rename_in_database(path: Path, messages: _DagsterText) -> None:
    """Dagster has no way to edit a message. This assumes only that it keeps them as JSON."""
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        connection.create_function("renamed", 1, messages.renamed_json, deterministic=True)
        columns = connection.execute("""
            SELECT m.name, c.name FROM sqlite_master AS m, pragma_table_info(m.name) AS c
            WHERE m.type = 'table' AND c.type = 'TEXT'
        """).fetchall()
        with connection:
            for table, column in (map(identifier, names) for names in columns):
                connection.execute(
                    f"UPDATE {table} SET {column} = renamed({column}) WHERE {column} != renamed({column})"
                )
        # Free pages and the write-ahead log keep what was overwritten.
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
