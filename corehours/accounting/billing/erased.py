"""Takes erased people out of closed months: out of the rows that are read, or out of the files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corehours.accounting.billing.closed import TABLES, ClosedMonth, FrozenFile, revise
from corehours.accounting.billing.lines import Line, key_of
from corehours.accounting.billing.money import hours, price
from corehours.accounting.organisation.pseudonyms import RetentionPseudonyms, renamed
from corehours.core.columns import by_distinct
from corehours.core.renaming import Renaming
from corehours.core.site import Site
from corehours.store.encoding import ROW_GROUP, as_contracted
from corehours.store.erasures import Erasures

_NAMING = ("account", "user_name", "queue", "reservation", "note", "rate_entry", "job_name")


@dataclass(frozen=True)
class Withheld:
    """What the tables no longer show of one closed month."""

    # Those of that month.
    erasures: Erasures
    drops_job_names: bool
    pseudonyms: RetentionPseudonyms

    def __bool__(self) -> bool:
        return bool(self.erasures.people or self.drops_job_names or self.pseudonyms.users)

    def job_rows(self, jobs: FrozenFile) -> Iterator[pa.RecordBatch]:
        return map(self._jobs, pq.ParquetFile(jobs.checked()).iter_batches(ROW_GROUP))

    def job_table(self, jobs: FrozenFile) -> pa.Table:
        return self._jobs(as_contracted(pq.read_table(jobs.checked())))

    def line_table(self, lines: FrozenFile, jobs: FrozenFile) -> pa.Table:
        """The runs that keep their user's name get a line of their own. The two add up to what was billed."""
        table = self._renamed(as_contracted(pq.read_table(lines.checked())))
        if self.erasures.people or self.pseudonyms.users:
            table = pa.Table.from_pylist(_joined(table.to_pylist()), table.schema)
        if not self.pseudonyms.named_runs:
            return table
        named = pq.read_table(jobs.checked(), filters=[("run_id", "in", self.pseudonyms.named_runs)])
        seconds: dict[tuple, Decimal] = defaultdict(Decimal)
        for row in self._renamed(as_contracted(named)).to_pylist():
            seconds[row["corrects_month"], key_of(row)] += row["resource_seconds"] or 0
        logins, divided = self.pseudonyms.logins(), list[Line]()
        for line in table.to_pylist():
            part = (
                seconds.get((line["corrects_month"], key_of(line))) if line["user_name"] in logins else None
            )
            divided += [line] if part is None else _divided(line, logins[line["user_name"]], part)
        return pa.Table.from_pylist(divided, table.schema)

    def _renamed(self, rows: Any) -> Any:
        rows = _without_erased(rows, self.erasures, self.drops_job_names)
        # A correction is as old as the month that it corrects.
        for month in pc.unique(rows["corrects_month"]).drop_null().to_pylist():
            if hidden := self.pseudonyms.hidden_in(month):
                is_old = pc.equal(rows["corrects_month"], month).fill_null(False)
                rows = _replaced(rows, "user_name", _users(rows, is_old, hidden))
                if "job_name" in rows.schema.names:
                    rows = _replaced(rows, "job_name", pc.if_else(is_old, None, rows["job_name"]))
        return rows

    def _jobs(self, rows: Any) -> Any:
        rows = self._renamed(rows)
        if not self.pseudonyms.named_runs:
            return rows
        is_named = pc.is_in(rows["run_id"], pa.array(self.pseudonyms.named_runs, pa.string()))
        return _replaced(rows, "user_name", _users(rows, is_named, self.pseudonyms.logins()))


def _joined(lines: list[Line]) -> list[Line]:
    """A month may have been closed while a user had one line under their name and one under the pseudonym."""
    joined: dict[tuple, Line] = {}
    for line in lines:
        first = joined.setdefault((line["corrects_month"], key_of(line)), line)
        if first is not line:
            for name in ("resource_seconds", "quantity", "amount"):
                if line[name] is not None:
                    first[name] = (first[name] or 0) + line[name]
    return list(joined.values())


def _divided(line: Line, login: str, seconds: Decimal) -> list[Line]:
    named, rest = line | {"user_name": login}, (line["resource_seconds"] or 0) - seconds
    if not rest:
        return [named]
    named |= {"resource_seconds": seconds, "quantity": hours(seconds)}
    line = line | {"resource_seconds": rest, "quantity": hours(rest)}
    if line["rate"] is not None:
        named["amount"] = price(seconds, line["rate"])
        line["amount"] -= named["amount"]
    return [line, named]


def _users(rows: Any, is_chosen: Any, names: dict[str, str]) -> Any:
    return pc.if_else(is_chosen, renamed(rows["user_name"], names), rows["user_name"])


def _replaced(rows: Any, name: str, values: Any) -> Any:
    at = rows.schema.get_field_index(name)
    return rows.set_column(at, rows.schema.field(at), values)


def _without_erased(rows: Any, erasures: Erasures, drops_job_names: bool) -> Any:
    if erasures.people:
        for name in _NAMING:
            if name in rows.schema.names:
                # One search of all the values tells whether any must be looked at.
                texts = "\n".join(pc.unique(rows[name]).drop_null().to_pylist())
                if found := erasures.found_in(texts.encode()):
                    rows = _replaced(rows, name, by_distinct(rows[name], Renaming(found).of, pa.string()))
    if "job_name" in rows.schema.names and (erasures.people or drops_job_names):
        is_erased = pc.is_in(rows["user_name"], pa.array(erasures.pseudonyms, pa.string()))
        rows = _replaced(
            rows, "job_name", pc.if_else(pc.or_(is_erased, drops_job_names), None, rows["job_name"])
        )
    return rows


def erased_letterhead(letterhead: dict[str, Any], erasures: Erasures) -> dict[str, Any]:
    def erased(value: Any) -> Any:
        if isinstance(value, str):
            return erasures.renamed(value)
        return [erased(item) for item in value] if isinstance(value, list) else value

    if not erasures.people:
        return letterhead
    changed = {
        "units": erased(letterhead["units"]),
        "rates": [{key: erased(text) for key, text in rate.items()} for rate in letterhead["rates"]],
        "names": {user: name for user, name in letterhead.get("names", {}).items() if erased(user) == user},
        "funds": {erased(account): split for account, split in letterhead.get("funds", {}).items()},
    }
    return {key: changed.get(key, value) for key, value in letterhead.items()}


def names_anyone(month: ClosedMonth, erasures: Erasures) -> bool:
    own = erasures.as_of(month.month)
    return erased_letterhead(month.letterhead, own) != month.letterhead or any(
        not rows.equals(_without_erased(rows, own, False))
        for file in month.files.values()
        for rows in pq.ParquetFile(file.checked()).iter_batches(ROW_GROUP)
    )


def erase_from_closed_month(site: Site, month: ClosedMonth, erasures: Erasures) -> None:
    own = erasures.as_of(month.month)
    tables = {
        name: _without_erased(pq.read_table(month.files[name].checked()), own, False) for name in TABLES
    }
    revise(site, month, tables, erased_letterhead(month.letterhead, own))
