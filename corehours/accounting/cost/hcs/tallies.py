"""Priced jobs added up by hour and by size, as the simulator does."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.cost.hcs_config import InstanceMapping
from corehours.core.errors import CorehoursError
from corehours.core.spreading import spread

# A row for each priced job. Times are epoch seconds, and minutes are not rounded.
JOBS = pa.schema(
    {
        "start": pa.float64(),
        "job_id": pa.string(),
        "hosts": pa.int64(),
        "minutes": pa.float64(),
        "memory": pa.float64(),
        "wait_minutes": pa.float64(),
        "instance_type": pa.string(),
        "family": pa.string(),
        "is_spot": pa.bool_(),
        "rate": pa.float64(),
    }
)


@dataclass(frozen=True)
class Hours:
    """Costs by hour, counted from the first hour of the analysis."""

    families: list[str]
    # On-demand cost, by hour and family.
    on_demand: np.ndarray
    spot: np.ndarray
    # NaN where the source does not say.
    instance_hours: np.ndarray
    spot_instance_hours: float
    first_hour: int | None = None

    def __len__(self) -> int:
        return len(self.spot)

    @property
    def on_demand_instance_hours(self) -> float:
        return float(np.maximum(self.instance_hours.sum() - self.spot_instance_hours, 0))


@dataclass(frozen=True)
class Bins:
    memory_labels: list[str]
    time_labels: list[str]
    # The axes are the measure (count, run minutes, wait minutes), the memory bin and the run-time bin.
    sums: np.ndarray


def by_hour(jobs: pa.Table, window: tuple[float, float]) -> Hours:
    """Adds up costs by hour. A whole hour is kept if it starts within the window, ends included."""
    start, hours = jobs["start"].to_numpy(), np.round(jobs["minutes"].to_numpy(), 4) / 60
    end = start + np.round(jobs["minutes"].to_numpy(), 4) * 60
    first = np.maximum(start // 3600, np.ceil(window[0] / 3600))
    last = np.minimum(np.ceil(end / 3600) - 1, np.floor(window[1] / 3600))
    if not (touches := first <= last).any():
        raise CorehoursError(
            "no job ran in any hour of the window, so there is no cost to report; widen the window"
        )
    edges = np.arange(first[touches].min(), last[touches].max() + 2) * 3600
    instance_hours = hours * jobs["hosts"].to_numpy()
    amounts = {"hours": instance_hours, "cost": instance_hours * jobs["rate"].to_numpy()}
    sums = spread(jobs.select(["family", "is_spot"]), start, end, amounts, edges)

    families = sorted(jobs["family"].filter(pc.invert(jobs["is_spot"])).unique().to_pylist())
    period, is_spot, cost, used = (sums[name].to_numpy() for name in ("period", "is_spot", "cost", "hours"))
    column = pc.index_in(sums["family"], pa.array(families, pa.string())).fill_null(0).to_numpy()
    count = len(edges) - 1
    on_demand = np.zeros((count, len(families)))
    on_demand[period[~is_spot], column[~is_spot]] = cost[~is_spot]
    spot, all_used = np.bincount(period, cost * is_spot, count), np.bincount(period, used, count)
    return Hours(families, on_demand, spot, all_used, float(used[is_spot].sum()), int(edges[0] // 3600))


def by_size(jobs: pa.Table, mapping: InstanceMapping) -> Bins:
    """Counts jobs in bins of memory and run time. A bin includes its upper edge."""
    minutes, memory = jobs["minutes"].to_numpy(), jobs["memory"].to_numpy() / jobs["hosts"].to_numpy()
    edges = mapping.ram_ranges_GB, mapping.runtime_ranges_minutes
    shape = len(edges[0]) + 1, len(edges[1]) + 1
    cells = np.searchsorted(edges[0], memory) * shape[1] + np.searchsorted(edges[1], minutes)
    weights = np.ones(len(cells)), minutes, np.nan_to_num(jobs["wait_minutes"].to_numpy())
    sums = np.array([np.bincount(cells, weight, shape[0] * shape[1]).reshape(shape) for weight in weights])
    ranges = (pairwise((mapping.range_minimum, *some, mapping.range_maximum)) for some in edges)
    labels = [[f"{low:.12g}-{high:.12g}" for low, high in pairs] for pairs in ranges]
    return Bins(labels[0], labels[1], sums)
