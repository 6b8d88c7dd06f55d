from pathlib import Path
from typing import Annotated

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import print_exactly
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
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
        str | None,
        option("NAME", "Write the report for this account alone. It names nobody outside the account."),
    ] = None,
    year: Annotated[
        int | None,
        option(
            "YEAR",
            "Write the annual report for this year. It covers all clusters, and compares them with the "
            "year before.",
            min=1971,
            max=2999,
        ),
    ] = None,
    fiscal_year: options.FiscalYear = None,
    unit: Annotated[
        str | None, option("NAME", "Limit the annual report to this unit of the organisation.")
    ] = None,
    sections: Annotated[str | None, option("LIST", "Write only these sections, separated by commas.")] = None,
    out: Annotated[
        Path | None, option("FILE", "The file to write. By default, it goes into the site's folder `report`.")
    ] = None,
) -> None:
    """Write the report, one HTML file that works offline, and print its path."""
    from urllib.parse import quote

    from corehours.accounting.metrics.query import names_in
    from corehours.core.periods import NamedPeriod, named_period, parse_days, period_ends
    from corehours.outputs.report.annual import write_annual_report
    from corehours.outputs.report.build import write_report
    from corehours.outputs.report.nightly import report_file

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    if sum(map(bool, (year, fiscal_year, first or last))) > 1:
        raise ConfigError("give only one of --year, --fiscal-year and another period")
    annual = named_period(None, None, fiscal_year, place.zone, lambda: place.settings.fiscal_year_start)
    annual = NamedPeriod(str(year), f"{year}-01", f"{year}-12") if year else annual
    if unit is not None and not annual:
        raise ConfigError("--unit narrows the annual report, so it needs --year or --fiscal-year")
    chosen = None if sections is None else names_in(sections.lower().replace("licence", "license"))
    choices = {"year": annual.name if annual else None, "cluster": cluster, "unit": unit, "account": account}
    choices |= {"from": first, "to": last, "sections": "-".join(chosen) if chosen else None}
    # A narrower report must not take the place of the nightly one.
    name = "-".join(f"{key}-{quote(value, safe='')}" for key, value in choices.items() if value is not None)
    target = out or report_file(place).with_name(f"{name or 'index'}.html")
    if annual:
        write_annual_report(place, target, annual, cluster, unit, account, chosen)
    else:
        write_report(
            place, target, cluster, parse_days(first, last) if first or last else None, account, chosen
        )
    print_exactly(f"{target}\n")
