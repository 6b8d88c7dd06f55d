from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, local_path
from corehours.cli.output import say
from corehours.cli.progress import TerminalProgress
from corehours.core.site import Site
from corehours.core.words import counted, file_size


@app.command()
def backup(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", callback=local_path, help="A new folder, or the folder of an earlier backup."
        ),
    ],
    site: options.SiteFolder = None,
) -> None:
    """Copy the archive, the closed months and the settings to a folder. Only what is new is copied."""
    from corehours.outputs.operations.backup import OUTSIDE, back_up
    from corehours.outputs.operations.verify import FileCounts
    from corehours.store.lock import writing

    place, copy, progress = Site.locate(site), Site(folder.expanduser().resolve()), TerminalProgress()
    _ = place.settings  # Nothing may be created in a folder that is no site.
    with writing(place, progress):
        done = back_up(place, copy, progress)
    for file in done.outside:
        say(f"{file} is outside the site, so its copy is below {copy.root / OUTSIDE}.")
    for problem in done.problems:
        say(f"Error: {problem}")
    say(f"Copied {counted(done.files, 'file')} ({file_size(done.size)}) to {copy.root}.")
    if done.problems:
        raise typer.Exit(1)
    held = FileCounts(done.input_files, done.closed_files)
    say(f"The backup holds {held}, as well as the settings and the archive's own lists.")
