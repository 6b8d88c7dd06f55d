"""Sets the jobs that ran in each held occurrence against what it reserved, hour by hour."""

import json
from functools import cache
from itertools import compress

import duckdb
import numpy as np
import pyarrow as pa

from corehours.accounting.reservations.monthly_timelines import columns_of
from corehours.core.database import connect
from corehours.core.months import days_of
from corehours.core.notations.host_lists import host_names
from corehours.core.spreading import day_edges, hour_edges, spread
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts

_KEY = ("reservation_id", "generation", "occurrence", "part")
_UNITS = {"core": "cores", "gpu": "gpus"}
_TEXT = ("job_reservation_id", "name", "queue")

_RUNS_INSIDE = """
    WITH runs AS MATERIALIZED (
        SELECT run_id, reservation_id, reservation_name, queue, epoch(start_time) AS started,
               epoch(counted_until) AS stopped, run_seconds, num_cores, num_gpus
        FROM job_runs
        WHERE counted_until > start_time
          AND (coalesce(reservation_id, reservation_name) IS NOT NULL
               OR list_contains($queues::VARCHAR[], queue))
    ), links AS (
        SELECT run_id, place FROM runs JOIN held ON runs.reservation_id = job_reservation_id AND {overlap}
        UNION
        SELECT run_id, place FROM runs JOIN held ON reservation_name = name AND {overlap}
        WHERE runs.reservation_id IS NULL OR job_reservation_id IS NULL
        UNION
        SELECT run_id, place FROM runs JOIN held ON runs.queue = held.queue AND {overlap}
        WHERE runs.reservation_id IS NULL
        UNION (
            -- A job that starts in a reservation's first second has its number but not its name.
            SELECT run_id, place FROM runs JOIN held ON started = "begin" AND {overlap}
            WHERE reservation_name IS NULL AND job_reservation_id IS NULL AND name IS NOT NULL
              AND NOT EXISTS (FROM held AS other WHERE other.job_reservation_id = runs.reservation_id)
              AND NOT EXISTS (FROM runs AS other WHERE other.reservation_id = runs.reservation_id
                                                   AND other.reservation_name != held.name)
              AND runs.reservation_id IS NOT NULL
            QUALIFY count(DISTINCT name) OVER (PARTITION BY run_id) = 1
        )
    )
    SELECT place, greatest(started, "start") AS "start", least(stopped, "end") AS "end",
           num_cores * run_seconds / (stopped - started) AS cores,
           num_gpus * run_seconds / (stopped - started) AS gpus
    FROM links JOIN runs USING (run_id) JOIN held USING (place)
    ORDER BY place, run_id
""".format(overlap='started < "end" AND stopped > "start"')


def build_hourly(held: str, runs: list[Part], has_jobs: bool, month: str, zone: str) -> Outputs:
    """`has_jobs`: whether the cluster's job records go back as far as this month."""
    columns = columns_of(json.loads(held))
    watched_nodes = columns.pop("watched_nodes")
    types = dict.fromkeys(_TEXT, pa.string()) | dict.fromkeys(
        ("start", "end", "begin", *_UNITS.values()), pa.float64()
    )
    parts = pa.table({name: pa.array(values, types.get(name)) for name, values in columns.items()})
    parts = parts.append_column("place", pa.array(np.arange(parts.num_rows)))
    edges = hour_edges(month, zone)
    reserved = _by_hour(parts, edges)
    with connect() as connection:
        attach_parts(connection, "job_runs", runs)
        connection.register("held", parts)
        queues = sorted(set(filter(None, columns["queue"])))
        inside = connection.sql(_RUNS_INSIDE, params={"queues": queues})
        used = _by_hour(inside.to_arrow_table(), edges)
        doubtful = _may_hide_jobs(connection, watched_nodes)
    occurrences = list(zip(*(columns[name] for name in _KEY[:-1]), strict=True))
    in_doubt = set(compress(occurrences, doubtful))
    may_hide_jobs = np.array([occurrence in in_doubt for occurrence in occurrences])

    place, period = reserved["place"].to_numpy(), reserved["period"].to_numpy()
    cells = np.searchsorted(
        place * len(edges) + period, used["place"].to_numpy() * len(edges) + used["period"].to_numpy()
    )
    can_link = np.array([any(names) for names in zip(*(columns[name] for name in _TEXT), strict=True)])
    is_known = (can_link & ~may_hide_jobs & (has_jobs | np.array(columns["was_logged"])))[place]
    is_maintenance = np.array(columns["is_maintenance"])[place]
    begins = np.maximum(edges[period], parts["start"].to_numpy()[place])
    hourly = {name: parts[name].take(place) for name in _KEY} | {
        "hour": edges[period] // 3600 * 3600,
        "date": pa.array(days_of(month)).take(np.searchsorted(day_edges(month, zone), begins, "right") - 1),
    }
    for unit, name in _UNITS.items():
        whole, busy = reserved[name].to_numpy(), np.where(is_known, 0.0, np.nan)
        busy[cells] = np.nan_to_num(used[name].to_numpy())
        unused = np.maximum(whole - np.where(is_maintenance, np.nan_to_num(busy), busy), 0)
        hourly |= {
            f"reserved_{unit}_hours": whole,
            f"used_{unit}_hours": busy,
            f"idle_{unit}_hours": np.where(is_maintenance, 0, unused),
            f"down_{unit}_hours": np.where(is_maintenance, unused, 0),
        }
    return {"reservation_hourly": hourly}


def _may_hide_jobs(connection: duckdb.DuckDBPyConnection, nodes: list[list[str] | None]) -> np.ndarray:
    """The parts in which a job may have started, if the month's records never name a reservation.

    Such records most likely lack the field, and a reservation in full use must not pass for an idle one.
    """
    found = np.zeros(len(nodes), bool)
    watched = {place: set(own) for place, own in enumerate(nodes) if own is not None}
    named = "SELECT 1 FROM job_runs WHERE coalesce(reservation_id, reservation_name) IS NOT NULL LIMIT 1"
    if not watched or connection.execute(named).fetchone():
        return found
    started = connection.execute(
        """SELECT place, list(DISTINCT coalesce(node_list, '')) FROM job_runs
           JOIN held ON epoch(start_time) >= "begin" AND epoch(start_time) < "end"
           WHERE list_contains(?, place) AND epoch(counted_until) > "start" GROUP BY place""",
        [list(watched)],
    )
    expanded = cache(host_names)
    for place, host_lists in started.fetchall():
        own = watched[place]
        found[place] = not own or any(not h or not own.isdisjoint(h) for h in map(expanded, host_lists))
    return found


def _by_hour(rows: pa.Table, edges: np.ndarray) -> pa.Table:
    start, end = rows["start"].to_numpy(), rows["end"].to_numpy()
    amounts = {name: rows[name].to_numpy() * (end - start) / 3600 for name in _UNITS.values()}
    hours = spread(rows.select(["place"]), start, end, amounts, edges)
    return hours.sort_by([("place", "ascending"), ("period", "ascending")])
