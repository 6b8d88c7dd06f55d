"""Works out what erasing a person will touch, and checks that it will change no figure."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from corehours.accounting.billing.closed import delete_earlier_revisions, load_closed
from corehours.accounting.billing.erased import erase_from_closed_month, names_anyone
from corehours.core.errors import ConfigError, CorehoursError, InputError
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.core.words import listed
from corehours.engine.ingest.editing import Edit
from corehours.engine.ingest.erase import edits_of, keeps_its_figures
from corehours.engine.ingest.mappings import files_keeping_names
from corehours.outputs.operations.backup import own_files
from corehours.outputs.privacy.person import DataSubject, no_such_user, other_uses, person_named, users_of
from corehours.readers.csv.erasing import further_kept
from corehours.readers.csv.mapped_header import find_job_header
from corehours.readers.registry import owner_of, readers, scheduler_named
from corehours.readers.text import read_text
from corehours.store.archive import LOST, LOST_REMEDY, archive_folder, has_segments
from corehours.store.catalogue import load_published
from corehours.store.erasures import Erasures, load_erasures
from corehours.store.ledger import Document, open_ledger
from corehours.store.views import open_published


@dataclass(frozen=True)
class ErasurePlan:
    person: DataSubject
    # The site's record, with this person in it.
    erasures: Erasures
    runs: int
    files: list[str]
    # Those of plug-ins' schedulers that cannot drop free text.
    files_keeping_text: list[str]
    closed_months: list[str]
    # The centre's own files that have the name, each with its lines.
    own_files: list[str]
    # The titles of the columns in tables of jobs that stay, and may hold free text.
    kept_columns: list[str]

    @property
    def pseudonyms(self) -> list[str]:
        return [self.erasures.recorded_as(login)[-1] for login in self.person.logins]


def plan_erasure(site: Site, name: str, with_account: bool, progress: Progress) -> ErasurePlan:
    """Changes nothing. The caller holds the site's lock."""
    erasures = load_erasures(site)
    with open_published(site) as connection:
        users = users_of(connection)
        if name in erasures.pseudonyms:
            raise ConfigError(f"{name} is a pseudonym already, so there is nothing to erase")
        if name not in users and not erasures.person(name):
            raise no_such_user(name, [user for user in users if user not in erasures.pseudonyms])
        person = person_named(site, connection, name)
        for login in person.logins:
            if not with_account and (uses := other_uses(connection, login)):
                raise ConfigError(
                    f"{login} is also the name of {' and '.join(uses)}, so nothing was changed. Add "
                    "--with-account to rename that too. Your rates, budgets and awards must then name the "
                    "pseudonym"
                )
        ((runs,),) = connection.execute(
            "SELECT count(*) FROM job_runs WHERE coalesce(scheduler_user, user_name) IN (SELECT unnest(?))",
            [person.logins],
        ).fetchall()
    for login in person.logins:
        details = person.details if login == name else []
        erasures = erasures.with_person([login, *details], person.spared, covers_new_files=True)
    own = erasures.only(person.logins)
    files, keeping_text, kept = _files_to_edit(site, name, own, progress)
    closed = load_closed(site, load_published(site))
    months = [month for month, found in closed.items() if names_anyone(found, own)]
    return ErasurePlan(person, erasures, runs, files, keeping_text, months, list(_own_files(site, own)), kept)


def _files_to_edit(
    site: Site, name: str, own: Erasures, progress: Progress
) -> tuple[list[str], list[str], list[str]]:
    files, keeping_text, kept = [], [], set[str]()
    with open_ledger(site) as ledger:
        counting = (document for document in ledger.documents.values() if not document.is_forgotten)
        # It would come back with the name in it.
        if lost := [doc.path for doc in counting if not has_segments(archive_folder(site), doc.segments)]:
            raise CorehoursError(f"{listed(lost)}: {LOST}, so nothing was erased. {LOST_REMEDY}")
        if keeping := [path for path, _ in files_keeping_names(site, ledger, own)]:
            raise CorehoursError(
                f"{listed(keeping)}: nothing was erased, because columns.user_name works out the name "
                f"{name} from other text, which corehours cannot find and replace. Map user_name directly "
                "to the file's column, use `corehours run`, and then erase the name as that column spells "
                "it"
            )
        for document, edit in edits_of(site, ledger, own, progress):
            if not keeps_its_figures(site, document, edit):
                raise CorehoursError(
                    f"{document.path} would give other figures without {name}, so nothing was erased. The "
                    "name may also be a number, a node or a word of the file's format, or a column mapping "
                    "may choose an account by it. If the file is not needed, `corehours forget --purge` "
                    "removes it"
                )
            files.append(document.path)
            kept.update(_kept_columns(site, document, edit))
            reader = readers().get(document.format)
            if not reader or (owner_of(reader).package and not scheduler_named(reader.scheduler).drop_text):
                keeping_text.append(document.path)
    return sorted(set(files)), sorted(set(keeping_text)), sorted(kept)


def _kept_columns(site: Site, document: Document, edit: Edit) -> Iterator[str]:
    """The columns that keep_columns names or an expression reads. Only the name is taken out of them."""
    cluster = site.settings.clusters.get(document.cluster)
    if cluster and (cluster.keep_columns or cluster.columns):
        lines = [line.decode(errors="replace").rstrip("\n") for line in islice(edit.lines(), 1000)]
        if found := find_job_header(lines, cluster.columns):
            header = found[1]
            yield from (header.titles[at] for at in further_kept(header, cluster.keep_columns))


def _own_files(site: Site, erasures: Erasures) -> Iterator[str]:
    for path in own_files(site):
        with suppress(InputError, OSError):
            lines = enumerate(read_text(path).split("\n"), 1)
            if found := [str(number) for number, line in lines if erasures.renamed(line) != line]:
                yield f"{site.short_path(path)} (line {listed(found)})"


def erase_from_closed_months(site: Site, plan: ErasurePlan) -> None:
    own = plan.erasures.only(plan.person.logins)
    for month, closed in load_closed(site, load_published(site)).items():
        if month in plan.closed_months:
            erase_from_closed_month(site, closed, own)
        delete_earlier_revisions(site, month)
