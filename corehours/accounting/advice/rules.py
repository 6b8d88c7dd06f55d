"""Works out advice from past runs. docs/advice.md has the reasons for these rules, and how they fared."""

import duckdb

_MARGIN = 1.5
_LEAST_SECONDS, _LEAST_GB = 900, 0.5
# Memory and CPU time are sampled, so a shorter run's figures say little.
_SAMPLED_SECONDS = 60

_NAMED = ("user_name", "account", "queue", "name_pattern", "num_cores", "num_hosts", "num_gpus", "gpu_model")
# Whoever asks for more than before knows something that past runs do not show.
WORK = (*_NAMED, "max_mem_gb", "time_limit_seconds")
WITH_PATTERNS = "*, regexp_replace(job_name, '[0-9a-f]{16,}|[0-9]+', '#', 'g') AS name_pattern"

_MACROS = f"""
    CREATE OR REPLACE TEMP MACRO rounded_up(value, step) AS ceil(round(value / step, 9)) * step;
    CREATE OR REPLACE TEMP MACRO neat_time(s) AS
        if(s IS NULL, NULL, rounded_up(greatest(s, {_LEAST_SECONDS}), if(s <= 7200, 300, 1800)));
    CREATE OR REPLACE TEMP MACRO neat_memory(gb) AS
        if(gb IS NULL, NULL, rounded_up(greatest(gb, {_LEAST_GB}), if(gb <= 4, 0.25, 1)));
"""
_RECENT = f"""
    CREATE OR REPLACE TEMP VIEW recent AS
    WITH ended AS (
        SELECT {WITH_PATTERNS}, coalesce(num_hosts, if(num_cores = 1, 1, NULL)) AS hosts,
            hosts = 1 AND peak_mem_basis IS DISTINCT FROM 'one_task' AS peak_is_of_one_host
        FROM job_runs
        WHERE finish_time > getvariable('since') AND finish_time <= getvariable('until')
            AND run_seconds > 0 AND num_cores > 0 AND user_name IS NOT NULL
    )
    SELECT {", ".join(WORK)}, hosts, job_id, run_id, finish_time, run_seconds, num_tasks,
        resources, resource_request,
        -- A whole node or a static slot is larger than the request.
        try_cast(regexp_extract(requested_resources, '\\bcpu=(\\d+)', 1) AS DOUBLE) AS requested_cores,
        try_cast(regexp_extract(requested_resources, '\\bmem=([\\d.]+)', 1) AS DOUBLE) / hosts * CASE
            regexp_extract(requested_resources, '\\bmem=[\\d.]+(.)', 1)
            WHEN 'M' THEN 1 / 1024 WHEN 'G' THEN 1 WHEN 'T' THEN 1024 END AS requested_gb,
        greatest(host_peak_mem_gb, if(peak_is_of_one_host, peak_mem_gb, NULL)) AS peak,
        greatest(cpu_seconds, jobstats_cpu_efficiency * num_cores * run_seconds) AS cpu,
        state = 'completed' AS is_completed, run_seconds >= {_SAMPLED_SECONDS} AS is_sampled,
        -- Not every scheduler says why a job failed.
        state = 'timeout' OR (NOT is_completed AND run_seconds >= time_limit_seconds) AS lacked_time,
        state = 'out_of_memory' OR steps_out_of_memory > 0
            OR (state = 'failed' AND peak >= 0.98 * max_mem_gb / hosts)
            OR (state = 'cancelled' AND peak >= max_mem_gb / hosts) AS lacked_memory
    FROM ended
"""
_SEEN = f"""
    SELECT {", ".join(WORK)}, hosts, max_mem_gb / hosts AS memory,
        count(*) FILTER (is_completed OR lacked_time OR lacked_memory) AS runs,
        count(*) FILTER (lacked_time) AS runs_out_of_time,
        count(*) FILTER (lacked_memory) AS runs_out_of_memory,
        count(*) FILTER (is_completed) >= $least AS knows_time,
        count(peak) FILTER (is_completed AND is_sampled) >= $least AS knows_memory,
        count(cpu) FILTER (is_completed AND is_sampled) >= $least AS knows_cpu,
        max(run_seconds) AS longest_run_seconds, max(peak) AS largest_peak_gb, max(cpu) AS most_cpu,
        max(greatest(run_seconds, time_limit_seconds)) FILTER (lacked_time) AS too_little_time,
        max(greatest(peak, max_mem_gb / hosts)) FILTER (lacked_memory) AS too_little_memory,
        max(cpu / run_seconds) FILTER (is_sampled) AS busy_cores, max(num_tasks) AS tasks,
        max(coalesce(requested_cores, num_cores)) AS requested_cores,
        max(coalesce(requested_gb, max_mem_gb / hosts)) AS requested_gb,
        -- Whole milliseconds add up to the same in any order.
        sum(round(run_seconds * 1000)::BIGINT)::DOUBLE / 3600000 AS hours, count(*) AS all_runs,
        max(finish_time) AS last_finish_time,
        sum(round(max_mem_gb * run_seconds)::HUGEINT) AS gb_seconds,
        sum(ceil(num_cores * run_seconds)::HUGEINT) AS core_seconds
    FROM recent GROUP BY {", ".join(WORK)}, hosts
"""


def _advised(knows: str, neat: str, used: str, asked: str, too_little: str, *others: str) -> str:
    """Above what was asked only for a reason. A kill also holds up the same jobs with another request."""
    return f"""greatest(
        CASE WHEN {knows} THEN least({asked}, {neat}({_MARGIN} * greatest({used}, {too_little}_in_any))) END,
        -- Where limits are not enforced, runs complete beyond them.
        if({knows} AND {used} > {asked}, {neat}({used}), NULL),
        {", ".join([f"{neat}({_MARGIN} * {too_little})", *others])}
    )"""


# At worst, all of the computing came in bursts, which on fewer cores take their time on top of the rest.
_SLOWED = "if(has_spare_cores, neat_time(longest_run_seconds + most_cpu / enough_cores), NULL)"
_TIME = _advised(
    "knows_time", "neat_time", "longest_run_seconds", "time_limit_seconds", "too_little_time", _SLOWED
)
_MEMORY = _advised("knows_memory", "neat_memory", "largest_peak_gb", "memory", "too_little_memory")
_ADVICE = f"""
    CREATE OR REPLACE TEMP TABLE advice AS
    WITH sized AS (
        SELECT *, max(too_little_time) OVER named AS too_little_time_in_any,
            max(too_little_memory) OVER named AS too_little_memory_in_any,
            sum(gb_seconds) FILTER (max_mem_gb > 0) OVER ()
                / sum(core_seconds) FILTER (max_mem_gb > 0) OVER () AS gb_per_core,
            if(busy_cores <= 1.05, 1, ceil(1.25 * busy_cores)) AS enough_cores,
            coalesce(
                knows_cpu AND hosts = 1 AND coalesce(tasks, 1) = 1 AND too_little_time_in_any IS NULL
                    AND enough_cores <= num_cores / 2 AND enough_cores < requested_cores,
                false
            ) AS has_spare_cores
        FROM ({_SEEN}) WINDOW named AS (PARTITION BY {", ".join(_NAMED)})
        QUALIFY if(runs_out_of_time + runs_out_of_memory > 0, sum(runs) OVER named, runs) >= $least
    )
    SELECT *, if(has_spare_cores, enough_cores, num_cores)::BIGINT AS advised_cores,
        {_TIME} AS advised_time_limit_seconds,
        if(enough_gb < memory AND enough_gb >= requested_gb, NULL, enough_gb) AS advised_memory_gb
    FROM (SELECT *, {_MEMORY} AS enough_gb FROM sized)
"""


def create_advice(connection: duckdb.DuckDBPyConnection, until: float, days: int, least_runs: int) -> None:
    """Makes the view `recent` and the table `advice`. The connection has one cluster's `job_runs`."""
    connection.execute(_MACROS)
    for name, time in (("since", until - days * 86400), ("until", until)):
        connection.execute(f"SET VARIABLE {name} = to_timestamp($1)", [time])
    connection.execute(_RECENT)
    connection.execute(_ADVICE, {"least": least_runs})


def same_work(one: str, other: str) -> str:
    return " AND ".join(f"{one}.{name} IS NOT DISTINCT FROM {other}.{name}" for name in WORK)
