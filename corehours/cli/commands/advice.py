from typing import Annotated

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, say
from corehours.core.site import Site
from corehours.core.words import counted

_SAVED = ("saved_core_hours", "saved_memory_gb_hours", "saved_limit_core_hours")
_ON_SCREEN = ("cluster", "user_name", "account", "name_pattern", "last_job_id", "runs", *_SAVED, "ask_for")


@app.command()
def advice(
    user: Annotated[str | None, option("NAME", "Show only the advice for this user's jobs.")] = None,
    account: Annotated[str | None, option("NAME", "Show only the advice for this account's jobs.")] = None,
    cluster: options.Cluster = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show what cores, memory and time recurring jobs should request, largest saving first."""
    from corehours.accounting.advice.listing import changes, ranked_advice
    from corehours.accounting.metrics.names import DisplayNames
    from corehours.accounting.metrics.viewer import EVERYONE, ViewerTables
    from corehours.schemas import contract

    place = Site.locate(site)
    place.check_cluster(cluster)
    found = ranked_advice(place, cluster, user, account)
    rows = [row | {"ask_for": row["flags"] or "; ".join(changes(row))} for row in found if changes(row)]
    if output == Format.table:
        with ViewerTables(place, EVERYONE) as tables:
            names = DisplayNames(tables)
        rows = [row | {"user_name": names.label(row["user_name"])} for row in rows]
        columns = _ON_SCREEN if len(place.settings.clusters) > 1 and not cluster else _ON_SCREEN[1:]
        print_records(columns, rows, output, spare=("account", "saved_limit_core_hours", "name_pattern"))
    else:
        print_records(contract("request_advice").names, rows, output)
    settings = place.settings.advice
    if not settings.enabled:
        say("Advice is switched off under [advice] in corehours.toml.")
    elif not found:
        say(
            f"There is no advice. Advice needs at least {settings.least_runs} runs of the same work, with "
            f"the same request, within the last {counted(settings.days, 'day')}."
        )
    elif len(found) > len(rows):
        say(f"Not shown: {counted(len(found) - len(rows), 'request')} that should stay the same.")
