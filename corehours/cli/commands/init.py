from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import say
from corehours.cli.progress import TerminalProgress
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.site import Site

_LISTED = 10


@app.command()
def init(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="The scheduler's files, or folders that hold them."),
    ],
    site: options.SiteFolder = None,
    timezone: Annotated[str | None, option("ZONE", "The site's time zone, such as America/New_York.")] = None,
    cluster: Annotated[
        str | None, option("NAME", "The name of the cluster. The default is the name of its scheduler.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing corehours.toml.")] = False,
) -> None:
    """Look at your files and write a commented corehours.toml."""
    import shlex

    from corehours.core.files import output_text
    from corehours.core.periods import parse_zone
    from corehours.engine.ingest.draft import draft_config, open_questions
    from corehours.engine.ingest.survey import survey
    from corehours.readers.registry import reader_plugins

    place = Site.locate(site)
    if place.config_file.exists() and not force:
        raise ConfigError(f"{place.config_file} exists; edit it, or replace it with --force")
    timezone = timezone and parse_zone(timezone)
    for failure in reader_plugins().failures:
        say(f"Warning: {failure}")
    found = survey(place, paths, TerminalProgress())
    for path, cause in list(found.passed_over.items())[:_LISTED]:
        say(f"Passed over {place.short_path(Path(path))}: {cause}")
    if len(found.passed_over) > _LISTED:
        say(f"Passed over {len(found.passed_over) - _LISTED:,} more.")
    if not found.entries:
        raise CorehoursError(
            "none of these files is in a format that corehours reads; docs/getting-started.md says what to "
            "collect"
        )
    with output_text(place.config_file) as file:
        file.write(draft_config(found, timezone, cluster))
    for scheduler, formats in found.formats.items():
        say(f"Found {scheduler}: " + ", ".join(f"{count} {name}" for name, count in sorted(formats.items())))
    questions = "".join(f"\n  - {question}" for question in open_questions(found, timezone))
    doubts = f" What the files cannot tell:{questions}" if questions else ""
    say(f"Wrote {place.config_file}.{doubts}")
    say(f"Then: corehours run{f' --site {shlex.quote(str(site))}' if site else ''}")
