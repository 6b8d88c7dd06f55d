from pathlib import Path
from typing import Annotated

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import print_exactly
from corehours.cli.progress import working
from corehours.core.site import Site


@app.command()
@working("Writing the report")
def report(
    site: options.BuiltSite = None,
    cluster: options.Cluster = None,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
    account: Annotated[
        str | None, option("NAME", "A group's own page, with nobody else's names in it.")
    ] = None,
    out: Annotated[
        Path | None, option("FILE", "The file to write. Default: in the site's folder report.")
    ] = None,
) -> None:
    """Write the report, one HTML file that works offline, and print its path."""
    from urllib.parse import quote

    from corehours.core.periods import parse_days, period_ends
    from corehours.outputs.report.build import write_report
    from corehours.outputs.report.nightly import report_file

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    days = parse_days(first, last) if first or last else None
    choices = {"cluster": cluster, "account": account, "from": first, "to": last}
    # A narrower report must not take the place of the nightly one.
    name = "-".join(f"{key}-{quote(value, safe='')}" for key, value in choices.items() if value is not None)
    target = out or report_file(place).with_name(f"{name or 'index'}.html")
    write_report(place, target, cluster, days, account)
    print_exactly(f"{target}\n")
