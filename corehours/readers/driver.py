"""Feeds a file to its reader in chunks, and notes where to go on if the file grows."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from corehours.core.errors import limit_error
from corehours.core.settings.reading import Limits, ReadingSettings
from corehours.core.streams import first_bytes, stream_of
from corehours.readers.base import Batch, Chunk, DocumentReader, LineReader, Reader, Rejection, Source
from corehours.readers.commands import Commands
from corehours.readers.holes import Hole, shortened, text_and_holes
from corehours.readers.labelled import LabelledFile
from corehours.readers.registry import commands_of, readers, without_grep_prefix
from corehours.readers.snapshots import labelled_commands, time_taken
from corehours.readers.tables.parquet import parquet_as_csv
from corehours.readers.tables.workbook import workbook_as_csv
from corehours.readers.text import file_opener, normalise, transcoded
from corehours.schemas import contract

CHUNK_BYTES = 16 * 2**20
TEXT_CHARACTERS = 4000
UNFINISHED_LINE = "unfinished last line"
UNFINISHED_WARNING = (
    "the last line has no line end, so it was not read yet. If the file is complete, add a line end. If it "
    "is still being written, no action is needed"
)


class Checkpoint(NamedTuple):
    offset: int = 0
    line: int = 1
    state: str = "{}"


START = Checkpoint()
Batches = Iterator[tuple[Batch, Checkpoint | None]]


def text_opener(blocks_from: Callable[[int], Iterable[bytes]], limits: Limits) -> Callable[[int], BinaryIO]:
    """Makes `Source.open_at` from a function that gives a file's decompressed bytes from an offset."""
    from_zip = partial(workbook_as_csv, limits=limits, contract=contract("job_csv"))
    return lambda offset: stream_of(transcoded(blocks_from, offset, from_zip, parquet_as_csv))


def bytes_opener(blocks_from: Callable[[int], Iterable[bytes]]) -> Callable[[], BinaryIO]:
    """Makes `Source.open_bytes` likewise."""
    return lambda: stream_of(blocks_from(0))


def file_source(
    path: Path, timezone: str = "UTC", settings: ReadingSettings | None = None, limits: Limits | None = None
) -> Source:
    bounds = limits or Limits()
    blocks_from = file_opener(path, bounds)
    open_at, open_bytes = text_opener(blocks_from, bounds), bytes_opener(blocks_from)
    taken = time_taken(str(path), path.stat().st_mtime if path.exists() else 0)
    return Source(
        str(path), open_at, timezone, settings or ReadingSettings(), bounds, taken, open_bytes=open_bytes
    )


def read_batches(
    reader_type: type[Reader], source: Source, start: Checkpoint = START, chunk_bytes: int = CHUNK_BYTES
) -> Batches:
    """Yields each batch with the checkpoint after it. A batch without one is replaced if the file grows."""
    commands = commands_of(reader_type.scheduler)
    if commands and (reader_type is commands or labelled_commands(source.head)):
        batches = _labelled_batches(commands, reader_type, source, start, chunk_bytes)
    elif issubclass(reader_type, DocumentReader):
        batches = ((batch, None) for batch in reader_type(source).read())
    else:
        assert issubclass(reader_type, LineReader)
        batches = _line_batches(reader_type(without_grep_prefix(reader_type, source)), start, chunk_bytes)
    for batch, checkpoint in batches:
        accounted = batch.kept + batch.skipped.total() + len(batch.rejected)
        if accounted != batch.records:
            raise RuntimeError(f"{reader_type.format} accounted for {accounted} of {batch.records} records")
        yield batch, checkpoint


def _labelled_batches(
    commands: type[Commands], own: type[Reader], source: Source, start: Checkpoint, chunk_bytes: int
) -> Batches:
    """Gives each output to its own reader. One pass finds the outputs, and a second reads them."""
    saved = json.loads(start.state)
    if "by_command" not in saved:
        # Up to here the file had no label.
        states = {own.format: saved} if start.offset else {}
        saved = {"format": own.format if start.offset else None, "states": states, "by_command": {}}
    file, states, is_settled = LabelledFile(commands, own, saved["by_command"]), saved["states"], True

    def checkpoint(offset: int, line: int, unfinished: str | None) -> Checkpoint | None:
        return Checkpoint(offset, line, json.dumps(saved | {"format": unfinished})) if is_settled else None

    with source.open_at(start.offset) as ahead, source.open_at(start.offset) as stream:
        for section in file.sections(ahead, start.offset, start.line, readers().get(saved["format"])):
            blocks = first_bytes(stream, section.size)
            reader = section.reader(section.source(source, blocks)) if section.reader else None
            is_settled &= section.is_certain
            if isinstance(reader, LineReader):
                reader.state = states.setdefault(reader.format, reader.state)
                for batch, place in _line_batches(reader, Checkpoint(0, section.line), chunk_bytes):
                    states[reader.format] = reader.state
                    if place:
                        yield batch, checkpoint(section.offset + place.offset, place.line, reader.format)
            elif isinstance(reader, DocumentReader):
                # It is read from its start each time, so no checkpoint may lie behind it.
                is_settled, batch = False, Batch()
                yield from ((part, None) for part in reader.read())
            else:
                batch = file.unread(section)
            # What the reader has left must be passed over.
            deque(blocks, maxlen=0)
            yield (
                batch,
                checkpoint(section.offset + section.size, section.next_line, None)
                if section.next_line
                else None,
            )


def _line_batches(reader: LineReader, start: Checkpoint, chunk_bytes: int) -> Batches:
    offset, line = start.offset, start.line
    if offset:
        reader.state = json.loads(start.state)
    longest = reader.source.limits.max_line_bytes
    pending = b""
    # By line, how many NULs of the file are no longer in `pending`.
    dropped: Counter[int] = Counter()
    with reader.source.open_at(offset) as stream:
        while block := stream.read(chunk_bytes):
            pending = shortened(pending + block, line, dropped)
            _check_line_lengths(pending, longest, line)
            end = pending.rfind(b"\n") + 1
            data, holes = text_and_holes(pending[:end], line)
            data = reader.source.without_prefix(data)
            if cut := (reader.boundary(data) if data else 0):
                next_line = line + data.count(b"\n", 0, cut)
                batch = reader.parse(Chunk(data[:cut], line, holes=[hole.line for hole in holes]))
                _report(batch, [hole for hole in holes if hole.line < next_line])
                # Normalising changes lengths, so the place in the file is found by counting lines back.
                for _ in range(data.count(b"\n", cut)):
                    end = pending.rfind(b"\n", 0, end - 1) + 1
                offset += end + sum(dropped.pop(number) for number in list(dropped) if number < next_line)
                line, pending = next_line, pending[end:]
                yield batch, Checkpoint(offset, line, json.dumps(reader.state))
            if len(pending) > 4 * longest:
                raise limit_error(f"a record goes on for more than {longest:,} bytes", "max_line_bytes", line)
    data, holes = text_and_holes(pending, line)
    yield _last_batch(reader, reader.source.without_prefix(data), holes, line), None


def _last_batch(reader: LineReader, data: bytes, holes: list[Hole], line: int) -> Batch:
    end = data.rfind(b"\n") + 1
    rest = data[end:].rstrip(b"\r\x1a")
    chunk = Chunk(data[:end], line, is_last=True, holes=[hole.line for hole in holes])
    if rest and reader.is_whole(rest):
        batch = reader.parse(chunk._replace(data=chunk.data + rest + b"\n", is_cut=True))
    else:
        batch = reader.parse(chunk)
        if rest.strip():
            batch.records += 1
            batch.skip(UNFINISHED_LINE)
            batch.warn(UNFINISHED_WARNING, line + data.count(b"\n"))
    _report(batch, holes)
    return batch


def _report(batch: Batch, holes: list[Hole]) -> None:
    for line, lost in holes:
        if lost:
            batch.add_rejected(line, "the line is cut short by a block of NUL bytes", lost)
        # A log that was rotated with `copytruncate` begins with a hole, and has lost nothing.
        if lost or line > 1:
            batch.warn(
                "the file has a block of NUL bytes, as after a crash, and the records that were there "
                "are lost. If you have an undamaged copy, add it to the cluster's files",
                line,
            )


def _check_line_lengths(data: bytes, longest: int, first_line: int) -> None:
    position = 0
    while len(data) - position > longest:
        found = data.rfind(b"\n", position, position + longest + 1)
        if found < 0:
            line = first_line + data.count(b"\n", 0, position)
            raise limit_error(f"the line is longer than {longest:,} bytes", "max_line_bytes", line)
        position = found + 1


def joined(batches: Iterable[Batch]) -> Batch:
    whole = Batch()
    for batch in batches:
        whole.records += batch.records
        whole.kept += batch.kept
        whole.skipped += batch.skipped
        whole.rejected += batch.rejected
        whole.times += batch.times
        for name, table in batch.tables.items():
            whole.keep(name, table, records=0)
        for message, (count, line) in batch.warnings.items():
            whole.warn(message, line, count)
    return whole


def with_texts(source: Source, rejected: list[Rejection], start: Checkpoint = START) -> Iterator[Rejection]:
    """Sorts the rejections, and gives those without a text the beginning of their line, in one pass."""
    wanted = {line for line, _, text in rejected if text is None}
    texts: dict[int, str] = {}
    if wanted:
        last, line = max(wanted), start.line
        with source.open_at(start.offset) as stream:
            while line <= last and (data := stream.readline(4 * TEXT_CHARACTERS)):
                if line in wanted and not texts.get(line):
                    texts[line] = normalise(data).decode().rstrip("\n")[:TEXT_CHARACTERS]
                if data.endswith(b"\n"):
                    line += 1
    for line, reason, text in sorted(rejected, key=lambda rejection: rejection.line):
        yield Rejection(line, reason, texts.get(line) if text is None else text)
