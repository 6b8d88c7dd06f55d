from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import say
from corehours.cli.progress import TerminalProgress
from corehours.core.errors import ConfigError
from corehours.core.site import Site


@app.command()
def forget(
    file: Annotated[Path, typer.Argument(help="The file, as `status --files` names it. It need not exist.")],
    purge: Annotated[bool, typer.Option("--purge", help="Also erase its bytes from the archive.")] = False,
    earlier: Annotated[
        bool, typer.Option("--earlier", help="Only its earlier versions, for a file corrected in place.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Count a forgotten file again.")] = False,
    cluster: options.Cluster = None,
    site: options.SiteFolder = None,
) -> None:
    """Withdraw a file that was read by mistake, and its copies, then rebuild the tables."""
    from corehours.cli.summary import run_and_summarise
    from corehours.engine.ingest import forget as ledger
    from corehours.engine.sweep import sweep
    from corehours.engine.workspace import open_workspace

    if undo and (purge or earlier):
        raise ConfigError("--undo goes with neither --purge nor --earlier")
    place = Site.locate(site)
    with open_workspace(place, progress=TerminalProgress()) as workspace:
        if undo:
            say(f"Counting again: {', '.join(ledger.recall(place, file, cluster))}")
        else:
            paths = ledger.forget(place, file, cluster, earlier, purge)
            say(f"{'Erased' if purge else 'Withdrew'}{' earlier versions of' * earlier} {', '.join(paths)}")
        # Other files that are refused are reported, but they are no failure of this command.
        run_and_summarise(workspace)
        if purge:
            sweep(workspace.state, keep_days=0)
