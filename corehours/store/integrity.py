"""Tells whether a file still has the content that it is named after."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from corehours.core.errors import DamagedFile
from corehours.core.site import Site
from corehours.store.catalogue import Part

# The files that this process has written or checked, as they were then.
_intact: set[tuple[Path, int, int]] = set()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, status.st_size, status.st_ctime_ns


def note_intact(path: Path) -> None:
    _intact.add(_version(path))


def is_intact(path: Path, since_ns: int = 0, name_of: Callable[[Path], str] = checksum) -> bool:
    """A file that nobody has written to since that time is taken to be intact, and is not read."""
    try:
        version = _version(path)
        if version[2] >= since_ns and version not in _intact:
            if name_of(path) != path.stem:
                return False
            _intact.add(version)
    except FileNotFoundError:
        return False
    return True


def require_intact(parts: Iterable[Part], since_ns: int = 0) -> None:
    for part in parts:
        try:
            if not is_intact(part.path, since_ns):
                raise DamagedFile(part.path)
        except PermissionError:
            continue  # Only the site's owner may read rejected_records.


def _marker(site: Site) -> Path:
    return site.warehouse / "checked"


def last_checked(site: Site) -> int | None:
    """When all files were last known to be intact, by the clock of their file system."""
    try:
        return _marker(site).stat().st_mtime_ns
    except FileNotFoundError:
        return None


def note_checked(site: Site) -> None:
    _marker(site).touch()


def check_all_next_time(site: Site) -> None:
    _marker(site).touch()
    os.utime(_marker(site), ns=(0, 0))
