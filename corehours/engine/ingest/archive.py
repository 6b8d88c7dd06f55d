"""The second stage: copies what is new in the files into the archive, and notes it in the ledger."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

from corehours.core.errors import InputError, limit_error
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.core.streams import blocks_of, first_bytes, stream_of, without_first
from corehours.engine.fingerprint import fingerprint
from corehours.engine.ingest.editing import Edit, edit_of_growth, file_lines
from corehours.engine.ingest.erase import delete_replaced
from corehours.engine.ingest.find import FoundFile, entries_naming
from corehours.readers.base import LineReader, Reader, Source
from corehours.readers.driver import file_source
from corehours.readers.registry import readers, recognise
from corehours.readers.snapshots import LABEL, time_taken
from corehours.readers.text import file_blocks
from corehours.readers.unsupported import why_unknown
from corehours.store.archive import (
    Segment,
    archive_folder,
    has_segments,
    segment_file,
    store_segment,
)
from corehours.store.erasures import Erasures, load_erasures
from corehours.store.ledger import Document, Ledger

_COMMIT_SECONDS = 10


@dataclass
class Arrival:
    """What became of one file."""

    found: FoundFile
    # What the file holds now. None if it is refused or is no input.
    document: Document | None = None
    refusal: str | None = None
    # It is a new document, or one that is not an input and is met for the first time.
    is_new: bool = False
    has_grown: bool = False
    # The document that the path held before, if the file no longer begins with it.
    replaces: Document | None = None

    @property
    def is_skipped(self) -> bool:
        """Whether it is in no format that a reader knows."""
        return bool(self.found.status.st_size) and not self.document and not self.refusal


@cache
def _known_formats() -> str:
    return fingerprint({name: reader.version for name, reader in readers().items()})[:8]


def _signature(found: FoundFile) -> str:
    # The formats count too, as a new release may know a file that an earlier one skipped.
    return f"{found.status.st_size}:{found.status.st_mtime_ns}:{found.status.st_ctime_ns}:{_known_formats()}"


def has_changed(ledger: Ledger, found: FoundFile) -> bool:
    seen = ledger.seen.get((found.cluster, found.path))
    return not seen or seen.signature != _signature(found)


def archive_files(
    site: Site, ledger: Ledger, files: list[FoundFile], full: bool, progress: Progress
) -> list[Arrival]:
    arrivals, committed = [], time.monotonic()
    erasures = load_erasures(site).for_new_files()
    for found in progress.track(files, "Archiving", len(files)):
        arrival = Arrival(found, ledger.current(found.cluster, found.path))
        try:
            # A new mapping may make an input of a file that was skipped.
            may_be_mapped = not arrival.document and site.cluster(found.cluster).columns
            if full or may_be_mapped or has_changed(ledger, found):
                seen = ledger.seen.get((found.cluster, found.path))
                was_skipped = seen and seen.document is None and not seen.signature.startswith("0:")
                arrival = _archive_file(site, ledger, found, erasures)
                arrival.is_new |= not arrival.document and not was_skipped
                ledger.see(found.cluster, found.path, _signature(found), arrival.document)
            _restore_edited(site, ledger, arrival, erasures)
            if found.is_named and found.status.st_size and not arrival.document:
                raise InputError(why_unknown(file_source(found.file, limits=site.settings.limits).head), 1)
        except InputError as error:
            arrival = Arrival(found, refusal=str(error))
        arrivals.append(arrival)
        if time.monotonic() > committed + _COMMIT_SECONDS:
            ledger.commit()
            committed = time.monotonic()
    _note_zones(site, ledger, files if erasures.people else [])
    return arrivals


def _archive_file(site: Site, ledger: Ledger, found: FoundFile, erasures: Erasures) -> Arrival:
    scheduler, limits = site.cluster(found.cluster).scheduler, site.settings.limits
    source = file_source(found.file, settings=site.cluster(found.cluster), limits=limits)
    reader = recognise(source, scheduler)
    earlier = ledger.current(found.cluster, found.path)
    if earlier:
        with closing(stream_of(file_blocks(found.file, limits))) as stream:
            digest, block = hashlib.sha256(), b""
            for block in first_bytes(stream, earlier.size):
                digest.update(block)
            more = stream.read(1)
            if digest.hexdigest() == earlier.sha256 and (
                not more or _goes_on(earlier, block, reader, source)
            ):
                if more and not earlier.is_forgotten:
                    rest = chain([more], blocks_of(stream))
                    if erasures.people or earlier.is_edited:
                        now = _measured(site, reader, rest, digest, earlier.size)
                        _append_edited(site, ledger, earlier, found, now, erasures)
                    else:
                        _append(site, ledger, earlier, rest, digest)
                return Arrival(found, earlier, has_grown=bool(more))
        if _is_spare_copy(ledger, earlier):
            ledger.remove(earlier)
            earlier = None
    if reader is None:
        return Arrival(found)
    if reader.scheduler not in (scheduler, "csv"):
        raise InputError(
            f"it is {reader.scheduler} output ({reader.format}), but cluster {found.cluster} has scheduler = "
            f'"{scheduler}"; correct that, or give the file a cluster of its own',
            1,
        )
    return Arrival(found, _add(site, ledger, found, reader, erasures), is_new=True, replaces=earlier)


def _goes_on(earlier: Document, last_block: bytes, reader: type[Reader] | None, source: Source) -> bool:
    """Whether a file that has grown is still the same document.

    A snapshot with more in it is a new one, unless its path or label dates it, or it ended inside a line.
    """
    if not (reader and reader.is_snapshot):
        return earlier.size > 0
    is_dated = not time_taken(earlier.path, 0).is_estimate
    if not earlier.size:
        return is_dated and reader.format == earlier.format
    # In UTF-16 a NUL follows the line end.
    was_cut = not last_block.removesuffix(b"\0").endswith((b"\n", b"\r"))
    return is_dated or was_cut or bool(LABEL.match(source.head.partition("\n")[0]))


def _measured(
    site: Site, reader: type[Reader] | None, blocks: Iterable[bytes], digest: Any, size: int = 0
) -> Segment:
    """The hash and the size of a file. `digest` has been given the `size` bytes before these blocks."""
    for block in _bounded(site, reader, blocks):
        digest.update(block)
        size += len(block)
    return Segment(digest.hexdigest(), size)


def _bytes_between(site: Site, found: FoundFile, start: int, end: int) -> Iterator[bytes]:
    with closing(stream_of(file_blocks(found.file, site.settings.limits))) as stream:
        yield from without_first(first_bytes(stream, end), start)


def _add(site: Site, ledger: Ledger, found: FoundFile, reader: type[Reader], erasures: Erasures) -> Document:
    edited = None
    if erasures.people:
        # An erased name must not reach the archive even for a moment, so the file is looked at first.
        segment = _measured(site, reader, file_blocks(found.file, site.settings.limits), hashlib.sha256())
        edit = Edit(site, found.cluster, reader.format, file_lines(site, found.file, segment.size), erasures)
        if edit.changes_anything:
            edited = edit.stored()
        else:
            segment = store_segment(archive_folder(site), _bytes_between(site, found, 0, segment.size))
    else:
        blocks = _bounded(site, reader, file_blocks(found.file, site.settings.limits))
        segment = store_segment(archive_folder(site), blocks)
    content = segment.size, segment.sha256, [list(segment)]
    document = Document(
        found.cluster, found.path, reader.format, *content, found.status.st_mtime, time.time(), time.time()
    )
    if edited:
        ledger.edit(document, edited)
    # What was purged or erased must not come back into the archive with a copy.
    copies = sorted(ledger.with_content_of(document), key=lambda other: not other.is_forgotten)
    if segment.size and (
        same := next((other for other in copies if other.is_forgotten or other.is_edited), None)
    ):
        for own in document.segments:
            if not any(own in other.segments for other in ledger.documents.values()):
                segment_file(archive_folder(site), own).unlink()
        document.is_forgotten, document.segment_list = same.is_forgotten, same.segment_list
    ledger.add(document)
    return document


def _append(site: Site, ledger: Ledger, document: Document, blocks: Iterable[bytes], digest: Any) -> None:
    """`digest` has been given the document's bytes so far."""

    def hashed() -> Iterator[bytes]:
        for block in _bounded(site, readers().get(document.format), blocks):
            digest.update(block)
            yield block

    segment = store_segment(archive_folder(site), hashed())
    ledger.extend(document, segment, digest.hexdigest())


def _append_edited(
    site: Site, ledger: Ledger, document: Document, found: FoundFile, now: Segment, erasures: Erasures
) -> None:
    """`now` has the hash and the size of the whole file."""
    folder = archive_folder(site)
    if has_segments(folder, document.segments):
        edit, earlier = edit_of_growth(site, document, found.file, now.size, erasures), document.segments
    else:
        edit = Edit(site, found.cluster, document.format, file_lines(site, found.file, now.size), erasures)
        earlier = []
    if document.is_edited or edit.changes_anything:
        ledger.edit(document, edit.stored(earlier if document.is_edited else ()))
        ledger.note_growth(document, now.size, now.sha256)
        if not set(earlier) <= set(document.segments):
            delete_replaced(site, ledger)
    else:
        segment = store_segment(folder, _bytes_between(site, found, document.size, now.size))
        ledger.extend(document, segment, now.sha256)


def _restore_edited(site: Site, ledger: Ledger, arrival: Arrival, erasures: Erasures) -> None:
    """A lost copy that was edited cannot be told by its hash, so it is made anew from the file."""
    document, found = arrival.document, arrival.found
    if not document or not document.is_edited or document.is_forgotten:
        return
    if not has_segments(archive_folder(site), document.segments):
        lines = file_lines(site, found.file, document.size)
        segments = Edit(site, found.cluster, document.format, lines, erasures).stored()
        for same in ledger.with_content_of(document):
            ledger.edit(same, segments)


def _bounded(site: Site, reader: type[Reader] | None, blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Stops at an endless line before gigabytes of it are archived. The reader checks the limit exactly."""
    longest, unbroken = site.settings.limits.max_line_bytes, 0
    for block in blocks:
        unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block) - block.count(b"\0")
        if reader and issubclass(reader, LineReader) and unbroken > 2 * longest:
            raise limit_error(f"a line is longer than {longest:,} bytes", "max_line_bytes")
        yield block


def _is_spare_copy(ledger: Ledger, document: Document) -> bool:
    """Numbered rotation moves each file to the next name every night, which must not swell the ledger."""
    reader = readers().get(document.format)
    if not reader or reader.is_snapshot:
        return False
    same = ledger.with_content_of(document)
    return any(other.id < document.id and other.entry_zone == document.entry_zone for other in same)


def _note_zones(site: Site, ledger: Ledger, renamed: list[FoundFile]) -> None:
    """A document keeps the zone of its entry in `files`, in case the entry is removed later."""
    # A path in the ledger may have a pseudonym in it.
    real_paths = {found.path: site.short_path(found.file) for found in renamed}
    for document in ledger.documents.values():
        cluster = site.settings.clusters.get(document.cluster)
        if cluster and (
            entries := entries_naming(site, cluster, real_paths.get(document.path, document.path))
        ):
            zone = next((entry.timezone for entry in entries if entry.timezone), None)
            if zone != document.entry_zone:
                document.entry_zone = zone
