"""Applies [retention] to the archive, once the night's files have been read."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from corehours.core.database import connect
from corehours.core.months import month_span
from corehours.core.progress import Progress
from corehours.core.settings.retention import first_month_kept
from corehours.core.site import Site
from corehours.core.words import counted, listed
from corehours.engine.fingerprint import fingerprint
from corehours.engine.ingest.editing import Edit, archived_lines
from corehours.engine.ingest.erase import delete_replaced, edits_of, keeps_its_figures
from corehours.engine.ingest.mappings import files_keeping_names
from corehours.engine.ingest.old_lines import ALL_LINES, OldLines
from corehours.engine.ingest.retained_users import RetainedUsers, retained_users
from corehours.engine.repeats import without_repeats
from corehours.readers.erasing import Chosen
from corehours.store.archive import archive_folder, has_segments
from corehours.store.erasures import NOBODY, Erasures, load_erasures, save_erasures
from corehours.store.json_files import read_json, write_json
from corehours.store.ledger import Document, Ledger, open_ledger
from corehours.store.readings import Reading, load_readings

_MAY_STAY = "If it may stay, no action is needed"


def apply_retention(site: Site, progress: Progress) -> bool:
    """Whether the archive has changed, and must be read again. The caller holds the site's lock."""
    settings, zone = site.settings.retention, site.zone()
    if not settings.text_months and not site.retention_mark.exists():
        return False
    with open_ledger(site) as ledger:
        work = _RetentionWork(site, ledger, load_readings(site)[0], progress)
        names, text = (
            first_month_kept(age, zone) for age in (settings.names_after_months, settings.text_months)
        )
        # Free text goes with the names.
        if not (names and work.take_names(names) and names == text) and text:
            work.edit_old_lines("free text", text, NOBODY, [])
        # The mark may also be that of a run which was cut short.
        if site.retention_mark.exists():
            delete_replaced(site, ledger)
    work.save_notes()
    for warning in without_repeats(site, work.warnings, "retention"):
        progress.say(f"Warning: {warning}.")
    return work.has_edited


@dataclass
class _RetentionWork:
    site: Site
    ledger: Ledger
    readings: dict[int, Reading]
    progress: Progress
    has_edited: bool = False
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def _notes(self) -> dict[str, dict[str, Any]]:
        """By what is taken and by document: how far that has got, and the names that had to stay."""
        return dict(read_json(self.site.warehouse / "retention.json").get("taken", {}))

    def save_notes(self) -> None:
        write_json(self.site.warehouse / "retention.json", {"taken": self._notes}, mode=0o600)

    def _store(self, document: Document, edit: Edit) -> None:
        self.site.retention_mark.touch()
        before, after = _first_segment(document), edit.stored()
        self.ledger.edit(document, after)
        self.has_edited = True
        # What was taken from it earlier is still gone.
        for done in self._notes.values():
            if (note := done.get(_key(document))) and note["segment"] == before:
                note["segment"] = _first_segment(document)

    def take_names(self, month: str) -> bool:
        """Whether it could."""
        site, erasures = self.site, load_erasures(self.site)
        users = retained_users(
            site, list(self.readings.values()), erasures, month_span(month, site.zone())[0]
        )
        if users is None:
            self.warnings.append(
                "retention cannot remove any names while the aliases file has mistakes. Correct that file"
            )
            return False
        if users.namesakes:
            self.warnings.append(
                f"retention leaves the name of {listed(users.namesakes)}, since an account, a queue or a QOS "
                f"has it too. `corehours erase USER --with-account` removes it everywhere. {_MAY_STAY}"
            )
        users = self._without_unspelt(users, erasures)
        # Someone who was erased as a leaver may be back, whatever else has their name by now.
        back = [user for user in users.namesakes if erasures.last_holder(user)]
        spared = (longer for user in users.active for longer in users.longer_names(user))
        erasures = self._erase_leavers(users, erasures.with_active([*users.active, *back], spared, month))
        self.edit_old_lines("names", month, erasures, users.active, users.namesakes)
        return True

    def _without_unspelt(self, users: RetainedUsers, erasures: Erasures) -> RetainedUsers:
        """A column mapping may work a login out of other text, which no edit would change."""
        new = [*users.leavers, *(user for user in users.active if not erasures.last_holder(user))]
        trial = NOBODY.with_active(new, (), "0000-00")
        trial = trial.of(replace(person, in_use_since=None) for person in trial.people)
        found = files_keeping_names(self.site, self.ledger, trial) if new else ()
        self._warn_of(stay := {user for _, kept in found for user in kept})
        return replace(
            users, leavers=sorted(set(users.leavers) - stay), active=sorted(set(users.active) - stay)
        )

    def _warn_of(self, stay: set[str]) -> None:
        if stay:
            self.warnings.append(
                f"retention cannot erase {listed(sorted(stay))} by itself. `corehours erase USER` says why, "
                f"and what you can do. {_MAY_STAY}"
            )

    def _erase_leavers(self, users: RetainedUsers, erasures: Erasures) -> Erasures:
        def with_leavers(leavers: list[str]) -> Erasures:
            wanted = erasures
            for user in leavers:
                wanted = wanted.with_person([user], users.longer_names(user), covers_new_files=False)
            return wanted

        due = users.leavers
        wanted = with_leavers(due)
        edits = list(edits_of(self.site, self.ledger, wanted.only(due), self.progress)) if due else []
        if stay := {user for document, edit in edits for user in self._must_stay(document, edit, due)}:
            self._warn_of(stay)
            return self._erase_leavers(replace(users, leavers=sorted(set(due) - stay)), erasures)
        # The pseudonyms are saved first, so that a second try uses the same ones.
        if wanted != load_erasures(self.site):
            self.site.retention_mark.touch()
            save_erasures(self.site, wanted)
        for document, edit in edits:
            self._store(document, edit)
        if due:
            self.progress.say(f"Retention: erased {counted(len(due), 'user')} with no recent job.")
        return wanted

    def _must_stay(self, document: Document, edit: Edit, logins: list[str]) -> list[str]:
        """The logins without which the file would give other figures, found by halving."""
        if keeps_its_figures(self.site, document, _only(edit, logins)):
            return []
        if not keeps_its_figures(self.site, document, _only(edit, [])):
            return logins
        halves = (logins[: len(logins) // 2], logins[len(logins) // 2 :]) if len(logins) > 1 else ()
        return [login for half in halves for login in self._must_stay(document, edit, half)] or logins

    def edit_old_lines(
        self, what: str, month: str, erasures: Erasures, logins: list[str], *circumstances: object
    ) -> None:
        """Takes these logins and everyone's free text. Other circumstances make it look at all files anew."""
        earlier, changed = self._notes.get(what, {}), 0
        done = self._notes[what] = {}
        for document, reading, old_lines in self._documents(month):
            parts = reading.parts if reading else []
            old = sum(part.rows for part in parts if part.month and part.month < month)
            # A file that was old throughout needs no other look until it grows.
            partly, wholly = fingerprint(month, old, circumstances), fingerprint(document.size, circumstances)
            note = earlier.get(_key(document))
            # A lost copy is made anew from the file, and then begins with another segment.
            if not note or note["segment"] != _first_segment(document) or note["at"] not in (partly, wholly):
                lines = old_lines.of(document, reading)
                before = document.segments
                stay = self._take_from(document, lines, erasures, logins) if lines else []
                changed += document.segments != before
                at = wholly if lines == ALL_LINES else partly
                note = {"segment": _first_segment(document), "at": at, "stay": stay}
            done[_key(document)] = note
            if note["stay"]:
                kept = f"the name {listed(note['stay'])}" if any(note["stay"]) else "its free text"
                self.warnings.append(
                    f"{document.path} keeps {kept} on old records, because removing that would change the "
                    "file's figures. `corehours forget --purge` removes the file and all its jobs. "
                    f"{_MAY_STAY}"
                )
        if changed:
            self.progress.say(f"Retention: removed old {what} from {counted(changed, 'archived file')}.")

    def _take_from(
        self, document: Document, lines: list[int], erasures: Erasures, logins: list[str]
    ) -> list[str]:
        """Returns the logins that had to stay. An empty one stands for the free text."""
        text, chosen = archived_lines(self.site, document), Chosen(old_lines=lines)
        whole = Edit(self.site, document.cluster, document.format, text, erasures, chosen, named_lines=lines)
        if not (edit := _only(whole, logins)).changes_anything:
            return []
        named = [login for login in logins if login.encode() in edit.names]
        if keeps_its_figures(self.site, document, edit):
            self._store(document, edit)
            return []
        stay = self._must_stay(document, edit, named)
        edit = _only(edit, [login for login in named if login not in stay])
        if not keeps_its_figures(self.site, document, edit):
            return named or [""]
        if edit.changes_anything:
            self._store(document, edit)
        return stay

    def _documents(self, month: str) -> Iterator[tuple[Document, Reading | None, OldLines]]:
        """A copy has the reading of its original, and a forgotten file has none."""
        site, documents = self.site, self.ledger.documents.values()
        for cluster in sorted({document.cluster for document in documents}):
            readings = [reading for reading in self.readings.values() if reading.cluster == cluster]
            with connect() as connection:
                old_lines = OldLines(connection, readings, month, site.zone())
                for document in documents:
                    if document.cluster == cluster and has_segments(archive_folder(site), document.segments):
                        alike = (document, *self.ledger.with_content_of(document))
                        read = (self.readings.get(same.id) for same in alike)
                        yield document, next(filter(None, read), None), old_lines


def _only(edit: Edit, logins: list[str]) -> Edit:
    erasures = edit.erasures.of(filter(None, map(edit.erasures.last_holder, logins)))
    return edit if erasures == edit.erasures else replace(edit, erasures=erasures)


def _key(document: Document) -> str:
    return f"{document.id} {document.first_read}"


def _first_segment(document: Document) -> str:
    return document.segments[0].sha256 if document.segments else ""
