"""Matches the GPUs and licences that reservations held with those that their jobs held.

A held period is known by its `place`, and one of its resources by its `slot`.
"""

import duckdb
import pyarrow as pa

from corehours.accounting.resources.steps import ResourceInputs
from corehours.core.amounts import IS_GPU
from corehours.schemas.arrow import arrow_schema

_SLOTS = f"""
    CREATE TEMP TABLE slots AS
    SELECT row_number() OVER (ORDER BY place, resource, name) - 1 AS slot, *, {IS_GPU} AS is_gpu,
        count(*) FILTER ({IS_GPU}) OVER (PARTITION BY place) AS gpu_slots
    FROM (
        SELECT run_id::BIGINT AS place, resource, name,
            sum(amount ORDER BY amount) AS amount, sum(scheduler_amount) AS devices
        FROM reserved GROUP BY ALL
    )
"""
# A slice can count as its fraction only if every GPU that is held has a known model and size.
_GPUS = """
    SELECT coalesce(is_sized, false) AS counts_fractions,
        CASE WHEN is_sized THEN equivalents WHEN gpus > 0 THEN gpus ELSE coalesce(devices, gpus) END AS gpus
    FROM periods LEFT JOIN (
        SELECT place, bool_and(resource = 'gpu' AND name IS NOT NULL) AS is_sized,
            sum(amount ORDER BY slot) AS equivalents, sum(devices) AS devices
        FROM slots WHERE is_gpu GROUP BY place
    ) USING (place) ORDER BY place
"""
RESERVED = """
    SELECT slot, place, resource, slots.name, "start", "end", amount
    FROM slots JOIN held USING (place) ORDER BY slot
"""
# GPUs of a model that the reservation does not name count towards those of its GPUs that have no model.
# Where a run's GPUs could be any of several that it holds, or are of unknown size, their amount is null.
USED = f"""
    WITH holds AS (
        SELECT place, run_id, resource, name, amount, scheduler_name, scheduler_amount, {IS_GPU} AS is_gpu,
            "start", least("end", epoch(end_time)) AS "end",
            held_seconds / nullif(epoch(end_time) - epoch(start_time), 0) AS pace
        FROM inside JOIN job_resources USING (run_id)
    ), matched AS (
        SELECT holds.*, slot FROM holds LEFT JOIN slots
        ON holds.place = slots.place AND holds.resource = slots.resource
            AND holds.name IS NOT DISTINCT FROM slots.name
        WHERE "start" < "end"
    ), unnamed AS (
        SELECT place, slot FROM slots WHERE is_gpu AND name IS NULL
    )
    SELECT slot, "start", "end", amount * pace AS amount FROM matched WHERE slot IS NOT NULL
    UNION ALL
    SELECT slots.slot, "start", "end", pace * CASE
        WHEN runs.resource IN ('shard', 'mps') THEN NULL
        WHEN slots.name IS NULL THEN if(scheduler_name IN ('shard', 'mps'), runs.amount, scheduler_amount)
        WHEN gpu_slots = 1 AND runs.resource = slots.resource THEN runs.amount END
    FROM (FROM matched WHERE slot IS NULL AND is_gpu) AS runs
    JOIN slots ON runs.place = slots.place AND slots.is_gpu
    WHERE slots.name IS NULL
        OR (runs.place NOT IN (SELECT place FROM unnamed) AND (runs.name IS NULL OR runs.resource != 'gpu'))
    ORDER BY ALL
"""


def with_resources(
    connection: duckdb.DuckDBPyConnection, periods: pa.Table, inputs: ResourceInputs
) -> pa.Table:
    """Creates the table `slots`, and returns the periods with their `gpus` as `counts_fractions` says."""
    # Taken for runs, the periods get the names and fractions that job_resources has.
    holdings = inputs.holdings()
    as_runs = {"amounts": "amounts", "num_cores": "cores", "num_gpus": "gpus", "start_time": "start_time"}
    runs = {name: periods[column] for name, column in as_runs.items()}
    holdings.completed(pa.table(runs | {"run_id": periods["place"].cast(pa.string())}))
    reserved = pa.concat_tables([arrow_schema("job_resources").empty_table(), *holdings.job_resources])
    connection.register("reserved", reserved)
    connection.register("periods", periods)
    connection.execute(_SLOTS)
    gpus = connection.sql(_GPUS).to_arrow_table()
    periods = periods.drop_columns("gpus").append_column("gpus", gpus["gpus"])
    return periods.append_column("counts_fractions", gpus["counts_fractions"])
