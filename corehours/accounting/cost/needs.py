"""What each run needs of the cloud, and whether it is priced at all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.cost.rules import PricingRules, is_selected
from corehours.core.columns import by_distinct, first_known, flags, floats_of

STATUSES = ("priced", "never_started", "running", "filtered", "unknown_size", "unfit")
PRICED, FILTERED, UNFIT = map(STATUSES.index, ("priced", "filtered", "unfit"))


@dataclass(frozen=True)
class Needs:
    """Each array has an entry for each run. Cores, memory and GPUs are totals over its hosts."""

    status: np.ndarray
    start: np.ndarray
    seconds: np.ndarray
    hosts: np.ndarray
    cores: np.ndarray
    memory: np.ndarray
    gpus: np.ndarray
    may_use_spot: np.ndarray
    time_limit: np.ndarray


def texts(runs: pa.Table, name: str) -> pa.ChunkedArray:
    if name in runs.column_names:
        return runs[name].cast(pa.string())
    return pa.chunked_array([pa.nulls(runs.num_rows, pa.string())])


def by_text(column: pa.ChunkedArray, answer: Callable[[str], int]) -> np.ndarray:
    """Calls `answer` once for each distinct text. Null counts as the empty text."""
    return by_distinct(column.fill_null(""), answer, pa.int64()).to_numpy()


def _matching(column: pa.ChunkedArray, patterns: tuple[str, ...], otherwise: bool) -> np.ndarray:
    if not patterns:
        return np.full(len(column), otherwise)
    return by_text(column, lambda name: int(is_selected(name, patterns))).astype(bool)


def rounded_like_hcs(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds / 60, 4) * 60


def run_seconds(runs: pa.Table) -> np.ndarray:
    given = floats_of(runs, "run_seconds")
    return np.where(np.isnan(given), floats_of(runs, "finish_time") - floats_of(runs, "start_time"), given)


def gpus_of(runs: pa.Table) -> np.ndarray:
    """A slice or a shard needs its fraction of a GPU. A MIG slice of unknown size needs a whole one."""
    return first_known(floats_of(runs, "gpu_equivalents"), floats_of(runs, "num_gpus"))


def needs_of(runs: pa.Table, rules: PricingRules) -> Needs:
    start, finish, seconds = floats_of(runs, "start_time"), floats_of(runs, "finish_time"), run_seconds(runs)
    cores, hosts = floats_of(runs, "num_cores"), np.fmax(floats_of(runs, "num_hosts"), 1)
    asked, gpus = floats_of(runs, "max_mem_gb"), np.fmax(gpus_of(runs), 0)
    memory = np.fmax(np.where(np.isnan(asked), floats_of(runs, "peak_mem_gb"), asked), 0)
    queue, limit = texts(runs, "queue"), floats_of(runs, "time_limit_seconds")
    is_wanted = _matching(queue, rules.queues, True)
    if rules.projects:
        project = pc.coalesce(texts(runs, "project"), texts(runs, "account"))
        is_wanted &= _matching(project, rules.projects, True)
    is_sized = (cores >= 0) & (seconds >= 0)
    if rules.match_gpus != "ignore":
        # Many logs never mention GPUs, and their runs count as having none. A model shows that it had some.
        is_sized &= ~(np.isnan(gpus_of(runs)) & flags(texts(runs, "gpu_model").is_valid()))
    reasons = [np.isnan(start), np.isnan(finish), ~is_wanted, ~is_sized]
    status = np.select(reasons, list(range(1, len(reasons) + 1)), PRICED).astype(np.int8)
    if rules.sizing == "measured":
        cores, memory = _measured(runs, 1 + rules.headroom, seconds, hosts, cores, memory)
    may_use_spot = _matching(queue, rules.spot_queues, False)
    may_use_spot |= (limit > 0) & (limit <= rules.spot_time_limit_minutes * 60)
    may_use_spot |= seconds / 60 < rules.spot_below_run_minutes
    gpus = np.zeros_like(gpus) if rules.match_gpus == "ignore" else gpus
    return Needs(status, start, seconds, hosts, np.fmax(cores, 1), memory, gpus, may_use_spot, limit)


def _measured(
    runs: pa.Table,
    margin: float,
    seconds: np.ndarray,
    hosts: np.ndarray,
    cores: np.ndarray,
    memory: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Sizes cores and memory by what was used. Where a measurement is missing or 0, the request is kept."""
    cpu, peak = floats_of(runs, "cpu_seconds"), floats_of(runs, "peak_mem_gb")
    busy = np.maximum(np.ceil(cpu / np.maximum(seconds, 1) * margin), hosts)
    # The headroom never takes a run past its request, but a run that overran keeps what it used.
    used = np.where(memory > 0, np.maximum(peak, np.minimum(peak * margin, memory)), peak * margin)
    # Schedulers disagree on whether the peak of a multi-host run covers all its hosts.
    sized_memory = np.where((peak > 0) & (hosts == 1), used, memory)
    return np.where(cpu > 0, np.minimum(busy, cores), cores), sized_memory
