from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog

from corehours.accounting.cost.commitments import Commitments, Offers, cheapest, cover, ratios
from corehours.accounting.cost.hcs.files import read_hourly_stats
from corehours.accounting.cost.own_machines import GpuLoad, Load
from corehours.accounting.cost.prices.table import load_prices
from tests.support.costs import hcs_files
from tests.support.files import shared
from tests.support.rows import csv_rows


def small_case(seed, hours, families):
    random = np.random.default_rng(seed)
    demand = random.integers(0, 7, (hours, families)) * (random.random((hours, families)) < 0.8)
    family, compute = (
        np.where(random.random(families) < 0.2, np.nan, random.uniform(low, 1.05, families))
        for low in (0.2, 0.3)
    )
    return demand.astype(float), Offers(family, compute)


def cost_by_hand(demand, offers, levels, compute):
    """`levels` is the on-demand spend that each family's plan covers."""
    total = 0
    for hour in demand:
        left, money = [max(0, spend - level) for spend, level in zip(hour, levels, strict=True)], compute
        for ratio, family in sorted((r, n) for n, r in enumerate(offers.compute) if r == r):
            covered = min(left[family], money / ratio)
            left[family] -= covered
            money -= covered * ratio
        total += sum(left) + compute + sum(n * r for n, r in zip(levels, offers.family, strict=True) if n)
    return total


def test_the_simulators_four_commitments():
    folder = shared("captures/hcs/synthetic/eu-west-1")
    hours, prices = (
        read_hourly_stats(folder / "hourly_stats.csv", "USD", pytest.fail),
        load_prices(hcs_files("eu-west-1")[1]),
    )
    offers = Offers(
        *(ratios(prices, hours.families, f"{kind}_sp_3yr_all_upfront") for kind in ("ec2", "compute"))
    )
    for row in csv_rows(folder / "savings_plans.csv"):
        family = np.array([float(row["ec2_sp_commit_c6a"]) * (name == "c6a") for name in hours.families])
        cost = cover(hours.on_demand, offers, Commitments(family, float(row["compute_sp_commit"]))).cost
        assert cost + hours.spot.sum() == approx(float(row["total_without_double_charge"]), abs=0.001)


@pytest.mark.parametrize("seed", range(12))
def test_brute_force_never_finds_a_cheaper_mix(seed):
    demand, offers = small_case(seed, 7, 2)
    best = cheapest(demand, offers)
    ours = cost_by_hand(demand, offers, np.nan_to_num(best.family / offers.family), best.compute)
    assert cover(demand, offers, best).cost == approx(ours)
    levels = [range(7) if ratio == ratio else [0] for ratio in offers.family]
    tried = [
        cost_by_hand(demand, offers, some, money)
        for some in product(*levels)
        for money in np.arange(0, 8, 0.5)
    ]
    assert ours <= min(tried) + 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_it_equals_the_whole_linear_programme(seed):
    demand, offers = small_case(seed, 40, 4)
    hours, families = demand.shape
    # Variables: each family's level, the compute commitment, then by hour and family its cover and the rest.
    costs = [
        *np.nan_to_num(offers.family, nan=9) * hours,
        hours,
        *np.zeros(demand.size),
        *np.ones(demand.size),
    ]
    cells = np.eye(demand.size)
    is_met = -np.hstack([np.tile(np.eye(families), (hours, 1)), np.zeros((demand.size, 1)), cells, cells])
    spends = np.kron(np.eye(hours), np.nan_to_num(offers.compute, nan=1e9))
    is_afforded = np.hstack([np.zeros((hours, families)), -np.ones((hours, 1)), spends, 0 * spends])
    least = linprog(costs, np.vstack([is_met, is_afforded]), [*-demand.ravel(), *np.zeros(hours)]).fun
    assert cover(demand, offers, cheapest(demand, offers)).cost == approx(least, rel=1e-7)


def test_families_that_take_turns_want_a_compute_plan():
    best = cheapest(np.array([[10.0, 0], [0, 10]] * 5), Offers(np.array([0.6, 0.6]), np.array([0.7, 0.7])))
    assert (best.family.tolist(), best.compute) == (approx([0, 0], abs=1e-9), approx(7))


@pytest.mark.parametrize("seed", range(10))
def test_no_other_number_of_own_cores_is_cheaper(seed):
    random = np.random.default_rng(seed)
    cores = random.uniform(0, 30, 24) * (random.random(24) < 0.8)
    cloud, price, fixed = cores * random.uniform(0.5, 2, 24), random.uniform(0.05, 1.5), seed % 3 * 20

    def by_hand(kept):
        sent = sum(
            cost * (busy - kept) / busy for busy, cost in zip(cores, cloud, strict=True) if busy > kept
        )
        return kept * 24 * price + (sent + fixed if sent else 0)

    assert Load(cores, cloud, 24, price, fixed).best().cost == approx(min(map(by_hand, range(32))))


@pytest.mark.parametrize("seed", range(10))
def test_no_other_number_of_own_cores_is_cheaper_with_their_gpus(seed):
    random = np.random.default_rng(seed)
    cores = random.uniform(1, 60, 24)
    cloud, price = cores * random.uniform(0.5, 2, 24), random.uniform(0.05, 0.4)
    models = [GpuLoad(random.uniform(0, 6, 24), random.uniform(0.5, 4)) for _ in range(2)]

    def by_hand(kept):
        stays = np.minimum(1, kept / cores)
        gpus = sum(np.ceil(max(model.busy * stays)) * model.gpu_hour for model in models)
        return 24 * (kept * price + gpus) + sum(cloud * (1 - stays))

    assert Load(cores, cloud, 24, price, 0, tuple(models)).best().cost == approx(min(map(by_hand, range(62))))
