from typing import Annotated

import typer

from pipelines.cli.app import (
    ClusterOption,
    Format,
    FormatOption,
    FromOption,
    MonthOption,
    SiteOption,
    ToOption,
    app,
)
from pipelines.cli.progress import working


@app.command()
@working("Adding up")
def usage(
    by: Annotated[
        str,
        typer.Option(metavar="LIST", help="Any of account, user, queue, month, day, cluster, with commas."),
    ] = "account",
    month: MonthOption = None,
    first: FromOption = None,
    last: ToOption = None,
    cluster: ClusterOption = None,
    site: SiteOption = None,
    output: FormatOption = Format.table,
) -> None:
    """Show who used what: core-, GPU- and node-hours."""
    from corehours.periods import parse_days, period_ends
    from corehours.site import Site
    from corehours.usage.summary import usage_by
    from pipelines.cli.output import print_rows, say

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.settings.timezone)
    if cluster:
        place.cluster(cluster)
    dimensions = [name.strip().lower() for name in by.split(",") if name.strip()]
    columns, rows = usage_by(place, dimensions, parse_days(first, last), cluster)
    print_rows(columns, rows, output)
    if not rows:
        say("There is no usage in that period; `corehours status` shows the months with data.")
