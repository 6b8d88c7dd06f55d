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
    month: Annotated[str, typer.Argument(metavar="MONTH", help="The month to close: YYYY-MM or last.")],
    force: Annotated[
        bool, typer.Option("--force", help="Close it even if it has not ended or its data have gaps.")
    ] = False,
    site: options.SiteFolder = None,
) -> None:
    """Freeze a month's statements for good, after reading what is new.

    Whatever changes later appears as a correction in the next open month.
    """
    from corehours.accounting.billing.closed import closed_folder, load_closed
    from corehours.accounting.billing.closing import close_month, require_rates, review
    from corehours.accounting.billing.money import shown_totals
    from corehours.cli.summary import run_and_summarise
    from corehours.core.periods import named_month
    from corehours.engine.workspace import Workspace, open_workspace

    place = Site.locate(site)
    month = named_month(month, place.zone, "The month")
    require_rates(place)  # Before the run, which can take long.
    with open_workspace(place, progress=TerminalProgress()) as workspace:
        run_and_summarise(workspace)
        if month in load_closed(place, workspace.state.staged):
            say(f"{month} is closed already.")
            return
        found = review(place, month)
        if found.obstacles and not force:
            listed = "".join(f"\n  - {obstacle}" for obstacle in found.obstacles)
            raise ConfigError(
                f"{month} was not closed:{listed}\nClosing is for good. --force does it anyway."
            )
        for warning in (*found.obstacles, *found.warnings):
            say(f"Warning: {month}: {warning}")
        charges = close_month(place, month)
        total = shown_totals(charges.overview().totals)
        say(f"Closed {month}: {total} on {counted(len(charges.accounts), 'statement')}.")
        say(f"Back up {closed_folder(place).parent}: a closed month cannot be rebuilt.")
        run_and_summarise(
            Workspace(place, workspace.options, workspace.progress, workspace.executor), is_brief=True
        )
        say(f"`corehours statement --month {month} --all --out FOLDER` writes the final statements.")
