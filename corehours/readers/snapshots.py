"""Snapshots and their times, which come from a label line, else the path, else the modification time."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import ClassVar, NamedTuple

from corehours.readers.base import Batch, Chunk, LineReader, Moment, is_plausible
from corehours.readers.commands import report_error

LABEL = re.compile(r"### (\d{9,10})(?:\.\d+)?(?:[ \t]+(.*))?$")
_TIME_IN_PATH = re.compile(r"(?<![0-9A-Za-z])(?:(\d{8}T\d{6})Z|([12]\d{9}))(?![0-9A-Za-z])")
# A header has no digits, but the records of every listing do.
_RECORD = re.compile(r"\d|^No \w+ in the system")
CUT_SHORT = (
    "the snapshot ends in the middle of a line, so what is missing from it does not count as removed. Take "
    "it again or, if it is complete, add a line end"
)
Lines = list[tuple[int, str]]


class Snapshot(NamedTuple):
    # The label's time, else `Source.taken`. A reader prefers a time inside the text to the latter.
    taken: Moment
    command: str | None
    first_line: int
    lines: Lines
    # Records are missing from it, so it does not show that anything is gone.
    is_partial: bool = False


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
    if "### " not in head:
        return head.lstrip("\n")
    return "\n".join(line for line in head.split("\n") if not LABEL.match(line)).lstrip("\n")


def labelled_commands(head: str) -> list[str]:
    return [label[2] or "" for line in head.split("\n") if (label := LABEL.match(line))]


class SnapshotReader(LineReader):
    """A command's output: one snapshot, or several that each follow a line `### <epoch> <command>`."""

    is_snapshot = True
    # The first line of a record. None if each line is a record.
    opening: ClassVar[re.Pattern[str] | None] = None
    # Found in a record that has got past all that is read of it.
    closing: ClassVar[re.Pattern[str] | None] = None
    # A line after which the command prints nothing that is read, such as the last tag of XML.
    last_line: ClassVar[re.Pattern[str] | None] = None
    # If so, an error that comes with records is about something else, and the records are complete.
    prints_all_or_nothing: ClassVar[bool] = False
    # Found in a label whose command lists only some of the records.
    selection: ClassVar[re.Pattern[str] | None] = None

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
        """`parse` judges the line together with its record. Only the beginning of a label waits."""
        return not re.fullmatch(rb"#{1,3}|### \d*", last_line)

    def is_whole_record(self, lines: Lines, start: int) -> bool:
        """Whether the record from `start` can be believed, although the snapshot breaks off in it."""
        return bool(self.closing and self.closing.search("\n".join(text for _, text in lines[start:])))

    def parse(self, chunk: Chunk) -> Batch:
        batch, believed, rejected = Batch(), 0, 0
        for snapshot in self.snapshots(chunk, batch):
            self.read_snapshot(snapshot, batch)
            # An output of which everything is rejected does not show that the scheduler answered.
            has_failed = len(batch.rejected) > rejected and _believed(batch) == believed
            believed, rejected = _believed(batch), len(batch.rejected)
            if not has_failed and not snapshot.taken.is_estimate and is_plausible(snapshot.taken.epoch):
                batch.vouch_for(snapshot.taken.epoch)
        return batch

    def snapshots(self, chunk: Chunk, batch: Batch) -> Iterator[Snapshot]:
        """Yields what can be believed of each snapshot, and reports the rest."""
        last = chunk.first_line + chunk.data.count(b"\n") - 1
        for snapshot in _as_written(chunk, self.source.taken):
            end = snapshot.lines[-1][0] if snapshot.lines else snapshot.first_line
            if holes := [line for line in chunk.holes if snapshot.first_line < line <= end + 1]:
                snapshot = self._up_to_hole(snapshot, holes[0], batch)
            elif chunk.is_cut and end == last and not self._has_last_line(snapshot.lines):
                batch.warn(CUT_SHORT, end)
                snapshot = self._without_cut_record(snapshot, batch)
            if snapshot.command is None and snapshot.first_line in chunk.holes:
                snapshot = snapshot._replace(is_partial=True)
            if self.selection and self.selection.search(snapshot.command or ""):
                snapshot = snapshot._replace(is_partial=True)
            snapshot = self._without_errors(snapshot, batch)
            if not snapshot.is_partial or _has_text(snapshot.lines):
                yield snapshot

    def _without_errors(self, snapshot: Snapshot, batch: Batch) -> Snapshot:
        errors = {
            number: text for number, text in snapshot.lines if self.errors and self.errors.fullmatch(text)
        }
        if not errors:
            return snapshot
        lines = [(number, text) for number, text in snapshot.lines if number not in errors]
        if self.prints_all_or_nothing:
            if any(_RECORD.search(text) for _, text in lines):
                batch.warn(
                    "the command printed an error, but also its normal output, which was read. Check "
                    "the error message on that line",
                    min(errors),
                )
                return snapshot._replace(lines=lines)
            lines = []
        report_error(errors[max(errors)], max(errors), batch)
        return snapshot._replace(lines=lines, is_partial=True)

    def _has_last_line(self, lines: Lines) -> bool:
        return bool(lines and self.last_line and self.last_line.fullmatch(lines[-1][1].rstrip()))

    def _up_to_hole(self, snapshot: Snapshot, hole: int, batch: Batch) -> Snapshot:
        """The hole may have taken a label with it, so what follows may be of any time and command."""
        if later := [number for number, text in snapshot.lines if number >= hole and text.strip()]:
            batch.add_rejected(
                later[0],
                "the lines between a block of NUL bytes and the next ### line cannot be used, because "
                "the time of their snapshot is lost",
            )
        lines = [(number, text) for number, text in snapshot.lines if number < hole]
        return self._without_cut_record(snapshot._replace(lines=lines), batch)

    def _without_cut_record(self, snapshot: Snapshot, batch: Batch) -> Snapshot:
        lines = snapshot.lines
        start = len(lines) - 1
        if self.opening and lines and lines[-1][1]:
            # A record also begins after an empty line, where the cut may have left too little to match.
            while start and lines[start - 1][1] and not self.opening.match(lines[start][1]):
                start -= 1
        if lines and _has_text(lines[start:]) and not self.is_whole_record(lines, start):
            batch.add_rejected(lines[start][0], "the snapshot is cut short in this record")
            lines = lines[:start]
        return snapshot._replace(lines=lines, is_partial=True)


def _believed(batch: Batch) -> int:
    return batch.records - len(batch.rejected) - batch.skipped.total()


def _has_text(lines: Lines) -> bool:
    return any(text.strip() for _, text in lines)


def _as_written(chunk: Chunk, taken: Moment) -> Iterator[Snapshot]:
    current = Snapshot(taken, None, chunk.first_line, [])
    for number, line in chunk.lines():
        if label := LABEL.match(line):
            if current.command is not None or _has_text(current.lines):
                yield current
            current = Snapshot(Moment(int(label[1]), False), label[2] or "", number, [])
        else:
            current.lines.append((number, line))
    is_empty_file = chunk.is_last and chunk.first_line == 1
    if current.command is not None or is_empty_file or _has_text(current.lines):
        yield current
