"""Archives what is new in a site's files, and notes it in the ledger."""

import hashlib
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from corehours.core.errors import InputError, limit_error
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.core.streams import stream_of
from corehours.engine.fingerprint import fingerprint
from corehours.engine.ingest.find import Found, entries_naming, find_files
from corehours.readers.base import LineReader, Reader
from corehours.readers.driver import file_source
from corehours.readers.registry import readers, recognise
from corehours.readers.snapshots import LABEL
from corehours.readers.text import file_blocks
from corehours.readers.unsupported import why_unknown
from corehours.store.archive import archive_folder, segment_file, store_segment
from corehours.store.ledger import Document, Ledger

_COMMIT_SECONDS = 10
_UNDO = "; that file was forgotten, which `corehours forget --undo` reverses"


@dataclass
class Intake:
    # (cluster, path) to cause.
    refused: dict[tuple[str, str], str] = field(default_factory=dict)
    newly_ignored: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The documents whose files are there now.
    present: set[int] = field(default_factory=set)


def take_in(site: Site, ledger: Ledger, full: bool, progress: Progress) -> Intake:
    taker = _Taker(site, ledger, full)
    for cluster in site.settings.clusters:
        found = find_files(site, site.cluster(cluster))
        committed = time.monotonic()
        for path in progress.track(list(found.files), f"Archiving {cluster}", len(found.files)):
            taker.take(cluster, path, found)
            if time.monotonic() > committed + _COMMIT_SECONDS:
                ledger.commit()
                committed = time.monotonic()
        taker.note_entries(cluster, found)
    ledger.commit()
    taker.point_out_edits()
    return taker.intake


class _Taker:
    def __init__(self, site: Site, ledger: Ledger, full: bool) -> None:
        self.site, self.ledger, self.full, self.intake = site, ledger, full, Intake()
        self.archive, self.limits = archive_folder(site), site.settings.limits
        # A new release may know a file that an earlier one passed over.
        self.known_formats = fingerprint({name: reader.version for name, reader in readers().items()})[:8]
        documents = ledger.documents.values()
        self.forgotten = {(doc.cluster, doc.sha256): doc for doc in documents if doc.is_forgotten}
        self.copies = Counter(map(_sameness, documents))
        # Tables of jobs that another version has taken the place of.
        self.replaced: list[Document] = []

    def take(self, cluster: str, path: str, found: Found) -> None:
        file, seen = found.files[path], self.ledger.sightings.get((cluster, path))
        was_ignored = seen is not None and seen.document is None and not seen.signature.startswith("0:")
        try:
            status = file.stat()
        except OSError:
            return  # Rotated away this moment. Its new name is found next time.
        signature = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}:{self.known_formats}"
        try:
            if self.full or not seen or seen.signature != signature:
                self.ledger.see(cluster, path, signature, self._archive(cluster, path, file, status.st_mtime))
            if path in found.named and status.st_size and not self.ledger.current(cluster, path):
                raise InputError(why_unknown(file_source(file, limits=self.limits).head), 1)
        except InputError as error:
            self.intake.refused[cluster, path] = str(error)
            return
        if document := self.ledger.current(cluster, path):
            self.intake.present.add(document.id)
        elif not status.st_size:
            self.intake.warnings += [f"{path}: the file is empty"] * (path in found.named)
        else:
            self.intake.ignored.append(path)
            self.intake.newly_ignored += [path] * (not was_ignored)

    def _archive(self, cluster: str, path: str, file: Path, modified: float) -> Document | None:
        earlier = self.ledger.current(cluster, path)
        scheduler = self.site.cluster(cluster).scheduler
        source = file_source(file, limits=self.limits)
        reader = recognise(source, scheduler)
        # A snapshot with more in it is a new snapshot, unless its labels say when each part was taken.
        may_grow = not (reader and reader.is_snapshot) or LABEL.match(source.head.partition("\n")[0])
        if earlier and self._continues(earlier, file, bool(may_grow)):
            return earlier
        if earlier and self._is_spare_copy(earlier):
            self.copies[_sameness(earlier)] -= 1
            self.ledger.remove(earlier)
        if reader is None:
            return None
        if reader.scheduler not in (scheduler, "csv"):
            raise InputError(
                f"it is {reader.scheduler} output ({reader.format}), but cluster {cluster} has scheduler = "
                f'"{scheduler}"; correct that, or give the file a cluster of its own',
                1,
            )
        segment = store_segment(self.archive, self._bounded(file_blocks(file, self.limits), reader))
        content = segment.size, segment.sha256, [list(segment)]
        document = Document(cluster, path, reader.format, *content, modified, time.time(), time.time())
        if (withdrawn := self.forgotten.get((cluster, segment.sha256))) and segment.size:
            document.is_forgotten, document.segment_list = True, withdrawn.segment_list
            self.intake.warnings.append(f"{path}: not read, as it has the content of {withdrawn.path}{_UNDO}")
            if not any(segment in other.segments for other in self.ledger.documents.values()):
                segment_file(self.archive, segment).unlink()
        self.ledger.add(document)
        if (
            earlier
            and not earlier.is_forgotten
            and earlier.id in self.ledger.documents
            and reader.input_contract
        ):
            self.replaced.append(earlier)
        self.copies[_sameness(document)] += 1
        return document

    def _continues(self, document: Document, file: Path, may_grow: bool) -> bool:
        """Whether the file still begins with the document. What follows is added to it."""
        digest = hashlib.sha256()
        with closing(stream_of(file_blocks(file, self.limits))) as stream:
            left = document.size
            while left and (block := stream.read(min(left, 2**20))):
                digest.update(block)
                left -= len(block)
            more = stream.read(1)
            if digest.hexdigest() != document.sha256 or (more and not (may_grow and document.size)):
                return False
            if self.full and not document.is_forgotten:
                self._store_again(document, file)
            if more and document.is_forgotten:
                self.intake.warnings.append(f"{document.path}: not read, though it has grown{_UNDO}")
            elif more:
                rest = chain([more], iter(lambda: stream.read(2**20), b""))
                blocks = _hashed(self._bounded(rest, readers().get(document.format)), digest)
                segment = store_segment(self.archive, blocks)
                self.copies[_sameness(document)] -= 1
                document.last_read = time.time()
                document.segment_list = [*document.segment_list, list(segment)]
                document.size, document.sha256 = document.size + segment.size, digest.hexdigest()
                self.copies[_sameness(document)] += 1
        return True

    def _store_again(self, document: Document, file: Path) -> None:
        """Repairs the archive from a file that is still there."""

        def blocks(size: int) -> Iterator[bytes]:
            while size and (block := stream.read(min(size, 2**20))):
                size -= len(block)
                yield block

        with closing(stream_of(file_blocks(file, self.limits))) as stream:
            for segment in document.segments:
                store_segment(self.archive, blocks(segment.size))

    def _is_spare_copy(self, document: Document) -> bool:
        # Numbered rotation moves each file to the next name every night, which must not swell the ledger.
        reader = readers().get(document.format)
        if not reader or reader.is_snapshot or self.copies[_sameness(document)] < 2:
            return False
        earlier = (other for other in self.ledger.documents.values() if other.id < document.id)
        same = _sameness(document), document.entry_zone
        return any(
            other.sha256 == document.sha256 and (_sameness(other), other.entry_zone) == same
            for other in earlier
        )

    def _bounded(self, blocks: Iterable[bytes], reader: type[Reader] | None) -> Iterator[bytes]:
        """Stops at an endless line before gigabytes of it are archived. The reader checks exactly."""
        unbroken = 0
        for block in blocks:
            unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
            if reader and issubclass(reader, LineReader) and unbroken > 2 * self.limits.max_line_bytes:
                cause = f"a line is longer than {self.limits.max_line_bytes:,} bytes"
                raise limit_error(cause, "max_line_bytes")
            yield block

    def point_out_edits(self) -> None:
        """An export that takes last night's place looks like a correction, so only the user can tell."""
        moved = {_sameness(self.ledger.documents[number]) for number in self.intake.present}
        self.intake.warnings += [
            f"{document.path}: it was rewritten, and its earlier version still counts too; if you corrected "
            f"it, use `corehours forget --earlier {shlex.quote(document.path)}`"
            for document in self.replaced
            if _sameness(document) not in moved
        ]

    def note_entries(self, name: str, found: Found) -> None:
        cluster, used = self.site.cluster(name), set()
        for document in self.ledger.documents.values():
            if document.cluster == name and (entries := entries_naming(self.site, cluster, document.path)):
                used.update(entries)
                zone = next((entry.timezone for entry in entries if entry.timezone), None)
                if zone != document.entry_zone:
                    document.entry_zone = zone
        self.intake.refused |= {(name, path): cause for path, cause in found.unreadable.items()}
        for entry in found.empty_entries:
            if entry in used:
                self.intake.warnings.append(
                    f"{entry.path}: no file is there now; the archived ones still count"
                )
            elif any(char in entry.path for char in "*?[") or (self.site.root / entry.path).is_dir():
                self.intake.warnings.append(f"{entry.path}: no file matches this entry of cluster {name}")
            else:
                cause = f"no such file or folder; it is named in `files` of cluster {name} in corehours.toml"
                self.intake.refused.setdefault((name, entry.path), cause)


def _sameness(document: Document) -> tuple[str, str]:
    return document.cluster, document.sha256


def _hashed(blocks: Iterable[bytes], digest: Any) -> Iterator[bytes]:
    for block in blocks:
        digest.update(block)
        yield block
