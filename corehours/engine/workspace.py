"""A site as one writer works on it. Dagster's assets call these methods and little else."""

import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from corehours.core.errors import DamagedFile
from corehours.core.executors import Workers, open_workers
from corehours.core.memory import release_freed_memory
from corehours.core.months import ALL_MONTHS
from corehours.core.progress import SILENT, Progress
from corehours.core.site import Site
from corehours.core.words import listed
from corehours.engine.applied import note_applied, settings_now
from corehours.engine.build import build_step
from corehours.engine.holds import hold_back, unmet_critical_rules
from corehours.engine.ingest.inventory import INVENTORY
from corehours.engine.ingest.outcome import Ingested
from corehours.engine.ingest.retention import apply_retention
from corehours.engine.ingest.reused import erase_repeated_jobs
from corehours.engine.ingest.run import ingest
from corehours.engine.losses import lost_runs, reopened_months
from corehours.engine.missing_plugins import refuse_to_publish, unbuildable_tables, unreadable_clusters
from corehours.engine.own_columns.definitions import own_columns
from corehours.engine.publish import Publication, publish
from corehours.engine.registry import running_step, steps
from corehours.engine.repair import clear_damage
from corehours.engine.site_views.build import add_views
from corehours.engine.site_views.check import SiteView, load_views
from corehours.engine.state import State
from corehours.engine.step import Step
from corehours.engine.sweep import sweep
from corehours.engine.validation.tables import Validations
from corehours.engine.waiting import Waiting, find_waiting
from corehours.store.catalogue import Key, load_published, staged_file
from corehours.store.folders import update_folders
from corehours.store.integrity import last_checked, note_checked
from corehours.store.lock import writing
from corehours.store.readings import clear_withdrawals, load_inputs
from corehours.store.upgrade import upgrade_store

_LONG_STEP_SECONDS = 1


@dataclass(frozen=True)
class RunOptions:
    # The first and the last month to build.
    window: tuple[str, str] = ALL_MONTHS
    full: bool = False
    # None lets the run start processes if they pay. Each imports the program's main module again.
    workers: int | None = 1
    dask: str | None = None
    # Every file is compared with its checksum first, and not only those that were written to lately.
    verify: bool = False
    # The tables that this plug-in no longer builds may go.
    withdrawn_plugin: str | None = None


@dataclass
class Workspace:
    site: Site
    options: RunOptions = field(default_factory=RunOptions)
    progress: Progress = SILENT
    workers: Workers = field(default_factory=Workers)
    # What has been done so far, for the command line to tell.
    ingested: Ingested | None = None
    publication: Publication | None = None
    built: dict[str, list[Key]] = field(default_factory=lambda: defaultdict(list))
    seconds: dict[str, float] = field(default_factory=dict)
    # The files that were missing or damaged. None until they have been looked for.
    damaged: list[str] | None = None
    _waiting: Waiting | None = None

    def __post_init__(self) -> None:
        self._settings = settings_now(self.site)

    @cached_property
    def state(self) -> State:
        state = State(self.site)
        # An earlier release may have had other steps, whose rows must not count beside those of today's.
        known = {step.name for step in (*INVENTORY, *steps())}
        state.staged.outputs = {name: built for name, built in state.staged.outputs.items() if name in known}
        state.builders = {table: step.name for step in (*INVENTORY, *steps()) for table in step.tables}
        return state

    @cached_property
    def views(self) -> list[SiteView]:
        return load_views(self.site)

    @cached_property
    def validations(self) -> Validations:
        return Validations(self.site)

    @property
    def waiting(self) -> Waiting:
        self._waiting = self._waiting or find_waiting(self.state)
        return self._waiting

    def _clear_damage(self, thoroughly: bool = False) -> bool:
        """Whether it found any."""
        if self.damaged is not None and not thoroughly:
            return False
        found = clear_damage(self.site, thoroughly or self.options.full or self.options.verify)
        self.damaged = [*(self.damaged or ()), *found]
        if found:
            self.progress.say(f"Warning: rebuilding what was missing or damaged: {listed(found)}.")
        return bool(found)

    def ingest(self) -> Ingested:
        self._clear_damage()
        # A wrong view is refused before anything is read. But while a plug-in's tables cannot be built,
        # the views on them only seem wrong, and new files must still reach the archive.
        if not self._unbuildable_tables():
            _ = self.views
        self.ingested = ingest(self.site, self.options.full, self.workers.chosen, self.progress)
        # What is told of the night is what arrived, and not what was read a second time.
        if erase_repeated_jobs(self.site):
            ingest(self.site, False, self.workers.chosen, self.progress)
        if apply_retention(self.site, self.progress):
            ingest(self.site, False, self.workers.chosen, self.progress)
        release_freed_memory()  # DuckDB, which works next, has an allocator of its own.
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
        with running_step(step):
            keys = build_step(step, self.state, months, self.workers, self.progress)
        seconds = time.monotonic() - started
        if seconds > _LONG_STEP_SECONDS:
            release_freed_memory()  # The next step may use another allocator, which cannot reuse it.
        if keys:
            self.built[step.name] += keys
            self.seconds[step.name] = self.seconds.get(step.name, 0) + seconds
            if step not in INVENTORY:
                self._waiting = None
        return keys

    def update(self, months: tuple[str, str] | None = None) -> Publication:
        """Builds what is stale in these months, or in those of the options, and publishes."""
        months = months or self.options.window
        if self._clear_damage():
            self.ingest()  # Records may be among it.
        try:
            return self._update(months)
        except DamagedFile:
            # It had left no trace in the file's times, so there may be more.
            self._clear_damage(thoroughly=True)
            self.ingest()
            return self._update(months)

    def _update(self, months: tuple[str, str]) -> Publication:
        # What was held back gets another try.
        first, last = months
        self.state.holds = [hold for hold in self.state.holds if not first <= (hold.month or first) <= last]
        self._waiting = None
        return self._build_and_publish((*steps(), *INVENTORY), months)

    def publish(self) -> Publication:
        """Publishes what is built. Unless it finds damage, the lists of files are all that it builds."""
        if self._clear_damage():
            self.ingest()
            return self.update()
        return self._build_and_publish(INVENTORY, ALL_MONTHS)

    def _unbuildable_tables(self) -> list[str]:
        by_plugin = unbuildable_tables(load_published(self.site))
        return [reason for plugin, reason in by_plugin.items() if plugin != self.options.withdrawn_plugin]

    def _require_plugins(self) -> None:
        read = (entry for entry in load_inputs(self.site) if entry.status == "read")
        refuse_to_publish([*unreadable_clusters(self.site, read).values(), *self._unbuildable_tables()])

    def _build_and_publish(self, to_build: tuple[Step, ...], months: tuple[str, str]) -> Publication:
        self._require_plugins()
        state, every_step = self.state, (*steps(), *INVENTORY)
        with_views = partial(add_views, self.site, self.views, not self.publication, self.options.full)
        while True:
            self._build_and_validate(to_build, months)
            found = [
                hold for step in every_step for hold in unmet_critical_rules(step, state, self.validations)
            ]
            found += [*lost_runs(state, self.waiting.months), *reopened_months(state, self.waiting.months)]
            if not (new := [hold for hold in found if not state.is_held(hold.step, Key(month=hold.month))]):
                break
            hold_back(state, new)
            self._waiting = None
        built = {step: self.built[step.name] for step in every_step}
        publication = publish(state, self.waiting, {} if self.publication else built, with_views)
        tables = (table for step in every_step for table in step.tables)
        for warning in publication.warnings:
            self.progress.say(f"Warning: {warning}.")
        published = load_published(self.site)
        checks_all = self.damaged or self.options.full or self.options.verify
        update_folders(self.site, published, 0 if checks_all else last_checked(self.site) or 0)
        self.validations.save(
            parts for name in tables for parts in (state.parts(name), published.parts(name))
        )
        if not self.waiting.months and not self.waiting.whole_steps:
            note_applied(self.site, self._settings)
            clear_withdrawals(self.site)
        note_checked(self.site)
        sweep(state, self.site.keep_superseded_days)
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
    own_columns(site)  # A mistake in them or in any other setting is reported before anything is created.
    options = options or RunOptions()
    with writing(site, progress), open_workers(options.workers, options.dask) as workers:
        upgrade_store(site)
        yield Workspace(site, options, progress, workers)
