"""Grid Engine's ways of writing times, amounts and resource requests."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from corehours.readers.gpu_names import GPU_LIKE

GIB = 2**30
_AMOUNT = re.compile(r"(\d{1,30}\.?\d{0,30}|\.\d{1,30})([kKmMgGtT]?)")
_CLOCK = re.compile(r"(\d{0,12}):(\d{0,12}):(\d{0,12})")
_MULTIPLIERS = {"": 1} | {
    letter: base**power
    for letters, base in (("kmgt", 1000), ("KMGT", 1024))
    for power, letter in enumerate(letters, 1)
}
# The first of these that a job names is its memory for each slot.
_MEMORY = ("h_vmem", "m_mem_free", "h_rss", "h_data", "mem_free", "virtual_free", "mem_req", "mem", "s_vmem")
_TIME_LIMITS = ("h_rt", "s_rt")
# Open Cluster Scheduler has a list for all tasks, one for the master task and one for each of the others.
_LIST = re.compile(r"(?:^| )(?:-scope (\w+) (?:-hard )?)?-l (\S+)")
_GPUS = ("gpu", "gpus", "ngpus")
_LICENCE = re.compile(r"(?:^|[_.-])lic|licen[cs]e", re.IGNORECASE)


class Request(NamedTuple):
    time_limit_seconds: float | None
    memory_gb: float | None
    num_gpus: float | None
    licenses: str | None
    resources: str | None


def ticks_per_second(times: np.ndarray) -> np.ndarray:
    """Products write seconds, milliseconds or microseconds, and an upgrade leaves two of them in one file."""
    return np.where(times >= 1e14, 1e6, np.where(times >= 3e11, 1e3, 1.0))


def in_seconds(epoch: float) -> float:
    return float(epoch / ticks_per_second(np.asarray(epoch)))


def epoch_seconds(times: np.ndarray) -> np.ndarray:
    """Zero stands for no time."""
    return np.where(times == 0, np.nan, times / ticks_per_second(times))


def amount(text: str) -> float | None:
    """Suffixes are decimal in lower case and binary in upper case."""
    match = _AMOUNT.fullmatch(text)
    return float(match[1]) * _MULTIPLIERS[match[2]] if match else None


def seconds(text: str) -> float | None:
    if clock := _CLOCK.fullmatch(text):
        return sum(int(part or 0) * unit for part, unit in zip(clock.groups(), (3600, 60, 1), strict=True))
    return amount(text)


def named_values(text: str) -> dict[str, str]:
    pairs = (item.strip().partition("=") for item in text.split(","))
    return {name: value for name, _, value in pairs if value}


def gpu_count(values: dict[str, str], gpu_resource: str | None) -> float | None:
    asked = next(
        (values[name] for name in ([gpu_resource] if gpu_resource else _GPUS) if name in values), "0"
    )
    return _count(asked)


def _count(asked: str) -> float | None:
    # A resource map may name its devices, as in 2(gpu0 gpu1), and a boolean complex asks for one.
    return {"true": 1.0, "false": 0.0}.get(asked.lower(), amount(asked.partition("(")[0]))


@lru_cache(65536)
def request(hard_requests: str, slots: int, gpu_resource: str | None) -> Request:
    """Reads the lists that follow -l. Memory, and what master and slave tasks ask, is for `slots` slots."""
    lists = {scope or "global": named_values(text) for scope, text in reversed(_LIST.findall(hard_requests))}
    common, master, slave = (lists.get(scope, {}) for scope in ("global", "master", "slave"))
    slaves = max(slots - 1, 0)
    memory = _memory(common | master) + slaves * _memory(common | slave)
    values = {name: value for name, value in common.items() if name not in master and name not in slave}
    for name, value in (slave | master).items():
        own, each = (_count(scoped.get(name, "0")) for scoped in (master, slave))
        is_limit = name in _TIME_LIMITS
        values[name] = value if is_limit or own is None or each is None else f"{own + slaves * each:.15g}"
    limit = next((seconds(values[name]) for name in _TIME_LIMITS if name in values), None)
    counted = {name: value for name, value in values.items() if amount(value)}
    gpus = gpu_count(values, gpu_resource)
    has_other_gpus = gpus == 0 and not gpu_resource and any(re.search(GPU_LIKE, name) for name in counted)
    return Request(
        limit or None,
        memory / GIB or None,
        None if has_other_gpus else gpus,
        ",".join(f"{name}={value}" for name, value in counted.items() if _LICENCE.search(name)) or None,
        ",".join(f"{name}={value}" for name, value in counted.items()) or None,
    )


def _memory(values: dict[str, str]) -> float:
    return next((size for name in _MEMORY if name in values and (size := amount(values[name]))), 0)
