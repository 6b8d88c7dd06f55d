"""The fund codes that pay each account's charges, from the file of funds or else from its award."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from corehours.accounting.billing.awards import load_awards
from corehours.accounting.billing.money import typed_percent
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.errors import InputError
from corehours.core.months import days_of
from corehours.core.settings.site import Settings
from corehours.readers.tables.reader import Row, read_table
from corehours.schemas import contract

# Each fund's code and percentage. The percentage is text, so that JSON keeps it exactly.
Split = list[list[str]]


class FundShare(NamedTuple):
    account: str
    code: str
    percent: Decimal
    first: date
    last: date
    line: int | None


@dataclass
class Funds:
    shares: dict[str, list[FundShare]] = field(default_factory=lambda: defaultdict(list))
    awarded: dict[str, list[FundShare]] = field(default_factory=lambda: defaultdict(list))
    problems: list[str] = field(default_factory=list)

    def split(self, account: str, month: str) -> Split:
        """The funds on the month's last day on which the account has any. Empty if they are not 100%."""
        for day in reversed(days_of(month)):
            if shares := _on(self.shares.get(account, []), day):
                is_whole = _total(shares) == 100
                return sorted([share.code, f"{share.percent:f}"] for share in shares) if is_whole else []
            if awards := _on(self.awarded.get(account, []), day):
                return [[min(awards, key=lambda award: award.last).code, "100"]]
        return []


def _on(shares: list[FundShare], day: date) -> list[FundShare]:
    return [share for share in shares if share.first <= day <= share.last]


def _total(shares: list[FundShare]) -> Decimal:
    """Three thirds from a spreadsheet's formula are whole, although their digits fall just short."""
    return round(sum((share.percent for share in shares), Decimal(0)), 5).normalize()


def load_funds(settings: Settings, accounts: Spellings) -> Funds:
    funds = Funds()
    for row in load_awards(settings, accounts).rows:
        if row.fund_code and row.last:
            account = row.to_account or row.account
            share = FundShare(account, row.fund_code, Decimal(100), row.first, row.last, row.line)
            funds.awarded[account].append(share)
    if (path := settings.billing.funds) is None:
        return funds
    try:
        table = read_table(path, contract("funds_csv"))
    except InputError as error:
        funds.problems.append(str(error.in_file(str(path))))
        return funds
    shares, problems = table.converted(lambda row: _share(row, accounts))
    for share in shares:
        funds.shares[share.account].append(share)
    for account, own in funds.shares.items():
        own[:] = _as_percentages(own)
        problems += _not_whole(account, own)
    funds.problems += [str(problem.in_file(str(path))) for problem in (*table.warnings, *problems)]
    return funds


def _share(row: Row, accounts: Spellings) -> FundShare:
    cells, since, until = row.texts, row.values["from"], row.values["to"]
    first, last = since.first if since else date.min, until.end - timedelta(days=1) if until else date.max
    if last < first:
        raise ValueError(f"to ({last}) is before from ({first}); correct one of the dates")
    percent = typed_percent(cells["percent"] or "100", "percent")
    return FundShare(accounts.one(cells["account"]), cells["fund_code"], percent, first, last, row.line)


def _turning_days(shares: list[FundShare]) -> list[date]:
    ends = (share.last + timedelta(days=1) for share in shares if share.last < date.max)
    return sorted({*(share.first for share in shares), *ends})


def _as_percentages(shares: list[FundShare]) -> list[FundShare]:
    """A workbook holds 60% as 0.6. Parts that always add up to 1 are such fractions."""
    sums = {_total(_on(shares, day)) for day in _turning_days(shares)}
    if sums <= {0, 1}:
        return [share._replace(percent=(share.percent * 100).normalize()) for share in shares]
    return shares


def _not_whole(account: str, shares: list[FundShare]) -> list[InputError]:
    problems = []
    for day in _turning_days(shares):
        if (holding := _on(shares, day)) and (total := _total(holding)) != 100:
            since = "" if day == date.min else f" from {day}"
            cause = (
                f"the parts of {account} add up to {total:f}%{since}, so it has no fund; correct them so "
                "that they add up to 100%"
            )
            problems.append(InputError(cause, holding[-1].line))
    return problems
