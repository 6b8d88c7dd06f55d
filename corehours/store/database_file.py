"""Replaces corehours.duckdb without losing what people have built into it.

A client may have the file open, so it is never changed in place. A copy gets the views that differ, and then
takes its place. Where that leaves anything behind, the earlier file is kept under another name.
"""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import duckdb

from corehours.core.files import link_or_copy, replacing
from corehours.core.site import Site
from corehours.core.words import listed
from corehours.store.catalogue import Catalogue
from corehours.store.database_views import own_objects, update_views
from corehours.store.views import database_file


def write_database_file(site: Site, catalogue: Catalogue) -> list[str]:
    """Returns a warning for each earlier file that is kept. The caller holds the site's lock."""
    target, warnings = database_file(site), list(_review_kept_files(site, catalogue))
    kept = site.warehouse / f"corehours-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}.duckdb"
    with _opened(target) as old, replacing(target) as partial:
        causes = []
        if old and not _lock_out_writers(old):
            causes.append(
                "another program has it open for writing, and what that program creates from now on "
                "stays in the earlier file"
            )
        try:
            if old:
                _copy(old, target, partial)
            if displaced := update_views(site, catalogue, partial):
                causes.append(f"someone created {listed(displaced)} in it, and corehours now needs that name")
        except (duckdb.Error, _Changed) as error:
            cause = str(error).splitlines()[0].replace(str(partial), target.name)
            causes.append(f"your own tables and views could not be copied to the new file ({cause})")
            _delete(partial)
            update_views(site, catalogue, partial)
        # The log would not fit the new file, so it goes first. A kill just then must not lose what it holds.
        if old and (causes or _log(target).exists()):
            for source, name in ((target, kept), (_log(target), _log(kept))):
                with suppress(FileNotFoundError):
                    link_or_copy(source, name)
        _log(target).unlink(missing_ok=True)
    if not causes:
        _delete(kept)
        return warnings
    return [
        *warnings,
        f"the earlier {target.name} is kept as {site.short_path(kept)}: {'; '.join(causes)}. Take what you "
        "need from it, and delete it",
    ]


def can_be_opened(site: Site, catalogue: Catalogue) -> bool:
    """A file that a client is writing to has been opened by that client."""
    path = database_file(site)
    try:
        with path.open("rb") as file:
            if not _lock_out_writers(file):
                return True
        own_objects(path, catalogue)
    except (FileNotFoundError, duckdb.Error):
        return False
    return True


class _Changed(Exception):
    pass


def _log(database: Path) -> Path:
    return database.with_name(database.name + ".wal")


def _delete(database: Path) -> None:
    _log(database).unlink(missing_ok=True)
    database.unlink(missing_ok=True)


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO | None]:
    if path.exists():
        with path.open("rb") as file:
            yield file
    else:
        yield None


def _lock_out_writers(file: BinaryIO) -> bool:
    """Takes the lock that DuckDB's readers take, until the file is closed. False if a writer has it."""
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _copy(file: BinaryIO, source: Path, target: Path) -> None:
    """A file and its log that stand still are as after a crash, from which DuckDB recovers."""
    before = _versions(source)
    # To open the file a second time and close it would give up the lock.
    with target.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    with suppress(FileNotFoundError):
        shutil.copyfile(_log(source), _log(target))
    if _versions(source) != before:
        raise _Changed("it was being written to")


def _versions(database: Path) -> list[tuple[int, int]]:
    found = []
    for path in (database, _log(database)):
        with suppress(FileNotFoundError):
            status = path.stat()
            found.append((status.st_size, status.st_mtime_ns))
    return found


def _review_kept_files(site: Site, catalogue: Catalogue) -> Iterator[str]:
    """Deletes those that turn out to hold nothing but our views, and recalls the others."""
    for path in sorted(site.warehouse.glob(f"corehours-{'[0-9]' * 8}T{'[0-9]' * 12}Z.duckdb")):
        with path.open("rb") as file:
            if not _lock_out_writers(file):
                continue
        try:
            names = own_objects(path, catalogue)
        except duckdb.Error:
            yield f"{site.short_path(path)} is kept, but cannot be opened; delete it if nobody needs it"
            continue
        if names:
            yield f"{site.short_path(path)} holds {listed(names)}; take what you need, and delete that file"
        else:
            _delete(path)
