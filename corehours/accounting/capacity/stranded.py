"""Finds the GPUs that were free on nodes whose cores or memory were all taken.

Records say which nodes a run had, but not how it was divided among them. So each run gives the least and the
most that it can have held on each node, and where those leave the answer open, it is unknown.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.capacity.hardware import CORES, MEMORY
from corehours.accounting.capacity.levels import Levels
from corehours.accounting.capacity.supply import Supply
from corehours.accounting.resources.listings import short_name
from corehours.core.columns import epochs, flags, floats, single
from corehours.core.database import connect
from corehours.core.notations.host_lists import host_names

PLACEMENT_COLUMNS = ("node_list", "num_hosts", "gpu_equivalents")
_SIZES = {"cores": "num_cores", "memory": "max_mem_gb", "gpus": "gpu_equivalents"}
# Less than this is nothing: a MiB of memory, or a rounding error in a fraction of a GPU.
_LITTLE = 0.001
# Stands for a size that no listing gives.
_ANY_SIZE = 1e9


class _GpuNode(NamedTuple):
    cores: float = _ANY_SIZE
    memory: float = _ANY_SIZE
    gpus: float = _ANY_SIZE
    models: tuple[str | None, ...] = ()


def stranded_hours(supply: Supply, runs: pa.Table, edges: np.ndarray) -> dict[str | None, np.ndarray]:
    """By model, the GPU-hours in each period. NaN where the records do not tell."""
    periods: dict[str | None, list[tuple[np.ndarray, ...]]] = {}
    runs = runs.filter(flags(pc.greater(runs["counted_until"], runs["start_time"])))
    for start, end, nodes in _unchanged_spans(supply, edges[0], edges[-1]):
        for model, found in _stranded(nodes, runs, start, end):
            periods.setdefault(model, []).append(found)
    return {
        model: Levels.summed(*map(np.concatenate, zip(*own, strict=True))).hours(edges)[0]
        for model, own in periods.items()
    }


def _unchanged_spans(
    supply: Supply, first: float, last: float
) -> Iterator[tuple[float, float, dict[str, _GpuNode]]]:
    kinds = []
    for hardware in supply.kinds:
        has = hardware.supplies(supply.names)
        models = {key.name: amount for key, amount in has.items() if key.resource == "gpu"}
        cores, memory = (has.get(key) or _ANY_SIZE for key in (CORES, MEMORY))
        kinds.append(_GpuNode(cores, memory, sum(models.values()), tuple(models)))
    if not any(kind.models for kind in kinds):
        return
    changes, cuts = supply.changes_of_kind, {first, last}
    nodes: dict[str, _GpuNode] = {}
    rows = list(
        zip(changes["since"], changes["node"], (kinds[kind] for kind in changes["kind"]), strict=True)
    )
    for since, name, node in rows:
        if first < since < last and node != nodes.get(name) and (node.models or nodes.get(name, node).models):
            cuts.add(since)
        nodes[name] = node
    for start, end in pairwise(sorted(cuts)):
        yield start, end, {name: node for since, name, node in rows if since <= start}


def _stranded(
    nodes: dict[str, _GpuNode], runs: pa.Table, start: float, end: float
) -> Iterator[tuple[str | None, tuple[np.ndarray, ...]]]:
    """Yields each model with the start, the end and the stranded GPUs of some periods."""
    began = np.maximum(epochs(runs["start_time"]), start)
    ended = np.minimum(epochs(runs["counted_until"]), end)
    runs = runs.append_column("began", pa.array(began)).append_column("ended", pa.array(ended))
    runs = runs.filter(ended > began)
    with_gpus = [name for name, node in nodes.items() if node.models]
    lists = single(runs["node_list"]).dictionary_encode()
    places, counts = _places(lists.dictionary, nodes, with_gpus)
    index = lists.indices.fill_null(-1).to_numpy()
    # Some schedulers name only the first host of a parallel job. Its others could be any.
    hosts, named = floats(runs["num_hosts"]), np.r_[counts, 0][index]
    is_unplaced = (named == 0) | ~((hosts <= named) | (floats(runs["num_cores"]) <= 1))
    is_near = np.isin(index, places["list"]) & ~is_unplaced
    held = {name: floats(runs[column])[is_near] for name, column in _SIZES.items()}
    times = {name: floats(runs[name]) for name in ("began", "ended")}
    placed = {"list": index[is_near], **held, **{name: values[is_near] for name, values in times.items()}}
    found = _by_node(pa.table({name: pa.array(v, from_pandas=True) for name, v in placed.items()}), places)
    node, free = found["node"].to_numpy(), floats(found["free"])
    is_mixed = np.array([len(nodes[name].models) > 1 for name in with_gpus], bool)[node]
    for model in {model for name in with_gpus for model in nodes[name].models}:
        own = np.array([model in nodes[name].models for name in with_gpus], bool)[node]
        amounts = np.r_[np.where(is_mixed, np.nan, free)[own], np.full(is_unplaced.sum(), np.nan)]
        yield model, (*(np.r_[floats(found[name])[own], times[name][is_unplaced]] for name in times), amounts)


def _places(lists: pa.Array, nodes: dict[str, _GpuNode], with_gpus: list[str]) -> tuple[pa.Table, np.ndarray]:
    """A row for each GPU node in each list, with what the list's other nodes have; and each list's length."""
    numbers = {name: number for number, name in enumerate(with_gpus)}
    stems = "|".join(sorted({re.escape(re.split(r"\d", name)[0]) for name in with_gpus}))
    # Expanding a list is slow, so those that cannot have a GPU node are only checked for being single.
    may_have = flags(pc.match_substring_regex(lists, f"(?i)(^|,)({stems})"))
    counts = np.where(flags(pc.match_substring_regex(lists, r"[,\[]")), np.inf, 1)
    columns: dict[str, list[float]] = {name: [] for name in ("list", "node", "others", *_SIZES)}
    columns |= {f"other_{name}": [] for name in _SIZES}
    for place in np.flatnonzero(may_have):
        hosts = list(dict.fromkeys(map(short_name, host_names(lists[place].as_py()) or ())))
        counts[place] = len(hosts)
        totals = {size: sum(getattr(nodes.get(host, _GpuNode()), size) for host in hosts) for size in _SIZES}
        for host in filter(numbers.__contains__, hosts):
            row: dict[str, float] = {"list": int(place), "node": numbers[host], "others": len(hosts) - 1}
            for size, total in totals.items():
                own = getattr(nodes[host], size)
                row |= {size: own, f"other_{size}": total - own}
            for name, value in row.items():
                columns[name].append(value)
    return pa.table({name: np.array(values, float) for name, values in columns.items()}), counts


def _by_node(runs: pa.Table, places: pa.Table) -> pa.Table:
    """The periods in which a node has stranded GPUs, with their number as `free`, or in which it may have."""
    bounds = {
        "least_cores": "greatest(r.cores - other_cores, 1)",
        "most_cores": "coalesce(r.cores - others, p.cores)",
        # A run that was given no memory of its own leaves it all to others.
        "least_memory": "greatest(r.memory - other_memory, 0)",
        "most_memory": "coalesce(r.memory, 0)",
        "least_gpus": "greatest(r.gpus - other_gpus, 0)",
        "most_gpus": "least(r.gpus, p.gpus)",
    }
    with connect() as connection:
        connection.register("runs", runs)
        connection.register("places", places)
        return connection.sql(f"""
            WITH held AS (
                SELECT node, p.cores, p.memory, p.gpus, began, ended,
                    {", ".join(f"({sql})::DECIMAL(18, 6) AS {name}" for name, sql in bounds.items())}
                FROM runs r JOIN places p USING (list)
            ), changes AS (
                SELECT node, cores, memory, gpus, time, {", ".join(f"sum(sign * {n}) AS {n}" for n in bounds)}
                FROM (SELECT *, began AS time, 1 AS sign FROM held UNION ALL SELECT *, ended, -1 FROM held)
                GROUP BY ALL
            ), levels AS (
                SELECT node, cores, memory, gpus, time AS began, lead(time) OVER own AS ended,
                    {", ".join(f"(sum({n}) OVER own)::DOUBLE + {_LITTLE} AS {n}" for n in bounds)}
                FROM changes WINDOW own AS (PARTITION BY node ORDER BY time)
            )
            SELECT node::BIGINT AS node, began, ended,
                CASE WHEN (least_cores >= cores OR least_memory >= memory)
                    AND most_gpus - least_gpus < {_LITTLE}
                    THEN round(gpus - least_gpus + {_LITTLE}, 6) END AS free
            FROM levels WHERE least_gpus < gpus AND (most_cores >= cores OR most_memory >= memory)
            ORDER BY node, began
        """).to_arrow_table()
