from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import Format, print_rows
from corehours.cli.progress import working
from corehours.core.site import Site


@app.command()
def sql(
    query: Annotated[
        str, typer.Argument(help="A query in DuckDB's SQL, or - to read one from standard input.")
    ],
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Query the published tables. Times are shown in UTC; SHOW TABLES lists the tables."""
    import sys

    from corehours.store.user_sql import stream_query

    text = sys.stdin.read() if query == "-" else query
    with working("Querying"), stream_query(Site.locate(site), text) as (columns, rows):
        print_rows(columns, rows, output)
