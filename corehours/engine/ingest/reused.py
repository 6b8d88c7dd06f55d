"""Keeps an erased person's jobs erased after their login has been given to someone else.

New files keep the login then, but a rotated log or an overlapping dump may repeat the old jobs.
"""

from collections.abc import Iterator

from corehours.core.site import Site
from corehours.engine.ingest.editing import Edit, archived_lines, turning_lines
from corehours.engine.ingest.erase import delete_replaced, keeps_its_figures, records_by_cluster
from corehours.store.archive import archive_folder, has_segments
from corehours.store.erasures import ErasedPerson, Erasures, load_erasures
from corehours.store.ledger import open_ledger

_REPEATED = """
    CREATE OR REPLACE TEMP TABLE repeated AS
    SELECT document, source_line FROM job_records AS own WHERE user_name = $login AND EXISTS (
        FROM job_records AS erased WHERE erased.user_name = $pseudonym AND erased.job_id = own.job_id
            AND erased.submit_time IS NOT DISTINCT FROM own.submit_time
    )
"""
_LINES = """
    SELECT DISTINCT source_line AS line, repeated.document IS NOT NULL AS is_chosen
    FROM job_records LEFT JOIN repeated USING (document, source_line)
    WHERE document = ? AND source_line IS NOT NULL ORDER BY line
"""


def erase_repeated_jobs(site: Site) -> bool:
    """Whether the archive has changed, and must be read again. The caller holds the site's lock."""
    erasures, changed = load_erasures(site), False
    if not (reused := [own for own in erasures.people if own.in_use_since and own.covers_new_files]):
        return False
    with open_ledger(site) as ledger:
        for number, person, lines in _repeated(site, erasures.of(reused)):
            for document in ledger.with_content_of(ledger.documents[number]):
                if has_segments(archive_folder(site), document.segments):
                    text, own = archived_lines(site, document), erasures.of([person])
                    edit = Edit(site, document.cluster, document.format, text, own, named_lines=lines)
                    if edit.changes_anything and keeps_its_figures(site, document, edit):
                        ledger.edit(document, edit.stored())
                        changed = True
        if changed:
            delete_replaced(site, ledger)
    return changed


def _repeated(site: Site, reused: Erasures) -> Iterator[tuple[int, ErasedPerson, list[int]]]:
    """Each document that repeats a person's jobs, with the lines at which those begin and end."""
    for connection, users in records_by_cluster(site):
        for login, person in ((user, own) for user in users for own in reused.holders(user)):
            connection.execute(_REPEATED, {"login": login, "pseudonym": person.pseudonym})
            for (number,) in connection.sql("SELECT DISTINCT document FROM repeated").fetchall():
                yield number, person, turning_lines(connection.sql(_LINES, params=[number]))
