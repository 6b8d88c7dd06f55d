from corehours.cli.app import (
    BuiltSiteOption,
    FromOption,
    MonthOption,
    OneClusterOption,
    OutOption,
    ToOption,
    export,
)
from corehours.cli.output import say
from corehours.cli.progress import working
from corehours.core.site import Site
from corehours.core.words import counted


@export.command("swf")
@working("Exporting")
def export_swf(
    out: OutOption,
    site: BuiltSiteOption = None,
    cluster: OneClusterOption = None,
    month: MonthOption = None,
    first: FromOption = None,
    last: ToOption = None,
) -> None:
    """Write one cluster's finished runs as a trace in the Standard Workload Format.

    A run is chosen by the day of its arrival. Users, accounts and job names become numbers.
    """
    from corehours.core.periods import period_ends
    from corehours.replay.history import span_of
    from corehours.replay.sources import published_history
    from corehours.replay.swf_export import write_trace

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    name, zone = place.one_cluster(cluster), place.settings.timezone
    history = published_history(place, name, span_of(first, last, zone))
    rows, left_out = write_trace(history, out, name, place.cluster(name).timezone or zone)
    for reason, count in left_out.items():
        say(f"Left out {count:,}: {reason}")
    say(f"Wrote {counted(rows, 'run')} to {out}")
