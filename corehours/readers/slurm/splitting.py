"""Splits lines into text columns. Regular lines are split all at once, and odd ones one by one."""

import re
from collections.abc import Iterator
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from corehours.core.columns import flags, lines_of, single
from corehours.readers.base import Batch, Chunk
from corehours.readers.slurm.commands import ERRORS
from corehours.readers.slurm.layout import IN_DOUBT, RULE, AmbiguousRecordError, Layout, joined_header
from corehours.readers.slurm.tears import TORN, find_tear
from corehours.readers.slurm.vocabulary import DATABASE_NULL, FREE_TEXT

_BLOCK_BYTES = 2**20
_MOST_LINES_IN_A_RECORD = 400
_MOST_JOINS_TRIED = 8
_LONG_LINE_FIELDS = 20
_BLANK = r"[ \t\x1a,;]*"
_COMMENT = r"#(?:[^!|\n][^|\n]*)?|### \d{9,10}\b.*"
_PROMPT = r"[^|\n]{0,200}[$#%>] ?(?:\S+=\S* )*\S*(?:sacct|sacctmgr|scontrol)(?: .*)?"
_MESSAGE = rf"(?:sacct|sacctmgr|scontrol|sshare): .*|{ERRORS.pattern}"
# Both Python and Arrow read this pattern.
NO_RECORD = "|".join((_BLANK, _COMMENT, RULE, _MESSAGE, _PROMPT))
_NO_RECORD = re.compile(NO_RECORD)
# What follows a line that breaks off when the next dump is appended, or when sacct fails.
_INTERRUPTION = r".(?:### \d{9,10}(?: |$)|sacct: (?:error|fatal): )[^|]*$"
_UNCLEAR_MEASUREMENTS = (
    "a job name or other free text contains the delimiter, so measurements that can be read in more than "
    "one way were left out. Dump the period again with another --delimiter"
)
# Columns by their position, and the lines that their rows come from.
_Cells = tuple[dict[int, pa.Array], np.ndarray]
_Records = Iterator[tuple[int, list[str]]]


class _OddLine(NamedTuple):
    number: int
    text: str
    # Its fields, if it is a whole record.
    fields: list[str] | None
    is_torn: bool


def split_lines(layout: Layout, body: Chunk, header: str | None, batch: Batch) -> pa.Table:
    """The used columns and `line`, for each record. Counts the records and rejects those that do not fit."""
    lines = lines_of(body.data)
    columns, rows = _sliced(layout, lines) if layout.widths else _delimited(layout, body.data, lines)
    if b"\\" in body.data:
        columns = {at: pc.if_else(pc.equal(own, DATABASE_NULL), "", own) for at, own in columns.items()}
    fits = np.ones(len(rows), bool)
    for at, shape in layout.anchors.items():
        fits &= flags(pc.match_substring_regex(columns[at], f"^(?:{shape.pattern})$"))
    is_odd = np.ones(len(lines), bool)
    is_odd[rows[fits]] = False
    is_ignored = pc.binary_length(lines).to_numpy() == 0
    is_odd &= ~is_ignored
    is_ignored[is_odd] = _is_ignored(layout, lines.filter(is_odd), header)
    is_interrupted = np.zeros(len(lines), bool)
    if holds(body.data, "sacct: ") or holds(body.data, "### "):
        is_interrupted = flags(pc.match_substring_regex(lines, _INTERRUPTION))
    others = np.flatnonzero(~is_ignored)
    is_odd |= is_interrupted
    if layout.names[-1] in FREE_TEXT:
        # An odd line may continue the free text that ends the line before it.
        is_odd[others[:-1]] |= is_odd[others[1:]]
    places = np.flatnonzero(is_odd[others])
    odd = others[places]
    details = (odd + body.first_line).tolist(), lines.take(odd).to_pylist(), is_interrupted[odd].tolist()
    odd_lines = {
        place: _odd_line(layout, *line) for place, *line in zip(places.tolist(), *details, strict=True)
    }
    found = list(_odd_records(layout, odd_lines, batch))
    numbers = np.concatenate([rows + body.first_line, np.array([line for line, _ in found], np.int64)])
    kept = np.flatnonzero(np.concatenate([~(is_odd | is_ignored)[rows], np.ones(len(found), bool)]))
    kept = kept[np.argsort(numbers[kept], kind="stable")]
    table = {"line": numbers[kept]}
    for name, at in layout.used.items():
        slow = pa.array([fields[at] for _, fields in found], pa.string())
        table[name] = _picked(columns[at], slow, kept)
    batch.records += len(kept)
    return pa.table(table)


def _is_ignored(layout: Layout, lines: pa.Array, header: str | None) -> np.ndarray:
    """Finds the headers, and the lines that can be neither a record nor a part of one that has fields."""
    if layout.widths:
        has_no_fields = flags(pc.string_is_ascii(lines))
    else:
        has_no_fields = ~flags(pc.match_substring(lines, layout.delimiter))
    return (
        flags(pc.equal(lines, pa.scalar(header, pa.string())))
        | flags(pc.match_substring_regex(lines, f"^{_BLANK}$"))
        | (has_no_fields & flags(pc.match_substring_regex(lines, f"^(?:{NO_RECORD})$")))
    )


def _picked(fast: pa.Array, slow: pa.Array, kept: np.ndarray) -> pa.Array:
    return fast if len(kept) == len(fast) and not len(slow) else pa.concat_arrays([fast, slow]).take(kept)


def _wanted(layout: Layout) -> set[int]:
    return {*layout.used.values(), *layout.anchors}


def _delimited(layout: Layout, data: bytes, lines: pa.Array) -> _Cells:
    # Arrow's CSV reader is the quicker way, but it takes one byte as the delimiter and CR as a line end.
    is_like_csv = len(layout.delimiter.encode()) == 1 and b"\r" not in data
    columns, rows = _read_as_csv(layout, data, lines) if is_like_csv else _split(layout, lines)
    if layout.delimiter in (",", ";", "\t") and b'"' in data:
        is_plain = ~flags(pc.match_substring(lines, '"'))[rows]
        columns, rows = {at: column.filter(is_plain) for at, column in columns.items()}, rows[is_plain]
    return {at: _trimmed(column) for at, column in columns.items()}, rows


def _read_as_csv(layout: Layout, data: bytes, lines: pa.Array) -> _Cells:
    is_plain = np.ones(len(lines), bool)

    def leave_out(row: csv.InvalidRow) -> str:
        is_plain[row.number - 1] = False
        return "skip"

    names = [str(at) for at in range(len(layout.names))]
    types = {str(at): pa.string() for at in _wanted(layout)}
    # A block must hold the longest line, and rows have numbers only without threads.
    block_size = _BLOCK_BYTES + pc.max(pc.binary_length(lines)).as_py()
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
        csv.ParseOptions(
            delimiter=layout.delimiter,
            quote_char=False,
            ignore_empty_lines=False,
            invalid_row_handler=leave_out,
        ),
        csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=list(types)),
    )
    return {int(name): single(table[name]) for name in types}, np.flatnonzero(is_plain)


def _split(layout: Layout, lines: pa.Array) -> _Cells:
    parts = pc.split_pattern(lines, layout.delimiter)
    offsets = parts.offsets.to_numpy()
    rows = np.flatnonzero(np.diff(offsets) == len(layout.names))
    return {at: parts.values.take(offsets[rows] + at) for at in _wanted(layout)}, rows


def holds(data: bytes, word: str) -> bool:
    """As `in`, which takes about three times as long on a chunk."""
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    text = pa.StringArray.from_buffers(1, offsets, pa.py_buffer(data))
    return bool(pc.match_substring_regex(text, re.escape(word))[0].as_py())


def _trimmed(column: pa.Array) -> pa.Array:
    data = column.buffers()[2]
    return pc.ascii_trim(column, " ") if data and b" " in data.to_pybytes() else column


def _sliced(layout: Layout, lines: pa.Array) -> _Cells:
    ends = np.cumsum(np.array(layout.widths) + 1) - 1
    full = int(ends[-1]) + 1
    rows = np.flatnonzero(flags(pc.string_is_ascii(lines)) & (pc.binary_length(lines).to_numpy() <= full))
    plain = lines.take(rows).view(pa.binary())

    def piece(start: int, end: int) -> pa.Array:
        return pc.ascii_trim(pc.binary_slice(plain, int(start), int(end)).view(pa.string()), " ")

    aligned = np.all([pc.binary_length(piece(end, end + 1)).to_numpy() == 0 for end in ends], axis=0)
    plain = plain.filter(aligned)
    return {at: piece(ends[at] - layout.widths[at], ends[at]) for at in _wanted(layout)}, rows[aligned]


def is_no_record(line: str) -> bool:
    return bool(_NO_RECORD.fullmatch(line))


def first_lines(head: str, count: int) -> list[str]:
    """The first lines of a file that are not blank, comments, labels or messages."""
    return list(islice(filterfalse(is_no_record, head.split("\n")), count))


def whole_record(layout: Layout, line: str) -> list[str] | None:
    try:
        return layout.split(line)
    except AmbiguousRecordError:
        return None


def _odd_line(layout: Layout, number: int, text: str, is_interrupted: bool) -> _OddLine:
    fields = whole_record(layout, text)
    if fields is None and is_no_record(text):
        return _OddLine(number, text, None, False)
    if is_interrupted:
        return _OddLine(number, text, None, True)
    if fields is None or _holds_delimiter(layout, fields):
        if not layout.widths and joined_header(text, layout.delimiter):
            return _OddLine(number, text, None, True)
        if tear := find_tear(layout, text, fields is not None):
            return _OddLine(number, text, tear.second, True)
    return _OddLine(number, text, fields, False)


def _holds_delimiter(layout: Layout, fields: list[str]) -> bool:
    """Leaves out the TRES lists, whose shape is too strict for another record to hide in."""
    pairs = zip(layout.names, fields, strict=True)
    return any(layout.delimiter in field and "tres" not in name for name, field in pairs)


def _odd_records(layout: Layout, lines: dict[int, _OddLine], batch: Batch) -> _Records:
    """The keys of `lines` count the lines that are not ignored, so neighbours have consecutive keys."""
    done = -1
    for place, (number, text, fields, is_torn) in lines.items():
        if place <= done:
            continue
        done = place
        if is_torn:
            batch.add_rejected(number, TORN)
        if fields is None and (is_torn or is_no_record(text)):
            continue
        if fields is None:
            fields, done = _joined(layout, lines, place)
        if fields is None and (fields := _with_a_bad_field(layout, text)) is None:
            batch.add_rejected(number, _fault(layout, text))
            continue
        if IN_DOUBT in fields:
            batch.warn(_UNCLEAR_MEASUREMENTS, number)
            fields = ["" if field == IN_DOUBT else field for field in fields]
        if _may_go_on(layout, fields):
            last = done
            while _is_loose(lines.get(last + 1)) and _goes_on(layout, lines[last + 1].text):
                last += 1
            if rest := "".join(_continuation(lines, at) for at in range(done + 1, last + 1)).rstrip():
                fields[-1] += rest
                # With no delimiter in it, it cannot be a record that was damaged.
                if layout.delimiter in rest:
                    message = (
                        "a line was read as the rest of the job name or other text above it. Check "
                        "that it is not a damaged record"
                    )
                    batch.warn(message, lines[done + 1].number)
            done = last
        yield number, fields


def _is_loose(line: _OddLine | None) -> bool:
    return line is not None and line.fields is None and not line.is_torn


def _continuation(lines: dict[int, _OddLine], place: int) -> str:
    """A line's text after the line ends that stand between it and the text before."""
    return "\n" * (lines[place].number - lines[place - 1].number) + lines[place].text


def _joined(layout: Layout, lines: dict[int, _OddLine], first: int) -> tuple[list[str] | None, int]:
    """Joins a record with line ends in its text, and gives its last line. Whole records stay apart."""
    text, tries = lines[first].text, 0
    delimiters = in_first = text.count(layout.delimiter)
    if not delimiters and layout.names[0] not in FREE_TEXT:
        return None, first
    for last in range(first + 1, first + _MOST_LINES_IN_A_RECORD):
        if not _is_loose(lines.get(last)) or tries > _MOST_JOINS_TRIED:
            break
        text += _continuation(lines, last)
        added = lines[last].text.count(layout.delimiter)
        delimiters += added
        if added and delimiters >= len(layout.names) - 1:
            if layout.widths or delimiters >= 2 * len(layout.names):
                tries += 1
            try:
                if fields := layout.split_strictly(text):
                    return (None, first) if find_tear(layout, text, is_readable=True) else (fields, last)
            except AmbiguousRecordError:
                break
            # Two long lines with equally many fields are separate records that do not fit the header.
            if added == in_first >= _LONG_LINE_FIELDS:
                break
    return None, first


def _with_a_bad_field(layout: Layout, text: str) -> list[str] | None:
    fields = [] if layout.widths else layout.tokens(text)
    if len(fields) == len(layout.names) - 1 and not layout.names[-1] and layout.names[-2] in FREE_TEXT:
        fields.append("")
    at = layout.id_position
    if len(fields) != len(layout.names) or not layout.anchors[at].fullmatch(fields[at]):
        return None
    # Many unsuitable fields mean that the columns have shifted.
    pairs = zip(layout.shapes, fields, strict=True)
    return fields if sum(bool(shape and not shape.fullmatch(field)) for shape, field in pairs) <= 2 else None


def _may_go_on(layout: Layout, fields: list[str]) -> bool:
    return layout.names[-1] in FREE_TEXT and not fields[layout.id_position].endswith((".batch", ".extern"))


def _goes_on(layout: Layout, line: str) -> bool:
    """Whether this can be more of a job name, say, and not a damaged record."""
    if is_no_record(line):
        return False
    tokens, at = line.split(None if layout.widths else layout.delimiter), layout.id_position
    if len(tokens) > max(1, at) and layout.anchors[at].fullmatch(tokens[at]):
        return False
    return len(tokens) <= max(2, len(layout.names) // 3)


def _fault(layout: Layout, text: str) -> str:
    if layout.widths:
        return "the line does not fit the fixed-width columns of the header"
    try:
        layout.split(text)
    except AmbiguousRecordError as error:
        return (
            f"a job name or other free text contains the delimiter, so {error} can be read in more than "
            "one way. Dump the period again with another --delimiter"
        )
    fields, wanted, at = layout.tokens(text), len(layout.names), layout.id_position
    if len(fields) != wanted:
        return f"expected {wanted} fields, found {len(fields)}"
    if not layout.anchors[at].fullmatch(fields[at]):
        return f"{fields[at][:40]!r} is not a job id"
    return "several fields have values that do not fit their columns"
