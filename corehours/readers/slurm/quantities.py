"""Slurm's spellings of counts, sizes, TRES lists, host lists and states. What cannot be read is None."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from corehours.readers.gpu_names import GPU_LIKE
from corehours.readers.slurm.vocabulary import NOT_GIVEN

_SIZE = re.compile(r"(\d{1,20}(?:\.\d*)?)([KMGTP]?)")
_POWERS = {"K": 1, "M": 2, "G": 3, "T": 4, "P": 5}
_PER_CPU_FLAG_GB = 2**31 / 1024
_GRES = re.compile(
    r"(?:gres[:/])?(?P<name>[^:=]+)(?::(?P<model>[^=]*?))??(?:[:=](?P<count>\d{1,18}[KMGTP]?))?"
)
# Before 20.11, a record may name a GRES by the number that Slurm makes of the letters of its name.
_GRES_NAMES = {"7696487": "gpu", "7565421": "mps"}
# These are parts of a GPU. Only the node's configuration says how many make a whole one.
GPU_PARTS = ("shard", "mps")
# These measure the use of GPUs, and are not handed out.
_MEASURED = ("gpumem", "gpuutil")

_STATES = {
    "pending": ("PENDING", "RESV_DEL_HOLD", "PD"),
    "running": ("RUNNING", "CONFIGURING", "COMPLETING", "SIGNALING", "STAGE_OUT", "R"),
    "suspended": ("SUSPENDED", "STOPPED", "S"),
    "completed": ("COMPLETED", "CD"),
    "failed": ("FAILED", "LAUNCH_FAILED", "F"),
    "cancelled": ("CANCELLED", "REVOKED", "CA"),
    "timeout": ("TIMEOUT", "DEADLINE", "TO"),
    "node_fail": ("NODE_FAIL", "BOOT_FAIL", "NF"),
    "preempted": ("PREEMPTED", "PR"),
    "requeued": ("REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "SPECIAL_EXIT", "RQ"),
    "resized": ("RESIZING", "RS"),
    "out_of_memory": ("OUT_OF_MEMORY", "OOM"),
}
_STATE_OF_WORD = {word: state for state, words in _STATES.items() for word in words}
STATE_WORDS = frozenset(_STATE_OF_WORD)


def state_of(text: str) -> str:
    """From `COMPLETED`, `CANCELLED by 1001`, or a word that a narrow column cut, as in `OUT_OF_ME+`."""
    word = text.strip().partition(" ")[0].upper()
    if not word.endswith("+"):
        return _STATE_OF_WORD.get(word, "unknown")
    states = {state for whole, state in _STATE_OF_WORD.items() if whole.startswith(word[:-1])}
    return states.pop() if len(states) == 1 else "unknown"


def count(text: str) -> float | None:
    """`1.50K` is 1536. A requested range such as `2-4` gives its least."""
    match = _SIZE.fullmatch(text.strip().partition("-")[0])
    return float(round(float(match[1]) * 1024 ** _POWERS.get(match[2], 0))) if match else None


def gigabytes(text: str) -> float | None:
    """Reads a size in GiB. A number with no suffix is in MiB."""
    match = _SIZE.fullmatch(text.strip())
    return float(match[1]) * 1024.0 ** (_POWERS.get(match[2] or "M", 0) - 3) if match else None


class MemoryRequest(NamedTuple):
    per_job: float | None = None
    per_cpu: float | None = None
    per_node: float | None = None


def memory_request(text: str) -> MemoryRequest:
    scope = text[-1:] if text.endswith(("c", "n")) else ""
    size = gigabytes(text.removesuffix(scope))
    # Zero asks for all of a node's memory, which the record does not give.
    if not size:
        return MemoryRequest()
    if _PER_CPU_FLAG_GB <= size < 2 * _PER_CPU_FLAG_GB:
        return MemoryRequest(per_cpu=size - _PER_CPU_FLAG_GB or None)
    if scope == "c":
        return MemoryRequest(per_cpu=size)
    return MemoryRequest(per_node=size) if scope == "n" else MemoryRequest(per_job=size)


class Tres(NamedTuple):
    cores: float | None = None
    hosts: float | None = None
    memory_gb: float | None = None
    gpus: float | None = None
    gpu_model: str | None = None
    licenses: str | None = None
    text: str | None = None
    has_gpu_part: bool = False
    has_other_gpus: bool = False
    # As `gres_items` reads it, with nothing counted twice.
    gres: str | None = None


@lru_cache(2**14)
def tres(text: str) -> Tres:
    # A list that a narrow column cut short may have lost anything.
    if "=" not in text or text.endswith("+"):
        return Tres()
    amounts = dict(item.partition("=")[::2] for item in text.split(","))
    models = {name[9:]: count(n) for name, n in amounts.items() if name.startswith("gres/gpu:")}
    # The untyped count already includes those by model.
    gpus = count(amounts["gres/gpu"]) if "gres/gpu" in amounts else _sum(models.values())
    parts = [n for name, n in amounts.items() if name.partition(":")[0].removeprefix("gres/") in GPU_PARTS]
    return Tres(
        count(amounts.get("cpu", "")),
        count(amounts.get("node", "")),
        gigabytes(amounts.get("mem", "")) or None,
        gpus,
        ",".join(sorted(model for model, n in models.items() if n)) or None,
        ",".join(sorted(f"{name[8:]}={n}" for name, n in amounts.items() if name[:8] == "license/")) or None,
        text,
        any(map(count, parts)),
        any(name[:5] == "gres/" and _is_other_gpu(name[5:]) and count(n) for name, n in amounts.items()),
        _gres_list(tuple((name[5:], n) for name, n in amounts.items() if name[:5] == "gres/")),
    )


@lru_cache(2**10)
def _gres_list(items: tuple[tuple[str, str], ...]) -> str | None:
    """In a TRES list, the count with no model includes those by model. Here it becomes the rest."""
    counts: dict[str, dict[str, float]] = defaultdict(dict)
    for word, text in items:
        name, _, model = word.partition(":")
        if name not in _MEASURED and (amount := count(text)) is not None:
            counts[name][model] = amount
    listed = []
    for name, by_model in counts.items():
        total = by_model.pop("", sum(by_model.values()))
        rest = total - sum(by_model.values())
        # Counts by model that exceed the total cannot be believed.
        if rest < 0:
            by_model, rest = {}, total
        listed += [f"{name}:{model}={amount:.0f}" for model, amount in by_model.items() if amount]
        listed += [f"{name}={rest:.0f}"] if rest else []
    return ",".join(listed) or None


def _is_other_gpu(name: str) -> bool:
    """Whether a site may have given its GPUs this name. `gpumem` and `gpuutil` are not devices."""
    name = name.partition(":")[0]
    return name != "gpu" and bool(re.search(GPU_LIKE, name)) and not re.search("(?i)mem|ram|util", name)


def _sum(counts: Iterable[float | None]) -> float | None:
    listed = list(counts)
    return None if None in listed else float(sum(filter(None, listed)))


class Gres(NamedTuple):
    gpus: float | None = None
    gpu_model: str | None = None
    has_gpu_part: bool = False
    has_other_gpus: bool = False
    gres: str | None = None


def gres_items(text: str) -> list[tuple[str, str, float | None]]:
    """The name, model and count of each item of a list such as `gpu:a100:4(S:0-1),mps:100,gpu`."""
    items = (_GRES.fullmatch(item) for item in re.sub(r"\([^()]*\)|:no_consume", "", text).split(","))
    return [
        (_GRES_NAMES.get(item["name"], item["name"]), item["model"] or "", count(item["count"] or "1"))
        for item in items
        if item
    ]


@lru_cache(2**10)
def gres(text: str) -> Gres:
    items = gres_items(text)
    # A list that was cut short, or that has GPUs in a spelling that is not known, may mean any number.
    if text == NOT_GIVEN or text.endswith("+"):
        return Gres()
    if any(name != "gpu" and "gpu" in model.split(":") for name, model, _ in items):
        return Gres(has_other_gpus=True)
    gpus = [(model, amount) for name, model, amount in items if name == "gpu"]
    return Gres(
        _sum(amount for _, amount in gpus),
        ",".join(sorted({model for model, amount in gpus if model and amount})) or None,
        any(name in GPU_PARTS and amount for name, _, amount in items),
        any(_is_other_gpu(name) and amount for name, _, amount in items),
        text.replace(" ", "") if items else None,
    )


def licenses(text: str) -> str | None:
    """Turns `vcs:2,lint` into `lint=1,vcs=2`. Of alternatives, it is not known which one was granted."""
    if "|" in text:
        return None
    items = (item.replace("=", ":").partition(":") for item in re.split("[,;]", text) if item)
    return ",".join(sorted(f"{name}={amount or 1}" for name, _, amount in items)) or None


def with_untracked_licenses(both: str) -> str | None:
    """Joins the two lists of `tracked listed`. A TRES list has only the licences that Slurm tracks."""
    tracked, listed = ([item for item in text.split(",") if item] for text in both.partition(" ")[::2])

    def name(item: str) -> str:
        return re.split("[@=]", item.lower())[0]

    known = set(map(name, tracked))
    return ",".join(sorted(tracked + [item for item in listed if name(item) not in known])) or None
