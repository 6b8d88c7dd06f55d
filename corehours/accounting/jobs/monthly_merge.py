"""Builds a month of job_runs from its record files, or several small months in one query."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.accounting.jobs.merge import Merge, MergeSettings
from corehours.accounting.jobs.origins import Origin
from corehours.accounting.jobs.own_columns import Calculator
from corehours.accounting.jobs.scheduler_setup import GPU_COLUMNS, with_unknown_gpus
from corehours.accounting.resources.steps import ResourceInputs
from corehours.core.columns import epochs, first_known
from corehours.core.database import connect, connect_for_small_work, spill_early
from corehours.engine.own_columns.definitions import OwnColumn
from corehours.engine.step import Outputs, Task
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import SMALL_ROWS, filled_columns, rows_of_parts

_SUBMIT_SLACK_SECONDS = 2 * 3600
_ROWS_PER_PART = 2**32
_FILING_TIMES = ("start_time", "submit_time", "finish_time")
Span = tuple[float, float]


def overall_bounds(parts: list[Part], name: str) -> Span | None:
    known = [part.bounds[name] for part in parts if name in part.bounds]
    return (min(low for low, _ in known), max(high for _, high in known)) if known else None


def _submitted_with(parts: list[Part]) -> str:
    """SQL for the records that may have been submitted when one of these was, whatever the clocks did."""
    if not (span := overall_bounds(parts, "submit_time")):
        return "true"
    low, high = span[0] - _SUBMIT_SLACK_SECONDS, span[1] + _SUBMIT_SLACK_SECONDS
    return f"submit_time IS NULL OR submit_time BETWEEN to_timestamp({low}) AND to_timestamp({high})"


def _numbered(parts: list[Part], first: int = 0) -> str:
    record = f"(file_index::BIGINT + {first}) * {_ROWS_PER_PART} + file_row_number AS record"
    return f"SELECT *, {record} FROM {rows_of_parts(parts)}"


def merge_month(
    settings: MergeSettings,
    span: Span,
    own: list[Part],
    related: list[Part],
    origins: list[Origin],
    untracked: list[Part],
    columns: tuple[OwnColumn, ...],
    month: str,
    zone: str,
    resources: ResourceInputs,
) -> Outputs:
    is_small = sum(part.rows for part in own) <= SMALL_ROWS
    connection = connect_for_small_work() if is_small else connect()
    records, filled = _numbered(own), filled_columns(own + related)
    if related:
        candidates, by_task = _numbered(related, len(own)), "true"
        # Only fragments and task ranges need an array's other tasks, or jobs submitted at other times.
        if not filled & {"event", "task_range"}:
            by_task = "a.task_id IS NOT DISTINCT FROM b.task_id"
            candidates = f"FROM ({candidates}) WHERE {_submitted_with(own)}"
        connection.execute(f"""
            CREATE TEMP TABLE related AS
            FROM ({candidates}) a
            SEMI JOIN ({records}) b ON a.job_id = b.job_id AND {by_task}
        """)
        records += " UNION ALL FROM related"
    connection.execute(f"CREATE TEMP VIEW records AS {records}")
    merge = Merge(connection, settings, origins, has_events="event" in filled)
    end_of_own = len(own) * _ROWS_PER_PART
    counts, disagreements = merge.merge_counts(end_of_own), merge.disagreements(end_of_own)
    if not is_small:
        spill_early(connection)  # All that is left to do is a sort.
    runs = merge.runs(span, filled | GPU_COLUMNS if untracked else filled, _kept(columns))
    completed = _completed(runs, untracked, columns, month, zone, resources)
    return {"merge_counts": counts, "merge_disagreements": disagreements, **completed}


def _kept(columns: tuple[OwnColumn, ...]) -> list[str]:
    return [column.field.name for column in columns if not column.sql]


def _completed(
    runs: Iterator[pa.RecordBatch],
    untracked: list[Part],
    columns: tuple[OwnColumn, ...],
    month: str,
    zone: str,
    resources: ResourceInputs,
) -> Outputs:
    holdings = resources.holdings()
    completed = map(holdings.completed, with_unknown_gpus(runs, untracked) if untracked else runs)
    # The list of resources fills while job_runs is written.
    outputs: dict[str, Any] = {"job_runs": completed, "job_resources": holdings.job_resources}
    if any(column.sql for column in columns):
        calculator = Calculator(columns, zone)
        outputs |= {"job_runs": calculator.runs(completed, month), "column_failures": calculator.failures()}
    return outputs


def merge_small_months(tasks: Sequence[Task]) -> dict[Key, Outputs]:
    """Builds those months in which each job has a single record, as in a log of completions."""
    outputs: dict[Key, Outputs] = {}
    for _, alike in groupby(tasks, lambda task: task.arguments["settings"]):
        if plain := _without_repeated_jobs(list(alike)):
            outputs |= _merged_together(plain)
    return outputs


def _parts(tasks: Sequence[Task], *names: str) -> list[Part]:
    return list(dict.fromkeys(part for task in tasks for name in names for part in task.arguments[name]))


def _without_repeated_jobs(tasks: list[Task]) -> list[Task]:
    parts = _parts(tasks, "own", "related")
    if len(tasks) < 2 or filled_columns(parts) & {"event", "event_time", "task_range"}:
        return []
    with connect_for_small_work() as connection:
        found = connection.execute(f"""
            WITH records AS (SELECT job_id, task_id, file_index AS file FROM {rows_of_parts(parts)})
            SELECT DISTINCT file FROM records a
            SEMI JOIN (SELECT job_id, task_id FROM records GROUP BY ALL HAVING count(*) > 1) b
                ON a.job_id = b.job_id AND a.task_id IS NOT DISTINCT FROM b.task_id
        """).fetchall()
    files = list(dict.fromkeys(part.path for part in parts))
    with_repeats = {files[number] for (number,) in found}
    return [task for task in tasks if not any(part.path in with_repeats for part in task.arguments["own"])]


def _merged_together(tasks: list[Task]) -> dict[Key, Outputs]:
    parts, shared = _parts(tasks, "own"), tasks[0].arguments
    # No record has a rival, so ranks do not matter.
    origins = {origin.document: origin for task in tasks for origin in task.arguments["origins"]}
    filled = filled_columns(parts) | {*_FILING_TIMES, *(GPU_COLUMNS if shared["untracked"] else ())}
    with connect_for_small_work() as connection:
        connection.execute(f"CREATE TEMP VIEW records AS {_numbered(parts)}")
        merge = Merge(connection, shared["settings"], list(origins.values()), has_events=False)
        runs = pa.concat_batches(list(merge.runs(filled=filled, kept=_kept(shared["columns"]))))
    filed = first_known(*(epochs(runs[name]) for name in _FILING_TIMES))
    outputs = {}
    for task in tasks:
        first, end = np.searchsorted(filed, task.arguments["span"])
        settings = {
            name: task.arguments[name] for name in ("untracked", "columns", "month", "zone", "resources")
        }
        outputs[task.key] = _completed(iter([runs.slice(first, end - first)]), **settings)
    return outputs
