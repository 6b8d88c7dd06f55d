import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_exactly, print_table, print_text, say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.core.words import counted, listed

Form = Literal["table", "text", "html", "csv", "json", "xlsx"]


@app.command()
@working("Drawing up")
def statement(
    account: Annotated[
        str | None, option("NAME", "The account. Without it, you get an overview of all accounts.")
    ] = None,
    unit: Annotated[
        str | None, option("NAME", "A unit of the organisation. Its statement includes everything under it.")
    ] = None,
    month: Annotated[
        str | None,
        option(
            "MONTH",
            "The month, as YYYY-MM, `last` or `this`. The default is the latest month that has charges.",
        ),
    ] = None,
    quarter: options.Quarter = None,
    fiscal_year: options.FiscalYear = None,
    jobs: Annotated[bool, typer.Option("--jobs", help="List each job too.")] = False,
    every: Annotated[
        bool,
        typer.Option(
            "--all", help="Write a statement for each account and unit into the folder that --out names."
        ),
    ] = False,
    out: Annotated[
        Path | None, option("PATH", "The file or folder to write. Without it, the statement is printed.")
    ] = None,
    form: Annotated[
        Form | None,
        typer.Option(
            "--format",
            help="The format of the statement. By default, the ending of --out decides. Otherwise it is "
            "html with --all, and text without.",
        ),
    ] = None,
    explain: Annotated[
        str | None, option("JOB", "Show how this job's charges were calculated, in all months.")
    ] = None,
    cluster: Annotated[str | None, option("NAME", "The cluster of the job in --explain.")] = None,
    site: options.SiteFolder = None,
) -> None:
    """Show or write an account's statement for a month, quarter or year, by user."""
    from corehours.accounting.billing.adjustments import load_adjustments
    from corehours.accounting.billing.documents import SUFFIXES, render, write_statement, write_statements
    from corehours.accounting.billing.invoices import load_charges
    from corehours.accounting.billing.layout import lay_out
    from corehours.accounting.billing.pages import as_text
    from corehours.accounting.organisation.tree import load_organisation
    from corehours.core.periods import named_period

    place, form = Site.locate(site), "text" if form == "table" else form
    period = named_period(month, quarter, fiscal_year, place.zone, lambda: place.settings.fiscal_year_start)
    if explain is not None:
        if out or every or form in ("html", "xlsx"):
            raise ConfigError("--explain prints text, CSV or JSON, and takes neither --out nor --all")
        _explain(place, explain, cluster, form or "text")
        return
    if cluster:
        raise ConfigError("--cluster goes with --explain; a statement covers all clusters")
    if [account is not None, unit is not None, every].count(True) > 1:
        raise ConfigError("give only one of --account, --unit and --all")
    if not out and (every or form == "xlsx"):
        raise ConfigError("--all needs --out FOLDER" if every else "--format xlsx needs --out FILE")
    if out and out.is_dir() and not every:
        raise ConfigError(f"{out} is a folder; name a file, or add --all for a file for each account")
    if out and every and out.exists() and not out.is_dir():
        raise ConfigError(f"{out} is a file; with --all, --out names a folder")
    endings = {suffix: name for name, suffix in SUFFIXES.items()} | {".htm": "html", "": "text"}
    chosen = form or ("html" if every else endings.get(out.suffix.lower() if out else ""))
    if chosen is None:
        raise ConfigError(
            f"the ending of {out} names no format; use {', '.join(SUFFIXES.values())} or --format"
        )

    charges = load_charges(place, period)
    if not charges.is_closed:
        omissions = load_adjustments(place.settings).omissions()
        for warning in (*omissions, *load_organisation(place.settings.organisation).warnings):
            say(f"Warning: {warning}")
        if out:
            month, *later = (one.month for one in charges.months if not one.is_closed)
            others = f", once you close {listed(later)} too" if later else ""
            say(f"{month} is open, so this is provisional; `corehours close {month}` makes it final{others}.")
    if every and out:
        paths = write_statements(charges, out, chosen, jobs)
        say(f"Wrote {counted(len(paths), 'statement')} to {out}")
        return
    name = account if unit is None else unit
    wanted = charges.overview() if name is None else charges.statement(name, as_unit=unit is not None)
    if out:
        write_statement(wanted, out, chosen, jobs)
        say(f"Wrote {out}")
    elif chosen == "text" and sys.stdout.isatty():
        print_text(as_text(lay_out(wanted, jobs), _fitted).rstrip())
    else:
        print_exactly(render(wanted, chosen, jobs).decode())


def _fitted(columns: Sequence[str], rows: list[list[str]], footer: list[list[str]]) -> list[str]:
    from corehours.accounting.billing.layout import NUMBERS
    from corehours.accounting.billing.pages import plain_table
    from corehours.cli.terminal import Column, fit

    lines, width = plain_table(columns, rows, footer), shutil.get_terminal_size().columns
    if max(map(len, lines)) <= width:
        return lines
    cells = zip(columns, *rows, *footer, strict=True)
    table = [Column(name, texts, name in NUMBERS) for name, *texts in cells]
    lines, left_out = fit(table, width, spare=("Name", "Cluster", "From", "User", "Rate"))
    lines = [line if line.strip("─ ") else line.replace("─", "-") for line in lines]
    if left_out:
        lines.append(f"No room for {', '.join(left_out)}; use --out FILE or a pipe to get every column.")
    return lines


def _explain(place: Site, job: str, cluster: str | None, form: Form) -> None:
    from corehours.accounting.billing.explain import charges_of_job, explain_job

    text = explain_job(place, job, cluster)
    if form == "text":
        print_text(text.rstrip("\n"))
    else:
        print_table(charges_of_job(place, job, cluster), Format(form))
