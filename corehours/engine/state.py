"""A site's records and staged tables, as plans see them."""

import os
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from corehours.core.errors import IngestNeeded
from corehours.core.months import month_of, months_between
from corehours.core.settings.site import Settings
from corehours.core.site import Site
from corehours.core.stray_times import latest_believed
from corehours.store.catalogue import Catalogue, Key, Part, check_store_version, staged_file, staged_notes
from corehours.store.erasures import Erasures, load_erasures
from corehours.store.readings import Reading, load_inputs, load_readings


class Hold(NamedTuple):
    """Why a month stays as it was last published. With no month, it is the step's tables that stay."""

    step: str
    table: str
    month: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.month or self.table} is held back: {self.reason}"


def load_holds(site: Site) -> list[Hold]:
    return [Hold(*entry) for entry in staged_notes(site).get("held", ())]


class State:
    """Loaded from disk. Whatever has lost a file counts as not built."""

    def __init__(self, site: Site) -> None:
        check_store_version(site)
        self.site = site
        self.settings: Settings = site.settings
        self.zone = self.settings.timezone
        self.staged = Catalogue.load(site, staged_file(site))
        for built in self.staged.outputs.values():
            for key in [key for key, output in built.items() if not all(map(is_present, output.parts))]:
                del built[key]
        self.holds = [Hold(*entry) for entry in self.staged.notes.get("held", ())]
        # The step that builds each table, if whoever made this state knows the steps.
        self.builders: dict[str, str] = {}

    def is_held(self, step: str, key: Key) -> bool:
        return any(hold.month == key.month if hold.month else hold.step == step for hold in self.holds)

    @cached_property
    def readings(self) -> dict[int, Reading]:
        """By document. `Reading.path` names the file."""
        readings, is_complete = load_readings(self.site)
        # Building from some of the records, or from months cut in another zone, would give wrong tables.
        if not is_complete or any(reading.zone != self.zone for reading in readings.values()):
            raise IngestNeeded(
                "the site's files must be read first: launch the job `ingest`, or `corehours run`"
            )
        return readings

    @cached_property
    def erasures(self) -> Erasures:
        # How far an erasure has got must not make a table stale.
        return replace(load_erasures(self.site), unfinished=None)

    @cached_property
    def copies(self) -> dict[int, list[str]]:
        """By document, the paths of the files that have the same bytes."""
        found = defaultdict(list)
        for entry in load_inputs(self.site):
            if entry.status == "copy" and entry.document is not None:
                found[entry.document].append(entry.path)
        return found

    @cached_property
    def _records(self) -> dict[tuple[str, str], list[Part]]:
        found = defaultdict(list)
        for _, reading in sorted(self.readings.items()):
            for part in reading.parts:
                found[part.table, reading.cluster].append(part)
        return found

    @cached_property
    def _latest_times(self) -> dict[str, float]:
        archived: dict[str, dict[float, float]] = defaultdict(dict)
        for reading in self.readings.values():
            known = archived[reading.cluster]
            for time in reading.times:
                known[time] = max(known.get(time, 0), reading.archived_time or time)
        return {name: now for name, known in archived.items() if (now := latest_believed(known)) is not None}

    def latest_time(self, reading: Reading) -> float | None:
        """The latest moment that one file vouches for, leaving out stray times."""
        now = self.now(reading.cluster) or 0
        return max((time for time in reading.times if time <= now), default=None)

    def records(self, contract: str, cluster: str) -> list[Part]:
        """What readers emitted, by document and in file order. Overlapping files repeat their records.

        The files have a further column `document`. Its numbers follow arrival, so no result may rest on them.
        """
        return self._records.get((contract, cluster), [])

    def parts(self, table: str, cluster: str | None = None, variant: str | None = None) -> list[Part]:
        """A derived table's files, in order of month."""
        found = self.staged.parts(table, self.builders.get(table))
        return [part for part in found if cluster in (None, part.cluster) and variant in (None, part.variant)]

    def now(self, cluster: str) -> float | None:
        """The latest moment that the cluster's inputs vouch for."""
        return self._latest_times.get(cluster)

    def by_month_reached(self, parts: list[Part], end_column: str) -> dict[str, list[Part]]:
        """Each part under its own month and every later one that its rows run into."""
        reached = defaultdict(list)
        for part in parts:
            if part.month and end_column in part.bounds:
                last = max(part.month, month_of(part.bounds[end_column][1], self.zone))
                for month in months_between(part.month, last):
                    reached[month].append(part)
        return dict(sorted(reached.items()))


def is_present(part: Part) -> bool:
    return os.access(part.path, os.F_OK)
