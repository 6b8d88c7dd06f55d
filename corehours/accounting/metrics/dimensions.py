"""What metrics can be grouped and filtered by."""

import difflib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from corehours.core.database import identifier
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.store.catalogue import Catalogue
from corehours.store.views import sql_type


@dataclass(frozen=True)
class Dimension:
    name: str
    meaning: str
    # Its value for a row of job_runs. None if it is no property of a run.
    of_run: str | None = None
    # The column's name in a result, where that is not its own name.
    title: str | None = None
    aliases: tuple[str, ...] = ()
    # For buckets, whose SQL gives a place in this list.
    labels: tuple[str, ...] = ()
    # For time: a day's value, given the month in which the fiscal year starts.
    of_day: Callable[[date, Callable[[], int]], date | str] | None = None
    # For the organisation: its level from the top, or PARENT.
    level: int | None = None
    is_ordered: bool = False
    # The type of its values in SQL, where a value can be written in several ways.
    sql_type: str | None = None

    @property
    def column(self) -> str:
        return self.title or self.name

    @property
    def is_time(self) -> bool:
        return self.of_day is not None or self.name == "hour"


PARENT = 0
# Before a name, it asks for our dimension even if the site has a column of that name.
BUILT_IN = "corehours."
# The least value of each bucket. The labels are XDMoD's.
_SIZES = {
    **{1: "1", 2: "2", 3: "3 - 4", 5: "5 - 8", 9: "9 - 16", 17: "17 - 32", 33: "33 - 64", 65: "65 - 128"},
    **{129: "129 - 256", 257: "257 - 512", 513: "513 - 1024", 1025: "1k - 2k", 2049: "2k - 4k", 4097: "> 4k"},
}
_GPUS = {count: str(count) for count in range(9)} | {low: text for low, text in _SIZES.items() if low > 8}
_DURATIONS = {
    **{0: "0 - 1s", 1: "1 - 30s", 30: "30s - 30min", 1800: "30 - 60min", 3600: "1 - 5hr"},
    **{18000: "5 - 10hr", 36000: "10 - 18hr", 64800: "18+hr"},
}
WALL = "(epoch_us(counted_until) - epoch_us(start_time)) / 1e6"
# DuckDB's greatest() passes over a null, and an unknown wait must not become 0.
WAIT = "if(start_time < submit_time, 0, (epoch_us(start_time) - epoch_us(submit_time)) / 1e6)"


def _buckets(name: str, meaning: str, value: str, buckets: dict[int, str]) -> Dimension:
    lows = list(buckets)
    place = " + ".join(f"({value} >= {low})::INT" for low in lows[1:])
    sql = f"if({value} >= {lows[0]}, {place}, NULL)"
    return Dimension(name, meaning, sql, labels=tuple(buckets.values()), is_ordered=True)


def _fiscal_year(day: date, start: Callable[[], int]) -> str:
    return f"FY{day.year + (start() > 1 and day.month >= start())}"


DIMENSIONS = (
    Dimension("cluster", "The name of the cluster.", "cluster", aliases=("resource",)),
    Dimension(
        "account", "The account that pays for the job. XDMoD calls it the PI.", "account", aliases=("pi",)
    ),
    Dimension(
        "user",
        "The user who submitted the job.",
        "user_name",
        "user_name",
        ("user_name", "person", "username"),
    ),
    Dimension("queue", "The queue or partition.", "queue", aliases=("partition",)),
    Dimension("qos", "The job's quality of service (QOS).", "qos"),
    Dimension("project", "The job's project. For Slurm, it is the WCKey.", "project"),
    Dimension("group", "The user's Unix group.", "group_name", aliases=("group_name",)),
    Dimension("state", "How the run ended, or its current state if it has not ended.", "state"),
    Dimension(
        "gpu_model",
        "The model of the run's GPUs. Several models are separated by commas. For `gpu_hours` and the "
        "capacity of GPUs, each model is counted separately instead.",
        "lower(gpu_model)",
    ),
    Dimension("application", "The job's application profile in LSF.", "application"),
    Dimension("job_group", "The job's job group in LSF.", "job_group"),
    Dimension("license_project", "The job's project in LSF License Scheduler.", "license_project"),
    Dimension(
        "scheduler_department",
        "The job's department in Grid Engine, or its share account in LSF.",
        "department",
    ),
    _buckets("jobsize", "The run's number of cores, in XDMoD's buckets.", "num_cores", _SIZES),
    _buckets("gpucount", "The run's number of GPUs, in XDMoD's buckets.", "num_gpus", _GPUS),
    _buckets("jobwalltime", "The whole run's time from start to end, in XDMoD's buckets.", WALL, _DURATIONS),
    _buckets("jobwaittime", "The run's time from submission to start, in XDMoD's buckets.", WAIT, _DURATIONS),
    Dimension("nodecount", "The run's number of hosts.", "num_hosts", is_ordered=True),
    Dimension(
        "unit",
        "The unit of the organisation that was directly above the account or user on the day of the usage. "
        "In a filter, you can give a unit of any level.",
        level=PARENT,
    ),
    Dimension(
        "license", "The licence feature. It applies only to the metrics of licences.", aliases=("licence",)
    ),
    Dimension(
        "scenario",
        "The cloud scenario. It applies only to cloud cost. The default is the site's first scenario.",
    ),
    Dimension("family", "The family of the cloud instance type. It applies only to cloud cost."),
    Dimension("instance_type", "The cloud instance type. It applies only to cloud cost."),
    Dimension("purchase", "Whether the instance is on-demand or spot. It applies only to cloud cost."),
    Dimension(
        "status", "Whether the run has a cloud price, or why it has none. It applies only to cloud cost."
    ),
    Dimension(
        "hour",
        "The clock hour. Hourly totals exist only by cluster, account and queue.",
        sql_type="TIMESTAMPTZ",
    ),
    Dimension("day", "The day, in the site's time zone.", None, "date", ("date",), of_day=lambda day, _: day),
    Dimension("week", "The Monday on which the week begins.", of_day=lambda d, _: d - timedelta(d.weekday())),
    Dimension("month", "The month, such as 2026-03.", of_day=lambda day, _: f"{day:%Y-%m}"),
    Dimension(
        "quarter",
        "The calendar quarter, such as 2026-Q1.",
        of_day=lambda day, _: f"{day.year}-Q{(day.month + 2) // 3}",
    ),
    Dimension("year", "The calendar year.", of_day=lambda day, _: str(day.year)),
    Dimension(
        "fiscal_year",
        "The fiscal year, such as FY2026. The setting `fiscal_year_start` says when it begins.",
        of_day=_fiscal_year,
    ),
)
XDMOD_LEVELS = ("nsfdirectorate", "parentscience", "fieldofscience")


def _level(name: str, level: int) -> Dimension:
    return Dimension(name, f"The unit at level {level} of the organisation. The top level is 1.", level=level)


def site_dimensions(site: Site, catalogue: Catalogue) -> list[Dimension]:
    """All that a site has, without those that only repeat another under XDMoD's name."""
    own = [
        Dimension(field.name, field.description, identifier(field.name)) for field in catalogue.own_fields()
    ]
    names = [*site.settings.organisation_levels]
    names += [f"level_{level}" for level in range(len(names) + 1, 4)]
    levels = [_level(name, level) for level, name in enumerate(names, 1) if catalogue.parts("organisation")]
    found: dict[str, Dimension] = {}
    for dimension in (*DIMENSIONS, *levels, *own):
        found[dimension.name] = dimension
    return list(found.values())


def find_dimension(name: str, site: Site, catalogue: Catalogue, option: str = "--by") -> Dimension:
    """A site's own column goes before any other of its name."""
    word = name.removeprefix(BUILT_IN).strip().lower().replace("-", "_").replace(" ", "_")
    if not name.startswith(BUILT_IN):
        for field in catalogue.own_fields():
            # Tables and filters know some built-in dimensions by name, so an own column gets another.
            own = f"own_{field.name}" if field.name in ("hour", "license", "unit") else field.name
            if word in (field.name, own):
                kind = None if field.type == "string" else sql_type(field)
                return Dimension(own, field.description, identifier(field.name), field.name, sql_type=kind)
    for dimension in DIMENSIONS:
        if word in (dimension.name, *dimension.aliases):
            return dimension
    if numbered := re.fullmatch(r"level_?([1-9]\d?)", word):
        return _level(word, int(numbered[1]))
    for names in (XDMOD_LEVELS, site.settings.organisation_levels):
        if word in names:
            return _level(word, names.index(word) + 1)
    if word == "department":
        if catalogue.parts("organisation"):
            return Dimension(word, "The unit above the account.", level=PARENT)
        return Dimension(word, "The scheduler's department.", "department")
    known = [dimension.name for dimension in site_dimensions(site, catalogue)]
    raise ConfigError(f"{option} has {name!r}; {nearest(word, [*known, 'department'])}")


def nearest(word: str, known: Collection[str], most_listed: int = 60) -> str:
    """Suggests names for one that is not known."""
    by_case = {name.casefold(): name for name in sorted(known)}
    close: Sequence[str] = difflib.get_close_matches(word.casefold(), by_case, 3, 0.65)
    close = close or [name for name in by_case if word and word.casefold() in name][:3]
    if close:
        return f"did you mean {' or '.join(by_case[name] for name in close)}?"
    more = f" and {len(known) - most_listed:,} more" if len(known) > most_listed else ""
    return f"choose among {', '.join(list(known)[:most_listed])}{more}" if known else "there are none"
