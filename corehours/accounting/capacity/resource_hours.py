"""Builds one month of resource_hourly and queue_resource_hourly, for every resource in the same way."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.capacity.hardware import CORES, Supplied
from corehours.accounting.capacity.nodes import OUTAGES
from corehours.accounting.capacity.stranded import PLACEMENT_COLUMNS, stranded_hours
from corehours.accounting.capacity.supply import UNKNOWN, Supply, SupplyInputs
from corehours.accounting.capacity.use import HOLD_COLUMNS, RUN_COLUMNS, Use, use_by_resource
from corehours.accounting.resources.mig import mig_slice
from corehours.core.amounts import UNSIZED_GPU_PARTS
from corehours.core.columns import epochs, flags
from corehours.core.spreading import hour_edges, spread
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts, scan_parts
from corehours.store.spans import Spans


def hourly_resources(
    supply: SupplyInputs,
    runs: list[Part],
    held: list[Part],
    shared: list[str],
    month: str,
    span: tuple[float, float],
) -> Outputs:
    """`shared` are the licences whose pool also serves other clusters."""
    edges = np.unique(np.clip(hour_edges(month, supply.zone), *span))
    had = Supply(supply)
    has_gpu_nodes = had.nodes is not None and any(key.resource == "gpu" for key in had.sizes)
    columns = (*RUN_COLUMNS, *(PLACEMENT_COLUMNS if has_gpu_nodes else ("gpu_equivalents",)))
    started, holds = Spans("job_runs", runs, "counted_until"), Spans("job_resources", held, "end_time")
    # Each of these has an array of the month's hours for each key, and is filled window by window.
    hours, peaks, stranded, untold = (_Hours(edges) for _ in range(4))
    windows, with_unknown_gpus = started.windows(edges), []
    for window in windows:
        some = started.read(columns, window)
        used = use_by_resource(some, holds.read(HOLD_COLUMNS, window), window)
        hours.fill(window, {key: use.hours for key, use in used.items()})
        peaks.fill(window, {key: use.peak for key, use in used.items()})
        stranded.fill(window, stranded_hours(had, some, window) if has_gpu_nodes else {})
        if some["gpu_equivalents"].null_count:
            with_unknown_gpus.append(window)
    keys = sorted(
        {CORES, *had.sizes, *hours}, key=lambda key: (key.queue or "", key.resource, key.name or "")
    )
    if models := {key.name for key in keys if key.resource == "gpu"}:
        for window in with_unknown_gpus:
            untold.fill(window, _hours_with_unknown_gpus(started, held, models, window))
    series: dict[str, dict[Supplied, dict[str, np.ndarray]]] = defaultdict(dict)
    for key in keys:
        use = Use(hours[key], peaks[key]) if key in hours else Use(*np.zeros((2, len(edges) - 1)))
        if key.resource == "gpu" and (key.name, key.queue) in untold:
            is_unknown = (untold[key.name, key.queue] > 0) & (use.hours == 0)
            use = Use(np.where(is_unknown, np.nan, use.hours), np.where(is_unknown, np.nan, use.peak))
        rows = _columns(key, had, use, edges, key.resource == "license" and key.name in shared)
        if key.queue is None:
            own = stranded.get(key.name) if key.resource == "gpu" else None
            rows["stranded_hours"] = np.full(len(use.hours), np.nan) if own is None else own
        series["resource_hourly" if key.queue is None else "queue_resource_hourly"][key] = rows
    tables = {name: _table(own) for name, own in series.items()}
    if pools := [_pool(key, had, edges) for key in keys if key.resource == "license" and key.queue is None]:
        tables["license_pools"] = pa.concat_tables(pools)
    return tables


class _Hours(dict[Any, np.ndarray]):
    def __init__(self, edges: np.ndarray) -> None:
        self._edges = edges

    def fill(self, window: np.ndarray, found: dict[Any, np.ndarray]) -> None:
        first = np.searchsorted(self._edges, window[0])
        for key, values in found.items():
            self.setdefault(key, np.zeros(len(self._edges) - 1))[first : first + len(values)] = values


def _hours_with_unknown_gpus(
    runs: Spans, held: list[Part], models: set[str | None], edges: np.ndarray
) -> dict[tuple[str | None, str | None], np.ndarray]:
    """By model and queue: the hours with a run that may have held an unknown amount of that model."""
    unknown = runs.read(("run_id", "queue", "start_time", "counted_until", "gpu_equivalents"), edges)
    unknown = unknown.filter(unknown["gpu_equivalents"].is_null())
    columns, is_unsized = ("run_id", "resource", "name"), pc.field("resource").isin(UNSIZED_GPU_PARTS)
    parts = pa.concat_tables(
        [
            read_parts("job_resources", [], columns),
            *(rows.filter(is_unsized) for rows in scan_parts(held, columns)),
        ]
    )
    names = parts["name"].drop_null().unique().to_pylist()
    is_untold = ~flags(pc.is_in(unknown["run_id"], parts["run_id"].combine_chunks()))
    found = {}
    for model in models:
        # A part that has a name casts doubt only on its own card.
        own = pa.array([name for name in names if model in (None, _card_of(name))], pa.string())
        holders = parts.filter(pc.field("name").is_null() | pc.field("name").isin(own))["run_id"]
        is_doubtful = is_untold | flags(pc.is_in(unknown["run_id"], holders.combine_chunks()))
        for queue, hours in _hours_touched(unknown.filter(is_doubtful), edges).items():
            found[model, queue] = hours
    return found


def _card_of(name: str) -> str | None:
    return piece.card if (piece := mig_slice(name)) else name


def _hours_touched(runs: pa.Table, edges: np.ndarray) -> dict[str | None, np.ndarray]:
    """By queue, and under None for the cluster."""
    if not runs.num_rows:
        return {}
    times = epochs(runs["start_time"]), epochs(runs["counted_until"])
    queues = pa.table({"queue": runs["queue"].fill_null("")})
    touched = spread(queues, *times, {"seconds": times[1] - times[0]}, edges)
    found: dict[str | None, np.ndarray] = {}
    for queue in (None, *touched["queue"].unique().to_pylist()):
        own = touched if queue is None else touched.filter(flags(pc.equal(touched["queue"], queue)))
        found[queue] = np.bincount(own["period"].to_numpy(), minlength=len(edges) - 1) > 0
    return found


def _columns(
    key: Supplied, had: Supply, use: Use, edges: np.ndarray, is_shared: bool
) -> dict[str, np.ndarray]:
    capacity, is_estimate = (UNKNOWN if is_shared else had.size(key)).hours(edges)
    if key.resource == "license":
        lost = np.zeros(len(capacity))
    else:
        lost = np.sum([had.lost_hours(key, state, edges) for state in OUTAGES], axis=0)
    return {
        "hour": edges[:-1] // 3600 * 3600,
        "capacity_hours": capacity,
        "capacity_is_estimate": is_estimate,
        "unavailable_hours": np.where(np.isnan(capacity) & (key != CORES), np.nan, lost),
        "used_hours": use.hours,
        "peak_used": use.peak,
    }


def _table(series: dict[Supplied, dict[str, np.ndarray]]) -> pa.Table:
    """Joins the columns of several resources, without the hours in which one had no capacity or use."""
    keys, first = list(series), next(iter(series.values()))
    columns = {name: np.concatenate([own[name] for own in series.values()]) for name in first}
    places = np.repeat(np.arange(len(keys)), len(first["hour"]))
    is_there = (columns["capacity_hours"] > 0) | (columns["used_hours"] > 0) | (columns["peak_used"] > 0)
    is_there |= np.array([key == CORES for key in keys])[places]
    arrays = {name: pa.array(values[is_there], from_pandas=True) for name, values in columns.items()}
    is_unknown = arrays["capacity_hours"].is_null()
    arrays["capacity_is_estimate"] = pc.if_else(is_unknown, None, arrays["capacity_is_estimate"])
    for name in ("resource", "name") if keys[0].queue is None else Supplied._fields:
        texts = pa.array([getattr(key, name) or None for key in keys], pa.string())
        arrays[name] = texts.take(places[is_there])
    return pa.table(arrays)


def _pool(key: Supplied, had: Supply, edges: np.ndarray) -> pa.Table:
    size = had.size(key)
    times = np.r_[edges[0], size.times[(size.times > edges[0]) & (size.times < edges[-1])]]
    values, is_estimate = size.at(times)
    return pa.table(
        {
            "license": pa.repeat(pa.scalar(key.name, pa.string()), len(times)),
            "valid_from": times,
            "valid_until": np.r_[times[1:], edges[-1]],
            "size": pa.array(values, from_pandas=True),
            "is_estimate": is_estimate,
        }
    )
