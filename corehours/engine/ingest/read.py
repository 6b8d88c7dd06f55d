"""Reads archived documents into validated record files. It may run in another process."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import numbers
from corehours.core.errors import InputError
from corehours.core.executors import made_ahead
from corehours.core.settings.reading import Limits, ReadingSettings
from corehours.core.spreading import months_of
from corehours.engine.validation.quarantine import filing_times, quarantine
from corehours.readers.base import Batch, Moment, Reader, Source
from corehours.readers.driver import (
    CHUNK_BYTES,
    TEXT_CHARACTERS,
    Checkpoint,
    joined,
    read_batches,
    with_texts,
)
from corehours.readers.registry import readers
from corehours.readers.text import text_opener
from corehours.schemas import contract
from corehours.schemas.arrow import conform
from corehours.store.archive import Segment, archived_blocks
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import write_part
from corehours.store.readings import Reading, ReadResult

# Records wait until there are this many, because each validation and each file has a fixed cost.
_FLUSH_ROWS = 300_000
# Enough to keep the reader busy meanwhile.
_CHUNKS_AHEAD = 3


@dataclass(frozen=True)
class Assignment:
    """Read this document on from the checkpoint of `start`."""

    document: int
    start: Reading
    format: str
    segments: list[Segment]
    timezone: str
    taken: Moment
    settings: ReadingSettings
    limits: Limits

    @property
    def size(self) -> int:
        return sum(segment.size for segment in self.segments)

    def source(self, archive: Path) -> Source:
        open_at = text_opener(partial(archived_blocks, archive, self.segments), self.limits)
        return Source(self.start.path, open_at, self.timezone, self.settings, self.limits, self.taken)


def read_documents(archive: Path, records: Path, assignments: list[Assignment]) -> dict[int, Reading]:
    collector = _Collector(archive, records)
    for assignment in assignments:
        collector.read(assignment)
    collector.flush()
    return collector.readings


class _Collector:
    def __init__(self, archive: Path, records: Path) -> None:
        self.archive, self.records = archive, records
        self.readings: dict[int, Reading] = {}
        self.assignments: dict[int, Assignment] = {}
        self.waiting: dict[int, list[tuple[Batch, Checkpoint | None]]] = defaultdict(list)
        self.rows = 0

    def read(self, assignment: Assignment) -> None:
        number = assignment.document
        self.assignments[number] = assignment
        self.readings[number] = replace(assignment.start, size=assignment.size, tail=ReadResult())
        for batch, checkpoint in self._batches(assignment):
            self.waiting[number].append((batch, checkpoint))
            self.rows += len(batch.rejected) + sum(table.num_rows for table in batch.tables.values())
            if self.rows >= _FLUSH_ROWS:
                self.flush()

    def _batches(self, assignment: Assignment) -> Iterator[tuple[Batch, Checkpoint | None]]:
        """Where the reader refuses the file, this ends and drops all that the file gave."""
        try:
            start = Checkpoint(*assignment.start.checkpoint)
            batches = read_batches(readers()[assignment.format], assignment.source(self.archive), start)
            yield from made_ahead(batches, _CHUNKS_AHEAD) if assignment.size > CHUNK_BYTES else batches
            return
        except InputError as error:
            refusal = str(error)
        except (OSError, MemoryError):
            raise
        except Exception as error:
            # A fault in one reader must not cost the night's other files.
            if os.environ.get("COREHOURS_DEBUG"):
                raise
            refusal = f"the {assignment.format} reader failed, which is a fault in corehours: {error!r}"
        old = assignment.start
        self.waiting.pop(assignment.document, None)
        self.readings[assignment.document] = Reading(
            old.cluster, old.path, old.recipe, old.zone, assignment.size, refusal=refusal
        )

    def flush(self) -> None:
        waiting, self.waiting, self.rows = self.waiting, defaultdict(list), 0
        to_validate: list[tuple[type[Reader], Batch]] = []
        for number, batches in waiting.items():
            to_validate += [(readers()[self.assignments[number].format], batch) for batch, _ in batches]
        quarantine(to_validate)
        for number, batches in waiting.items():
            reading = self.readings[number]
            start = Checkpoint(*reading.checkpoint)
            if settled := [(batch, place) for batch, place in batches if place]:
                reading.settled += self._store(number, joined(batch for batch, _ in settled), start)
                reading.checkpoint = start = settled[-1][1]
            reading.tail += self._store(number, joined(batch for batch, place in batches if not place), start)

    def _store(self, number: int, batch: Batch, start: Checkpoint) -> ReadResult:
        reading, tables = self.readings[number], dict(batch.tables)
        if batch.rejected:
            source = self.assignments[number].source(self.archive)
            lines, reasons, texts = zip(*with_texts(source, batch.rejected, start), strict=True)
            columns = {"source_file": reading.path, "source_line": lines}
            columns["reason"] = [reason[:TEXT_CHARACTERS] for reason in reasons]
            columns["text"] = [text and text[:TEXT_CHARACTERS] for text in texts]
            tables["rejected_records"] = conform("rejected_records", columns)
        parts = [part for name, table in tables.items() for part in self._write(number, name, table)]
        counts = batch.records, batch.kept, len(batch.rejected)
        return ReadResult(*counts, dict(batch.skipped), batch.warnings, batch.latest_time, parts)

    def _write(self, number: int, name: str, table: pa.Table) -> Iterator[Part]:
        reading = self.readings[number]
        table = table.append_column("document", pa.repeat(number, table.num_rows))
        for month, rows in _by_month(name, table, reading.zone):
            if part := write_part(self.records, name, Key(reading.cluster, month), [rows]):
                job_numbers = job_number_bounds(rows) if name == "job_records" else {}
                yield replace(part, document=number, bounds=part.bounds | job_numbers)


def _by_month(name: str, table: pa.Table, zone: str) -> Iterator[tuple[str | None, pa.Table]]:
    if not contract(name).month_by:
        yield None, table
        return
    months, places = months_of(filing_times(contract(name), table), zone)
    for place in np.flatnonzero(np.bincount(places)):
        # Logs are nearly in order, so a month is a short stretch with few strangers in it.
        chosen = places == place
        first, end = chosen.argmax(), len(chosen) - chosen[::-1].argmax()
        stretch = table.slice(first, end - first)
        yield months[place], stretch if chosen[first:end].all() else stretch.filter(chosen[first:end])


def job_number_bounds(records: pa.Table) -> dict[str, tuple[float, float]]:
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
