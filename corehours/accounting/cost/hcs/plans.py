"""The savings plans that config.yml names, for the families that were used."""

from dataclasses import dataclass

import numpy as np

from corehours.accounting.cost.commitments import Commitments, Offers, cheapest, cover, largest_size, ratios
from corehours.accounting.cost.hcs.tallies import Hours
from corehours.accounting.cost.hcs_config import ConsumptionModel
from corehours.accounting.cost.prices.table import PriceTable, plan_column
from corehours.core.errors import ConfigError


@dataclass(frozen=True)
class Plans:
    # The on-demand price of a core-hour on each family's largest size.
    core_rates: np.ndarray
    offers: Offers
    best: Commitments
    # The cost of all hours with those commitments, including spot.
    best_cost: float


def plans_for(hours: Hours, prices: PriceTable, model: ConsumptionModel) -> Plans:
    core_rates = []
    for family in hours.families:
        if (size := largest_size(prices, family)) is None:
            raise ConfigError(
                f"{prices.source} has no family {family}; give --prices the same price table as when the "
                "jobs were analysed"
            )
        core_rates.append(size.cell("on_demand") / size.physical_cores)
    ec2 = plan_column("ec2_sp", model.ec2_savings_plan_duration, model.ec2_savings_plan_payment_option)
    compute = plan_column(
        "compute_sp", model.compute_savings_plan_duration, model.compute_savings_plan_payment_option
    )
    offers = Offers(ratios(prices, hours.families, ec2), ratios(prices, hours.families, compute))
    best = cheapest(hours.on_demand, offers)
    return Plans(
        np.array(core_rates), offers, best, cover(hours.on_demand, offers, best).cost + hours.spot.sum()
    )
