from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import say
from corehours.cli.progress import TerminalProgress
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.words import counted


@app.command()
def close(
    month: Annotated[
        str, typer.Argument(metavar="MONTH", help="The month to close. Write YYYY-MM or `last`.")
    ],
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Close the month even if it has not ended or a check finds a fault in it."
        ),
    ] = False,
    site: options.SiteFolder = None,
) -> None:
    """Make a month's statements final, after reading any new files. This cannot be undone.

    Whatever changes later appears as a correction in the next open month.
    """
    from corehours.accounting.billing.closed import check_closed_months, load_closed
    from corehours.accounting.billing.closing import close_month, require_rates, review
    from corehours.accounting.billing.money import shown_totals
    from corehours.accounting.reconciliation.compare import closing_warnings
    from corehours.cli.summary import run_and_summarise
    from corehours.core.periods import named_month
    from corehours.engine.workspace import RunOptions, Workspace, open_workspace
    from corehours.outputs.operations.health import obstacles_to_closing

    place = Site.locate(site)
    month = named_month(month, place.zone, "The month")
    require_rates(place)  # Before the run, which can take long.
    with open_workspace(place, RunOptions(verify=True), TerminalProgress()) as workspace:
        run_and_summarise(workspace)
        if month in load_closed(place, workspace.state.staged):
            say(f"{month} is closed already.")
            return
        if damage := check_closed_months(place)[1]:
            raise damage[0][1]
        found = review(place, month)
        obstacles = [*found.obstacles, *obstacles_to_closing(place, month)]
        for warning in closing_warnings(workspace.state, month):
            say(f"Warning: {month}: {warning}")
        if obstacles and not force:
            listed = "".join(f"\n  - {obstacle}" for obstacle in obstacles)
            raise ConfigError(
                f"{month} was not closed:{listed}\nClosing cannot be undone. Deal with these first, or "
                "close the month anyway with --force."
            )
        for warning in (*obstacles, *found.warnings):
            say(f"Warning: {month}: {warning}")
        charges = close_month(place, month)
        total = shown_totals(charges.overview().totals)
        say(f"Closed {month}: {total} on {counted(len(charges.accounts), 'statement')}.")
        say("A closed month cannot be rebuilt, so back it up: `corehours backup FOLDER`.")
        run_and_summarise(Workspace(place, progress=workspace.progress), is_brief=True)
        say(f"`corehours statement --month {month} --all --out FOLDER` writes the final statements.")
