"""Loads the readers, ours and those of plug-ins, and tells which of them a file is for."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import pyarrow as pa

from corehours.core.errors import InputError
from corehours.core.plugins import READERS, Loaded, Plugin, PluginError, load, running
from corehours.readers.base import DocumentReader, LineReader, Reader, Source
from corehours.readers.commands import Commands
from corehours.readers.grep import possible_prefixes
from corehours.readers.scheduler import Assembler, Scheduler
from corehours.readers.traits import Traits
from corehours.readers.unsupported import is_tar
from corehours.schemas.checks import contracts_of

# A scheduler, or a further format of one.
Entry = Scheduler | type[Reader]
_BEFORE_A_LABEL = re.compile(r"^(?=### \d{9,10}\b)", re.MULTILINE)
_LINES_OF_ERRORS = 20


def readers_in(entry: Entry) -> list[type[Reader]]:
    return list(entry.readers) if isinstance(entry, Scheduler) else [entry]


def _check(plugin: Plugin, entry: Any) -> Entry:
    if not isinstance(entry, Scheduler | type):
        raise PluginError(
            f"{plugin.target} is neither a Scheduler nor a reader's class; point the entry point at one"
        )
    for reader in readers_in(entry):
        if not isinstance(reader, type) or not issubclass(reader, LineReader | DocumentReader | Commands):
            raise PluginError(
                f"{reader!r} is a subclass of neither LineReader nor DocumentReader; derive it from one"
            )
        if inspect.isabstract(reader):
            raise PluginError(
                f"{reader.__name__} lacks {' and '.join(sorted(reader.__abstractmethods__))}; add what is "
                "missing"
            )
        if not all(isinstance(getattr(reader, name, None), str) for name in ("format", "scheduler")):
            raise PluginError(f"{reader.__name__} must set `format` and `scheduler`")
        if isinstance(entry, Scheduler) and reader.scheduler != plugin.name:
            raise PluginError(f'{reader.__name__} must set scheduler = "{plugin.name}", like its entry point')
    if plugin.package:
        contracts_of(plugin)
    return entry


def _names(plugin: Plugin, entry: Entry) -> Iterator[str]:
    if isinstance(entry, Scheduler):
        yield f"the scheduler {plugin.name}"
    yield from (f"the format {reader.format}" for reader in readers_in(entry))


@cache
def reader_plugins() -> Loaded[Entry]:
    loaded = load(READERS, _check, _names)
    known = {plugin.name for plugin, entry in loaded.working.items() if isinstance(entry, Scheduler)}
    for plugin, entry in list(loaded.working.items()):
        if not isinstance(entry, Scheduler) and entry.scheduler not in known:
            loaded.refuse(plugin, f"there is no scheduler {entry.scheduler}; a new one needs a Scheduler")
    return loaded


@cache
def _owners() -> dict[type[Reader], Plugin]:
    return {
        reader: plugin for plugin, entry in reader_plugins().working.items() for reader in readers_in(entry)
    }


def owner_of(reader: type[Reader]) -> Plugin:
    return _owners()[reader]


def failure_notes() -> str:
    """For the end of a message about a file that no reader knows."""
    return "".join(f". Note that {failure}" for failure in reader_plugins().failures)


@cache
def readers() -> dict[str, type[Reader]]:
    return {reader.format: reader for reader in _owners()}


def schedulers() -> dict[str, Scheduler]:
    working = reader_plugins().working
    return {plugin.name: entry for plugin, entry in working.items() if isinstance(entry, Scheduler)}


def scheduler_named(name: str) -> Scheduler:
    if found := schedulers().get(name):
        return found
    failures = (str(failure) for failure in reader_plugins().failures if failure.plugin.name == name)
    raise PluginError(
        next(
            failures,
            f"no installed plug-in has the scheduler {name}; install it, or correct `scheduler` in "
            "corehours.toml",
        )
    )


def traits_of(scheduler: str) -> Traits:
    return scheduler_named(scheduler).traits


def assembler(scheduler: str) -> Assembler | None:
    found = scheduler_named(scheduler)
    if (assemble := found.assemble) is None:
        return None
    plugin = next(plugin for plugin, entry in reader_plugins().working.items() if entry is found)

    def checked(records: pa.Table) -> pa.Table:
        with running(plugin, "the assembler"):
            return assemble(records).select(records.column_names)

    return checked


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
    try:
        with running(_owners().get(reader), f"the reader {reader.format}"):
            return reader.recognises(head)
    except PluginError as error:
        raise InputError(str(error)) from error


def recognise(source: Source, scheduler: str | None = None) -> type[Reader] | None:
    """Finds the reader for this content. The named scheduler's readers are asked first."""
    ordered = sorted(_formats(), key=lambda reader: reader.scheduler != scheduler)
    if not source.head.strip():
        own = (reader for reader in ordered if scheduler in (None, reader.scheduler))
        return next((reader for reader in own if reader.recognises_empty(source.name)), None)
    if is_tar(source.head):
        return None
    set_up = next((reader for reader in ordered if reader.is_set_up_for(source)), None)
    if set_up and scheduler in (None, set_up.scheduler):
        return set_up
    if reader := next((reader for reader in ordered if _recognises(reader, source.head)), None):
        return reader
    outputs = _BEFORE_A_LABEL.split(source.head)[1:]
    grepped = (prefix.sub(b"", source.head.encode()).decode() for prefix in possible_prefixes(source.head))
    of_lines = [reader for reader in ordered if issubclass(reader, LineReader)]
    for heads, asked in ((outputs, ordered), (grepped, of_lines)):
        found = (reader for head in heads for reader in asked if _recognises(reader, head))
        if reader := next(found, None):
            return reader
    commands = (reader for reader in readers().values() if issubclass(reader, Commands))
    own = (reader for reader in commands if scheduler in (None, reader.scheduler))
    return next((reader for reader in own if reader.recognises(source.head)), set_up)


def reader_of_output(head: str, scheduler: str, likely: type[Reader] | None) -> type[Reader] | None:
    """Finds the reader for one output of a file with labels."""
    own = (reader for reader in _formats() if reader.scheduler == scheduler and reader is not likely)
    return next((reader for reader in chain(filter(None, [likely]), own) if _recognises(reader, head)), None)


def without_grep_prefix(reader: type[Reader], source: Source) -> Source:
    """The source with the prefix, if any, that keeps this reader from recognising it."""
    if not any(possible_prefixes(source.head)) or _recognises(reader, source.head):
        return source
    stripped = (replace(source, prefix=prefix) for prefix in possible_prefixes(source.head))
    return next((other for other in stripped if reader.recognises(other.head)), source)
