"""Pricing, packing, commitments and the `hcs` command, on synthetic jobs."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import scipy.sparse
from scipy.optimize import linprog

from benchmarks.harness import Result, measure, measure_command, measure_python
from corehours.accounting.cost.commitments import Offers, cheapest
from corehours.accounting.cost.prices.table import BUILT_IN, HOURS_PER_YEAR, load_prices
from corehours.accounting.cost.pricing import price_runs
from corehours.core.settings.cost import Scenario

_READ_CSV = "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])"


def _jobs(count: int) -> pa.Table:
    """Thirty days of mostly small jobs."""
    random = np.random.default_rng(0)
    start = np.sort(random.integers(0, 30 * 86400, count)) + 1_740_787_200
    hosts = random.choice([1, 2, 4], count, p=[0.9, 0.07, 0.03])
    cores = hosts * random.choice([1, 2, 4, 8, 16, 32, 64], count, p=[0.4, 0.15, 0.15, 0.1, 0.1, 0.07, 0.03])
    seconds = np.minimum(random.lognormal(7, 1.8, count), 3 * 86400).astype(np.int64)
    times = {"submit_time": start - 60, "start_time": start, "finish_time": start + seconds}
    return pa.table(
        {
            "job_id": pa.array(np.arange(count)).cast(pa.string()),
            "num_cores": cores,
            "num_hosts": hosts,
            "max_mem_gb": np.round(cores * random.lognormal(1, 0.8, count), 2),
            **{name: pa.array(values, pa.timestamp("s")) for name, values in times.items()},
        }
    )


def _price_one_by_one(jobs: pa.Table) -> list[float]:
    types = load_prices(BUILT_IN).types
    rates = []
    for job in jobs.select(["num_cores", "num_hosts", "max_mem_gb"]).to_pylist():
        cores, memory = (math.ceil(job[name] / job["num_hosts"]) for name in ("num_cores", "max_mem_gb"))
        fitting = (row for row in types if row.physical_cores >= cores and row.memory_gib >= memory)
        rates.append(min((row.cell("on_demand") for row in fitting), default=math.nan))
    return rates


def _demand(hours: int, families: int) -> tuple[np.ndarray, Offers]:
    random = np.random.default_rng(0)
    daily = 1 + 0.5 * np.sin(np.arange(hours) * 2 * np.pi / 24)[:, None]
    demand = random.gamma(1.5, 1, (hours, families)) * daily * random.uniform(1, 30, families)
    family = random.uniform(0.35, 0.55, families)
    return demand, Offers(family, family + random.uniform(0.05, 0.15, families))


def _whole_programme(demand: np.ndarray, offers: Offers) -> float:
    """With two variables for each hour and family."""
    (hours, families), sparse = demand.shape, scipy.sparse
    cells, levels = sparse.eye(demand.size), sparse.kron(np.ones((hours, 1)), sparse.eye(families))
    spends = sparse.kron(sparse.eye(hours), offers.compute[None, :])
    rows = sparse.bmat([[-levels, None, -cells, -cells], [None, -np.ones((hours, 1)), spends, None]])
    costs = np.concatenate([offers.family * hours, [hours], np.zeros(demand.size), np.ones(demand.size)])
    return float(linprog(costs, rows, np.append(-demand.ravel(), np.zeros(hours))).fun)


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    jobs = _jobs(2_000 if quick else 200_000)
    count, rounds = jobs.num_rows, 1 if quick else 50
    price_runs(jobs.slice(0, 1))
    yield Result(
        "cost: price jobs",
        measure(lambda: price_runs(jobs)),
        count,
        "a Python loop that only chooses types",
        measure(lambda: _price_one_by_one(jobs)),
    )
    many = measure(lambda: [price_runs(jobs).num_rows for _ in range(rounds)])
    yield Result(f"cost: price {count * rounds:,} jobs", many, count * rounds)
    yield Result(
        "cost: pack jobs",
        measure(lambda: price_runs(jobs, Scenario(packing=True))),
        count,
        "the same jobs without packing",
        measure(lambda: price_runs(jobs)),
        "at least 50,000 jobs a second",
    )

    demand, offers = _demand(200 if quick else 3 * HOURS_PER_YEAR, 12)
    some = demand[: len(demand) // 6]
    yield Result(
        f"cost: commitments for {len(some):,} hours of 12 families",
        measure(lambda: cheapest(some, offers)),
        len(some),
        "HiGHS on the whole programme",
        measure(lambda: _whole_programme(some, offers)),
    )
    yield Result(
        f"cost: commitments for {len(demand):,} hours of 12 families",
        measure(lambda: cheapest(demand, offers)),
        len(demand),
        target="three years in under 10 s",
    )

    path = scratch / "hcs-jobs.csv"
    pyarrow.csv.write_csv(jobs, path)
    # Savings-plan rates, so that the search for commitments is part of the work.
    prices, lines = scratch / "hcs-prices.csv", BUILT_IN.read_text(encoding="utf-8")
    lines = lines.replace("reserved_3yr", "ec2_sp_3yr").replace("reserved_1yr", "compute_sp_3yr")
    prices.write_text(lines, encoding="utf-8")
    yield Result(
        "cost: hcs from CSV to all files",
        measure_command(
            "hcs", "--prices", prices, "--output-dir", scratch / "hcs", "csv", "--input-csv", path
        ),
        count,
        "pyarrow reading the file",
        measure_python(_READ_CSV, path),
        "200,000 jobs in at most 5 s of CPU",
    )
