"""Checks whether a month is ready to be closed, and closes it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb

from corehours.accounting.billing.checks import adjustment_problems, billing_warnings
from corehours.accounting.billing.closed import freeze, load_closed
from corehours.accounting.billing.funds import load_funds
from corehours.accounting.billing.money import shown_totals, totals
from corehours.accounting.billing.monthly_charges import NO_RATES, MonthlyCharges
from corehours.accounting.organisation.aliases import load_aliases
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.organisation.tree import load_organisation
from corehours.core.errors import ConfigError
from corehours.core.months import describe_months, local_time, month_span
from corehours.core.site import Site
from corehours.store.catalogue import Catalogue
from corehours.store.erasures import load_erasures
from corehours.store.views import open_published, require_published


@dataclass(frozen=True)
class Review:
    # With any obstacle, closing the month needs --force.
    obstacles: list[str]
    warnings: list[str]


def require_rates(site: Site) -> None:
    if not site.settings.rates:
        raise ConfigError(NO_RATES)


def review(site: Site, month: str) -> Review:
    """Looks for reasons not to close a month. The caller holds the lock and has just run the pipeline."""
    settings, tables = site.settings, require_published(site)
    require_rates(site)
    charges = MonthlyCharges(site, month, tables)
    obstacles = adjustment_problems(settings, tables, load_erasures(site).without_active())
    warnings = list(_charge_warnings(charges, tables))
    obstacles += map(str, load_organisation(settings.organisation, tables.parts("usage_daily")).problems)
    obstacles += load_aliases(settings).problems
    obstacles += load_funds(settings, Spellings(tables.parts("usage_daily"))).problems
    warnings += billing_warnings(settings, tables)
    if not charges.lines:
        obstacles.append("it has no charges")
    end = month_span(month, settings.timezone)[1]
    if all(cluster.retired for cluster in settings.clusters.values()) and time.time() < end:
        obstacles.append("it has not ended")
    with open_published(site, tables, ["job_runs"]) as connection:
        for name, cluster in settings.clusters.items():
            now = tables.notes["clusters"][name]["now"]
            if cluster.retired:
                continue
            if now is None or now < end:
                reach = (
                    f"end at {local_time(now, settings.timezone):%Y-%m-%d %H:%M}" if now else "are missing"
                )
                cause = (
                    "the month has not ended, or files are missing. If the cluster is out of service, set "
                    "`retired = true` for it"
                )
                obstacles.append(f"the records of {name} {reach}: {cause}")
            warnings += _still_running(connection, name, end, now or end)
    return Review(obstacles, warnings)


def _charge_warnings(charges: MonthlyCharges, tables: Catalogue) -> Iterator[str]:
    if corrections := [line for line in charges.lines if line["is_correction"]]:
        months = describe_months(line["corrects_month"] for line in corrections)
        yield f"it includes {shown_totals(totals(corrections))} of corrections to {months}"
    closed = load_closed(charges.site, tables)
    charged = {part.month or "" for part in tables.parts("charges")}
    if earlier := [month for month in charged - set(closed) if month < charges.month]:
        yield f"earlier months are still open: {describe_months(earlier)}; close them too"


def _still_running(
    connection: duckdb.DuckDBPyConnection, cluster: str, end: float, now: float
) -> Iterator[str]:
    running, longest = connection.execute(
        """
        SELECT count(*) FILTER (finish_time IS NULL), max(epoch(finish_time) - epoch(start_time))
        FROM job_runs WHERE cluster = ? AND epoch(start_time) < ?
        """,
        [cluster, end],
    ).fetchall()[0]
    later = "they will be charged as corrections in a later month"
    if running:
        yield f"{running:,} of its jobs on {cluster} {'is' if running == 1 else 'are'} still running; {later}"
    # Some schedulers record a job only when it ends.
    elif longest and now - end < longest:
        hours = f"{longest / 3600:,.1f} hours"
        yield f"jobs on {cluster} have run for up to {hours}, so some may still be running; {later}"


def close_month(site: Site, month: str) -> MonthlyCharges:
    """Freezes the month as it is published. The caller holds the lock, and has just run the pipeline."""
    tables = require_published(site)
    charges = MonthlyCharges(site, month, tables)
    if not charges.is_closed:
        today = local_time(time.time(), site.settings.timezone).date()
        freeze(site, tables, month, {**charges.letterhead, "closed_on": today.isoformat()})
    return MonthlyCharges(site, month, tables)
