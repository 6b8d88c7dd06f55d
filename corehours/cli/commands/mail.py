from pathlib import Path
from typing import Annotated

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, print_rows, say
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.words import counted

_COLUMNS = ["kind", "recipient", "subject", "state"]


@app.command()
def mail(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Write the messages as .eml files, and send nothing.")
    ] = False,
    out: Annotated[
        Path | None,
        option("FOLDER", "The folder into which --dry-run writes. The default is the site's folder outbox."),
    ] = None,
    resend: Annotated[
        bool,
        typer.Option(
            "--resend",
            help="Also send the messages that may already have been sent before a crash or a restore.",
        ),
    ] = False,
    log: Annotated[
        bool, typer.Option("--log", help="List the messages that have been sent, and send nothing.")
    ] = False,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Send the notices, statements and advice that are due, as `corehours run` does.

    It exits with 1 if a message could not be sent and has to wait for the next run.
    """
    from corehours.core.months import local_time
    from corehours.outputs.mail.delivery import WAITING, WRITTEN, send_mail, write_drafts
    from corehours.outputs.mail.publisher import OUTBOX
    from corehours.outputs.mail.record import SENT, MailRecord

    place = Site.locate(site)
    settings = place.settings.mail
    if log:
        entries = sorted(MailRecord(place).entries(), key=lambda entry: entry["time"])
        rows = (entry | {"time": local_time(int(entry["time"]), place.zone())} for entry in entries)
        print_records(["time", *_COLUMNS], rows, output)
        return
    is_dry = dry_run or settings.dry_run or out is not None
    if not settings.sender or not (is_dry or settings.host):
        needed = "sender" if is_dry else "host and sender"
        raise ConfigError(f"mail is off; set {needed} under [mail] in corehours.toml, as docs/mail.md shows")
    folder = out or place.root / OUTBOX
    delivery = write_drafts(place, folder, resend) if is_dry else send_mail(place, resend)
    listed = ((one.kind, one.recipient, one.subject, state) for one, state in delivery.letters)
    print_rows(_COLUMNS, listed, output)
    for warning in delivery.warnings:
        say(f"Warning: {warning}")
    messages = counted(delivery.count(WRITTEN if is_dry else SENT), "message")
    say(f"Wrote {messages} to {folder}, and sent none." if is_dry else f"Sent {messages}.")
    if delivery.count(WAITING):
        raise typer.Exit(1)
