from typing import Annotated

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, say
from corehours.core.errors import ConfigError
from corehours.core.site import Site

_ON_SCREEN = "account first_date last_date unit budget used remaining daily_burn run_out_date status"


@app.command()
def budgets(
    account: Annotated[str | None, option("NAME", "Only this account or unit.")] = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show what is used and left of each budget, and when it is likely to run out."""
    from corehours.accounting.billing.checks import budget_warnings
    from corehours.store.views import open_published

    place = Site.locate(site)
    named = [budget.account for budget in place.settings.budgets]
    wanted = {account} & set(named) or {
        name for name in named if name.casefold() == (account or "").casefold()
    }
    if account is not None and not wanted:
        raise ConfigError(f"{account!r} has no budget; these have: {', '.join(sorted(set(named))) or 'none'}")
    with open_published(place, only=["budgets"]) as connection:
        table = connection.sql("FROM budgets ORDER BY entry, measure").to_arrow_table()
    rows = [row for row in table.to_pylist() if account is None or row["account"] in wanted]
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
        say("`corehours run` has yet to work them out." if named else "corehours.toml has no [[budgets]].")
    for warning in dict.fromkeys(budget_warnings(rows)):
        say(f"Warning: {warning}")
