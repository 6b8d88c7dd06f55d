"""Warns where resources may be miscounted for want of a setting or a listing."""

import difflib
import json
from collections import defaultdict
from collections.abc import Iterator

from corehours.accounting.resources.mig import mig_slice
from corehours.accounting.resources.names import ResourceNames
from corehours.core.amounts import UNSIZED_GPU_PARTS, Amount, read_amounts
from corehours.core.settings.resources import BUILT_IN
from corehours.core.settings.site import Settings
from corehours.core.words import listed
from corehours.engine.remembered import distinct_values, remembered_rows, rows_of_each_month
from corehours.store.catalogue import Catalogue, parts_by_month
from corehours.store.parquet import read_parts

_NAMED = 3
_UNSIZED = f"""
    SELECT DISTINCT cluster, resource, name FROM job_resources
    WHERE resource IN {UNSIZED_GPU_PARTS} AND held_seconds > 0
"""
_HELD_FOR_EACH_SLOT = """
    SELECT DISTINCT coalesce(name, resource) FROM job_resources JOIN job_runs USING (run_id)
    WHERE resource IN ('gpu', 'license') AND held_seconds > 0 AND num_cores > 1
        AND scheduler_amount % num_cores = 0
"""


def names_held(tables: Catalogue) -> set[tuple[str, ...]]:
    """Each resource that a run has held, with its name and the scheduler's name for it."""
    sql = "SELECT DISTINCT resource, name, scheduler_name FROM job_resources"
    return set(map(tuple, rows_of_each_month(sql, tables, "job_resources")))


def unsized_gpu_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    held = defaultdict(set)
    for cluster, resource, name in rows_of_each_month(_UNSIZED, tables, "job_resources"):
        held[cluster, resource].add(name)
    for cluster, resource in sorted(held):
        names = sorted(held[cluster, resource] - {None})
        if (own := settings.resources.get(resource)) and own.kind == "other":
            continue
        if resource != "mig":
            what, advice = f"parts of GPUs ({resource})", _fraction_advice(resource)
        elif names:
            what, advice = f"MIG slices ({listed(names, _NAMED)})", _fraction_advice(json.dumps(names[0]))
        else:
            what = "GPUs that may be MIG slices"
            advice = (
                "The records name no model. Have the scheduler record it; for Slurm, add each gres/gpu:TYPE "
                "to AccountingStorageTRES."
            )
        yield f"Runs of {cluster} held {what} of unknown size, which are not in gpu_hours. {advice}"


def _fraction_advice(section: str) -> str:
    return f"Set gpu_fraction in [resources.{section}] to the fraction of a whole GPU that each one is."


def unknown_name_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    # What is ignored leaves no trace in the tables, so nothing tells whether its name is right.
    resources = {name: entry for name, entry in settings.resources.items() if entry.kind != "ignored"}
    entries = [entry for entry in settings.capacity if entry.name]
    if not (resources or entries) or not tables.parts("job_runs"):
        return
    known, found = _names_in_use(tables), set()
    for name, entry in resources.items():
        spellings = {word.lower().rpartition("/")[2] for word in (name, *entry.other_names)}
        if any(word in known or known.issuperset(word.split(":")) for word in spellings):
            found |= spellings
        else:
            yield _unknown(f"[resources.{name}]", name, known)
    models = {entry.gpu_model.lower() for entry in resources.values() if entry.gpu_model}
    for name in dict.fromkeys(entry.name or "" for entry in entries):
        if name.lower() not in known | found | models:
            yield _unknown("[[capacity]]", name, known)
    yield from _renamed_gpu_warnings(settings)


def _renamed_gpu_warnings(settings: Settings) -> Iterator[str]:
    """Such a capacity would never meet its use."""
    entries = [entry for entry in settings.capacity if entry.resource == "gpu" and entry.name]
    for cluster, name in dict.fromkeys((entry.cluster, entry.name or "") for entry in entries):
        names = ResourceNames(settings.resources, cluster or next(iter(settings.clusters), ""))
        counted = names.counted_as(Amount("gpu", 1, "gpu", name))
        if counted and counted.resource == "gpu" and counted.name != name.lower():
            yield (
                f"[[capacity]] names {name}, whose use counts under {counted.name}. Give the capacity as a "
                f"number of whole {counted.name} GPUs."
            )


def _names_in_use(tables: Catalogue) -> set[str]:
    names: set[str | None] = {name for row in names_held(tables) for name in row}
    for table in ("listing_changes", "node_events"):
        for text in distinct_values(tables, table, "amounts"):
            names.update(name for amount in read_amounts(text) for name in (amount.name, amount.model))
    definitions = read_parts("resource_definitions", tables.parts("resource_definitions"), ["word"])
    lowered = {name.lower() for name in (*names, *definitions["word"].to_pylist()) if name}
    # A licence from a server is written feature@server, and a MIG slice may begin with its card.
    cards = {piece.card for name in lowered if (piece := mig_slice(name)) and piece.card}
    return lowered | cards | {name.partition("@")[0] for name in lowered}


def _unknown(section: str, name: str, known: set[str]) -> str:
    others = sorted(known - set(BUILT_IN))
    close = [other for other in others if name.lower() in other] or difflib.get_close_matches(
        name.lower(), others
    )
    hint = f" Did you mean {' or '.join(close[:_NAMED])}?" if close else " Correct the name, or remove it."
    return f"{section} names {name}, which no run and no listing has, so it has no effect.{hint}"


def per_slot_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    definitions = read_parts(
        "resource_definitions", tables.parts("resource_definitions"), ["cluster", "name"]
    )
    defined = set(definitions.drop_null()["cluster"].to_pylist())
    for name, cluster in settings.clusters.items():
        if cluster.scheduler != "gridengine" or name in defined:
            continue
        own = tables.for_cluster(name)
        runs, words = parts_by_month(own.parts("job_runs")), set[str]()
        for month, held in parts_by_month(own.parts("job_resources")).items():
            read = {"job_resources": held, "job_runs": runs.get(month, [])}
            words.update(word for (word,) in remembered_rows(_HELD_FOR_EACH_SLOT, read))
        if words:
            yield (
                f"Runs of {name} on several slots count {listed(sorted(words), _NAMED)} for "
                "each slot, which is Grid Engine's default but may be too much. Add the output of `qconf "
                "-sc` to the cluster's files, which says how they count."
            )
