"""Amounts of named resources, as readers report them for runs, nodes and pools."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

# gpu: whole GPUs or MIG slices. gpu_part: shards of a GPU. probable_license: a licence unless the settings
# or the scheduler's configuration say otherwise. other: counted only if the settings name it.
AmountKind = Literal["gpu", "gpu_part", "memory", "license", "probable_license", "other"]
Scope = Literal["job", "slot", "host"]
# What our tables call the parts of a GPU whose size is unknown.
UNSIZED_GPU_PARTS = ("mig", "shard", "mps")
# SQL for the rows of job_resources that hold a GPU or a part of one.
IS_GPU = f"resource IN {('gpu', *UNSIZED_GPU_PARTS)}"


class Amount(NamedTuple):
    # As the scheduler spells it, such as `gpu`, `shard` or `lic_sim`.
    name: str
    # Memory is in GiB.
    amount: float
    kind: AmountKind = "other"
    model: str | None = None
    per: Scope = "job"
    # The hold ends this long after the run's start, if that is before its end.
    seconds: float | None = None
    # The record has only what was asked for, so the resource's definition decides how that counts.
    is_request: bool = False


def amounts_text(amounts: Iterable[Amount]) -> str | None:
    """Gives the JSON for a record's column `amounts`. Equal amounts give equal text."""
    defaults = Amount._field_defaults
    objects = [
        {key: value for key, value in amount._asdict().items() if (key, value) not in defaults.items()}
        for amount in amounts
        if amount.amount > 0
    ]
    texts = sorted(json.dumps(entry | {"amount": float(entry["amount"])}) for entry in objects)
    return f"[{', '.join(texts)}]" if texts else None


@lru_cache(2**12)
def read_amounts(text: str | None) -> tuple[Amount, ...]:
    return tuple(Amount(**entry) for entry in json.loads(text or "[]"))
