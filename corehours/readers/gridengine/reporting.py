"""What the two forms of `reporting` share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, numbers
from corehours.readers.base import Batch, is_plausible
from corehours.readers.gridengine.quantities import epoch_seconds
from corehours.readers.row_checks import warn_where

_UNUSED = (
    "new_job",
    "job_done",
    "sharelog",
    "host",
    "host_consumable",
    "queue",
    "queue_consumable",
    "online_usage",
)
_UNKNOWN = "reporting record of an unknown type"


def skip_others(batch: Batch, kinds: pa.Array, lines: np.ndarray) -> None:
    is_known = flags(pc.is_in(kinds, pa.array(_UNUSED)))
    for entry in kinds.filter(is_known).value_counts().to_pylist():
        batch.skip(f"{entry['values']} record", entry["counts"])
    batch.skip(_UNKNOWN, (~is_known).sum())
    warn_where(batch, f"a {_UNKNOWN} was skipped. Check whether that line is damaged", ~is_known, lines)


def vouch_for_log_times(batch: Batch, column: pa.Array) -> None:
    times = epoch_seconds(numbers(column))
    times = times[is_plausible(times)]
    batch.vouch_for(times.max() if len(times) else None)
