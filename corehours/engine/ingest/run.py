"""The ingest step as a whole: archive what is new, then read what has not been read with today's settings."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial

from corehours.core.errors import ConfigError
from corehours.core.progress import SILENT, Progress
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.engine.ingest.archive import Intake, take_in
from corehours.engine.ingest.read import Assignment, read_documents
from corehours.engine.state import is_present
from corehours.readers.base import Moment
from corehours.readers.registry import readers
from corehours.readers.snapshots import time_taken
from corehours.schemas import contracts
from corehours.store.archive import archive_folder, stored_size
from corehours.store.ledger import Document, Ledger, open_ledger
from corehours.store.readings import (
    Input,
    LastRead,
    Reading,
    load_last_read,
    load_readings,
    records_folder,
    save_inputs,
    save_readings,
)

# Each group's results are saved, so an interrupted first run does not begin again.
_GROUP_BYTES = 256 * 2**20
_GROUP_FILES = 500


@dataclass
class Ingested:
    """What this run read. `refused` also has the files that earlier runs refused and that are still there."""

    files: int = 0
    records: int = 0
    rejected: int = 0
    copies: int = 0
    refused: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    newly_ignored: list[str] = field(default_factory=list)
    # Documents with records that this run rejected.
    with_rejections: list[int] = field(default_factory=list)


def ingest(
    site: Site, full: bool = False, executor: Executor | None = None, progress: Progress = SILENT
) -> Ingested:
    """The caller holds the site's lock."""
    with open_ledger(site) as ledger:
        _check_schedulers(site, ledger)
        known = set(ledger.documents)
        intake = take_in(site, ledger, full, progress)
    originals = _originals(site, ledger)
    stored, _ = load_readings(site)
    readings = {number: reading for number, reading in stored.items() if originals.get(number) == number}
    wanted = [ledger.documents[number] for number, original in originals.items() if original == number]
    assignments = list(_assignments(site, wanted, {} if full else readings))
    # Nothing that was read with other settings may be left for a later step to find.
    for assignment in assignments:
        if (
            assignment.document in readings
            and readings[assignment.document].recipe != assignment.start.recipe
        ):
            del readings[assignment.document]

    outcome = Ingested(
        warnings=[*intake.warnings, *_unclaimed(site, ledger)], newly_ignored=intake.newly_ignored
    )
    outcome.copies = sum(number != original and number not in known for number, original in originals.items())
    groups = list(_groups(assignments, is_parallel=executor is not None))
    read = partial(read_documents, archive_folder(site), records_folder(site))
    results = executor.map(read, groups) if executor and len(groups) > 1 else map(read, groups)
    for group, result in progress.track(zip(groups, results, strict=True), "Reading", len(groups)):
        for assignment in group:
            before = readings.get(assignment.document) if assignment.start.size else None
            _count(outcome, assignment.document, before, result[assignment.document])
        readings |= result
        save_readings(site, readings, is_complete=group is groups[-1])
    if not groups:
        save_readings(site, readings, is_complete=True)

    inputs = list(_inputs(site, ledger, intake, originals, readings))
    save_inputs(site, inputs, _last_read(site, outcome, readings))
    outcome.refused = [entry.describe() for entry in inputs if entry.status == "refused" and entry.is_present]
    return outcome


def _check_schedulers(site: Site, ledger: Ledger) -> None:
    """Records are joined and told apart by their cluster's scheduler, so another's would give wrong runs."""
    for document in ledger.documents.values():
        cluster, reader = site.settings.clusters.get(document.cluster), readers().get(document.format)
        if document.is_forgotten or not cluster or not reader:
            continue
        if reader.scheduler not in (cluster.scheduler, "csv"):
            raise ConfigError(
                f'{site.config_file}: cluster {document.cluster} has scheduler = "{cluster.scheduler}", but '
                f"its archive holds {reader.scheduler} output, such as {document.path}; set it back to "
                f'"{reader.scheduler}", and give the new scheduler a cluster of its own'
            )


def _unclaimed(site: Site, ledger: Ledger) -> Iterator[str]:
    """A renamed cluster would otherwise lose the logs that were rotated away, without a word."""
    counts = Counter(doc.cluster for doc in ledger.documents.values() if not doc.is_forgotten)
    for name, count in sorted(counts.items()):
        if name not in site.settings.clusters:
            yield (
                f"cluster {name} is no longer in corehours.toml, so its archived files ({count:,}) are in no "
                "table; to keep them, put its section back with retired = true"
            )


def _last_read(site: Site, outcome: Ingested, readings: dict[int, Reading]) -> LastRead:
    tallies = [tally for reading in readings.values() for tally in (reading.settled, reading.tail)]
    records, rejected = sum(tally.records for tally in tallies), sum(tally.rejected for tally in tallies)
    if outcome.records:
        return LastRead(
            outcome.records, outcome.rejected, records - outcome.records, rejected - outcome.rejected
        )
    last = load_last_read(site)
    # The file with the rejected records may have been forgotten since.
    return last._replace(rejected=min(last.rejected, max(0, rejected - last.earlier_rejected)))


def _zone(site: Site, document: Document) -> str:
    return document.entry_zone or site.cluster(document.cluster).timezone or site.settings.timezone


def _taken(document: Document) -> Moment:
    return time_taken(document.path, document.modified)


def _originals(site: Site, ledger: Ledger) -> dict[int, int]:
    """For each document that counts, the one that is read for it: itself, unless it is a copy."""
    first: dict[tuple[object, ...], Document] = {}
    originals = {}
    for document in ledger.documents.values():
        if document.is_forgotten or document.cluster not in site.settings.clusters:
            continue
        reader, taken = readers().get(document.format), _taken(document)
        is_snapshot = reader is not None and reader.is_snapshot
        when = taken.epoch if is_snapshot and not taken.is_estimate else None
        same = first.setdefault((document.cluster, document.sha256, _zone(site, document), when), document)
        # A setting that returns to an earlier value in the same file is a new snapshot.
        has_returned = is_snapshot and when is None and same.path == document.path
        originals[document.id] = document.id if has_returned else same.id
    return originals


def _assignments(site: Site, documents: list[Document], readings: dict[int, Reading]) -> Iterator[Assignment]:
    settings = site.settings
    rules = [
        [f.name, f.type, f.required, f.minimum, f.maximum]
        for c in contracts()
        if c.kind == "record"
        for f in c.fields
    ]
    reading_settings = {name: cluster.reading for name, cluster in settings.clusters.items()}
    shared = {
        name: fingerprint(own, settings.limits, settings.timezone, rules)
        for name, own in reading_settings.items()
    }
    for document in documents:
        zone, reader = _zone(site, document), readers().get(document.format)
        recipe = fingerprint(shared[document.cluster], zone, document.format, reader and reader.version)
        start = readings.get(document.id)
        if start and start.recipe == recipe and all(map(is_present, start.parts)):
            if start.size == document.size:
                continue
            start = None if start.refusal else replace(start)
        else:
            start = None
        yield Assignment(
            document.id,
            start or Reading(document.cluster, document.path, recipe, settings.timezone),
            document.format,
            document.segments,
            zone,
            _taken(document),
            reading_settings[document.cluster],
            settings.limits,
        )


def _groups(assignments: list[Assignment], is_parallel: bool) -> Iterator[list[Assignment]]:
    group: list[Assignment] = []
    size = 0
    for assignment in assignments:
        group.append(assignment)
        size += assignment.size - assignment.start.size
        if size >= _GROUP_BYTES / (4 if is_parallel else 1) or len(group) >= _GROUP_FILES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _count(outcome: Ingested, document: int, before: Reading | None, after: Reading) -> None:
    if after.refusal:
        return
    now, then = after.total, before.total if before else None
    rejected = now.rejected - (then.rejected if then else 0)
    outcome.files += 1
    outcome.records += now.records - (then.records if then else 0)
    outcome.rejected += max(0, rejected)
    outcome.with_rejections += [document] * (rejected > 0)
    for message, (count, line) in now.warnings.items():
        if not then or tuple(then.warnings.get(message, ())) != (count, line):
            more = f" (and {count - 1:,} more)" if count > 1 else ""
            outcome.warnings.append(f"{after.path}, line {line}{more}: {message}")


def _inputs(
    site: Site, ledger: Ledger, intake: Intake, originals: dict[int, int], readings: dict[int, Reading]
) -> Iterator[Input]:
    for number, document in ledger.documents.items():
        if document.cluster not in site.settings.clusters:
            continue
        entry = Input(document.cluster, document.path, "forgotten", None, number in intake.present)
        entry.format, entry.bytes, entry.sha256 = document.format, document.size, document.sha256
        entry.first_read_time, entry.last_read_time = document.first_read, document.last_read
        entry.archived_bytes = stored_size(archive_folder(site), document.segments)
        if number in originals:
            entry.document = originals[number]
            entry.message = readings[entry.document].refusal
            entry.status = "refused" if entry.message else "read" if entry.document == number else "copy"
        # A refused version of a file no longer matters once the file has been corrected.
        if entry.status != "refused" or ledger.current(document.cluster, document.path) is document:
            yield entry
    for (cluster, path), cause in intake.refused.items():
        yield Input(cluster, path, "refused", cause)
    for path in intake.ignored:
        yield Input("", path, "ignored")
