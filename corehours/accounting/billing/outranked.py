"""Finds prices of zero that were meant to make runs free, but that another entry outranks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from corehours.accounting.billing.rates import describe
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.months import DISTANT_DAY, day_start
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.billing import SELECTORS, SWITCHES, Rate, key_of
from corehours.core.settings.load import place_of_setting
from corehours.core.site import Site
from corehours.core.words import counted
from corehours.engine.remembered import remembered_rows
from corehours.store.catalogue import Catalogue, Part

_CHARGED = """
    FROM job_charges
    WHERE kind = 'usage' AND rate > 0 AND epoch(end_time) > $since AND epoch(start_time) < $until
        AND (resource = $term OR starts_with(resource, $prefix)) AND {conditions}
"""
# A correction takes a charge back under the same entry, so what has been mended adds up to nothing.
_RUNS = """
    SELECT count(*) FROM (
        SELECT run_id {charged} AND rate_entry = $entry GROUP BY ALL HAVING sum(resource_seconds) > 0
    )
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
    for index, term in zeros:
        charged, values = _charges_of(rates, rates[index], term, accounts, site.settings.timezone)
        for entry, parts in sorted(_files_by_entry(tables, charged, values).items()):
            winner = _winner(rates, entry, term)
            # An entry that repeats the conditions and adds to them is an exception made on purpose.
            if winner is None or _narrows(rates[winner], rates[index]):
                continue
            read = _with_runs(parts, tables, charged)
            ((runs,),) = remembered_rows(_RUNS.format(charged=charged), read, entry=entry, **values)
            if runs:
                key = key_of(term).removesuffix(f".{ANY_NAME}")
                place = place_of_setting(site.config_file, ("rates", index, key.partition(".")[0]))
                yield (
                    f"{place}: {key} = 0 in rates[{index + 1}] is outranked by rates[{winner + 1}] "
                    f"({entry}) for {counted(runs, 'run')}. To exempt them from every price, write the "
                    f"line free = true in rates[{index + 1}]"
                )


def _charges_of(
    rates: Sequence[Rate], zero: Rate, term: str, accounts: Spellings, zone: str
) -> tuple[str, dict[str, Any]]:
    """SQL for the charges of the runs that meet the conditions of `zero`, and its parameters."""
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
    return _CHARGED.format(conditions=conditions), values


def _files_by_entry(tables: Catalogue, charged: str, values: dict[str, Any]) -> dict[str, list[Part]]:
    found, sql = defaultdict(list), f"SELECT DISTINCT rate_entry {charged}"
    for part in tables.parts("job_charges"):
        if "start_time" in part.bounds:
            for (entry,) in remembered_rows(sql, _with_runs([part], tables, charged), **values):
                found[entry].append(part)
    return found


def _with_runs(charges: list[Part], tables: Catalogue, sql: str) -> dict[str, list[Part]]:
    """These files of job_charges, and those of job_runs that may have their runs if the query needs them."""
    if "job_runs" not in sql:
        return {"job_charges": charges}
    first = min(part.bounds["start_time"][0] for part in charges)
    last = max(part.bounds["end_time"][1] for part in charges)
    runs = [
        part
        for part in tables.parts("job_runs")
        if {"start_time", "counted_until"} <= part.bounds.keys()
        and part.bounds["start_time"][0] <= last
        and part.bounds["counted_until"][1] >= first
    ]
    return {"job_charges": charges, "job_runs": runs}


def _winner(rates: Sequence[Rate], entry: str, term: str) -> int | None:
    key = key_of(term).partition(".")[0]
    for index, rate in enumerate(rates):
        if describe(rate).casefold() == entry.casefold() and getattr(rate, key) is not None:
            return index
    return None


def _narrows(winner: Rate, zero: Rate) -> bool:
    return all(own in (None, other) for own, other in zip(zero.selection, winner.selection, strict=True))
