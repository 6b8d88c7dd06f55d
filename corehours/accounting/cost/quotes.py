"""Works out what each run costs if it has its instances to itself."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corehours.accounting.cost.fleet import NONE, Choice, Fleet, Shapes
from corehours.accounting.cost.needs import PRICED, UNFIT, Needs, by_text, needs_of, rounded_like_hcs, texts


@dataclass(frozen=True)
class Quotes:
    """Each array has an entry for each run. Ignore the entries of runs whose `status` is not PRICED."""

    needs: Needs
    shapes: Shapes
    status: np.ndarray
    type: np.ndarray
    instances: np.ndarray
    is_spot: np.ndarray
    rate: np.ndarray
    # The run time on the chosen instance type.
    seconds: np.ndarray
    instance_hours: np.ndarray
    interruption_cost: np.ndarray
    cost: np.ndarray


def quote(runs: pa.Table, fleet: Fleet) -> Quotes:
    rules, needs = fleet.rules, needs_of(runs, fleet.rules)
    groups = np.zeros(runs.num_rows, np.int64)
    if (with_gpus := np.flatnonzero(needs.gpus > 0)).size:
        groups[with_gpus] = by_text(texts(runs, "gpu_model").take(with_gpus), fleet.gpu_group)
    shapes = Shapes(needs.hosts, needs.cores, needs.memory, needs.gpus, groups)
    seconds = rounded_like_hcs(needs.seconds) if rules.like_hcs else needs.seconds

    choice = fleet.choose(shapes, fleet.on_demand)
    status = np.where((needs.status == PRICED) & (choice.type == NONE), UNFIT, needs.status)
    rows = np.flatnonzero(needs.may_use_spot & (status == PRICED))
    spot = fleet.choose(shapes.take(rows), fleet.spot)
    on_demand = Choice(choice.type[rows], choice.instances[rows])
    wins = (spot.type != NONE) & _spot_is_cheaper(fleet, spot, on_demand, needs.time_limit[rows])
    is_spot, interruption_cost = np.zeros(runs.num_rows, bool), np.zeros(runs.num_rows)
    interruption_cost[rows] = np.where(wins, _interruption_cost(fleet, spot, on_demand, seconds[rows]), 0)
    won = rows[wins]
    is_spot[won], choice.type[won], choice.instances[won] = True, spot.type[wins], spot.instances[wins]

    rate = np.where(is_spot, fleet.spot[choice.type], fleet.on_demand[choice.type])
    hours = _instance_hours(fleet, choice, seconds)
    cost = (rate + rules.disk_per_instance_hour) * hours + interruption_cost
    in_cloud = seconds / fleet.speed[choice.type]
    return Quotes(needs, shapes, status, *choice, is_spot, rate, in_cloud, hours, interruption_cost, cost)


def _instance_hours(fleet: Fleet, choice: Choice, seconds: np.ndarray) -> np.ndarray:
    rules = fleet.rules
    alive = rules.boot_seconds + seconds / fleet.speed[choice.type] + rules.idle_seconds
    return choice.instances * np.maximum(alive, rules.minimum_seconds) / 3600


def _cost(fleet: Fleet, choice: Choice, rates: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    return (rates[choice.type] + fleet.rules.disk_per_instance_hour) * _instance_hours(fleet, choice, seconds)


def _interruption_cost(fleet: Fleet, spot: Choice, on_demand: Choice, seconds: np.ndarray) -> np.ndarray:
    """The expected extra cost, if a run that loses any of its instances starts again on demand."""
    rules = fleet.rules
    if not rules.spot_interruptions_per_hour:
        return np.zeros(len(seconds))
    per_hour = rules.spot_interruptions_per_hour * spot.instances
    at_risk = (rules.boot_seconds + seconds / fleet.speed[spot.type]) / 3600
    chance = -np.expm1(-per_hour * at_risk)
    # A spot attempt lasts chance / per_hour on average, and the time after an interruption is not billed.
    hours_saved = spot.instances * (at_risk - chance / per_hour)
    saved = hours_saved * (fleet.spot[spot.type] + rules.disk_per_instance_hour)
    return chance * _cost(fleet, on_demand, fleet.on_demand, seconds) - saved


def _spot_is_cheaper(fleet: Fleet, spot: Choice, on_demand: Choice, time_limit: np.ndarray) -> np.ndarray:
    """Compares costs at the time limit, or at one hour, because the run time is unknown at submission."""
    seconds = np.where(time_limit > 0, time_limit, 3600)
    expected = _cost(fleet, spot, fleet.spot, seconds) + _interruption_cost(fleet, spot, on_demand, seconds)
    return expected <= _cost(fleet, on_demand, fleet.on_demand, seconds)
