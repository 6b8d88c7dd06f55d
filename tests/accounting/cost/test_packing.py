import numpy as np
import pytest
from pytest import approx

from corehours.accounting.cost.fleet import Fleet
from corehours.accounting.cost.packing import pack
from corehours.accounting.cost.pricing import price
from corehours.accounting.cost.quotes import quote
from corehours.accounting.cost.rules import resolve
from tests.support.costs import MARCH_1, paper_scenario, run, table_of

HOUR = 3600


def packed(folder, *runs, **settings):
    """Each run's cost, and each instance's type, first and last second, and count of runs."""
    fleet = Fleet(*resolve(paper_scenario(folder, packing=True, **settings)))
    costs, instances = price(table_of(runs), fleet, "paper")
    lifetimes = [
        (
            row["instance_type"],
            *(row[end].timestamp() - MARCH_1 for end in ("launch_time", "end_time")),
            row["runs"],
        )
        for row in instances.to_pylist()
    ]
    return costs["cost"].to_pylist(), lifetimes


def test_two_runs_share_an_instance_and_a_third_needs_its_own(tmp_path):
    costs, lifetimes = packed(tmp_path, run(), run(), run())
    assert lifetimes == [("c.small", 0, HOUR, 2), ("c.small", 0, HOUR, 1)]
    assert costs == [0.5, 0.5, 1]


def test_memory_limits_sharing_too(tmp_path):
    assert packed(tmp_path, run(max_mem_gb=3), run(max_mem_gb=2))[0] == [1, 1]


def test_an_idle_instance_is_taken_over_until_its_idle_time_is_up(tmp_path):
    runs = [run(start, num_cores=2) for start in (0, HOUR + 600, 2 * HOUR + 1201)]
    costs, lifetimes = packed(tmp_path, *runs, boot_seconds=300, idle_seconds=600)
    assert lifetimes == [
        ("c.small", -300, 2 * HOUR + 1200, 2),
        ("c.small", 2 * HOUR + 901, 3 * HOUR + 1801, 1),
    ]
    assert costs == approx([4350 / HOUR, 4350 / HOUR, 4500 / HOUR])


def test_a_long_small_run_keeps_a_big_instance_alive(tmp_path):
    costs, lifetimes = packed(tmp_path, run(num_cores=7), run(seconds=10 * HOUR))
    assert lifetimes == [("c.large", 0, 10 * HOUR, 2)]
    assert costs == approx([40 * 7 / 17, 40 * 10 / 17])


def test_the_fullest_instance_with_room_is_chosen(tmp_path):
    runs = run(num_cores=5), run(num_cores=6), run(num_cores=2), run(num_cores=3)
    assert packed(tmp_path, *runs)[1] == [("c.large", 0, HOUR, 2)] * 2


def test_bigger_instances_can_be_asked_for(tmp_path):
    assert packed(tmp_path, *[run()] * 8, packing_min_cores=8)[1] == [("c.large", 0, HOUR, 8)]


def test_gpu_spot_and_multi_host_instances_are_kept_apart(tmp_path):
    runs = run(num_gpus=1), run(time_limit_seconds=HOUR), run(num_cores=2, num_hosts=2), run()
    assert [count for *_, count in packed(tmp_path, *runs)[1]] == [1] * 5


def test_the_minimum_charge_is_for_the_instance(tmp_path):
    assert packed(tmp_path, run(seconds=0), run(seconds=0), minimum_seconds=HOUR)[0] == [0.5, 0.5]


@pytest.mark.parametrize("seed", range(4))
def test_no_instance_ever_holds_more_than_fits(tmp_path, seed):
    random = np.random.default_rng(seed)
    start, seconds = random.integers(0, 200, 400) * 60, random.integers(0, 40, 400) * 60
    hosts = random.choice([1, 1, 1, 2], 400)
    sizes = random.integers(1, 9, 400), random.uniform(0, 20, 400), random.choice([0, 0, 0, 1, 2], 400)
    runs = [
        run(int(at), int(length), num_hosts=n, num_cores=cores * n, max_mem_gb=memory * n, num_gpus=gpus * n)
        for at, length, n, cores, memory, gpus in zip(start, seconds, hosts, *sizes, strict=True)
    ]
    scenario = paper_scenario(tmp_path, packing=True, idle_seconds=240, packing_min_cores=seed * 2 + 1)
    fleet = Fleet(*resolve(scenario))
    quotes, result = pack(quote(table_of(runs), fleet), fleet)
    assert np.bincount(result.run).tolist() == hosts.tolist()
    assert len(result.type) < len(result.run) / 2
    for number, kind in enumerate(result.type):
        own, row = result.run[result.instance == number], fleet.types[kind]
        assert result.launch[number] == MARCH_1 + start[own].min()
        assert result.end[number] == MARCH_1 + (start + seconds)[own].max() + 240
        for now in start[own]:
            active = own[(start[own] <= now) & (now < (start + seconds)[own])]
            held = np.array([size[active].sum() for size in sizes])
            assert (held <= [row.physical_cores, row.memory_gib, row.gpus]).all()
    rates = np.array([row.on_demand for row in fleet.types])
    assert quotes.cost.sum() == approx((rates[result.type] * (result.end - result.launch)).sum() / HOUR)
