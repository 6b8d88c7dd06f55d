"""Every metric. Its SQL adds up the values that the tables of its family have, which stand in braces."""

import re
from dataclasses import dataclass

from corehours.accounting.metrics.dimensions import nearest
from corehours.core.errors import ConfigError


@dataclass(frozen=True)
class MetricDefinition:
    name: str
    title: str
    unit: str
    family: str
    sql: str
    meaning: str
    # Whether groups and periods add up to the whole.
    is_additive: bool = False
    # Whether a group that has no rows has a value of 0, and not an unknown one.
    is_count: bool = False

    @property
    def values(self) -> set[str]:
        return set(re.findall(r"{(\w+)}", self.sql))


# Which runs count in a period, by family.
COUNTS = {
    "usage": "Only the part of each run that lies in the period counts. A running job counts up to its last "
    "record.",
    "started": "Each run that started in the period counts as a whole. A requeued job has several runs.",
    "efficiency": "Each finished run that started in the period counts as a whole.",
    "submitted": "Each job that was submitted in the period counts, whether or not it ran.",
    "new_users": "Each user counts once, on the day of their first usage in the records.",
    "xdmod": "As in XDMoD, finished jobs count if they ran at any time in the period. Runs that were "
    "requeued do not count.",
    "energy": "Only the part of each run that lies in the period counts.",
    "charges": "The charges on the statements are spread over the time in which the jobs ran. Corrections, "
    "credits and rounding count on the last day of their statement's month.",
    "cloud": "Only the part of each run that lies in the period counts, under one cloud scenario. All "
    "figures are estimates.",
    "capacity": "Only the hours of the period that the records cover count.",
}
COUNTS |= dict.fromkeys(("gpus", "licenses"), COUNTS["usage"])
COUNTS |= dict.fromkeys(("gpu_capacity", "license_pools"), COUNTS["capacity"])


def _total(name: str, title: str, unit: str, family: str, value: str, meaning: str) -> MetricDefinition:
    return MetricDefinition(name, title, unit, family, f"fsum({value})", meaning, True, True)


def _count(name: str, title: str, family: str, sql: str, meaning: str) -> MetricDefinition:
    return MetricDefinition(name, title, "", family, f"coalesce({sql}, 0)::BIGINT", meaning, True, True)


def _distinct(name: str, title: str, family: str, value: str, meaning: str) -> MetricDefinition:
    return MetricDefinition(name, title, "", family, f"count(DISTINCT {value})", meaning, is_count=True)


def _wait(name: str, title: str, sql: str, figure: str) -> MetricDefinition:
    meaning = (
        f"The {figure} of the runs' waits. A wait begins when the job becomes eligible to run, or at "
        "submission if that time is unknown. XDMoD always counts from submission."
    )
    return MetricDefinition(name, title, "h", "started", sql, meaning, sql.startswith("fsum"))


def _efficiency(kind: str, title: str, held: str, wasted: str, unit: str) -> tuple[MetricDefinition, ...]:
    ratio, hours = f"{{{kind}_efficiency}}", f"{{{held}}}"
    measured = f"fsum({hours}) FILTER ({ratio} IS NOT NULL)"
    return (
        MetricDefinition(
            f"{kind}_efficiency",
            f"{title} efficiency",
            "fraction",
            "efficiency",
            f"fsum({hours} * {ratio}) / nullif({measured}, 0)",
            f"The fraction of their allocated {unit} that the runs used. It counts only runs whose use was "
            "measured, and is null if there are none.",
        ),
        MetricDefinition(
            wasted,
            f"Unused {unit}",
            unit,
            "efficiency",
            f"fsum({{{wasted}}})",
            f"The {unit} that the runs were allocated and did not use. It counts only runs whose use was "
            "measured, and is null if there are none.",
            True,
        ),
        _total(
            f"finished_{held}",
            f"Finished {unit}",
            unit,
            "efficiency",
            hours,
            f"The {unit} that were allocated to finished runs.",
        ),
        MetricDefinition(
            f"measured_{held}",
            f"Measured {unit}",
            unit,
            "efficiency",
            f"coalesce({measured}, 0)",
            f"The {unit} of the finished runs whose use was measured.",
            True,
            True,
        ),
    )


def _ratio(name: str, title: str, unit: str, part: str, whole: str, meaning: str) -> MetricDefinition:
    """XDMoD gives 0 where there is nothing to divide by."""
    return MetricDefinition(name, title, unit, "xdmod", f"coalesce({part} / nullif({whole}, 0), 0)", meaning)


def _percent_used(name: str, title: str, family: str, meaning: str) -> MetricDefinition:
    known = "FILTER ({capacity_hours} IS NOT NULL)"
    available = f"fsum({{capacity_hours}} - coalesce({{unavailable_hours}}, 0)) {known}"
    sql = f"100 * fsum({{used_hours}}) {known} / nullif({available}, 0)"
    return MetricDefinition(name, title, "%", family, sql, meaning)


def _of_capacity(name: str, title: str, family: str, value: str, meaning: str) -> MetricDefinition:
    unit = "core-hours" if family == "capacity" else "h"
    return MetricDefinition(name, title, unit, family, f"fsum({value})", meaning, True)


_RUNNING, _STARTED = "count(*) FILTER ({is_running})", "count(*) FILTER ({has_started})"
_WAITED = "fsum({q}) FILTER ({has_started})"
_CORES = "sum({c}) FILTER ({is_running})"
_XDMOD = (
    _count(
        "job_count",
        "Jobs ended",
        "xdmod",
        "count(*) FILTER ({has_ended})",
        "The number of jobs that ended in the period.",
    ),
    _count(
        "started_job_count",
        "Jobs started",
        "xdmod",
        _STARTED,
        "The number of finished jobs that started in the period. Unlike `runs`, it leaves out jobs that "
        "are still running.",
    ),
    MetricDefinition(
        "running_job_count",
        "Jobs running",
        "",
        "xdmod",
        _RUNNING,
        "The number of finished jobs that ran at any time in the period.",
        is_count=True,
    ),
    _count(
        "submitted_job_count",
        "Jobs submitted",
        "submitted",
        "sum({jobs})",
        "The number of jobs that were submitted. XDMoD gives a lower number, because it misses jobs that "
        "never ran or that started on a later day.",
    ),
    _distinct(
        "active_person_count",
        "Users with jobs",
        "xdmod",
        "{user}",
        "The number of users whose jobs ran in the period.",
    ),
    _distinct(
        "active_pi_count",
        "PIs with jobs",
        "xdmod",
        "{account}",
        "The number of accounts whose jobs ran in the period.",
    ),
    _distinct(
        "active_resource_count",
        "Clusters with jobs",
        "xdmod",
        "{cluster}",
        "The number of clusters on which jobs ran in the period.",
    ),
    *(
        metric
        for name, title, value, meaning in (
            (
                "cpu",
                "CPU hours",
                "{c} * {t}",
                "The allocated cores multiplied by the wall time. Unlike `core_hours`, it includes "
                "suspended time.",
            ),
            (
                "gpu",
                "GPU hours",
                "{g} * {t}",
                "The allocated GPUs multiplied by the wall time. Unlike `gpu_hours`, it counts a MIG slice "
                "as a whole GPU.",
            ),
            (
                "node",
                "Node hours",
                "{n} * {t}",
                "The allocated hosts multiplied by the wall time. Unlike `node_hours`, it includes "
                "suspended time.",
            ),
            (
                "wallduration",
                "Wall hours",
                "{t}",
                "The total time from the start to the end of the jobs. Unlike `run_hours`, it includes "
                "suspended time.",
            ),
        )
        for metric in (
            _total(f"total_{name}_hours", f"{title}: total", "h", "xdmod", f"{value} / 3600", meaning),
            _ratio(
                f"avg_{name}_hours",
                f"{title}: per job",
                "h",
                f"fsum({value}) / 3600",
                _RUNNING,
                f"The mean for one job, which is `total_{name}_hours` divided by `running_job_count`.",
            ),
        )
    ),
    _total(
        "total_waitduration_hours",
        "Wait hours: total",
        "h",
        "xdmod",
        "if({has_started}, {q}, 0) / 3600",
        "The total time from submission to start, for the jobs that started in the period. Unlike "
        "`wait_hours`, it includes the time for which a job was held.",
    ),
    _ratio(
        "avg_waitduration_hours",
        "Wait hours: per job",
        "h",
        f"{_WAITED} / 3600",
        _STARTED,
        "The mean time from submission to start, for the jobs that started in the period.",
    ),
    _ratio(
        "avg_processors", "Job size: per job", "cores", _CORES, _RUNNING, "The mean number of cores of a job."
    ),
    _ratio(
        "avg_gpus",
        "GPU count: per job",
        "GPUs",
        "sum({g}) FILTER ({is_running})",
        _RUNNING,
        "The mean number of GPUs of a job. Jobs without GPUs count too.",
    ),
    MetricDefinition(
        "min_processors",
        "Job size: min",
        "cores",
        "xdmod",
        "min(nullif({c}, 0))",
        "The smallest number of cores that any job had.",
    ),
    MetricDefinition(
        "max_processors",
        "Job size: max",
        "cores",
        "xdmod",
        "max({c})",
        "The largest number of cores that any job had.",
    ),
    *(
        _ratio(
            f"avg_job_size_weighted_by_{name}_hours",
            f"Job size: weighted by {name.upper()} hours",
            "cores",
            f"fsum({{c}} * {weight} * {{t}})",
            f"fsum({weight} * {{t}})",
            f"The mean number of cores of a job, where each job is weighted by its `total_{name}_hours`.",
        )
        for name, weight in (("cpu", "{c}"), ("gpu", "{g}"))
    ),
    MetricDefinition(
        "normalized_avg_processors",
        "Job size: normalised",
        "%",
        "xdmod",
        f"100 * {_CORES} / nullif({_RUNNING}, 0) / nullif({{cores_of_clusters}}, 0)",
        "The mean number of cores of a job, as a percentage of all the cores of the clusters on which the "
        "group's jobs ran.",
    ),
    _ratio(
        "expansion_factor",
        "User expansion factor",
        "",
        "fsum({n} * {t} * ({w} + {q}) / nullif({w}, 0))",
        "fsum({n} * {t}) FILTER ({q} IS NOT NULL)",
        "The mean of (wait + wall time) / wall time, where each job is weighted by its node-hours.",
    ),
    MetricDefinition(
        "utilization",
        "CPU utilisation",
        "%",
        "xdmod",
        "100 * fsum({c} * {t}) / nullif({core_seconds_of_clusters}, 0)",
        "`total_cpu_hours` as a percentage of the capacity of the clusters on which the group's jobs ran. "
        "Unlike `core_percent_used`, it counts hours that the records do not cover as idle.",
    ),
)
WAIT_PERCENTILES = {50: "median", 90: "90th percentile", 95: "95th percentile", 99: "99th percentile"}
_ELAPSED = "multiplied by the elapsed time, without suspended time."
_KNOWN = "FILTER ({capacity} IS NOT NULL)"
_OURS = (
    _total(
        "core_hours", "Core-hours", "core-hours", "usage", "{core_hours}", f"The allocated cores {_ELAPSED}"
    ),
    _total(
        "gpu_hours",
        "GPU-hours",
        "GPU-hours",
        "gpus",
        "{hours}",
        f"The allocated GPUs {_ELAPSED} A MIG slice or a shard counts as its fraction of a GPU.",
    ),
    _total(
        "node_hours", "Node-hours", "node-hours", "usage", "{node_hours}", f"The allocated hosts {_ELAPSED}"
    ),
    _total(
        "memory_gb_hours",
        "Memory-hours",
        "GiB-hours",
        "usage",
        "{memory_gb_hours}",
        f"The allocated memory {_ELAPSED}",
    ),
    _total(
        "license_hours",
        "Licence-hours",
        "licence-hours",
        "licenses",
        "{hours}",
        f"The licences that runs held {_ELAPSED}",
    ),
    _total(
        "run_hours",
        "Run time",
        "h",
        "usage",
        "{run_hours}",
        "The total elapsed time of the runs, without suspended time.",
    ),
    _distinct("active_users", "Active users", "usage", "{user}", "The number of users who had any usage."),
    _distinct(
        "active_accounts",
        "Active accounts",
        "usage",
        "{account}",
        "The number of accounts that had any usage.",
    ),
    _count(
        "new_users",
        "New users",
        "new_users",
        "count(*)",
        "The number of users who had their first usage. At the start of the records, every user counts "
        "as new.",
    ),
    _count(
        "runs",
        "Runs started",
        "started",
        "count(*)",
        "The number of runs that started. Each task of an array counts as a run.",
    ),
    _count(
        "runs_with_wait",
        "Runs with a known wait",
        "started",
        "count({wait})",
        "The number of runs whose wait is known. The metrics of waits cover these runs.",
    ),
    _wait("wait_hours", "Wait: total", "fsum({wait})", "sum"),
    _wait("wait_mean_hours", "Wait: mean", "avg({wait})", "mean"),
    *(
        _wait(f"wait_p{percent}_hours", f"Wait: {title}", f"quantile_cont({{wait}}, {percent / 100})", title)
        for percent, title in WAIT_PERCENTILES.items()
    ),
    _total(
        "lost_core_hours",
        "Lost core-hours",
        "core-hours",
        "started",
        "{lost}",
        "The core-hours of runs that failed, ran out of time or memory, or were requeued or preempted.",
    ),
    *_efficiency("cpu", "CPU", "core_hours", "wasted_core_hours", "core-hours"),
    *_efficiency("gpu", "GPU", "gpu_hours", "wasted_gpu_hours", "GPU-hours"),
    *_efficiency("memory", "Memory", "memory_gb_hours", "wasted_memory_gb_hours", "GiB-hours"),
    _total(
        "untouched_gpu_hours",
        "Untouched GPU-hours",
        "GPU-hours",
        "efficiency",
        "if({gpu_peak_utilization} = 0, {gpu_hours}, 0)",
        "The GPU-hours of runs whose GPUs were sampled and were never seen working.",
    ),
    MetricDefinition(
        "time_limit_efficiency",
        "Time limit used",
        "fraction",
        "efficiency",
        "fsum({run_seconds}) FILTER ({time_limit_seconds} > 0) / nullif(fsum({time_limit_seconds}), 0)",
        "The total elapsed time divided by the total of the time limits, for the runs that had a limit.",
    ),
    _total(
        "energy_kwh",
        "Energy",
        "kWh",
        "energy",
        "{energy_kwh}",
        "The measured or estimated energy of the runs, multiplied by the PUE (power usage effectiveness).",
    ),
    _total(
        "estimated_kwh",
        "Estimated energy",
        "kWh",
        "energy",
        "{estimated_kwh}",
        "The part of `energy_kwh` that is an estimate.",
    ),
    MetricDefinition(
        "co2e_kg",
        "Carbon",
        "kg",
        "energy",
        "fsum({co2e_kg})",
        "The emissions in CO2 equivalent. It leaves out runs whose carbon intensity is unknown.",
        True,
    ),
    _total(
        "kwh_without_carbon",
        "Energy of unknown carbon",
        "kWh",
        "energy",
        "{kwh_without_carbon}",
        "The energy that `co2e_kg` leaves out because its carbon intensity is unknown.",
    ),
    MetricDefinition(
        "charges",
        "Charges",
        "currency",
        "charges",
        "if(min({currency}) = max({currency}), round(fsum({amount}), 6), NULL)",
        "The amount charged, after refunds, moves and credits. It is null for a group that was charged in "
        "more than one currency.",
        True,
        True,
    ),
    MetricDefinition(
        "cloud_cost",
        "Cloud cost",
        "currency",
        "cloud",
        "fsum({cost})",
        "The estimated cost of the cloud instances, in the currency of the scenario's prices. It leaves "
        "out commitments and fixed costs.",
        True,
    ),
    MetricDefinition(
        "cloud_cost_alone",
        "Cloud cost without packing",
        "currency",
        "cloud",
        "fsum({cost_alone})",
        "The estimated cloud cost if no runs shared an instance. It is null unless the scenario uses "
        "packing.",
        True,
    ),
    MetricDefinition(
        "cloud_instance_hours",
        "Instance-hours",
        "h",
        "cloud",
        "fsum({instance_hours})",
        "The hours of cloud instances that would be billed.",
        True,
    ),
    _count(
        "cloud_runs",
        "Runs in the cloud",
        "cloud",
        "count(*) FILTER ({is_new})",
        "The number of runs, whether or not they have a cloud price.",
    ),
    _total(
        "cloud_core_hours",
        "Core-hours in the cloud",
        "core-hours",
        "cloud",
        "{core_hours}",
        "The core-hours of all runs, whether or not they have a cloud price.",
    ),
    _count(
        "cloud_unpriced_runs",
        "Runs with no price",
        "cloud",
        "count(*) FILTER ({is_new} AND {cost} IS NULL)",
        "The number of runs that have no cloud price, so that `cloud_cost` leaves them out. It includes "
        "jobs that never started.",
    ),
    _total(
        "cloud_unpriced_core_hours",
        "Core-hours with no price",
        "core-hours",
        "cloud",
        "if({cost} IS NULL, coalesce({core_hours}, 0), 0)",
        "The core-hours of the runs that have no cloud price.",
    ),
    MetricDefinition(
        "core_percent_used",
        "Cores used",
        "%",
        "capacity",
        f"100 * fsum({{used}}) {_KNOWN} / nullif(fsum({{capacity}}), 0)",
        "The allocated core-hours as a percentage of the capacity. The capacity includes cores that were "
        "down or drained.",
    ),
    _of_capacity(
        "capacity_core_hours",
        "Capacity",
        "capacity",
        "{capacity}",
        "The core-hours of all the cluster's cores, including those that were down or drained.",
    ),
    _of_capacity(
        "estimated_capacity_core_hours",
        "Estimated capacity",
        "capacity",
        "{capacity} * {capacity_is_estimate}::INT",
        "The part of `capacity_core_hours` that is an estimate, for example because it comes from a later "
        "listing of the nodes.",
    ),
    _of_capacity(
        "down_core_hours",
        "Down or drained",
        "capacity",
        "{down} + {drained}",
        "The core-hours of nodes that were down or drained.",
    ),
    _of_capacity(
        "reserved_idle_core_hours",
        "Reserved and idle",
        "capacity",
        "{reserved_idle}",
        "The core-hours that reservations held and did not use.",
    ),
    _distinct(
        "covered_hours",
        "Hours covered",
        "capacity",
        "{hour}",
        "The number of clock hours that the records cover.",
    ),
    _distinct(
        "capacity_known_hours",
        "Hours of known capacity",
        "capacity",
        "if({capacity} IS NULL, NULL, {hour})",
        "The number of clock hours that the records cover and for which the capacity is known.",
    ),
    _percent_used(
        "gpu_percent_used",
        "GPUs used",
        "gpu_capacity",
        "The allocated GPU-hours as a percentage of those available. GPUs that were down or drained do "
        "not count as available.",
    ),
    _of_capacity(
        "gpu_capacity_hours",
        "GPU capacity",
        "gpu_capacity",
        "{capacity_hours}",
        "The GPU-hours of all the cluster's GPUs, including those that were down or drained.",
    ),
    _percent_used(
        "license_percent_used",
        "Licences used",
        "license_pools",
        "The licence-hours that jobs held, as a percentage of the licence-hours of the pools.",
    ),
    _of_capacity(
        "license_hours_at_limit",
        "Hours at the limit",
        "license_pools",
        "{hours_at_limit}",
        "The time during which jobs held all the licences of a pool.",
    ),
)
METRICS = {metric.name: metric for metric in (*_OURS, *_XDMOD)}
XDMOD_METRICS = tuple(metric.name for metric in _XDMOD)
DEFAULT_METRICS = ("core_hours", "gpu_hours", "node_hours")


def find_metric(name: str) -> MetricDefinition:
    word = name.strip().lower().replace("-", "_").replace("licence", "license")
    if word not in METRICS:
        raise ConfigError(f"--metrics has {name!r}; {nearest(word, METRICS, 12)}")
    return METRICS[word]
