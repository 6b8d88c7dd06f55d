"""Finds the hours in which more GPUs, memory, licences or own resources were in use than there were."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import duckdb
import pyarrow.compute as pc

from corehours.engine.remembered import remembered_rows
from corehours.store.catalogue import Catalogue

OVER_CAPACITY = 1.05
_SHARED_POOLS = (
    "(SELECT * RENAME (license AS name), 'license' AS resource FROM license_hourly WHERE cluster IS NULL)"
)
_CERTAINLY_OVER = f"""
    WITH suspended AS (
        SELECT cluster, run_id, max_mem_gb, start_time, counted_until, run_seconds FROM job_runs
        WHERE state = 'suspended' OR suspended_seconds > 0
            OR run_seconds < epoch(counted_until) - epoch(start_time) - 60
    ), holds AS (
        SELECT resource, name, amount * held_seconds AS total, epoch(start_time) AS began,
            epoch(end_time) AS ended
        FROM job_resources SEMI JOIN suspended USING (cluster, run_id)
        UNION ALL
        SELECT 'memory', NULL, max_mem_gb * run_seconds, epoch(start_time), epoch(counted_until)
        FROM suspended
    ), doubtful AS (
        SELECT resource, name, hour,
            sum(total / 3600 * (least(ended, hour + 3600) - greatest(began, hour)) / (ended - began))
                AS hours
        FROM (
            SELECT *, unnest(range(floor(began / 3600)::BIGINT * 3600, ceil(ended)::BIGINT, 3600)) AS hour
            FROM holds WHERE ended > began
        ) GROUP BY ALL
    ), ratios AS (
        SELECT o.*, used_hours - coalesce(d.hours, 0) AS certain_hours,
            if(capacity_hours > 0, certain_hours / capacity_hours, 'infinity'::DOUBLE) AS ratio
        FROM hours_over o LEFT JOIN doubtful d
            ON o.resource = d.resource AND o.name IS NOT DISTINCT FROM d.name AND o.hour = d.hour
    )
    SELECT resource, name, count(*), max(ratio), max(hour)
    FROM ratios WHERE ratio > {OVER_CAPACITY} AND certain_hours > 1e-6 GROUP BY ALL
"""


class Overuse(NamedTuple):
    resource: str
    name: str | None
    hours: int
    # The highest ratio of use to capacity. It is infinite where the capacity was 0.
    worst: float
    latest: float
    months: list[str]

    @property
    def subject(self) -> str:
        if self.resource == "gpu":
            return f"{self.name} GPUs" if self.name else "GPUs"
        if self.resource == "license":
            return f"the licence {self.name}"
        return f"{self.resource} ({self.name})" if self.name else self.resource

    @property
    def extent(self) -> str:
        return "at times with a capacity of 0" if math.isinf(self.worst) else f"by up to {self.worst - 1:.0%}"

    @property
    def cause(self) -> str:
        if self.resource == "memory":
            return "if the scheduler hands out more than the nodes have, give that amount in [[capacity]]"
        return "check whether the same jobs are read from two sources, or correct the size in [[capacity]]"


def find_overuse(
    connection: duckdb.DuckDBPyConnection, tables: Catalogue, of_shared_pools: bool = False
) -> list[Overuse]:
    """`tables` are those of one cluster, or for shared pools those of all. The connection has the hourly one.

    A suspended run's use is spread over the time in which others had its resources, so it is left out.
    GPUs of unknown model have no capacity of their own where the settings name the models.
    """
    over = connection.sql(f"""
        SELECT resource, name, month, epoch(hour) AS hour, used_hours, capacity_hours
        FROM {_SHARED_POOLS if of_shared_pools else "resource_hourly"}
        WHERE resource != 'cpu' AND NOT capacity_is_estimate
            AND (capacity_hours > 0 OR resource != 'gpu' OR name IS NOT NULL)
            AND used_hours > {OVER_CAPACITY} * capacity_hours
        ORDER BY ALL
    """).to_arrow_table()
    by_month: dict[tuple[str, str | None], dict[str, list[Any]]] = defaultdict(dict)
    for month in sorted(over["month"].unique().to_pylist()):
        hours = over.filter(pc.field("month") == month)
        start, end = pc.min(hours["hour"]).as_py(), pc.max(hours["hour"]).as_py() + 3600
        runs = [
            part
            for part in tables.parts("job_runs")
            if {"start_time", "counted_until"} <= part.bounds.keys()
            and part.bounds["start_time"][0] < end
            and part.bounds["counted_until"][1] > start
        ]
        filed = {(part.cluster, part.month) for part in runs}
        held = [part for part in tables.parts("job_resources") if (part.cluster, part.month) in filed]
        read = {"hours_over": hours, "job_runs": runs, "job_resources": held}
        for resource, name, *figures in remembered_rows(_CERTAINLY_OVER, read):
            by_month[resource, name][month] = figures
    found = []
    for (resource, name), months in by_month.items():
        counts, ratios, latest = zip(*months.values(), strict=True)
        found.append(Overuse(resource, name, sum(counts), max(ratios), max(latest), list(months)))
    return sorted(found, key=lambda one: (one.resource, one.name is None, one.name))
