import numpy as np
import pytest
from pytest import approx

from corehours.accounting.cost.pricing import price_runs
from corehours.core.errors import ConfigError
from corehours.core.settings.cost import Scenario
from tests.support.costs import PRICES, priced, run, table_of


def bought(rows):
    return [(row["instance_type"], row["instances"], row["cost"]) for row in rows]


def test_every_run_is_priced_or_says_why_not(tmp_path):
    rows = priced(
        tmp_path,
        run(queue="batch"),
        run(queue="batch", start_time=None),
        run(queue="batch", finish_time=None),
        run(queue="batch-test"),
        run(queue="batch", num_cores=None),
        run(queue="batch", max_mem_gb=5000),
        run(queue="batch", state="failed", max_mem_gb=None, num_hosts=None, run_seconds=None),
        queues=["-.*test", "batch"],
    )
    statuses = ["priced", "never_started", "running", "filtered", "unknown_size", "unfit", "priced"]
    assert [row["status"] for row in rows] == statuses
    assert [row["cost"] for row in rows] == [1, None, None, None, None, None, 1]


def test_projects_fall_back_on_the_account(tmp_path):
    runs = run(project="cfd", account="x"), run(account="cfd"), run(project="x", account="cfd"), run()
    assert [row["cost"] for row in priced(tmp_path, *runs, projects=["cfd"])] == [1, 1, None, None]


@pytest.mark.parametrize(
    ("job", "settings", "expected"),
    [
        ({}, {}, ("c.small", 1, 1)),
        ({}, {"architecture": "any"}, ("a.small", 1, 0.5)),
        ({"num_cores": 4}, {}, ("c.large", 1, 4)),
        ({"num_cores": 4}, {"hyperthreading": True}, ("c.small", 1, 1)),
        ({"max_mem_gb": 4}, {}, ("c.small", 1, 1)),
        ({"max_mem_gb": 4}, {"system_memory": 0.05}, ("c.large", 1, 4)),
        ({"max_mem_gb": None, "peak_mem_gb": 20}, {}, ("r.large", 1, 6)),
        ({"num_cores": 5, "num_hosts": 2}, {}, ("c.large", 2, 8)),
        ({"num_cores": 20}, {}, ("c.large", 3, 12)),
        ({"num_cores": 20, "max_mem_gb": 190}, {}, ("r.large", 3, 18)),
        ({"num_cores": 20}, {"spread_wide_jobs": False}, (None, None, None)),
        ({"num_gpus": 1}, {}, ("g.t4", 1, 5)),
        ({"num_gpus": 1}, {"match_gpus": "ignore"}, ("c.small", 1, 1)),
        ({"num_gpus": 1, "gpu_model": "a100_80gb"}, {}, ("p.a100", 1, 40)),
        ({"num_gpus": 1, "gpu_model": "a100"}, {"match_gpus": "count"}, ("g.t4", 1, 5)),
        ({"num_gpus": 1, "gpu_model": "v100"}, {}, ("g.t4", 1, 5)),
        ({"num_gpus": 1, "gpu_model": "tesla_v100"}, {"gpu_models": {"V100": "A100"}}, ("p.a100", 1, 40)),
        ({"num_gpus": 1}, {"gpu_models": {"*": "A100"}}, ("p.a100", 1, 40)),
        ({"num_gpus": 1, "gpu_model": "t4"}, {"gpu_models": {"*": "A100"}}, ("g.t4", 1, 5)),
        ({"num_gpus": 8, "num_cores": 8, "gpu_model": "a100"}, {}, ("p.a100", 2, 80)),
        ({}, {"boot_seconds": 360, "idle_seconds": 540}, ("c.small", 1, 1.25)),
        ({"seconds": 1}, {"minimum_seconds": 900}, ("c.small", 1, 0.25)),
        ({}, {"discount": 0.25, "disk_per_instance_hour": 0.5}, ("c.small", 1, 1.25)),
        ({}, {"speed_factor": 2}, ("c.small", 1, 0.5)),
        ({"num_cores": 8}, {"family_speed_factors": {"r": 2}}, ("r.large", 1, 3)),
        ({}, {"instance_types": ["r", "c"], "exclude_instance_types": ["c.s"]}, ("c.large", 1, 4)),
    ],
)
def test_settings(tmp_path, job, settings, expected):
    assert bought(priced(tmp_path, run(**job), **settings)) == [expected]


def test_measured_sizing_needs_a_measurement(tmp_path):
    asked = {"num_cores": 8, "max_mem_gb": 60}
    runs = [
        run(**asked, cpu_seconds=3600, peak_mem_gb=3),
        run(**asked, cpu_seconds=3600, peak_mem_gb=3.5),
        run(**asked, cpu_seconds=3600),
        run(**asked, peak_mem_gb=3),
    ]
    types = [row["instance_type"] for row in priced(tmp_path, *runs, sizing="measured")]
    assert types == ["c.small", "c.large", "r.large", "c.large"]


def test_multi_host_runs_get_one_instance_or_a_fast_network(tmp_path):
    prices = "instance_type,vcpus,memory_gib,fast_network,on_demand\nslow,16,64,false,1\nfast,32,64,true,3\n"
    runs = run(num_cores=8, num_hosts=4), run(num_cores=32, num_hosts=4)
    assert bought(priced(tmp_path, *runs, prices=prices)) == [("slow", 1, 1), ("fast", 2, 6)]
    assert bought(priced(tmp_path, *runs, prices=prices, fast_network=False)) == [("slow", 4, 4)] * 2


def test_spot_is_chosen_on_what_is_known_at_submission(tmp_path):
    runs = [
        run(seconds=60, time_limit_seconds=7200),
        run(seconds=60),
        run(time_limit_seconds=3600),
        run(seconds=36000, queue="scavenger"),
        run(time_limit_seconds=3600, num_gpus=1),
    ]
    purchases = [row["purchase"] for row in priced(tmp_path, *runs, spot_queues=["scav"])]
    assert purchases == ["on_demand", "on_demand", "spot", "spot", "on_demand"]


def test_lost_work_agrees_with_a_simulation_of_interruptions(tmp_path):
    job = run(seconds=7200, num_cores=4, num_hosts=2, time_limit_seconds=7200)
    [row] = priced(tmp_path, job, spot_time_limit_minutes=120, spot_interruptions_per_hour=0.1)
    first_loss = np.random.default_rng(1).exponential(10, (400_000, 2)).min(axis=1)
    bills = np.where(first_loss < 2, first_loss * 2 * 0.25 + 2 * 2 * 1, 2 * 2 * 0.25)
    assert row["cost"] == approx(bills.mean(), rel=0.005)
    assert row["cost"] - row["interruption_cost"] == approx(1)


def test_spot_is_not_used_where_lost_work_outweighs_it(tmp_path):
    [row] = priced(tmp_path, run(time_limit_seconds=3600), spot_interruptions_per_hour=5)
    assert (row["purchase"], row["cost"]) == ("on_demand", 1)


def test_settings_apply_on_top_of_an_hcs_config(tmp_path):
    (tmp_path / "prices.csv").write_text(PRICES)
    config = (
        "instance_mapping: {instance_prefix_list: [a, c]}\nconsumption_model_mapping: {minimum_cpu_speed: 0}"
    )
    (tmp_path / "config.yml").write_text(config)
    files = {"prices": tmp_path / "prices.csv", "hcs_config": tmp_path / "config.yml"}
    assert price_runs(table_of([run()]), Scenario(**files))["cost"].to_pylist() == [0.5]
    assert price_runs(table_of([run()]), Scenario(**files, architecture="x86_64"))["cost"].to_pylist() == [1]


def test_the_default_scenario_uses_the_built_in_prices():
    # c7a.xlarge lists at $0.20528 an hour, and six minutes of boot and idle time are added.
    assert bought(price_runs(table_of([run(num_cores=4)])).to_pylist()) == [
        ("c7a.xlarge", 1, approx(0.225808))
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"instance_types": ["z9"]}, r"no instance type is selected.*none starts with any of \['z9'\]"),
        ({"min_clock_ghz": 9}, "none has a clock of 9 GHz"),
        ({"family_speed_factors": {"z9": 2}}, "z9, which is not an instance family"),
    ],
)
def test_a_scenario_that_selects_nothing_says_so(tmp_path, settings, cause):
    with pytest.raises(ConfigError, match=cause):
        priced(tmp_path, run(), **settings)
