"""The files of one Slurm cluster that a replay reads, from a site or from files that are named."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.settings import share_settings
from corehours.accounting.fairshare.trees import share_trees
from corehours.accounting.jobs.direct import FileReading, merge_readings
from corehours.core.database import connect
from corehours.engine.state import State
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import attach_parts, write_part

TABLES_READ = (
    *("job_runs", "share_trees", "share_settings", "fairshare_openings", "fairshare_balances"),
    *("reservation_occurrences", "reservation_nodes", "license_pools"),
)
RECORDS_READ = (
    *("scheduling_records", "limit_counter_records"),
    *("node_records", "node_event_records", "resource_records"),
)


@dataclass(frozen=True)
class SlurmFiles:
    parts: Sequence[Part]
    # The site's zone, and that of the cluster's clocks.
    zone: str
    cluster_zone: str

    def of(self, table: str) -> list[Part]:
        return [part for part in self.parts if part.table == table]

    def connect(self, *tables: str) -> duckdb.DuckDBPyConnection:
        connection = connect()
        for table in tables:
            attach_parts(connection, table, self.of(table))
        return connection


def records_of(state: State, cluster: str) -> list[Part]:
    return [part for name in RECORDS_READ for part in state.records(name, cluster)]


@contextmanager
def as_if_on_a_site(readings: list[FileReading], zone: str) -> Iterator[SlurmFiles]:
    """Builds the few tables that the replay needs in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="corehours-") as folder:

        def written(table: str, rows: Any) -> list[Part]:
            part = write_part(Path(folder), table, Key(), [conform(table, rows)])
            return [part] if part else []

        def records(name: str) -> list[Part]:
            return written(name, pa.concat_tables(reading.table(name) for reading in readings))

        runs = merge_readings(readings, zone=zone)
        parts = [part for name in RECORDS_READ for part in records(name)]
        for month in runs["month"].unique().drop_null().to_pylist():
            own = runs.filter(pc.equal(runs["month"], month))
            parts += [replace(part, month=month) for part in written("job_runs", own)]
        if tree := records("share_node_records"):
            parts += written("share_trees", share_trees(tree, {})["share_trees"])
        settings = share_settings(
            records("share_setting_records"), "slurm", "scheduler" if tree else "assumed", None, (), None
        )
        yield SlurmFiles(parts + written("share_settings", settings["share_settings"]), zone, zone)
