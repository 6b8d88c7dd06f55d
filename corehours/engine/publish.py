"""Makes staged tables the published ones: a month in all its tables together, or not at all."""

import os
import time
from dataclasses import dataclass, field
from typing import Any

from corehours.engine.fingerprint import fingerprint
from corehours.engine.state import State, is_present
from corehours.engine.waiting import Waiting
from corehours.store.catalogue import Catalogue, TaskOutput, load_published, published_file
from corehours.store.views import database_file, definitions_of_views, write_database_file


@dataclass
class Publication:
    # The months that changed, by table. A table without months has none.
    changed: dict[str, set[str]] = field(default_factory=dict)
    waiting: dict[str, list[str]] = field(default_factory=dict)


def publish(state: State, waiting: Waiting) -> Publication:
    """The caller holds the site's lock."""
    site = state.site
    old = load_published(site)
    new = Catalogue(notes=_notes(state))
    for name in state.staged.outputs | old.outputs:
        staged, earlier = state.staged.outputs.get(name, {}), old.outputs.get(name, {})
        new.outputs[name] = {}
        for key in staged | earlier:
            if name in waiting.whole_steps or key.month in waiting.months:
                output = earlier.get(key)
            elif key.month:
                output = staged.get(key)
            else:
                output = _ready_months(staged.get(key), earlier.get(key), waiting)
            if output and all(map(is_present, output.parts)):
                new.outputs[name][key] = output
    before, after = set(old.parts()), set(new.parts())
    new.notes |= {"database": fingerprint(database_file(site)), "time": old.notes.get("time")}
    if before != after or new.notes != old.notes:
        write_database_file(site, new)
        new.notes |= {"database": fingerprint(database_file(site)), "time": time.time()}
        # A replaced file's age counts from now.
        for part in before - after:
            if is_present(part):
                os.utime(part.path)
        new.save(site, published_file(site))
    publication = Publication(waiting=waiting.months)
    for part in before ^ after:
        publication.changed.setdefault(part.table, set()).update([part.month] if part.month else [])
    return publication


def _ready_months(
    staged: TaskOutput | None, earlier: TaskOutput | None, waiting: Waiting
) -> TaskOutput | None:
    """Of a task that returns several months, those that wait keep their published files."""
    held = [part for part in earlier.parts if part.month in waiting.months] if earlier else []
    if staged is None:
        return TaskOutput("", tuple(held)) if held else None
    ready = [part for part in staged.parts if part.month not in waiting.months]
    return TaskOutput(staged.fingerprint, (*ready, *held))


def _notes(state: State) -> dict[str, Any]:
    clusters = {
        name: {"scheduler": cluster.scheduler, "synthetic": cluster.synthetic, "now": state.now(name)}
        for name, cluster in state.settings.clusters.items()
    }
    views = fingerprint(definitions_of_views(Catalogue()))
    return {"zone": state.zone, "root": str(state.site.root), "clusters": clusters, "views": views}
