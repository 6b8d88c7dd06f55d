"""Memory, GPUs, licences and other resources, from the `rusage[...]` sections of a resource requirement."""

import math
import re
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.amounts import Amount, amounts_text
from corehours.core.columns import distinct_rows
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.gpu_names import GPU_LIKE
from corehours.readers.lsf.usage_strings import gib_per, kind_of, reserved_by

_OTHER_SECTION = r"(select|order|span|same|cu|affinity)\[[^\[\]]*\]"
_TERM = re.compile(r"(?:\b([0-9]{1,9})\s*\*\s*)?\{([^{}]*)\}")
# The name may be followed by the size of its memory, as in K80#12G or K80-12G.
_GPU_MODEL = re.compile(r"\bgmodel\s*=\s*(\w+)")
_GPUS = ("ngpus_physical", "ngpus_excl_p", "ngpus_excl_t", "ngpus_shared", "ngpus", "gpus", "gpu")
_BUILT_IN = {
    "mem",
    "swp",
    "swap",
    "tmp",
    "ut",
    "r15s",
    "r1m",
    "r15m",
    "pg",
    "io",
    "ls",
    "it",
    "slots",
    *_GPUS,
}
_SCOPES = {"job": 0, "host": 1, "slot": 2, "task": 2}


class _NamedResources(NamedTuple):
    """The part of a request that goes into the column `amounts`."""

    gpu_model: str | None
    # The site's own resources, each with an amount of 0 that gives its name, kind and duration.
    own: tuple[tuple[Amount, tuple[float, ...]], ...]


class _Request(NamedTuple):
    """The numbers are totals as `_add` keeps them."""

    memory: list[float]
    gpus: list[float]
    named: _NamedResources
    # Every amount as it was written.
    resources: str | None


def requested(
    requests: pa.Array, hosts: np.ndarray, slots: np.ndarray, tasks: np.ndarray, settings: ReadingSettings
) -> dict[str, Any]:
    """Gives columns of job_records. If a job reserved no memory, its memory is unknown."""
    # Requests differ mostly in their other sections, so few remain to be parsed once those are gone.
    distinct = (
        pc.if_else(pc.match_substring(requests, "rusage"), requests, "").fill_null("").dictionary_encode()
    )
    encoded = pc.replace_substring_regex(distinct.dictionary, _OTHER_SECTION, "").dictionary_encode()
    rows = encoded.indices.take(distinct.indices).to_numpy()
    usual = settings.lsf_memory_unit, settings.lsf_memory_scope, settings.lsf_resource_scope
    parsed = [_parse(text, *usual, settings.lsf_gpu_resource) for text in encoded.dictionary.to_pylist()]

    def total(totals: list[list[float]]) -> np.ndarray:
        job, host, slot, taken = np.array(totals).reshape(-1, 4)[rows].T
        return (
            job
            + np.where(host > 0, host * np.maximum(hosts - taken, 1), 0)
            + np.where(slot > 0, slot * slots, 0)
        )

    memory, gpus = total([found.memory for found in parsed]), total([found.gpus for found in parsed])
    return {
        "max_mem_gb": np.where(memory > 0, memory, np.nan),
        "num_gpus": gpus,
        "amounts": _amounts_of_runs(parsed, rows, hosts, tasks, gpus),
        "resources": pa.array([found.resources for found in parsed], pa.string()).take(rows),
    }


def _amounts_of_runs(parsed: list[_Request], rows: np.ndarray, *sizes: np.ndarray) -> pa.Array:
    """`sizes` are each run's hosts, tasks and GPUs. Runs that are alike are worked out once."""
    # Most requests differ only in their memory, which is not among the amounts.
    codes: dict[_NamedResources, int] = {}
    named = np.array([codes.setdefault(found.named, len(codes)) for found in parsed], int)[rows]
    has_any = np.array([any(resources) for resources in codes], bool)[named]
    keys = [np.where(has_any, np.nan_to_num(column), -1) for column in (named, *sizes)]
    examples, index = distinct_rows(keys, len(rows))
    texts = [_amounts(parsed[rows[at]].named, *(float(key[at]) for key in keys[1:])) for at in examples]
    return pa.array(texts, pa.string()).take(index)


@lru_cache(maxsize=10_000)
def _amounts(request: _NamedResources, hosts: float, tasks: float, gpus: float) -> str | None:
    amounts = [
        amount._replace(amount=job + host * max(hosts - taken, 1) + task * max(tasks, 1))
        for amount, (job, host, task, taken) in request.own
    ]
    if request.gpu_model:
        amounts.append(Amount("gpu", gpus, "gpu", request.gpu_model, is_request=True))
    return amounts_text(amounts)


@lru_cache(maxsize=10_000)
def _parse(
    request: str, memory_unit: str, memory_scope: str, resource_scope: str, gpu_resource: str | None
) -> _Request:
    memory, gpus = [0.0] * 4, [0.0] * 4
    gpu_names = (gpu_resource, *_GPUS) if gpu_resource else _GPUS
    models: set[str | None] = set()
    own: dict[Amount, list[float]] = defaultdict(lambda: [0.0] * 4)
    written: dict[str, float] = defaultdict(float)
    # In `1*{...} + 8*{...}` each term is for that many slots. Of alternatives, the first is taken.
    for slots, term in _TERM.findall(re.split(r"(?<=\})\s*\|\|", request)[0]) or [("", request)]:
        reserved = reserved_by(term)
        if mem := reserved.get("mem"):
            _add(memory, mem.largest * gib_per(mem.unit or memory_unit), mem.scope or memory_scope, slots)
        if gpu := next((reserved[name] for name in gpu_names if name in reserved), None):
            _add(gpus, gpu.largest, gpu.scope or "host", slots)
            model = _GPU_MODEL.search(term.partition("||")[0])
            models.add(model[1] if model else None)
        for name, resource in reserved.items():
            written[name] += resource.largest
            if name in _BUILT_IN or name == gpu_resource:
                continue
            kind = kind_of(name, bool(resource.unit))
            factor = gib_per(resource.unit) if resource.unit else 1
            for amount, seconds in resource.holds():
                totals = own[Amount(name, 0, kind, seconds=seconds)]
                _add(totals, amount * factor, resource.scope or resource_scope, slots)
    if not any(gpus) and not gpu_resource and any(re.search(GPU_LIKE, n) for n in written if written[n]):
        gpus[0] = math.nan
    resources = ",".join(f"{name}={amount:.15g}" for name, amount in written.items())
    gpu_model = models.pop() if len(models) == 1 else None
    named = _NamedResources(gpu_model, tuple((amount, tuple(totals)) for amount, totals in own.items()))
    return _Request(memory, gpus, named, resources or None)


def _add(totals: list[float], amount: float, scope: str, slots: str) -> None:
    """`totals` are the amounts for the job, each host and each slot, and the hosts that the first covers."""
    index = _SCOPES[scope]
    if index == _SCOPES["host"] and slots == "1":
        index, totals[3] = _SCOPES["job"], totals[3] + 1
    if index == _SCOPES["slot"] and slots:
        index, amount = _SCOPES["job"], amount * int(slots)
    # Which hosts served which of the larger terms is not recorded.
    totals[index] = totals[index] + amount if index == _SCOPES["job"] else max(totals[index], amount)
