"""Warns where carbon is missing, or a name in the settings matches nothing."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from corehours.accounting.energy.intensity import IntensityFile
from corehours.core.database import connect_for_small_work
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.site import Settings
from corehours.core.words import counted, listed
from corehours.engine.remembered import distinct_values, remembered_rows, rows_of_each_month
from corehours.store.catalogue import Catalogue
from corehours.store.parquet import attach_parts

_NAMED = 3
_GAPS = """
    SELECT epoch(end_time) AS since,
        coalesce(lead(epoch(start_time)) OVER (ORDER BY start_time), 1e12) AS until
    FROM carbon_intensity QUALIFY since < until
    UNION ALL SELECT 0, coalesce(min(epoch(start_time)), 1e12) FROM carbon_intensity
"""
_WITHOUT_CARBON = "job_energy WHERE co2e_kg IS NULL AND energy_kwh IS NOT NULL"
# Each gap that some run falls into, with the first start and the last end of those runs.
_GAPS_MET = f"""
    SELECT since, until, min(began), max(ended)
    FROM gaps JOIN (SELECT epoch(start_time) AS began, epoch(end_time) AS ended FROM {_WITHOUT_CARBON})
        ON began < until AND (ended > since OR began = since)
    GROUP BY since, until
"""


def intensity_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    files = {name: IntensityFile.of(settings.energy_of(name)) for name in settings.clusters}
    for file in dict.fromkeys(filter(None, files.values())):
        periods, problems = file.read()
        outcome = "left out" if periods.num_rows else "so there is no carbon intensity"
        yield from (f"{problem} ({outcome})" for problem in problems[:_NAMED])
        if len(problems) > _NAMED:
            yield f"{file.path}: {counted(len(problems) - _NAMED, 'more row')} left out"
    for name, own in files.items():
        if own and (gaps := _gaps(tables.for_cluster(name))):
            hours = listed([f"{_clock(since)} to {_clock(until)}" for since, until in gaps], _NAMED)
            counts = rows_of_each_month(
                f"SELECT count(*) FROM {_WITHOUT_CARBON}", tables.for_cluster(name), "job_energy"
            )
            runs = f"{counted(sum(count for (count,) in counts), 'run')} of {name}"
            yield (
                f"{own.path} has no carbon intensity from {hours} (UTC), so co2e_kg is null for {runs}; add "
                "those hours to the file"
            )


def _gaps(tables: Catalogue) -> list[tuple[float, float]]:
    """Those that some run falls into, cut to the hours of those runs."""
    with connect_for_small_work() as connection:
        attach_parts(connection, "carbon_intensity", tables.parts("carbon_intensity"))
        gaps = connection.sql(f"FROM ({_GAPS}) ORDER BY since").to_arrow_table()
    met: dict[tuple[float, float], list[float]] = defaultdict(list)
    for part in tables.parts("job_energy"):
        if {"start_time", "end_time"} <= part.bounds.keys():
            # The last gap moves every night, which must not have earlier months read again.
            first, last = part.bounds["start_time"][0], part.bounds["end_time"][1]
            near = gaps.filter((gaps["since"].to_numpy() <= last) & (gaps["until"].to_numpy() > first))
            if near.num_rows:
                for since, until, *times in remembered_rows(_GAPS_MET, {"job_energy": [part], "gaps": near}):
                    met[since, until] += times
    return [
        (max(since, min(times) // 3600 * 3600), min(until, math.ceil(max(times) / 3600) * 3600))
        for (since, until), times in sorted(met.items())
    ]


def _clock(epoch: float) -> str:
    return f"{datetime.fromtimestamp(epoch, UTC):%Y-%m-%dT%H:%M}"


def unknown_watts_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    sections = [settings.energy, *(cluster.energy for cluster in settings.clusters.values())]
    for key, table, column, noun in (
        ("core_watts", "usage_daily", "queue", "queue"),
        ("gpu_watts", "resource_daily", "name", "GPU model"),
    ):
        named = {name for section in sections for name in getattr(section, key)} - {ANY_NAME}
        if named and tables.parts("usage_daily"):
            used = distinct_values(tables, table, column)
            for name in sorted(named - set(map(str.lower, used))):
                yield (
                    f"{key} under [energy] names the {noun} {name!r}, which no run has had; check its "
                    "spelling"
                )
