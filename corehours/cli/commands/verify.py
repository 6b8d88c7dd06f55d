from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_rows, say
from corehours.cli.progress import TerminalProgress
from corehours.core.site import Site


@app.command()
def verify(
    data_docs: Annotated[
        Path | None, option("DIR", "Also write Great Expectations' Data Docs into this folder.")
    ] = None,
    site: options.SiteFolder = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Check the archive and the tables against their checksums, and say what must be rebuilt."""
    from corehours.outputs.operations import verify as checks
    from corehours.store.lock import writing

    place, progress = Site.locate(site), TerminalProgress()
    _ = place.settings  # Nothing may be created in a folder that is no site.
    with writing(place, progress):
        checked, damage = checks.verify(place, progress)
    if damage or output != Format.table:
        print_rows(checks.Damage._fields, damage, output)
    say(f"Checked {checked}: {len(damage) or 'none'} missing or damaged.")
    if damage and all(found.remedy == checks.REPAIRED for found in damage):
        say(
            "The ledger, which lists the archived files, has been repaired, and nothing is left to do. "
            "The exit status is 1 only because damage was found."
        )
    if damage:
        raise typer.Exit(1)
    if data_docs:
        from corehours.engine.validation.data_docs import build_data_docs

        say(f"Wrote {build_data_docs(place, data_docs, progress)}")
