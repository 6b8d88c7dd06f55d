"""The record of who was erased. It is in the archive, since nothing can rebuild it.

It holds no name, only keyed hashes. They tell whether a word in a new file is an erased name.
"""

import hashlib
import json
import re
import secrets
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from corehours.core.errors import CorehoursError, DamagedFile
from corehours.core.renaming import Renaming
from corehours.core.site import Site
from corehours.store.archive import archive_folder
from corehours.store.json_files import read_json, write_json

# Eight characters fit the narrowest column that a scheduler prints for a user.
_PREFIX, _ALPHABET = "anon", "23456789abcdefghjkmnpqrstuvwxyz"
_WORD = re.compile(rb"[0-9A-Za-z\x80-\xff]+")
_ONLY_WORDS = bytes(byte if _WORD.match(bytes([byte])) else ord(" ") for byte in range(256))
_AFTER_ESCAPE = re.compile(rb"\\[nrt](" + _WORD.pattern + b")")
# A folder such as account=bob_lab gives a column of the jobs, so only a whole name goes from it.
_COLUMN_FOLDER = re.compile(r"(?<![^/])([\w%.-][\w%. -]*=[^/]*)(?=/)")


class Spelling(NamedTuple):
    """A text, such as a login. Its first word is looked for first, since a file's words can be listed."""

    word_length: int
    word_hash: str
    word_offset: int
    length: int
    hash: str


@dataclass(frozen=True)
class ErasedPerson:
    pseudonym: str
    # The login comes first. A display name or a mail address may follow.
    spellings: tuple[Spelling, ...]
    # False for someone whom only retention erased. Their name is left in files that arrive later.
    covers_new_files: bool = True
    # The month since which the login is in use again, or since which retention has left it in the records.
    in_use_since: str | None = None

    @property
    def is_active(self) -> bool:
        """Whether they still have jobs, so that only their old records have the pseudonym."""
        return bool(self.in_use_since) and not self.covers_new_files


@dataclass(frozen=True)
class Erasures:
    key: str = ""
    people: tuple[ErasedPerson, ...] = ()
    # Other users' names that contain an erased one, such as bob@example.org beside bob.
    spared: tuple[Spelling, ...] = ()
    # What an erasure has yet to do: "archive", then "copies".
    unfinished: str | None = None

    def _hash(self, text: bytes) -> str:
        return hashlib.blake2b(text, digest_size=10, key=self.key.encode()).hexdigest()

    def _spellings(self, texts: Iterable[str]) -> Iterator[Spelling]:
        for text in texts:
            for data in dict.fromkeys((text.encode(), json.dumps(text)[1:-1].encode())):
                if word := _WORD.search(data):
                    yield Spelling(
                        len(word[0]), self._hash(word[0]), word.start(), len(data), self._hash(data)
                    )

    def with_person(self, texts: Sequence[str], spared: Iterable[str], covers_new_files: bool) -> "Erasures":
        """`texts` begins with the login. Someone who has a pseudonym already keeps it."""
        keyed = replace(self, key=self.key or secrets.token_hex(32))
        known = keyed.last_holder(texts[0]) or ErasedPerson(_new_pseudonym(self.pseudonyms), (), False)
        person = ErasedPerson(
            known.pseudonym,
            tuple(dict.fromkeys((*known.spellings, *keyed._spellings(texts)))),
            known.covers_new_files or covers_new_files,
        )
        return replace(
            keyed,
            people=(*(other for other in self.people if other != known), person),
            spared=tuple(dict.fromkeys((*self.spared, *keyed._spellings(spared)))),
        )

    def with_active(self, logins: Iterable[str], spared: Iterable[str], month: str) -> "Erasures":
        """These logins, and those that are active already, have their pseudonyms before this month."""
        keyed = replace(self, key=self.key or secrets.token_hex(32))
        people = {person.pseudonym: person for person in self.people}
        for login in logins:
            known = keyed.last_holder(login) or ErasedPerson(
                _new_pseudonym(people), tuple(keyed._spellings([login])), covers_new_files=False
            )
            if not known.covers_new_files:
                people[known.pseudonym] = replace(known, in_use_since=known.in_use_since or month)
        moved = (
            replace(own, in_use_since=max(own.in_use_since or "", month)) if own.is_active else own
            for own in people.values()
        )
        kept = tuple(dict.fromkeys((*self.spared, *keyed._spellings(spared))))
        return replace(keyed, people=tuple(moved), spared=kept) if people else self

    def with_login_in_use(self, login: str, month: str) -> "Erasures":
        known = self.person(login)
        return self.of(replace(p, in_use_since=month) if p == known else p for p in self.people)

    def of(self, people: Iterable[ErasedPerson]) -> "Erasures":
        return replace(self, people=tuple(people))

    def only(self, logins: Iterable[str]) -> "Erasures":
        return self.of(filter(None, map(self.person, logins)))

    def active(self) -> "Erasures":
        return self.of(person for person in self.people if person.is_active)

    def without_active(self) -> "Erasures":
        """For text of today. A pseudonym in it would show whose that is."""
        return self.of(person for person in self.people if not person.is_active)

    def as_of(self, month: str = "9999-99") -> "Erasures":
        """Without the logins that were in use again by that month."""
        return self.of(p for p in self.people if p.in_use_since is None or month < p.in_use_since)

    def for_new_files(self) -> "Erasures":
        return self.of(person for person in self.as_of().people if person.covers_new_files)

    @cached_property
    def pseudonyms(self) -> frozenset[str]:
        return frozenset(person.pseudonym for person in self.people)

    @cached_property
    def _by_login(self) -> dict[str, list[ErasedPerson]]:
        found: dict[str, list[ErasedPerson]] = {}
        for person in self.people:
            found.setdefault(person.spellings[0].hash, []).append(person)
        return found

    def holders(self, login: str) -> list[ErasedPerson]:
        return self._by_login.get(self._hash(login.encode()), []) if self.people else []

    def person(self, login: str) -> ErasedPerson | None:
        return next((person for person in self.holders(login) if not person.in_use_since), None)

    def last_holder(self, login: str) -> ErasedPerson | None:
        """Unless the login has been given to someone who has no pseudonym yet."""
        return self.person(login) or next((own for own in self.holders(login) if own.is_active), None)

    def recorded_as(self, name: str) -> list[str]:
        """What the records call the people whom one of the centre's own files calls by this name."""
        return [*(p.pseudonym for p in self.holders(name)), *([] if self.person(name) else [name])]

    @cached_property
    def _by_word(self) -> dict[str, list[tuple[Spelling, str | None]]]:
        found: dict[str, list[tuple[Spelling, str | None]]] = {}
        # Of two people who had one login, the earlier comes last and wins. `as_of` chooses between them.
        people = [(own, person.pseudonym) for person in reversed(self.people) for own in person.spellings]
        for spelling, pseudonym in [*((own, None) for own in self.spared), *people]:
            found.setdefault(spelling.word_hash, []).append((spelling, pseudonym))
        return found

    @cached_property
    def _word_lengths(self) -> set[int]:
        return {spelling.word_length for found in self._by_word.values() for spelling, _ in found}

    def found_in(self, data: bytes) -> dict[bytes, bytes]:
        """What takes the place of each erased name that may be in this UTF-8. A spared name stays itself."""
        found: dict[bytes, bytes] = {}
        if not self.people:
            return found
        words = set(data.translate(_ONLY_WORDS).split())
        # In JSON, the letter of an escaped line end runs into the word after it.
        words.update(_AFTER_ESCAPE.findall(data))
        for word in words:
            if len(word) in self._word_lengths:
                for spelling, pseudonym in self._by_word.get(self._hash(word), ()):
                    starts = (at.start() - spelling.word_offset for at in re.finditer(re.escape(word), data))
                    for text in {data[start : start + spelling.length] for start in starts}:
                        if self._hash(text) == spelling.hash:
                            found[text] = pseudonym.encode() if pseudonym else text
        return found

    def renamed(self, text: str, is_path: bool = False) -> str:
        found = self.found_in(text.encode(errors="surrogateescape"))
        if not found:
            return text
        whole = Renaming(found)
        if not is_path:
            return whole.of(text)
        renamings, pieces = (Renaming(found, in_paths=True), whole), _COLUMN_FOLDER.split(text)
        return "".join(renamings[at % 2].of(piece) for at, piece in enumerate(pieces))


def _new_pseudonym(taken: Container[str]) -> str:
    while True:
        pseudonym = _PREFIX + "".join(secrets.choice(_ALPHABET) for _ in range(4))
        if pseudonym not in taken:
            return pseudonym


def erasures_file(site: Site) -> Path:
    return archive_folder(site) / "erasures.json"


def load_erasures(site: Site) -> Erasures:
    """Empty for those who may not read the archive. They build no table."""
    try:
        content = read_json(erasures_file(site))
    except PermissionError:
        content = {}
    except DamagedFile:
        raise CorehoursError(
            f"{erasures_file(site)} is damaged; restore it from a backup. Without it, the names of erased "
            "people would come back with new files"
        ) from None
    people = (
        ErasedPerson(**{**entry, "spellings": tuple(Spelling(*own) for own in entry["spellings"])})
        for entry in content.get("people", ())
    )
    spared = tuple(Spelling(*own) for own in content.get("spared", ()))
    return Erasures(content.get("key", ""), tuple(people), spared, content.get("unfinished"))


def save_erasures(site: Site, erasures: Erasures) -> None:
    write_json(erasures_file(site), asdict(erasures), mode=0o600)


NOBODY = Erasures()
