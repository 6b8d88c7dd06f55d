"""Works out what each run asked for, from Slurm's requested and allocated TRES."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, grouped
from corehours.core.notations.host_lists import host_names
from corehours.readers.slurm.quantities import count, gres_items, tres
from corehours.replay.slurm.configuration import license_name
from corehours.replay.slurm.nodes import NodeKind

_COLUMNS = (
    *("queue", "resource_request", "requested_resources", "resources", "licenses"),
    *("num_cores", "num_hosts", "max_mem_gb", "num_gpus", "gpu_model"),
)


class JobRequest(NamedTuple):
    """The amounts are totals, with memory in MiB."""

    partition: str
    constraints: str
    nodes: int
    cpus: int
    memory: int
    # Each model comes before the total of its GRES.
    gres: tuple[tuple[str, int], ...]
    licenses: tuple[tuple[str, float], ...]
    # Whether its tasks can spread over any number of nodes.
    can_spread: bool
    is_exclusive: bool
    # True if the record does not show whether it asked for the model of GPU that it got.
    model_is_assumed: bool

    def describe(self) -> str:
        amounts = [f"node={self.nodes}", f"cpu={self.cpus}", f"mem={self.memory / 1024:.4g}G"]
        amounts += [f"{name}={amount}" for name, amount in self.gres[:1]]
        return f"{','.join(amounts)} in {self.partition or 'no partition'}"


def requests_of(runs: pa.Table, kinds: Mapping[str, NodeKind]) -> tuple[list[JobRequest], np.ndarray]:
    """Returns the distinct requests and each run's number among them. `kinds` is by node."""
    numbered = {kind: number for number, kind in enumerate(dict.fromkeys(kinds.values()))}
    by_number = dict(enumerate(numbered))

    def first_kind(hosts: str) -> int | None:
        first = re.sub(r"\[(\d+)[^\]]*\]", r"\1", hosts).partition(",")[0]
        return numbered[kinds[first]] if first in kinds else None

    keys = runs.select(_COLUMNS).append_column("kind", by_distinct(runs["node_list"], first_kind, pa.int64()))
    examples, of_run = grouped(keys)
    distinct: dict[JobRequest, int] = {}
    numbers = [
        distinct.setdefault(_request(row, by_number.get(row["kind"])), len(distinct))
        for batch in keys.take(examples).to_batches(10_000)
        for row in batch.to_pylist()
    ]
    return list(distinct), np.array(numbers, np.int32)[of_run]


def _request(row: dict[str, Any], kind: NodeKind | None) -> JobRequest:
    """`kind` is that of the first node that it ran on."""
    asked, given = tres(row["requested_resources"] or ""), tres(row["resources"] or "")
    cpus, memory = max(row["num_cores"] or 1, 1), (row["max_mem_gb"] or 0) * 1024
    nodes = min(max(row["num_hosts"] or 1, 1), cpus)
    is_exclusive = False
    if asked.cores and nodes <= asked.cores < cpus and kind:
        if cpus <= math.ceil(asked.cores / nodes / kind.threads) * kind.threads * nodes:
            # Slurm only rounded up to whole cores, which other nodes may not need.
            cpus = int(asked.cores)
            memory = asked.memory_gb * 1024 if asked.memory_gb and asked.hosts == nodes else memory
        elif cpus == kind.amount("cpu") * nodes:
            is_exclusive, cpus = True, math.ceil(asked.cores / nodes) * nodes
    # An exclusive job is given all GRES of its nodes. ReqTRES may count them for fewer nodes than it got.
    knows_request = bool(asked.text) and (is_exclusive or asked.hosts in (None, nodes) or not given.gres)
    gres = _gres(asked.gres if knows_request and (asked.gres or is_exclusive) else given.gres)
    if not knows_request and asked.gpus and not asked.gpu_model:
        gres = {name: amount for name, amount in gres.items() if not name.startswith("gres/gpu:")}
    if not gres and row["num_gpus"] and not is_exclusive:
        gres = {"gres/gpu": math.ceil(row["num_gpus"])}
    model = (row["gpu_model"] or "").lower()
    # Slurm names a model in its records only if AccountingStorageTRES lists it.
    model_is_assumed = bool(gres.get("gres/gpu") and model and not (asked.gpus and given.gpu_model) and kind)
    if model_is_assumed and kind and kind.amount(f"gres/gpu:{model}"):
        gres[f"gres/gpu:{model}"] = gres["gres/gpu"]
    if sum(name.startswith("gres/gpu:") for name in gres) > 1 and nodes > 1:
        gres = {name: amount for name, amount in gres.items() if not name.startswith("gres/gpu:")}
    is_uneven = any(total % nodes for total in (cpus, gres.get("gres/gpu", 0)))
    pools = (item.rpartition("=") for item in (row["licenses"] or "").split(",") if item)
    return JobRequest(
        (row["queue"] or "").partition(",")[0],
        row["resource_request"] or "",
        nodes,
        cpus,
        round(memory),
        tuple(
            sorted(
                gres.items(), key=lambda item: (not item[0].startswith("gres/gpu"), ":" not in item[0], item)
            )
        ),
        tuple((f"license/{license_name(name)}", count(amount) or 1) for name, _, amount in pools),
        not is_exclusive and (is_uneven or (asked.hosts or nodes) < nodes),
        is_exclusive,
        model_is_assumed,
    )


def _gres(text: str | None) -> dict[str, int]:
    amounts: dict[str, int] = {}
    for name, model, amount in gres_items((text or "").lower()):
        if amount:
            for key in {f"gres/{name}", f"gres/{name}:{model}".removesuffix(":")}:
                amounts[key] = amounts.get(key, 0) + int(amount)
    return amounts


def nodes_of(runs: pa.Table) -> list[list[str]]:
    return [host_names(hosts) or [] for hosts in pc.fill_null(runs["node_list"], "").to_pylist()]


def feature_test(constraints: str) -> Callable[[frozenset[str]], bool]:
    """Slurm works from left to right. With counts such as `[a*2&b*4]`, a node may have any one feature."""
    tokens = re.findall(r"[()&|,]|[^\s()&|,\[\]]+", constraints)
    has_counts = "*" in constraints

    def test(features: frozenset[str]) -> bool:
        outer: list[tuple[bool, str]] = []
        result, operator = True, "&"
        for token in tokens:
            if token in "&|,":
                operator = "|" if has_counts and not outer else token
            elif token == "(":
                outer.append((result, operator))
                result, operator = True, "&"
            else:
                value = token.partition("*")[0] in features
                if token == ")":
                    value, (result, operator) = result, outer.pop() if outer else (True, "&")
                if not token.startswith("*"):
                    result = (result or value) if operator == "|" else (result and value)
        return result

    return test
