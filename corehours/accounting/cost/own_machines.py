"""Works out the cost of keeping some cores on premises and sending only the peaks to the cloud."""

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
    """The demand by hour. What exceeds the cores that are kept pays its share of that hour's cloud cost."""

    # An entry for each hour: the cores busy on average, and what all of that would cost in the cloud.
    cores: np.ndarray
    cloud_cost: np.ndarray
    # The period's length, the hourly price of an on-premises core, and the fixed cost of using the cloud.
    hours: float
    core_hour: float
    fixed_cost: float = 0

    @property
    def peak(self) -> int:
        return int(np.ceil(self.cores.max(initial=0) - 1e-6))

    def keeping(self, cores: int) -> Mix:
        own_cost, total = cores * self.hours * self.core_hour, float(self.cores.sum())
        if cores and cores >= self.peak:
            return Mix(cores, own_cost, 0, total, 0)
        excess = np.maximum(self.cores - cores, 0)
        # Runs of zero length have a cloud cost but no core-hours. They run on premises if any core is kept.
        share = np.divide(
            excess, self.cores, out=np.full(len(excess), float(not cores)), where=self.cores > 0
        )
        cloud_cost = float(share @ self.cloud_cost) + self.fixed_cost
        sent = float(excess.sum())
        return Mix(cores, own_cost, cloud_cost, total - sent, sent)

    def best(self) -> Mix:
        """Finds the cheapest number of cores. One more is worthwhile while it saves more than it costs."""
        busy = np.flatnonzero(self.cores > 0)
        order = busy[np.argsort(-self.cores[busy])]
        savings = np.cumsum(self.cloud_cost[order] / self.cores[order])
        worthwhile = np.searchsorted(savings, self.hours * self.core_hour, "right")
        level = np.append(self.cores[order], 0)[worthwhile]
        sizes = sorted({0, 1, int(level), int(np.ceil(level)), self.peak})
        return min(map(self.keeping, sizes), key=lambda mix: mix.cost)
