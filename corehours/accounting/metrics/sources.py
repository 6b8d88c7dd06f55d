"""The tables that can answer each family of metrics, and what each one calls its values.

A value is SQL over one piece of a row: the part of it that lies in one stretch of the calendar. It may use
`_seconds` and `_share`, which are the piece's length and its part of the row, and `_is_first`, which is true
for one piece of the row in each group of time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from corehours.accounting.metrics.dimensions import WAIT, WALL
from corehours.schemas import contract


@dataclass(frozen=True)
class FactTable:
    family: str
    # The published table that it rests on.
    table: str
    # A `span` lasts from `start` to `end`. A `closed_span` also counts at the very moment of its end.
    timing: Literal["month", "date", "hour", "instant", "span", "closed_span"]
    values: Mapping[str, str]
    # The SQL of the dimensions that it has itself.
    dimensions: Mapping[str, str] = field(default_factory=dict)
    start: str = "start_time"
    end: str = "end_time"
    where: str = "true"
    # A query that takes the place of the table.
    rows: str | None = None
    # Whether it has a run's other dimensions: as job_runs does, by a join with it, or not at all.
    runs: Literal["own", "joined", "none"] = "none"
    # It can answer only if the question names this dimension, or only if it does not.
    needs: str | None = None
    lacks: str | None = None

    def rows_sql(self, months: str = "true", wanted: str = "true") -> str:
        """The conditions let a query pass over what the period and the summaries leave out anyway."""
        return (
            f"({self.rows.replace('{months}', months).replace('{wanted}', wanted)})"
            if self.rows
            else self.table
        )


def _own(*names: str) -> dict[str, str]:
    return {name: "user_name" if name == "user" else name for name in names}


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


_WHO = _own("cluster", "account", "user")
_DAILY = _WHO | _own("queue")
_HOURS = "run_seconds / 3600 * _share"
_RUNS = FactTable("", "job_runs", "span", {}, end="counted_until", runs="own")
# A run of no length and no usage has no row in the daily tables either.
_HAS_USAGE = "(counted_until > start_time OR run_seconds > 0)"
_PEOPLE = {"user": "user_name", "account": "account"}
_STARTED = replace(_RUNS, timing="instant")
# `2-6` stands for five tasks that never started.
_TASKS = """if(task_range IS NULL, 1, list_sum([
    (coalesce(try_cast(p[2] AS BIGINT), p[1]::BIGINT) - p[1]::BIGINT)
        // coalesce(try_cast(p[3] AS BIGINT), 1) + 1
    FOR p IN [regexp_split_to_array(r, '[-:]')
        FOR r IN regexp_extract_all(split_part(task_range, '%', 1), '\\d+(?:-\\d+(?::[1-9]\\d*)?)?')]
]))"""
_FIRST_DAYS = """
    SELECT DISTINCT ON (user_name) cluster, month, date, account, user_name, queue FROM usage_daily
    WHERE user_name IS NOT NULL ORDER BY user_name, date, cluster, account, queue
"""
_LOST = "state IN ('failed', 'timeout', 'out_of_memory', 'node_fail', 'requeued', 'preempted')"
_EFFICIENCY = (
    *("core_hours", "cpu_efficiency", "wasted_core_hours", "gpu_hours", "gpu_efficiency", "wasted_gpu_hours"),
    *("memory_gb_hours", "memory_efficiency", "wasted_memory_gb_hours", "gpu_peak_utilization"),
    *("run_seconds", "time_limit_seconds"),
)
_ENERGY = ("energy_kwh", "estimated_kwh", "co2e_kg", "kwh_without_carbon")
# What is not for work within the statement's month counts on that month's last day.
_LAST_DAY = "last_day((month || '-01')::DATE)::TIMESTAMPTZ"
_CHARGES = f"""
    SELECT cluster, month, account, user_name, queue, run_id, currency, amount::DOUBLE AS amount,
        if(is_correction OR start_time IS NULL, {_LAST_DAY}, start_time) AS start_time,
        if(is_correction OR start_time IS NULL, {_LAST_DAY}, end_time) AS end_time
    FROM job_charges WHERE {{months}}
    UNION ALL
    SELECT cluster, month, account, user_name, NULL, NULL, currency, sum(amount)::DOUBLE,
        {_LAST_DAY}, {_LAST_DAY}
    FROM (
        SELECT cluster, month, account, user_name, currency, -amount AS amount
        FROM job_charges WHERE {{months}}
        UNION ALL SELECT cluster, month, account, user_name, currency, amount::DECIMAL(38, 6)
        FROM charges WHERE {{months}}
    ) GROUP BY cluster, month, account, user_name, currency HAVING sum(amount) != 0
"""
# A job that never started has no cost, but is counted, at its submission.
_COSTS = """
    FROM job_costs WHERE end_time IS NOT NULL AND start_time IS NOT NULL
    UNION ALL
    SELECT * REPLACE (start_time AS end_time) FROM job_costs WHERE end_time IS NULL AND start_time IS NOT NULL
    UNION ALL
    SELECT waiting.* REPLACE (submitted AS start_time, submitted AS end_time)
    FROM (FROM job_costs WHERE start_time IS NULL) AS waiting JOIN (
        SELECT run_id, coalesce(submit_time, finish_time) AS submitted FROM job_runs
        WHERE start_time IS NULL AND {wanted}
    ) USING (run_id)
"""
_CAPACITY = _same("used_hours", "capacity_hours", "unavailable_hours")
_OF_GPUS = FactTable(
    "gpu_capacity",
    "resource_hourly",
    "hour",
    _CAPACITY,
    _own("cluster") | {"gpu_model": "name"},
    where="resource = 'gpu'",
)


def _held(family: str, resource: str, dimension: str, needs: str | None) -> tuple[FactTable, FactTable]:
    dimensions, where = _DAILY | {dimension: "name"}, f"resource = '{resource}'"
    hours = "amount * held_seconds / 3600 * _share"
    return (
        FactTable(
            family, "resource_daily", "date", {"hours": "used_hours"}, dimensions, where=where, needs=needs
        ),
        FactTable(
            family,
            "job_resources",
            "span",
            {"hours": hours},
            dimensions,
            where=where,
            runs="joined",
            needs=needs,
        ),
    )


def _usage(family: str, values: Mapping[str, str], of_runs: Mapping[str, str]) -> tuple[FactTable, ...]:
    return (
        FactTable(family, "usage_daily", "date", values, _DAILY),
        FactTable(
            family,
            "usage_hourly",
            "hour",
            {name: sql for name, sql in values.items() if name != "user"},
            _own("cluster", "account", "queue"),
            # In some zones, a day begins within an hour.
            needs="hour",
        ),
        replace(
            _RUNS,
            family=family,
            values=of_runs,
            where=_HAS_USAGE,
            lacks="gpu_model" if family == "gpus" else None,
        ),
    )


# Within a family, the smallest table comes first.
FACT_TABLES = (
    *_usage(
        "usage",
        _same("core_hours", "node_hours") | _PEOPLE,
        {"core_hours": f"num_cores * {_HOURS}", "node_hours": f"num_hosts * {_HOURS}", **_PEOPLE}
        | {"run_hours": _HOURS, "memory_gb_hours": f"max_mem_gb * {_HOURS}"},
    ),
    *_usage("gpus", {"hours": "gpu_hours"}, {"hours": f"gpu_equivalents * {_HOURS}"}),
    *_held("gpus", "gpu", "gpu_model", "gpu_model"),
    *_held("licenses", "license", "license", None),
    FactTable("new_users", "usage_daily", "date", {}, _DAILY, rows=_FIRST_DAYS),
    replace(
        _STARTED,
        family="started",
        values={"wait": "wait_seconds / 3600", "lost": f"if({_LOST}, num_cores * run_seconds / 3600, 0)"},
    ),
    replace(
        _STARTED,
        family="submitted",
        values={"jobs": _TASKS},
        start="submit_time",
        where="state NOT IN ('requeued', 'resized')",
    ),
    replace(_STARTED, family="efficiency", values=_same(*_EFFICIENCY)),
    replace(
        _RUNS,
        family="xdmod",
        timing="closed_span",
        values={
            **{"c": "num_cores", "g": "num_gpus", "n": "num_hosts", "t": "_seconds", "w": WALL, "q": WAIT},
            **{"is_running": "_is_first", "has_started": "(_start >= _low)", "has_ended": "(_end < _high)"},
            **{"cluster": "cluster", **_PEOPLE},
        },
        where="finish_time IS NOT NULL AND state NOT IN ('running', 'suspended', 'requeued', 'resized')",
    ),
    FactTable("energy", "energy_daily", "date", _same(*_ENERGY), _own("cluster", "account")),
    FactTable(
        "energy",
        "job_energy",
        "span",
        {
            "energy_kwh": "energy_kwh * _share",
            "estimated_kwh": "energy_kwh * _share * energy_is_estimate::INT",
            "co2e_kg": "co2e_kg * _carbon_share",
            "kwh_without_carbon": "energy_kwh * _share * (co2e_kg IS NULL)::INT",
        },
        _WHO,
        runs="joined",
    ),
    FactTable("charges", "charges", "month", {"amount": "amount::DOUBLE", "currency": "currency"}, _WHO),
    FactTable(
        "charges",
        "job_charges",
        "span",
        {"amount": "amount * _share", "currency": "currency"},
        _DAILY,
        rows=_CHARGES,
        runs="joined",
    ),
    FactTable(
        "cloud",
        "job_costs",
        "span",
        {name: f"{name} * _share" for name in ("cost", "cost_alone", "instance_hours")}
        | {"core_hours": "num_cores * _seconds / 3600", "is_new": "_is_first_of_all"},
        _own("cluster", "account", "scenario", "family", "instance_type", "purchase", "status"),
        rows=_COSTS,
        runs="joined",
    ),
    FactTable(
        "capacity",
        "utilization_hourly",
        "hour",
        _same("hour", "capacity_is_estimate")
        | {name: f"{name}_core_hours" for name in ("capacity", "used", "down", "drained", "reserved_idle")},
        _own("cluster"),
    ),
    _OF_GPUS,
    replace(_OF_GPUS, table="queue_resource_hourly", dimensions={**_OF_GPUS.dimensions, "queue": "queue"}),
    FactTable(
        "license_pools",
        "license_hourly",
        "hour",
        _same("used_hours", "capacity_hours", "hours_at_limit") | {"unavailable_hours": "0"},
        _own("cluster", "license"),
        needs="license",
    ),
)


def with_efficiency(runs: str) -> str:
    """The view job_efficiency over these runs. It passes on their columns whose names begin with `_`."""
    view = contract("job_efficiency").sql.replace("SELECT cluster,", "SELECT COLUMNS('^_'), cluster,")
    return view.replace("FROM job_runs", f"FROM ({runs})")
