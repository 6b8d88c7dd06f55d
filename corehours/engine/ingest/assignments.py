"""Decides which archived documents must be read, and from where."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from corehours.core.settings.reading import Limits, ReadingSettings
from corehours.core.site import Site
from corehours.core.streams import without_first
from corehours.engine.fingerprint import fingerprint
from corehours.engine.ingest.earlier import content_of
from corehours.engine.state import is_present
from corehours.engine.validation import figures
from corehours.readers.base import Moment, Source
from corehours.readers.csv.folders import folder_columns
from corehours.readers.driver import bytes_opener, text_opener
from corehours.readers.registry import owner_of, readers, versions_behind
from corehours.readers.snapshots import time_taken
from corehours.schemas import Contract, contracts
from corehours.schemas.checks import contracts_of
from corehours.store.archive import Segment, archived_blocks
from corehours.store.ledger import Document
from corehours.store.readings import Reading

# Each group's results are saved, so an interrupted first run does not begin again.
_GROUP_BYTES = 256 * 2**20
_GROUP_FILES = 2500
# Up to this size, opening a document and starting its reader cost more than its records do.
SMALL_BYTES = 2**18


@dataclass(frozen=True)
class Assignment:
    """Read this document on from the checkpoint of `start`."""

    document: int
    start: Reading
    format: str
    segments: list[Segment]
    timezone: str
    taken: Moment
    settings: ReadingSettings
    limits: Limits

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)

    @property
    def attempt(self) -> str:
        return f"{self.start.recipe}:{self.size}"

    def source(self, archive: Path) -> Source:
        blocks_from: Callable[[int], Iterable[bytes]] = partial(archived_blocks, archive, self.segments)
        if self.size <= SMALL_BYTES:
            blocks_from = _remembered(blocks_from)
        open_at, open_bytes = text_opener(blocks_from, self.limits), bytes_opener(blocks_from)
        return Source(
            self.start.path,
            open_at,
            self.timezone,
            self.settings,
            self.limits,
            self.taken,
            open_bytes=open_bytes,
        )


def _remembered(blocks_from: Callable[[int], Iterable[bytes]]) -> Callable[[int], Iterable[bytes]]:
    """A source is opened several times, but is then decompressed only once."""
    content = cache(lambda: b"".join(blocks_from(0)))
    return lambda offset: without_first([content()], offset)


def _zone(site: Site, document: Document) -> str:
    return document.entry_zone or site.cluster(document.cluster).timezone or site.settings.timezone


def _taken(document: Document) -> Moment:
    return time_taken(document.path, document.modified)


def columns_in_path(document: Document) -> list[tuple[str, str | None]]:
    """Of a table of jobs, the columns that its folders give. They are part of its content."""
    reader = readers().get(document.format)
    return list(folder_columns(document.path).items()) if reader and reader.scheduler == "csv" else []


def find_originals(site: Site, documents: list[Document]) -> dict[int, int]:
    """For each document that counts, the one that is read for it: itself, unless it is a copy."""
    first: dict[tuple[object, ...], Document] = {}
    originals = {}
    for document in documents:
        if document.is_forgotten or document.cluster not in site.settings.clusters:
            continue
        reader, taken = readers().get(document.format), _taken(document)
        is_snapshot = reader is not None and reader.is_snapshot
        when = taken.epoch if is_snapshot and not taken.is_estimate else None
        content = (document.sha256, *columns_in_path(document))
        same = first.setdefault((document.cluster, content, _zone(site, document), when), document)
        # A setting that returns to an earlier value in the same file is a new snapshot.
        has_returned = is_snapshot and when is None and same.path == document.path
        originals[document.id] = document.id if has_returned else same.id
    return originals


def _record_rules(found: Iterable[Contract]) -> list[list[object]]:
    fields = (field for each in found if each.kind == "record" for field in each.fields)
    return [[f.name, f.type, f.required, f.minimum, f.maximum] for f in fields]


def assignments_for(site: Site, documents: list[Document]) -> list[Assignment]:
    """To read each document from its beginning, with today's settings."""
    settings = site.settings
    rules = _record_rules(contracts())
    # A plug-in's contracts count only for its own files, so installing it has no other file read again.
    own_rules = {
        name: [_record_rules(contracts_of(owner).values())]
        for name, reader in readers().items()
        if (owner := owner_of(reader)).package
    }
    reading_settings = {name: cluster.reading for name, cluster in settings.clusters.items()}
    shared = {
        name: fingerprint(name, own, settings.limits, settings.timezone, rules, figures.VERSION)
        for name, own in reading_settings.items()
    }

    @cache
    def recipe_for(cluster: str, zone: str, name: str, *columns: tuple[str, str | None]) -> str:
        reader = readers().get(name)
        versions = reader and versions_behind(reader)
        return fingerprint(shared[cluster], zone, name, versions, *own_rules.get(name, ()), *columns)

    assignments, no_content = [], content_of([])
    for document in documents:
        zone = _zone(site, document)
        start = Reading(
            document.cluster,
            document.path,
            recipe_for(document.cluster, zone, document.format, *columns_in_path(document)),
            settings.timezone,
            content=no_content,
            archived_time=document.last_read,
        )
        own = reading_settings[document.cluster]
        assignments.append(
            Assignment(
                document.id,
                start,
                document.format,
                document.segments,
                zone,
                _taken(document),
                own,
                settings.limits,
            )
        )
    return assignments


def what_is_left(assignment: Assignment, earlier: Reading | None) -> Assignment | None:
    """The part of the work that an earlier reading has not done, if any."""
    if not earlier or not all(map(is_present, earlier.parts)):
        return assignment
    if earlier.refusal and earlier.refused_attempt == assignment.attempt:
        return None
    if earlier.recipe != assignment.start.recipe or (earlier.refusal and not earlier.parts):
        return assignment
    if earlier.size == assignment.size:
        return assignment if earlier.refusal else None
    return replace(
        assignment,
        start=replace(
            earlier, refusal=None, refused_attempt="", archived_time=assignment.start.archived_time
        ),
    )


def in_groups(assignments: list[Assignment], is_parallel: bool) -> Iterator[list[Assignment]]:
    group: list[Assignment] = []
    size = 0
    for assignment in assignments:
        group.append(assignment)
        size += assignment.size - assignment.start.size
        if max(size / _GROUP_BYTES, len(group) / _GROUP_FILES) >= (1 / 4 if is_parallel else 1):
            yield group
            group, size = [], 0
    if group:
        yield group
