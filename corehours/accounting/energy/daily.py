"""Builds energy_daily."""

import numpy as np
import pyarrow as pa

from corehours.accounting.energy.intensity import Intensity
from corehours.core.columns import epochs, flags, floats
from corehours.core.months import days_of
from corehours.core.spreading import add_up, day_edges
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.spans import Spans

_COLUMNS = ("account", "start_time", "end_time", "energy_kwh", "energy_is_estimate", "co2e_kg")
_KEYS = ["day", "account"]


def daily_energy(runs: list[Part], intensity: Intensity, month: str, zone: str) -> Outputs:
    edges = day_edges(month, zone)
    batches = Spans("job_energy", runs, "end_time").scan(_COLUMNS, edges)
    days = add_up([_by_day(table, intensity, edges) for table in batches], _KEYS)
    dates = pa.array(days_of(month)).take(days["day"])
    return {"energy_daily": days.drop_columns("day").append_column("date", dates)}


def _by_day(runs: pa.Table, intensity: Intensity, edges: np.ndarray) -> pa.Table:
    """Cuts the runs at midnight, since their carbon is not spread evenly."""
    start, end = epochs(runs["start_time"]), epochs(runs["end_time"])
    first = np.searchsorted(edges, start, "right") - 1
    last = np.maximum(np.searchsorted(edges, end, "left") - 1, first)
    first, last = np.maximum(first, 0), np.minimum(last, len(edges) - 2)
    counts = np.maximum(last - first + 1, 0)
    rows = np.repeat(np.arange(len(runs)), counts)
    day = first[rows] + np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    since, until = np.maximum(start[rows], edges[day]), np.minimum(end[rows], edges[day + 1])
    length = (end - start)[rows]
    kwh = floats(runs["energy_kwh"])[rows] * np.divide(
        until - since, length, np.ones(len(rows)), where=length > 0
    )
    has_carbon = flags(runs["co2e_kg"].is_valid())[rows]
    amounts = {
        "energy_kwh": kwh,
        "estimated_kwh": kwh * flags(runs["energy_is_estimate"])[rows],
        "co2e_kg": np.where(has_carbon, kwh * intensity.mean(since, until), np.nan),
        "kwh_without_carbon": kwh * ~has_carbon,
    }
    pieces = pa.table(
        {"day": day, "account": runs["account"].take(rows)}
        | {name: pa.array(values, from_pandas=True) for name, values in amounts.items()}
    )
    sums = pieces.group_by(_KEYS, use_threads=False).aggregate([(name, "sum") for name in amounts])
    return sums.rename_columns({f"{name}_sum": name for name in amounts})
