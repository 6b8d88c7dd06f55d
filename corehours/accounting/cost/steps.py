"""Builds the cost tables, with a task for each cluster, month and scenario."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from corehours.accounting.cost.fleet import Fleet
from corehours.accounting.cost.idle_costs import price_occurrences
from corehours.accounting.cost.idle_rates import build_rates
from corehours.accounting.cost.prices.table import load_prices
from corehours.accounting.cost.pricing import HOURLY_COLUMNS, by_period, columns_read, price
from corehours.accounting.cost.rules import PricingRules, price_file, resolve, scenarios_of
from corehours.core.months import month_span
from corehours.core.settings.site import Settings
from corehours.core.spreading import add_up, hour_edges
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.store.catalogue import Catalogue, Key, Part, parts_by_month
from corehours.store.parquet import read_parts, scan_parts
from corehours.store.spans import Spans


def price_month(runs: list[Part], scenario: str, rules: PricingRules, prices: Path) -> Outputs:
    fleet, columns = Fleet(rules, load_prices(prices)), columns_read(rules)
    if rules.packing:
        costs, instances = price(read_parts("job_runs", runs, columns), fleet, scenario)
        return {"job_costs": costs, "packed_instances": instances.drop_columns(["cluster", "month"])}
    return {
        "job_costs": (price(some, fleet, scenario).job_costs for some in scan_parts(runs, columns, 250_000))
    }


def hourly_costs(costs: list[Part], scenario: str, month: str, zone: str) -> Outputs:
    edges = hour_edges(month, zone)
    pieces = [
        by_period(some, edges) for some in Spans("job_costs", costs, "end_time").scan(HOURLY_COLUMNS, edges)
    ]
    sums = add_up(pieces, ["period", "family", "purchase"])
    columns = {name: sums[name] for name in sums.column_names if name != "period"}
    hours = pa.array(edges // 3600 * 3600).take(sums["period"])
    return {"cost_hourly": {**columns, "scenario": scenario, "hour": hours}}


def job_tasks(settings: Settings, tables: Catalogue, name: str) -> Iterator[Task]:
    """Yields one scenario's pricing tasks, for the job_runs in `tables`."""
    scenario = scenarios_of(settings)[name]
    arguments = {"scenario": name, "rules": resolve(scenario, name)[0], "prices": price_file(scenario)}
    for (month, cluster), runs in groupby(tables.parts("job_runs"), lambda part: (part.month, part.cluster)):
        if cluster in settings.clusters:
            yield Task(Key(cluster, month, name), price_month, {"runs": list(runs), **arguments})


def rate_tasks(settings: Settings, tables: Catalogue, name: str, zone: str) -> Iterator[Task]:
    """Yields one scenario's tasks for reservation_rates, for the months with reserved hours in `tables`."""
    if not (reserved := tables.parts("reservation_hourly")):
        return
    scenario = scenarios_of(settings)[name]
    arguments = {"scenario": name, "rules": resolve(scenario, name)[0], "prices": price_file(scenario)}
    for cluster in dict.fromkeys(part.cluster for part in reserved):
        runs = [part for part in tables.parts("job_runs") if part.cluster == cluster]
        costs = [
            part for part in tables.parts("job_costs") if (part.cluster, part.variant) == (cluster, name)
        ]
        for month in parts_by_month([part for part in reserved if part.cluster == cluster]):
            start, end = month_span(month, zone)
            started = {part.month for part in costs if _reaches(part, start, end)}
            own = {
                "costs": [part for part in costs if part.month in started],
                "runs": [part for part in runs if part.month in started],
                "month": month,
                "zone": zone,
            }
            yield Task(Key(cluster, month, name), build_rates, arguments | own)


def _reaches(costs: Part, start: float, end: float) -> bool:
    """Whether a file of job_costs may have a run between these times."""
    bounds = costs.bounds
    return "end_time" in bounds and bounds["start_time"][0] < end and bounds["end_time"][1] >= start


def _plan_jobs(state: State) -> Iterator[Task]:
    for name in scenarios_of(state.settings):
        yield from job_tasks(state.settings, state.staged, name)


def _plan_hours(state: State) -> Iterator[Task]:
    for name in scenarios_of(state.settings):
        for cluster in state.settings.clusters:
            reached = state.by_month_reached(state.parts("job_costs", cluster, name), "end_time")
            for month, costs in reached.items():
                arguments = {"costs": costs, "scenario": name, "month": month, "zone": state.zone}
                yield Task(Key(cluster, month, name), hourly_costs, arguments)


def _plan_rates(state: State) -> Iterator[Task]:
    for name in scenarios_of(state.settings):
        yield from rate_tasks(state.settings, state.staged, name, state.zone)


def _plan_reservations(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        hourly = parts_by_month(state.parts("reservation_hourly", cluster))
        rates = {
            name: state.parts("reservation_rates", cluster, name) for name in scenarios_of(state.settings)
        }
        for month, (occurrences,) in parts_by_month(state.parts("reservation_occurrences", cluster)).items():
            # Only held occurrences have this time. Their hours may run on into later months.
            if "counted_until" not in occurrences.bounds:
                continue
            until = occurrences.bounds["counted_until"][1]
            since = [part for other, parts in hourly.items() if other >= month for part in parts]
            hours = [part for part in since if part.bounds["hour"][0] < until]
            months = {part.month for part in hours}
            for name, parts in rates.items():
                arguments = {
                    "occurrences": [occurrences],
                    "hours": hours,
                    "rates": [part for part in parts if part.month in months],
                    "scenario": name,
                }
                yield Task(Key(cluster, month, name), price_occurrences, arguments)


JOB_COSTS = Step(
    "job_costs",
    ("job_costs", "packed_instances"),
    ("job_runs",),
    _plan_jobs,
    feeds_later_months=True,
    version=2,
)
STEPS = (
    JOB_COSTS,
    Step("cost_hourly", ("cost_hourly",), ("job_costs",), _plan_hours),
    Step(
        "reservation_rates",
        ("reservation_rates",),
        ("reservation_hourly", "job_costs", "job_runs"),
        _plan_rates,
        optional=True,
    ),
    Step(
        "reservation_costs",
        ("reservation_costs",),
        ("reservation_occurrences", "reservation_hourly", "reservation_rates"),
        _plan_reservations,
        optional=True,
    ),
)
