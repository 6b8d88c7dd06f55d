"""Warnings about the scenarios' price tables."""

from collections.abc import Iterator
from contextlib import suppress

from corehours.accounting.cost.prices.table import load_prices
from corehours.core.errors import InputError
from corehours.core.settings.site import Settings


def price_table_warnings(settings: Settings) -> Iterator[str]:
    for scenario in settings.scenarios.values():
        # A table that cannot be read at all stops the step that prices the runs, which says why.
        with suppress(InputError):
            yield from load_prices(scenario.prices).doubts if scenario.prices else ()
