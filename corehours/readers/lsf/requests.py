"""Memory, GPUs and licences, from the `rusage[...]` sections of a resource requirement."""

import math
import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.settings.reading import ReadingSettings
from corehours.readers.gpu_names import GPU_LIKE

_SECTION = re.compile(r"rusage\s*\[([^\[\]]*)\]")
_OTHER_SECTION = r"(select|order|span|same|cu|affinity)\[[^\[\]]*\]"
_TERM = re.compile(r"(?:\b([0-9]{1,9})\s*\*\s*)?\{([^{}]*)\}")
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]+)?"
# A list in brackets gives the amounts of successive phases.
_AMOUNT = re.compile(
    rf"(?<![\w.-])([A-Za-z_][\w.-]*+)\s*=\s*(?:({_NUMBER})|\(([0-9. ]+)\))"
    r"([KMGTPE]B?\b)?(?:/(job|host|task))?",
    re.IGNORECASE,
)
_GPUS = ("ngpus_physical", "ngpus_excl_p", "ngpus_excl_t", "ngpus_shared", "ngpus", "gpus", "gpu")
_KEYWORDS = {"duration", "decay", "threshold", "gmem", "gtile", "mig", "mps"}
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


def requested(
    requests: pa.Array, hosts: np.ndarray, slots: np.ndarray, settings: ReadingSettings
) -> dict[str, Any]:
    """Gives columns of job_records. If a job reserved no memory, its memory is unknown."""
    # Requests differ mostly in their other sections, so few remain to be parsed once those are gone.
    distinct = (
        pc.if_else(pc.match_substring(requests, "rusage"), requests, "").fill_null("").dictionary_encode()
    )
    encoded = pc.replace_substring_regex(distinct.dictionary, _OTHER_SECTION, "").dictionary_encode()
    rows = encoded.indices.take(distinct.indices).to_numpy()
    unit, scope = settings.lsf_memory_unit, settings.lsf_memory_scope
    parsed = [_parse(text, unit, scope, settings.lsf_gpu_resource) for text in encoded.dictionary.to_pylist()]

    def total(position: int) -> np.ndarray:
        job, host, slot, taken = np.array([found[position] for found in parsed]).reshape(-1, 4)[rows].T
        return (
            job
            + np.where(host > 0, host * np.maximum(hosts - taken, 1), 0)
            + np.where(slot > 0, slot * slots, 0)
        )

    memory = total(0)
    return {
        "max_mem_gb": np.where(memory > 0, memory, np.nan),
        "num_gpus": total(1),
        "licenses": pa.array([found[2] for found in parsed], pa.string()).take(rows),
        "resources": pa.array([found[3] for found in parsed], pa.string()).take(rows),
    }


@lru_cache(maxsize=10_000)
def _parse(
    request: str, usual_unit: str, usual_scope: str, gpu_resource: str | None
) -> tuple[list[float], list[float], str | None, str | None]:
    """Gives GiB and GPUs as `_add` totals them, then the licences and every amount as written."""
    memory, gpus = [0.0] * 4, [0.0] * 4
    gpu_names = (gpu_resource, *_GPUS) if gpu_resource else _GPUS
    written: dict[str, float] = defaultdict(float)
    # In `1*{...} + 8*{...}` each term is for that many slots. Of alternatives, the first is taken.
    for slots, term in _TERM.findall(re.split(r"(?<=\})\s*\|\|", request)[0]) or [("", request)]:
        amounts = _amounts(term)
        if "mem" in amounts:
            amount, unit, scope = amounts["mem"]
            gib = amount * 1024.0 ** ("KMGTPE".index((unit or usual_unit)[0].upper()) - 2)
            _add(memory, gib, scope or usual_scope, slots)
        if gpu := next((amounts[name] for name in gpu_names if name in amounts), None):
            _add(gpus, gpu[0], gpu[2] or "host", slots)
        for name, (amount, _, _) in amounts.items():
            written[name] += amount
    pairs = {name: f"{name}={amount:.15g}" for name, amount in written.items()}
    licences = ",".join(pair for name, pair in pairs.items() if name not in (*_BUILT_IN, gpu_resource))
    if not any(gpus) and not gpu_resource and any(re.search(GPU_LIKE, n) for n in written if written[n]):
        gpus[0] = math.nan
    return memory, gpus, licences or None, ",".join(pairs.values()) or None


def _amounts(term: str) -> dict[str, tuple[float, str, str]]:
    amounts: dict[str, tuple[float, str, str]] = {}
    for section in _SECTION.findall(term):
        for name, single, phases, unit, scope in _AMOUNT.findall(section.partition("||")[0]):
            if name not in _KEYWORDS:
                largest = max(map(float, re.findall(_NUMBER, single or phases)), default=0)
                amounts.setdefault(name, (largest, unit, scope.lower()))
    return amounts


def _add(totals: list[float], amount: float, scope: str, slots: str) -> None:
    """`totals` are the amounts for the job, each host and each slot, and the hosts that the first covers."""
    index = _SCOPES[scope]
    if index == _SCOPES["host"] and slots == "1":
        index, totals[3] = _SCOPES["job"], totals[3] + 1
    if index == _SCOPES["slot"] and slots:
        index, amount = _SCOPES["job"], amount * int(slots)
    # Which hosts served which of the larger terms is not recorded.
    totals[index] = totals[index] + amount if index == _SCOPES["job"] else max(totals[index], amount)
