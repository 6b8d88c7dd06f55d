"""Estimates of what runs drew, by the formula of Green Algorithms."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.amounts import UNSIZED_GPU_PARTS
from corehours.core.columns import Column, first_known, flags, floats, numbers_by_distinct, positive, single
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.energy import CORE_WATTS, GPU_WATTS, Energy

FORMULA_COLUMNS = (
    *("run_id", "queue", "finish_time", "run_seconds", "num_cores", "num_hosts"),
    *("max_mem_gb", "peak_mem_gb", "cpu_seconds", "jobstats_cpu_efficiency"),
)
HELD_COLUMNS = ("run_id", "resource", "name", "amount")


class Draw(NamedTuple):
    """In watts, for each run."""

    # The cores that were busy, and the memory.
    processors: np.ndarray
    gpus: np.ndarray
    # All that the run held and the nodes' meters see, if it had been busy. What is unknown counts as 0.
    most: np.ndarray


def draw_of(runs: pa.Table, held: pa.Table, settings: Energy) -> Draw:
    """`held` has the runs' rows of job_resources."""
    cores, seconds = floats(runs["num_cores"]), floats(runs["run_seconds"])
    busy = np.where(flags(runs["finish_time"].is_valid()), floats(runs["cpu_seconds"]), np.nan)
    # The view job_efficiency draws the same line.
    is_possible = busy <= (seconds + 60) * np.fmax(2 * cores, 64 * np.fmax(floats(runs["num_hosts"]), 1))
    busy = positive(np.where(is_possible, busy, np.nan)) / positive(seconds)
    busy = first_known(busy, positive(floats(runs["jobstats_cpu_efficiency"])) * cores, cores)
    per_core = _watts(runs["queue"], settings.core_watts, CORE_WATTS)
    memory = np.nan_to_num(first_known(floats(runs["max_mem_gb"]), floats(runs["peak_mem_gb"])))
    memory *= settings.memory_watts_per_gb
    gpus = _gpu_watts(runs, held, settings)
    most = (np.nan_to_num(cores) * per_core + memory) * (settings.meter_covers != "gpus")
    most += np.nan_to_num(gpus) * (settings.meter_covers != "processors")
    return Draw(busy * per_core + memory, gpus, most)


def _watts(names: Column, watts: dict[str, float], default: float) -> np.ndarray:
    default = watts.get(ANY_NAME, default)
    if not watts.keys() - {ANY_NAME}:
        return np.full(len(names), float(default))
    return np.nan_to_num(numbers_by_distinct(names, lambda name: watts.get(name.lower())), nan=default)


def _gpu_watts(runs: pa.Table, held: pa.Table, settings: Energy) -> np.ndarray:
    """A source that never speaks of GPUs gives 0, but a part of a GPU of unknown size is unknown."""
    held = held.filter(pc.is_in(held["resource"], pa.array(["gpu", *UNSIZED_GPU_PARTS])))
    if not held.num_rows:
        return np.zeros(runs.num_rows)
    watts = floats(held["amount"]) * _watts(held["name"], settings.gpu_watts, GPU_WATTS)
    watts = np.where(flags(pc.equal(held["resource"], "gpu")), watts, np.nan)
    holders = single(held["run_id"]).dictionary_encode()
    totals = np.bincount(holders.indices.to_numpy(), watts)
    return np.append(totals, 0)[pc.index_in(runs["run_id"], holders.dictionary).fill_null(-1).to_numpy()]
