"""Ways to put a file through its reader."""

import json
from collections import Counter

from corehours.accounting.jobs.direct import merge_readings, read_file
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.driver import START, Checkpoint, file_source, read_batches
from corehours.readers.registry import recognise


def read(path, timezone="UTC", **settings):
    return read_file(path, timezone, ReadingSettings(**settings))


def runs(*paths, timezone="UTC", **settings):
    """The rows of job_runs for these files."""
    return merge_readings([read(path, timezone, **settings) for path in paths]).to_pylist()


def outcome(batches):
    """Rows, rejected lines and counts, for comparing two ways of reading."""
    rows, rejected, counts = [], [], Counter()
    for batch in batches:
        for name, table in batch.tables.items():
            rows += [json.dumps([name, row], default=str) for row in table.to_pylist()]
        rejected += [rejection[:2] for rejection in batch.rejected]
        counts += Counter(records=batch.records, kept=batch.kept) + batch.skipped
    return sorted(rows), sorted(rejected), counts


def read_in_chunks(path, chunk_bytes, timezone="UTC"):
    source = file_source(path, timezone)
    return outcome(batch for batch, _ in read_batches(recognise(source), source, chunk_bytes=chunk_bytes))


def read_on_two_nights(path, cut, scratch, timezone="UTC"):
    """The first `cut` bytes, and then the rest from the checkpoint. Equals `read_in_chunks`."""
    whole = file_source(path, timezone)
    reader = recognise(whole)
    early = scratch / "first-night"
    early.write_bytes(path.read_bytes()[:cut])
    settled = [(batch, place) for batch, place in read_batches(reader, file_source(early, timezone)) if place]
    later = read_batches(reader, whole, Checkpoint(*settled[-1][1]) if settled else START)
    return outcome(batch for batch, _ in [*settled, *later])
