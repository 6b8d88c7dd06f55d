"""The last stage: writes validated records to files, by month, and adds them to their document's reading."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corehours.core.columns import filtered
from corehours.core.spreading import months_of
from corehours.core.stray_times import sample_times
from corehours.engine.ingest.assignments import Assignment
from corehours.engine.ingest.read import ReadBatch
from corehours.engine.ingest.shared_files import JOBS, job_numbers, write_shared
from corehours.engine.validation.quarantine import filing_times
from corehours.readers.base import Batch
from corehours.readers.driver import TEXT_CHARACTERS, Checkpoint, joined, with_texts
from corehours.schemas import contract
from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import SMALL_ROWS, read_parts, write_part
from corehours.store.readings import Reading, ReadResult


class _Piece(NamedTuple):
    """Batches of one document as one, with the places before and after them. A tail has none after."""

    assignment: Assignment
    batch: Batch
    start: Checkpoint
    end: Checkpoint | None


def keep(archive: Path, records: Path, readings: dict[int, Reading], lot: list[ReadBatch]) -> None:
    """Brings the readings up to date with these batches, which are the next ones of their documents."""
    pieces: list[_Piece] = []
    for number, own in groupby(lot, lambda read: read.assignment.document):
        batches = list(own)
        if refusal := batches[-1].refusal:
            readings[number] = replace(readings[number], refusal=refusal)
        else:
            pieces += _pieces(batches, Checkpoint(*readings[number].checkpoint))
    shared = _write_small_documents(records, readings, pieces)
    for place, (assignment, batch, start, end) in enumerate(pieces):
        reading, result = (
            readings[assignment.document],
            _write_batch(archive, records, assignment, batch, start),
        )
        result.parts[:0] = shared.get(place, ())
        if end:
            settled = reading.settled + result
            settled.times = sample_times(settled.times)
            readings[assignment.document] = replace(reading, settled=settled, checkpoint=end)
        else:
            readings[assignment.document] = replace(reading, tail=reading.tail + result)


def _pieces(batches: list[ReadBatch], start: Checkpoint) -> Iterator[_Piece]:
    assignment = batches[0].assignment
    if settled := [read for read in batches if read.checkpoint]:
        yield _Piece(assignment, joined(read.batch for read in settled), start, settled[-1].checkpoint)
        start = settled[-1].checkpoint or start
    yield _Piece(assignment, joined(read.batch for read in batches if not read.checkpoint), start, None)


def _write_small_documents(
    records: Path, readings: dict[int, Reading], pieces: list[_Piece]
) -> dict[int, list[Part]]:
    """Takes their job records out of the pieces, and gives the parts by the piece's place.

    Only a document's first records share a file, so that the files' order stays that of its records.
    """
    firsts: dict[int, int] = {}
    for place, (assignment, batch, _, _) in enumerate(pieces):
        if JOBS in batch.tables and not readings[assignment.document].parts:
            firsts.setdefault(assignment.document, place)
    groups: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, place in firsts.items():
        if pieces[place].batch.tables[JOBS].num_rows <= SMALL_ROWS:
            groups[readings[number].cluster, readings[number].zone].append(number)
    parts = defaultdict(list)
    for (cluster, zone), documents in groups.items():
        if len(documents) > 1:
            tables = {number: pieces[firsts[number]].batch.tables.pop(JOBS) for number in documents}
            for part in write_shared(records, cluster, zone, tables):
                parts[firsts[part.document or 0]].append(part)
    return parts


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
            bounds = _job_number_bounds(rows) if name == JOBS else {}
            yield replace(part, document=assignment.document, bounds=part.bounds | bounds)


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
        yield months[place], rows if chosen[first:end].all() else filtered(rows, chosen[first:end])


def _job_number_bounds(records: pa.Table) -> dict[str, tuple[float, float]]:
    known = {name: values[~np.isnan(values)] for name, values in job_numbers(records).items()}
    return {name: (float(values.min()), float(values.max())) for name, values in known.items() if len(values)}
