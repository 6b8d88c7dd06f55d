"""The instance types that a scenario may use, and the cheapest of them for each need."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from corehours.accounting.cost.prices.table import PriceTable
from corehours.accounting.cost.rules import PricingRules, candidates
from corehours.core.columns import distinct_rows

NONE = -1
# Needs are compared with all types in blocks of this many cells.
_CELLS = 1_000_000


class Shapes(NamedTuple):
    """What runs ask for, in total over their hosts. `gpu_group` is a row of `Fleet.gpu_groups`."""

    hosts: np.ndarray
    cores: np.ndarray
    memory: np.ndarray
    gpus: np.ndarray
    gpu_group: np.ndarray

    def take(self, rows: np.ndarray) -> "Shapes":
        return Shapes(*(column[rows] for column in self))


class Choice(NamedTuple):
    """For each run, an index into `Fleet.types` (or NONE) and the number of instances of that type."""

    type: np.ndarray
    instances: np.ndarray


class Fleet:
    def __init__(self, rules: PricingRules, prices: PriceTable) -> None:
        self.rules, self.types = rules, candidates(rules, prices)
        types = self.types
        self.cores = _array(row.vcpus if rules.hyperthreading else row.physical_cores for row in types)
        self.memory = _array(row.memory_gib for row in types) * (1 - rules.system_memory)
        self.gpus = _array(row.gpus for row in types)
        self.speed = _array(rules.family_speed_factors.get(row.family, rules.speed_factor) for row in types)
        self.on_demand = _array(row.on_demand for row in types) * (1 - rules.discount)
        self.spot = _array(row.spot for row in types) * (1 - rules.discount)
        self.is_fast = np.array([bool(row.fast_network) for row in types])
        self.regroups_hosts = rules.fast_network and any(row.fast_network is not None for row in types)
        families = np.array([row.family for row in types])
        widest = {family: self.cores[families == family].max() for family in set(families)}
        self.is_widest = self.cores == _array(widest[family] for family in families)
        # Each group is a mask of the types with one GPU model. Group 0 allows any model.
        self.gpu_groups = [np.ones(len(types), bool)]

    def gpu_group(self, model: str) -> int:
        """Returns the group of types with this GPU model, or 0 if any will do or no type has it."""
        if self.rules.match_gpus != "model":
            return 0
        stand_ins, words = dict(self.rules.gpu_models), _model_words(model)
        fallback = stand_ins.pop("*", "")
        named = next((new for old, new in stand_ins.items() if _model_words(old) <= words), model)
        for wanted in map(_model_words, (named, fallback)):
            has_model = np.array([bool(wanted & _model_words(row.gpu_model)) for row in self.types])
            if has_model.any():
                self.gpu_groups.append(has_model)
                return len(self.gpu_groups) - 1
        return 0

    def choose(self, shapes: Shapes, rates: np.ndarray) -> Choice:
        """Chooses the cheapest instances for each shape at these rates. A tie goes to the first name."""
        price = np.nan_to_num((rates + self.rules.disk_per_instance_hour) / self.speed, nan=np.inf)
        choice = Choice(np.full(len(shapes.hosts), NONE), shapes.hosts.copy())
        is_regrouped = (shapes.hosts > 1) & self.regroups_hosts

        rows = np.flatnonzero(~is_regrouped)
        choice.type[rows] = self._by_host(shapes.take(rows), price)
        is_too_wide = (choice.type == NONE) & self.rules.spread_wide_jobs
        rows = np.flatnonzero(is_regrouped | is_too_wide)
        totals = shapes.take(rows)
        totals = totals._replace(memory=np.ceil(totals.memory), hosts=np.ones(len(rows)))
        choice.type[rows], choice.instances[rows] = _cheapest(totals, self._spread, price)
        return choice

    def per_host(self, shapes: Shapes) -> Shapes:
        """Divides shapes among their hosts. Cores are rounded up, and so is memory under HCS's rules."""
        memory, gpus = shapes.memory / shapes.hosts, shapes.gpus / shapes.hosts
        return Shapes(
            np.ones(len(memory)),
            np.ceil(shapes.cores / shapes.hosts),
            np.ceil(memory) if self.rules.like_hcs else memory,
            np.where(gpus > 1, np.ceil(gpus), gpus),
            shapes.gpu_group,
        )

    def fits(self, need: Shapes) -> np.ndarray:
        """Returns a matrix that says whether each one-host need fits on each type."""
        return (
            (self.cores >= need.cores[:, None])
            & (self.memory >= need.memory[:, None])
            & (self.gpus >= need.gpus[:, None])
            & np.array(self.gpu_groups)[need.gpu_group]
        )

    def _by_host(self, shapes: Shapes, price: np.ndarray) -> np.ndarray:
        need = self.per_host(shapes)
        # Rounding each need up to the next instance size leaves few distinct needs to compare.
        cores, memory = _next_size(need.cores, self.cores), _next_size(need.memory, self.memory)
        need = need._replace(cores=cores, memory=memory)
        return _cheapest(need, lambda some: np.where(self.fits(some), 1, np.inf), price).type

    def _spread(self, totals: Shapes) -> np.ndarray:
        """Returns how many instances of each type each total needs. A type that is not allowed gets inf."""
        cores, memory, gpus = (column[:, None] for column in (totals.cores, totals.memory, totals.gpus))
        with np.errstate(divide="ignore", invalid="ignore"):
            for_gpus = np.where(gpus > 0, gpus / np.floor(self.gpus), 0)
        count = np.ceil(np.maximum(np.maximum(cores / self.cores, memory / self.memory), for_gpus))
        can_join = self.is_fast if self.regroups_hosts else self.is_widest
        # Every instance must have a core of the job to run.
        allowed = (count == 1) | (can_join & (count <= cores))
        return np.where(allowed & np.array(self.gpu_groups)[totals.gpu_group], count, np.inf)


def _array(values: Iterable[float | None]) -> np.ndarray:
    return np.array(list(values), np.float64)


def _model_words(name: str) -> set[str]:
    """Extracts the words that identify a GPU model: a100 from `NVIDIA A100-SXM4-80GB` or `a100_1g.5gb`."""
    words = set(re.findall(r"[a-z0-9]+", name.lower()))
    return {word for word in words if re.fullmatch(r"(?!sxm)[a-z]*\d+(?!g?b|\d)[a-z]*", word)} or words


def _next_size(needs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    steps = np.append(np.unique(sizes), np.inf)
    return steps[np.searchsorted(steps, needs)]


def _cheapest(shapes: Shapes, counts_of: Callable[[Shapes], np.ndarray], price: np.ndarray) -> Choice:
    examples, codes = distinct_rows(shapes, len(shapes.hosts))
    chosen, count = np.full(len(examples), NONE), np.ones(len(examples))
    step = max(1, _CELLS // len(price))
    for first in range(0, len(examples), step):
        block = slice(first, first + step)
        counts = counts_of(shapes.take(examples[block]))
        totals = counts * price
        best = np.arange(len(totals)), totals.argmin(axis=1)
        is_found = np.isfinite(totals[best])
        chosen[block], count[block] = np.where(is_found, best[1], NONE), np.where(is_found, counts[best], 1)
    return Choice(chosen[codes], count[codes])
