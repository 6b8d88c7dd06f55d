"""The centre's CSV of refunds, moves and credits."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

from corehours.accounting.billing.money import to_cents
from corehours.accounting.jobs.naming import is_job, possible_ids
from corehours.core.errors import InputError
from corehours.core.settings.site import Settings
from corehours.readers.tables.days import DayReader
from corehours.readers.tables.sheet import Sheet, in_order, read_sheet

_COLUMNS = ("action", "cluster", "job", "account", "amount", "month", "reason")
_OTHER_TITLES = {"job_id": "job", "jobid": "job", "to_account": "account"}
# What each action needs, and what it has no use for.
_CELLS = {
    "refund": (("job", "reason"), ("account", "amount")),
    "move": (("job", "account", "reason"), ("amount",)),
    "credit": (("account", "amount", "month", "reason"), ("job",)),
}
# Whether `adjustments` names a run of `runs`.
NAMES_RUN = f"""
    runs.cluster = adjustments.cluster AND {is_job("runs.job_id", "adjustments.job_id")}
    AND (adjustments.task_id IS NULL OR adjustments.task_id = runs.task_id)
    AND (adjustments.month IS NULL OR adjustments.month = runs.month)
"""


@dataclass(frozen=True)
class Adjustment:
    action: str
    cluster: str | None
    job: str | None
    account: str | None
    amount: Decimal | None
    # Of a credit's statement, or in which the job started.
    month: str | None
    reason: str
    line: int

    def may_touch(self, month: str) -> bool:
        return self.month == month if self.action == "credit" else (self.month or month) <= month


@dataclass
class Adjustments:
    rows: list[Adjustment] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)


def job_adjustments(rows: list[Adjustment]) -> pa.Table:
    """The table `adjustments` of NAMES_RUN."""
    text = [(name, pa.string()) for name in ("action", "cluster", "job_id", "account", "month", "reason")]
    schema = pa.schema([*text, ("task_id", pa.int64()), ("line", pa.int64())])
    listed = [
        {**vars(row), "job_id": job_id, "task_id": task_id}
        for row in rows
        if row.job
        for job_id, task_id in possible_ids(row.job)
    ]
    return pa.Table.from_pylist(listed, schema)


def load_adjustments(settings: Settings) -> Adjustments:
    """Rows with a mistake are left out and listed in `problems`."""
    if (path := settings.billing.adjustments) is None:
        return Adjustments()
    try:
        found = read_adjustments(path, list(settings.clusters))
    except InputError as error:
        found = Adjustments(problems=[error])
    except OSError as error:
        found = Adjustments(problems=[InputError(f"cannot be read: {error.strerror}")])
    return Adjustments(found.rows, [problem.in_file(str(path)) for problem in found.problems])


def read_adjustments(path: Path, clusters: list[str]) -> Adjustments:
    no_header = f"no header was found; begin the file with the line: {','.join(_COLUMNS)}"
    sheet = read_sheet(path, lambda columns: "action" in columns, no_header)
    found = Adjustments(problems=list(sheet.problems))
    days = DayReader(cells.get("month", "") for _, cells in sheet.rows)
    for line, written in sheet.rows:
        cells = dict.fromkeys(_COLUMNS, "") | {_OTHER_TITLES.get(k, k): v for k, v in written.items()}
        try:
            found.rows.append(_adjustment(cells, line, sheet, days, clusters))
        except InputError as error:
            found.problems.append(error)
    return Adjustments(found.rows, in_order(found.problems))


def _adjustment(
    cells: dict[str, str], line: int, sheet: Sheet, days: DayReader, clusters: list[str]
) -> Adjustment:
    action = cells["action"].lower()
    if action not in _CELLS:
        raise InputError(f"action is {cells['action']!r}; write refund, move or credit", line)
    needed, unused = _CELLS[action]
    if missing := [name for name in needed if not cells[name]]:
        raise InputError(f"a {action} needs its {' and '.join(missing)}", line)
    if extra := [name for name in unused if cells[name]]:
        hint = "a refund or move is for a whole job, and a credit is an amount for an account"
        raise InputError(f"a {action} takes no {' or '.join(extra)}; {hint}", line)
    cluster = cells["cluster"] or (clusters[0] if len(clusters) == 1 and cells["job"] else None)
    if (cluster or cells["job"]) and cluster not in clusters:
        raise InputError(f"cluster is {cells['cluster']!r}; write one of {', '.join(clusters)}", line)
    return Adjustment(
        action,
        cluster,
        cells["job"] or None,
        cells["account"] or None,
        _amount(cells["amount"], sheet, line) if cells["amount"] else None,
        _month(cells["month"], days, line) if cells["month"] else None,
        " ".join(cells["reason"].split()),
        line,
    )


def _amount(text: str, sheet: Sheet, line: int) -> Decimal:
    if re.fullmatch(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*", text):
        raise InputError(f"amount is {text!r}, which can be read two ways; write 1250 or 1.25", line)
    value = sheet.number(text, "amount", line)
    if not value or value >= 1e12 or (amount := to_cents(value)) != Decimal(repr(value)):
        raise InputError(f"amount is {text!r}; write what is credited, such as 25 or 12.50", line)
    return amount


def _month(text: str, days: DayReader, line: int) -> str:
    """A spreadsheet turns 2026-03 into a day, so any day of the month will do."""
    try:
        first, end = days.span(text, text)
        if (end - first).days <= 31 and 1980 <= first.year < 2060:
            return f"{first:%Y-%m}"
    except ValueError:
        pass
    raise InputError(f"month is {text!r}; write a month as YYYY-MM, such as 2026-03", line)
