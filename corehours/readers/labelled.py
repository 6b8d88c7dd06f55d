"""Finds the reader for each output in a file where every output follows a line `### <epoch> <command>`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO

from corehours.core.streams import blocks_of, stream_of
from corehours.readers.base import Batch, LineReader, Reader, Source
from corehours.readers.commands import NO_OUTPUT, Commands, report_error
from corehours.readers.registry import reader_of_output, readers
from corehours.readers.snapshots import LABEL
from corehours.readers.text import HEAD_BYTES, normalise

_LABEL_START = re.compile(rb"### \d{9,10}(?:\.\d+)?(?:[ \t]|\r*\n|\Z)")
# A label may follow a line end, a hole of NULs or a byte-order mark.
_BEFORE_A_LINE = b"\n\0\xbf"
# Enough of a label to show the name of its command.
_LABEL_BYTES = 256


@dataclass
class Outputs:
    """Bytes of the file that go to one reader: one output, or several in a row."""

    offset: int
    line: int
    size: int = 0
    # Its first bytes that are not NULs.
    head: bytes = b""
    # False if the output before it breaks off inside a line.
    follows_line_end: bool = True
    # None if nothing reads it.
    reader: type[Reader] | None = None
    # False for a short last output, which may yet grow into another format.
    is_certain: bool = True
    # The line of the next label. None at the end of the file.
    next_line: int | None = None

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if len(self.head) < HEAD_BYTES:
            self.head += data.translate(None, b"\0")[: HEAD_BYTES - len(self.head)]

    def source(self, file: Source, blocks: Iterator[bytes]) -> Source:
        return replace(file, open_at=lambda _: stream_of(blocks), first_line=self.line, beginning=self.head)


class LabelledFile:
    """Sorts one file's outputs. `by_command` has the format that each command last printed."""

    def __init__(self, commands: type[Commands], own: type[Reader], by_command: dict[str, str]) -> None:
        self._commands, self._own, self.by_command = commands, own, by_command
        self._named = re.compile(rf"### \S+\s.*\b(?:{commands.names})\b".encode())

    def sections(
        self, stream: BinaryIO, offset: int, line: int, unfinished: type[Reader] | None
    ) -> Iterator[Outputs]:
        """Joins outputs in a row that have one reader. `unfinished` reads what precedes the first label."""
        current = None
        for output in self._outputs(stream, offset, line):
            if unfinished and not current and not _LABEL_START.match(output.head):
                output.reader = unfinished
            else:
                output.reader = self._reader_of(output)
                output.is_certain = bool(output.next_line) or len(output.head) >= HEAD_BYTES
            is_alike = current and output.reader and output.reader is current.reader
            if current and is_alike and output.follows_line_end and output.is_certain:
                current.size, current.next_line = current.size + output.size, output.next_line
                continue
            if current:
                yield current
            current = output
        if current:
            yield current

    def _outputs(self, stream: BinaryIO, offset: int, line: int) -> Iterator[Outputs]:
        """Cuts the stream before each label."""
        current, data, before = Outputs(offset, line), b"", b"\n"
        for block in chain(blocks_of(stream), [b""]):
            data += block
            end, position = max(0, len(data) - _LABEL_BYTES) if block else len(data), 0
            for at in [found.start() for found in _LABEL_START.finditer(data) if found.start() < end]:
                current.add(data[position:at])
                line, position = line + data.count(b"\n", position, at), at
                previous = data[at - 1 : at] if at else before
                if current.size and (
                    previous in _BEFORE_A_LINE or self._is_label(data[at : at + _LABEL_BYTES], current)
                ):
                    yield replace(current, next_line=line)
                    current = Outputs(current.offset + current.size, line, follows_line_end=previous == b"\n")
            current.add(data[position:end])
            line += data.count(b"\n", position, end)
            before, data = data[end - 1 : end] if end else before, data[end:]
        yield current

    def _is_label(self, text: bytes, within: Outputs) -> bool:
        """Within a line, a label must name a command. sacct prints users' text, which could imitate one."""
        return bool(self._named.match(text)) and not re.match(rb"### .*\bsacct\b", within.head)

    def _reader_of(self, output: Outputs) -> type[Reader] | None:
        head, command, lines = _parts(output)
        errors = self._commands.errors
        if errors and lines and all(errors.fullmatch(text) for _, text in lines):
            return None
        if not lines and (command is None or self._commands.never_silent.search(command)):
            return None
        # The same command comes with other times, ids and names.
        key = " ".join(re.sub(r"\d", "", command or "").split()[:3])
        usual = readers().get(self.by_command.get(key, "")) if key else self._own
        if usual is self._commands:
            usual = None
        if reader := reader_of_output(head, self._commands.scheduler, usual):
            self.by_command[key] = reader.format
            return reader
        # An output with a damaged beginning, or with no header, still belongs to the reader of its command.
        has_failed = errors and any(errors.fullmatch(text) for _, text in lines)
        return usual if usual and issubclass(usual, LineReader) and not has_failed else None

    def unread(self, output: Outputs) -> Batch:
        """Says why an output has no reader. It does not vouch for its time."""
        _, command, lines = _parts(output)
        errors, batch = self._commands.errors, Batch()
        if failures := [(number, text) for number, text in lines if errors and errors.fullmatch(text)]:
            report_error(failures[-1][1], failures[-1][0], batch)
        elif any(not text.lstrip().startswith("#") for _, text in lines):
            batch.records += 1
            batch.skip("output that corehours does not read")
            named = " ".join((command or "").split()[:3])
            what = f"the output of `{named}`" if named else "an output"
            batch.warn(
                f"{what} is not in a format that corehours reads, so it was skipped. If you do not need "
                "it, no action is needed",
                output.line,
            )
        elif command and self._commands.never_silent.search(command):
            batch.warn(NO_OUTPUT, output.line)
        return batch


def _parts(output: Outputs) -> tuple[str, str | None, list[tuple[int, str]]]:
    """The output's beginning as text, its label's command, and the other lines that are not blank."""
    head = normalise(output.head).decode()
    lines = [(number, text) for number, text in enumerate(head.split("\n"), output.line) if text.strip()]
    if lines and (label := LABEL.match(lines[0][1])):
        return head, label[2] or "", lines[1:]
    return head, None, lines
