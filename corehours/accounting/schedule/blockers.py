"""Which jobs a promised start waited for."""

from typing import Any

import duckdb
import pyarrow as pa

# The scheduler promises a start at the moment that something else is planned to end. An advance
# reservation, job 0, is written only once, so it need not be in the same scheduling run.
_BLOCKERS = """
    WITH plans AS (
        SELECT DISTINCT cluster, job_id, task_id, state, start_time, end_time, first_seen, last_seen
        FROM schedule_spans WHERE amount > 0 AND cluster IN (SELECT cluster FROM promised)
    ), first_plans AS (
        SELECT cluster, job_id, task_id, start_time, min(end_time) AS first_end
        FROM plans WHERE state != 'RESERVING' GROUP BY ALL
    ), causes AS (
        SELECT promised.position, plans.job_id,
            CASE WHEN plans.job_id = '0' THEN 'reservation' WHEN plans.state = 'RESERVING' THEN 'waiting'
                WHEN plans.end_time > first_end THEN 'overrunning' ELSE 'running' END AS kind
        FROM plans LEFT JOIN first_plans USING (cluster, job_id, task_id, start_time)
        JOIN promised ON plans.cluster = promised.cluster AND plans.end_time = promised.promised_start
            AND (plans.job_id != promised.job_id OR plans.task_id != promised.task_id)
            AND plans.first_seen <= promised.first_seen
            AND (plans.job_id = '0' OR promised.first_seen <= plans.last_seen)
    )
    SELECT DISTINCT position, job_id, kind FROM causes ORDER BY position, length(job_id), job_id, kind
"""


def blockers(
    connection: duckdb.DuckDBPyConnection, promises: list[dict[str, Any]]
) -> list[list[tuple[str, str]]]:
    """For each row of `job_promises`, lists the jobs that were planned to end at the promised start.

    Each has a kind: `running`, `overrunning` (its plan was extended), `waiting` or `reservation`.
    """
    found: list[list[tuple[str, str]]] = [[] for _ in promises]
    if promises:
        names = ("cluster", "job_id", "task_id", "promised_start", "first_seen")
        columns = {name: [promise[name] for promise in promises] for name in names}
        connection.register("promised", pa.table(columns | {"position": range(len(promises))}))
        for position, job, kind in connection.execute(_BLOCKERS).fetchall():
            found[position].append((job, kind))
    return found
