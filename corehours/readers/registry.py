"""Finds the readers: every module of a scheduler's package that lists some in `READERS`."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType

import pyarrow as pa

from corehours.readers.base import Reader, Source
from corehours.readers.unsupported import is_tar

Assembler = Callable[[pa.Table], pa.Table]
_PACKAGE = "corehours.readers"


@cache
def _modules() -> list[ModuleType]:
    folder = Path(__file__).parent
    return [
        importlib.import_module(f"{_PACKAGE}.{package.name}.{module.name}")
        for package in pkgutil.iter_modules([str(folder)])
        if package.ispkg
        for module in pkgutil.iter_modules([str(folder / package.name)])
    ]


@cache
def readers() -> dict[str, type[Reader]]:
    return {reader.format: reader for module in _modules() for reader in getattr(module, "READERS", ())}


def recognise(source: Source, scheduler: str | None = None) -> type[Reader] | None:
    """Finds the reader for this content. The named scheduler's readers are asked first."""
    ordered = sorted(readers().values(), key=lambda reader: reader.scheduler != scheduler)
    if not source.head.strip():
        own = (reader for reader in ordered if scheduler in (None, reader.scheduler))
        return next((reader for reader in own if reader.recognises_empty(source.name)), None)
    if is_tar(source.head):
        return None
    return next((reader for reader in ordered if reader.recognises(source.head)), None)


def assembler(scheduler: str) -> Assembler | None:
    """The function `assemble` of the scheduler's module `assemble`, if its logs hold fragments.

    It is given every job record, fragment or not, of the job ids that have a fragment: without exact
    repeats, in a fixed order, and with the further columns `document` and `record`. It returns whole runs,
    with no event, in the same columns. Each keeps `document`, `record` and `source_line` from a record of its
    own, and its start, else its submission, lies in the month that one of the job's records is filed under.
    Duplicate runs are merged afterwards.
    """
    name = f"{_PACKAGE}.{scheduler}.assemble"
    return next((module.assemble for module in _modules() if module.__name__ == name), None)
