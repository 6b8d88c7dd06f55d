"""Seeded damage to real files, and what must hold of any reader however its file is damaged or cut."""

import random

from corehours.accounting.jobs.direct import FileReading, merge_readings
from corehours.engine.validation.quarantine import quarantine
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import recognise
from corehours.readers.torn import TORN
from tests.support.reading import outcome, read_in_chunks, read_on_two_nights

ZONE = "America/New_York"

_JUNK = [
    *(b"", b"", b" ", b"\n", b"\t", b'"', b"'", b";", b"=", b":", b"+", b"*", b"/", b"\\", b"-", b".", b","),
    *(b"{", b"}", b"[", b"]", b"(", b"0", b"-1", b"9" * 25, b"1e308", b"nan", b"\xff", b"\xc2\xb2", b"\x01"),
    *(b"::::", b"<", b"1e999", b"|", b"|" * 40, b"_", b"\x00", b"\r", b"null", b"e9", "٣".encode()),
    *(b"[1-999999999]", b"\nJobID|State\n", b"\n--- --\n"),
]


def mutated(data, seed, edits=None, spare_start=True):
    """The bytes with damage here and there. The start is what a format is recognised by."""
    chance, damaged = random.Random(seed), bytearray(data)
    for _ in range(edits or 5 + len(data) // 400):
        at = chance.randrange(min(400, len(damaged) // 3) * spare_start, len(damaged))
        source = chance.randrange(len(damaged))
        piece = chance.choice(_JUNK) if chance.random() < 0.8 else damaged[source : source + 40]
        damaged[at : at + chance.choice((0, 1, 1, 1, 3, 12, 60))] = piece
    return bytes(damaged)


def with_lines_spoilt(data, chance):
    """Some lost, doubled, cut or damaged, and perhaps the file cut short."""
    lines = data.split(b"\n")
    for _ in range(chance.randint(1, 3)):
        row = chance.randrange(len(lines))
        line, at = lines[row], chance.randint(0, len(lines[row]))
        damaged = line[:at] + chance.choice(_JUNK) + line[at + chance.randint(0, 3) :]
        lines[row : row + 1] = chance.choice([[b""], [line] * 2, [line[:at]], [line[at:]], [damaged]])
    return b"\n".join(lines)[: chance.choice([None, None, None, chance.randrange(len(data))])]


def torn_records(batches):
    """How many records share their line with the next."""
    rejected = [rejection for batch in batches for rejection in batch.rejected]
    jobs = (batch.tables["job_records"] for batch in batches if "job_records" in batch.tables)
    others = [line for table in jobs for line in table["source_line"].to_pylist()]
    others += [line for line, reason, _ in rejected if reason != TORN]
    return sum(reason == TORN for _, reason, _ in rejected) + len(others) - len(set(others))


def check_damage(path, scratch, count_records=None, rounds=25):
    """`count_records` counts a file's records from its bytes, where that can be done without parsing."""
    original, reader = b"".join(file_source(path).open_at(0)), recognise(file_source(path))
    damaged, readings = scratch / "damaged", []
    for seed in range(rounds):
        data = mutated(original, seed, 1 + len(original) // (60, 400, 3000)[seed % 3], spare_start=False)
        damaged.write_bytes(data + b"\n")
        source = file_source(damaged, ZONE)
        batches = [batch for batch, _ in read_batches(reader, source)]
        accounted = sum(batch.kept + batch.skipped.total() + len(batch.rejected) for batch in batches)
        if count_records:
            assert accounted - torn_records(batches) == count_records(data)
        if seed % 10 == 0:
            pieces = read_batches(reader, source, chunk_bytes=len(data) // 5)
            assert outcome(batch for batch, _ in pieces) == outcome(batches)
        readings += [FileReading(str(seed), reader, batch) for batch in batches]
    assert any(found.batch.rejected for found in readings) and any(found.batch.kept for found in readings)
    quarantine([(reader, found.batch) for found in readings])
    for run in merge_readings(readings).select(["start_time", "finish_time", "run_seconds"]).to_pylist():
        if run["start_time"] and run["finish_time"]:
            assert run["start_time"] <= run["finish_time"] and run["run_seconds"] >= 0


def lines_in(data):
    stripped = (line.strip(bytes(range(33))) for line in data.split(b"\n"))
    return sum(bool(line) and not line.startswith(b"#") for line in stripped)


def check_cuts(path, scratch):
    size = path.stat().st_size
    whole = read_in_chunks(path, size + 1, ZONE)
    assert whole[0]
    assert read_in_chunks(path, size // 11, ZONE) == whole
    for cut in (size // 7, size // 2, size - 9):
        assert read_on_two_nights(path, cut, scratch, ZONE) == whole
