"""Applies [retention] to the archive, once the night's files have been read."""

import time
from collections.abc import Iterator

import numpy as np

from corehours.core.database import connect
from corehours.core.errors import InputError
from corehours.core.months import add_months, month_of, month_span
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.core.words import counted, listed
from corehours.engine.ingest.editing import Edit, archived_lines
from corehours.engine.ingest.erase import delete_replaced, edits_of, keeps_its_figures, names_containing
from corehours.engine.ingest.mappings import files_keeping_names
from corehours.readers.erasing import Chosen
from corehours.readers.tables.reader import read_table
from corehours.schemas import contract
from corehours.store.archive import archive_folder, has_segments
from corehours.store.erasures import NOBODY, load_erasures, save_erasures
from corehours.store.json_files import read_json, write_json
from corehours.store.ledger import Document, Ledger, open_ledger
from corehours.store.parquet import attach_parts
from corehours.store.readings import Reading, load_readings

_LATEST = "epoch(greatest(submit_time, start_time, finish_time, event_time))"
_PAYERS = "account, account_string, project, department, queue, qos"
# In place of a month: nothing in the document is young enough to keep.
_ALL = "9999-12"


def first_month_kept(months: int | None, zone: str) -> str:
    """Whole months go at once, so that a long log is edited and read again only once a month."""
    return add_months(month_of(time.time(), zone), -months) if months else ""


def apply_retention(site: Site, progress: Progress) -> bool:
    """Whether the archive has changed, and must be read again. The caller holds the site's lock."""
    retention = site.settings.retention
    if not retention.text_after_months and not retention.names_after_months:
        return False
    readings, _ = load_readings(site)
    with open_ledger(site) as ledger:
        changed = _drop_old_text(site, ledger, readings, progress) if retention.text_after_months else 0
        erased = _erase_leavers(site, ledger, readings, progress) if retention.names_after_months else 0
        if changed or erased:
            delete_replaced(site, ledger)
    if changed:
        progress.say(f"Retention: dropped old free text from {counted(changed, 'archived file')}.")
    if erased:
        progress.say(f"Retention: erased {counted(erased, 'user')} with no recent job.")
    return bool(changed or erased)


def _drop_old_text(site: Site, ledger: Ledger, readings: dict[int, Reading], progress: Progress) -> int:
    month = first_month_kept(site.settings.retention.text_after_months, site.zone())
    limit, notes = month_span(month, site.zone())[0], site.warehouse / "retention.json"
    # By document: the month before which its text is gone, and how many records it had from before that.
    done, changed = dict(read_json(notes).get("documents", {})), 0
    for document, reading in _with_readings(site, ledger, readings):
        key = f"{document.id} {document.first_read}"
        old = sum(part.rows for part in reading.parts if part.month and part.month < month)
        if done.get(key) in ([month, old], [_ALL, reading.total.records]):
            continue
        old_lines = _old_lines(reading, month, limit)
        lines = archived_lines(site, document)
        edit = Edit(site, document.cluster, document.format, lines, NOBODY, Chosen(old_lines=old_lines))
        if edit.changes_anything:
            if not keeps_its_figures(site, document, edit):
                progress.say(
                    f"Warning: {document.path} keeps its old free text, since its figures would change."
                )
                continue
            ledger.edit(document, edit.stored())
            changed += 1
        done[key] = [_ALL, reading.total.records] if old_lines == [0] else [month, old]
    ledger.commit()
    write_json(notes, {"documents": done})
    return changed


def _with_readings(
    site: Site, ledger: Ledger, readings: dict[int, Reading]
) -> Iterator[tuple[Document, Reading]]:
    for document in ledger.documents.values():
        read = (readings[same.id] for same in ledger.with_content_of(document) if same.id in readings)
        if (reading := next(read, None)) and has_segments(archive_folder(site), document.segments):
            yield document, reading


def _old_lines(reading: Reading, month: str, limit: float) -> list[int]:
    """A line is as old as the last job record that begins at it or before it."""
    parts = [part for part in reading.parts if part.table == "job_records"]
    if not parts:
        return [0] if reading.times and max(reading.times) < limit else []
    if all((part.month or "") >= month for part in parts):
        return []
    with connect() as connection:
        attach_parts(connection, "job_records", parts)
        rows = connection.sql(f"""
            SELECT source_line AS line, coalesce(max({_LATEST}) < {limit}, false) AS is_old
            FROM job_records WHERE source_line IS NOT NULL GROUP BY line ORDER BY line
        """).fetchnumpy()
    lines, is_old = np.asarray(rows["line"]), np.asarray(rows["is_old"])
    lines[:1] = 0
    return [int(line) for line in lines[np.diff(is_old, prepend=False)]]


def _erase_leavers(site: Site, ledger: Ledger, readings: dict[int, Reading], progress: Progress) -> int:
    zone, erasures = site.zone(), load_erasures(site)
    try:
        logins, aliased_accounts = _aliased(site)
    except InputError:
        # The run names the mistake. Until it is mended, nothing says who still has jobs under another login.
        return 0
    limit = month_span(first_month_kept(site.settings.retention.names_after_months, zone), zone)[0]
    with connect() as connection:
        parts = [
            part for reading in readings.values() for part in reading.parts if part.table == "job_records"
        ]
        attach_parts(connection, "job_records", parts)
        users = connection.sql(f"""
            SELECT user_name, max({_LATEST}), min({_LATEST}) FILTER ({_LATEST} >= {limit}) FROM job_records
            WHERE user_name IS NOT NULL GROUP BY user_name ORDER BY user_name
        """).fetchall()
        recorded = connection.sql(f"SELECT DISTINCT unnest([{_PAYERS}]) FROM job_records").fetchall()
    priced = [rate.account for rate in site.settings.rates] + [own.account for own in site.settings.budgets]
    payers = {name for name in (*(name for (name,) in recorded), *priced, *aliased_accounts) if name}
    for user, _, back in users:
        for login in logins.get(user, {user}) if back else ():
            if (person := erasures.person(login)) and not person.covers_new_files:
                erasures = erasures.with_login_in_use(login, month_of(back, zone))
    # LSF's share paths end in the user's name, and must lose it.
    names = {name for name in payers if not name.startswith("/") or name in priced}
    names |= {user for user, _, _ in users} | set(logins)
    gone = {user for user, last, _ in users if last and last < limit and user not in erasures.pseudonyms}
    staying = {user for user, _, _ in users} - gone
    # All of a person's logins go together, and so does a present name that only the aliases have.
    people = (logins.get(user, {user}) for user in gone)
    due = sorted({login for own in people if not own & staying for login in own})
    # A number may also be a job's, and an account's rates and budgets go by its name.
    left = [user for user in due if user.isdigit() or user in payers]
    due = [user for user in due if user not in left]
    wanted = erasures
    for user in due:
        wanted = wanted.with_person([user], names_containing(user, names), covers_new_files=False)
    edits = list(edits_of(site, ledger, wanted.only(due), progress)) if due else []
    is_unspelt = due and any(files_keeping_names(site, ledger, wanted.only(due)))
    if is_unspelt or not all(keeps_its_figures(site, document, edit) for document, edit in edits):
        left, due, edits, wanted = [*left, *due], [], [], erasures
    if named := [user for user in left if not user.isdigit()]:
        progress.say(
            f"Warning: retention cannot erase {listed(named)} by itself; `corehours erase USER` says why."
        )
    if wanted != load_erasures(site):
        save_erasures(site, wanted)
    for document, edit in edits:
        ledger.edit(document, edit.stored())
    return len(due)


def _aliased(site: Site) -> tuple[dict[str, set[str]], set[str]]:
    """By login, all that the aliases join it with at any time. Then the accounts that they name."""
    logins: dict[str, set[str]] = {}
    accounts: set[str] = set()
    if site.settings.aliases:
        table = read_table(site.settings.aliases, contract("aliases_csv"))
        for row in table.converted(lambda row: row)[0]:
            pair = {row.values["old"], row.values["new"]}
            if row.texts["kind"].lower() == "account":
                accounts |= pair
            else:
                joined = pair.union(*(logins.get(login, ()) for login in pair))
                logins |= dict.fromkeys(joined, joined)
    return logins, accounts
