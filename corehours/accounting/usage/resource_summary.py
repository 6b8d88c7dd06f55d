"""What `corehours usage --resource` prints."""

import difflib
from collections.abc import Iterator, Sequence
from datetime import UTC, date
from zoneinfo import ZoneInfo

import duckdb

from corehours.accounting.capacity.licenses import shared_licenses
from corehours.accounting.jobs.dimensions import require_dimensions, run_dimensions
from corehours.accounting.metrics.viewer import EVERYONE, ViewerTables
from corehours.accounting.resources.names import ResourceNames
from corehours.accounting.usage.resources import (
    OF_RUNS,
    TABLES,
    TIMES,
    ResourceFigures,
    ResourceUse,
    resource_figures,
)
from corehours.core import words
from corehours.core.amounts import Amount
from corehours.core.errors import ConfigError
from corehours.core.settings.resources import BUILT_IN
from corehours.core.site import Site
from corehours.store.views import require_published

_COLUMNS = {
    **{name: name for name in ("account", "queue", "month", "cluster")},
    **{"user": "user_name", "day": "date"},
}
# These groupings are `name`, and say which resource is meant.
_NAMES_OF = {"gpu_model": "gpu", "license": "license"}
_SPELLINGS = {
    **dict.fromkeys(("licence", "licences", "licenses"), "license"),
    "gpus": "gpu",
    "cores": "cpu",
}


def implied_resource(site: Site, by: Sequence[str]) -> str | None:
    """The resource that --by names, unless the site has a column of that name."""
    named = [word for word in by if word in (*_NAMES_OF, "name")]
    own = run_dimensions(require_published(site)) if named else []
    named = [word for word in named if word not in own]
    if named == ["name"]:
        raise ConfigError("--by name needs a resource, such as --resource gpu or --resource license")
    return next((_NAMES_OF[word] for word in named if word != "name"), None)


def resource_usage_by(
    site: Site, wanted: str, by: Sequence[str], days: tuple[date, date], cluster: str | None
) -> tuple[ResourceFigures, list[str]]:
    """`wanted` is a resource, a GPU model or a licence feature. Also returns notes on the figures."""
    catalogue = require_published(site)
    dimensions = {**_COLUMNS, "name": "name", **dict.fromkeys(_NAMES_OF, "name")}
    # A site's own column may be called `hour`.
    dimensions = {"hour": "hour"} | {name: OF_RUNS + name for name in run_dimensions(catalogue)} | dimensions
    require_dimensions([word for word in by if word not in _COLUMNS.values()], dimensions)
    keys = list(dict.fromkeys(dimensions.get(word, word) for word in by))
    with ViewerTables(site, EVERYONE, catalogue) as tables:
        connection = tables.using(*TABLES)
        resource, name = _find(site, connection, wanted, cluster)
        for word in by:
            if _NAMES_OF.get(word, resource) != resource:
                raise ConfigError(f"--by {word} cannot be used with the resource {resource}; use --by name")
        is_of_cluster = {*TIMES, "cluster", "name"}.issuperset(keys)
        is_hourly = {*TIMES, "cluster", "name", "queue"}.issuperset(keys)
        if resource in ("cpu", "memory") and not is_hourly:
            raise ConfigError(
                f"--resource {resource} can be grouped by cluster, queue, month, day and hour. Without "
                "--resource, you get core-hours by any grouping"
            )
        if "hour" in keys and not is_hourly:
            raise ConfigError(
                "with --resource, --by hour goes only with cluster, queue and name. Use --by day, or query "
                "the table job_resources, which has the times at which each run held the resource"
            )
        if resource == "license":
            # Neither features nor their pools can be added up.
            keys += [] if "name" in keys else ["name"]
            keys += ["pool"] if is_of_cluster and "cluster" not in keys and cluster is None else []
        use = ResourceUse(resource, days, name, cluster)
        figures = resource_figures(connection, use, keys)
        if "hour" in keys:
            for row in figures.rows:
                row["hour"] = row["hour"].replace(tzinfo=UTC).astimezone(ZoneInfo(tables.zone))
        return figures, [
            *_notes(figures, resource, shared_licenses(site.settings)),
            *_unnamed_gpus(connection, use, keys),
        ]


def for_reading(figures: ResourceFigures) -> ResourceFigures:
    """Names what has no name, and leaves out the figures that say nothing in any row."""
    first = figures.columns.index("used_hours") + 1
    keys = figures.columns[: first - 1]
    said = [
        name
        for name in figures.columns[first:]
        if any(row[name] is not None and row[name] is not False for row in figures.rows)
    ]
    rows = [
        row | {key: "(shared)" if key == "pool" else words.name(None) for key in keys if row[key] is None}
        for row in figures.rows
    ]
    for name in {"peak_used", "capacity"}.intersection(said):
        if all(row[name] is None or float(row[name]).is_integer() for row in rows):
            rows = [row | {name: None if row[name] is None else int(row[name])} for row in rows]
    return ResourceFigures([*figures.columns[:first], *said], rows)


def _find(
    site: Site, connection: duckdb.DuckDBPyConnection, wanted: str, cluster: str | None
) -> tuple[str, str | None]:
    pairs = connection.execute(
        "SELECT DISTINCT resource, name FROM resource_hourly ORDER BY resource != 'gpu', resource, name"
    ).fetchall()
    word = wanted.strip().lower()
    resources = {*BUILT_IN, *(resource for resource, _ in pairs)}
    if word in resources:
        return word, None
    if named := [pair for pair in pairs if pair[1] == word]:
        return named[0]
    if word in _SPELLINGS:
        return _SPELLINGS[word], None
    for own in [cluster] if cluster else ["", *site.settings.clusters]:
        counted = ResourceNames(site.settings.resources, own).counted_as(Amount(word, 1))
        if counted and counted[:2] in pairs:
            return counted.resource, counted.name
    known = sorted(resources | {name for _, name in pairs if name})
    close = [name for name in known if word and word in name] or difflib.get_close_matches(word, known)
    hint = f"did you mean {' or '.join(close[:3])}?" if close else f"there are: {words.listed(known, 20)}"
    raise ConfigError(f"there is no resource, GPU model or licence {wanted!r}; {hint}")


def _notes(figures: ResourceFigures, resource: str, shared: Sequence[str]) -> Iterator[str]:
    rows, columns = figures.rows, figures.columns
    if "peak_used" in columns and any(row["used_hours"] and row["peak_used"] is None for row in rows):
        yield "Peaks cannot be added up, so some are left empty; add name and cluster to --by to see them."
    if "capacity" in columns:
        yield from _capacity_notes(figures, shared if resource == "license" and "pool" not in columns else ())
    if any(row["use_unknown"] for row in rows):
        yield "The records do not give the use in some hours, so the hours and percent may be too low."
    if any(row["stranded_unknown"] and row.get("stranded_hours") is not None for row in rows):
        yield "stranded_hours leaves out the hours in which the records do not place the runs on nodes."


def _capacity_notes(figures: ResourceFigures, shared: Sequence[str]) -> Iterator[str]:
    """`shared` are the licences whose size these rows cannot have."""
    rows = [row for row in figures.rows if row.get("name") not in shared]
    if len(rows) < len(figures.rows):
        yield "A pool that clusters share has no size in one cluster; leave out the cluster to see it."
    is_by_queue = "queue" in figures.columns
    if rows and all(row["capacity"] is None for row in rows):
        whose, how = ("queues' ", " with `queue`") if is_by_queue else ("", "")
        yield (
            f"The {whose}capacity is unknown. Collect the scheduler's listings, or give it in "
            f"[[capacity]]{how}."
        )
    elif is_by_queue and len(rows) > 1:
        yield "Queues may share nodes, so their capacities must not be added up."
    if hours := sum(row["uncompared_hours"] for row in rows if row["capacity"] is not None):
        yield (
            f"percent_used leaves out {words.amount(hours)} of the used_hours, for which no capacity is "
            "known. Give it in [[capacity]]."
        )


def _unnamed_gpus(
    connection: duckdb.DuckDBPyConnection, use: ResourceUse, keys: Sequence[str]
) -> Iterator[str]:
    """Such hours make a model look emptier than it was."""
    if use.resource == "gpu" and (use.name or "name" not in keys):
        models = resource_figures(
            connection, ResourceUse("gpu", use.days, cluster=use.cluster), ["name"]
        ).rows
        for row in models:
            if row["name"] is None and row["used_hours"] and row["capacity"] is None and len(models) > 1:
                yield (
                    f"{words.amount(row['used_hours'])} GPU-hours of these days are of an unknown model, and "
                    "count in no model's hours and in no percentage."
                )
