"""Works out which price applies to each kind of run on each day of a month."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise, product
from typing import NamedTuple

from corehours.accounting.organisation.spellings import Spellings
from corehours.core.months import add_months, day_start, first_day
from corehours.core.settings.billing import RESOURCES, SELECTORS, Rate

# A value, or None, for each of SELECTORS.
Selection = tuple[str | None, ...]
NO_RATE = "Not charged: no rate applies"
# For a run's state: the setting that can waive its charge, and what the statement then says.
WAIVERS = {
    "node_fail": ("charge_node_failures", "Not charged: lost to a node failure"),
    "preempted": ("charge_preempted", "Not charged: preempted"),
}
# Idle reserved time has this in place of a run's state.
IDLE = "idle"


class Tariff(NamedTuple):
    """The price of one resource during one period. Without a rate, `note` says why it is not charged."""

    resource: str
    since: float
    until: float
    rate: Decimal | None
    note: str | None
    rate_entry: str | None


def describe(rate: Rate) -> str:
    days = f"from {rate.first}" + (f" to {rate.last}" if rate.last else "")
    conditions = [f"{name} {value}" for name in reversed(SELECTORS) if (value := getattr(rate, name))]
    return ", ".join([days, *conditions])


def as_recorded(rates: Sequence[Rate], accounts: Spellings) -> list[Rate]:
    """Spells each entry's account as the records do. Entries that were typed that way come first, and win."""
    unchanged, respelt = [], []
    for rate in rates:
        names = accounts.of(rate.account) if rate.account else []
        if not names or rate.account in names:
            unchanged.append(rate)
        respelt += [rate.model_copy(update={"account": name}) for name in names if name != rate.account]
    return unchanged + respelt


def rates_of_month(rates: Iterable[Rate], month: str) -> list[Rate]:
    """Returns the rates that overlap the month, in an order that does not depend on corehours.toml."""
    first, end = first_day(month), first_day(add_months(month, 1))
    found = [rate for rate in rates if rate.first < end and first <= (rate.last or first)]
    return sorted(found, key=lambda rate: (rate.first, describe(rate), list(rate.terms)))


class RateCard:
    """One month's rates."""

    def __init__(self, rates: Sequence[Rate], month: str, zone: str) -> None:
        self._first, self._end, self._zone = first_day(month), first_day(add_months(month, 1)), zone
        self._rates: dict[Selection, list[Rate]] = defaultdict(list)
        for rate in sorted(rates, key=lambda rate: rate.first, reverse=True):
            self._rates[rate.selection].append(rate)

    def named(self, selector: str) -> list[str]:
        """Lists the values of a selector that some entry names. All other values are priced alike."""
        return sorted(set(filter(None, (selection[SELECTORS.index(selector)] for selection in self._rates))))

    def in_force(self) -> Iterator[tuple[Rate, list[str]]]:
        """Yields each entry that applies on some day of the month, with those of its terms that do."""
        for rates in self._rates.values():
            winners = [winner for *_, terms in self._periods(rates) for winner in terms.items()]
            for rate in rates:
                if terms := [term for term, winner in winners if winner is rate]:
                    yield rate, terms

    def tariffs(self, selection: Selection, state: str | None) -> list[Tariff]:
        """Lists each resource's prices over the month. A period ends only where its own price changes."""
        # The product runs from the narrowest selection to the widest, in the order of SELECTORS.
        wider = product(*([value, None] if value else [None] for value in selection))
        fitting = [rate for key in wider for rate in self._rates.get(key, ())]
        found: dict[str, list[Tariff]] = defaultdict(list)
        for first, end, terms in self._periods(fitting):
            since, until = day_start(first, self._zone), day_start(end, self._zone)
            for resource, rate, note, entry in _prices(terms, state):
                own = found[resource]
                if own and (own[-1].until, own[-1].rate, own[-1].note) == (since, rate, note):
                    own[-1] = own[-1]._replace(until=until)
                else:
                    own.append(Tariff(resource, since, until, rate, note, entry))
        return [tariff for own in found.values() for tariff in own]

    def _periods(self, by_rank: Sequence[Rate]) -> Iterator[tuple[date, date, dict[str, Rate]]]:
        """Splits the month where entries start or end. Yields each period with the entry for each term."""
        edges = {self._first, self._end, *(rate.first for rate in by_rank)}
        edges |= {rate.last + timedelta(days=1) for rate in by_rank if rate.last and rate.last < self._end}
        for first, end in pairwise(sorted(day for day in edges if self._first <= day <= self._end)):
            holding = [rate for rate in by_rank if rate.first <= first <= (rate.last or first)]
            yield first, end, {term: rate for rate in reversed(holding) for term in rate.terms}


def _prices(
    terms: dict[str, Rate], state: str | None
) -> Iterator[tuple[str, Decimal | None, str | None, str | None]]:
    def value(term: str) -> Decimal | bool | None:
        return getattr(terms[term], term) if term in terms else None

    if state == IDLE and not value("charge_idle_reservations"):
        return
    switch, why_not = WAIVERS.get(state or "", ("", ""))
    for resource in ("core_hour", "gpu_hour") if state == IDLE else RESOURCES:
        if resource in terms and value(switch) is False:
            yield resource, None, why_not, describe(terms[switch])
        elif resource in terms:
            yield resource, getattr(terms[resource], resource), None, describe(terms[resource])
        # Memory and hosts need no price, and neither do cores if hosts have one. Other gaps get a note.
        elif resource == "gpu_hour" or (
            resource == "core_hour" and (state == IDLE or "node_hour" not in terms)
        ):
            yield resource, None, NO_RATE, None
