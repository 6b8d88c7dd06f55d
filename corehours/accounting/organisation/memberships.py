"""From the organisation's CSV to memberships."""

from datetime import date
from pathlib import Path
from typing import NamedTuple

from corehours.core.errors import InputError
from corehours.readers.tables.days import DayReader
from corehours.readers.tables.sheet import in_order, read_sheet

_TITLES = {
    "account": ("account", "account_name", "project"),
    "user": ("user", "user_name", "username", "login"),
    "name": ("name", "member", "child", "account_or_user", "user_or_account", "account_user", "unit"),
    "kind": ("kind", "type"),
    "parent": ("parent", "parent_name", "parent_unit", "parent_account"),
    "from": ("from", "valid_from", "from_date", "start", "start_date", "since"),
    "to": ("to", "valid_to", "to_date", "end", "end_date", "until"),
}
_NO_PARENT = ("", "-", "#N/A", "N/A", "NULL")


class Membership(NamedTuple):
    """With both an account and a user, it is about that user's work under that account."""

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
    no_header = "no header was found; begin the file with the line: account,user,parent,from,to"
    used = [title for titles in _TITLES.values() for title in titles]
    sheet = read_sheet(path, _is_header, no_header, used)
    columns = _columns(sheet.columns)
    rows = [
        (line, {name: cells[column] for name, column in columns.items() if column in cells})
        for line, cells in sheet.rows
    ]
    days = DayReader(row.get(column, "") for _, row in rows for column in ("from", "to"))
    memberships, problems = [], list(sheet.problems)
    for line, row in rows:
        try:
            memberships.append(_membership(row, line, days))
        except ValueError as error:
            problems.append(InputError(str(error), line))
    return memberships, in_order(problems)


def _columns(header: list[str]) -> dict[str, str]:
    found = {name: [title for title in titles if title in header] for name, titles in _TITLES.items()}
    return {name: titles[0] for name, titles in found.items() if titles}


def _is_header(header: list[str]) -> bool:
    found = _columns(header).keys()
    return "parent" in found and bool(found & {"account", "user", "name"})


def _membership(row: dict[str, str], line: int, days: DayReader) -> Membership:
    if any("\n" in cell for cell in row.values()):
        raise ValueError("a quote is opened and not closed on this line")
    if "parent" not in row:
        raise ValueError("the row ends before the column parent")
    account, user, is_either = row.get("account") or None, row.get("user") or None, False
    if not (account or user):
        if not (name := row.get("name")):
            raise ValueError("the row names no account or user")
        kind = row.get("kind", "").lower()
        account, user, is_either = (None, name, False) if kind == "user" else (name, None, not kind)
    parent = row["parent"]
    start, end = days.span(row.get("from", ""), row.get("to", ""))
    return Membership(account, user, None if parent in _NO_PARENT else parent, start, end, line, is_either)
