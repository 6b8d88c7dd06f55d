from contextlib import ExitStack
from typing import Annotated

import typer

from corehours.cli.app import SiteOption, app


@app.command()
def run(
    site: SiteOption = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="YYYY-MM", help="The first month to build.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="YYYY-MM", help="The last month to build.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Read the whole archive again and rebuild.")] = False,
    workers: Annotated[
        int, typer.Option(min=1, metavar="N", help="Processes that read files and build months.")
    ] = 1,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask scheduler's workers instead.")
    ] = None,
) -> None:
    """Read what is new and rebuild the months that changed."""
    from corehours.core.errors import ConfigError
    from corehours.core.periods import parse_months
    from corehours.core.site import Site

    place = Site.locate(site)
    if not place.settings.clusters:
        raise ConfigError(f"{place.config_file} names no cluster; add a section [clusters.NAME]")
    months = parse_months(first, last)

    from corehours.cli.progress import TerminalProgress
    from corehours.cli.summary import alerting, run_and_summarise
    from corehours.engine.workspace import ALL_MONTHS, RunOptions, open_workspace

    options = RunOptions(
        (months[0] if first else ALL_MONTHS[0], months[1] if last else ALL_MONTHS[1]), full, workers, dask
    )
    with ExitStack() as stack:
        with alerting(place, OSError):  # A full or read-only disk can refuse even the lock.
            workspace = stack.enter_context(open_workspace(place, options, TerminalProgress()))
        code = run_and_summarise(workspace)
    raise typer.Exit(code)
