"""Runs a step's stale tasks, validates what they wrote, and only then stages it."""

from collections.abc import Collection, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.errors import CorehoursError
from corehours.core.executors import in_two_threads
from corehours.core.progress import SILENT, Progress
from corehours.core.words import counted
from corehours.engine.fingerprint import fingerprint
from corehours.engine.state import State
from corehours.engine.step import Step, Task
from corehours.engine.validation.suite import checked_columns, find_failures
from corehours.schemas import contract
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key, Part, TaskOutput, staged_file
from corehours.store.parquet import scan_parts, write_part

_CHECKED_ROWS = 350_000


class ContractBroken(CorehoursError):
    """A derived table failed validation. Nothing of it was staged."""

    def __init__(self, table: str, rows: int, first_reason: str) -> None:
        super().__init__(
            f"{table} breaks its contract in {counted(rows, 'row')}, and is not published. "
            f"First: {first_reason}"
        )
        self.table = table


@dataclass(frozen=True)
class Built:
    keys: list[Key]
    validated_rows: dict[str, int]


def task_fingerprint(step: Step, task: Task) -> str:
    # The columns count too: a release that adds one rebuilds the table.
    columns = [contract(table).names for table in step.tables]
    return fingerprint(step.version, columns, task.key, dict(task.arguments))


def stale_keys(step: Step, state: State) -> list[Key]:
    """Task outputs that are missing, out of date or no longer wanted."""
    built = {key: output.fingerprint for key, output in state.staged.outputs.get(step.name, {}).items()}
    wanted = {task.key: task_fingerprint(step, task) for task in step.plan(state)}
    return [key for key in wanted | built if wanted.get(key) != built.get(key)]


def build_step(
    step: Step,
    state: State,
    months: Collection[str] | None = None,
    executor: Executor | None = None,
    progress: Progress = SILENT,
) -> Built:
    """Brings these months up to date, or all. The caller holds the site's lock."""
    before = state.staged.outputs.get(step.name, {})
    outputs = state.staged.outputs[step.name] = dict(before)
    planned: set[Key] = set()

    def in_scope(key: Key) -> bool:
        if months is None or key.month is None:
            return True
        return key.month in months or (step.feeds_later_months and key.month < max(months, default=""))

    def stale_tasks() -> Iterator[Task]:
        for task in step.plan(state):
            planned.add(task.key)
            known = outputs.get(task.key)
            if in_scope(task.key) and (not known or known.fingerprint != task_fingerprint(step, task)):
                yield task

    try:
        run = partial(run_task, step.tables, state.site.warehouse / "tables")
        done, checks = [], _Checks(step.tables)
        with closing(_results(run, stale_tasks(), step, executor, progress)) as results:
            for task, parts in results:
                outputs[task.key] = TaskOutput(task_fingerprint(step, task), parts)
                done.append(task.key)
                checks.add(parts)
        checks.finish()
        dropped = [key for key in outputs if key not in planned and in_scope(key)]
        for key in dropped:
            del outputs[key]
        if done or dropped:
            state.staged.save(state.site, staged_file(state.site))
    except BaseException:
        state.staged.outputs[step.name] = before
        raise
    return Built(done + dropped, checks.rows)


def _results(
    run: "partial[tuple[Part, ...]]",
    tasks: Iterator[Task],
    step: Step,
    executor: Executor | None,
    progress: Progress,
) -> Generator[tuple[Task, tuple[Part, ...]], None, None]:
    """Closing it cancels the tasks that have not begun."""
    label = f"Building {step.name}"
    if step.sequential:
        yield from progress.track(((task, run(task)) for task in tasks), label, None)
        return
    listed = list(tasks)
    mapper = map if len(listed) < 2 else executor.map if executor else in_two_threads
    results = mapper(run, listed)
    try:
        yield from progress.track(zip(listed, results, strict=True), label, len(listed))
    finally:
        if isinstance(results, Generator):
            results.close()


def run_task(tables: tuple[str, ...], folder: Path, task: Task) -> tuple[Part, ...]:
    outputs = task.build(**task.arguments)
    if unknown := set(outputs) - set(tables):
        raise KeyError(f"{task.build.__name__} built {sorted(unknown)}, which its step does not declare")
    parts = []
    for table, output in outputs.items():
        pieces = _pieces(table, task.key, output)
        if task.key.month is None and contract(table).is_monthly:
            for month, rows in _by_month(pieces):
                parts.append(write_part(folder, table, task.key._replace(month=month), [rows]))
        else:
            parts.append(write_part(folder, table, task.key, pieces))
    return tuple(part for part in parts if part)


def _by_month(pieces: Iterable[pa.Table]) -> Iterator[tuple[str, pa.Table]]:
    if tables := list(pieces):
        rows = pa.concat_tables(tables)
        for month in sorted(rows["month"].unique().to_pylist()):
            # In one chunk, so that a month's file does not depend on the rows of other months.
            yield month, rows.filter(pc.equal(rows["month"], month)).combine_chunks()


def _pieces(table: str, key: Key, output: Any) -> Iterator[pa.Table]:
    given = {"cluster": key.cluster, "month": key.month}
    filled = {name: value for name, value in given.items() if value and name in contract(table).names}
    for piece in [output] if isinstance(output, Mapping | pa.Table) else output:
        columns = piece if isinstance(piece, Mapping) else {name: piece[name] for name in piece.column_names}
        yield conform(table, {**columns, **filled})


class _Checks:
    """Validates files while other tasks still run, and many at once, since each call has a fixed cost."""

    def __init__(self, tables: tuple[str, ...]) -> None:
        self.rows = dict.fromkeys(tables, 0)
        self._waiting: dict[str, list[Part]] = {table: [] for table in tables}

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self._waiting[part.table].append(part)
            if sum(waiting.rows for waiting in self._waiting[part.table]) >= _CHECKED_ROWS:
                self._validate(part.table)

    def finish(self) -> None:
        for table in self._waiting:
            self._validate(table)

    def _validate(self, table: str) -> None:
        rules, parts = contract(table), self._waiting[table]
        if columns := checked_columns(rules):
            for rows in scan_parts(parts, columns, _CHECKED_ROWS):
                for failure in find_failures(rules, rows):
                    raise ContractBroken(table, len(failure.rows), failure.reasons(rows, 1)[0])
        self.rows[table] += sum(part.rows for part in parts)
        parts.clear()
