"""Joins a user to the pseudonym that retention gave their old records.

Fair share and charges need both to come out as before. No table says which belong together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.organisation.aliases import load_aliases
from corehours.accounting.organisation.spellings import names_in_file
from corehours.core.columns import Column, by_distinct
from corehours.core.notations.share_paths import ROOT, child_path
from corehours.core.settings.site import Settings
from corehours.store.catalogue import Catalogue, Part
from corehours.store.erasures import Erasures
from corehours.store.parquet import read_parts

_NEVER = "9000-01"
_NAMING = ("user_name", "group_name", "group", "name")


class RenamedUser(NamedTuple):
    login: str
    pseudonym: str
    # The first month in which they have their name.
    since: str


@dataclass(frozen=True)
class RetentionPseudonyms:
    users: tuple[RenamedUser, ...] = ()
    # Their runs that began before that month but keep the name, since the job went on into it.
    named_runs: frozenset[str] = frozenset()

    def logins(self) -> dict[str, str]:
        """By pseudonym."""
        return {user.pseudonym: user.login for user in self.users}

    def hidden_in(self, month: str) -> dict[str, str]:
        """By login, the pseudonyms of those who have no name in this month."""
        return {user.login: user.pseudonym for user in self.users if month < user.since}

    def names_in(self, month: str) -> dict[str, str]:
        """What must be renamed so that each of them has one name throughout this month."""
        shown = {user.pseudonym: user.login for user in self.users if month >= user.since}
        return shown | self.hidden_in(month)


NO_PSEUDONYMS = RetentionPseudonyms()


def load_pseudonyms(settings: Settings, erasures: Erasures, runs: Sequence[Part]) -> RetentionPseudonyms:
    """The record of erasures has no names, so those of the runs and the aliases are tried."""
    if not (active := erasures.active()).people:
        return NO_PSEUDONYMS
    names = {name for part in runs for name in names_in_file(part, "user_name")}
    names |= {name for row in load_aliases(settings).rows for name in (row.old, row.new)}
    users = [
        RenamedUser(name, person.pseudonym, person.in_use_since or "")
        for name in sorted(names)
        for person in active.holders(name)
    ]
    named_runs, last = set[str](), max((user.since for user in users), default="")
    logins = {user.login for user in users}
    for part in runs:
        if (part.month or last) < last and not logins.isdisjoint(names_in_file(part, "user_name")):
            rows = read_parts("job_runs", [part], ["run_id", "user_name"])
            named_runs.update(
                rows["run_id"].filter(pc.is_in(rows["user_name"], pa.array(logins))).to_pylist()
            )
    return RetentionPseudonyms(tuple(users), frozenset(named_runs))


def share_pseudonyms(settings: Settings, erasures: Erasures, tables: Catalogue) -> RetentionPseudonyms:
    """Also those who have left. A newer share tree may still list them, and their usage may still count."""
    runs = tables.parts("job_runs")
    users = load_pseudonyms(settings, erasures, runs).users
    left = erasures.of(person for person in erasures.as_of().people if not person.covers_new_files)
    if left.people:
        listed = {name for part in tables.parts("share_trees") for name in names_in_file(part, "name")}
        listed -= {name for part in runs for name in names_in_file(part, "user_name")}
        users += tuple(
            RenamedUser(name, own.pseudonym, _NEVER) for name in sorted(listed) for own in left.holders(name)
        )
    return RetentionPseudonyms(users)


def renamed(column: Column, names: Mapping[str, str]) -> Column:
    return by_distinct(column, lambda name: names.get(name, name), pa.string()) if names else column


def with_names(rows: pa.Table, names: Mapping[str, str]) -> pa.Table:
    """Renames users in runs, balances, share trees and the scheduler's reports."""
    if not names:
        return rows
    for at, column in enumerate(rows.column_names):
        if column == "path":
            in_paths = {child_path(ROOT, old)[1:]: child_path(ROOT, new)[1:] for old, new in names.items()}
            values = by_distinct(rows[column], partial(_renamed_path, in_paths), pa.string())
        elif column in _NAMING:
            values = by_distinct(rows[column], partial(_renamed_node, names), pa.string())
        else:
            continue
        rows = rows.set_column(at, column, values)
    return rows


def _renamed_path(names: Mapping[str, str], path: str) -> str:
    return "/".join(_renamed_node(names, node) for node in path.split("/"))


def _renamed_node(names: Mapping[str, str], node: str) -> str:
    """Slurm has user@partition, and PBS has group:user."""
    user, at, partition = node.rpartition("@")
    if node not in names and user in names:
        return names[user] + at + partition
    return names.get(node) or ":".join(names.get(word, word) for word in node.split(":"))
