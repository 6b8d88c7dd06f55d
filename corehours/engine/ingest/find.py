"""The first stage: finds the files that the clusters' `files` entries name."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from wcmatch import glob

from corehours.core.settings.site import Cluster, FileEntry
from corehours.core.site import Site


class FoundFile(NamedTuple):
    cluster: str
    # As `Site.short_path` gives it.
    path: str
    file: Path
    status: os.stat_result
    # An entry names exactly this file, so it must be an input.
    is_named: bool


@dataclass
class Found:
    files: list[FoundFile] = field(default_factory=list)
    # The cause, by cluster and path.
    unreadable: dict[tuple[str, str], str] = field(default_factory=dict)
    # Entries that match no file, each with its cluster.
    empty_entries: list[tuple[str, FileEntry]] = field(default_factory=list)


def find_files(site: Site) -> Found:
    found = Found()
    for name, cluster in site.settings.clusters.items():
        files: dict[str, Path] = {}
        named: set[Path] = set()
        unreadable: dict[str, str] = {}
        for entry in cluster.files:
            literal = _absolute(site, entry.path)
            paths = [literal] if os.path.lexists(literal) else matches(site, entry.path)
            own = [file for path in paths for file in files_under(site, path, unreadable)]
            files |= {site.short_path(file): file for file in own}
            if own == [literal]:
                named.add(literal)
            if not own:
                found.empty_entries.append((name, entry))
        for path, file in sorted(files.items()):
            with suppress(OSError):  # It was rotated away this moment. Its new name is found next time.
                found.files.append(FoundFile(name, path, file, file.stat(), file in named))
        found.unreadable |= {(name, site.short_path(Path(path))): cause for path, cause in unreadable.items()}
    return found


def list_files(site: Site) -> list[tuple[str, int, int]]:
    """Path, size and modification time of every cluster's files."""
    return [(found.path, found.status.st_size, found.status.st_mtime_ns) for found in find_files(site).files]


def _absolute(site: Site, entry: str) -> Path:
    return site.root / os.path.expanduser(entry)  # noqa: PTH111  (Path's own raises for an unknown user)


def _pattern(site: Site, entry: str) -> str:
    """The entry as an absolute glob. The name of the site's own folder is no part of the pattern."""
    path = Path(os.path.normpath(_absolute(site, entry)))
    if path.is_relative_to(site.root):
        return str(Path(glob.escape(str(site.root)), path.relative_to(site.root)))
    return str(path)


def matches(site: Site, entry: str) -> list[Path]:
    paths = map(Path, glob.iglob(_pattern(site, entry), flags=glob.GLOBSTAR | glob.FOLLOW))
    outside = {path for path in paths if not path.is_relative_to(site.warehouse)}
    # A folder is walked whole, so what matches below it would be found twice.
    return sorted(path for path in outside if path.parent not in outside)


def files_under(site: Site, path: Path, unreadable: dict[str, str]) -> Iterator[Path]:
    """Regular files, through links. Hidden files are skipped, since copies in progress have such names."""
    ours = {site.warehouse, site.root / "report", site.config_file}
    waiting, folders = [path], set()
    while waiting:
        path = waiting.pop()
        if path in ours:
            continue
        try:
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                yield path
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in folders:
                folders.add((status.st_dev, status.st_ino))
                children = [child for child in path.iterdir() if not child.name.startswith(".")]
                if not (path / "_delta_log" in children and _is_delta_target(site, path.parent)):
                    waiting += children
        except FileNotFoundError:
            if path.is_symlink():
                unreadable[str(path)] = (
                    "it is a link to a file that does not exist; correct or remove the link"
                )
        except OSError as error:
            unreadable[str(path)] = f"cannot be read: {error.strerror}; check its permissions"


def _is_delta_target(site: Site, folder: Path) -> bool:
    address = site.settings.publish.effective_delta()
    return address is not None and _absolute(site, address.strip()).resolve() == folder.resolve()


def entries_naming(site: Site, cluster: Cluster, short_path: str) -> list[FileEntry]:
    """The most specific comes first. The file need not exist any more."""
    path = os.path.normpath(os.path.join(site.root, short_path))  # noqa: PTH118  (a Path is slow to make)
    matching = (entry for entry in cluster.files if _matcher(site, entry.path).match(path))
    return sorted(matching, key=lambda entry: -len(entry.path.replace("*", "")))


@cache
def _matcher(site: Site, entry: str) -> glob.WcMatcher[str]:
    """An entry may be a glob or a name with brackets in it, and may name a file or a folder above it."""
    tops = [_pattern(site, entry), glob.escape(os.path.normpath(_absolute(site, entry)))]
    return glob.compile([*tops, *(f"{top}/**" for top in tops)], flags=glob.GLOBSTAR | glob.DOTGLOB)
