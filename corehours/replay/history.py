"""Loads the recorded history that a replay starts from, out of a cluster's tables or out of files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.in_force import SharesInForce, shares_in_force
from corehours.accounting.jobs.direct import FileReading, merge_readings, read_file
from corehours.accounting.jobs.scheduler_names import under_scheduler_names, with_scheduler_columns
from corehours.core.columns import flags
from corehours.core.database import connect
from corehours.core.errors import InputError
from corehours.core.months import day_start
from corehours.core.periods import parse_days
from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.readers.registry import traits_of
from corehours.replay.profile import Reserved
from corehours.replay.workload import RUN_COLUMNS, in_order_of_arrival
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts
from corehours.store.views import require_published

TABLES_READ = ("job_runs", "utilization_hourly", "reservation_occurrences", "share_trees", "share_settings")
# A cost scenario needs these columns, and the fair-share policy needs account_string.
_PRICED_COLUMNS = ("num_hosts", "max_mem_gb", "num_gpus", "gpu_model", "project", "cpu_seconds")
REPLAYED_COLUMNS = [*RUN_COLUMNS, *_PRICED_COLUMNS, "peak_mem_gb", "account_string"]
Span = tuple[float, float]


@dataclass
class History:
    # The result of `in_order_of_arrival`.
    runs: pa.Table
    cores: int | None
    # An SWF trace is replayed by that format's conventions.
    is_trace: bool
    shares: SharesInForce
    reservations: list[Reserved] = field(default_factory=list)
    reservation_ids: list[str] = field(default_factory=list)

    def ran_in_reservation(self) -> np.ndarray:
        return flags(pc.is_in(self.runs["reservation_id"], pa.array(self.reservation_ids, pa.string())))


def span_of(first: str | None, last: str | None, zone: str) -> Span:
    start, end = parse_days(first, last)
    return day_start(start, zone), day_start(end, zone)


def history_of_files(readings: list[FileReading], span: Span) -> History:
    is_trace = all(traits_of(reading.reader.scheduler).is_trace for reading in readings)
    runs = in_order_of_arrival(
        merge_readings(readings).select(REPLAYED_COLUMNS), span, is_trace and len(readings) == 1
    )
    snapshots = (reading.table("node_records").group_by("time") for reading in readings)
    sizes = [pc.max(nodes.aggregate([("cores", "sum")])["cores_sum"]).as_py() for nodes in snapshots]
    return History(runs, max(filter(None, sizes), default=None), is_trace, shares_in_force([], 0))


def history_of_cluster(parts: Sequence[Part], is_trace: bool, span: Span) -> History:
    """`parts` are one cluster's files of the tables in `TABLES_READ`."""
    first, end = span
    with connect() as connection:
        for table in TABLES_READ:
            attach_parts(connection, table, [part for part in parts if part.table == table])
        # The share tree and the limits know only the scheduler's names.
        files = [part for part in parts if part.table == "job_runs"]
        columns = min(
            (with_scheduler_columns(part, REPLAYED_COLUMNS) for part in files),
            key=len,
            default=REPLAYED_COLUMNS,
        )
        runs = connection.sql(f"""
            SELECT {", ".join(columns)} FROM job_runs
            WHERE coalesce(epoch(finish_time), 'inf') >= {first} AND coalesce(epoch(submit_time), 0) < {end}
        """).to_arrow_table()
        runs = under_scheduler_names(runs)
        ((cores,),) = connection.sql(f"""
            SELECT round(max(capacity))::BIGINT FROM (
                SELECT sum(capacity_core_hours) AS capacity FROM utilization_hourly
                WHERE epoch(hour) >= {first} AND epoch(hour) < {end} GROUP BY hour)
        """).fetchall()
        occurrences = connection.sql("""
            SELECT epoch(start_time), epoch(end_time), num_cores, coalesce(job_reservation_id, reservation_id)
            FROM reservation_occurrences WHERE status != 'cancelled' AND num_cores > 0 ORDER BY ALL
        """).fetchall()
    return History(
        in_order_of_arrival(runs, span),
        cores or None,
        is_trace,
        shares_in_force(parts, end - 1),
        [Reserved(*occurrence[:3]) for occurrence in occurrences],
        sorted({occurrence[3] for occurrence in occurrences}),
    )


def published_history(site: Site, cluster: str, span: Span) -> History:
    is_trace = traits_of(site.cluster(cluster).scheduler).is_trace
    parts = [part for part in require_published(site).parts() if part.cluster == cluster]
    return history_of_cluster(parts, is_trace, span)


def readings_of(files: Sequence[Path], zone: str, progress: Progress) -> list[FileReading]:
    readings = [read_file(file, zone) for file in files]
    for reading in readings:
        if rejected := reading.batch.rejected:
            line, reason, _ = rejected[0]
            progress.say(f"{reading.path}, line {line}: {reason} (records rejected: {len(rejected):,})")
        for message, (count, line) in reading.batch.warnings.items():
            progress.say(
                f"{reading.path}, line {line}: {message}" + (f" ({count:,} times)" if count > 1 else "")
            )
    if not any(reading.table().num_rows for reading in readings):
        raise InputError(
            "it holds no job records; give a file of accounting records or a job CSV",
            file=", ".join(map(str, files)),
        )
    return readings
