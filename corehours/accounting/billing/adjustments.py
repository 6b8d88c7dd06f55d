"""The centre's CSV of refunds, moves and credits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import pyarrow as pa

from corehours.accounting.billing.money import typed_amount
from corehours.accounting.billing.typed_rows import TypedRows
from corehours.accounting.jobs.naming import is_job, possible_ids
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.errors import InputError
from corehours.core.settings.site import Settings
from corehours.readers.tables.dates import Days
from corehours.readers.tables.reader import Row, read_table
from corehours.schemas import contract

# For each action, the cells that must be filled and those that must be empty.
_CELLS = {
    "refund": (("job", "reason"), ("account", "amount")),
    "move": (("job", "account", "reason"), ("amount",)),
    "credit": (("account", "amount", "month", "reason"), ("job",)),
}
# The SQL condition under which a row of `adjustments` applies to a row of `runs`.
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
    # The month of a credit's statement, or the month in which the job started.
    month: str | None
    reason: str
    line: int

    def may_touch(self, month: str) -> bool:
        return self.month == month if self.action == "credit" else (self.month or month) <= month


def job_adjustments(rows: list[Adjustment]) -> pa.Table:
    """The refunds and moves, as the table `adjustments` that NAMES_RUN refers to."""
    text = [(name, pa.string()) for name in ("action", "cluster", "job_id", "account", "month", "reason")]
    schema = pa.schema([*text, ("task_id", pa.int64()), ("line", pa.int64())])
    listed = [
        {**vars(row), "job_id": job_id, "task_id": task_id}
        for row in rows
        if row.job
        for job_id, task_id in possible_ids(row.job)
    ]
    return pa.Table.from_pylist(listed, schema)


def load_adjustments(settings: Settings, accounts: Spellings | None = None) -> TypedRows[Adjustment]:
    """Rows with a mistake are left out and listed in `problems`. With `accounts`, names are respelt."""
    if (path := settings.billing.adjustments) is None:
        return TypedRows()
    try:
        found = read_adjustments(
            path, list(settings.clusters), settings.billing.currency, settings.present_names
        )
    except InputError as error:
        found = TypedRows(problems=[error])
    rows = [
        replace(row, account=accounts.one(row.account, row.cluster)) if accounts and row.account else row
        for row in found.rows
    ]
    return TypedRows(rows, [problem.in_file(str(path)) for problem in found.problems], found.warnings)


def read_adjustments(
    path: Path, clusters: list[str], currency: str, present_names: Mapping[str, str] | None = None
) -> TypedRows[Adjustment]:
    table = read_table(path, contract("adjustments_csv"), currency=currency)
    warnings = [str(warning.in_file(str(path))) for warning in table.warnings]
    return TypedRows(*table.converted(lambda row: _adjustment(row, clusters, present_names or {})), warnings)


def _adjustment(row: Row, clusters: list[str], present_names: Mapping[str, str]) -> Adjustment:
    action = row.values["action"]
    cells = row.texts | {"account": row.texts["to_account"] or row.texts["account"]}
    needed, unused = _CELLS[action]
    if missing := [name for name in needed if not cells[name]]:
        raise ValueError(f"a {action} needs a value for {' and '.join(missing)}")
    if extra := [name for name in unused if cells[name]]:
        hint = "a refund or move is for a whole job, and a credit is an amount for an account"
        raise ValueError(f"a {action} takes no {' or '.join(extra)}; {hint}")
    cluster = cells["cluster"] or (clusters[0] if len(clusters) == 1 and cells["job"] else None)
    cluster = present_names.get(cluster or "", cluster)
    if (cluster or cells["job"]) and cluster not in clusters:
        raise ValueError(f"cluster is {cells['cluster']!r}; write one of {', '.join(clusters)}")
    amount = (
        typed_amount(cells["amount"], row.values["amount"], "what is credited") if cells["amount"] else None
    )
    month = _month(cells["month"], row.values["month"]) if cells["month"] else None
    job, account, reason = cells["job"] or None, cells["account"] or None, " ".join(cells["reason"].split())
    return Adjustment(action, cluster, job, account, amount, month, reason, row.line)


def _month(text: str, days: Days | None) -> str:
    """A spreadsheet turns 2026-03 into a day, so any day of the month will do."""
    if days and (days.end - days.first).days <= 31 and 1980 <= days.first.year < 2060:
        return f"{days.first:%Y-%m}"
    raise ValueError(f"month is {text!r}; write a month as YYYY-MM, such as 2026-03")
