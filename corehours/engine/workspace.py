"""A site as one writer works on it. Dagster's assets call these methods and little else."""

from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow as pa

from corehours.core.executors import open_executor
from corehours.core.progress import SILENT, Progress
from corehours.core.site import Site
from corehours.engine.applied import note_applied, settings_now
from corehours.engine.build import Built, build_step
from corehours.engine.ingest.inventory import INVENTORY
from corehours.engine.ingest.outcome import Ingested
from corehours.engine.ingest.run import ingest
from corehours.engine.publish import Publication, publish
from corehours.engine.registry import steps
from corehours.engine.state import State
from corehours.engine.step import Step
from corehours.engine.sweep import sweep
from corehours.engine.waiting import Waiting, find_waiting
from corehours.store.catalogue import staged_file
from corehours.store.lock import writing


@dataclass(frozen=True)
class RunOptions:
    # Nothing is published until the months from first to last are all ready. With no window, as in a
    # backfill, each month is published when it is ready.
    window: tuple[str, str] | None = None
    full: bool = False
    workers: int = 1
    dask: str | None = None


ALL_MONTHS = ("0000-00", "9999-99")


@dataclass
class Workspace:
    site: Site
    options: RunOptions = field(default_factory=RunOptions)
    progress: Progress = SILENT
    executor: Executor | None = None
    ingested: Ingested | None = None
    publication: Publication | None = None
    _waiting: Waiting | None = None

    def __post_init__(self) -> None:
        self._settings = settings_now(self.site)

    @cached_property
    def state(self) -> State:
        state = State(self.site)
        # An earlier release may have had other steps, whose rows must not count beside those of today's.
        known = {step.name for step in (*INVENTORY, *steps())}
        state.staged.outputs = {name: built for name, built in state.staged.outputs.items() if name in known}
        return state

    def ingest(self) -> Ingested:
        self.ingested = ingest(self.site, self.options.full, self.executor, self.progress)
        pa.default_memory_pool().release_unused()  # DuckDB, which works next, has an allocator of its own.
        vars(self).pop("state", None)
        self._waiting = None
        if self.options.full:
            self._mark_stale(*self.options.window or ALL_MONTHS)
        return self.ingested

    def _mark_stale(self, first: str, last: str) -> None:
        for built in self.state.staged.outputs.values():
            for key, output in built.items():
                if first <= (key.month or first) <= last:
                    built[key] = replace(output, fingerprint="")
        self.state.staged.save(self.site, staged_file(self.site))

    def build(self, step: Step, months: Collection[str] | None = None) -> Built:
        built = build_step(step, self.state, months, self.executor, self.progress)
        if built.keys and step not in INVENTORY:
            self._waiting = None
        return built

    @property
    def waiting(self) -> Waiting:
        self._waiting = self._waiting or find_waiting(self.state)
        return self._waiting

    def months_to_build(self) -> list[str]:
        first, last = self.options.window or ALL_MONTHS
        return [month for month in self.waiting.months if first <= month <= last]

    def publish(self) -> Publication | None:
        """None while the window has months that are not ready."""
        if self.options.window and (self.months_to_build() or self.waiting.whole_steps):
            return None
        for step in INVENTORY:
            self.build(step)
        self.publication = publish(self.state, self.waiting)
        if not self.waiting.months and not self.waiting.whole_steps:
            note_applied(self.site, self._settings)
        sweep(self.state, self.site.settings.operations.keep_superseded_days)
        return self.publication


@contextmanager
def open_workspace(
    site: Site, options: RunOptions | None = None, progress: Progress = SILENT
) -> Iterator[Workspace]:
    """Holds the site's lock."""
    _ = site.settings  # A mistake there is reported before anything is created.
    options = options or RunOptions()
    with writing(site, progress), open_executor(options.workers, options.dask) as executor:
        yield Workspace(site, options, progress, executor)
