"""Prices idle reserved time by the hour, for reservation_costs and `corehours cost` to add up."""

from corehours.core.database import connect
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts

# The rows of reservation_hourly with their prices, given one scenario's reservation_rates. In the cloud a GPU
# comes with cores, so idle cores beside an idle GPU are not paid for twice.
PRICED_HOURS = """(
    SELECT *,
        least(coalesce(idle_core_hours, 0), coalesce(idle_gpu_hours * cores_per_gpu, 0))
            AS core_hours_with_gpus,
        idle_core_hours - core_hours_with_gpus AS other_core_hours,
        if(other_core_hours = 0, 0, other_core_hours * core_hour_rate) AS core_cost,
        if(idle_gpu_hours = 0 OR gpu_hour_rate = 0, 0, idle_gpu_hours * gpu_hour_rate) AS gpu_cost,
        core_cost + gpu_cost AS cost
    FROM reservation_hourly LEFT JOIN reservation_rates USING (cluster, month)
)"""
# What some rows of PRICED_HOURS are known to cost. A sum of 0 says nothing if any of them is unknown.
KNOWN_COST = """
    if(count(cost) = count(*), sum(cost), nullif(sum(coalesce(core_cost, 0) + coalesce(gpu_cost, 0)), 0))
"""

_OCCURRENCES = f"""
    WITH sums AS (
        SELECT reservation_id, generation, occurrence,
            CASE WHEN bool_or(idle_core_hours IS NULL AND reserved_core_hours IS NULL) THEN 'unknown_size'
                WHEN bool_or(idle_core_hours IS NULL) THEN 'unknown_use'
                WHEN bool_or(cost IS NULL AND core_hour_rate IS NULL) THEN 'month_not_built'
                WHEN bool_or(gpu_cost IS NULL AND idle_gpu_hours IS NULL) THEN 'unknown_gpus'
                WHEN bool_or(gpu_cost IS NULL) THEN 'no_gpu_price' END AS why_unknown,
            sum(core_hours_with_gpus) AS core_hours_with_gpus,
            sum(core_cost) / nullif(sum(other_core_hours) FILTER (core_cost IS NOT NULL), 0)
                AS core_hour_rate,
            max(core_instance_type) FILTER (other_core_hours > 0) AS core_instance_type,
            sum(gpu_cost) FILTER (idle_gpu_hours > 0) / sum(idle_gpu_hours) AS gpu_hour_rate,
            max(gpu_instance_type) FILTER (idle_gpu_hours > 0) AS gpu_instance_type,
            {KNOWN_COST} AS known_cost
        FROM {PRICED_HOURS} GROUP BY reservation_id, generation, occurrence
    )
    SELECT $scenario AS scenario, reservation_id, generation, occurrence, name, kind, start_time,
        counted_until, idle_core_hours, idle_gpu_hours,
        if(kind = 'maintenance', 'maintenance', coalesce(why_unknown, 'priced')) AS status,
        core_hour_rate, core_instance_type, gpu_hour_rate, gpu_instance_type,
        -- An occurrence that has only just begun has no hours yet.
        coalesce(core_hours_with_gpus, 0) AS core_hours_with_gpus,
        if(why_unknown IS NULL, coalesce(sums.known_cost, 0), NULL) AS cost,
        coalesce(cost, sums.known_cost) AS known_cost
    FROM (FROM reservation_occurrences WHERE status = 'held')
    LEFT JOIN sums USING (reservation_id, generation, occurrence)
    ORDER BY reservation_id, generation, occurrence
"""


def price_occurrences(
    occurrences: list[Part], hours: list[Part], rates: list[Part], scenario: str
) -> Outputs:
    with connect() as connection:
        # Several threads would add the numbers in another order each time.
        connection.execute("SET threads = 1")
        attach_parts(connection, "reservation_occurrences", occurrences)
        attach_parts(connection, "reservation_hourly", hours)
        attach_parts(connection, "reservation_rates", rates)
        costs = connection.sql(_OCCURRENCES, params={"scenario": scenario}).to_arrow_table()
    return {"reservation_costs": costs}
