"""Chooses the smallest table that can answer, and refuses a question that has no meaning."""

from collections.abc import Sequence

from corehours.accounting.metrics.calendar import Calendar
from corehours.accounting.metrics.definitions import MetricDefinition
from corehours.accounting.metrics.dimensions import Dimension
from corehours.accounting.metrics.filters import Filter
from corehours.accounting.metrics.sources import FACT_TABLES, FactTable
from corehours.accounting.metrics.sql import OF_CLUSTERS
from corehours.accounting.metrics.viewer import OF_ACCOUNTS, Viewer
from corehours.core.errors import ConfigError

_OF_CAPACITY = "capacity belongs to a cluster and a time, and not to a user, an account or a kind of job"
_REASONS = {
    **dict.fromkeys(("capacity", "gpu_capacity", "license_pools"), _OF_CAPACITY),
    "new_users": "a user is new on one day, with one cluster, account and queue",
}
_WHOLE_SITE = ("gpu_capacity", "license_pools")
# The size of a cluster says nothing of anyone's work.
_OF_SUPPLY = {"capacity", "capacity_is_estimate", "hour"}


def require_meaning(
    metric: MetricDefinition, by: Sequence[Dimension], filters: Sequence[Filter], viewer: Viewer
) -> None:
    others = [one.name for one in by if not one.is_time and one.name != "cluster"]
    if metric.values & OF_CLUSTERS and len(others) > 1:
        raise ConfigError(
            f"{metric.name} has no meaning by {' and '.join(others)} together, since {_OF_CAPACITY}. "
            "XDMoD gives it for one grouping besides cluster and time; ask for total_cpu_hours instead"
        )
    is_of_all = metric.family in _WHOLE_SITE or (metric.family == "capacity" and metric.values - _OF_SUPPLY)
    if is_of_all and not viewer.sees_all:
        raise ConfigError(f"{metric.name} is about everyone's work, which this viewer may not see")
    if metric.family in _WHOLE_SITE:
        name = "queue" if metric.family == "gpu_capacity" else "license"
        own = [one for one in filters if one.dimension.name == name]
        is_single = any(len(one.values) == 1 and not one.is_negated for one in own)
        if name not in others and not is_single and (own or name == "license"):
            why = (
                "queues may share nodes"
                if name == "queue"
                else "the pools of different licences do not add up"
            )
            raise ConfigError(f"{metric.name} needs one {name} at a time, since {why}; add {name} to --by")


def tables_that_answer(
    metric: MetricDefinition,
    named: Sequence[Dimension],
    calendar: Calendar,
    viewer: Viewer,
    members: Sequence[str],
) -> list[FactTable]:
    """The smallest comes first. `named` are the dimensions of the groupings and the filters."""
    names = {one.name for one in named}
    found = []
    for source in FACT_TABLES:
        if source.family != metric.family or not source.values.keys() >= metric.values - OF_CLUSTERS:
            continue
        is_coarse = source.timing in ("month", "date", "hour") and not calendar.is_whole_days
        is_coarse |= source.timing == "month" and not calendar.is_whole_months
        is_hidden = source.table in OF_ACCOUNTS and viewer.user is not None
        is_wanted = source.needs in (None, *names) and source.lacks not in names
        if is_wanted and not is_coarse and not is_hidden and all(_has(source, one, members) for one in named):
            found.append(source)
    return found


def _has(source: FactTable, dimension: Dimension, members: Sequence[str]) -> bool:
    if dimension.is_time:
        return dimension.name != "hour" or source.timing == "hour"
    if dimension.level is not None:
        needed = {"account"} if set(members) <= {"account"} else {"account", "user"}
        return source.runs != "none" or needed <= source.dimensions.keys()
    return dimension.name in source.dimensions or (source.runs != "none" and dimension.of_run is not None)


def refusal(metric: MetricDefinition, named: Sequence[Dimension], members: Sequence[str]) -> ConfigError:
    sources = [source for source in FACT_TABLES if source.family == metric.family]
    for dimension in named:
        if not any(_has(source, dimension, members) for source in sources):
            reason = _REASONS.get(metric.family) if dimension.of_run or dimension.level is not None else None
            reason = reason or (
                "it is kept by day; group by day instead"
                if dimension.is_time
                else "that grouping applies only to other metrics"
            )
            return ConfigError(f"{metric.name} cannot be split by {dimension.name}: {reason}")
    names = ", ".join(one.name for one in named)
    if "hour" in names.split(", "):
        return ConfigError(f"{metric.name} is not kept by {names}; group by day in place of hour")
    return ConfigError(
        f"{metric.name} cannot be split by {names} together, or within a day; ask for fewer groupings"
    )
