"""What was read when: a SQLite database in the archive."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import JSON, URL, create_engine, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, Session, mapped_column
from sqlalchemy.orm.attributes import set_committed_value

from corehours.core.errors import CorehoursError
from corehours.core.files import flush_waiting
from corehours.core.site import Site
from corehours.store.archive import Segment
from corehours.store.ledger_copy import EDITED, ledger_file, note_change, recover_ledger, save_copy


class _Row(MappedAsDataclass, DeclarativeBase, eq=False):
    pass


class Document(_Row):
    """The content of one path, from when it was first seen until something else replaced it."""

    __tablename__ = "documents"
    __table_args__ = {"sqlite_autoincrement": True}

    id: Mapped[int] = mapped_column(primary_key=True, init=False)
    cluster: Mapped[str]
    path: Mapped[str]
    format: Mapped[str]
    # Of the bytes without compression.
    size: Mapped[int]
    sha256: Mapped[str]
    # [sha256, size] of each segment, with EDITED if it is not the file's own bytes. Empty once purged.
    segment_list: Mapped[list[Any]] = mapped_column(JSON)
    # Epochs: the file's modification time when it was first read, when that was, and when it last grew.
    modified: Mapped[float]
    first_read: Mapped[float]
    last_read: Mapped[float]
    # The zone of its entry in `files`, kept in case the entry is removed.
    entry_zone: Mapped[str | None] = mapped_column(default=None)
    is_forgotten: Mapped[bool] = mapped_column(default=False)

    @property
    def segments(self) -> list[Segment]:
        return [Segment(*entry[:2]) for entry in self.segment_list]

    @property
    def is_edited(self) -> bool:
        """Whether personal data was erased from it. `size` and `sha256` are still those of the file."""
        return any(EDITED in entry for entry in self.segment_list)


class SeenPath(_Row):
    """A path as it was last seen, so that an unchanged file is not opened again."""

    __tablename__ = "sightings"

    cluster: Mapped[str] = mapped_column(primary_key=True)
    path: Mapped[str] = mapped_column(primary_key=True)
    signature: Mapped[str]
    # None for a file that is no input.
    document: Mapped[int | None]


class Ledger:
    def __init__(self, site: Site, session: Session, recovery: str | None) -> None:
        self._site, self._session = site, session
        # What to tell the user if the ledger had to be recovered.
        self.recovery = recovery
        self._last_number: int | None = None
        self.documents = {row.id: row for row in session.scalars(select(Document).order_by(Document.id))}
        # A cluster's former names stay in the file, so a rename can be undone.
        present = site.settings.present_names
        for document in self.documents.values():
            set_committed_value(document, "cluster", present.get(document.cluster, document.cluster))
        seen = sorted(session.scalars(select(SeenPath)), key=lambda row: row.cluster not in present)
        self.seen = {(present.get(row.cluster, row.cluster), row.path): row for row in seen}
        self._by_content: dict[tuple[str, str], list[Document]] = defaultdict(list)
        for document in self.documents.values():
            self.with_content_of(document).append(document)

    def with_content_of(self, document: Document) -> list[Document]:
        """The documents of its cluster that have the same bytes, itself included."""
        return self._by_content[document.cluster, document.sha256]

    def add(self, document: Document) -> None:
        self._session.add(document)
        if self._last_number is None:
            self._session.flush()  # SQLite knows which numbers were used before.
        else:
            document.id = self._last_number + 1
        self._last_number = document.id
        self.documents[document.id] = document
        self.with_content_of(document).append(document)

    def extend(self, document: Document, segment: Segment, sha256: str) -> None:
        """For a log that has grown. `sha256` is that of the whole."""
        document.segment_list = [*document.segment_list, list(segment)]
        self.note_growth(document, document.size + segment.size, sha256)

    def edit(self, document: Document, segments: list[Segment]) -> None:
        document.segment_list = [[*segment, EDITED] for segment in segments]

    def note_growth(self, document: Document, size: int, sha256: str) -> None:
        self.with_content_of(document).remove(document)
        document.size, document.sha256, document.last_read = size, sha256, time.time()
        self.with_content_of(document).append(document)

    def rename_paths(self, renamed: Callable[[str], str]) -> None:
        for document in self.documents.values():
            document.path = renamed(document.path)
        for (cluster, path), seen in list(self.seen.items()):
            if (new := renamed(path)) != path:
                self._session.delete(self.seen.pop((cluster, path)))
                self.see(cluster, new, seen.signature, self.documents.get(seen.document or 0))

    def remove(self, document: Document) -> None:
        self.with_content_of(document).remove(document)
        self._session.flush()
        self._session.delete(self.documents.pop(document.id))

    def current(self, cluster: str, path: str) -> Document | None:
        seen = self.seen.get((cluster, path))
        return self.documents.get(seen.document or 0) if seen else None

    def see(self, cluster: str, path: str, signature: str, document: Document | None) -> None:
        if (cluster, path) not in self.seen:
            self.seen[cluster, path] = SeenPath(cluster, path, signature, None)
            self._session.add(self.seen[cluster, path])
        self.seen[cluster, path].signature = signature
        self.seen[cluster, path].document = document.id if document else None

    def commit(self) -> None:
        flush_waiting()  # The segments that it is about to name.
        self._session.flush()
        content = note_change(self._session.connection().connection.driver_connection)
        self._session.commit()
        save_copy(self._site, content)


@contextmanager
def open_ledger(site: Site) -> Iterator[Ledger]:
    """The caller holds the site's lock. Changes are committed at the end."""
    path, recovery = ledger_file(site), recover_ledger(site)
    if not path.exists():
        path.touch(0o600)
    engine = create_engine(URL.create("sqlite", database=str(path)))
    try:
        _Row.metadata.create_all(engine)
        with Session(engine, expire_on_commit=False, autoflush=False) as session:
            ledger = Ledger(site, session, recovery)
            yield ledger
            ledger.commit()
    except (DatabaseError, sqlite3.Error) as error:
        raise CorehoursError(
            f"{path}: the ledger, which lists the archived files, cannot be used: "
            f"{getattr(error, 'orig', error)}. Check the disk's free space and the file's permissions, and "
            "then use `corehours verify`"
        ) from None
    finally:
        engine.dispose()
