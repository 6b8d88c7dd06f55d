"""Savings plans and reserved instances: what they cover, and the cheapest mix.

Demand is on-demand spend by hour and family. A plan's ratio is its rate over the on-demand rate, so one unit
of commitment covers 1 / ratio of demand. A family's own plan is used first, and then the compute plan, on the
families with the largest discount first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corehours.accounting.cost.prices.table import HOURS_PER_YEAR, InstanceType, PriceTable
from corehours.core.errors import CorehoursError

_GROUPS_OF_HOURS = 24
_ROUNDS = 200
_GAP = 1e-7


@dataclass(frozen=True)
class Offers:
    """Each family's ratio of plan rate to on-demand rate, or NaN where there is no such plan."""

    family: np.ndarray
    compute: np.ndarray

    @property
    def compute_order(self) -> np.ndarray:
        """The families that the compute plan covers, largest discount first."""
        return np.argsort(self.compute, kind="stable")[: np.isfinite(self.compute).sum()]


@dataclass(frozen=True)
class Commitments:
    """The amounts committed per hour, which are paid whether they are used or not."""

    family: np.ndarray
    compute: float = 0

    @property
    def total(self) -> float:
        return float(self.family.sum() + self.compute)


@dataclass(frozen=True)
class Cover:
    """The demand, split into what family plans cover, what the compute plan covers, and the rest."""

    by_family: np.ndarray
    by_compute: np.ndarray
    on_demand: np.ndarray
    cost: float


def largest_size(prices: PriceTable, family: str, column: str = "on_demand") -> InstanceType | None:
    sizes = [row for row in prices.types if row.family == family and row.on_demand and row.cell(column)]
    return max(sizes, key=lambda row: (row.physical_cores, row.memory_gib), default=None)


def ratios(prices: PriceTable, families: Sequence[str], column: str) -> np.ndarray:
    """Returns each family's ratio of the rate in `column` to on-demand, taken from its largest size."""
    sizes = [largest_size(prices, family, column) for family in families]
    return np.array([row.cell(column) / row.cell("on_demand") if row else np.nan for row in sizes])


def cover(demand: np.ndarray, offers: Offers, commitments: Commitments) -> Cover:
    by_family = np.minimum(demand, np.nan_to_num(commitments.family / offers.family))
    left, by_compute = demand - by_family, np.zeros_like(demand)
    unspent = np.full(len(demand), float(commitments.compute))
    for family in offers.compute_order:
        by_compute[:, family] = np.minimum(left[:, family], unspent / offers.compute[family])
        unspent = np.maximum(unspent - by_compute[:, family] * offers.compute[family], 0)
    on_demand = left - by_compute
    return Cover(by_family, by_compute, on_demand, float(on_demand.sum() + commitments.total * len(demand)))


def cheapest(demand: np.ndarray, offers: Offers) -> Commitments:
    """Finds the commitments with the least total cost over these hours."""
    if not demand.any():
        return Commitments(np.zeros(demand.shape[1]))
    # With no compute plan, a family's best level is the demand that is reached in `ratio` of the hours.
    # A compute plan can only lower that.
    ratio = np.nan_to_num(offers.family, nan=1)
    rank = np.minimum(np.floor(ratio * len(demand)).astype(int), len(demand) - 1)
    ceilings = np.where(ratio < 1, -np.sort(-demand, axis=0)[rank, np.arange(len(ratio))], 0)
    if not (offers.compute < 1).any():
        return Commitments(ceilings * ratio)
    scale = demand.sum() / len(demand)
    levels, compute = _solve(demand / scale, ratio, offers, ceilings / scale)
    return Commitments(levels * scale * ratio, compute * scale)


def _solve(
    demand: np.ndarray, ratio: np.ndarray, offers: Offers, ceilings: np.ndarray
) -> tuple[np.ndarray, float]:
    """Solves the linear programme by Benders' decomposition, to avoid a variable for each hour and family.

    The variables are each family's covered level, the compute commitment, and a lower bound on the on-demand
    cost of each group of hours. Each round tightens those bounds, until they meet the best cost seen.
    """
    from scipy.optimize import linprog

    hours, groups = len(demand), min(_GROUPS_OF_HOURS, len(demand))
    demand = demand[np.argsort(demand.sum(axis=1), kind="stable")]
    starts, unit_costs = np.arange(groups) * hours // groups, np.append(ratio, 1)
    objective = np.append(unit_costs, np.ones(groups))
    bounds = [(0, top) for top in (*ceilings, demand.sum(axis=1).max())] + [(0, None)] * groups
    best = point = np.append(ceilings, 0)
    best_cost, cuts, limits = np.inf, [], []
    for _ in range(_ROUNDS):
        # A second cut, halfway to the best point so far, keeps the search from oscillating.
        for trial in (point, (point + best) / 2):
            uncovered = _uncovered(demand, offers, trial)
            costs, slopes = (np.add.reduceat(part, starts) / hours for part in uncovered)
            cuts.append(np.hstack([slopes, -np.eye(groups)]))
            limits.append(slopes @ trial - costs)
            if (cost := unit_costs @ trial + costs.sum()) < best_cost:
                best, best_cost = trial, cost
        result = linprog(objective, np.vstack(cuts), np.concatenate(limits), bounds=bounds, method="highs")
        if not result.success:
            raise CorehoursError(
                f"the search for the cheapest commitments failed: {result.message}; report this to the "
                "authors of corehours"
            )
        previous, point = point, np.maximum(result.x[: len(unit_costs)], 0)
        if best_cost - result.fun <= _GAP or np.array_equal(point, previous):
            break
    return best[:-1], float(best[-1])


def _uncovered(demand: np.ndarray, offers: Offers, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each hour's on-demand cost at `point`, and the cost's slope in each of its variables."""
    left, order = np.maximum(demand - point[:-1], 0), offers.compute_order
    in_full = (np.cumsum(left[:, order] * offers.compute[order], axis=1) <= point[-1]).sum(axis=1)
    # `worth` is what one more unit of compute commitment saves. `price` is what one more of demand costs.
    worth = np.append(1 / offers.compute[order], 0)[in_full]
    price = np.fmin(1, worth[:, None] * offers.compute) * (left > 0)
    return (price * left).sum(axis=1) - worth * point[-1], -np.column_stack([price, worth])


def short_history_warning(hours: float, years: int) -> str | None:
    if hours >= years * HOURS_PER_YEAR / 2:
        return None
    return f"{hours / 24:,.1f} days of history are too short to justify a {years}-year commitment"
