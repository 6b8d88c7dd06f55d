"""A small price table and runs for cost tests that are worked out on paper."""

from corehours.accounting.cost.pricing import price_runs
from corehours.core.settings.cost import Scenario
from corehours.schemas.arrow import conform
from tests.support.files import shared

MARCH_1 = 1_740_787_200  # 2025-03-01T00:00:00Z
PRICES = """\
instance_type,vcpus,physical_cores,memory_gib,gpus,gpu_model,architecture,on_demand,spot,reserved_3yr_all_upfront
a.small,4,2,4,0,,arm64,0.5,,
c.small,4,2,4,0,,x86_64,1,0.25,0.5
c.large,16,8,16,0,,x86_64,4,1,2
r.large,16,8,64,0,,x86_64,6,,
g.t4,8,4,16,1,NVIDIA T4,x86_64,5,,
p.a100,32,16,128,4,NVIDIA A100,x86_64,40,,
"""
NO_OVERHEADS = {"boot_seconds": 0, "idle_seconds": 0, "minimum_seconds": 0, "system_memory": 0}
HCS_PRICES = {"us-east-1": "prices/aws-us-east-1.csv", "eu-west-1": "prices/aws-eu-west-1-2022.csv"}


def run(start=0, seconds=3600, **columns):
    times = {"start_time": MARCH_1 + start, "finish_time": MARCH_1 + start + seconds, "run_seconds": seconds}
    return {**times, "num_cores": 1, "num_hosts": 1, "max_mem_gb": 1, **columns}


def table_of(runs):
    return conform("job_runs", {name: [row.get(name) for row in runs] for name in set().union(*runs)})


def paper_scenario(folder, prices=PRICES, **settings):
    (folder / "prices.csv").write_text(prices)
    return Scenario(prices=folder / "prices.csv", **NO_OVERHEADS | settings)


def priced(folder, *runs, **settings):
    return price_runs(table_of(runs), paper_scenario(folder, **settings)).to_pylist()


def hcs_files(region):
    """The configuration and the price table behind the simulator's answers."""
    return shared(f"captures/hcs/config-{region}.yml"), shared(HCS_PRICES[region])
