"""The last stage: writes validated records to files, by month, and adds them to their document's reading."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corehours.core.columns import numbers
from corehours.core.spreading import months_of
from corehours.core.stray_times import sample_times
from corehours.engine.ingest.assignments import Assignment
from corehours.engine.ingest.read import ReadBatch
from corehours.engine.validation.quarantine import filing_times
from corehours.readers.base import Batch
from corehours.readers.driver import TEXT_CHARACTERS, Checkpoint, joined, with_texts
from corehours.schemas import contract
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import read_parts, write_part
from corehours.store.readings import Reading, ReadResult


def keep(archive: Path, records: Path, reading: Reading, batches: list[ReadBatch]) -> Reading:
    """The reading after these batches, which are the next ones of its document."""
    assignment = batches[0].assignment
    if refusal := batches[-1].refusal:
        return replace(reading, refusal=refusal)

    def written(some: list[ReadBatch], start: Checkpoint) -> ReadResult:
        return _write_batch(archive, records, assignment, joined(read.batch for read in some), start)

    settled, start = reading.settled, Checkpoint(*reading.checkpoint)
    if checkpoints := [read.checkpoint for read in batches if read.checkpoint]:
        settled += written([read for read in batches if read.checkpoint], start)
        settled.times, start = sample_times(settled.times), checkpoints[-1]
    tail = reading.tail + written([read for read in batches if not read.checkpoint], start)
    return replace(reading, settled=settled, checkpoint=start, tail=tail)


def keep_again(records: Path, assignment: Assignment, earlier: Reading) -> Reading:
    """For a document that cannot be read again: its earlier records, with today's columns and months."""
    today = assignment.start

    def filed_again(result: ReadResult) -> ReadResult:
        parts: list[Part] = []
        for part in result.parts:
            stored, names = pq.read_schema(part.path).names, contract(part.table).names
            if (stored, earlier.zone, earlier.cluster) == ([*names, "document"], today.zone, today.cluster):
                parts.append(part)
            else:
                rows = read_parts(part.table, [part], [name for name in names if name in stored])
                parts += _write(records, assignment, part.table, conform(part.table, rows))
        return replace(result, parts=parts)

    settled, tail = filed_again(earlier.settled), filed_again(earlier.tail)
    return replace(earlier, cluster=today.cluster, zone=today.zone, settled=settled, tail=tail)


def _write_batch(
    archive: Path, records: Path, assignment: Assignment, batch: Batch, start: Checkpoint
) -> ReadResult:
    tables = dict(batch.tables)
    if batch.rejected:
        lines, reasons, texts = zip(
            *with_texts(assignment.source(archive), batch.rejected, start), strict=True
        )
        columns = {"source_file": assignment.start.path, "source_line": lines}
        columns["reason"] = [reason[:TEXT_CHARACTERS] for reason in reasons]
        columns["text"] = [text and text[:TEXT_CHARACTERS] for text in texts]
        tables["rejected_records"] = conform("rejected_records", columns)
    parts = [part for name, table in tables.items() for part in _write(records, assignment, name, table)]
    counts = batch.records, batch.kept, len(batch.rejected)
    return ReadResult(
        *counts, dict(batch.skipped), batch.warnings, batch.latest_time, parts, sample_times(batch.times)
    )


def _write(records: Path, assignment: Assignment, name: str, table: pa.Table) -> Iterator[Part]:
    table = table.append_column("document", pa.repeat(assignment.document, table.num_rows))
    for month, rows in _by_month(name, table, assignment.start.zone):
        if part := write_part(records, name, Key(assignment.start.cluster, month), [rows]):
            job_numbers = _job_number_bounds(rows) if name == "job_records" else {}
            yield replace(part, document=assignment.document, bounds=part.bounds | job_numbers)


def _by_month(name: str, table: pa.Table, zone: str) -> Iterator[tuple[str | None, pa.Table]]:
    if not contract(name).month_by:
        yield None, table
        return
    months, places = months_of(filing_times(contract(name), table), zone)
    for place in np.flatnonzero(np.bincount(places)):
        # Logs are nearly in order, so a month is a short range of rows with few others in it.
        chosen = places == place
        first, end = chosen.argmax(), len(chosen) - chosen[::-1].argmax()
        rows = table.slice(first, end - first)
        yield months[place], rows if chosen[first:end].all() else rows.filter(chosen[first:end])


def _job_number_bounds(records: pa.Table) -> dict[str, tuple[float, float]]:
    """Stored with a record file, to tell without opening it whether it may hold part of a job."""
    bounds = {}
    for name, ids in (
        ("job_number", records["job_id"]),
        ("fragment_number", records["job_id"].filter(records["event"].is_valid())),
    ):
        if len(ids):
            ends = pc.min_max(pa.array(numbers(ids), from_pandas=True).fill_null(0))
            bounds[name] = (ends["min"].as_py(), ends["max"].as_py())
    return bounds
