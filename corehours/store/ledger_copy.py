"""Notices a ledger that is damaged, lost or older than the rest of the warehouse, and recovers it.

SQLite has no checksums, so the ledger holds one of its own rows, and a count of its changes. A copy of the
rows is kept outside the archive, where putting an older archive back does not overwrite it. If each of the
two lists files that the other lacks, they are joined.
"""

import hashlib
import json
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from corehours.core.errors import CorehoursError, DamagedFile
from corehours.core.files import replacing
from corehours.core.site import Site
from corehours.store.archive import Segment, archive_folder, segment_files
from corehours.store.json_files import read_json, write_json

EDITED = "edited"
_TABLES = ("documents", "sightings")
_STATE = "CREATE TABLE IF NOT EXISTS state (store TEXT, changes INTEGER, checksum TEXT)"


class DocumentRow(NamedTuple):
    """The columns of `ledger.Document`, as SQLite holds them."""

    id: int
    cluster: str
    path: str
    format: str
    size: int
    sha256: str
    segment_list: str
    modified: float
    first_read: float
    last_read: float
    entry_zone: str | None
    is_forgotten: int

    @property
    def segments(self) -> list[Segment]:
        return [Segment(*entry[:2]) for entry in json.loads(self.segment_list)]

    def continues(self, earlier: "DocumentRow") -> bool:
        """For two states of one document."""
        if EDITED in self.segment_list:
            return self.size >= earlier.size
        return self.segments[: len(earlier.segments)] == earlier.segments


class LedgerContent(NamedTuple):
    # Tells this site's ledger from another's. Release 0.1.0 had none.
    store: str | None
    changes: int
    # By table: the statement that creates it, and its rows.
    tables: dict[str, Any]

    @property
    def checksum(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()

    @property
    def documents(self) -> list[DocumentRow]:
        return [DocumentRow(*row) for row in self.tables["documents"][1]]

    def lacks(self, other: "LedgerContent") -> list[DocumentRow]:
        """The other's documents whose bytes this ledger neither lists nor has purged."""
        own = {(row.path, row.first_read): row for row in self.documents}
        known = {(row.cluster, row.sha256) for row in self.documents}
        for row in other.documents:
            later = own.get((row.path, row.first_read))
            if later and (later.is_forgotten or later.continues(row)):
                known.add((row.cluster, row.sha256))
        return [row for row in other.documents if (row.cluster, row.sha256) not in known and row.segments]

    def with_documents(self, added: list[DocumentRow], changes: int) -> "LedgerContent":
        definition, rows = self.tables["documents"]
        first = max((row.id for row in self.documents), default=0) + 1
        rows = [*rows, *(row._replace(id=number) for number, row in enumerate(added, first))]
        tables = self.tables | {"documents": [definition, rows]}
        return LedgerContent(self.store or uuid.uuid4().hex, changes, tables)


def ledger_file(site: Site) -> Path:
    return archive_folder(site) / "ledger.sqlite"


def _copy_file(site: Site) -> Path:
    return site.warehouse / "ledger.json"


def _content(connection: Any) -> tuple[LedgerContent, str | None]:
    """Also gives the checksum that the ledger states."""
    definitions = dict(connection.execute("SELECT name, sql FROM sqlite_master"))
    tables = {
        name: [definitions[name], connection.execute(f"SELECT * FROM {name} ORDER BY 1, 2").fetchall()]
        for name in _TABLES
    }
    state = connection.execute("SELECT * FROM state").fetchone() if "state" in definitions else None
    store, changes, checksum = state or (None, 0, None)
    return LedgerContent(store, changes, tables), checksum


def _write_state(connection: Any, content: LedgerContent) -> None:
    connection.execute(_STATE)
    connection.execute("DELETE FROM state")
    connection.execute(
        "INSERT INTO state VALUES (?, ?, ?)", (content.store, content.changes, content.checksum)
    )


def note_change(connection: Any) -> LedgerContent:
    """To be called before each commit."""
    content, checksum = _content(connection)
    if checksum != content.checksum:
        content = content._replace(store=content.store or uuid.uuid4().hex, changes=content.changes + 1)
        _write_state(connection, content)
    return content


def read_ledger(path: Path) -> LedgerContent | None:
    """None if it is missing, empty or damaged."""
    if not path.exists():
        return None
    path.open("rb").close()  # A ledger that we may not read is not a damaged one.
    try:
        with closing(sqlite3.connect(path)) as connection:
            if connection.execute("PRAGMA integrity_check").fetchone() != ("ok",):
                return None
            content, checksum = _content(connection)
        return content if checksum in (content.checksum, None) and (checksum or not content.store) else None
    except (sqlite3.DatabaseError, KeyError, ValueError, TypeError):
        return None


def read_copy(site: Site) -> LedgerContent | None:
    try:
        copy = read_json(_copy_file(site))
    except DamagedFile:
        return None
    return LedgerContent(*copy["ledger"]) if copy else None


def save_copy(site: Site, content: LedgerContent) -> None:
    copy = read_copy(site)
    if not copy or copy.checksum != content.checksum:
        write_json(_copy_file(site), {"ledger": content}, mode=0o600)


def recover_ledger(site: Site) -> str | None:
    """Says what it did, if anything. It refuses if the archive has files of which nothing tells any more."""
    path = ledger_file(site)
    ledger, copy = read_ledger(path), read_copy(site)
    if copy is None:
        if ledger is None and segment_files(archive_folder(site)):
            raise CorehoursError(
                f"{path} is missing or damaged, so nothing says what the archived files are. Restore the "
                "ledger from a backup. Without one, move the warehouse aside and read again the files "
                "that you still have."
            )
        if ledger is None:
            path.unlink(missing_ok=True)
        return None
    if ledger is None:
        _write_ledger(path, copy)
        return (
            f"{site.short_path(path)} was missing or damaged, and was recovered from its copy. If this "
            "happens again, check the disk"
        )
    if ledger.checksum == copy.checksum:
        return None
    is_older = ledger.store in (copy.store, None) and ledger.changes < copy.changes
    main, other = (copy, ledger) if is_older else (ledger, copy)
    if lacking := main.lacks(other):
        _write_ledger(path, main.with_documents(lacking, max(ledger.changes, copy.changes) + 1))
        return (
            f"{site.short_path(path)} and the rest of the warehouse listed different files, so the two lists "
            "were joined. Check the result with `corehours status --files`"
        )
    if not is_older:
        return None
    _write_ledger(path, copy)
    return (
        f"{site.short_path(path)} was older than the rest of the warehouse, and was recovered from its "
        "copy. Check the result with `corehours status --files`"
    )


def compact_ledger(site: Site) -> None:
    """SQLite's free pages keep what was overwritten."""
    with closing(sqlite3.connect(ledger_file(site))) as connection:
        connection.execute("VACUUM")


def _write_ledger(path: Path, content: LedgerContent) -> None:
    with replacing(path) as partial:
        partial.touch(0o600)
        with closing(sqlite3.connect(partial)) as connection, connection:
            for name, (definition, rows) in content.tables.items():
                connection.execute(definition)
                for row in rows:
                    connection.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
            _write_state(connection, content)
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
