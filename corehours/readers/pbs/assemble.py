"""Joins deletions, suspensions, checkpoints, phases and bare Q and R records to their runs."""

from itertools import groupby
from operator import attrgetter

import pyarrow as pa

from corehours.core.columns import epochs, flags
from corehours.readers.fragments import whole_jobs
from corehours.readers.pbs.history import job_rows
from corehours.readers.pbs.history_record import HistoryRecord
from corehours.schemas.arrow import conform

# This bounds the number of Python objects.
_SLICE_ROWS = 100_000
_TIMES = ("submit_time", "start_time", "finish_time", "event_time")
_FIELDS = [name for name in HistoryRecord.__dataclass_fields__ if name != "index"]


def assemble(records: pa.Table) -> pa.Table:
    return pa.concat_tables(_assembled(piece) for piece in whole_jobs(records, _SLICE_ROWS))


def _assembled(records: pa.Table) -> pa.Table:
    rows = map(HistoryRecord, range(len(records)), *(_values(records, name) for name in _FIELDS))
    runs = [run for _, job in groupby(rows, attrgetter("job_id")) for run in job_rows(list(job))]
    result = records.take(pa.array([run.index for run in runs], pa.int64()))
    changed = conform("job_records", {name: list(map(attrgetter(name), runs)) for name in _FIELDS})
    for name in _FIELDS:
        column = pa.nulls(len(runs), records[name].type) if name.startswith("event") else changed[name]
        result = result.set_column(result.column_names.index(name), name, column.cast(records[name].type))
    return result


def _values(records: pa.Table, name: str) -> list[object]:
    column = pa.array(epochs(records[name]), from_pandas=True) if name in _TIMES else records[name]
    values = column.to_numpy(zero_copy_only=False).astype(object)
    values[flags(column.is_null())] = None
    return values.tolist()
