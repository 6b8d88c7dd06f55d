"""What an ingest has to say: its warnings, its counts, and the state of every file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from corehours.core.site import Site
from corehours.engine.ingest.archive import Arrival
from corehours.engine.ingest.find import Found, entries_naming
from corehours.store.archive import archive_folder, stored_size
from corehours.store.ledger import Document, Ledger
from corehours.store.readings import Input, LastRead, Reading, load_last_read

_UNDO = (
    ". To read it again, use `corehours forget --undo` on the forgotten file. Otherwise no action is needed"
)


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
    # How many records this run rejected, by document.
    with_rejections: dict[int, int] = field(default_factory=dict)

    def count(self, document: int, before: Reading, after: Reading) -> None:
        if after.refusal:
            return
        now, then = after.total, before.total
        self.files += 1
        self.records += now.records - then.records
        if now.rejected > then.rejected:
            self.rejected += now.rejected - then.rejected
            self.with_rejections[document] = now.rejected - then.rejected
        for message, (count, line) in now.warnings.items():
            if tuple(then.warnings.get(message, ())) != (count, line):
                more = f" (and {count - 1:,} more)" if count > 1 else ""
                self.warnings.append(f"{after.path}, line {line}{more}: {message}")


def begin_outcome(
    site: Site, ledger: Ledger, arrivals: list[Arrival], originals: dict[int, int], restored: list[Document]
) -> Ingested:
    """What there is to say before anything is read."""
    new = [arrival.document.id for arrival in arrivals if arrival.is_new and arrival.document]
    warnings = [ledger.recovery] if ledger.recovery else []
    warnings += [
        f"{document.path}: its copy in the archive was missing or damaged, and was made again from the "
        "file. If this happens again, check the disk"
        for document in restored
    ]
    return Ingested(
        copies=sum(originals.get(number, number) != number for number in new),
        warnings=[*warnings, *_file_warnings(ledger, arrivals), *_unknown_clusters(site, ledger)],
        newly_ignored=[arrival.found.path for arrival in arrivals if arrival.is_skipped and arrival.is_new],
    )


def _file_warnings(ledger: Ledger, arrivals: list[Arrival]) -> Iterator[str]:
    for arrival in arrivals:
        path, document = arrival.found.path, arrival.document
        if document is None:
            if arrival.found.is_named and not arrival.found.status.st_size:
                yield (
                    f"{path}: the file is empty, so nothing was read. If it is a log that has just been "
                    "started, no action is needed"
                )
            continue
        if document.is_forgotten and arrival.has_grown:
            yield f"{path}: the file has grown, but was not read, because it was forgotten{_UNDO}"
        elif document.is_forgotten and arrival.is_new:
            original = ledger.with_content_of(document)[0]
            yield (
                f"{path}: the file was not read, because it has the content of {original.path}, which "
                f"was forgotten{_UNDO}"
            )


def entry_problems(site: Site, ledger: Ledger, found: Found) -> tuple[list[str], list[Input]]:
    """Warnings of the entries in `files` that match nothing, and refusals of those that name a lost file."""
    warnings, refused = [], []
    for name, entry in found.empty_entries:
        paths = (document.path for document in ledger.documents.values() if document.cluster == name)
        if any(entry in entries_naming(site, site.cluster(name), path) for path in paths):
            warnings.append(
                f"{entry.path}: no file is there now, but the files that were read from there still "
                "count. If you moved or deleted them yourself, no action is needed"
            )
        elif any(char in entry.path for char in "*?[") or (site.root / entry.path).is_dir():
            warnings.append(
                f"{entry.path}: no file matches this entry of cluster {name}. Check the path in `files` "
                "in corehours.toml"
            )
        elif (name, entry.path) not in found.unreadable:
            cause = f"no such file or folder; correct `files` of cluster {name} in corehours.toml"
            refused.append(Input(name, entry.path, "refused", cause))
    refused += [Input(name, path, "refused", cause) for (name, path), cause in found.unreadable.items()]
    return warnings, refused


def _unknown_clusters(site: Site, ledger: Ledger) -> Iterator[str]:
    """A renamed cluster would otherwise lose the logs that were rotated away, without a word."""
    counts = Counter(doc.cluster for doc in ledger.documents.values() if not doc.is_forgotten)
    for name, count in sorted(counts.items()):
        if name not in site.settings.clusters:
            yield (
                f"cluster {name} is no longer in corehours.toml, so its archived files ({count:,}) are "
                f'in no table. If you renamed it, add former_names = ["{name}"] to its new section. If '
                "it was shut down, put its section back with retired = true"
            )


def last_read(site: Site, outcome: Ingested, readings: dict[int, Reading]) -> LastRead:
    results = [result for reading in readings.values() for result in (reading.settled, reading.tail)]
    records, rejected = sum(result.records for result in results), sum(result.rejected for result in results)
    if outcome.records:
        return LastRead(
            outcome.records,
            outcome.rejected,
            records - outcome.records,
            rejected - outcome.rejected,
            list(outcome.with_rejections.items()),
        )
    last = load_last_read(site)
    # The file with the rejected records may have been forgotten since.
    return last._replace(rejected=min(last.rejected, max(0, rejected - last.earlier_rejected)))


def list_inputs(
    site: Site,
    ledger: Ledger,
    arrivals: list[Arrival],
    originals: dict[int, int],
    readings: dict[int, Reading],
    lost: set[int],
) -> Iterator[Input]:
    present = {arrival.document.id for arrival in arrivals if arrival.document}
    for number, document in ledger.documents.items():
        if document.cluster not in site.settings.clusters:
            continue
        entry = Input(document.cluster, document.path, "forgotten", None, number in present)
        entry.format, entry.bytes, entry.sha256 = document.format, document.size, document.sha256
        entry.first_read_time, entry.last_read_time = document.first_read, document.last_read
        entry.archived_bytes = stored_size(archive_folder(site), document.segments)
        if number in originals:
            entry.document = originals[number]
            entry.message = readings[entry.document].refusal
            entry.status = "refused" if entry.message else "read" if entry.document == number else "copy"
            entry.is_partly_read = bool(entry.message and readings[entry.document].parts)
            # A refused file that gave nothing has nothing to lose.
            entry.is_lost = number in lost and (not entry.message or entry.is_partly_read)
        # A refused version of a file no longer matters once the file has been corrected.
        if (
            entry.status != "refused"
            or entry.is_partly_read
            or ledger.current(document.cluster, document.path) is document
        ):
            yield entry
    for arrival in arrivals:
        if arrival.refusal:
            yield Input(arrival.found.cluster, arrival.found.path, "refused", arrival.refusal)
        elif arrival.is_skipped:
            yield Input("", arrival.found.path, "ignored")
