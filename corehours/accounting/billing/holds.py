"""Chooses the rows of job_resources that are priced by themselves, and not by their run's columns."""

import duckdb

from corehours.accounting.billing.rates import RateCard
from corehours.core.amounts import IS_GPU
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts

# Most runs hold whole GPUs of one model throughout, and `num_gpus` and `gpu_model` say all there is to say.
_MIXED_GPUS = f"""
    {IS_GPU} AND run_id IN (
        SELECT run_id FROM (FROM job_resources WHERE {IS_GPU})
        JOIN (SELECT run_id, num_gpus, gpu_model, run_seconds FROM job_runs) USING (run_id)
        WHERE resource != 'gpu' OR amount IS DISTINCT FROM num_gpus OR amount != scheduler_amount
            OR held_seconds < run_seconds
            OR name != lower(scheduler_name) OR name != coalesce(lower(gpu_model), '')
    )
"""
_NAMED = {"license_hour": "resource = 'license'", "resource_hour": f"NOT ({IS_GPU} OR resource = 'license')"}
_HOLDS = f"""
    SELECT run_id, amount AS held, scheduler_amount AS held_units, held_seconds, {IS_GPU} AS is_gpu,
        CASE resource WHEN 'gpu' THEN 'gpu_hour' WHEN 'license' THEN 'license_hour.' || name
            ELSE 'resource_hour.' || resource END AS hold,
        if(is_gpu, lower(scheduler_name), NULL) AS gpu_type, if(is_gpu, name, NULL) AS gpu_card
    FROM job_resources
"""


def create_holds(
    connection: duckdb.DuckDBPyConnection, resources: list[Part], card: RateCard, splits_gpus: bool
) -> bool:
    """Creates the table `holds`, and says whether it has rows. The connection has `job_runs`."""
    conditions = [condition for key, condition in _NAMED.items() if card.prices_named(key)]
    if splits_gpus:
        conditions.append(_MIXED_GPUS)
    if not (resources and conditions):
        return False
    attach_parts(connection, "job_resources", resources)
    wanted = " OR ".join(f"({condition})" for condition in conditions)
    connection.execute(f"CREATE TEMP TABLE holds AS {_HOLDS} WHERE {wanted}")
    return connection.execute("FROM holds LIMIT 1").fetchone() is not None
