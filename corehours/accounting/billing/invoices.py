"""A quarter or a fiscal year as one statement, and the journal for the finance system."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa

from corehours.accounting.billing.funds import Split
from corehours.accounting.billing.letterhead import funds_of
from corehours.accounting.billing.lines import Line
from corehours.accounting.billing.money import split_cents, totals
from corehours.accounting.billing.monthly_charges import (
    Charges,
    MonthlyCharges,
    account_of,
    charged_months,
    load_monthly_charges,
    require_applied,
)
from corehours.core.errors import ConfigError
from corehours.core.months import days_of, describe_months, months_between
from corehours.core.periods import NamedPeriod
from corehours.core.site import Site
from corehours.store.views import require_published

JOURNAL = pa.schema(
    [
        ("period", pa.string()),
        ("date", pa.date32()),
        *((name, pa.string()) for name in ("invoice", "account", "fund_code")),
        ("amount", pa.decimal128(38, 2)),
        *((name, pa.string()) for name in ("currency", "status", "description")),
    ]
)


class PeriodCharges(Charges):
    """Several months. Each keeps its own lines, so the total is exactly that of their statements."""

    def __init__(self, site: Site, period: NamedPeriod) -> None:
        self.site, self.month, self._tables = site, period.name, require_published(site)
        charged = charged_months(site, self._tables)
        # Months before the first charges cannot be closed, and do not keep a statement provisional.
        wanted = months_between(max(period.first, charged[0]), period.last)
        self._months = {month: MonthlyCharges(site, month, self._tables) for month in wanted}
        self.lines = [line for month in self.months for line in month.lines]
        self.is_closed = all(month.is_closed for month in self.months)
        if not self.months or not (self.lines or self.is_closed):
            raise ConfigError(
                f"there are no charges for {period.name}; the months with charges are "
                f"{describe_months(charged)}"
            )
        heads = [month.letterhead for month in self.months]
        rates = {(rate["holds"], rate["terms"]): rate for head in heads for rate in head["rates"]}
        closed_on = max(head["closed_on"] for head in heads) if self.is_closed else None
        self.letterhead = heads[-1] | {"rates": [rates[key] for key in sorted(rates)], "closed_on": closed_on}
        require_applied(self)

    @property
    def months(self) -> Sequence[MonthlyCharges]:
        return list(self._months.values())

    def jobs_behind(self, lines: Sequence[Line]) -> pa.Table:
        own = ([line for line in lines if line["month"] == month] for month in self._months)
        return pa.concat_tables(
            month.jobs_behind(lines) for month, lines in zip(self.months, own, strict=True)
        )

    def units_of(self, line: Line) -> list[str]:
        return self._months[line["month"]].units_of(line)


class FundPart(NamedTuple):
    account: str
    # None for what no fund pays.
    fund_code: str | None
    currency: str


def by_fund(lines: Sequence[Line], funds: Mapping[str, Mapping[str, Split]]) -> dict[FundPart, Decimal]:
    """Splits each account's total for each month. `funds` has each month's splits by account."""
    groups = defaultdict(list)
    for line in lines:
        groups[line["month"], account_of(line)].append(line)
    sums: dict[FundPart, Decimal] = defaultdict(Decimal)
    for (month, account), own in groups.items():
        split = funds[month].get(account) or [["", "100"]]
        for currency, amount in totals(own).items():
            parts = split_cents(amount, [Decimal(percent) for _, percent in split])
            for (code, _), part in zip(split, parts, strict=True):
                sums[FundPart(account, code or None, currency)] += part
    return dict(
        sorted(sums.items(), key=lambda item: (item[0].account, item[0].fund_code or "", item[0].currency))
    )


def stated_funds(charges: Charges) -> dict[str, dict[str, Split]]:
    """Those that statements show. A closed month keeps the funds that it was closed with."""
    return {month.month: month.letterhead.get("funds", {}) for month in charges.months}


def journal_rows(charges: Charges, present_funds: bool, offset: str | None) -> list[dict[str, Any]]:
    """One row for each account and fund. With `offset`, a last row for each currency brings the sum to 0."""
    usage, funds = require_published(charges.site).parts("usage_daily"), stated_funds(charges)
    for month in charges.months:
        present = funds_of(charges.site.settings, month.month, month.accounts, usage)
        funds[month.month] = present if present_funds else present | funds[month.month]
    common = {
        "period": charges.month,
        "date": days_of(charges.months[-1].month)[-1],
        "status": "final" if charges.is_closed else "provisional",
    }
    rows = [
        common
        | part._asdict()
        | {"invoice": f"{charges.month}-{part.account}", "amount": amount}
        | {"description": f"Computing by {part.account} in {charges.month}"}
        for part, amount in by_fund(charges.lines, funds).items()
        if amount
    ]
    return [*rows, *(_offsets(rows, common, offset) if offset else ())]


def _offsets(rows: list[dict[str, Any]], common: dict[str, Any], code: str) -> Iterator[dict[str, Any]]:
    for currency, amount in totals(rows).items():
        description = f"Income from computing in {common['period']}"
        yield common | {
            "fund_code": code,
            "amount": -amount,
            "currency": currency,
            "description": description,
        }


def load_charges(site: Site, period: NamedPeriod | None) -> Charges:
    """Without a period, it takes the latest month that has charges."""
    if period and period.first != period.last:
        return PeriodCharges(site, period)
    return load_monthly_charges(site, period.first if period else None)
