"""Calls the stages in order: find, archive, read, validate, keep."""

from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Thread
from typing import TypeGuard

from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.executors import prefetch
from corehours.core.files import flushing_together
from corehours.core.memory import release_freed_memory
from corehours.core.plugins import PluginError
from corehours.core.progress import SILENT, Progress
from corehours.core.site import Site
from corehours.core.words import listed
from corehours.engine.ingest.archive import archive_files, has_changed
from corehours.engine.ingest.assignments import (
    Assignment,
    assignments_for,
    find_originals,
    in_groups,
    what_is_left,
)
from corehours.engine.ingest.earlier import content_of, earlier_readings, require_still_archived
from corehours.engine.ingest.erase import edit_archive
from corehours.engine.ingest.find import find_files
from corehours.engine.ingest.keep import keep, keep_again
from corehours.engine.ingest.mappings import check_new_mappings
from corehours.engine.ingest.outcome import (
    Ingested,
    begin_outcome,
    entry_problems,
    last_read,
    list_inputs,
)
from corehours.engine.ingest.read import read_documents
from corehours.engine.ingest.restore import restore_lost
from corehours.engine.ingest.rewrites import correction_warnings
from corehours.engine.ingest.shared_files import drop_unused_rows
from corehours.engine.missing_plugins import refuse_to_publish, unreadable_clusters
from corehours.engine.state import is_present
from corehours.engine.validation.quarantine import quarantine
from corehours.engine.validation.suite import great_expectations
from corehours.readers.registry import readers
from corehours.store.archive import LOST, LOST_REMEDY, archive_folder, segment_file, set_aside_if_damaged
from corehours.store.erasures import load_erasures
from corehours.store.ledger import Ledger, open_ledger
from corehours.store.readings import (
    Reading,
    ReadResult,
    Withdrawal,
    add_withdrawals,
    load_readings,
    records_folder,
    save_inputs,
    save_readings,
)


def ingest(
    site: Site, full: bool = False, executor: Executor | None = None, progress: Progress = SILENT
) -> Ingested:
    """The caller holds the site's lock."""
    found, erasures = find_files(site), load_erasures(site).for_new_files()
    found.files = [file._replace(path=erasures.renamed(file.path, is_path=True)) for file in found.files]
    with open_ledger(site) as ledger:
        _check_schedulers(site, ledger)
        edit_archive(site, ledger, progress)
        earlier, unmatched = earlier_readings(site, ledger)
        check_new_mappings(site, ledger, found.files, earlier)
        counting = (document for document in ledger.documents.values() if not document.is_forgotten)
        unreadable = unreadable_clusters(site, counting)
        # The other clusters' files are archived all the same, since logs rotate away.
        files = [file for file in found.files if file.cluster not in unreadable]
        if any(has_changed(ledger, file) for file in files):
            Thread(target=great_expectations).start()  # It takes seconds to load, and will be needed.
        with flushing_together():
            arrivals = archive_files(site, ledger, files, full, progress)
    refuse_to_publish(list(unreadable.values()))
    require_still_archived(site, ledger, unmatched)

    originals = find_originals(site, list(ledger.documents.values()))
    wanted = assignments_for(
        site, [ledger.documents[n] for n, original in originals.items() if original == n]
    )
    to_read = [left for a in wanted if (left := what_is_left(a, None if full else earlier.get(a.document)))]
    # Damage that has left no trace in a file's times shows only now, before the file is read.
    for segment in (segment for assignment in to_read for segment in assignment.segments):
        set_aside_if_damaged(segment_file(archive_folder(site), segment))
    restored, lost = restore_lost(site, ledger, arrivals)

    entry_warnings, missing_files = entry_problems(site, ledger, found)
    outcome = begin_outcome(site, ledger, arrivals, originals, restored)
    outcome.warnings += entry_warnings
    readings = {a.document: earlier[a.document] for a in wanted if a.document in earlier}
    lost_numbers = {document.id for document in lost}
    readings |= _kept_readings(site, [a for a in to_read if a.document in lost_numbers], readings)
    to_read = [assignment for assignment in to_read if assignment.document not in lost_numbers]
    add_withdrawals(site, set(_withdrawals(ledger, earlier, to_read)))
    _read_all(site, to_read, readings, outcome, executor, progress)
    outcome.warnings += correction_warnings(arrivals, readings)

    inputs = [*list_inputs(site, ledger, arrivals, originals, readings, lost_numbers), *missing_files]
    save_inputs(site, inputs, last_read(site, outcome, readings))
    outcome.refused = [entry.describe() for entry in inputs if entry.is_problem]
    return outcome


def _read_all(
    site: Site,
    assignments: list[Assignment],
    readings: dict[int, Reading],
    outcome: Ingested,
    executor: Executor | None,
    progress: Progress,
) -> None:
    """Brings `readings` up to date, and saves them after each group."""
    groups = list(in_groups(assignments, executor is not None))
    work = partial(read_validate_and_keep, archive_folder(site), records_folder(site))
    results = executor.map(work, groups) if executor and len(groups) > 1 else map(work, groups)
    for group, result in progress.track(zip(groups, results, strict=True), "Reading", len(groups)):
        for assignment in group:
            reading = result[assignment.document]
            outcome.count(assignment.document, assignment.start, reading)
            if reading.refusal:
                before = _before_refusal(site, assignment, readings.get(assignment.document))
                reading = replace(before, refusal=reading.refusal, refused_attempt=assignment.attempt)
            readings[assignment.document] = reading
        if group is not groups[-1]:
            save_readings(site, readings, is_complete=False)
            release_freed_memory()  # Otherwise the gaps that are left add up over hundreds of large files.
    readings |= drop_unused_rows(records_folder(site), readings)
    if groups or load_readings(site) != (readings, True):
        save_readings(site, readings, is_complete=True)


@flushing_together()
def read_validate_and_keep(archive: Path, records: Path, assignments: list[Assignment]) -> dict[int, Reading]:
    """The last three stages, for one group of documents. It may run in another process."""
    if lacking := sorted({a.format for a in assignments} - readers().keys()):
        raise PluginError(f"a worker has no reader for {listed(lacking)}; install its plug-in there too")
    readings = {
        a.document: replace(a.start, size=a.size, content=content_of(a.segments), tail=ReadResult())
        for a in assignments
    }
    lots = read_documents(archive, assignments)
    # A single document's reader works ahead by itself.
    for lot in prefetch(lots, 1) if len(assignments) > 1 else lots:
        quarantine([(readers()[read.assignment.format], read.batch) for read in lot])
        keep(archive, records, readings, lot)
    return readings


def _is_whole(reading: Reading | None) -> TypeGuard[Reading]:
    return reading is not None and all(map(is_present, reading.parts))


def _before_refusal(site: Site, assignment: Assignment, earlier: Reading | None) -> Reading:
    """What a refused file gave on earlier nights still counts."""
    if _is_whole(earlier) and earlier.parts:
        return keep_again(records_folder(site), assignment, earlier)
    # Each night added a segment, so the longest beginning that can be read is what those nights gave.
    best, low, high = assignment.start, 0, len(assignment.segments)
    while high - low > 1:
        middle = (low + high) // 2
        shorter = replace(assignment, segments=assignment.segments[:middle])
        (reading,) = read_validate_and_keep(archive_folder(site), records_folder(site), [shorter]).values()
        if reading.refusal:
            high = middle
        else:
            best, low = reading, middle
    return best


def _kept_readings(site: Site, lost: list[Assignment], earlier: dict[int, Reading]) -> dict[int, Reading]:
    """For the documents that should be read again, but that the archive has lost."""
    if gone := [a.start.path for a in lost if not _is_whole(earlier.get(a.document))]:
        raise CorehoursError(
            f"{listed(gone)}: {LOST}, and so are its records. Nothing was published. {LOST_REMEDY}"
        )
    return {a.document: keep_again(records_folder(site), a, earlier[a.document]) for a in lost}


def _withdrawals(
    ledger: Ledger, earlier: dict[int, Reading], to_read: list[Assignment]
) -> Iterator[Withdrawal]:
    """The published runs that may rightly go."""
    for number, reading in earlier.items():
        if number in ledger.documents and ledger.documents[number].is_forgotten:
            yield Withdrawal(reading.cluster, reading.path)
    for assignment in to_read:
        if before := earlier.get(assignment.document):
            if before.recipe != assignment.start.recipe:
                yield Withdrawal(before.cluster, before.path)
            elif before.tail.parts and assignment.size > before.size:
                # What a file ended with may prove to be the beginning of something else.
                yield Withdrawal(before.cluster, before.path, before.checkpoint[1])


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
