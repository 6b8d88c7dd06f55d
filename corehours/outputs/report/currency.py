"""Finds the currency of a scenario's costs, which the tables do not record."""

from corehours.accounting.cost.rules import resolve, scenarios_of
from corehours.core.errors import CorehoursError
from corehours.core.site import Site


def currency_of(site: Site, scenario: str) -> str:
    try:
        return resolve(scenarios_of(site.settings)[scenario], scenario)[1].currency
    except (KeyError, CorehoursError):
        return f"in the currency of {scenario}"  # The scenario was changed after the last run.
