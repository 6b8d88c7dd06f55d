"""Finds the readers: every module of a scheduler's package that lists some in `READERS`."""

import importlib
import pkgutil
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from types import ModuleType

import pyarrow as pa

from corehours.readers.base import LineReader, Reader, Source
from corehours.readers.commands import Commands
from corehours.readers.grep import possible_prefixes
from corehours.readers.unsupported import is_tar

Assembler = Callable[[pa.Table], pa.Table]
_PACKAGE = "corehours.readers"
_BEFORE_A_LABEL = re.compile(r"^(?=### \d{9,10}\b)", re.MULTILINE)
_LINES_OF_ERRORS = 20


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


@cache
def commands_of(scheduler: str | None) -> type[Commands] | None:
    own = (reader for reader in readers().values() if reader.scheduler == scheduler)
    return next((reader for reader in own if issubclass(reader, Commands)), None)


def versions_behind(reader: type[Reader]) -> list[int]:
    """The versions of all readers that may have a part in a file of this format, which may have labels."""
    if not commands_of(reader.scheduler):
        return [reader.version]
    return [other.version for other in readers().values() if other.scheduler == reader.scheduler]


def _formats() -> list[type[Reader]]:
    return [reader for reader in readers().values() if not issubclass(reader, Commands)]


def _recognises(reader: type[Reader], head: str) -> bool:
    """A command may print an error before its answer."""
    if reader.errors:
        *first, rest = head.split("\n", _LINES_OF_ERRORS)
        answer = [line for line in first if not reader.errors.fullmatch(line)]
        head = "\n".join([*answer, rest])
    return reader.recognises(head)


def recognise(source: Source, scheduler: str | None = None) -> type[Reader] | None:
    """Finds the reader for this content. The named scheduler's readers are asked first."""
    ordered = sorted(_formats(), key=lambda reader: reader.scheduler != scheduler)
    if not source.head.strip():
        own = (reader for reader in ordered if scheduler in (None, reader.scheduler))
        return next((reader for reader in own if reader.recognises_empty(source.name)), None)
    if is_tar(source.head):
        return None
    outputs = _BEFORE_A_LABEL.split(source.head)[1:]
    grepped = (prefix.sub(b"", source.head.encode()).decode() for prefix in possible_prefixes(source.head))
    of_lines = [reader for reader in ordered if issubclass(reader, LineReader)]
    for heads, asked in (([source.head, *outputs], ordered), (grepped, of_lines)):
        found = (reader for head in heads for reader in asked if _recognises(reader, head))
        if reader := next(found, None):
            return reader
    commands = (reader for reader in readers().values() if issubclass(reader, Commands))
    own = (reader for reader in commands if scheduler in (None, reader.scheduler))
    return next((reader for reader in own if reader.recognises(source.head)), None)


def reader_of_output(head: str, scheduler: str, likely: type[Reader] | None) -> type[Reader] | None:
    """Finds the reader for one output of a file with labels."""
    own = (reader for reader in _formats() if reader.scheduler == scheduler and reader is not likely)
    return next((reader for reader in chain(filter(None, [likely]), own) if _recognises(reader, head)), None)


def without_grep_prefix(reader: type[Reader], source: Source) -> Source:
    """The source with the prefix, if any, that keeps this reader from recognising it."""
    prefixes = list(possible_prefixes(source.head))
    if not prefixes or _recognises(reader, source.head):
        return source
    stripped = (replace(source, prefix=prefix) for prefix in prefixes)
    return next((other for other in stripped if reader.recognises(other.head)), source)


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
