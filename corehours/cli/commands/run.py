from contextlib import ExitStack
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.progress import TerminalProgress
from corehours.core.errors import ConfigError
from corehours.core.site import Site


@app.command()
def run(
    site: options.SiteFolder = None,
    first: Annotated[str | None, option("YYYY-MM", "The first month to build.", "--from")] = None,
    last: Annotated[str | None, option("YYYY-MM", "The last month to build.", "--to")] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Read the whole archive again, and rebuild all tables.")
    ] = False,
    workers: Annotated[
        int | None,
        option(
            "N",
            "The number of processes that read files and build months. By default, two are started only "
            "if there are many small months to build.",
            min=1,
        ),
    ] = None,
    dask: Annotated[
        str | None, option("ADDRESS", "Use the workers of this Dask scheduler instead of local processes.")
    ] = None,
) -> None:
    """Read what is new and rebuild the months that changed."""
    from corehours.core.periods import parse_months

    place = Site.locate(site)
    if not place.settings.clusters:
        raise ConfigError(f"{place.config_file} names no cluster; add a section [clusters.NAME]")
    months = parse_months(first, last)

    from corehours.cli.summary import alerting, run_and_summarise
    from corehours.core.memory import reuse_freed_memory
    from corehours.core.months import ALL_MONTHS
    from corehours.engine.workspace import RunOptions, open_workspace

    reuse_freed_memory()
    run_options = RunOptions(
        (months[0] if first else ALL_MONTHS[0], months[1] if last else ALL_MONTHS[1]), full, workers, dask
    )
    with ExitStack() as stack:
        with alerting(place, OSError):  # A full or read-only disk can refuse even the lock.
            workspace = stack.enter_context(open_workspace(place, run_options, TerminalProgress()))
        code = run_and_summarise(workspace)
    raise typer.Exit(code)
