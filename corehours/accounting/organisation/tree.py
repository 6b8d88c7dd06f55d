"""Where each account and user stands in the organisation on any day."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from itertools import product
from pathlib import Path

from corehours.accounting.organisation.memberships import Membership, as_recorded, read_memberships
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.organisation.xdmod import read_xdmod_files
from corehours.core.errors import InputError
from corehours.core.settings.organisation import XdmodFiles
from corehours.store.catalogue import Part
from corehours.store.erasures import NOBODY, Erasures

UNMAPPED = "(unmapped)"
# An account, a user, or both.
Member = tuple[str | None, str | None]
# The first day, the day after the last, and the names from the top down to the member itself.
Placement = tuple[date, date, tuple[str, ...]]


class Organisation:
    """Rows with a mistake are left out and listed in `problems`; what they would place is unmapped."""

    def __init__(self, memberships: Iterable[Membership] = (), problems: Iterable[InputError] = ()) -> None:
        self.problems = list(problems)
        self.warnings: list[str] = []
        rows = list(memberships)
        parents = {row.parent for row in rows if row.parent}
        listed: dict[Member, list[Membership]] = defaultdict(list)
        for row in rows:
            listed[row.account, row.user].append(row)
            if row.is_either and row.account not in parents:
                listed[None, row.account].append(row)
        self._rows = {member: self._without_overlaps(found) for member, found in listed.items()}
        for name in sorted(parents):
            # A unit may be listed in the user column. A unit that has no row of its own is at the top.
            as_user = [row for row in self._rows.get((None, name), ()) if row.parent != name]
            top = Membership(name, None, None, date.min, date.max, 0)
            self._rows.setdefault((name, None), as_user or [top])
        self._reject_misspelt_parents(rows, listed)
        self.placements = {member: list(self._place(member, date.min, date.max, ())) for member in self._rows}
        distinct = {(problem.line or 0, problem.cause): problem for problem in self.problems}
        self.problems = [distinct[key] for key in sorted(distinct)]
        self.doubts = list(self._similar_parents(rows, listed))

    def ancestors(self, account: str | None, user: str | None, day: date) -> tuple[str, ...]:
        """The names from the top down to the member that this work counts for, or just UNMAPPED.

        A row for both the account and the user goes first, then the account's, then the user's.
        """
        for member in ((account, user), (account, None), (None, user)):
            for start, end, names in self.placements.get(member, ()):
                if start <= day < end:
                    return names
        return (UNMAPPED,)

    def _reject_misspelt_parents(
        self, rows: list[Membership], listed: Mapping[Member, list[Membership]]
    ) -> None:
        """A misspelt parent would otherwise pass for a new unit at the top."""
        known = {_folded(account): account for account, user in listed if account and not user}
        for row in rows:
            if row.parent and (row.parent, None) not in listed and (None, row.parent) not in listed:
                meant = known.get(_folded(row.parent))
                # It is no misspelling if the account physics itself stands under the unit Physics.
                if meant and all(own.parent != row.parent for own in listed[meant, None]):
                    hint = f"is {meant!r} meant? If not, give it a row with an empty parent"
                    self._note(row, f"is under {row.parent!r}, which has no row; {hint}")
                    self._rows[row.parent, None] = []

    def _similar_parents(
        self, rows: list[Membership], listed: Mapping[Member, list[Membership]]
    ) -> Iterator[InputError]:
        """Two units may really differ by one letter, so these rows count, and are only pointed out."""
        children = defaultdict(list)
        for row in rows:
            if row.parent and self._rows[row.parent, None]:
                children[row.parent].append(row)
        with_row = {account for account, user in listed if account and not user}
        with_row |= {name for name in children if (None, name) in listed}
        # The likelier spelling comes first.
        names = [
            *sorted(with_row),
            *sorted(
                children.keys() - with_row, key=lambda name: (-len(children[name]), children[name][0].line)
            ),
        ]
        earlier = defaultdict[str, list[str]](list)
        for name in names:
            keys = _typing_variants(name)
            similar = (other for key in keys for other in earlier[key] if not self._is_under(other, name))
            if name not in with_row and (meant := next(similar, None)):
                row = children[name][0]
                yield InputError(
                    f"{row.user or row.account!r} is under {name!r}, which has no row and became a new unit "
                    f"at the top; is {meant!r} meant? If both names are right, give each a row of its own, "
                    "with an empty parent for a unit at the top",
                    row.line,
                )
            for key in keys:
                earlier[key].append(name)

    def _is_under(self, account: str, unit: str) -> bool:
        return any(unit in names for *_, names in self.placements.get((account, None), ()))

    def _without_overlaps(self, rows: list[Membership]) -> list[Membership]:
        kept: list[Membership] = []
        for row in sorted(rows, key=lambda row: (row.start, row.end, row.parent or "")):
            last = kept[-1] if kept else None
            if last is None or last.end <= row.start:
                kept.append(row)
            elif last.parent == row.parent:
                kept[-1] = last._replace(end=max(last.end, row.end))
            elif last.start < row.start and last.end in (date.max, row.start + timedelta(days=1)):
                # A move: the earlier row was left open, or ends on the day that the next begins.
                kept[-1:] = [last._replace(end=row.start), row]
            else:
                self._note(
                    row,
                    f"is under {last.parent!r} on some of the same days, by line {last.line}; correct the "
                    "dates",
                )
        return kept

    def _place(
        self, member: Member, start: date, end: date, below: tuple[Member, ...]
    ) -> Iterator[Placement]:
        name = member[1] or member[0] or ""
        for row in self._rows[member]:
            first, last = max(start, row.start), min(end, row.end)
            parent = (row.parent, None)
            if first >= last:
                continue
            if row.parent is None or parent == member:
                yield first, last, (name,)
            elif parent in below:
                self._note(
                    row,
                    f"is under {row.parent!r}, which is itself under {name!r}; correct one of the two "
                    "parents",
                )
                yield first, last, (UNMAPPED, name)
            else:
                for since, until, names in self._place(parent, first, last, (*below, member)):
                    if first < since:
                        yield first, since, (UNMAPPED, row.parent, name)
                    yield since, until, (*names, name)
                    first = until
                if first < last:
                    yield first, last, (UNMAPPED, row.parent, name)

    def _note(self, row: Membership, cause: str) -> None:
        self.problems.append(InputError(f"{row.user or row.account!r} {cause}", row.line))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _typing_variants(name: str) -> list[str]:
    """Two names share one of these if a letter was added, dropped, changed or moved, or a separator differs.

    Digits and short words are left whole, because `lab 1` and `lab 2`, or `lab A` and `lab B`, are no slips.
    """
    text = _folded(name)
    places = [place for word in re.finditer(r"[^\W\d_]{4,}", text) for place in range(*word.span())]
    variants = [text, *(text[:place] + text[place + 1 :] for place in places)]
    return [re.sub(r"[\s_-]", "", variant) for variant in variants]


def load_organisation(
    path: Path | XdmodFiles | None, usage: Sequence[Part] = (), erasures: Erasures = NOBODY
) -> Organisation:
    """`path` is the setting `organisation`. With no file, or one that cannot be read, all is unmapped.

    `usage` is the files of usage_daily, which show how the records spell accounts and users.
    """
    if path is None:
        return Organisation()
    try:
        rows, problems, warnings = (
            read_memberships(path) if isinstance(path, Path) else read_xdmod_files(path)
        )
    except InputError as error:
        rows, problems, warnings = [], [error], []
    erased = erasures.without_active()
    # The records have a pseudonym where the file still has an erased name.
    rows = [
        row._replace(
            account=account or None, user=user or None, parent=row.parent and erased.renamed(row.parent)
        )
        for row in rows
        for account, user in product(
            erasures.recorded_as(row.account or ""), erasures.recorded_as(row.user or "")
        )
    ]
    organisation = Organisation(as_recorded(rows, Spellings(usage), Spellings(usage, "user_name")), problems)
    file = str(path) if isinstance(path, Path) else f"{path.hierarchy} or {path.groups.name}"
    organisation.problems = [problem.in_file(problem.file or file) for problem in organisation.problems]
    organisation.warnings = [
        str(warning.in_file(warning.file or file)) for warning in (*warnings, *organisation.doubts)
    ]
    return organisation
