"""Copies what cannot be rebuilt into a folder that is itself a site."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from corehours.accounting.billing.closed import check_closed_months, closed_folder, revision_of
from corehours.core.errors import ConfigError
from corehours.core.files import flush, move_into_place, partial_in, replacing
from corehours.core.progress import Progress
from corehours.core.settings.replay import policy_file
from corehours.core.site import Site
from corehours.core.words import listed
from corehours.engine.site_views.files import view_files
from corehours.outputs.mail.record import backup_mark, mail_folder
from corehours.store.archive import (
    archive_folder,
    delete_other_segments,
    is_segment_intact,
    segment_file,
    segment_files,
)
from corehours.store.catalogue import check_store_version, version_file
from corehours.store.erasures import erasures_file
from corehours.store.integrity import check_all_next_time, checksum, last_checked, note_checked
from corehours.store.ledger import open_ledger
from corehours.store.ledger_copy import ledger_file, read_ledger

# Files that the settings name outside the site go below this folder, under their whole path.
OUTSIDE = "outside"
_JOIN = (
    "If it is this site's backup, copy its warehouse/archive over the site's and use `corehours run`, which "
    "keeps the files of both. Otherwise name a new folder"
)


@dataclass
class Backup:
    files: int = 0
    size: int = 0
    # All that the backup holds, new or not, counted as `verify` counts them.
    input_files: int = 0
    closed_files: int = 0
    # What is missing or damaged in the site. A good copy in the backup is never replaced by it.
    problems: list[str] = field(default_factory=list)
    outside: list[Path] = field(default_factory=list)

    def copy(self, source: Path, target: Path) -> None:
        with replacing(target) as partial:
            partial.touch(source.stat().st_mode & 0o777 | 0o600)
            shutil.copyfile(source, partial)
        self.files, self.size = self.files + 1, self.size + source.stat().st_size

    def copy_if_changed(self, source: Path, target: Path) -> None:
        if not target.exists() or checksum(target) != checksum(source):
            self.copy(source, target)


def back_up(site: Site, copy: Site, progress: Progress) -> Backup:
    """The caller holds the site's lock. The ledger goes after the files that it lists, so a backup that is
    cut short is still the whole of the one before."""
    with open_ledger(site) as ledger:
        documents = list(ledger.documents.values())
    _check_folder(site, copy)
    backup, source, target = Backup(), archive_folder(site), archive_folder(copy)
    copy.warehouse.mkdir(parents=True, exist_ok=True)
    target.mkdir(mode=0o700, exist_ok=True)
    backup.copy_if_changed(version_file(site), version_file(copy))
    needed = {segment: document for document in documents for segment in document.segments}
    # Reading every file again would make the backup as slow as a first one.
    ours_since, theirs_since = last_checked(site) or 0, last_checked(copy) or 0
    for segment, document in progress.track(needed.items(), "Copying the archive", len(needed)):
        ours, theirs = segment_file(source, segment), segment_file(target, segment)
        if is_segment_intact(theirs, theirs_since) and is_segment_intact(ours, ours_since):
            continue
        if is_segment_intact(ours):
            backup.copy(ours, theirs)
        elif not document.is_forgotten:
            state = (
                ("the backup has a good one, so restore it from there")
                if is_segment_intact(theirs)
                else ("the backup has none, so put the original file back and use `corehours run`")
            )
            backup.problems.append(f"{document.path}: its copy in the archive is missing or damaged; {state}")
    _copy_closed_months(site, copy, backup)
    backup.input_files = sum(not document.is_forgotten for document in documents)
    _copy_mail_record(site, copy, backup)
    if erasures_file(site).exists():
        backup.copy_if_changed(erasures_file(site), erasures_file(copy))
    backup.copy_if_changed(ledger_file(site), ledger_file(copy))
    for file in own_files(site):
        is_inside = file.is_relative_to(site.root)
        place = file.relative_to(site.root) if is_inside else Path(OUTSIDE, *file.parts[1:])
        if file.is_file():
            backup.copy_if_changed(file, copy.root / place)
            backup.outside += [] if is_inside else [file]
        else:
            backup.problems.append(
                f"{file}: corehours.toml names it, but there is no such file; put it back, or correct the "
                "path"
            )
    # A view that was renamed or removed would come back with a restore.
    for path in view_files(copy):
        if not (site.root / path.relative_to(copy.root)).exists():
            path.unlink()
    # What was purged or erased from the site must not live on here.
    delete_other_segments(target, needed)
    note_checked(copy)
    if backup.problems:
        check_all_next_time(site)
    return backup


def _check_folder(site: Site, copy: Site) -> None:
    """A backup must never take the place of another site, or of a later state of this one."""
    if copy.root.is_relative_to(site.warehouse) or site.root.is_relative_to(copy.root):
        raise ConfigError(f"{copy.root} is the site or its warehouse, or holds it; name another folder")
    if copy.root.exists() and not copy.root.is_dir():
        raise ConfigError(f"{copy.root} is a file; name a folder")
    check_store_version(copy)
    ours, theirs = read_ledger(ledger_file(site)), read_ledger(ledger_file(copy))
    if copy.root.exists() and any(copy.root.iterdir()) and not archive_folder(copy).exists():
        if {path.name for path in copy.root.iterdir()} - {"warehouse", "lost+found"}:
            raise ConfigError(f"{copy.root} is not empty, and holds no backup; name a new folder")
    elif not ours or not theirs:
        own = {path.name for path in segment_files(archive_folder(site))}
        if any(path.name not in own for path in segment_files(archive_folder(copy))):
            raise ConfigError(
                f"{ledger_file(copy)} is missing or damaged, and that backup has files which the site lacks; "
                "keep it, and name a new folder"
            )
    elif theirs.store != ours.store:
        raise ConfigError(
            f"{copy.root} holds another site, or this one from before its warehouse was lost. {_JOIN}"
        )
    elif lacking := ours.lacks(theirs):
        paths = listed(sorted({row.path for row in lacking}))
        raise ConfigError(f"{copy.root} holds a later state of {paths}, which would be lost. {_JOIN}")
    elif theirs.checksum != ours.checksum and theirs.changes >= ours.changes:
        raise ConfigError(f"{copy.root} holds a later state of this site, which would be lost. {_JOIN}")


def _copy_closed_months(site: Site, copy: Site, backup: Backup) -> None:
    backup.closed_files, damage = check_closed_months(site)
    faults = dict(damage)
    backup.problems += map(str, faults.values())
    spoilt = dict(check_closed_months(copy)[1])
    folders = (*closed_folder(site).glob("[12]*"), *closed_folder(copy).glob("[12]*"))
    for month in sorted({*faults, *(folder.name for folder in folders)}):
        ours, theirs = closed_folder(site) / month, closed_folder(copy) / month
        if month in faults:
            # Even an empty folder keeps a restored site from billing the month again.
            if not theirs.exists():
                _copy_month(ours, theirs, backup)
        elif not ours.exists():
            backup.problems.append(
                f"{month} is closed in the backup, but open in the site; copy {theirs} to {ours}"
            )
        elif month in spoilt or not theirs.exists() or revision_of(site, month) > revision_of(copy, month):
            _copy_month(ours, theirs, backup)
        elif checksum(ours / "month.json") != checksum(theirs / "month.json"):
            backup.problems.append(
                f"{month} was closed twice: {theirs} differs from {ours}, and was kept. Put the one whose "
                "statements were sent in the place of the other"
            )


def _copy_mail_record(site: Site, copy: Site, backup: Backup) -> None:
    for path in mail_folder(site).glob("[!.]*.json"):
        backup.copy_if_changed(path, mail_folder(copy) / path.name)
    if site.settings.mail.host:
        mail_folder(copy).mkdir(mode=0o700, exist_ok=True)
        backup_mark(copy).touch()


def _copy_month(source: Path, target: Path, backup: Backup) -> None:
    target.parent.mkdir(mode=0o700, exist_ok=True)
    aside = partial_in(target.parent)
    aside.mkdir(mode=0o700)
    for file in source.glob("*"):
        flush(Path(shutil.copy2(file, aside)))
        backup.files, backup.size = backup.files + 1, backup.size + file.stat().st_size
    shutil.rmtree(target, ignore_errors=True)
    move_into_place(aside, target)


def own_files(site: Site) -> list[Path]:
    """What the centre has written: the files that the settings name, and the settings last."""
    rules = [path for path in sorted(site.root.glob("expectations/[!.]*")) if path.is_file()]
    files = [*_paths_in(site.settings), *rules, *view_files(site), *site.root.glob("pseudonyms.key")]
    for replay in site.settings.replays.values():
        files += [found[0] for found in map(policy_file, (*replay.policy, replay.baseline)) if found]
    return list(
        dict.fromkeys(Path(os.path.normpath(site.root / file)) for file in (*files, site.config_file))
    )


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, BaseModel | dict):
        yield from _paths_in(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths_in(item)
