"""Synthetic workload traces, and damage done to small logs."""

from corehours.accounting.jobs.direct import FileReading, merge_readings
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import recognise
from tests.support.fuzzing import mutated, torn_records
from tests.support.reading import outcome


def swf_line(job, submit, run, cores=1, limit=None, wait=0, status=1, user=1, queue=1):
    limit = run if limit is None else limit
    return (
        f"{job} {submit} {wait} {run} {cores} -1 -1 {cores} {limit} -1 {status} {user} 1 -1 {queue} -1 -1 -1"
    )


def check_mutations(path, rounds=150):
    """Every line that is no comment stays accounted for, however the file is damaged and cut into chunks."""
    original, reader = path.read_bytes(), recognise(file_source(path))
    for number in range(rounds):
        data = mutated(original, number, 1 + number % 8, spare_start=False)
        path.write_bytes(data + b"\n")
        source = file_source(path, "Europe/Moscow")
        batches = [batch for batch, _ in read_batches(reader, source)]
        comments = (b";", b"#") if reader.format == "swf" else ()
        lines = [n for n in map(bytes.strip, data.split(b"\n")) if n and not n.startswith(comments)]
        accounted = sum(b.kept + b.skipped.total() + len(b.rejected) for b in batches)
        assert accounted - torn_records(batches) == len(lines)
        if number % 15 == 0:
            assert outcome(b for b, _ in read_batches(reader, source, chunk_bytes=97)) == outcome(batches)
            merged = merge_readings([FileReading(str(path), reader, batch) for batch in batches])
            assert merged.num_rows <= len(lines)
