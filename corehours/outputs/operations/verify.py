"""Checks the archive, the closed months, the records and the tables against their checksums."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from corehours.accounting.billing.closed import REMEDY, check_closed_months
from corehours.core.errors import InputError
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.engine.validation.suite import find_failures
from corehours.schemas import published_contracts
from corehours.store.archive import archive_folder, archived_blocks
from corehours.store.catalogue import Catalogue, Part, load_published, staged_file
from corehours.store.ledger import Document, open_ledger
from corehours.store.parquet import checksum, read_parts
from corehours.store.readings import load_readings


class Damage(NamedTuple):
    kind: str
    what: str
    file: str
    problem: str
    remedy: str


def verify(site: Site, progress: Progress) -> tuple[int, list[Damage]]:
    """How many files were checked, and the damage. The caller holds the site's lock."""
    with open_ledger(site) as ledger:
        documents = [document for document in ledger.documents.values() if document.segments]
    readings, _ = load_readings(site)
    parts = [*load_published(site).parts(), *Catalogue.load(site, staged_file(site)).parts()]
    parts += [part for reading in readings.values() for part in reading.parts]
    parts = list({part.path: part for part in parts}.values())
    damage: list[Damage] = []
    for document in progress.track(documents, "Checking the archive", len(documents)):
        damage += _document_damage(site, document)
    for part in progress.track(parts, "Checking the tables", len(parts)):
        damage += _part_damage(site, part)
    damage += _repeated_keys(site, {found.what.split()[0] for found in damage if found.kind == "table"})
    frozen, faults = check_closed_months(site)
    damage += [
        Damage("closed month", month, site.short_path(fault.path), fault.problem, REMEDY)
        for month, fault in faults
    ]
    return len(documents) + len(parts) + frozen, damage


def _document_damage(site: Site, document: Document) -> Iterator[Damage]:
    for segment in document.segments:
        digest = hashlib.sha256()
        try:
            for block in archived_blocks(archive_folder(site), [segment], 0):
                digest.update(block)
        except InputError:
            digest.update(b"unreadable")
        if digest.hexdigest() != segment.sha256:
            remedy = f"restore it from a backup, or put {document.path} back and use `corehours run --full`"
            yield Damage("archive", document.path, f"{segment.sha256}.zst", "missing or damaged", remedy)


def _part_damage(site: Site, part: Part) -> Iterator[Damage]:
    kind, what = "table" if part.document is None else "records", f"{part.table} {part.month or ''}".strip()
    if not part.path.exists():
        yield Damage(kind, what, site.short_path(part.path), "missing", "`corehours run` rebuilds it")
    elif checksum(part.path) != part.path.stem:
        remedy = "delete the file; `corehours run` then rebuilds it"
        yield Damage(kind, what, site.short_path(part.path), "damaged", remedy)


def _repeated_keys(site: Site, damaged_tables: set[str]) -> Iterator[Damage]:
    """A run validates each file by itself, so a key that stands in two months is found only here."""
    published = load_published(site)
    for table in published_contracts():
        parts = published.parts(table.name)
        # A key that has the month, the day or the hour in it cannot stand in two months.
        may_repeat = table.primary_key and {"month", "date", "hour"}.isdisjoint(table.primary_key)
        if may_repeat and len(parts) > 1 and table.name not in damaged_tables:
            keys = replace(table, fields=(), orderings=(), sums=())
            rows = read_parts(table.name, parts, table.primary_key)
            for failure in find_failures(keys, rows):
                problem = f"{len(failure.rows):,} rows repeat a key: {failure.reasons(rows, 1)[0]}"
                yield Damage("key", table.name, "", problem, "`corehours run --full` builds it again")
