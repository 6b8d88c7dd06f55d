"""Finds readers, steps and publishers by entry point, and loads them. Our own are loaded like any others."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, NamedTuple, TypeVar

from corehours.core.errors import ConfigError, CorehoursError, DamagedFile, IngestNeeded

READERS, STEPS, PUBLISHERS = "corehours.readers", "corehours.steps", "corehours.publishers"

_SCHEDULERS = ("slurm", "pbs", "gridengine", "lsf", "htcondor", "accelerator", "cleo", "csv", "swf")
_SUBJECTS = (
    *("advice", "billing", "capacity", "cost", "energy", "fairshare", "jobs", "metrics"),
    *("organisation", "reservations", "resources", "schedule", "usage"),
)
# They are not in pyproject.toml, since a checkout sees changes to that only when it is installed again.
OWN = {
    READERS: {name: f"corehours.readers.{name}.scheduler:SCHEDULER" for name in _SCHEDULERS},
    STEPS: {
        **{name: f"corehours.accounting.{name}.steps:STEPS" for name in _SUBJECTS},
        "replay": "corehours.replay.steps:STEPS",
    },
    PUBLISHERS: {
        "database": "corehours.outputs.database.publisher:DatabasePublisher",
        "delta": "corehours.outputs.delta.publisher:DeltaPublisher",
        "mail": "corehours.outputs.mail.publisher:MailPublisher",
    },
}
LOAD_REMEDY = (
    "Repair or uninstall the plug-in. docs/reference/plugins.md says what a plug-in must provide, and "
    "COREHOURS_DEBUG=1 shows the traceback of an error in its code"
)
Value = TypeVar("Value")


class PluginError(CorehoursError):
    """A plug-in is at fault."""


@dataclass(frozen=True)
class Plugin:
    """One entry point."""

    group: str
    name: str
    # Such as `package.module:NAME`.
    target: str
    # The package that declares it, with its version. None for our own.
    package: str | None = None

    def __str__(self) -> str:
        return f"the plug-in {self.name} of {self.package}" if self.package else "corehours"


class LoadFailure(NamedTuple):
    plugin: Plugin
    cause: str

    def __str__(self) -> str:
        return f"{self.plugin} ({self.plugin.group}) failed to load: {self.cause}. {LOAD_REMEDY}"


@dataclass
class Loaded(Generic[Value]):
    working: dict[Plugin, Value]
    failures: list[LoadFailure]

    def refuse(self, plugin: Plugin, cause: str) -> None:
        if not plugin.package:
            raise RuntimeError(f"{plugin.target}: {cause}")
        self.working.pop(plugin, None)
        self.failures.append(LoadFailure(plugin, cause))


@cache
def installed(group: str) -> list[Plugin]:
    """Those of other packages, by name. It imports none of them."""
    found = [
        Plugin(group, entry.name, entry.value, f"{entry.dist.name} {entry.dist.version}")
        for entry in entry_points(group=group)
        if entry.dist
    ]
    return sorted(found, key=lambda plugin: (plugin.name, plugin.package))


def load(
    group: str, check: Callable[[Plugin, Any], Value], names: Callable[[Plugin, Value], Iterable[str]]
) -> Loaded[Value]:
    """Ours come first. `check` raises PluginError if it is given the wrong thing.

    `names` gives what a plug-in calls its own, such as "the table usage_daily". No two may share one.
    """
    loaded = Loaded[Value]({}, [])
    owners = defaultdict(list)
    for plugin in (*(Plugin(group, *entry) for entry in sorted(OWN[group].items())), *installed(group)):
        try:
            if not re.fullmatch(r"[A-Za-z][\w-]*", plugin.name, re.ASCII):
                raise PluginError("its name must begin with a letter, and have only letters, digits, _ and -")
            value = loaded.working[plugin] = check(
                plugin, EntryPoint(plugin.name, plugin.target, group).load()
            )
        except (Exception, SystemExit) as error:
            if not plugin.package or os.environ.get("COREHOURS_DEBUG"):
                raise
            loaded.refuse(plugin, cause_of(error))
        else:
            for name in names(plugin, value):
                owners[name].append(plugin)
    # Neither of two plug-ins gets the name. Otherwise installing one could replace the other's rows.
    for name, (first, *others) in owners.items():
        for plugin, other in [*((each, first) for each in others), *((first, each) for each in others)]:
            if plugin in loaded.working and (plugin.package or not other.package):
                where = "it twice" if other == plugin else f"{other} too"
                loaded.refuse(plugin, f"{name} is in {where}; each name may be used only once")
    return loaded


def cause_of(error: BaseException) -> str:
    """On one line."""
    text = str(error) if isinstance(error, CorehoursError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split()).removesuffix(":")


@contextmanager
def running(plugin: Plugin | None, what: str, *expected: type[Exception]) -> Iterator[None]:
    """Turns an error in a plug-in's code into a message that names the plug-in."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if not plugin or not plugin.package or os.environ.get("COREHOURS_DEBUG"):
            raise
        if isinstance(
            error, (DamagedFile, IngestNeeded, BrokenExecutor, MemoryError, PluginError, *expected)
        ):
            raise
        message = f"{what} of {plugin} failed: {cause_of(error)}"
        if not isinstance(error, CorehoursError):
            message += ". Report this to its authors, with the traceback that COREHOURS_DEBUG=1 shows"
        raise (ConfigError if isinstance(error, ConfigError) else PluginError)(message) from error
