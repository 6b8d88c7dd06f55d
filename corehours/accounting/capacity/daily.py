"""Builds one month of resource_daily: who held the GPUs, the licences and the site's own resources."""

import numpy as np
import pyarrow as pa

from corehours.core.columns import epochs, floats, grouped
from corehours.core.months import days_of
from corehours.core.peaks import Concurrency
from corehours.core.spreading import day_edges, spread
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.spans import Spans

_KEYS = ["resource", "name", "account", "user_name", "queue"]
_COLUMNS = [*_KEYS, "start_time", "end_time", "held_seconds", "amount"]
# Peaks cannot be added up, so each is worked out for its own group.
_PEAKS = {
    "peak_used": _KEYS,
    "account_peak_used": ["resource", "name", "account"],
    "user_peak_used": ["resource", "name", "user_name"],
}


def daily_resources(held: list[Part], month: str, zone: str) -> Outputs:
    holds, edges = Spans("job_resources", held, "end_time"), day_edges(month, zone)
    dates = pa.array(days_of(month))
    return {
        "resource_daily": (
            _days(holds.read(_COLUMNS, window), window, dates[np.searchsorted(edges, window[0]) :])
            for window in holds.windows(edges)
        )
    }


def _days(rows: pa.Table, edges: np.ndarray, dates: pa.Array) -> pa.Table:
    amounts = floats(rows["amount"])
    start, end = epochs(rows["start_time"]), epochs(rows["end_time"])
    examples, groups = grouped(rows.select(_KEYS))
    hours = {"used_hours": amounts * floats(rows["held_seconds"]) / 3600}
    sums = spread(pa.table({"group": groups}), start, end, hours, edges)
    group, day = sums["group"].to_numpy(), sums["period"].to_numpy()
    kinds = rows.select(_KEYS).take(examples)
    table = kinds.take(group).append_column("used_hours", sums["used_hours"])
    for name, keys in _PEAKS.items():
        distinct, of_example = grouped(kinds.select(keys))
        cells, places = np.unique(of_example[group] * len(edges) + day, return_inverse=True)
        concurrency = Concurrency(of_example[groups], len(distinct), start, end, edges)
        peaks = concurrency.peaks_in(amounts, *np.divmod(cells, len(edges)))
        table = table.append_column(name, pa.array(peaks[places], pa.float64()))
    table = table.append_column("date", dates.take(day))
    return table.sort_by([(name, "ascending") for name in ("date", *_KEYS)])
