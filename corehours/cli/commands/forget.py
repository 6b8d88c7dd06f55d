from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import say
from corehours.cli.progress import TerminalProgress
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.site import Site


@app.command()
def forget(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="The file, as `corehours status --files` names it. It does not have to exist any more."
        ),
    ] = None,
    purge: Annotated[
        bool, typer.Option("--purge", help="Also erase the file's content from the archive.")
    ] = False,
    earlier: Annotated[
        bool,
        typer.Option(
            "--earlier",
            help="Withdraw only the file's earlier versions. Use this after you have corrected the file.",
        ),
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Count a forgotten file again.")] = False,
    lost: Annotated[
        bool,
        typer.Option(
            "--lost",
            help="Withdraw every file whose copy in the archive is lost. Do not give FILE with this option.",
        ),
    ] = False,
    plugin: Annotated[
        str | None,
        option(
            "NAME",
            "Withdraw the tables that this plug-in no longer builds. Do not give FILE with this option.",
        ),
    ] = None,
    cluster: options.Cluster = None,
    site: options.SiteFolder = None,
) -> None:
    """Withdraw a file that was read by mistake and any copies of it, and rebuild the tables."""
    from corehours.cli.summary import run_and_summarise
    from corehours.engine.ingest import forget as ledger
    from corehours.engine.missing_plugins import unbuildable_tables
    from corehours.engine.sweep import sweep
    from corehours.engine.workspace import RunOptions, open_workspace
    from corehours.store.catalogue import load_published

    if undo and (purge or earlier):
        raise ConfigError("--undo cannot be used with --purge or --earlier")
    if lost + bool(file) + bool(plugin) != 1 or (not file and (undo or purge or earlier or cluster)):
        raise ConfigError("name a file to forget, or give --lost by itself, or --plugin by itself")
    place = Site.locate(site)
    with open_workspace(
        place, RunOptions(verify=lost, withdrawn_plugin=plugin), TerminalProgress()
    ) as workspace:
        if plugin:
            if plugin not in unbuildable_tables(load_published(place)):
                raise ConfigError(
                    f"there are no tables of a plug-in {plugin} to withdraw; check the name, and uninstall "
                    "it first"
                )
            _ = workspace.views  # One that reads those tables has to go first.
            say(f"Withdrawing the tables that the plug-in {plugin} no longer builds.")
        elif file is None:
            # Whatever can be recovered is, first. What then stops the run is the loss that is given up.
            with suppress(CorehoursError):
                workspace.ingest()
            say(f"Gave up: {', '.join(ledger.forget_lost(place)) or 'no file'}")
        elif undo:
            say(f"Counting again: {', '.join(ledger.recall(place, file, cluster))}")
        else:
            paths = ledger.forget(place, file, cluster, earlier, purge)
            versions = " earlier versions of" if earlier else ""
            say(f"{'Erased' if purge else 'Withdrew'}{versions} {', '.join(paths)}")
        run_and_summarise(workspace)
        if purge:
            sweep(workspace.state, keep_days=0)
        # Other files that are refused are reported, but they are no failure of this command.
        if workspace.state.holds or load_published(place).failed_views():
            raise typer.Exit(1)
