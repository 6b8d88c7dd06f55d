"""Loads the steps, ours and those of plug-ins, and puts them in order."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from corehours.core.plugins import STEPS, Loaded, Plugin, PluginError, load, running
from corehours.engine.step import Step
from corehours.schemas import contract
from corehours.schemas.checks import contracts_of
from corehours.schemas.files import own_file, plugin_files

Steps = tuple[Step, ...]


def _check(plugin: Plugin, value: Any) -> Steps:
    found = tuple(value) if isinstance(value, list | tuple) else (value,)
    if not all(isinstance(step, Step) for step in found):
        raise PluginError(
            f"{plugin.target} is neither a Step nor a tuple of them; point the entry point at one"
        )
    for step in found:
        for name in ("tables", "upstream", "records"):
            if not isinstance(getattr(step, name), tuple):
                raise PluginError(f'`{name}` of the step {step.name} must be a tuple, such as ("job_runs",)')
        for name in step.records:
            if not (own_file(name) or plugin_files(name)) or contract(name).kind != "record":
                raise PluginError(
                    f"the step {step.name} reads {name}, which is no contract of kind record; correct its "
                    "`records`"
                )
    if plugin.package:
        own = contracts_of(plugin)
        for table in (table for step in found for table in step.tables):
            if table not in own and own_file(table):
                raise PluginError(f"the table {table} is in corehours too; give yours another name")
            if table not in own or own[table].kind not in ("table", "internal"):
                raise PluginError(
                    f"its package has no schemas/{table}.yaml of kind table or internal; add that contract"
                )
    return found


def _names(_: Plugin, found: Steps) -> Iterator[str]:
    for step in found:
        yield from (f"the table {table}" for table in step.tables)
        yield f"the step {step.name}"


@cache
def step_plugins() -> Loaded[Steps]:
    loaded = load(STEPS, _check, _names)
    # Refusing one takes its tables from any that read them.
    while misfits := _misfits(loaded.working):
        for plugin, cause in misfits.items():
            loaded.refuse(plugin, cause)
    return loaded


def _misfits(plugins: dict[Plugin, Steps]) -> dict[Plugin, str]:
    """Those that read a table that nothing builds, or else those in a cycle."""
    owners = {step: plugin for plugin, found in plugins.items() for step in found}
    makers = {table: step for step in owners for table in step.tables}
    unknown = {
        plugin: f"the step {step.name} reads the table {table}, which no step builds; correct its "
        "`upstream`, or install the plug-in that builds that table"
        for step, plugin in owners.items()
        for table in step.upstream
        if table not in makers
    }
    # These two are built by the engine itself.
    taken = {
        plugin: f"the step {step.name} is in corehours too; give yours another name"
        for step, plugin in owners.items()
        if step.name in ("input_files", "rejected_records")
    }
    if unknown or taken:
        return unknown | taken
    try:
        TopologicalSorter({table: step.upstream for table, step in makers.items()}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        return {
            owners[makers[table]]: f"its tables are in a cycle: {' -> '.join(cycle)}; correct `upstream`"
            for table in cycle
        }
    return {}


@cache
def _owners() -> dict[Step, Plugin]:
    return {step: plugin for plugin, found in step_plugins().working.items() for step in found}


@cache
def steps() -> Steps:
    """Each after those that it reads."""
    ordered: dict[Step, None] = {}

    def add(step: Step) -> None:
        for table in step.upstream:
            add(step_of(table))
        ordered.setdefault(step)

    # A sequential step leaves a core free, so it goes early, while there is still much to validate.
    for step in sorted(_owners(), key=lambda step: not step.sequential):
        add(step)
    return tuple(ordered)


def step_of(table: str) -> Step:
    return {name: step for step in _owners() for name in step.tables}[table]


def subject_of(step: Step) -> str:
    return _owners()[step].name.replace("-", "_")


def plugin_tables() -> list[str]:
    """The public ones that today's plug-ins build."""
    return [table for step, plugin in _owners().items() if plugin.package for table in public_tables(step)]


def running_step(step: Step) -> AbstractContextManager[None]:
    return running(_owners().get(step), f"the step {step.name}")


def public_tables(step: Step) -> list[str]:
    return [table for table in step.tables if contract(table).kind == "table"]
