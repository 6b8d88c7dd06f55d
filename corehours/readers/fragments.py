"""What the modules that assemble runs from fragments have in common."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags


def whole_jobs(records: pa.Table, rows: int) -> Iterator[pa.Table]:
    """Cuts records that are sorted by job into tables of about this many rows, and splits no job."""
    ids = records["job_id"]
    firsts = np.flatnonzero(np.append(True, flags(pc.not_equal(ids[1:], ids[:-1]))))
    _, chosen = np.unique(firsts // rows, return_index=True)
    for first, end in pairwise([*firsts[chosen].tolist(), len(records)]):
        yield records[first:end]
