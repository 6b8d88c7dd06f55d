"""Builds request_advice."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from corehours.accounting.advice.rules import WORK, create_advice, same_work
from corehours.core.database import connect
from corehours.core.settings.advice import Advice
from corehours.core.settings.reading import ReadingSettings
from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.readers.advised import AdvisedRequest, FlagWriter
from corehours.readers.registry import scheduler_named
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import attach_parts

_ROWS = f"""
    WITH last_runs AS (
        SELECT advice.rowid AS place, unnest(arg_max(
            {{'last_job_id': job_id, 'resources': resources, 'resource_request': resource_request}}, run_id
        ))
        FROM (FROM recent WHERE finish_time IN (SELECT last_finish_time FROM advice)) AS recent
        JOIN advice ON finish_time = last_finish_time AND {same_work("recent", "advice")}
        GROUP BY place
    )
    SELECT {", ".join(WORK)}, hosts, runs, runs_out_of_time, runs_out_of_memory, last_job_id,
        resources, resource_request, longest_run_seconds, largest_peak_gb,
        advised_cores, advised_memory_gb, advised_time_limit_seconds,
        (num_cores - advised_cores) * hours AS saved_core_hours,
        if(memory < advised_memory_gb, 0, memory - advised_memory_gb) * hosts * hours
            AS saved_memory_gb_hours,
        if(spare_seconds < 0, 0, spare_seconds) * num_cores * all_runs / 3600 AS saved_limit_core_hours,
        saved_core_hours + coalesce(saved_memory_gb_hours / nullif(gb_per_core, 0), 0) AS saving
    FROM (
        SELECT *, rowid AS place, time_limit_seconds - advised_time_limit_seconds AS spare_seconds FROM advice
    )
    JOIN last_runs USING (place) ORDER BY {", ".join(WORK)}
"""


def advice_rows(
    runs: list[Part], until: float, settings: Advice, scheduler: str, reading: ReadingSettings
) -> Outputs:
    with connect() as connection:
        attach_parts(connection, "job_runs", runs)
        create_advice(connection, until, settings.days, settings.least_runs)
        advice = connection.sql(_ROWS).to_arrow_table()
    write = scheduler_named(scheduler).flags
    if write is None and settings.flags_of:
        write = scheduler_named(settings.flags_of).flags
    if write:
        flags = [_flags(write, row, reading) for row in advice.to_pylist()]
        advice = advice.append_column("flags", pa.array(flags, pa.string()))
    return {"request_advice": advice.drop_columns(["hosts", "resources", "resource_request"])}


def _flags(write: FlagWriter, row: dict[str, Any], reading: ReadingSettings) -> str | None:
    memory = row["advised_memory_gb"] if row["hosts"] else None
    # Memory is often given for each core, so it would shrink with them unless it is asked for.
    if memory is None and row["advised_cores"] != row["num_cores"]:
        memory = row["max_mem_gb"]
    request = AdvisedRequest(
        cores=row["advised_cores"],
        memory_gb=memory,
        seconds=row["advised_time_limit_seconds"],
        hosts=row["hosts"] or 1,
        gpus=row["num_gpus"] or 0,
        was_out_of_memory=row["runs_out_of_memory"] > 0,
        earlier_cores=row["num_cores"],
        earlier_memory_gb=row["max_mem_gb"],
        earlier_request=row["resource_request"] or "",
        earlier_resources=row["resources"] or "",
    )
    return " ".join(write(request, reading)) or None


def _plan(state: State) -> Iterator[Task]:
    settings = state.settings.advice
    if not settings.enabled:
        return
    for name, cluster in state.settings.clusters.items():
        parts = [part for part in state.parts("job_runs", name) if "finish_time" in part.bounds]
        ends = {part: part.bounds["finish_time"][1] for part in parts}
        if ends:
            # A stray time must not take the period with it.
            until = min(max(ends.values()), state.now(name) or float("inf"))
            arguments = {
                "runs": [part for part, end in ends.items() if end > until - settings.days * 86400],
                "until": until,
                "settings": settings,
                "scheduler": cluster.scheduler,
                "reading": cluster.reading,
            }
            yield Task(Key(name), advice_rows, arguments)


STEPS = (Step("request_advice", ("request_advice",), ("job_runs",), _plan, monthly=False),)
