"""Selects the published runs that an export asks for."""

from collections.abc import Iterator
from datetime import date

import duckdb
import pyarrow as pa

from corehours.core.csv_text import BATCH_ROWS
from corehours.core.months import day_start

FILED_AT = "coalesce(start_time, submit_time, finish_time)"
_ORDER = f"{FILED_AT}, cluster, job_id, task_id, run_id"
_CHOSEN = (
    f"($cluster IS NULL OR cluster = $cluster) AND epoch({FILED_AT}) >= $first AND epoch({FILED_AT}) < $end"
)


def selected_runs(
    connection: duckdb.DuckDBPyConnection, cluster: str | None, days: tuple[date, date], zone: str
) -> Iterator[pa.RecordBatch]:
    """Yields the runs that started (or else were submitted) in those days, sorting a month at a time."""
    chosen = {"cluster": cluster, "first": day_start(days[0], zone), "end": day_start(days[1], zone)}
    months = connection.sql(f"SELECT DISTINCT month FROM job_runs WHERE {_CHOSEN} ORDER BY 1", params=chosen)
    query = f"FROM job_runs WHERE month = $month AND {_CHOSEN} ORDER BY {_ORDER}"
    for (month,) in months.fetchall():
        yield from connection.sql(query, params=chosen | {"month": month}).to_arrow_reader(BATCH_ROWS)
