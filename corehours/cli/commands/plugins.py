import typer

from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import Format, print_rows, say


@app.command()
def plugins(output: options.OutputFormat = Format.table) -> None:
    """List the installed plug-ins. It exits with 1 if one fails to load."""
    from corehours.core.plugins import LOAD_REMEDY
    from corehours.outputs.operations.plugins import PluginRow, plugin_rows

    rows = plugin_rows()
    if rows or output != Format.table:
        print_rows(PluginRow._fields, rows, output)
    else:
        say("No plug-in is installed.")
    if any(row.status == "failed" for row in rows):
        say(f"{LOAD_REMEDY}.")
        raise typer.Exit(1)
