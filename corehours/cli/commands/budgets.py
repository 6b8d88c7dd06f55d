from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, say
from corehours.core.errors import ConfigError
from corehours.core.site import Site

_ON_SCREEN = "account first_date last_date unit budget used remaining daily_burn run_out_date status"


@app.command()
def budgets(
    account: Annotated[str | None, option("NAME", "Show only this account or unit.")] = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show what is used and left of each budget, and when it is likely to run out."""
    from corehours.accounting.billing.checks import budget_warnings
    from corehours.store.erasures import load_erasures
    from corehours.store.views import open_published

    place = Site.locate(site)
    with open_published(place, only=["budgets"]) as connection:
        table = connection.sql("FROM budgets ORDER BY entry, measure").to_arrow_table()
    named = {*(budget.account for budget in place.settings.budgets), *table["account"].to_pylist()}
    wanted = _accounts_meant(account, named)
    rows = [row for row in table.to_pylist() if row["account"] in wanted]
    on_screen = _ON_SCREEN.split()
    if any(row["cluster"] for row in rows):
        on_screen.insert(0, "cluster")
    print_records(
        on_screen if output == Format.table else table.column_names,
        rows,
        output,
        spare=("first_date", "daily_burn", "last_date", "used"),
    )
    if not rows:
        say(_why_none(place))
    for warning in dict.fromkeys(budget_warnings(rows, load_erasures(place))):
        say(f"Warning: {warning}")


def _accounts_meant(account: str | None, named: set[str]) -> set[str]:
    if account is None:
        return named
    if wanted := {account} & named or {name for name in named if name.casefold() == account.casefold()}:
        return wanted
    raise ConfigError(
        f"{account!r} has no budget; the accounts with one are: {', '.join(sorted(named)) or 'none'}"
    )


def _why_none(site: Site) -> str:
    if site.settings.budgets or site.settings.billing.awards:
        return "The budgets have not been worked out yet. `corehours run` does that."
    return "corehours.toml has no [[budgets]], and names no file of awards."


@app.command()
def allocations(
    account: Annotated[str | None, option("NAME", "Explain this account's balance line by line.")] = None,
    on: Annotated[
        str | None,
        option(
            "DAY", "Show the balance at the end of this day. The default is the latest day in the records."
        ),
    ] = None,
    daily: Annotated[
        bool, typer.Option("--daily", help="List the usage by day instead of by month.")
    ] = False,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show the balance of each award and budget on any day, and how it came about."""
    from corehours.accounting.billing.awards import load_awards
    from corehours.accounting.billing.balances import BALANCE_COLUMNS, LINE_COLUMNS, balances, ledger_lines
    from corehours.accounting.organisation.spellings import Spellings
    from corehours.core.periods import parse_day
    from corehours.store.views import open_published, require_published

    place, day = Site.locate(site), parse_day(on, "--on") if on else None
    with open_published(place, only=["budgets", "allocation_ledger"]) as connection:
        named = {name for (name,) in connection.sql("SELECT account FROM budgets").fetchall()}
        lines = ledger_lines(connection, _accounts_meant(account, named), day, daily)
    rows, columns = (balances(lines), BALANCE_COLUMNS) if account is None else (lines, LINE_COLUMNS)
    if output == Format.table and not any(row["cluster"] for row in rows):
        columns = [name for name in columns if name != "cluster"]
    print_records(columns, rows, output, spare=("source_line", "first_date", "transferred", "note"))
    if not rows:
        say(f"Nothing had been awarded by {day or 'the end of the records'}." if named else _why_none(place))
    if any(line["is_future"] for line in lines):
        say("The records end before that day does, so this assumes that nothing more is used.")
    for omission in load_awards(
        place.settings, Spellings(require_published(place).parts("usage_daily"))
    ).omissions():
        say(f"Warning: {omission}")
