"""A site as one writer works on it. Dagster's assets call these methods and little else."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow as pa

from corehours.core.executors import open_executor
from corehours.core.months import ALL_MONTHS
from corehours.core.progress import SILENT, Progress
from corehours.core.site import Site
from corehours.engine.applied import note_applied, settings_now
from corehours.engine.build import build_step
from corehours.engine.holds import hold_back, unmet_critical_rules
from corehours.engine.ingest.inventory import INVENTORY
from corehours.engine.ingest.outcome import Ingested
from corehours.engine.ingest.run import ingest
from corehours.engine.publish import Publication, publish
from corehours.engine.registry import steps
from corehours.engine.state import State
from corehours.engine.step import Step
from corehours.engine.sweep import sweep
from corehours.engine.validation.tables import Validations
from corehours.engine.waiting import Waiting, find_waiting
from corehours.store.catalogue import Key, load_published, staged_file
from corehours.store.lock import writing


@dataclass(frozen=True)
class RunOptions:
    # The first and the last month to build.
    window: tuple[str, str] = ALL_MONTHS
    full: bool = False
    workers: int = 1
    dask: str | None = None


@dataclass
class Workspace:
    site: Site
    options: RunOptions = field(default_factory=RunOptions)
    progress: Progress = SILENT
    executor: Executor | None = None
    # What has been done so far, for the command line to tell.
    ingested: Ingested | None = None
    publication: Publication | None = None
    built: dict[str, list[Key]] = field(default_factory=lambda: defaultdict(list))
    seconds: dict[str, float] = field(default_factory=dict)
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

    @cached_property
    def validations(self) -> Validations:
        return Validations(self.site)

    @property
    def waiting(self) -> Waiting:
        self._waiting = self._waiting or find_waiting(self.state)
        return self._waiting

    def ingest(self) -> Ingested:
        self.ingested = ingest(self.site, self.options.full, self.executor, self.progress)
        pa.default_memory_pool().release_unused()  # DuckDB, which works next, has an allocator of its own.
        vars(self).pop("state", None)
        self._waiting = None
        if self.options.full:
            self._mark_stale(*self.options.window)
        return self.ingested

    def _mark_stale(self, first: str, last: str) -> None:
        for built in self.state.staged.outputs.values():
            for key, output in built.items():
                if first <= (key.month or first) <= last:
                    built[key] = replace(output, fingerprint="")
        self.state.staged.save(self.site, staged_file(self.site))

    def build(self, step: Step, months: tuple[str, str] = ALL_MONTHS) -> list[Key]:
        started = time.monotonic()
        if keys := build_step(step, self.state, months, self.executor, self.progress):
            self.built[step.name] += keys
            self.seconds[step.name] = self.seconds.get(step.name, 0) + time.monotonic() - started
            if step not in INVENTORY:
                self._waiting = None
        return keys

    def update(self, months: tuple[str, str] | None = None) -> Publication:
        """Builds what is stale in these months, or in those of the options, and publishes."""
        first, last = months or self.options.window
        # What was held back gets another try.
        self.state.holds = [hold for hold in self.state.holds if not first <= (hold.month or first) <= last]
        self._waiting = None
        return self._build_and_publish((*steps(), *INVENTORY), (first, last))

    def publish(self) -> Publication:
        """Publishes what is built. The lists of files are all that it builds."""
        return self._build_and_publish(INVENTORY, ALL_MONTHS)

    def _build_and_publish(self, to_build: tuple[Step, ...], months: tuple[str, str]) -> Publication:
        state, every_step = self.state, (*steps(), *INVENTORY)
        while True:
            self._build_and_validate(to_build, months)
            found = [
                hold for step in every_step for hold in unmet_critical_rules(step, state, self.validations)
            ]
            if not (new := [hold for hold in found if not state.is_held(hold.step, Key(month=hold.month))]):
                break
            hold_back(state, new)
            self._waiting = None
        built = {step: self.built[step.name] for step in every_step}
        publication = publish(state, self.waiting, {} if self.publication else built)
        tables = (table for step in every_step for table in step.tables)
        published = load_published(self.site)
        self.validations.save(
            parts for name in tables for parts in (state.parts(name), published.parts(name))
        )
        if not self.waiting.months and not self.waiting.whole_steps:
            note_applied(self.site, self._settings)
        sweep(state, self.site.settings.operations.keep_superseded_days)
        self.publication = self.publication or publication
        return publication

    def _build_and_validate(self, to_build: tuple[Step, ...], months: tuple[str, str]) -> None:
        """One step's tables are validated while the next is built."""
        validator, validating = ThreadPoolExecutor(1), []
        try:
            for step in to_build:
                self.build(step, months)
                for table in step.tables:
                    if lacking := self.validations.lacking(self.state.parts(table)):
                        validating.append(validator.submit(self.validations.validate, lacking))
            for table_validated in self.progress.track(validating, "Validating", len(validating)):
                table_validated.result()
        finally:
            validator.shutdown(cancel_futures=True)


@contextmanager
def open_workspace(
    site: Site, options: RunOptions | None = None, progress: Progress = SILENT
) -> Iterator[Workspace]:
    """Holds the site's lock."""
    _ = site.settings  # A mistake there is reported before anything is created.
    options = options or RunOptions()
    with writing(site, progress), open_executor(options.workers, options.dask) as executor:
        yield Workspace(site, options, progress, executor)
