"""Which files a cluster's `files` entries name."""

import glob
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from corehours.core.settings.site import Cluster, FileEntry
from corehours.core.site import Site


@dataclass
class Found:
    # By short path.
    files: dict[str, Path] = field(default_factory=dict)
    # Those that an entry names exactly, and that must therefore be inputs.
    named: set[str] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)
    empty_entries: list[FileEntry] = field(default_factory=list)


def find_files(site: Site, cluster: Cluster) -> Found:
    found = Found()
    own = {site.warehouse, site.root / "report", site.config_file}
    for entry in cluster.files:
        literal = site.root / os.path.expanduser(entry.path)  # noqa: PTH111
        paths = [literal] if os.path.lexists(literal) else matches(site, entry.path)
        files = [file for path in paths for file in files_under(path, found.unreadable, own)]
        found.files |= {site.short_path(file): file for file in files}
        if files == [literal]:
            found.named.add(site.short_path(literal))
        if not files:
            found.empty_entries.append(entry)
    found.files = dict(sorted(found.files.items()))
    found.unreadable = {site.short_path(Path(path)): cause for path, cause in found.unreadable.items()}
    return found


def list_files(site: Site) -> list[tuple[str, int, int]]:
    """Path, size and modification time of every cluster's files."""
    listing = []
    for cluster in site.settings.clusters.values():
        for name, path in find_files(site, cluster).files.items():
            with suppress(OSError):
                listing.append((name, path.stat().st_size, path.stat().st_mtime_ns))
    return listing


def matches(site: Site, pattern: str) -> list[Path]:
    # A matching folder is walked anyway.
    pattern = re.sub(r"(^|/)\*\*(/\*)?/?$", r"\1.", os.path.expanduser(pattern))  # noqa: PTH111
    paths = (site.root / name for name in glob.glob(pattern, root_dir=site.root, recursive=True))  # noqa: PTH207
    return [path for path in paths if not path.is_relative_to(site.warehouse)]


def files_under(path: Path, unreadable: dict[str, str], left_out: set[Path]) -> Iterator[Path]:
    """Regular files, through links. Hidden ones are passed over: copies in progress are named so."""
    waiting, folders = [path], set()
    while waiting:
        path = waiting.pop()
        if path in left_out:
            continue
        try:
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                yield path
            elif stat.S_ISDIR(status.st_mode) and (status.st_dev, status.st_ino) not in folders:
                folders.add((status.st_dev, status.st_ino))
                waiting += [child for child in path.iterdir() if not child.name.startswith(".")]
        except FileNotFoundError:
            if path.is_symlink():
                unreadable[str(path)] = "it is a link to a file that does not exist"
        except OSError as error:
            unreadable[str(path)] = f"cannot be read: {error.strerror}"


def entries_naming(site: Site, cluster: Cluster, short_path: str) -> list[FileEntry]:
    """The most specific first. The file need not exist any more."""
    matching = (e for e in cluster.files if _pattern(site, e.path).fullmatch(f"{site.root / short_path}/"))
    return sorted(matching, key=lambda entry: -len(entry.path.replace("*", "")))


@cache
def _pattern(site: Site, entry: str) -> re.Pattern[str]:
    text = os.path.normpath(site.root / os.path.expanduser(entry)).rstrip("/") + "/"  # noqa: PTH111
    inside = str(site.root) if text.startswith(f"{site.root}/") else ""
    wildcards = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}

    def translated(token: re.Match[str]) -> str:
        if choice := token[1]:
            return (
                f"[{'^' * choice.startswith('!')}{re.escape(choice.lstrip('!')).replace(chr(92) + '-', '-')}]"
            )
        return wildcards.get(token[0]) or re.escape(token[0])

    as_glob = re.sub(r"\*\*/|\[([^\]!][^\]]*|![^\]]+)\]|.", translated, text[len(inside) :])
    return re.compile(f"(?:{re.escape(text)}|{re.escape(inside)}{as_glob}).*", re.DOTALL)
