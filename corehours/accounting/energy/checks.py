"""Warns where carbon is missing, or a name in the settings matches nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime

from corehours.accounting.energy.intensity import IntensityFile
from corehours.core.database import connect
from corehours.core.settings.base import ANY_NAME
from corehours.core.settings.site import Settings
from corehours.core.words import counted, listed
from corehours.store.catalogue import Catalogue
from corehours.store.parquet import attach_parts, read_parts

_NAMED = 3
# Each gap that some run falls into, cut to the hours of those runs.
_GAPS = """
    WITH gaps AS (
        SELECT epoch(end_time) AS since,
            coalesce(lead(epoch(start_time)) OVER (ORDER BY start_time), 1e12) AS until
        FROM carbon_intensity QUALIFY since < until
        UNION ALL SELECT 0, coalesce(min(epoch(start_time)), 1e12) FROM carbon_intensity
    ), runs AS (
        SELECT run_id, epoch(start_time) AS began, epoch(end_time) AS ended FROM job_energy
        WHERE co2e_kg IS NULL AND energy_kwh IS NOT NULL
    )
    SELECT greatest(since, floor(min(began) / 3600) * 3600),
        least(until, ceil(max(ended) / 3600) * 3600), (SELECT count(*) FROM runs)
    FROM gaps JOIN runs ON began < until AND (ended > since OR began = since)
    GROUP BY since, until ORDER BY since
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
            hours = listed([f"{_clock(since)} to {_clock(until)}" for since, until, _ in gaps], _NAMED)
            runs = f"{counted(gaps[0][2], 'run')} of {name}"
            yield (
                f"{own.path} has no carbon intensity from {hours} (UTC), so co2e_kg is null for {runs}; add "
                "those hours to the file"
            )


def _gaps(tables: Catalogue) -> list[tuple[float, float, int]]:
    with connect() as connection:
        for table in ("carbon_intensity", "job_energy"):
            attach_parts(connection, table, tables.parts(table))
        return connection.execute(_GAPS).fetchall()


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
            used = read_parts(table, tables.parts(table), [column])[column].unique().drop_null().to_pylist()
            for name in sorted(named - set(map(str.lower, used))):
                yield (
                    f"{key} under [energy] names the {noun} {name!r}, which no run has had; check its "
                    "spelling"
                )
