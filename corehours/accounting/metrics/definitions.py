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
    "usage": "The part of each run that lies in the period. A running job counts as far as its last record.",
    "started": "The runs that started in the period, each as a whole. A job that is requeued has several.",
    "efficiency": "The finished runs that started in the period, each as a whole.",
    "submitted": "The jobs that were submitted in the period, whether or not they ran.",
    "new_users": "Each user on the first day on which the records have any usage of theirs.",
    "xdmod": "As in XDMoD: finished jobs that ran at any moment of the period, without requeued attempts.",
    "energy": "The part of each run that lies in the period.",
    "charges": "What the statements say, spread over the time of the work. Corrections, credits and rounding "
    "count on the last day of their statement's month.",
    "cloud": "The part of each run that lies in the period, under one scenario. All figures are estimates.",
    "capacity": "The hours of the period that the records cover.",
}
COUNTS |= dict.fromkeys(("gpus", "licenses"), COUNTS["usage"])
COUNTS |= dict.fromkeys(("gpu_capacity", "license_pools"), COUNTS["capacity"])


def _total(name: str, title: str, unit: str, family: str, value: str, meaning: str) -> MetricDefinition:
    return MetricDefinition(name, title, unit, family, f"fsum({value})", meaning, True, True)


def _count(name: str, title: str, family: str, sql: str, meaning: str) -> MetricDefinition:
    return MetricDefinition(name, title, "", family, f"coalesce({sql}, 0)::BIGINT", meaning, True, True)


def _distinct(name: str, title: str, family: str, value: str, meaning: str) -> MetricDefinition:
    return MetricDefinition(name, title, "", family, f"count(DISTINCT {value})", meaning, is_count=True)


def _wait(name: str, title: str, sql: str) -> MetricDefinition:
    meaning = (
        "A wait counts from when the job was free to run, or from its submission where that is unknown. "
        "XDMoD always counts from submission."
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
            f"What runs used over the {unit} that they held, for the runs where that was measured.",
        ),
        MetricDefinition(
            wasted,
            f"Unused {unit}",
            unit,
            "efficiency",
            f"fsum({{{wasted}}})",
            "What runs held and did not use, where that was measured.",
            True,
        ),
        _total(f"finished_{held}", f"Finished {unit}", unit, "efficiency", hours, "What these runs held."),
        MetricDefinition(
            f"measured_{held}",
            f"Measured {unit}",
            unit,
            "efficiency",
            f"coalesce({measured}, 0)",
            f"The part of `finished_{held}` whose use was measured.",
            True,
            True,
        ),
    )


def _ratio(name: str, title: str, unit: str, part: str, whole: str, meaning: str) -> MetricDefinition:
    """XDMoD gives 0 where there is nothing to divide by."""
    return MetricDefinition(name, title, unit, "xdmod", f"coalesce({part} / nullif({whole}, 0), 0)", meaning)


def _percent_used(name: str, title: str, family: str) -> MetricDefinition:
    known = "FILTER ({capacity_hours} IS NOT NULL)"
    available = f"fsum({{capacity_hours}} - coalesce({{unavailable_hours}}, 0)) {known}"
    sql = f"100 * fsum({{used_hours}}) {known} / nullif({available}, 0)"
    return MetricDefinition(
        name, title, "%", family, sql, "Use over what was available and not down or drained."
    )


def _of_capacity(name: str, title: str, family: str, value: str, meaning: str) -> MetricDefinition:
    unit = "core-hours" if family == "capacity" else "h"
    return MetricDefinition(name, title, unit, family, f"fsum({value})", meaning, True)


_RUNNING, _STARTED = "count(*) FILTER ({is_running})", "count(*) FILTER ({has_started})"
_WAITED = "fsum({q}) FILTER ({has_started})"
_CORES = "sum({c}) FILTER ({is_running})"
_XDMOD = (
    _count(
        "job_count", "Jobs ended", "xdmod", "count(*) FILTER ({has_ended})", "Jobs that ended in the period."
    ),
    _count("started_job_count", "Jobs started", "xdmod", _STARTED, "Unlike `runs`, it lacks running jobs."),
    MetricDefinition(
        "running_job_count",
        "Jobs running",
        "",
        "xdmod",
        _RUNNING,
        "Jobs that ran at any moment.",
        is_count=True,
    ),
    _count(
        "submitted_job_count",
        "Jobs submitted",
        "submitted",
        "sum({jobs})",
        "XDMoD gives fewer, since it misses jobs that never ran or that started on a later day.",
    ),
    _distinct("active_person_count", "Users with jobs", "xdmod", "{user}", "The users of those jobs."),
    _distinct("active_pi_count", "PIs with jobs", "xdmod", "{account}", "The accounts of those jobs."),
    _distinct(
        "active_resource_count", "Clusters with jobs", "xdmod", "{cluster}", "The clusters of those jobs."
    ),
    *(
        metric
        for name, title, value, meaning in (
            (
                "cpu",
                "CPU hours",
                "{c} * {t}",
                "Cores times wall time. Unlike `core_hours`, suspension counts.",
            ),
            (
                "gpu",
                "GPU hours",
                "{g} * {t}",
                "GPUs times wall time. Unlike `gpu_hours`, a slice counts as one.",
            ),
            (
                "node",
                "Node hours",
                "{n} * {t}",
                "Hosts times wall time. Unlike `node_hours`, suspension counts.",
            ),
            ("wallduration", "Wall hours", "{t}", "End less start. Unlike `run_hours`, suspension counts."),
        )
        for metric in (
            _total(f"total_{name}_hours", f"{title}: total", "h", "xdmod", f"{value} / 3600", meaning),
            _ratio(
                f"avg_{name}_hours",
                f"{title}: per job",
                "h",
                f"fsum({value}) / 3600",
                _RUNNING,
                f"`total_{name}_hours` over `running_job_count`.",
            ),
        )
    ),
    _total(
        "total_waitduration_hours",
        "Wait hours: total",
        "h",
        "xdmod",
        "if({has_started}, {q}, 0) / 3600",
        "Start less submission, for jobs that started in the period. Unlike `wait_hours`, holds count.",
    ),
    _ratio("avg_waitduration_hours", "Wait hours: per job", "h", f"{_WAITED} / 3600", _STARTED, "Its mean."),
    _ratio("avg_processors", "Job size: per job", "cores", _CORES, _RUNNING, "The mean number of cores."),
    _ratio(
        "avg_gpus",
        "GPU count: per job",
        "GPUs",
        "sum({g}) FILTER ({is_running})",
        _RUNNING,
        "The mean over all jobs.",
    ),
    MetricDefinition(
        "min_processors", "Job size: min", "cores", "xdmod", "min(nullif({c}, 0))", "The fewest cores."
    ),
    MetricDefinition("max_processors", "Job size: max", "cores", "xdmod", "max({c})", "The most cores."),
    *(
        _ratio(
            f"avg_job_size_weighted_by_{name}_hours",
            f"Job size: weighted by {name.upper()} hours",
            "cores",
            f"fsum({{c}} * {weight} * {{t}})",
            f"fsum({weight} * {{t}})",
            f"The mean number of cores, weighted by `total_{name}_hours`.",
        )
        for name, weight in (("cpu", "{c}"), ("gpu", "{g}"))
    ),
    MetricDefinition(
        "normalized_avg_processors",
        "Job size: normalised",
        "%",
        "xdmod",
        f"100 * {_CORES} / nullif({_RUNNING}, 0) / nullif({{cores_of_clusters}}, 0)",
        "`avg_processors` as a part of the cores of the clusters on which the group ran.",
    ),
    _ratio(
        "expansion_factor",
        "User expansion factor",
        "",
        "fsum({n} * {t} * ({w} + {q}) / nullif({w}, 0))",
        "fsum({n} * {t}) FILTER ({q} IS NOT NULL)",
        "Wait and wall time over wall time, weighted by node time.",
    ),
    MetricDefinition(
        "utilization",
        "CPU utilisation",
        "%",
        "xdmod",
        "100 * fsum({c} * {t}) / nullif({core_seconds_of_clusters}, 0)",
        "`total_cpu_hours` as a part of all that the clusters on which the group ran could give in the "
        "period. Unlike `core_percent_used`, hours that the records do not cover count as idle.",
    ),
)
WAIT_PERCENTILES = {50: "median", 90: "90th percentile", 95: "95th percentile", 99: "99th percentile"}
_ELAPSED = "times elapsed time, without suspension."
_KNOWN = "FILTER ({capacity} IS NOT NULL)"
_OURS = (
    _total("core_hours", "Core-hours", "core-hours", "usage", "{core_hours}", f"Cores {_ELAPSED}"),
    _total(
        "gpu_hours", "GPU-hours", "GPU-hours", "gpus", "{hours}", f"GPUs {_ELAPSED} A slice is a fraction."
    ),
    _total("node_hours", "Node-hours", "node-hours", "usage", "{node_hours}", f"Hosts {_ELAPSED}"),
    _total(
        "memory_gb_hours", "Memory-hours", "GiB-hours", "usage", "{memory_gb_hours}", f"Memory {_ELAPSED}"
    ),
    _total("license_hours", "Licence-hours", "licence-hours", "licenses", "{hours}", f"Licences {_ELAPSED}"),
    _total("run_hours", "Run time", "h", "usage", "{run_hours}", "Elapsed time, without suspension."),
    _distinct("active_users", "Active users", "usage", "{user}", "Users who used anything."),
    _distinct("active_accounts", "Active accounts", "usage", "{account}", "Accounts that used anything."),
    _count(
        "new_users", "New users", "new_users", "count(*)", "At the start of the records, everyone is new."
    ),
    _count("runs", "Runs started", "started", "count(*)", "Each task of an array is a run."),
    _count(
        "runs_with_wait", "Runs with a known wait", "started", "count({wait})", "The runs behind the waits."
    ),
    _wait("wait_hours", "Wait: total", "fsum({wait})"),
    _wait("wait_mean_hours", "Wait: mean", "avg({wait})"),
    *(
        _wait(f"wait_p{percent}_hours", f"Wait: {title}", f"quantile_cont({{wait}}, {percent / 100})")
        for percent, title in WAIT_PERCENTILES.items()
    ),
    _total(
        "lost_core_hours",
        "Lost core-hours",
        "core-hours",
        "started",
        "{lost}",
        "What runs held that failed, ran out of time or memory, or were requeued or preempted.",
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
        "What runs held that were sampled and never seen using a GPU.",
    ),
    MetricDefinition(
        "time_limit_efficiency",
        "Time limit used",
        "fraction",
        "efficiency",
        "fsum({run_seconds}) FILTER ({time_limit_seconds} > 0) / nullif(fsum({time_limit_seconds}), 0)",
        "Elapsed time over the time limit, for runs that had one.",
    ),
    _total("energy_kwh", "Energy", "kWh", "energy", "{energy_kwh}", "Measured or estimated, times the PUE."),
    _total(
        "estimated_kwh", "Estimated energy", "kWh", "energy", "{estimated_kwh}", "The part that is estimated."
    ),
    MetricDefinition(
        "co2e_kg", "Carbon", "kg", "energy", "fsum({co2e_kg})", "CO2e, where the intensity is known.", True
    ),
    _total(
        "kwh_without_carbon",
        "Energy of unknown carbon",
        "kWh",
        "energy",
        "{kwh_without_carbon}",
        "The energy that `co2e_kg` leaves out.",
    ),
    MetricDefinition(
        "charges",
        "Charges",
        "currency",
        "charges",
        "if(min({currency}) = max({currency}), round(fsum({amount}), 6), NULL)",
        "After refunds, moves and credits. It is null for a group that was charged in two currencies.",
        True,
        True,
    ),
    MetricDefinition(
        "cloud_cost",
        "Cloud cost",
        "currency",
        "cloud",
        "fsum({cost})",
        "The instances alone, before commitments and fixed items, in the currency of the scenario's prices.",
        True,
    ),
    MetricDefinition(
        "cloud_cost_alone",
        "Cloud cost without packing",
        "currency",
        "cloud",
        "fsum({cost_alone})",
        "What it would be if no runs shared an instance.",
        True,
    ),
    MetricDefinition(
        "cloud_instance_hours",
        "Instance-hours",
        "h",
        "cloud",
        "fsum({instance_hours})",
        "What is paid for.",
        True,
    ),
    _count("cloud_runs", "Runs in the cloud", "cloud", "count(*) FILTER ({is_new})", "Priced or not."),
    _total(
        "cloud_core_hours", "Core-hours in the cloud", "core-hours", "cloud", "{core_hours}", "Priced or not."
    ),
    _count(
        "cloud_unpriced_runs",
        "Runs with no price",
        "cloud",
        "count(*) FILTER ({is_new} AND {cost} IS NULL)",
        "The runs that `cloud_cost` leaves out, among them those that never started.",
    ),
    _total(
        "cloud_unpriced_core_hours",
        "Core-hours with no price",
        "core-hours",
        "cloud",
        "if({cost} IS NULL, coalesce({core_hours}, 0), 0)",
        "What those runs held.",
    ),
    MetricDefinition(
        "core_percent_used",
        "Cores used",
        "%",
        "capacity",
        f"100 * fsum({{used}}) {_KNOWN} / nullif(fsum({{capacity}}), 0)",
        "Core-hours over capacity, which includes cores that were down or drained.",
    ),
    _of_capacity("capacity_core_hours", "Capacity", "capacity", "{capacity}", "Cores times hours."),
    _of_capacity(
        "estimated_capacity_core_hours",
        "Estimated capacity",
        "capacity",
        "{capacity} * {capacity_is_estimate}::INT",
        "The part of it that is taken from a later listing of the nodes.",
    ),
    _of_capacity(
        "down_core_hours", "Down or drained", "capacity", "{down} + {drained}", "Cores times hours."
    ),
    _of_capacity(
        "reserved_idle_core_hours", "Reserved and idle", "capacity", "{reserved_idle}", "Cores times hours."
    ),
    _distinct(
        "covered_hours", "Hours covered", "capacity", "{hour}", "The clock hours that the records cover."
    ),
    _distinct(
        "capacity_known_hours",
        "Hours of known capacity",
        "capacity",
        "if({capacity} IS NULL, NULL, {hour})",
        "Those of them for which the capacity is known.",
    ),
    _percent_used("gpu_percent_used", "GPUs used", "gpu_capacity"),
    _of_capacity(
        "gpu_capacity_hours", "GPU capacity", "gpu_capacity", "{capacity_hours}", "GPUs times hours."
    ),
    _percent_used("license_percent_used", "Licences used", "license_pools"),
    _of_capacity(
        "license_hours_at_limit",
        "Hours at the limit",
        "license_pools",
        "{hours_at_limit}",
        "The time for which jobs held a whole pool.",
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
