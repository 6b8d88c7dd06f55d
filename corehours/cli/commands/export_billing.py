from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import option
from corehours.cli.commands.export import export
from corehours.cli.output import Format, print_exactly, print_records, say
from corehours.core.errors import CorehoursError
from corehours.core.site import Site
from corehours.core.words import counted

OptionalOut = Annotated[
    Path | None, option("FILE", "The file to write. Without it, the result is printed.", "--out")
]


@export.command("limits")
def export_limits(
    cluster: options.Cluster = None,
    account: Annotated[str | None, option("NAME", "Include only this account.")] = None,
    at: options.At = None,
    out: OptionalOut = None,
    site: options.BuiltSite = None,
) -> None:
    """Print the sacctmgr commands that enforce what is left of each allocation. It never runs them."""
    from corehours.accounting.billing.awards import load_awards
    from corehours.accounting.billing.budgets import require_current_budgets
    from corehours.accounting.organisation.spellings import Spellings
    from corehours.core.files import output_text
    from corehours.core.periods import parse_instant
    from corehours.engine.state import State
    from corehours.outputs.export.limits import limit_script
    from corehours.store.views import require_published

    place = Site.locate(site)
    require_published(place)
    state = State(place)
    require_current_budgets(state)
    script = limit_script(state, cluster, account, parse_instant(at, state.zone) if at else None)
    text = "\n".join([*script.lines, ""])
    if out:
        with output_text(out) as file:
            file.write(text)
        say(f"Wrote {counted(script.commands, 'command')} to {out}")
    else:
        print_exactly(text)
    awards = load_awards(place.settings, Spellings(state.parts("usage_daily")))
    for warning in (*awards.omissions(), *script.warnings):
        say(f"Warning: {warning}")
    if not script.commands:
        raise CorehoursError(
            "no allocation can be enforced by Slurm, so the script sets no limit; the warnings above say why"
        )


@export.command("journal")
def export_journal(
    month: Annotated[
        str | None,
        option(
            "MONTH",
            "The month, as YYYY-MM, `last` or `this`. The default is the latest month that has charges.",
        ),
    ] = None,
    quarter: options.Quarter = None,
    fiscal_year: options.FiscalYear = None,
    offset: Annotated[
        str | None, option("CODE", "Add a row for this fund code that brings the sum to zero.")
    ] = None,
    present_funds: Annotated[
        bool, typer.Option("--present-funds", help="Use the current fund codes, even for closed months.")
    ] = False,
    out: OptionalOut = None,
    site: options.BuiltSite = None,
) -> None:
    """Write what each account and fund code owes, as one CSV for the finance system."""
    import pyarrow as pa

    from corehours.accounting.billing.funds import load_funds
    from corehours.accounting.billing.invoices import JOURNAL, journal_rows, load_charges
    from corehours.accounting.organisation.spellings import Spellings
    from corehours.core.periods import named_period
    from corehours.core.table_files import writer_for
    from corehours.core.words import listed
    from corehours.store.views import require_published

    place = Site.locate(site)
    period = named_period(month, quarter, fiscal_year, place.zone, lambda: place.settings.fiscal_year_start)
    charges = load_charges(place, period)
    rows = journal_rows(charges, present_funds, offset)
    if out:
        writer_for(out)(JOURNAL, pa.Table.from_pylist(rows, JOURNAL).to_batches(), out)
        say(f"Wrote {counted(len(rows), 'row')} for {charges.month} to {out}")
    else:
        print_records(JOURNAL.names, rows, Format.csv)
    for problem in load_funds(
        place.settings, Spellings(require_published(place).parts("usage_daily"))
    ).problems:
        say(f"Warning: {problem}")
    if lacking := [row["account"] for row in rows if not row["fund_code"]]:
        say(
            f"Warning: no fund code is known for {listed(lacking)}. List the codes in a CSV file, "
            "and name that file in the setting billing.funds"
        )
    if not charges.is_closed:
        say(
            f"Warning: {charges.month} is not closed, so this is provisional; `corehours close` makes it "
            "final"
        )
