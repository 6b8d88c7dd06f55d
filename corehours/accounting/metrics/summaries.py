"""Summaries of large months, so that a question about all history need not read every run.

A summary is made from one file of runs or of costs, and has that file's checksum as its variant. It stands in
for the file in any period that takes in all of the file's rows, and gives the same answers. The other files,
such as those at the ends of the period, are read as they are.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from corehours.accounting.metrics.definitions import METRICS, WAIT_PERCENTILES
from corehours.accounting.metrics.viewer import among
from corehours.core.database import parquet_scan
from corehours.schemas import contract
from corehours.store.catalogue import Catalogue, Part


@dataclass(frozen=True)
class Summary:
    """Each row stands for `runs` rows of a family's table that agree in the dimensions and in `alike`."""

    table: str
    family: str
    dimensions: tuple[str, ...]
    # Like a metric's SQL, these have the family's values in braces.
    alike: tuple[str, ...]
    values: Mapping[str, str]
    # The metrics that it can answer, and their SQL over its rows.
    metrics: Mapping[str, str]


def _sums(*values: str) -> dict[str, str]:
    return {name: f"fsum({{{name}}})" for name in values}


def _as_defined(*metrics: str) -> dict[str, str]:
    return {name: METRICS[name].sql.replace("count(*)", "sum(runs)") for name in metrics}


def _percentile(percent: int) -> str:
    """Interpolates as quantile_cont does. `_runs_so_far` counts the runs in order of their waits."""
    place = f"(_runs_with_wait - 1) * {percent / 100}::DOUBLE"
    below, above = (f"min({{wait}}) FILTER (_runs_so_far > {side}({place}))" for side in ("floor", "ceil"))
    return f"{below} + ({above} - {below}) * any_value({place} - floor({place}))"


# By efficiency, what it is a part of.
_HELD = {
    "cpu_efficiency": "core_hours",
    "gpu_efficiency": "gpu_hours",
    "memory_efficiency": "memory_gb_hours",
}
WAITS = Summary(
    "wait_summaries",
    "started",
    ("queue", "jobsize"),
    ("{wait}",),
    {"wait": "min({wait})"},
    _as_defined("runs")
    | {"runs_with_wait": "coalesce(sum(runs) FILTER ({wait} IS NOT NULL), 0)::BIGINT"}
    | {f"wait_p{percent}_hours": _percentile(percent) for percent in WAIT_PERCENTILES},
)
SUMMARIES = (
    Summary(
        "state_summaries",
        "started",
        ("account", "user", "state"),
        (),
        _sums("lost"),
        _as_defined("runs", "lost_core_hours"),
    ),
    WAITS,
    Summary(
        "efficiency_summaries",
        "efficiency",
        ("account", "user"),
        (*(f"{{{ratio}}} IS NULL" for ratio in _HELD), "{gpu_peak_utilization} = 0"),
        _sums(*_HELD.values(), *(f"wasted_{held}" for held in _HELD.values()))
        | {
            ratio: f"fsum({{{held}}} * {{{ratio}}}) / nullif(fsum({{{held}}}), 0)"
            for ratio, held in _HELD.items()
        }
        | {"gpu_peak_utilization": "max({gpu_peak_utilization})"},
        _as_defined(
            *_HELD,
            *(f"{kind}_{held}" for kind in ("wasted", "finished", "measured") for held in _HELD.values()),
            "untouched_gpu_hours",
        ),
    ),
    Summary(
        "cost_summaries",
        "cloud",
        ("account", "scenario", "purchase", "status"),
        ("{cost} IS NULL",),
        _sums("cost", "cost_alone", "instance_hours", "core_hours") | {"is_new": "true"},
        _as_defined(
            *("cloud_cost", "cloud_cost_alone", "cloud_instance_hours", "cloud_runs", "cloud_core_hours"),
            *("cloud_unpriced_runs", "cloud_unpriced_core_hours"),
        ),
    ),
)

_BOUNDS = ("first_time", "last_time")
_COUNTED = sorted(set(contract("field_summaries").names) - {"cluster", "month", "runs", *_BOUNDS})
# Those that no metric rests on. `{runs}` is some rows of job_runs.
COUNTS = {
    "end_summaries": """
        SELECT epoch_us(finish_time) // 900000000 AS quarter_hour, count(*) AS runs,
            fsum(num_cores * run_seconds) AS core_seconds
        FROM {runs} GROUP BY ALL
    """,
    "field_summaries": f"""
        SELECT count(*) AS runs, {", ".join(f"count({name}) AS {name}" for name in _COUNTED)},
            min(start_time) AS first_time, max(start_time) AS last_time
        FROM {{runs}} WHERE start_time IS NOT NULL
    """,
}


class Split(NamedTuple):
    # SQL for the summaries' rows.
    summaries: str
    # An SQL condition for the rows that they do not stand for.
    rest: str


def checksum_of(source: Part) -> str:
    """A site's own columns make no difference to a summary."""
    return Path(source.plain_name or source.path).stem


def split_off(catalogue: Catalogue, summary: str, source: str, low: float, high: float) -> Split | None:
    """Finds the summaries of the files of `source` that lie wholly between two times."""
    usable = {
        part.variant: part
        for part in catalogue.parts(summary)
        if all(low <= time < high for name in _BOUNDS for time in part.bounds.get(name, ()))
    }
    by_month: dict[tuple[str | None, str | None], list[str]] = defaultdict(list)
    if usable:
        for part in catalogue.parts(source):
            by_month[part.cluster, part.month].append(checksum_of(part))
    if not (whole := [key for key, files in by_month.items() if usable.keys() >= set(files)]):
        return None
    # The condition on the month alone lets DuckDB pass over the files.
    rest = among("month", {month for _, month in by_month.keys() - set(whole)})
    rest += " AND NOT " + among("cluster || month", [f"{cluster}{month}" for cluster, month in whole])
    return Split(parquet_scan([usable[file].path for key in whole for file in by_month[key]]), rest)


def counted_runs(catalogue: Catalogue | None, table: str, started: tuple[float, float] | None = None) -> str:
    """SQL for the rows of one of COUNTS, for all of job_runs or for the runs that started between two times.

    Without a catalogue it uses no summaries, which suits a viewer who may see only some of the runs.
    """
    low, high = started or (-math.inf, math.inf)
    within = f"start_time >= to_timestamp({low}) AND start_time < to_timestamp({high})" if started else "true"
    split = catalogue and split_off(catalogue, table, "job_runs", low, high)
    counted = COUNTS[table].format(
        runs=f"(FROM job_runs WHERE {within} AND {split.rest if split else 'true'})"
    )
    return f"(({counted}) UNION ALL BY NAME FROM {split.summaries})" if split else f"({counted})"
