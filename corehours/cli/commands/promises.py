from corehours.cli.app import AtOption, BuiltSiteOption, FormatOption, OneClusterOption, app
from corehours.cli.output import Format, print_rows, say
from corehours.cli.progress import working
from corehours.core.site import Site


@app.command()
@working("Reading the schedule")
def promises(
    cluster: OneClusterOption = None,
    at: AtOption = None,
    site: BuiltSiteOption = None,
    output: FormatOption = Format.table,
) -> None:
    """List the Grid Engine jobs that held a promised start, as qsched does."""
    from corehours.accounting.schedule.promises import promises_at
    from corehours.core.periods import parse_instant

    place = Site.locate(site)
    if cluster:
        place.cluster(cluster)
    listing = promises_at(place, cluster, parse_instant(at, place.settings.timezone) if at else None)
    print_rows(listing.columns, listing.rows, output, spare=("h_vmem_gb", "promised_end"))
    when = listing.time.isoformat(timespec="seconds")
    if listing.time_is_estimate:
        when = f"about {when}"
    say(f"{'As of' if listing.rows else 'No job held a promise in'} the scheduling run at {when}.")
    say(
        "`corehours job ID` shows how a job's promise moved, and behind which jobs."
        if listing.rows
        else "--at TIME looks at an earlier one."
    )
