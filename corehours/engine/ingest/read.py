"""The third stage: has the readers turn archived documents into batches of records."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from corehours.core.errors import InputError
from corehours.core.executors import prefetch
from corehours.engine.ingest.assignments import SMALL_BYTES, Assignment
from corehours.readers.base import Batch
from corehours.readers.driver import CHUNK_BYTES, Checkpoint, read_batches
from corehours.readers.registry import owner_of, readers

# Records are handed on in lots of this size, because each validation and each file has a fixed cost.
_LOT_ROWS = 300_000
# Enough to keep the reader busy meanwhile.
_CHUNKS_AHEAD = 3


class ReadBatch(NamedTuple):
    assignment: Assignment
    batch: Batch
    # The place after it. None for the end of a file, which is read again when the file grows.
    checkpoint: Checkpoint | None = None
    # Why the reader gave up on the file here.
    refusal: str | None = None


def read_documents(archive: Path, assignments: list[Assignment]) -> Iterator[list[ReadBatch]]:
    lot, rows = [], 0
    for some in _side_by_side(assignments):
        together = _read_together(archive, some)
        for place, assignment in enumerate(some):
            for read in together.pop(place, None) or _read_document(archive, assignment):
                lot.append(read)
                rows += len(read.batch.rejected) + sum(table.num_rows for table in read.batch.tables.values())
                if rows >= _LOT_ROWS:
                    yield lot
                    lot, rows = [], 0
    yield lot


def _side_by_side(assignments: list[Assignment]) -> Iterator[list[Assignment]]:
    """In order, so many that they make up one chunk."""
    some: list[Assignment] = []
    size = 0
    for assignment in assignments:
        some.append(assignment)
        if (size := size + min(assignment.size, SMALL_BYTES)) >= CHUNK_BYTES:
            yield some
            some, size = [], 0
    yield some


def _read_together(archive: Path, assignments: list[Assignment]) -> dict[int, list[ReadBatch]]:
    """The batches of those small documents that their reader can read together, by their place."""
    small = defaultdict(list)
    for place, assignment in enumerate(assignments):
        if assignment.size <= SMALL_BYTES and not assignment.start.checkpoint[0]:
            small[assignment.format].append(place)
    read = {}
    for name, places in small.items():
        if len(places) > 1:
            # Each is then read by itself, so that a fault costs only the file that brings it out.
            with suppress(*() if os.environ.get("COREHOURS_DEBUG") else [Exception]):
                sources = [assignments[place].source(archive) for place in places]
                for number, batches in readers()[name].read_together(sources).items():
                    place = places[number]
                    read[place] = [ReadBatch(assignments[place], *batch) for batch in batches]
    return read


def _read_document(archive: Path, assignment: Assignment) -> Iterator[ReadBatch]:
    try:
        start = Checkpoint(*assignment.start.checkpoint)
        batches = read_batches(readers()[assignment.format], assignment.source(archive), start)
        for batch, checkpoint in (
            prefetch(batches, _CHUNKS_AHEAD) if assignment.size > CHUNK_BYTES else batches
        ):
            yield ReadBatch(assignment, batch, checkpoint)
    except InputError as error:
        yield ReadBatch(assignment, Batch(), refusal=str(error))
    except (OSError, MemoryError):
        raise
    except Exception as error:
        # A fault in one reader must not cost the night's other files.
        if os.environ.get("COREHOURS_DEBUG"):
            raise
        owner = owner_of(readers()[assignment.format])
        cause = (
            f"the {assignment.format} reader failed, which is a fault in {owner}: {error!r}; report it to "
            "the authors"
        )
        yield ReadBatch(assignment, Batch(), refusal=cause)
