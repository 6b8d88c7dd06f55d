"""Runs a step's stale tasks and stages what they wrote."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.core.executors import in_two_threads
from corehours.core.files import flushing_together
from corehours.core.months import ALL_MONTHS
from corehours.core.progress import SILENT, Progress
from corehours.engine.fingerprint import fingerprint, parts_in
from corehours.engine.state import State
from corehours.engine.step import Step, Task
from corehours.schemas import Contract, contract
from corehours.schemas.arrow import conform, with_rows
from corehours.store.catalogue import Key, Part, TaskOutput, parts_folder, staged_file
from corehours.store.integrity import require_intact
from corehours.store.parquet import SMALL_ROWS, write_part

_MOST_TASKS_TOGETHER = 16


@cache
def _columns(table: str | Contract) -> str:
    fields = (contract(table) if isinstance(table, str) else table).fields
    return fingerprint([(field.name, field.type, field.scale) for field in fields])


def task_fingerprint(step: Step, task: Task) -> str:
    # The columns count too: a release that adds one rebuilds the table.
    own = {table.name: table for table in task.contracts}
    columns = [_columns(own.get(name, name)) for name in step.tables]
    # None of our steps reads a site's own columns, so a change to them ends at job_runs. A plug-in's may.
    is_ours = task.build.__module__.startswith("corehours.")
    return fingerprint(step.version, columns, task.key, dict(task.arguments), with_own_columns=not is_ours)


def is_stale(step: Step, task: Task, state: State) -> bool:
    built = state.staged.outputs.get(step.name, {}).get(task.key)
    return not state.is_held(step.name, task.key) and (
        not built or built.fingerprint != task_fingerprint(step, task)
    )


def stale_keys(step: Step, state: State) -> list[Key]:
    """Those whose output is missing, out of date or no longer wanted."""
    wanted = {task.key: is_stale(step, task, state) for task in step.plan(state)}
    built = state.staged.outputs.get(step.name, {})
    unwanted = [key for key in built if key not in wanted and not state.is_held(step.name, key)]
    return [key for key, stale in wanted.items() if stale] + unwanted


def build_step(
    step: Step,
    state: State,
    months: tuple[str, str] = ALL_MONTHS,
    executor: Executor | None = None,
    progress: Progress = SILENT,
) -> list[Key]:
    """Brings the months from first to last up to date. Returns the keys that were built or dropped."""
    before = state.staged.outputs.get(step.name, {})
    outputs = state.staged.outputs[step.name] = dict(before)
    planned: set[Key] = set()

    def in_scope(key: Key) -> bool:
        if state.is_held(step.name, key):
            return False
        return key.month is None or (
            key.month <= months[1] and (step.feeds_later_months or key.month >= months[0])
        )

    def stale_tasks() -> Iterator[Task]:
        for task in step.plan(state):
            planned.add(task.key)
            if in_scope(task.key) and is_stale(step, task, state):
                yield task

    try:
        results, done = _results(parts_folder(state.site), stale_tasks(), step, executor, progress), []
        with flushing_together(), closing(results):
            for task, parts in results:
                outputs[task.key] = TaskOutput(task_fingerprint(step, task), parts)
                done.append(task.key)
        dropped = [key for key in outputs if key not in planned and in_scope(key)]
        for key in dropped:
            del outputs[key]
        if done or dropped:
            state.staged.save(state.site, staged_file(state.site))
    except BaseException:
        state.staged.outputs[step.name] = before
        raise
    return done + dropped


def _results(
    folder: Path,
    tasks: Iterator[Task],
    step: Step,
    executor: Executor | None,
    progress: Progress,
) -> Generator[tuple[Task, tuple[Part, ...]], None, None]:
    """Closing it cancels the tasks that have not begun."""
    label = f"Building {step.name}"
    if step.sequential:
        yield from progress.track(
            ((task, run_task(step.tables, folder, task)) for task in tasks), label, None
        )
        return
    listed = list(tasks)
    groups = list(_in_groups(listed))
    mapper = map if len(groups) < 2 else executor.map if executor else in_two_threads
    results = mapper(partial(run_tasks, step.tables, folder), groups)
    try:
        yield from progress.track(zip(listed, chain.from_iterable(results), strict=True), label, len(listed))
    finally:
        if isinstance(results, Generator):
            results.close()


def _in_groups(tasks: list[Task]) -> Iterator[list[Task]]:
    """Small tasks share one piece of work. One that names no files may be of any size, such as a replay."""
    group, rows, most = [], 0, min(_MOST_TASKS_TOGETHER, len(tasks) // 8)
    for task in tasks:
        group.append(task)
        rows += sum(part.rows for part in parts_in(dict(task.arguments))) or _MOST_TASKS_TOGETHER * SMALL_ROWS
        if rows >= _MOST_TASKS_TOGETHER * SMALL_ROWS or len(group) >= most:
            yield group
            group, rows = [], 0
    if group:
        yield group


@flushing_together()
def run_tasks(tables: tuple[str, ...], folder: Path, tasks: list[Task]) -> list[tuple[Part, ...]]:
    return [run_task(tables, folder, task) for task in tasks]


def run_task(tables: tuple[str, ...], folder: Path, task: Task) -> tuple[Part, ...]:
    require_intact({part.path: part for part in parts_in(dict(task.arguments))}.values())
    outputs = task.build(**task.arguments)
    own = {table.name: table for table in task.contracts}
    if unknown := set(outputs) - {*tables, *own}:
        raise KeyError(f"{task.build.__name__} built {sorted(unknown)}, which its step does not declare")
    parts = []
    for name, output in outputs.items():
        table = own.get(name) or contract(name)
        pieces = _pieces(table, task.key, output)
        if task.key.month is None and table.is_monthly:
            for month, rows in _by_month(pieces):
                parts.append(write_part(folder, table, task.key._replace(month=month), [rows]))
        else:
            parts.append(write_part(folder, table, task.key, pieces))
    return tuple(part for part in parts if part)


def _by_month(pieces: Iterable[pa.Table]) -> Iterator[tuple[str, pa.Table]]:
    if tables := list(pieces):
        rows = pa.concat_tables(tables).combine_chunks()
        months = rows["month"].combine_chunks().dictionary_encode()
        places = months.indices.to_numpy()
        order, ends = np.argsort(places, kind="stable"), np.cumsum(np.bincount(places))
        for month, own in sorted(
            zip(months.dictionary.to_pylist(), np.split(order, ends[:-1]), strict=False)
        ):
            # In one chunk, so that a month's file does not depend on the rows of other months.
            yield month, rows.take(own).combine_chunks()


def _pieces(table: Contract, key: Key, output: Any) -> Iterator[pa.Table]:
    given = {"cluster": key.cluster, "month": key.month}
    filled = {name: value for name, value in given.items() if value and name in table.names}
    for piece in [output] if isinstance(output, Mapping | pa.Table) else output:
        columns = piece if isinstance(piece, Mapping) else {name: piece[name] for name in piece.column_names}
        yield conform(table, {**with_rows(columns), **filled})
