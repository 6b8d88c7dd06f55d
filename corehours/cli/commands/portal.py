from pathlib import Path
from typing import Annotated, Any

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import say
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.site import Site

# Each request may keep the cores busy, so more threads would only take more memory.
_THREADS = 4


@app.command()
def portal(
    port: Annotated[int, option("N", "The port to listen on.", min=1, max=65535)] = 8050,
    host: Annotated[str, option("ADDRESS", "The address to listen on.")] = "127.0.0.1",
    socket: Annotated[Path | None, option("FILE", "Listen on this Unix socket instead of a port.")] = None,
    site: options.SiteFolder = None,
) -> None:
    """Serve the web portal, in which users, group leaders and staff find their own answers."""
    import logging

    from waitress import create_server

    from corehours.outputs.portal.app import create_app

    place = Site.locate(site)
    settings = place.settings.portal
    if socket and socket.exists() and not socket.is_socket():
        raise ConfigError(f"{socket} exists, and is no socket; give --socket another path")
    application = create_app(place.root, is_on_socket=socket is not None)
    # Whoever can write to the socket can claim any name, so it is for the owner and the group alone.
    where: dict[str, Any] = (
        {"unix_socket": str(socket), "unix_socket_perms": "660"} if socket else {"host": host, "port": port}
    )
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(
            application,
            url_prefix=settings.path_prefix,
            threads=_THREADS,
            connection_limit=500,
            max_request_body_size=4096,
            ident="corehours",
            **where,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CorehoursError(
            f"the portal cannot listen on {socket or f'{host}:{port}'}: {cause}; check the address, or "
            "choose another"
        ) from None
    address = (settings.url or f"http://{host}:{port}{settings.path_prefix}").rstrip("/")
    say(f"The portal is at {socket or address}. Ctrl-C stops it.")
    if token := application.extensions["login"].token:
        say("No login is set up under [portal], so only you can enter. This link works once:")
        print(f"{address}/login?token={token}", flush=True)
    server.run()
