from typing import Annotated

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, print_rows, say
from corehours.cli.progress import working
from corehours.core.site import Site

_DIMENSIONS = ("account", "user", "month", "cluster", "queue", "project", *options.LSF_DIMENSIONS)


@app.command()
@working("Adding up")
def charges(
    by: Annotated[
        str,
        option(
            "LIST",
            f"What to group by, separated by commas. Choose from {', '.join(_DIMENSIONS)} and your own "
            "columns.",
            autocompletion=options.completing(*_DIMENSIONS),
        ),
    ] = "account",
    account: Annotated[str | None, option("NAME", "Include only this account.")] = None,
    month: options.Month = None,
    first: Annotated[str | None, option("YYYY-MM", "The first month to include.", "--from")] = None,
    last: Annotated[str | None, option("YYYY-MM", "The last month to include.", "--to")] = None,
    cluster: options.Cluster = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Add up what is charged, by account or by a column of your own.

    The rows add up exactly to the statements. Charges that belong to no run have rows of their own, and
    the column `charged_for` says what they are.
    """
    from corehours.accounting.billing.breakdown import charges_by
    from corehours.accounting.metrics.names import with_labels
    from corehours.core.periods import parse_months, period_ends

    place = Site.locate(site)
    months = parse_months(*period_ends(month, first, last, place.zone))
    place.check_cluster(cluster)
    dimensions = [name.strip().lower() for name in by.split(",") if name.strip()]
    columns, rows = charges_by(place, dimensions, months, cluster, account)
    if output == Format.table:
        for row in rows:
            if row.get("charged_for", "run") == "run":
                row |= {name: "(none)" for name in columns if row[name] is None and name != "amount"}
        print_rows(
            columns, with_labels(place, columns, [[row[name] for name in columns] for row in rows]), output
        )
    else:
        print_records(columns, rows, output)
    if not rows:
        say("There are no such charges; `corehours charges --by month,account` shows what there is.")
