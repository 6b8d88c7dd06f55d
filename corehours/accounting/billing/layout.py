"""Lays out a statement as titled tables, which `pages` then renders as text, HTML or Excel.

A closed statement must never change, so a new layout must keep this one for months that are already closed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.billing.invoices import PeriodCharges, by_fund, stated_funds
from corehours.accounting.billing.letterhead import unit_of
from corehours.accounting.billing.lines import UNKNOWN_AMOUNTS, Line
from corehours.accounting.billing.money import RULE, shown_totals, totals
from corehours.accounting.billing.monthly_charges import Statement, account_of
from corehours.core.months import describe_months, first_day

NUMBERS = ("Quantity", "Rate", "Amount")
ROUNDING = "Rounding of the lines to two places"
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_KINDS = {"idle_reservation": "Idle reserved time", "refund": "Refund", "move": "Move", "credit": "Credit"}
_SECTIONS = ("Usage", "Idle reserved time", "Adjustments", "Corrections to closed months", "Not charged")


@dataclass(frozen=True)
class StatementTable:
    title: str
    columns: Sequence[str]
    # Cells are text, Decimal or None.
    rows: Sequence[Sequence[Any]]
    # The rows below the body, such as its sum.
    footer: Sequence[Sequence[Any]] = ()


@dataclass(frozen=True)
class StatementPage:
    issuer: str | None
    title: str
    facts: list[tuple[str, str]]
    total: str
    tables: list[StatementTable]
    notes: list[str]


def lay_out(statement: Statement, with_jobs: bool = False) -> StatementPage:
    charges, head = statement.charges, statement.charges.letterhead
    months = [month.month for month in charges.months]
    status = f"Final, closed on {head['closed_on']}" if charges.is_closed else "Provisional: not closed"
    if isinstance(charges, PeriodCharges):
        label, period = "Months", charges.month
        if not charges.is_closed:
            status += f" in {describe_months(one.month for one in charges.months if not one.is_closed)}"
    else:
        day = first_day(charges.month)
        label, period = "Month", f"{_MONTHS[day.month - 1]} {day.year}"
    facts = [(label, f"{describe_months(months)}, in the time zone {head['zone']}"), ("Status", status)]
    if places := _places(statement):
        facts.insert(0, ("Part of", "; ".join(places)))
    tables = [_by_user(statement) if statement.scope == "account" else _roll_up(statement)]
    if isinstance(charges, PeriodCharges):
        by_month = ((month, [line for line in statement.lines if line["month"] == month]) for month in months)
        tables.append(_sums(statement, "By month", "Month", by_month))
    tables.append(_funds(statement))
    if statement.scope != "site" or with_jobs:
        tables += _line_tables(statement)
    elif head.get("layout", 1) > 1:
        tables.append(_unknown_usage(statement))
    tables.append(_rates(statement))
    if with_jobs:
        tables.append(_jobs(statement))
    notes = (
        [RULE]
        if statement.lines
        else [f"There is nothing to charge in {'this month' if label == 'Month' else 'these months'}."]
    )
    if any(line["is_correction"] for line in statement.lines):
        notes.append("A correction is a closed month's line as it is now known, less what was billed for it.")
    title = f"{statement.name}: statement for {period}"
    return StatementPage(
        head["issuer"], title, facts, shown_totals(statement.totals), [t for t in tables if t.rows], notes
    )


def _places(statement: Statement) -> list[str]:
    paths = (statement.charges.units_of(line) for line in statement.lines if statement.scope != "site")
    above = (path[: path.index(statement.name)] if statement.name in path else path for path in paths)
    return sorted({" / ".join(path) for path in above if path})


def _table(
    statement: Statement, title: str, columns: list[str], rows: list[list[Any]], footer: list[list[Any]]
) -> StatementTable:
    """Builds a table without the columns that are empty or that repeat what the heading says."""
    left_out = {"Account"} if statement.scope == "account" else set()
    if len(statement.totals) == 1:
        left_out.add("Currency")
    kept = [
        index
        for index, name in enumerate(columns)
        if name not in left_out and (name == "Amount" or any(row[index] is not None for row in rows))
    ]
    if footer and kept:
        footer = [[row[0] if index == kept[0] else row[index] for index in range(len(row))] for row in footer]
    rows, footer = ([[row[index] for index in kept] for row in part] for part in (rows, footer))
    return StatementTable(title, [columns[index] for index in kept], rows, footer)


def _footer(label: str, columns: Sequence[str], sums: dict[str, Decimal]) -> list[list[Any]]:
    cells = ({columns[0]: label, "Amount": amount, "Currency": currency} for currency, amount in sums.items())
    return [[row.get(name) for name in columns] for row in cells]


def _sums(
    statement: Statement, title: str, column: str, groups: Iterable[tuple[str, list[Line]]]
) -> StatementTable:
    columns = [column, "Amount", "Currency"]
    rows = [[name, amount, currency] for name, lines in groups for currency, amount in totals(lines).items()]
    return _table(statement, title, columns, rows, _footer("Total", columns, statement.totals))


def _by_user(statement: Statement) -> StatementTable:
    users = defaultdict(list)
    heads = (month.letterhead for month in statement.charges.months)
    names = {user: f"{name} ({user})" for head in heads for user, name in head.get("names", {}).items()}
    for line in statement.lines:
        users[names.get(line["user_name"]) or line["user_name"] or "(no user)"].append(line)
    return _sums(statement, "By user", "User", sorted(users.items()))


def _funds(statement: Statement) -> StatementTable:
    columns = ["Account", "Fund", "Amount", "Currency"]
    parts = by_fund(statement.lines, stated_funds(statement.charges))
    # A unit may have only some of an account's users, and a part of an account is not split.
    if statement.scope == "unit" or not any(part.fund_code for part in parts):
        return StatementTable("By fund", columns, [])
    rows = [
        [part.account, part.fund_code or "(none)", amount, part.currency] for part, amount in parts.items()
    ]
    return _table(statement, "By fund", columns, rows, _footer("Total", columns, statement.totals))


def _roll_up(statement: Statement) -> StatementTable:
    """Adds up the lines along the organisation. A unit's row is the sum of the indented rows below it."""
    nodes = defaultdict(list)
    for line in statement.lines:
        path = [*statement.charges.units_of(line), account_of(line)]
        if statement.scope == "unit":
            path = path[path.index(statement.name) + 1 :] or [statement.name]
        for depth in range(1, len(path) + 1):
            nodes[tuple(path[:depth])].append((line, depth == len(path)))
    groups = []
    for path_key, members in sorted(nodes.items()):
        indent = "\N{NO-BREAK SPACE}" * 4 * (len(path_key) - 1)
        groups.append((indent + path_key[-1], [line for line, _ in members]))
        if 0 < len(own := [line for line, is_own in members if is_own]) < len(members):
            groups.append((indent + "\N{NO-BREAK SPACE}" * 4 + f"{path_key[-1]} itself", own))
    return _sums(statement, "By account", "Unit or account", groups)


def _section(line: Line) -> str:
    if line["is_correction"]:
        return "Corrections to closed months"
    if line["amount"] is None:
        return "Not charged"
    return {"usage": "Usage", "idle_reservation": "Idle reserved time"}.get(line["kind"], "Adjustments")


def _remark(row: Line) -> str | None:
    kind = None if row["kind"] == "move" else _KINDS.get(row["kind"])
    return ": ".join(filter(None, (kind, row["note"]))) or None


def _resource(row: Line) -> str | None:
    return row["resource"] and unit_of(row["resource"]) + "s"


_LINE_CELLS: dict[str, Callable[[Line], Any]] = {
    "Corrects": lambda line: line["corrects_month"],
    "Account": account_of,
    "User": lambda line: line["user_name"],
    "Cluster": lambda line: line["cluster"],
    "Resource": _resource,
    "Note": _remark,
    "Quantity": lambda line: line["quantity"],
    "Rate": lambda line: line["rate"],
    "Amount": lambda line: line["amount"],
    "Currency": lambda line: line["currency"],
}


def _line_cells(statement: Statement) -> dict[str, Callable[[Line], Any]]:
    is_period = isinstance(statement.charges, PeriodCharges)
    return {"Month": itemgetter("month"), **_LINE_CELLS} if is_period else _LINE_CELLS


def _line_tables(statement: Statement) -> Iterator[StatementTable]:
    cells = _line_cells(statement)
    for title in _SECTIONS:
        lines = [line for line in statement.lines if _section(line) == title]
        is_charged = title != "Not charged"
        columns = [name for name in cells if is_charged or name not in ("Amount", "Currency")]
        if title == "Idle reserved time":
            columns.remove("Note")
        rows = [[cells[name](line) for name in columns] for line in lines]
        footer = _footer("Subtotal", columns, totals(lines)) if is_charged else []
        yield _table(statement, title, columns, rows, footer)


def _unknown_usage(statement: Statement) -> StatementTable:
    """For the overview, which has no lines: the accounts whose amounts lack some of their usage."""
    rows = {
        (account_of(line), line["cluster"], _resource(line), note)
        for line in statement.lines
        for note in UNKNOWN_AMOUNTS
        if (line["note"] or "").endswith(note)
    }
    return StatementTable("Not charged", ["Account", "Cluster", "Resource", "Note"], sorted(rows))


def _rates(statement: Statement) -> StatementTable:
    """Lists the rates that apply to everyone or to this statement's accounts."""
    head, accounts = statement.charges.letterhead, {None, *(line["account"] for line in statement.lines)}
    rows = [[rate["holds"], rate["terms"]] for rate in head["rates"] if rate["account"] in accounts]
    return StatementTable(f"Rates in {head['currency']}", ["Holds", "Prices"], rows)


def rounding(statement: Statement, jobs: pa.Table) -> dict[str, Decimal]:
    """Returns, by currency, the statement's total less the sum of its jobs' unrounded amounts."""
    sums = jobs.group_by("currency").aggregate([("amount", "sum")])
    exact = dict(zip(sums["currency"].to_pylist(), sums["amount_sum"].to_pylist(), strict=True))
    differences = {name: total - (exact.get(name) or 0) for name, total in statement.totals.items()}
    return {name: difference for name, difference in differences.items() if difference}


def job_label(row: Line) -> str | None:
    if row["task_id"] is not None:
        return f"{row['job_id']}_{row['task_id']}"
    return row["job_id"] or row.get("reservation")


def _jobs(statement: Statement) -> StatementTable:
    jobs = statement.charges.jobs_behind(statement.lines)
    local = jobs["start_time"].cast(pa.timestamp("s", statement.charges.letterhead["zone"]), safe=False)
    times = pc.utf8_slice_codeunits(pc.local_timestamp(local).cast(pa.string()), 0, 16)
    listed = jobs.drop_columns(["start_time", "end_time", "resource_seconds"]).append_column("from", times)
    cells = list(_line_cells(statement).items())
    place = [name for name, _ in cells].index("Resource")
    cells[place:place] = [("Job", job_label), ("Name", itemgetter("job_name")), ("From", itemgetter("from"))]
    columns = [name for name, _ in cells]
    rows = [[cell(row) for _, cell in cells] for row in listed.to_pylist()]
    footer = _footer("Rounding", columns, rounding(statement, jobs))
    footer += _footer("Total", columns, statement.totals)
    return _table(statement, "Jobs", columns, rows, footer)
