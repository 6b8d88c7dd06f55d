from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_rows, say
from corehours.cli.progress import TerminalProgress, working
from corehours.core.errors import CorehoursError
from corehours.core.site import Site
from corehours.core.words import counted

if TYPE_CHECKING:
    from corehours.accounting.cost.prices.table import PriceTable

prices = typer.Typer(help="List, import and update price tables.", invoke_without_command=True)
app.add_typer(prices, name="prices")

SizesOption = Annotated[
    Path | None,
    option(
        "FILE",
        "A CSV file that describes the instance types. It has instance_type, vcpus, memory_gib and any "
        "other columns about hardware.",
    ),
]


Vendor = Literal["aws", "azure"]


@prices.callback()
def without_command(
    context: typer.Context, site: options.SiteFolder = None, output: options.OutputFormat = Format.table
) -> None:
    context.default_map = {"list": {"site": site, "output": output}, "show": {"output": output}}
    if not context.invoked_subcommand:
        list_tables(site, output)


@prices.command("list")
def list_tables(site: options.SiteFolder = None, output: options.OutputFormat = Format.table) -> None:
    """List the price table of each scenario, with its source and date."""
    from corehours.accounting.cost.prices.table import load_prices
    from corehours.accounting.cost.rules import price_file, scenarios_of
    from corehours.core.settings.site import Settings

    place, rows = Site.locate(site), []
    settings = place.settings if site or place.config_file.exists() else Settings()
    for name, scenario in scenarios_of(settings).items():
        table = load_prices(price_file(scenario))
        file = place.short_path(scenario.prices) if scenario.prices else "(built in)"
        rows.append([name, file, len(table.types), table.currency, table.date, table.source])
        _warn(table)
    print_rows(["scenario", "file", "instance_types", "currency", "date", "source"], rows, output)


@prices.command()
def show(
    file: Annotated[
        Path | None, typer.Argument(help="A price table. The default is the built-in table.")
    ] = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Check a price table and print its instance types."""
    from corehours.accounting.cost.prices.table import BUILT_IN, load_prices

    table = load_prices(file or BUILT_IN)
    say(f"Prices: {table.describe()}")
    _warn(table)
    columns = table.columns
    rows = ([row.cell(name) for name in columns] for row in table.types)
    whole = ([int(c) if type(c) is float and c.is_integer() else c for c in row] for row in rows)
    main = ("instance_type", "vcpus", "memory_gib", "gpus", "on_demand", "spot")
    # A narrow terminal drops the hardware's columns before the prices of commitments.
    print_rows(columns, whole, output, spare=[name for name in columns if name not in main])


@prices.command("import")
@working("Reading the prices")
def import_files(
    files: Annotated[
        list[Path], typer.Argument(help="The price files to import. They are merged into one table.")
    ],
    out: options.Out,
    region: Annotated[str | None, option("CODE", "The region to import, if the files have several.")] = None,
    sizes: SizesOption = None,
    date: Annotated[
        datetime | None, option("YYYY-MM-DD", "The date on which the prices apply.", formats=["%Y-%m-%d"])
    ] = None,
) -> None:
    """Make a price table from AWS's price list and savings plans, Azure's retail prices, HPC Cost Simulator's
    instance_type_info.json or a plain CSV."""
    from dataclasses import replace

    from corehours.accounting.cost.prices.importing import gather, with_sizes

    gathered = with_sizes(sizes, region)
    if date:
        gathered.day = date.date()
    table = gather(files, gathered)
    _write(replace(table, date=date.date()) if date else table, out, gathered.warnings)


@prices.command()
def update(
    vendor: Annotated[Vendor, typer.Argument(help="The cloud vendor.")],
    region: Annotated[str, option("CODE", "The region, such as us-east-1 or eastus.")],
    out: options.Out,
    sizes: SizesOption = None,
    url: Annotated[
        str | None, option("ADDRESS", "Download from this mirror instead of the vendor's own address.")
    ] = None,
) -> None:
    """Download the vendor's public prices. If anything fails, the old table is kept."""
    from corehours.accounting.cost.prices.download import download
    from corehours.accounting.cost.prices.importing import with_sizes

    gathered = with_sizes(sizes, region)
    try:
        table = download(vendor, gathered, out, url, TerminalProgress())
    except CorehoursError:
        say(f"{out} was left as it was." if out.exists() else "Nothing was written.")
        raise
    _write(table, out, gathered.warnings)


def _write(table: "PriceTable", out: Path, warnings: list[str]) -> None:
    from corehours.accounting.cost.prices.table import write_table

    write_table(table, out)
    say(f"Wrote {counted(len(table.types), 'instance type')} to {out}: {table.describe()}")
    if "spot" not in table.columns:
        warnings = [*warnings, "there are no spot prices"]
    _warn(table, *warnings)


def _warn(table: "PriceTable", *more: str) -> None:

    for warning in (*table.warnings(), *more):
        say(f"Warning: {warning}")
