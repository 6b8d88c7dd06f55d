"""Finds prices of zero that were meant to make runs free, but that another entry outranks."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import duckdb

from corehours.accounting.billing.rates import describe
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.database import connect
from corehours.core.months import DISTANT_DAY, day_start
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.billing import SELECTORS, SWITCHES, Rate, key_of
from corehours.core.settings.load import place_of_setting
from corehours.core.site import Site
from corehours.core.words import counted
from corehours.store.catalogue import Catalogue
from corehours.store.parquet import attach_parts

# A correction takes a charge back under the same entry, so what has been mended adds up to nothing.
_CHARGED = """
    SELECT rate_entry, count(*) FROM (
        SELECT rate_entry, run_id FROM job_charges
        WHERE kind = 'usage' AND rate > 0 AND epoch(end_time) > $since AND epoch(start_time) < $until
            AND (resource = $term OR starts_with(resource, $prefix)) AND {conditions}
        GROUP BY ALL HAVING sum(resource_seconds) > 0
    ) GROUP BY ALL ORDER BY ALL
"""
_CONDITIONS = {
    "account": "list_contains($account, account)",
    "queue": "queue = $queue",
    "cluster": "cluster = $cluster",
    "qos": "run_id IN (SELECT run_id FROM job_runs WHERE qos = $qos)",
    "gpu_model": "run_id IN (SELECT run_id FROM job_runs WHERE lower(gpu_model) = $gpu_model)",
}


def outranked_warnings(site: Site, tables: Catalogue) -> Iterator[str]:
    rates = site.settings.rates
    zeros = [
        (index, term)
        for index, rate in enumerate(rates)
        for term, price in rate.terms.items()
        if term not in SWITCHES and price == 0 and any(rate.selection)
    ]
    if not zeros:
        return
    accounts = Spellings(tables.parts("usage_daily"))
    with connect() as connection:
        for table in ("job_charges", "job_runs"):
            attach_parts(connection, table, tables.parts(table))
        for index, term in zeros:
            for entry, runs in _charged(
                connection, rates, rates[index], term, accounts, site.settings.timezone
            ):
                winner = _winner(rates, entry, term)
                # An entry that repeats the conditions and adds to them is an exception made on purpose.
                if winner is not None and not _narrows(rates[winner], rates[index]):
                    key = key_of(term).removesuffix(f".{ANY_NAME}")
                    place = place_of_setting(site.config_file, ("rates", index, key.partition(".")[0]))
                    yield (
                        f"{place}: {key} = 0 in rates[{index + 1}] is outranked by rates[{winner + 1}] "
                        f"({entry}) for {counted(runs, 'run')}. To exempt them from every price, write the "
                        f"line free = true in rates[{index + 1}]"
                    )


def _charged(
    connection: duckdb.DuckDBPyConnection,
    rates: Sequence[Rate],
    zero: Rate,
    term: str,
    accounts: Spellings,
    zone: str,
) -> list[tuple[str, int]]:
    """The entries that charge runs which meet the conditions of `zero`, each with its number of runs."""
    later = [
        r.first for r in rates if r.selection == zero.selection and term in r.terms and r.first > zero.first
    ]
    end = min(zero.last, DISTANT_DAY) + timedelta(days=1) if zero.last else min(later, default=DISTANT_DAY)
    values: dict[str, Any] = {n: value for n, value in zip(SELECTORS, zero.selection, strict=True) if value}
    conditions = " AND ".join(_CONDITIONS[name] for name in values)
    if zero.account:
        values["account"] = [zero.account, *accounts.of(zero.account)]
    values |= {"since": day_start(zero.first, zone), "until": day_start(end, zone), "term": term}
    values["prefix"] = term.removesuffix(ANY_NAME) if term.endswith(ANY_NAME) else None
    return connection.execute(_CHARGED.format(conditions=conditions), values).fetchall()


def _winner(rates: Sequence[Rate], entry: str, term: str) -> int | None:
    key = key_of(term).partition(".")[0]
    for index, rate in enumerate(rates):
        if describe(rate).casefold() == entry.casefold() and getattr(rate, key) is not None:
            return index
    return None


def _narrows(winner: Rate, zero: Rate) -> bool:
    return all(own in (None, other) for own, other in zip(zero.selection, winner.selection, strict=True))
