"""How a derived table is declared: a step plans tasks, and each task builds some of its rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from corehours.engine.state import State
from corehours.schemas import Contract
from corehours.store.catalogue import Key

# By table: an Arrow table, a mapping of columns, or an iterator of Arrow tables or batches. The columns
# `cluster` and `month` are filled in from the key, and a table that is left out is empty. A task whose key
# has no month may return several months: it fills in `month` itself, and each month gets its own file.
Outputs = Mapping[str, Any]


@dataclass(frozen=True)
class Task:
    """`build(**arguments)`, perhaps in another process. It runs again only when the arguments change.

    So `build` is a module-level function that reads nothing but its arguments, and gives the same rows in
    the same order each time. Arguments are plain data, settings and dataclasses; a `Part` or a `Path` counts
    as its file's content.
    """

    key: Key
    build: Callable[..., Outputs]
    arguments: Mapping[str, Any]
    # For tables whose columns the site decides. Each stands in for the contract of the same name.
    contracts: tuple[Contract, ...] = ()


BuildTogether = Callable[[Sequence[Task]], Mapping[Key, Outputs]]


@dataclass(frozen=True)
class Step:
    """An entry point of the group `corehours.steps` names a tuple of these."""

    name: str
    # The contracts that it fills, and the derived tables that it reads.
    tables: tuple[str, ...]
    upstream: tuple[str, ...]
    # Yields a task for every key that should exist. It is called often, so it looks at the state's
    # lists and not into big files, and copes with upstream tables that are not built yet.
    plan: Callable[[State], Iterable[Task]]
    # Whether each key has a month.
    monthly: bool = True
    # Later months rest on earlier ones, so building a month first builds the stale ones before it.
    feeds_later_months: bool = False
    # The plan reads this step's own earlier outputs, so each task finishes before the next is planned.
    sequential: bool = False
    # Most sites have nothing for it, so a run leaves its assets out until it has a task.
    optional: bool = False
    # Raise it when the same arguments would give other rows.
    version: int = 1
    # The record contracts that its plan asks for, which become edges in Dagster. Ours are in assets/graph.py.
    records: tuple[str, ...] = ()
    # Whether the settings call for an optional step, which may have no tasks until others are built.
    is_switched_on: Callable[[State], bool] = lambda _: False
    # For a sequential step whose clusters do not read each other's outputs: the plan of one cluster.
    plan_of_cluster: Callable[[State, str], Iterable[Task]] | None = None
    # Builds several small tasks at once. It gives the rows that each would, and may leave some tasks out.
    build_together: BuildTogether | None = None
