"""Builds job_energy."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.energy.formula import FORMULA_COLUMNS, HELD_COLUMNS, Draw, draw_of
from corehours.accounting.energy.intensity import Intensity
from corehours.accounting.energy.sharing import PLACE_COLUMNS, node_shares
from corehours.core.columns import epochs, flags, floats, single
from corehours.core.settings.energy import Energy
from corehours.engine.step import Outputs
from corehours.readers.meters import JOULES_PER_KWH
from corehours.store.catalogue import Part
from corehours.store.parquet import scan_parts
from corehours.store.spans import Spans

_COPIED = ("run_id", "job_id", "task_id", "account", "user_name", "start_time")
_COLUMNS = list(dict.fromkeys([*_COPIED, *FORMULA_COLUMNS, "counted_until", "metered_kwh", "energy_meter"]))
_HELD = (*HELD_COLUMNS, "start_time")
_SOURCES = pa.array(["meter", "shared_meter", "partial_meter", "formula"])
_METER, _SHARED, _PARTIAL, _FORMULA = range(len(_SOURCES))
_BATCH_ROWS = 250_000


def energy_of_runs(
    runs: Part, neighbours: list[Part], held: list[Part], settings: Energy, intensity: Intensity
) -> Outputs:
    """`neighbours` has every run that may have shared a node with these, if any of them was metered."""
    return {"job_energy": _rows(runs, neighbours, held, settings, intensity)}


def _draw(runs: pa.Table, held: list[Part], settings: Energy) -> Draw:
    # A run's rows of job_resources have its start time.
    starts = epochs(runs["start_time"])
    own = Spans("job_resources", held, "start_time").read(_HELD, np.array([starts.min(), starts.max() + 1]))
    return draw_of(runs, own, settings)


def _shares(runs: pa.Table, neighbours: list[Part], held: list[Part], settings: Energy) -> np.ndarray:
    span = np.array([epochs(runs["start_time"]).min(), epochs(runs["counted_until"]).max() + 1])
    everyone = Spans("job_runs", neighbours, "counted_until").read([*FORMULA_COLUMNS, *PLACE_COLUMNS], span)
    shares = node_shares(everyone, _draw(everyone, held, settings).most)
    return shares[pc.index_in(runs["run_id"], single(everyone["run_id"])).to_numpy()]


def _rows(
    part: Part, neighbours: list[Part], held: list[Part], settings: Energy, intensity: Intensity
) -> Iterator[pa.Table]:
    for runs in scan_parts([part], _COLUMNS, _BATCH_ROWS):
        if runs["start_time"].null_count:
            runs = runs.filter(runs["start_time"].is_valid())
        if not runs.num_rows:
            continue
        shares = np.full(len(runs), np.nan)
        if neighbours:
            shares = _shares(runs, list(dict.fromkeys([part, *neighbours])), held, settings)
        kwh, source = _energy(runs, _draw(runs, held, settings), shares, settings)
        kwh, is_unknown = kwh * settings.pue, np.isnan(kwh)
        carbon = kwh * intensity.mean(epochs(runs["start_time"]), epochs(runs["counted_until"]))
        yield pa.table(
            {
                **{name: runs[name] for name in _COPIED},
                "end_time": runs["counted_until"],
                "energy_kwh": pa.array(kwh, mask=is_unknown),
                "energy_is_estimate": pa.array(source != _METER, mask=is_unknown),
                "energy_source": _SOURCES.take(pa.array(source, mask=is_unknown)),
                "co2e_kg": pa.array(carbon, from_pandas=True),
            }
        )


def _energy(
    runs: pa.Table, draw: Draw, shares: np.ndarray, settings: Energy
) -> tuple[np.ndarray, np.ndarray]:
    """The computers' kWh, and their source."""
    kwh_per_watt = floats(runs["run_seconds"]) / JOULES_PER_KWH
    processors, gpus = draw.processors * kwh_per_watt, draw.gpus * kwh_per_watt
    is_of_nodes, is_of_gpus = (flags(pc.equal(runs["energy_meter"], name)) for name in ("nodes", "gpus"))
    shares = np.where(is_of_nodes, shares, 1)
    metered = np.where(flags(runs["finish_time"].is_valid()), floats(runs["metered_kwh"]), np.nan) * shares
    unseen = np.select(
        [
            is_of_gpus | (is_of_nodes & (settings.meter_covers == "gpus")),
            is_of_nodes & (settings.meter_covers == "processors"),
        ],
        [processors, gpus],
    )
    source = np.select([np.isnan(metered), shares < 1, unseen != 0], [_FORMULA, _SHARED, _PARTIAL], _METER)
    return np.where(source == _FORMULA, processors + gpus, metered + unseen), source
