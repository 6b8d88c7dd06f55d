"""Takes erased people out of the documents that the archive holds already."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import duckdb
import pyarrow as pa

from corehours.core.columns import by_distinct
from corehours.core.database import connect, identifier
from corehours.core.errors import InputError
from corehours.core.progress import Progress
from corehours.core.renaming import Renaming
from corehours.core.site import Site
from corehours.engine.ingest.assignments import assignments_for
from corehours.engine.ingest.editing import Edit, archived_lines
from corehours.engine.state import is_present
from corehours.readers.base import Source
from corehours.readers.driver import read_batches
from corehours.readers.erasing import Chosen
from corehours.readers.registry import readers
from corehours.schemas import contract
from corehours.store.archive import archive_folder, delete_other_segments, has_segments
from corehours.store.erasures import Erasures, load_erasures, save_erasures
from corehours.store.ledger import Document, Ledger
from corehours.store.ledger_copy import compact_ledger
from corehours.store.parquet import attach_parts
from corehours.store.readings import Reading, load_readings

# Besides numbers and times, an erasure must leave these as they are.
_COUNTED_TEXTS = (
    "job_id",
    "state",
    "event",
    "gpu_model",
    "amounts",
    "licenses",
    "node_list",
    "scheduler_server",
)
# These may change, but must not be lost, as they are if the name is also the title of their column.
_NAMES = ("user_name", "owner", "account", "account_string", "project", "department", "queue", "qos")
# A column mapping may work these out from the user's name. They may change only as that name does.
_PRICED_NAMES = ("account", "project", "queue", "qos")
_NOT_COUNTED = ("source_line", "checksum")
_WITHOUT_USER = """
    SELECT document, list(DISTINCT job_id) FROM job_records
    WHERE user_name IS NULL
        AND job_id IN (SELECT job_id FROM job_records WHERE user_name IN (SELECT unnest(?)))
    GROUP BY document
"""


def names_containing(login: str, names: Iterable[str]) -> list[str]:
    """Other names that would be taken for this login and some more text, such as pi/bob for bob."""
    renaming = Renaming({login.encode(): b""})
    return [name for name in names if name != login and login in name and renaming.of(name) != name]


def records_by_cluster(site: Site) -> Iterator[tuple[duckdb.DuckDBPyConnection, list[str]]]:
    """For each cluster, a connection that has its `job_records`, and the users in those."""
    readings = load_readings(site)[0].values()
    for cluster in sorted({reading.cluster for reading in readings}):
        with connect() as connection:
            attach_records(connection, "job_records", (own for own in readings if own.cluster == cluster))
            users = connection.sql("SELECT DISTINCT user_name FROM job_records").fetchall()
            yield connection, [user for (user,) in users if user]


def attach_records(connection: duckdb.DuckDBPyConnection, table: str, readings: Iterable[Reading]) -> None:
    parts = (part for reading in readings for part in reading.parts)
    attach_parts(connection, table, [part for part in parts if part.table == table and is_present(part)])


def _jobs_without_user(site: Site, erasures: Erasures) -> dict[int, frozenset[str]]:
    """By document, the erased people's jobs of which it has a record that names no user."""
    found: dict[int, frozenset[str]] = {}
    for connection, users in records_by_cluster(site):
        if erased := [user for user in users if user in erasures.pseudonyms or erasures.person(user)]:
            rows = connection.execute(_WITHOUT_USER, [erased]).fetchall()
            found |= {document: frozenset(jobs) for document, jobs in rows}
    return found


def edits_of(
    site: Site, ledger: Ledger, erasures: Erasures, progress: Progress
) -> Iterator[tuple[Document, Edit]]:
    """The documents that an erasure changes, forgotten ones too."""
    job_ids = _jobs_without_user(site, erasures)
    documents = [doc for doc in ledger.documents.values() if has_segments(archive_folder(site), doc.segments)]
    for document in progress.track(documents, "Searching the archive", len(documents)):
        # A copy has no records of its own.
        jobs = frozenset().union(*(job_ids.get(same.id, ()) for same in ledger.with_content_of(document)))
        lines = archived_lines(site, document)
        edit = Edit(site, document.cluster, document.format, lines, erasures, Chosen(job_ids=jobs))
        try:
            if edit.changes_anything:
                yield document, edit
        except InputError as error:
            raise error.in_file(document.path) from None


def keeps_its_figures(site: Site, document: Document, edit: Edit) -> bool:
    """Reads it with and without the edit, since a name may also be a number or a word of its format."""
    if (
        document.is_forgotten
        or document.cluster not in site.settings.clusters
        or document.format not in readers()
    ):
        return True
    source = assignments_for(site, [document])[0].source(archive_folder(site))
    renaming = Renaming(edit.names) if site.settings.clusters[document.cluster].columns else None
    return _figures(document, source, renaming) == _figures(document, edit.applied_to(source), renaming)


def _figures(document: Document, source: Source, renaming: Renaming | None) -> Counter[str] | None:
    """By table, a hash of the records that does not depend on their order. None if the file is refused."""
    sums: Counter[str] = Counter()
    try:
        with connect() as connection:
            for batch, _ in read_batches(readers()[document.format], source):
                for name, table in batch.tables.items():
                    fields = (
                        f for f in contract(name).fields if f.type != "string" or f.name in _COUNTED_TEXTS
                    )
                    counted = [identifier(f.name) for f in fields if f.name not in _NOT_COUNTED]
                    counted += [f"{own} IS NULL" for own in _NAMES if own in contract(name).names]
                    for own in _PRICED_NAMES:
                        if renaming and own in contract(name).names:
                            values = by_distinct(table[own], renaming.of, pa.string())
                            table = table.set_column(table.column_names.index(own), own, values)
                            counted.append(own)
                    hashed = f"hash(0, {', '.join(counted)})"
                    sums[name] += connection.from_arrow(table).sum(hashed).fetchall()[0][0]
    except InputError:
        return None
    return sums


def edit_archive(site: Site, ledger: Ledger, progress: Progress) -> None:
    """Does the archive's part of an erasure that was begun. It can be cut short and repeated."""
    erasures = load_erasures(site)
    if erasures.unfinished != "archive":
        return
    for document, edit in edits_of(site, ledger, erasures.as_of(), progress):
        ledger.edit(document, edit.stored())
    ledger.rename_paths(partial(erasures.for_new_files().renamed, is_path=True))
    delete_replaced(site, ledger)
    compact_ledger(site)
    save_erasures(site, replace(erasures, unfinished="copies"))


def delete_replaced(site: Site, ledger: Ledger) -> None:
    ledger.commit()
    needed = (segment for document in ledger.documents.values() for segment in document.segments)
    delete_other_segments(archive_folder(site), needed)
