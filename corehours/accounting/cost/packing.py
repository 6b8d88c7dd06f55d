"""An elastic cluster in which runs share instances, simulated event by event.

Runs keep their start times: an instance is launched `boot_seconds` before the run that needs it, and ends
`idle_seconds` after its last one.
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from corehours.accounting.cost.fleet import NONE, Fleet, Shapes
from corehours.accounting.cost.needs import PRICED
from corehours.accounting.cost.quotes import Quotes

# Only this many instances with the same number of free cores are tried, to bound the work for a run.
_TRIES = 8
_SLACK = 1e-9


@dataclass(frozen=True)
class Packed:
    # An entry for each instance.
    type: np.ndarray
    is_spot: np.ndarray
    launch: np.ndarray
    end: np.ndarray
    # An entry for each pair of a run and an instance that it used.
    run: np.ndarray
    instance: np.ndarray


class _Instance:
    __slots__ = ("cores", "end", "gpus", "memory", "number", "pool", "runs", "start", "type")

    def __init__(self, number: int, kind: int, size: tuple[int, float, float], pool: "_Pool", start: float):
        self.number, self.type, self.pool, self.start = number, kind, pool, start
        # These count what is still free.
        self.cores, self.memory, self.gpus = size
        self.runs, self.end = 0, start


class _Pool:
    """Running instances that are interchangeable, indexed by their number of free cores."""

    def __init__(self) -> None:
        self.by_free: defaultdict[int, dict[_Instance, None]] = defaultdict(dict)
        # Bit n is set if an instance has n free cores.
        self.levels = 0

    def add(self, instance: _Instance) -> None:
        self.by_free[instance.cores][instance] = None
        self.levels |= 1 << instance.cores

    def remove(self, instance: _Instance) -> None:
        level = self.by_free[instance.cores]
        del level[instance]
        if not level:
            self.levels ^= 1 << instance.cores

    def fullest_with_room(self, cores: int, memory: float, gpus: float) -> _Instance | None:
        levels = self.levels >> cores << cores
        while levels:
            lowest = levels & -levels
            for instance in islice(reversed(self.by_free[lowest.bit_length() - 1]), _TRIES):
                if instance.memory + _SLACK >= memory and instance.gpus + _SLACK >= gpus:
                    return instance
            levels ^= lowest
        return None


def pack(quotes: Quotes, fleet: Fleet) -> tuple[Quotes, Packed]:
    """Packs runs onto instances. Returns quotes with each run's share of their cost, and the instances."""
    rows = np.flatnonzero(quotes.status == PRICED)
    rows = rows[np.argsort(quotes.needs.start[rows], kind="stable")]
    kind, need = _requests(quotes, fleet, rows)
    packed = _simulate(quotes, fleet, rows, kind, need)
    return _share_out(quotes, fleet, packed, rows, need), replace(packed, run=rows[packed.run])


def _requests(quotes: Quotes, fleet: Fleet, rows: np.ndarray) -> tuple[np.ndarray, Shapes]:
    """Returns the type to launch for each run if there is no room, and what it takes of each instance."""
    kind, is_single = quotes.type[rows], quotes.instances[rows] == 1
    need = fleet.per_host(quotes.shapes.take(rows)._replace(hosts=np.ones(len(rows))))
    for rates, buys in ((fleet.on_demand, ~quotes.is_spot[rows]), (fleet.spot, quotes.is_spot[rows])):
        small = np.flatnonzero(buys & is_single & (fleet.cores[kind] < fleet.rules.packing_min_cores))
        wider = need.take(small)._replace(cores=np.full(len(small), float(fleet.rules.packing_min_cores)))
        choice = fleet.choose(wider, rates)
        kind[small] = np.where((choice.type != NONE) & (choice.instances == 1), choice.type, kind[small])
    # A run that needs several instances does not share them.
    return kind, need._replace(
        cores=np.where(is_single, need.cores, fleet.cores[kind]),
        memory=np.where(is_single, need.memory, fleet.memory[kind]),
        gpus=np.where(is_single, need.gpus, fleet.gpus[kind]),
    )


def _simulate(quotes: Quotes, fleet: Fleet, rows: np.ndarray, kind: np.ndarray, need: Shapes) -> Packed:
    rules = fleet.rules
    sizes = list(
        zip(fleet.cores.astype(int).tolist(), fleet.memory.tolist(), fleet.gpus.tolist(), strict=True)
    )
    # A run may move to another type only if that has the same GPUs, architecture and speed.
    classes = [
        (row.gpus > 0, row.gpu_model, row.architecture, speed)
        for row, speed in zip(fleet.types, fleet.speed.tolist(), strict=True)
    ]
    class_of = np.array([classes.index(entry) for entry in classes])
    count, start = quotes.instances[rows].astype(int), quotes.needs.start[rows]
    pool_keys = np.where(count == 1, class_of[kind], len(classes) + kind) * 2 + quotes.is_spot[rows]
    finish = start + quotes.seconds[rows] * fleet.speed[quotes.type[rows]] / fleet.speed[kind]
    columns = (start, finish, kind, count, pool_keys, need.cores.astype(int), need.memory, need.gpus)

    pools: defaultdict[int, _Pool] = defaultdict(_Pool)
    instances: list[_Instance] = []
    stays: list[int] = []
    # An event is (time, order, instance, cores, memory, GPUs freed). With 0 cores, it is an idle timeout.
    events: list[tuple[float, int, _Instance, int, float, float]] = []
    order = 0
    for now, until, launched, wanted, key, cores, memory, gpus in zip(
        *(c.tolist() for c in columns), strict=True
    ):
        while events and events[0][0] <= now:
            time, _, instance, freed_cores, freed_memory, freed_gpus = heapq.heappop(events)
            if freed_cores:
                instance.pool.remove(instance)
                instance.cores += freed_cores
                instance.memory += freed_memory
                instance.gpus += freed_gpus
                instance.runs -= 1
                instance.pool.add(instance)
                if not instance.runs:
                    order += 1
                    heapq.heappush(events, (time + rules.idle_seconds + 1e-6, order, instance, 0, 0, 0))
            elif not instance.runs and instance.end + rules.idle_seconds < time:
                instance.pool.remove(instance)
                instance.runs = -1
        pool = pools[key]
        for _ in range(wanted):
            if found := pool.fullest_with_room(cores, memory, gpus):
                pool.remove(found)
            else:
                found = _Instance(len(instances), launched, sizes[launched], pool, now)
                instances.append(found)
            found.cores -= cores
            found.memory -= memory
            found.gpus -= gpus
            found.runs += 1
            found.end = max(found.end, until)
            pool.add(found)
            stays.append(found.number)
            order += 1
            heapq.heappush(events, (until, order, found, cores, memory, gpus))

    run, used = np.repeat(np.arange(len(rows)), count), np.array(stays, np.int64)
    is_spot = np.zeros(len(instances), bool)
    is_spot[used] = quotes.is_spot[rows][run]
    launch = np.array([instance.start for instance in instances]) - rules.boot_seconds
    end = np.array([instance.end for instance in instances]) + rules.idle_seconds
    types = np.array([instance.type for instance in instances], np.int64)
    return Packed(types, is_spot, launch, np.maximum(end, launch + rules.minimum_seconds), run, used)


def _share_out(quotes: Quotes, fleet: Fleet, packed: Packed, rows: np.ndarray, need: Shapes) -> Quotes:
    """Divides an instance's hours among its runs, by run time and the largest part of it that each held."""
    run, kind = packed.run, packed.type[packed.instance]
    held = np.maximum(need.cores[run] / fleet.cores[kind], need.memory[run] / fleet.memory[kind])
    held = np.maximum(held, need.gpus[run] / np.maximum(fleet.gpus[kind], _SLACK))
    weight = held * np.maximum(quotes.seconds[rows[run]], 1)
    share = weight / np.bincount(packed.instance, weight)[packed.instance]
    hours, types = quotes.instance_hours.copy(), quotes.type.copy()
    hours[rows] = np.bincount(run, share * (packed.end - packed.launch)[packed.instance] / 3600, len(rows))
    types[rows[run]] = kind
    rate = np.where(quotes.is_spot, fleet.spot[types], fleet.on_demand[types])
    cost = (rate + fleet.rules.disk_per_instance_hour) * hours + quotes.interruption_cost
    return replace(quotes, type=types, rate=rate, instance_hours=hours, cost=cost)
