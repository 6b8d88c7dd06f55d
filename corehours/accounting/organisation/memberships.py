"""Reads the organisation's CSV as memberships."""

from collections.abc import Iterator
from datetime import date
from itertools import product
from pathlib import Path
from typing import NamedTuple

from corehours.accounting.organisation.spellings import Spellings
from corehours.core.errors import InputError
from corehours.readers.tables.reader import Row, read_table
from corehours.readers.tables.values import NULL_MARKS
from corehours.schemas import contract


class Membership(NamedTuple):
    """One row of the file. With both an account and a user, it covers that user's work in that account."""

    account: str | None
    user: str | None
    parent: str | None
    start: date
    end: date
    line: int
    # The file does not say whether the name, which is in `account`, is an account's or a user's.
    is_either: bool = False


def read_memberships(path: Path) -> tuple[list[Membership], list[InputError], list[InputError]]:
    """The rows that are good, what is wrong with the others, and warnings of what was not read."""
    table = read_table(path, contract("organisation_csv"))
    return *table.converted(_membership), table.warnings


def as_recorded(rows: list[Membership], accounts: Spellings, users: Spellings) -> Iterator[Membership]:
    """Spells accounts and users as the records do. A unit keeps its name, and its account goes beneath it."""
    units = {row.parent for row in rows if row.parent}
    for row in rows:
        names: list[str | None] = []
        people: list[str | None] = []
        if row.account and (row.user or row.account not in units):
            names += dict.fromkeys(
                accounts.of(row.account) + (users.of(row.account) if row.is_either else [])
            )
        if row.user and row.user not in units:
            people += users.of(row.user)
        for account, user in product(names or [row.account], people or [row.user]):
            yield row._replace(account=account, user=user)
    listed = {row.account for row in rows if row.account and not row.user} | units
    listed |= {name for other in listed - units for name in accounts.of(other)}
    for unit in sorted(units):
        for account in accounts.of(unit):
            if account not in listed:
                listed.add(account)
                yield Membership(account, None, unit, date.min, date.max, 0)


def _membership(row: Row) -> Membership:
    values, texts = row.values, row.texts
    if any("\n" in text for text in texts.values()):
        raise ValueError("a quote is opened and not closed on this line; close or remove it")
    account, user, is_either = values["account"], values["user"], False
    if not (account or user):
        if not values["name"]:
            raise ValueError("the row names no account or user; fill in one of them")
        if texts["kind"].lower() == "user":
            user = values["name"]
        else:
            account, is_either = values["name"], not texts["kind"]
    start, end = row.days()
    parent = None if texts["parent"] in NULL_MARKS else texts["parent"]
    return Membership(account, user, parent, start, end, row.line, is_either)
