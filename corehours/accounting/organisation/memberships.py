"""Reads the organisation's CSV as memberships."""

from datetime import date
from pathlib import Path
from typing import NamedTuple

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


def read_memberships(path: Path) -> tuple[list[Membership], list[InputError]]:
    """The rows that are good, and what is wrong with the others."""
    return read_table(path, contract("organisation_csv")).converted(_membership)


def _membership(row: Row) -> Membership:
    values, texts = row.values, row.texts
    if any("\n" in text for text in texts.values()):
        raise ValueError("a quote is opened and not closed on this line")
    account, user, is_either = values["account"], values["user"], False
    if not (account or user):
        if not values["name"]:
            raise ValueError("the row names no account or user")
        if texts["kind"].lower() == "user":
            user = values["name"]
        else:
            account, is_either = values["name"], not texts["kind"]
    start = values["from"].first if values["from"] else date.min
    end = values["to"].end if values["to"] else date.max
    if start >= end:
        raise ValueError(f"from ({texts['from']}) is after to ({texts['to']})")
    parent = None if texts["parent"] in NULL_MARKS else texts["parent"]
    return Membership(account, user, parent, start, end, row.line, is_either)
