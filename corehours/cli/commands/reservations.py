from typing import Annotated, Literal

import typer

from corehours.cli import options
from corehours.cli.app import app, option
from corehours.cli.output import Format, print_records, print_table, say
from corehours.cli.progress import working
from corehours.core.errors import ConfigError
from corehours.core.site import Site

_LISTS = ("authorized_users", "authorized_groups", "authorized_hosts", "authorized_accounts")
_RARE_LISTS = ("authorized_qos", "authorized_partitions")
_SPARE = (
    *("idle_license_hours", "idle_gpu_hours", "down_core_hours", "planned", "kind", "used_core_hours"),
    *("held", "owner", "cluster", "state", "name"),
)
_COLLECT = "docs/reservations.md says what to collect."


ReservationKind = Literal["one_off", "standing", "maintenance"]


KindOption = Annotated[ReservationKind | None, typer.Option(help="Show only reservations of this kind.")]


@app.command()
@working("Adding up")
def reservations(
    kind: KindOption = None,
    resources: Annotated[
        bool,
        typer.Option("--resources", help="Show a row for each GPU model, licence and resource of your own."),
    ] = False,
    month: options.Month = None,
    first: options.From = None,
    last: options.To = None,
    cluster: options.Cluster = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """List reservations with their used and idle hours, the most wasteful first."""
    from corehours.accounting.reservations.summary import (
        has_unknown_use,
        reservations_by_waste,
        resources_by_waste,
    )
    from corehours.core.periods import parse_days, period_ends

    place = Site.locate(site)
    first, last = period_ends(month, first, last, place.zone)
    place.check_cluster(cluster)
    if resources:
        table = resources_by_waste(place, parse_days(first, last), cluster, kind)
        print_table(table, output, ("down_hours", "reservation_name", "cluster"))
        if not table.num_rows:
            say("None of these reservations is known to have held GPUs, licences or resources of your own.")
        return
    table = reservations_by_waste(place, parse_days(first, last), cluster, kind)
    print_table(table, output, _SPARE)
    if not table.num_rows:
        advice = (
            (" in that period. Leave out --from and --to to list them all.")
            if first or last
            else f". {_COLLECT}"
        )
        say(f"No {f'{kind} ' if kind else ''}reservations are known{advice}")
    elif has_unknown_use(table):
        say(
            "Used and idle hours leave out time for which there are no job records, or none that name "
            "reservations. For Slurm, add Reservation and ReservationId to sacct's --format."
        )


@app.command()
def access(
    cluster: options.OneCluster = None,
    user: Annotated[
        str | None,
        option("NAME", "The user who would submit the job. Without it, the access lists are shown."),
    ] = None,
    host: Annotated[
        str | None, option("NAME", "The full name of the host from which the job is submitted.")
    ] = None,
    groups: Annotated[str | None, option("A,B", "All the user's Unix groups, separated by commas.")] = None,
    account: Annotated[str | None, option("NAME", "The job's Slurm account.")] = None,
    qos: Annotated[str | None, option("NAME", "The job's Slurm QOS.")] = None,
    partition: Annotated[str | None, option("NAME", "The job's Slurm partition.")] = None,
    reservation: Annotated[
        str | None, option("ID", "Show only the reservation with this ID or name.")
    ] = None,
    kind: KindOption = None,
    site: options.BuiltSite = None,
    output: options.OutputFormat = Format.table,
) -> None:
    """Show who may use each reservation, or which rule allows or denies one user."""
    from corehours.accounting.reservations.access import Applicant, decide
    from corehours.accounting.reservations.summary import access_lists, parent_accounts

    if user is None and (host or groups or account or qos or partition):
        raise ConfigError("--host, --groups, --account, --qos and --partition describe one user; add --user")
    place = Site.locate(site)
    cluster = place.one_cluster(cluster)
    rows = access_lists(place, cluster, kind, reservation)
    if user is None:
        lists = [*_LISTS, *(name for name in _RARE_LISTS if any(row[name] for row in rows))]
        if output == Format.table:
            lists = [name for name in lists if any(row[name] for row in rows)]
            for row in rows:
                row |= {name: row[name].replace(",", ", ") for name in lists if row[name]}
        columns = ["reservation_id", "name", "state", "owner", *lists]
    else:
        name, _, own_host = user.strip().partition("@")
        own_groups = None if groups is None else [group.strip() for group in groups.split(",")]
        parents = parent_accounts(place, cluster, account) if account else None
        applicant = Applicant(name, host or own_host or None, own_groups, account, qos, partition, parents)
        rows = [row | decide(row, applicant)._asdict() for row in rows]
        columns = ["reservation_id", "name", "state", "allowed", "rule"]
    print_records(columns, rows, output, spare=("state", "owner"))
    if not rows:
        say(f"No {f'{kind} ' if kind else ''}reservations of {cluster} are known. {_COLLECT}")
    if unknown := [row["reservation_id"] for row in rows if row["access_method"] is None]:
        more = " and more" if len(unknown) > 5 else ""
        which = "these" if len(unknown) == len(rows) else ", ".join(unknown[:5]) + more
        say(f"No record gives the access lists of {which}, so they may well be restricted. {_COLLECT}")
    if user is None and len(unknown) < len(rows):
        say("An entry with - denies. --user NAME applies the lists in the scheduler's own order.")
