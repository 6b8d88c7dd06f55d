"""Keeping some cores and sending only the peaks to the cloud, hour by hour."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Mix:
    cores: int
    own_cost: float
    cloud_cost: float
    own_core_hours: float
    cloud_core_hours: float

    @property
    def cost(self) -> float:
        return self.own_cost + self.cloud_cost


@dataclass(frozen=True)
class Load:
    """In an hour that needs more cores than are kept, the excess pays its share of that hour's cloud cost."""

    # An entry for each hour: the cores busy on average, and what all of that would cost in the cloud.
    cores: np.ndarray
    cloud_cost: np.ndarray
    # The length of the period, the price of an own core for an hour, and what any use of the cloud adds.
    hours: float
    core_hour: float
    fixed_cost: float = 0

    @property
    def peak(self) -> int:
        return int(np.ceil(self.cores.max(initial=0) - 1e-6))

    def keeping(self, cores: int) -> Mix:
        excess = np.maximum(self.cores - cores, 0)
        if cores and cores >= self.peak:
            return Mix(cores, cores * self.hours * self.core_hour, 0, float(self.cores.sum()), 0)
        # Runs of no length have a cost but no core-hours. Any own core takes them.
        share = np.divide(
            excess, self.cores, out=np.full(len(excess), float(not cores)), where=self.cores > 0
        )
        cloud_cost = float(share @ self.cloud_cost) + self.fixed_cost
        sent = float(excess.sum())
        return Mix(
            cores, cores * self.hours * self.core_hour, cloud_cost, float(self.cores.sum()) - sent, sent
        )

    def best(self) -> Mix:
        """One more core pays for as long as the hours that would use it save more than it costs."""
        busy = np.flatnonzero(self.cores > 0)
        order = busy[np.argsort(-self.cores[busy])]
        savings = np.cumsum(self.cloud_cost[order] / self.cores[order])
        level = np.append(self.cores[order], 0)[
            np.searchsorted(savings, self.hours * self.core_hour, "right")
        ]
        sizes = sorted({0, 1, int(level), int(np.ceil(level)), self.peak})
        return min(map(self.keeping, sizes), key=lambda mix: mix.cost)
