"""Calls the stages in order: find, archive, read, validate, keep."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from threading import Thread

from corehours.core.errors import ConfigError
from corehours.core.progress import SILENT, Progress
from corehours.core.site import Site
from corehours.engine.ingest.archive import archive_files, has_changed
from corehours.engine.ingest.assignments import Assignment, assign, find_originals, in_groups
from corehours.engine.ingest.find import find_files
from corehours.engine.ingest.keep import keep
from corehours.engine.ingest.outcome import (
    Ingested,
    entry_problems,
    file_warnings,
    last_read,
    list_inputs,
    unknown_clusters,
)
from corehours.engine.ingest.read import read_documents
from corehours.engine.validation.quarantine import quarantine
from corehours.engine.validation.suite import great_expectations
from corehours.readers.registry import readers
from corehours.store.archive import archive_folder
from corehours.store.ledger import Ledger, open_ledger
from corehours.store.readings import (
    Reading,
    ReadResult,
    load_readings,
    records_folder,
    save_inputs,
    save_readings,
)


def ingest(
    site: Site, full: bool = False, executor: Executor | None = None, progress: Progress = SILENT
) -> Ingested:
    """The caller holds the site's lock."""
    found = find_files(site)
    with open_ledger(site) as ledger:
        _check_schedulers(site, ledger)
        if any(has_changed(ledger, file) for file in found.files):
            Thread(target=great_expectations).start()  # It takes seconds to load, and will be needed.
        arrivals = archive_files(site, ledger, found.files, full, progress)

    originals = find_originals(site, list(ledger.documents.values()))
    wanted = [ledger.documents[number] for number, original in originals.items() if original == number]
    readings = {n: reading for n, reading in load_readings(site)[0].items() if originals.get(n) == n}
    groups = list(in_groups(list(assign(site, wanted, {} if full else readings)), executor is not None))
    entry_warnings, lost_files = entry_problems(site, ledger, found)
    outcome = Ingested(
        copies=sum(
            a.is_new and originals.get(a.document.id, a.document.id) != a.document.id
            for a in arrivals
            if a.document
        ),
        warnings=[*file_warnings(ledger, arrivals), *entry_warnings, *unknown_clusters(site, ledger)],
        newly_ignored=[arrival.found.path for arrival in arrivals if arrival.is_skipped and arrival.is_new],
    )

    work = partial(read_validate_and_keep, archive_folder(site), records_folder(site))
    results = executor.map(work, groups) if executor and len(groups) > 1 else map(work, groups)
    for group, result in progress.track(zip(groups, results, strict=True), "Reading", len(groups)):
        for assignment in group:
            before = assignment.start if assignment.start.size else None
            outcome.count(assignment.document, before, result[assignment.document])
        readings |= result
        save_readings(site, readings, is_complete=group is groups[-1])
    if not groups:
        save_readings(site, readings, is_complete=True)

    inputs = [*list_inputs(site, ledger, arrivals, originals, readings), *lost_files]
    save_inputs(site, inputs, last_read(site, outcome, readings))
    outcome.refused = [entry.describe() for entry in inputs if entry.is_problem]
    return outcome


def read_validate_and_keep(archive: Path, records: Path, assignments: list[Assignment]) -> dict[int, Reading]:
    """The last three stages, for one group of documents. It may run in another process."""
    readings = {a.document: replace(a.start, size=a.size, tail=ReadResult()) for a in assignments}
    for lot in read_documents(archive, assignments):
        quarantine([(readers()[read.assignment.format], read.batch) for read in lot])
        for number, batches in groupby(lot, lambda read: read.assignment.document):
            readings[number] = keep(archive, records, readings[number], list(batches))
    return readings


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
