"""Finds the steps: `STEPS` of each subject's module `steps`."""

import importlib
from functools import cache
from pathlib import Path

from corehours.engine.step import Step
from corehours.schemas import contract


@cache
def _subjects() -> dict[Step, str]:
    package = Path(__file__).parents[1]
    found = {}
    paths = [*package.glob("accounting/*/steps.py"), *package.glob("*/steps.py")]
    for path in sorted(paths, key=lambda path: path.parent.name):
        subject = ".".join(path.parent.relative_to(package).parts)
        for step in importlib.import_module(f"corehours.{subject}.steps").STEPS:
            found[step] = path.parent.name
    return found


@cache
def steps() -> tuple[Step, ...]:
    """Each after those that it reads."""
    ordered: dict[Step, None] = {}

    def add(step: Step) -> None:
        for table in step.upstream:
            add(step_of(table))
        ordered.setdefault(step)

    # A sequential step leaves a core free, so it goes early, while there is still much to validate.
    for step in sorted(_subjects(), key=lambda step: not step.sequential):
        add(step)
    return tuple(ordered)


def step_of(table: str) -> Step:
    return {name: step for step in _subjects() for name in step.tables}[table]


def subject_of(step: Step) -> str:
    return _subjects()[step]


def public_tables(step: Step) -> list[str]:
    return [table for table in step.tables if contract(table).kind == "table"]
