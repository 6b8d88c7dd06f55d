"""The text that sacct prints, with any columns, delimited or of fixed width."""

import io
import re
from collections.abc import Iterator
from dataclasses import astuple
from itertools import islice
from typing import NamedTuple

from corehours.core.errors import InputError, limit_error
from corehours.readers.base import Batch, Chunk, LineReader, Source
from corehours.readers.commands import KILLED, NO_OUTPUT, report_error
from corehours.readers.slurm.commands import ERRORS, SlurmCommands
from corehours.readers.slurm.headerless import (
    XDMOD_LAYOUTS,
    changed_layout,
    headerless_layout,
    possible_changes,
)
from corehours.readers.slurm.layout import Layout, header_layout, joined_header
from corehours.readers.slurm.records import add_jobs, missing_columns
from corehours.readers.slurm.splitting import NO_RECORD, holds, is_no_record, split_lines, whole_record
from corehours.readers.slurm.tears import mend_first_column
from corehours.readers.slurm.vocabulary import FREE_TEXT, USED, is_step_id
from corehours.readers.snapshots import LABEL
from corehours.readers.unsupported import only_mentions_header

_LINES_TO_JUDGE_BY = 50
_PREAMBLE = re.compile(rf"(?>(?:\n+|(?:{NO_RECORD})\n)*)".encode())
_ERROR_WORDS = tuple(
    word.encode() for word in ("sacct", " accounting storage", "ssh: ", "Invalid time specification", *KILLED)
)
_ERRORS = re.compile(rf"(?>(?:(?:{ERRORS.pattern})\n)+)".encode())
# A header and other messages may come before the error, but no record or label, which have digits.
_FAILED_OUTPUT = re.compile(rf"(?:sacct: .*\n|[^\d\n]*\n){{0,20}}?(?:{ERRORS.pattern})\n".encode())
_NOTHING = re.compile(rb"\s*+(?:\Z|### \d)")
# If a record is cut within one of these columns, either the cut shows or no figure is lost.
_SAFE_TO_END_WITH = FREE_TEXT | {"exitcode", "nodelist", "submit", "eligible", "start", "end", "maxrss"}
# These show by their value that they are whole.
_FINISHED_VALUES = {
    "state": re.compile("COMPLETED|FAILED|CANCELLED.*|TIMEOUT|RUNNING|PENDING|OUT_OF_MEMORY|NODE_FAIL"),
    **dict.fromkeys(("elapsed", "cputime", "timelimit", "suspended"), re.compile(r"(?:\d+-)?\d+:\d\d:\d\d")),
}


class _Section(NamedTuple):
    """Bytes of one layout, without the header."""

    layout: Layout | None
    start: int
    end: int
    # The text of its header, which may come again among the records.
    header: str | None = None


class SacctText(LineReader):
    format = "slurm_sacct"
    scheduler = "slurm"
    version = 8

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._last_layout: Layout | None = None
        self._header_starts: list[int] = []

    @classmethod
    def recognises(cls, head: str) -> bool:
        data = head.encode()
        text = data[_preamble_size(data) :].decode()
        lines = text.split("\n", 2 * _LINES_TO_JUDGE_BY)[: 2 * _LINES_TO_JUDGE_BY]
        if not (first := _first_layout(lines[:_LINES_TO_JUDGE_BY])):
            return False
        at, layout, has_header = first
        above, below = ([n for n in part if not is_no_record(n)] for part in (lines[:at], lines[at + 1 :]))

        def is_row(line: str) -> bool:
            cells = line.split() if layout.widths else line.split(layout.delimiter)
            return 2 * len(cells) > len(layout.names) and any(
                cell.strip(' "')[:1].isdigit() for cell in cells
            )

        return not (has_header and only_mentions_header(above, below, is_row))

    def boundary(self, data: bytes) -> int:
        """Holds back the last job, since its steps or more of its name may follow."""
        self._search(data)
        for layout, start, end, header in reversed(list(self._sections(data))):
            if end == len(data):
                self._last_layout = layout
            if layout and end > start and missing_columns(layout.names):
                end = data.rfind(b"\n", 0, end - 1) + 1
                return end if end > start else 0
            while layout and (within := data.rfind(layout.delimiter.encode(), start, end)) >= 0:
                end = data.rfind(b"\n", 0, within) + 1
                line = data[end : data.index(b"\n", within)].decode()
                fields = None if line == header else whole_record(layout, line)
                if fields and not is_step_id(fields[layout.id_position]) and end:
                    return end
        return len(data) if len(data) > 2 * self.source.limits.max_line_bytes else 0

    def is_whole(self, last_line: bytes) -> bool:
        line = last_line.decode()
        layout = self._last_layout or self._layout() or headerless_layout(line)
        if layout is None or missing_columns(layout.names) or is_no_record(line):
            return True
        if (fields := whole_record(layout, line)) is None:
            return False
        if layout.widths:
            return len(last_line) >= sum(layout.widths) + len(layout.widths) - 1
        last = layout.names[-1]
        if last in _FINISHED_VALUES and _FINISHED_VALUES[last].fullmatch(fields[-1]):
            return True
        return last not in USED or last in _SAFE_TO_END_WITH or is_step_id(fields[layout.id_position])

    def parse(self, chunk: Chunk) -> Batch:
        batch, line, counted = Batch(), chunk.first_line, 0
        # Any other chunk is the beginning of what `boundary` has just searched.
        if chunk.is_last:
            self._search(chunk.data)
        for section in self._sections(chunk.data):
            line, counted = line + chunk.data.count(b"\n", counted, section.start), section.start
            self._read(section, Chunk(chunk.data[section.start : section.end], line), batch)
        _report_errors(chunk, batch)
        _vouch_for_labels(chunk, batch)
        return batch

    def _read(self, section: _Section, body: Chunk, batch: Batch) -> None:
        layout = section.layout
        if layout is None:
            # A line above the first header or record is a title, unless it looks like a damaged record.
            _reject_lines(body, "the line fits no known order of sacct's columns", batch, least_pipes=5)
            return
        if len(layout.names) > self.source.limits.max_fields:
            raise limit_error(f"the header has {len(layout.names):,} fields", "max_fields", body.first_line)
        is_first = "layout" not in self.state
        self.state["layout"] = astuple(layout)
        if missing := missing_columns(layout.names):
            cause = (
                f"this sacct output lacks columns that corehours needs: add {', '.join(missing)} to --format"
            )
            if is_first:
                line = body.first_line - 1 if section.header else body.first_line
                raise InputError(cause, max(1, line))
            _reject_lines(body, cause, batch, header=section.header)
        elif body.data:
            if is_first and not section.header and layout in XDMOD_LAYOUTS:
                self._warn_unless_utc(body.first_line, batch)
            table = split_lines(layout, body, section.header, batch)
            cluster = self.source.settings.slurm_cluster
            table = mend_first_column(table, layout.names[0], cluster, self.state, batch)
            add_jobs(table, self.source, self.state, batch)

    def _warn_unless_utc(self, line: int, batch: Batch) -> None:
        if (zone := self.source.timezone) not in ("UTC", "Etc/UTC"):
            advice = 'If this one is, list it in corehours.toml as {path = "...", timezone = "UTC"}'
            batch.warn(
                f"the times were read as {zone}, but Open XDMoD's dumps are usually in UTC. {advice}", line
            )

    def _layout(self) -> Layout | None:
        if "layout" not in self.state:
            return None
        names, delimiter, widths = self.state["layout"]
        return Layout(tuple(names), delimiter, tuple(widths))

    def _opening(self, data: bytes) -> list[_Section]:
        """The first section with a layout, whose end is still open. In a new file, a title may precede it."""
        if (layout := self._layout()) is None:
            top = _preamble_size(data)
            (stream := io.BytesIO(data)).seek(top)
            lines = [line[:-1].decode() for line in islice(stream, _LINES_TO_JUDGE_BY)]
            if first := _first_layout(lines):
                above, layout, has_header = first
                start = top + _size(lines[: above + 1 if has_header else above])
                title = _Section(None, top, top + _size(lines[:above]))
                return [title, _Section(layout, start, 0, lines[above] if has_header else None)]
        return [_Section(layout, 0, 0)]

    def _search(self, data: bytes) -> None:
        """Notes the lines at which the layout may change."""
        changes = possible_changes(self._opening(data)[-1].layout, data)
        self._header_starts = sorted({*_lines_with(data.lower(), b"jobid"), *changes})

    def _sections(self, data: bytes) -> Iterator[_Section]:
        *title, current = self._opening(data)
        yield from title
        for start in (start for start in self._header_starts if start < len(data)):
            end = data.index(b"\n", start) + 1
            line, in_force = data[start : end - 1].decode(), current.layout
            # A section costs far more than a line, so a header that merely comes again opens none.
            if start < current.start or (line == current.header and in_force and not in_force.widths):
                continue
            if not current.header and (changed := changed_layout(in_force, line)):
                yield current._replace(end=start)
                current = _Section(changed, start, 0)
                continue
            if "jobid" not in line.lower():
                continue
            joined = joined_header(line, in_force.delimiter) if in_force else None
            found = header_layout(line, data[end : data.find(b"\n", end) + 1].decode().rstrip("\n"))
            if joined and joined == in_force != found:
                continue
            if found and (found, line) != (in_force, current.header):
                yield current._replace(end=start)
                current = _Section(found, end, 0, line)
            elif joined and not found:
                # The torn line stays in the section above, which rejects it.
                yield current._replace(end=end)
                current = _Section(joined, end, 0)
        yield current._replace(end=len(data))


def _preamble_size(data: bytes) -> int:
    """The bytes of the blank lines, comments and messages at the top."""
    preamble = _PREAMBLE.match(data)
    return preamble.end() if preamble else 0


def _size(lines: list[str]) -> int:
    return sum(len(line.encode()) + 1 for line in lines)


def _first_layout(lines: list[str]) -> tuple[int, Layout, bool] | None:
    """The first line that shows a layout, and whether it is a header."""
    for at, line in enumerate(lines):
        if layout := header_layout(line, "".join(lines[at + 1 : at + 2])):
            return at, layout, True
        if layout := headerless_layout(line):
            return at, layout, False
    return None


def _report_errors(chunk: Chunk, batch: Batch) -> None:
    """Reports the first line of each group of errors."""
    line, counted, end = chunk.first_line, 0, 0
    for start in sorted({start for word in _ERROR_WORDS for start in _lines_with(chunk.data, word)}):
        if start >= end and (errors := _ERRORS.match(chunk.data, start)):
            line, counted, end = line + chunk.data.count(b"\n", counted, start), start, errors.end()
            report_error(chunk.data[start : chunk.data.index(b"\n", start)].decode(), line, batch)


def _vouch_for_labels(chunk: Chunk, batch: Batch) -> None:
    """A label vouches for its time unless the command failed."""
    data, line, counted = chunk.data, chunk.first_line, 0
    for start in _lines_with(data, b"### "):
        end = data.index(b"\n", start) + 1
        if not (label := LABEL.match(data[start : end - 1].decode())) or _FAILED_OUTPUT.match(data, end):
            continue
        # Unless it is told not to, sacct prints a header even if there are no jobs.
        if _NOTHING.match(data, end) and SlurmCommands.never_silent.search(label[2] or ""):
            line, counted = line + data.count(b"\n", counted, start), start
            batch.warn(NO_OUTPUT, line)
        else:
            batch.vouch_for(int(label[1]))


def _lines_with(data: bytes, word: bytes) -> Iterator[int]:
    position = 0 if holds(data, word.decode()) else len(data)
    while (position := data.find(word, position)) >= 0:
        yield data.rfind(b"\n", 0, position) + 1
        position = data.index(b"\n", position)


def _reject_lines(
    body: Chunk, reason: str, batch: Batch, least_pipes: int = 0, header: str | None = None
) -> None:
    for number, line in body.lines():
        if line and line != header and line.count("|") >= least_pipes and not is_no_record(line):
            batch.add_rejected(number, reason)
