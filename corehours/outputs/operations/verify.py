"""Checks the archive, the closed months, the records and the tables against their checksums."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from corehours.accounting.billing.closed import REMEDY, check_closed_months
from corehours.core.errors import DamagedFile
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.core.words import counted
from corehours.engine.repair import all_parts, missing_lists
from corehours.engine.validation.suite import find_failures
from corehours.schemas import published_contracts
from corehours.store.archive import archive_folder, is_segment_intact, segment_file
from corehours.store.catalogue import Part, load_published
from corehours.store.database_file import can_be_opened
from corehours.store.folders import is_current, tables_folder
from corehours.store.integrity import check_all_next_time, is_intact
from corehours.store.json_files import read_json
from corehours.store.ledger import Document, open_ledger
from corehours.store.parquet import read_parts
from corehours.store.views import database_file

REPAIRED = "none is needed, because it has just been repaired"
_REBUILT = "`corehours run` rebuilds it"


class Damage(NamedTuple):
    kind: str
    what: str
    file: str
    problem: str
    remedy: str


class FileCounts(NamedTuple):
    input_files: int = 0
    closed_files: int = 0
    # Of records and tables, which a backup does not have.
    table_files: int = 0

    def __str__(self) -> str:
        """`backup` says it in the same words, so that the two can be compared."""
        parts = [counted(self.input_files, "input file")]
        parts += [f"{counted(self.closed_files, 'file')} of closed months"] if self.closed_files else []
        parts += [f"{counted(self.table_files, 'file')} of tables"] if self.table_files else []
        return ", ".join(parts)


def verify(site: Site, progress: Progress) -> tuple[FileCounts, list[Damage]]:
    """What was checked, and the damage. The caller holds the site's lock."""
    damage = list(_list_damage(site))
    with open_ledger(site) as ledger:
        documents = [document for document in ledger.documents.values() if not document.is_forgotten]
    if ledger.recovery:
        damage.append(Damage("archive", "the ledger", "ledger.sqlite", ledger.recovery, REPAIRED))
    # Without its lists, nothing says which files the store should have.
    parts = [] if any(found.kind == "list" for found in damage) else all_parts(site)
    for document in progress.track(documents, "Checking the archive", len(documents)):
        damage += _document_damage(site, document)
    for part in progress.track(parts, "Checking the tables", len(parts)):
        damage += _part_damage(site, part)
    if parts:
        damage += _folder_damage(site, {found.what.split()[0] for found in damage if found.kind == "table"})
        damage += _database_damage(site)
    if damage:
        check_all_next_time(site)
    if any(found.kind == "list" for found in damage):
        return FileCounts(len(documents)), damage
    damage += _repeated_keys(site, {found.what.split()[0] for found in damage if found.kind == "table"})
    frozen, faults = check_closed_months(site)
    damage += [
        Damage("closed month", month, site.short_path(fault.path), fault.problem, REMEDY)
        for month, fault in faults
    ]
    return FileCounts(len(documents), frozen, len(parts)), damage


def _list_damage(site: Site) -> Iterator[Damage]:
    for path in missing_lists(site):
        yield Damage("list", path.stem, site.short_path(path), "missing", _REBUILT)
    for path in sorted(site.warehouse.glob("*.json")):
        try:
            read_json(path)
        except DamagedFile:
            yield Damage("list", path.stem, site.short_path(path), "damaged", _REBUILT)


def _document_damage(site: Site, document: Document) -> Iterator[Damage]:
    for path in (segment_file(archive_folder(site), segment) for segment in document.segments):
        if not is_segment_intact(path):
            remedy = f"restore it from a backup, or put {document.path} back and use `corehours run`"
            yield Damage("archive", document.path, path.name, "missing or damaged", remedy)


def _part_damage(site: Site, part: Part) -> Iterator[Damage]:
    if not is_intact(part.path):
        kind, what = (
            "table" if part.document is None else "records",
            f"{part.table} {part.month or ''}".strip(),
        )
        yield Damage(
            kind, what, site.short_path(part.path), "damaged" if part.path.exists() else "missing", _REBUILT
        )


def _folder_damage(site: Site, damaged_tables: set[str]) -> Iterator[Damage]:
    for table, state in load_published(site).notes.get("folders", {}).items():
        folder = tables_folder(site) / table
        if table not in damaged_tables and not is_current(folder, state):
            yield Damage("folder", table, site.short_path(folder), "not the published rows", _REBUILT)


def _database_damage(site: Site) -> Iterator[Damage]:
    published, path = load_published(site), database_file(site)
    if published.notes and path.exists() and not can_be_opened(site, published):
        yield Damage("database", path.stem, site.short_path(path), "damaged", _REBUILT)


def _repeated_keys(site: Site, damaged_tables: set[str]) -> Iterator[Damage]:
    """A run validates each file by itself, so a key that stands in two months is found only here."""
    published = load_published(site)
    for table in (*published_contracts(), *published.plugin_tables()):
        parts = published.parts(table.name)
        # A key that has the month, the day or the hour in it cannot stand in two months.
        may_repeat = table.primary_key and {"month", "date", "hour"}.isdisjoint(table.primary_key)
        if may_repeat and len(parts) > 1 and table.name not in damaged_tables:
            keys = replace(table, fields=(), orderings=(), sums=())
            rows = read_parts(table.name, parts, table.primary_key)
            for failure in find_failures(keys, rows):
                problem = f"{len(failure.rows):,} rows repeat a key: {failure.reasons(rows, 1)[0]}"
                yield Damage("key", table.name, "", problem, "`corehours run --full` builds it again")
