"""The issuer, rates, organisation and funds that statements show. They are archived when a month closes."""

from collections.abc import Iterable, Sequence
from typing import Any

from corehours.accounting.billing.funds import Split, load_funds
from corehours.accounting.billing.lines import Line
from corehours.accounting.billing.money import shown
from corehours.accounting.billing.rates import RateCard, as_recorded, describe, rates_of_month
from corehours.accounting.organisation.names import load_names
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.organisation.tree import UNMAPPED, Organisation, load_organisation
from corehours.core.months import days_of
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.billing import Rate
from corehours.core.settings.site import Settings
from corehours.core.site import Site
from corehours.store.catalogue import Part
from corehours.store.erasures import load_erasures

Letterhead = dict[str, Any]
_UNITS = {
    "core_hour": "core-hour",
    "gpu_hour": "GPU-hour",
    "memory_gb_hour": "GiB-hour",
    "node_hour": "node-hour",
    "billing": "billing-hour",
}
_SWITCH_NAMES = {
    "charge_node_failures": "runs lost to a node failure are",
    "charge_preempted": "preempted runs are",
    "charge_idle_reservations": "idle reserved time is",
}


def unit_of(resource: str) -> str:
    """Names a resource of `charges` for people, such as `core-hour` or `vcs licence-hour`."""
    key, _, name = resource.partition(".")
    if key == "license_hour":
        return "licence-hour" if name == ANY_NAME else f"{name} licence-hour"
    return f"{name}-hour" if key == "resource_hour" else _UNITS[key]


def letterhead_of(site: Site, month: str, lines: Iterable[Line], usage: Sequence[Part]) -> Letterhead:
    settings = site.settings
    entries = rates_of_month(as_recorded(settings.rates, Spellings(usage)), month)
    rates = RateCard(entries, month, settings.timezone).in_force()
    tree = load_organisation(settings.organisation, usage, load_erasures(site))
    people = load_names(settings.names).people
    members = dict.fromkeys((line["account"], line["user_name"]) for line in lines)
    return {
        "issuer": settings.billing.issuer,
        "currency": settings.billing.currency,
        "zone": settings.timezone,
        "closed_on": None,
        # A closed month keeps the layout that it was closed with. Months without this key have the first.
        "layout": 2,
        # Months that were closed without this key are still recalculated with each slice as a whole GPU.
        "splits_gpus": True,
        "rates": [
            {"account": rate.account, "holds": describe(rate), "terms": _terms(rate, terms)}
            for rate, terms in sorted(rates, key=lambda found: describe(found[0]))
        ],
        "units": [[*member, _units(tree, *member, month)] for member in members if settings.organisation],
        "names": {user: name for _, user in members if (name := people.get(user, (None,))[0])},
        "funds": funds_of(settings, month, [account for account, _ in members], usage),
    }


def funds_of(
    settings: Settings, month: str, accounts: Iterable[str | None], usage: Sequence[Part]
) -> dict[str, Split]:
    funds = load_funds(settings, Spellings(usage))
    return {
        name: split for name in sorted(set(filter(None, accounts))) if (split := funds.split(name, month))
    }


def _terms(rate: Rate, names: list[str]) -> str:
    return "; ".join(_term(name, value) for name, value in rate.terms.items() if name in names)


def _term(name: str, value: Any) -> str:
    if name == "free":
        return "free" if value else "not free"
    if name in _SWITCH_NAMES:
        return f"{_SWITCH_NAMES[name]} {'charged' if value else 'not charged'}"
    return f"{shown(value)} a {unit_of(name)}"


def _units(tree: Organisation, account: str | None, user: str | None, month: str) -> list[str]:
    """Returns the units above an account and user, top first, as of the last day on which they had any."""
    for day in reversed(days_of(month)):
        if (names := tree.ancestors(account, user, day)) != (UNMAPPED,):
            return list(names[:-1])
    return [UNMAPPED]
