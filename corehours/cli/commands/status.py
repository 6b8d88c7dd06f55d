from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import Format, print_records, print_rows
from corehours.cli.progress import working
from corehours.core.site import Site


@app.command()
@working("Checking")
def status(
    files: Annotated[
        bool, typer.Option("--files", help="List every input file instead of the summary.")
    ] = False,
    site: options.SiteFolder = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show the files that were read or refused, gaps and stale months. It exits with 1 on a problem."""
    from corehours.outputs.operations.status import FILE_COLUMNS, Line, file_rows, status_lines

    place = Site.locate(site)
    lines = status_lines(place)
    if files:
        print_records(
            FILE_COLUMNS,
            file_rows(place),
            output,
            spare=("format", "cluster", "skipped", "duplicate", "kept"),
        )
    else:
        print_rows(Line._fields, lines, output)
    raise typer.Exit(int(any(line.status == "problem" for line in lines)))
