"""Snapshots and their times, which come from a label line, else the path, else the modification time."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from corehours.readers.base import Batch, Chunk, LineReader, Moment, is_plausible

LABEL = re.compile(r"### (\d{9,10})(?:\.\d+)?(?:[ \t]+(.*))?$")
_TIME_IN_PATH = re.compile(r"(?<![0-9A-Za-z])(?:(\d{8}T\d{6})Z|([12]\d{9}))(?![0-9A-Za-z])")


class Snapshot(NamedTuple):
    # The label's time, else `Source.taken`. A reader prefers a time inside the text to the latter.
    taken: Moment
    command: str | None
    first_line: int
    lines: list[tuple[int, str]]


def time_taken(path: str, modified: float) -> Moment:
    for match in reversed(list(_TIME_IN_PATH.finditer(path))):
        if match[2]:
            return Moment(int(match[2]), False)
        try:
            return Moment(datetime.strptime(match[1], "%Y%m%dT%H%M%S").replace(tzinfo=UTC).timestamp(), False)
        except ValueError:
            continue
    return Moment(int(modified), True)


def without_labels(head: str) -> str:
    return "\n".join(line for line in head.split("\n") if not LABEL.match(line)).lstrip("\n")


def labelled_commands(head: str) -> list[str]:
    return [label[2] or "" for line in head.split("\n") if (label := LABEL.match(line))]


class SnapshotReader(LineReader):
    """A command's output: one snapshot, or several that each follow a line `### <epoch> <command>`."""

    is_snapshot = True

    @abstractmethod
    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        """Adds to the batch. A snapshot may have no lines."""

    def boundary(self, data: bytes) -> int:
        start = len(data)
        while (start := data.rfind(b"\n### ", 0, start)) >= 0:
            if LABEL.match(data[start + 1 : data.index(b"\n", start + 1)].decode()):
                return start + 1
        return 0

    def is_whole(self, last_line: bytes) -> bool:
        return True

    def parse(self, chunk: Chunk) -> Batch:
        batch = Batch()
        for snapshot in self._snapshots(chunk):
            self.read_snapshot(snapshot, batch)
            if not snapshot.taken.is_estimate and is_plausible(snapshot.taken.epoch):
                batch.vouch_for(snapshot.taken.epoch)
        return batch

    def _snapshots(self, chunk: Chunk) -> Iterator[Snapshot]:
        current = Snapshot(self.source.taken, None, chunk.first_line, [])
        for number, line in chunk.lines():
            if label := LABEL.match(line):
                if current.command is not None or any(text.strip() for _, text in current.lines):
                    yield current
                current = Snapshot(Moment(int(label[1]), False), label[2] or "", number, [])
            else:
                current.lines.append((number, line))
        is_empty_file = chunk.is_last and chunk.first_line == 1
        if current.command is not None or is_empty_file or any(text.strip() for _, text in current.lines):
            yield current
