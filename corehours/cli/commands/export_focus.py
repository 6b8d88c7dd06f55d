from typing import Annotated

import typer

from corehours.cli.app import BuiltSiteOption, MonthOption, OutOption, export
from corehours.cli.output import say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.words import counted


@export.command("focus")
@working("Exporting")
def export_focus(
    out: OutOption,
    month: MonthOption = None,
    first: Annotated[str | None, typer.Option("--from", metavar="YYYY-MM", help="The first month.")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="YYYY-MM", help="The last month.")] = None,
    scenario: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="This scenario's simulated cloud costs, not the charges."),
    ] = None,
    unit_value: Annotated[
        str | None, typer.Option(metavar="PRICE", help="What one service unit is worth, such as 0.02USD.")
    ] = None,
    site: BuiltSiteOption = None,
) -> None:
    """Write the charges as FOCUS 1.2, for FinOps tools: CSV, or Parquet if FILE ends in .parquet.

    A site that charges nothing gets the simulated cloud costs of its first scenario.
    """
    from corehours.accounting.billing.focus import UnitValue, charge_rows, simulated_rows, write_focus
    from corehours.accounting.billing.monthly_charges import charged_months
    from corehours.accounting.cost.rules import scenarios_of
    from corehours.core.periods import parse_months, period_ends
    from corehours.store.views import require_published

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    first, last = parse_months(first, last)
    tables = require_published(place)
    if scenario is None and (place.settings.rates or tables.parts("charges")):
        months = [charged for charged in charged_months(place, tables) if first <= charged <= last]
        rows = charge_rows(place, tables, months, UnitValue.parse(unit_value) if unit_value else None)
        what = "charges"
    elif unit_value:
        raise ConfigError("--unit-value is for charges in service units, not for simulated costs")
    else:
        scenario = scenario or next(iter(scenarios_of(place.settings)))
        rows, what = simulated_rows(place, tables, scenario, first, last), f"simulated costs ({scenario})"
    say(f"Wrote {counted(write_focus(rows, out), 'row')} of {what} to {out}")
