from typing import Annotated

import typer

from corehours.cli.app import SiteOption, app
from corehours.cli.output import say
from corehours.core.site import Site


@app.command()
def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The port, on 127.0.0.1.")] = 3000,
    site: SiteOption = None,
) -> None:
    """Start Dagster's UI and its daemon, which runs the nightly schedule. Ctrl-C stops them."""
    from corehours.cli.server import serve

    raise typer.Exit(serve(Site.locate(site), port, say))
