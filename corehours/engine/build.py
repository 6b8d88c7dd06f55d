"""Runs a step's stale tasks and stages what they wrote."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from corehours.core.executors import Workers
from corehours.core.files import flushing_together
from corehours.core.months import ALL_MONTHS
from corehours.core.progress import SILENT, Progress
from corehours.engine.fingerprint import fingerprint, parts_in
from corehours.engine.state import State
from corehours.engine.step import BuildTogether, Outputs, Step, Task
from corehours.schemas import Contract, contract
from corehours.schemas.arrow import conform, with_rows
from corehours.store.catalogue import Key, Part, TaskOutput, parts_folder, staged_file
from corehours.store.integrity import require_intact
from corehours.store.parquet import SMALL_ROWS, write_part

_MOST_TASKS_TOGETHER = 16
_GROUP_ROWS = _MOST_TASKS_TOGETHER * SMALL_ROWS
# A task reads the files of its own month and often those of the month before.
_SMALL_TASK_ROWS = 2 * SMALL_ROWS


@cache
def _columns(table: str | Contract) -> str:
    fields = (contract(table) if isinstance(table, str) else table).fields
    return fingerprint([(column.name, column.type, column.scale) for column in fields])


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
    workers: Workers | None = None,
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

    def stale_tasks(plan: Iterable[Task]) -> Iterator[Task]:
        for task in plan:
            planned.add(task.key)
            if in_scope(task.key) and is_stale(step, task, state):
                yield task

    try:
        plans = [step.plan(state)]
        if step.plan_of_cluster:
            plans = [step.plan_of_cluster(state, name) for name in state.settings.clusters]
        folder, done = parts_folder(state.site), []
        results = _results(folder, list(map(stale_tasks, plans)), step, workers or Workers(), progress)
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


@dataclass
class _Group:
    """Tasks that share one piece of work."""

    tasks: list[Task] = field(default_factory=list)
    rows: int = 0

    @property
    def is_small(self) -> bool:
        return self.rows <= len(self.tasks) * _SMALL_TASK_ROWS


Built = Generator[tuple[Task, tuple[Part, ...]], None, None]


def _results(
    folder: Path, plans: list[Iterator[Task]], step: Step, workers: Workers, progress: Progress
) -> Built:
    """Closing it cancels the tasks that have not begun."""
    if step.sequential:
        # A plan is asked for its next task only when its last one is done.
        rounds = ([task for task in tasks if task] for tasks in zip_longest(*plans))
        results, total = (one for tasks in rounds for one in _run_all(folder, tasks, step, workers)), None
    else:
        tasks = list(chain.from_iterable(plans))
        results, total = _run_all(folder, tasks, step, workers), len(tasks)
    with closing(results):
        yield from progress.track(results, f"Building {step.name}", total)


def _run_all(folder: Path, tasks: list[Task], step: Step, workers: Workers) -> Built:
    groups = list(_in_groups(tasks))
    workers.expect_small_tasks(sum(len(group.tasks) for group in groups if group.is_small))
    work = partial(_run_group, step.tables, step.build_together, folder)
    results = workers.map(work, groups, lambda group: group.is_small)
    try:
        yield from zip(tasks, chain.from_iterable(results), strict=True)
    finally:
        if isinstance(results, Generator):
            results.close()


def _in_groups(tasks: list[Task]) -> Iterator[_Group]:
    """A task that names no files may be of any size, such as a replay."""
    group, most = _Group(), min(_MOST_TASKS_TOGETHER, len(tasks) // 8)
    for task in tasks:
        group.tasks.append(task)
        group.rows += sum(part.rows for part in parts_in(dict(task.arguments))) or _GROUP_ROWS + 1
        if group.rows >= _GROUP_ROWS or len(group.tasks) >= most:
            yield group
            group = _Group()
    if group.tasks:
        yield group


@flushing_together()
def _run_group(
    tables: tuple[str, ...], build_together: BuildTogether | None, folder: Path, group: _Group
) -> list[tuple[Part, ...]]:
    ready: Mapping[Key, Outputs] = {}
    if build_together and group.is_small:
        _require_intact_inputs(group.tasks)
        ready = build_together(group.tasks)
    return [
        _write(tables, folder, task, ready[task.key]) if task.key in ready else run_task(tables, folder, task)
        for task in group.tasks
    ]


def _require_intact_inputs(tasks: list[Task]) -> None:
    require_intact({part.path: part for task in tasks for part in parts_in(dict(task.arguments))}.values())


def run_task(tables: tuple[str, ...], folder: Path, task: Task) -> tuple[Part, ...]:
    _require_intact_inputs([task])
    return _write(tables, folder, task, task.build(**task.arguments))


def _write(tables: tuple[str, ...], folder: Path, task: Task, outputs: Outputs) -> tuple[Part, ...]:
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
