"""Tries a cluster's column mapping on its files, before they are read and before someone is erased."""

from collections.abc import Iterator

from corehours.core.errors import ConfigError, InputError
from corehours.core.settings.load import place_of_setting
from corehours.core.site import Site
from corehours.engine.ingest.assignments import assignments_for, columns_in_path
from corehours.engine.ingest.editing import Edit, archived_lines
from corehours.engine.ingest.find import FoundFile
from corehours.readers.csv.mapped_header import WrongMapping
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import readers, recognise
from corehours.store.archive import archive_folder, has_segments
from corehours.store.erasures import Erasures
from corehours.store.ledger import Ledger
from corehours.store.readings import Reading


def check_new_mappings(
    site: Site, ledger: Ledger, files: list[FoundFile], earlier: dict[int, Reading]
) -> None:
    """Once a mapping has worked, a file that it does not fit is refused by itself, and the run goes on."""
    for name, cluster in site.settings.clusters.items():
        if cluster.columns:
            read = [d for d in ledger.documents.values() if d.cluster == name and d.id in earlier]
            if all(earlier[a.document].recipe != a.start.recipe for a in assignments_for(site, read)):
                first_fitting(site, name, files)


def first_fitting(site: Site, name: str, files: list[FoundFile]) -> FoundFile | None:
    """The cluster's first table that its mapping fits. Raises ConfigError if it has tables, and fits none."""
    cluster, refusal = site.cluster(name), None
    for found in (found for found in files if found.cluster == name):
        zone = cluster.timezone or site.settings.timezone
        source = file_source(found.file, zone, cluster.reading, site.settings.limits)
        try:
            reader = recognise(source, cluster.scheduler)
            if reader and reader.is_set_up_for(source):
                next(read_batches(reader, source), None)
                return found
        except WrongMapping as error:
            place = place_of_setting(site.config_file, ("clusters", name, "columns", error.key))
            refusal = refusal or ConfigError(
                f"{place}: {found.path} does not fit clusters.{name}.{error.cause}"
            )
        except InputError:
            continue  # Reading will refuse it, and say why.
    if refusal:
        raise refusal
    return None


def files_keeping_names(site: Site, ledger: Ledger, erasures: Erasures) -> Iterator[tuple[str, set[str]]]:
    """By file, the erased logins that it would still give after the edit, as `lower(User)` does for Bob."""
    mapped = {name for name, cluster in site.settings.clusters.items() if "user_name" in cluster.columns}
    for document in ledger.documents.values():
        reader = readers().get(document.format)
        may_keep = document.cluster in mapped or (
            document.cluster in site.settings.clusters and columns_in_path(document)
        )
        if not may_keep or not reader or reader.scheduler != "csv":
            continue
        if has_segments(archive_folder(site), document.segments):
            edit = Edit(site, document.cluster, document.format, archived_lines(site, document), erasures)
            source = edit.applied_to(assignments_for(site, [document])[0].source(archive_folder(site)))
            try:
                tables = (batch.tables.get("job_records") for batch, _ in read_batches(reader, source))
                users = {
                    user for table in tables if table for user in table["user_name"].unique().to_pylist()
                }
            except InputError:
                continue
            if kept := {user for user in users if user and erasures.person(user)}:
                yield document.path, kept
