"""Lets the job records of small documents share one file for each cluster and month.

Each document still has parts of its own, which are ranges of those files' rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from corehours.core.columns import epochs, flags, numbers
from corehours.core.files import flushing_together
from corehours.core.spreading import months_of
from corehours.engine.validation.quarantine import filing_times
from corehours.schemas import contract
from corehours.schemas.arrow import TIMESTAMP
from corehours.store.catalogue import Key, Part
from corehours.store.integrity import is_intact
from corehours.store.parquet import read_parts, stored_schema, write_part
from corehours.store.readings import Reading, ReadResult

JOBS = "job_records"


def write_shared(records: Path, cluster: str, zone: str, tables: dict[int, pa.Table]) -> Iterator[Part]:
    """`tables` has each document's job records."""
    documents = np.repeat(list(tables), [table.num_rows for table in tables.values()])
    rows = pa.concat_tables(tables.values()).combine_chunks().append_column("document", pa.array(documents))
    months, places = months_of(filing_times(contract(JOBS), rows), zone)
    for place in np.unique(places):
        yield from _write_month(
            records, Key(cluster, months[place]), rows.take(np.flatnonzero(places == place))
        )


def _write_month(records: Path, key: Key, rows: pa.Table) -> Iterator[Part]:
    whole = write_part(records, JOBS, key, [rows])
    assert whole
    documents = rows["document"].to_numpy()
    firsts = np.flatnonzero(np.diff(documents, prepend=-1))
    bounded = {field.name: epochs(rows[field.name]) for field in rows.schema if field.type == TIMESTAMP}
    ends = {
        name: (np.fmin.reduceat(values, firsts).tolist(), np.fmax.reduceat(values, firsts).tolist())
        for name, values in (bounded | job_numbers(rows)).items()
    }
    for n, (first, count) in enumerate(zip(firsts, np.diff(firsts, append=len(rows)), strict=True)):
        bounds = {name: (low[n], high[n]) for name, (low, high) in ends.items() if low[n] <= high[n]}
        place = {"rows": int(count), "first_row": int(first), "file_rows": whole.rows}
        yield replace(whole, document=int(documents[first]), bounds=bounds, **place)  # type: ignore[arg-type]


def job_numbers(records: pa.Table) -> dict[str, np.ndarray]:
    """Their bounds are stored with a part, to tell without opening it whether it may hold part of a job."""
    jobs = np.nan_to_num(numbers(records["job_id"]))
    return {"job_number": jobs, "fragment_number": np.where(flags(records["event"].is_valid()), jobs, np.nan)}


@flushing_together()
def drop_unused_rows(records: Path, readings: dict[int, Reading]) -> dict[int, Reading]:
    """The readings with new files in place of those that hold rows which no longer count.

    Such rows would never be read. But they may be of a document that was purged, or of someone erased.
    """
    by_file: dict[Path, list[Part]] = defaultdict(list)
    for part in (part for reading in readings.values() for part in reading.parts if part.file_rows):
        by_file[part.path].append(part)
    moved: dict[Part, Part] = {}
    for path, parts in by_file.items():
        # A damaged file is found by the merge of its month, and its documents are then read again.
        if sum(part.rows for part in parts) < parts[0].file_rows and is_intact(path):
            rows = read_parts(JOBS, parts, stored_schema(parts[0]).names)
            key = Key(parts[0].cluster, parts[0].month)
            moved.update(zip(parts, _write_month(records, key, rows), strict=True))

    def with_moved(result: ReadResult) -> ReadResult:
        return replace(result, parts=[moved.get(part, part) for part in result.parts])

    touched = {part.document or 0: readings[part.document or 0] for part in moved}
    return readings | {
        number: replace(old, settled=with_moved(old.settled), tail=with_moved(old.tail))
        for number, old in touched.items()
    }
