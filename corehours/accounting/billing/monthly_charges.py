"""Reads a month's charges, whether it is closed or open, and divides them into statements."""

import difflib
import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corehours.accounting.billing.closed import TABLES, ClosedMonth, load_closed_month
from corehours.accounting.billing.letterhead import Letterhead, letterhead_of
from corehours.accounting.billing.lines import Line
from corehours.accounting.billing.money import totals
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.months import describe_months
from corehours.core.site import Site
from corehours.engine.applied import has_new_billing
from corehours.schemas.arrow import arrow_schema, conform
from corehours.store.catalogue import Catalogue, load_published
from corehours.store.integrity import require_intact
from corehours.store.parquet import read_parts
from corehours.store.views import require_published

NO_ACCOUNT = "(none)"
NO_RATES = "nothing is charged, because corehours.toml has no [[rates]]; docs/billing.md has examples"


def account_of(line: Line) -> str:
    return NO_ACCOUNT if line["account"] is None else line["account"]


class Charges(ABC):
    """The lines of one month or of several, and the statements that they make."""

    site: Site
    _tables: Catalogue
    # YYYY-MM, or the name of a longer period, such as 2026-Q1.
    month: str
    lines: list[Line]
    letterhead: Letterhead
    is_closed: bool

    @property
    @abstractmethod
    def months(self) -> Sequence["MonthlyCharges"]: ...

    @abstractmethod
    def jobs_behind(self, lines: Sequence[Line]) -> pa.Table:
        """Returns the rows of job_charges that belong to these lines' accounts and users."""

    @abstractmethod
    def units_of(self, line: Line) -> list[str]:
        """Returns the organisation's units that the line belongs to, from the top down."""

    @cached_property
    def accounts(self) -> dict[str, list[Line]]:
        found = defaultdict(list)
        for line in self.lines:
            found[account_of(line)].append(line)
        return dict(sorted(found.items()))

    @cached_property
    def units(self) -> dict[str, list[Line]]:
        """The lines of each unit. A unit that is also an account includes that account's own lines."""
        names = {unit for line in self.lines for unit in self.units_of(line)}
        found = defaultdict(list)
        for line in self.lines:
            for name in {*self.units_of(line), account_of(line)} & names:
                found[name].append(line)
        return dict(sorted(found.items()))

    def statements(self) -> Iterator["Statement"]:
        yield from (Statement(self, name, "account", lines) for name, lines in self.accounts.items())
        yield from (Statement(self, name, "unit", lines) for name, lines in self.units.items())

    def overview(self) -> "Statement":
        return Statement(self, "All accounts", "site", self.lines)

    def statement(self, name: str, as_unit: bool = False) -> "Statement":
        if name in self.accounts and not (as_unit and name in self.units):
            return Statement(self, name, "account", self.accounts[name])
        if name in self.units:
            return Statement(self, name, "unit", self.units[name])
        ever = read_parts("charges", self._tables.parts("charges"), ["account"])["account"]
        known = {*ever.drop_null().unique().to_pylist(), *self.accounts, *self.units}
        if name not in known:
            if len(alike := [other for other in known if other.casefold() == name.casefold()]) == 1:
                return self.statement(alike[0], as_unit)
            close = difflib.get_close_matches(name, known, 3)
            hint = f"did you mean {' or '.join(close)}?" if close else "`corehours statement` lists them"
            raise ConfigError(f"no account or unit {name!r} has charges; {hint}")
        return Statement(self, name, "account", [])


class MonthlyCharges(Charges):
    """One month's charges. A closed month comes from the archive alone, whatever corehours.toml says now."""

    def __init__(self, site: Site, month: str, tables: Catalogue | None = None) -> None:
        self.site, self.month, self._tables = site, month, tables or load_published(site)
        self._closed: ClosedMonth | None = None
        # Only its owner can read the archive. Other users get the copy in the published tables.
        with suppress(PermissionError):
            self._closed = load_closed_month(site, self._tables, month)
        if not self._closed and not self._tables.notes:
            require_published(site)
        self.lines: list[Line] = self._read(TABLES[0]).to_pylist()
        self.letterhead = self._letterhead()
        self.is_closed = bool(self.letterhead["closed_on"])

    @property
    def months(self) -> Sequence["MonthlyCharges"]:
        return [self]

    def _letterhead(self) -> Letterhead:
        if self._closed:
            return self._closed.letterhead
        if copies := [part for part in self._tables.parts("closed_months") if part.month == self.month]:
            return json.loads(read_parts("closed_months", copies)["letterhead"][0].as_py())
        return letterhead_of(self.site, self.month, self.lines, self._tables.parts("usage_daily"))

    def path(self, table: str) -> Path | None:
        if self._closed:
            return self._closed.files[table].checked()
        parts = [part for part in self._tables.parts(table) if part.month == self.month]
        require_intact(parts)
        return parts[0].path if parts else None

    def _read(self, table: str) -> pa.Table:
        if (path := self.path(table)) is None:
            return arrow_schema(table).empty_table()
        try:
            with pq.ParquetFile(path) as file:
                return conform(table, file.read())
        except (OSError, pa.ArrowInvalid) as error:
            raise CorehoursError(f"{path} cannot be read: {error}; see `corehours verify`") from None

    @cached_property
    def _jobs(self) -> tuple[pa.Table, dict[tuple, np.ndarray]]:
        """The month's job_charges, and the row numbers that belong to each (account, user)."""
        rows = self._read(TABLES[1]).combine_chunks()
        members = rows.select(["account", "user_name"]).append_column("row", pa.array(np.arange(len(rows))))
        groups = members.group_by(["account", "user_name"], use_threads=False).aggregate([("row", "list")])
        keys = zip(groups["account"].to_pylist(), groups["user_name"].to_pylist(), strict=True)
        return rows, {key: own.values.to_numpy() for key, own in zip(keys, groups["row_list"], strict=True)}

    def jobs_behind(self, lines: Sequence[Line]) -> pa.Table:
        rows, places = self._jobs
        members = {(line["account"], line["user_name"]) for line in lines}
        return rows.take(np.sort(np.concatenate([np.zeros(0, np.int64), *(places[key] for key in members)])))

    @cached_property
    def _units(self) -> dict[tuple, list[str]]:
        return {(account, user): units for account, user, units in self.letterhead["units"]}

    def units_of(self, line: Line) -> list[str]:
        return self._units.get((line["account"], line["user_name"]), [])


@dataclass(frozen=True)
class Statement:
    charges: Charges
    name: str
    # One of "account", "unit" and "site".
    scope: str
    lines: list[Line]

    @property
    def totals(self) -> dict[str, Decimal]:
        return totals(self.lines) or {self.charges.letterhead["currency"]: Decimal("0.00")}


def charged_months(site: Site, tables: Catalogue) -> list[str]:
    months = {part.month or "" for table in ("charges", "closed_months") for part in tables.parts(table)}
    if not months:
        raise ConfigError(
            "there are no charges yet; `corehours run` charges the runs from the first rate on"
            if site.settings.rates
            else NO_RATES
        )
    return sorted(months)


def require_applied(charges: Charges) -> None:
    """Otherwise a statement would list the new rates under lines that were priced at the old ones."""
    if not charges.is_closed and has_new_billing(charges.site):
        raise CorehoursError(
            "the rates or adjustments have changed; apply the changes with `corehours run` first"
        )


def load_monthly_charges(site: Site, month: str | None) -> MonthlyCharges:
    """Loads a month for its statements. Without `month`, it takes the latest that has charges."""
    charges = MonthlyCharges(site, month or charged_months(site, require_published(site))[-1])
    require_applied(charges)
    if not charges.lines and not charges.is_closed:
        months = describe_months(charged_months(site, require_published(site)))
        raise ConfigError(f"there are no charges for {month}; the months with charges are {months}")
    return charges
