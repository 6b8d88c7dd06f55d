"""The centre's file of awards, top-ups and transfers."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal

from corehours.accounting.billing.money import shown, typed_amount, typed_percent
from corehours.accounting.billing.typed_rows import TypedRows
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.errors import InputError
from corehours.core.settings.mail import mail_address
from corehours.core.settings.site import Settings
from corehours.readers.tables.reader import Row, read_table
from corehours.schemas import contract

_ACTIONS = {"": "award", "award": "award", "topup": "top_up", "transfer": "transfer"}
# The keys are units as people write them, without spaces, hyphens and a final s.
_UNITS = {
    **dict.fromkeys(("", "amount", "money"), "amount"),
    **dict.fromkeys(("corehour", "cpuhour"), "core_hours"),
    "gpuhour": "gpu_hours",
    "billinghour": "billing_hours",
    **dict.fromkeys(("licensehour", "licencehour"), "license_hours"),
}
# The account, the measure and the cluster. Awards with the same key share one balance.
AwardKey = tuple[str, str, str | None]


@dataclass(frozen=True)
class Award:
    action: str
    account: str
    measure: str
    amount: Decimal
    first: date
    last: date | None
    cluster: str | None = None
    to_account: str | None = None
    carry_percent: Decimal = Decimal(0)
    contacts: tuple[str, ...] = ()
    fund_code: str | None = None
    note: str | None = None
    line: int | None = None

    @property
    def key(self) -> AwardKey:
        return self.account, self.measure, self.cluster


def load_awards(settings: Settings, accounts: Spellings | None = None) -> TypedRows[Award]:
    """Rows with a mistake are left out and listed in `problems`. With `accounts`, names are respelt."""
    if (path := settings.billing.awards) is None:
        return TypedRows()
    try:
        table = read_table(path, contract("awards_csv"), currency=settings.billing.currency)
    except InputError as error:
        return TypedRows(problems=[error.in_file(str(path))])
    doubts = list(table.warnings)
    rows, problems = table.converted(lambda row: _award(row, settings, doubts))
    rows, unusable = _with_an_award(_respelt(rows, accounts))
    problems = sorted([*problems, *unusable], key=lambda problem: problem.line or 0)
    return TypedRows(
        rows,
        [problem.in_file(str(path)) for problem in problems],
        [str(doubt.in_file(str(path))) for doubt in (*doubts, *_repeats(rows))],
    )


def _word(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.casefold())


def _award(row: Row, settings: Settings, doubts: list[InputError]) -> Award:
    cells, values, currency = row.texts, row.values, settings.billing.currency
    if (action := _ACTIONS.get(_word(cells["action"]))) is None:
        raise ValueError(f"action is {cells['action']!r}; write award, top_up or transfer")
    unit = _word(cells["unit"]).removesuffix("s")
    if (measure := "amount" if unit == _word(currency).removesuffix("s") else _UNITS.get(unit)) is None:
        choices = f"core_hours, gpu_hours, billing_hours, license_hours or {currency}"
        raise ValueError(f"unit is {cells['unit']!r}; write {choices}")
    first, last = values["from"].first, values["to"] and values["to"].end - timedelta(days=1)
    if action == "award" and not last:
        raise ValueError("an award needs its last day in `to`")
    if last and last < first:
        raise ValueError(f"to ({last}) is before from ({first}); correct one of the dates")
    if (action == "transfer") != bool(cells["to_account"]):
        raise ValueError("to_account must be filled for a transfer, and empty for any other action")
    if cells["to_account"].casefold() == cells["account"].casefold():
        raise ValueError("to_account is the same as account; a transfer goes to another account")
    cluster = settings.present_names.get(cells["cluster"], cells["cluster"]) or None
    if cluster and cluster not in settings.clusters:
        raise ValueError(f"cluster is {cells['cluster']!r}; write one of {', '.join(settings.clusters)}")
    return Award(
        action,
        cells["account"],
        measure,
        _amount(cells["amount"], values["amount"]),
        first,
        last,
        cluster,
        cells["to_account"] or None,
        _carry_percent(cells["carry_over"]),
        _contacts(row, doubts),
        cells["fund_code"] or None,
        " ".join(cells["note"].split()) or None,
        row.line,
    )


def _amount(text: str, value: float) -> Decimal:
    # A spreadsheet's formula, such as a third of an award, has more places than its cell shows.
    is_worked_out = re.search(r"[.,]\d{4}", text)
    return typed_amount(text, round(value, 2) if is_worked_out else value, "how much is given")


def _carry_percent(text: str) -> Decimal:
    if text.lower() in ("", "no", "n", "false", "0", "-"):
        return Decimal(0)
    if text.lower() in ("yes", "y", "true", "1"):
        return Decimal(100)
    # A workbook holds 25% as 0.25.
    if text.endswith("%") or re.fullmatch(r"0?[.,]\d+", text):
        percent = typed_percent(text, "carry_over")
        return percent if text.endswith("%") else percent * 100
    raise ValueError(f"carry_over is {text!r}; write yes, no or a percentage such as 25%")


def _contacts(row: Row, doubts: list[InputError]) -> tuple[str, ...]:
    """A mistyped address costs its mail, but not the award."""
    contacts = []
    # The name before an address in angle brackets may hold a comma, as in Doe, Jane <jane@example.org>.
    bare = re.sub(r"(?:^|(?<=[,;\n>]))[^<>@;\n]*<([^<>]*)>", r" \1 ", row.texts["contact"])
    parts = filter(None, map(str.strip, re.split(r"[,;\n]", bare)))
    for text in (word for part in parts for word in _addresses_in(part)):
        try:
            contacts.append(mail_address(text))
        except ValueError as error:
            doubts.append(InputError(f"the contact {error}", row.line))
    return tuple(contacts)


def _addresses_in(text: str) -> list[str]:
    """Spaces separate only whole addresses, or `jane doe@example.org` would be mail for someone else."""
    return text.split() if all("@" in word for word in text.split()) else [text]


def _respelt(rows: list[Award], accounts: Spellings | None) -> list[Award]:
    if accounts is None:
        return rows
    first_spellings: dict[str, str] = {}

    def name(typed: str, cluster: str | None) -> str:
        if accounts.of(typed):
            return accounts.one(typed, cluster)
        return first_spellings.setdefault(typed.casefold(), typed)

    return [
        replace(
            row,
            account=name(row.account, row.cluster),
            to_account=row.to_account and name(row.to_account, row.cluster),
        )
        for row in rows
    ]


def _with_an_award(rows: list[Award]) -> tuple[list[Award], list[InputError]]:
    """A top-up or a transfer needs an award that is in force, or what an earlier transfer has brought.

    A transfer cannot exceed all that its giver has had, for an overdraft is written off in the end.
    """
    periods: dict[AwardKey, list[tuple[date, date]]] = {}
    kept, problems = [], []
    changes: dict[AwardKey, dict[Award, Decimal]] = defaultdict(dict)
    for row in rows:
        changes[row.key][row] = Decimal(0) if row.to_account else row.amount
        if row.to_account:
            changes[row.to_account, row.measure, row.cluster][row] = row.amount
    for row in sorted(rows, key=lambda row: (row.first, row.action != "award", row.line)):
        own = periods.setdefault(row.key, [])
        if row.action == "award":
            own.append((row.first, row.last or row.first))
        elif not (ends := [last for first, last in own if first <= row.first <= last]):
            cause = (
                f"{row.account} has no award in force on {row.first} with this row's unit and cluster; "
                "check the date, or add the award"
            )
            problems.append(InputError(cause, row.line))
            continue
        elif row.action == "top_up" and row.last:
            own.append((row.first, row.last))
        elif row.to_account:
            had = sum(
                (change for one, change in changes[row.key].items() if one.first <= row.first), Decimal(0)
            )
            if row.amount > had:
                cause = (
                    f"{row.account} cannot give {shown(row.amount)}, as it has been given only "
                    f"{shown(had)}; correct the amount or the date"
                )
                problems.append(InputError(cause, row.line))
                del changes[row.to_account, row.measure, row.cluster][row]
                continue
            changes[row.key][row] = -row.amount
            theirs = periods.setdefault((row.to_account, row.measure, row.cluster), [])
            if row.last or not any(first <= row.first <= last for first, last in theirs):
                row = replace(row, last=row.last or max(ends))
                theirs.append((row.first, row.last or row.first))
        kept.append(row)
    return kept, problems


def _repeats(rows: list[Award]) -> list[InputError]:
    lines: dict[Award, int | None] = {}
    return [
        InputError(
            f"this row repeats line {earlier}, and both count; delete one, or give each its own note if "
            "both are meant",
            row.line,
        )
        for row in rows
        if (earlier := lines.setdefault(replace(row, line=None), row.line)) != row.line
    ]
