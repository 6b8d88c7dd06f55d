from typing import Annotated

import typer

from corehours.cli.app import (
    BuiltSiteOption,
    ClusterOption,
    FromOption,
    MonthOption,
    OutOption,
    ToOption,
    export,
)
from corehours.cli.output import say
from corehours.cli.progress import working
from corehours.core.site import Site
from corehours.core.words import counted


@export.command("jobs")
@working("Exporting")
def export_jobs(
    out: OutOption,
    site: BuiltSiteOption = None,
    cluster: ClusterOption = None,
    month: MonthOption = None,
    first: FromOption = None,
    last: ToOption = None,
    hcs: Annotated[
        bool, typer.Option("--hcs", help="Write the narrower form that HPC Cost Simulator accepts.")
    ] = False,
) -> None:
    """Write the runs as a job CSV, with times in UTC.

    A run is chosen by the day of its start, or of its submission if it never started.
    """
    from corehours.accounting.cost.hcs.job_csv import write_hcs_csv
    from corehours.core.periods import parse_days, period_ends
    from corehours.outputs.export.job_csv import write_job_csv
    from corehours.outputs.export.selection import selected_runs
    from corehours.store.views import open_published

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    days = parse_days(first, last)
    if cluster is not None:
        place.cluster(cluster)
    with open_published(place) as connection:
        runs = selected_runs(connection, cluster, days, place.settings.timezone)
        if hcs:
            outcome = write_hcs_csv(runs, out)
            rows = outcome.rows
            for verb, counts in (("Left out", outcome.left_out), ("Changed", outcome.changed)):
                for what, count in counts.items():
                    say(f"{verb} {count:,}: {what}")
        else:
            rows = write_job_csv(runs, out)
    say(f"Wrote {counted(rows, 'run')} to {out}")
