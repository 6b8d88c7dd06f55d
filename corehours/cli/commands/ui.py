from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import say
from corehours.core.site import Site


@app.command()
def ui(
    port: Annotated[int, option("N", "The port to listen on, at 127.0.0.1.", min=1, max=65535)] = 3000,
    site: options.SiteFolder = None,
) -> None:
    """Start Dagster's UI and its daemon, which runs the nightly schedule. Ctrl-C stops them."""
    from corehours.cli.server import serve

    raise typer.Exit(serve(Site.locate(site), port, say))
