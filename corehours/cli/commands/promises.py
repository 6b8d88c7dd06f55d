from corehours.cli import options
from corehours.cli.app import app
from corehours.cli.output import Format, print_rows, say
from corehours.cli.progress import working
from corehours.core.site import Site


@app.command()
@working("Reading the schedule")
def promises(
    cluster: options.OneCluster = None,
    at: options.At = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """List the waiting jobs for which Grid Engine had planned a start time, as qsched does."""
    from corehours.accounting.schedule.promises import promises_at
    from corehours.core.periods import parse_instant

    place = Site.locate(site)
    place.check_cluster(cluster)
    listing = promises_at(place, cluster, parse_instant(at, place.settings.timezone) if at else None)
    print_rows(listing.columns, listing.rows, output, spare=("h_vmem_gb", "promised_end"))
    when = listing.time.isoformat(timespec="seconds")
    if listing.time_is_estimate:
        when = f"about {when}"
    say(f"{'As of' if listing.rows else 'No job held a promise in'} the scheduling run at {when}.")
    say(
        "`corehours job ID` shows how a job's promise moved, and behind which jobs."
        if listing.rows
        else "Use --at TIME to look at an earlier scheduling run."
    )
