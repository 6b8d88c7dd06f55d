"""Builds reservation_occurrences and reservation_nodes from the monthly timelines."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.database import connect
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.encoding import ROW_GROUP
from corehours.store.parquet import attach_parts, read_parts

_KEY = ["reservation_id", "generation", "occurrence"]
MEASURES = [f"{use}_{unit}_hours" for unit in ("core", "gpu") for use in ("reserved", "used", "idle", "down")]

_NODES = """
    SELECT reservation_id, generation, occurrence, node, resource, amount, start_time, end_time
    FROM reservation_periods JOIN reservation_allocations USING (allocation) WHERE resource IS NOT NULL
    ORDER BY reservation_id, generation, occurrence, start_time, node, resource
"""


def build_occurrences(timeline: list[Part], hourly: list[Part]) -> Outputs:
    """Gives each held occurrence the sums of its hours."""
    occurrences = read_parts("reservation_timeline", timeline)
    hours = read_parts("reservation_hourly", hourly, [*_KEY, "hour", *MEASURES])
    totals = [("hour", "count"), *((name, "sum") for name in MEASURES)]
    rows = occurrences.join(hours.group_by(_KEY, use_threads=False).aggregate(totals), _KEY)
    rows = rows.sort_by([(name, "ascending") for name in _KEY])
    columns = {name: rows[name] for name in occurrences.column_names}
    for name in MEASURES:
        columns[name] = pc.if_else(rows["hour_count"].is_valid(), rows[f"{name}_sum"], rows[name])
    return {"reservation_occurrences": columns}


def build_nodes(periods: list[Part], allocations: list[Part]) -> Outputs:
    return {"reservation_nodes": _node_rows(periods, allocations)}


def _node_rows(periods: list[Part], allocations: list[Part]) -> Iterator[pa.RecordBatch]:
    with connect() as connection:
        attach_parts(connection, "reservation_periods", periods)
        attach_parts(connection, "reservation_allocations", allocations)
        yield from connection.sql(_NODES).to_arrow_reader(ROW_GROUP)
