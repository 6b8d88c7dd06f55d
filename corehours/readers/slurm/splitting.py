"""Splits lines into text columns. Regular lines are split all at once, and odd ones one by one."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags
from corehours.readers.base import Batch
from corehours.readers.slurm.layout import AmbiguousRecordError, Layout, is_rule
from corehours.readers.slurm.vocabulary import FREE_TEXT
from corehours.readers.snapshots import LABEL

_MOST_LINES_IN_A_RECORD = 400
_MOST_JOINS_TRIED = 8
_LONG_LINE_FIELDS = 20
# A shell prompt with a Slurm command, or that command's message.
_PROMPT_OR_MESSAGE = re.compile(
    r"(?:[^|]{0,200}[$#%>] ?(?:\S+=\S* )*\S*(?:sacct|sacctmgr|scontrol)(?: |$)|sacct(?:mgr)?: )"
)
_Records = Iterator[tuple[int, list[str]]]


def split_lines(layout: Layout, lines: pa.Array, first_line: int, batch: Batch) -> pa.Table:
    """The used columns and `line`, for each record. Counts the records and rejects those that do not fit."""
    columns, rows = _sliced(layout, lines) if layout.widths else _delimited(layout, lines)
    fits = np.ones(len(rows), bool)
    for at, shape in layout.anchors.items():
        fits &= flags(pc.match_substring_regex(columns[at], f"^(?:{shape.pattern})$"))
    is_odd = np.ones(len(lines), bool)
    is_odd[rows[fits]] = False
    if layout.names[-1] in FREE_TEXT:
        # An odd line may continue the free text that ends the line before it.
        is_odd[:-1] |= is_odd[1:].copy()
    odd = np.flatnonzero(is_odd)
    texts = dict(zip((odd + first_line).tolist(), lines.take(odd).to_pylist(), strict=True))
    found = list(_odd_records(layout, texts, batch))
    numbers = np.concatenate([rows + first_line, np.array([line for line, _ in found], np.int64)])
    kept = np.flatnonzero(np.concatenate([~is_odd[rows], np.ones(len(found), bool)]))
    kept = kept[np.argsort(numbers[kept], kind="stable")]
    table = {"line": numbers[kept]}
    for name, at in layout.used.items():
        slow = pa.array([fields[at] for _, fields in found], pa.string())
        table[name] = _picked(columns[at], slow, kept)
    batch.records += len(kept)
    return pa.table(table)


def _picked(fast: pa.Array, slow: pa.Array, kept: np.ndarray) -> pa.Array:
    return fast if len(kept) == len(fast) and not len(slow) else pa.concat_arrays([fast, slow]).take(kept)


def _wanted(layout: Layout) -> set[int]:
    return {*layout.used.values(), *layout.anchors}


def _delimited(layout: Layout, lines: pa.Array) -> tuple[dict[int, pa.Array], np.ndarray]:
    parts = pc.split_pattern(lines, layout.delimiter)
    offsets = parts.offsets.to_numpy()
    is_plain = np.diff(offsets) == len(layout.names)
    if layout.delimiter in (",", ";", "\t"):
        is_plain &= ~flags(pc.match_substring(lines, '"'))
    rows = np.flatnonzero(is_plain)
    starts = offsets[rows]
    columns = {at: parts.values.take(starts + at) for at in _wanted(layout)}
    return {at: _trimmed(column) for at, column in columns.items()}, rows


def _trimmed(column: pa.Array) -> pa.Array:
    data = column.buffers()[2]
    return pc.ascii_trim(column, " ") if data and b" " in data.to_pybytes() else column


def _sliced(layout: Layout, lines: pa.Array) -> tuple[dict[int, pa.Array], np.ndarray]:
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
    return (
        not line.strip(" \t\x1a,;")
        or is_rule(line)
        or bool(LABEL.match(line) or _PROMPT_OR_MESSAGE.match(line))
    )


def whole_record(layout: Layout, line: str) -> list[str] | None:
    try:
        return layout.split(line)
    except AmbiguousRecordError:
        return None


def _odd_records(layout: Layout, texts: dict[int, str], batch: Batch) -> _Records:
    whole = {number: whole_record(layout, text) for number, text in texts.items()}
    done = 0
    for number, text in texts.items():
        if number <= done:
            continue
        fields, done = whole[number], number
        if fields is None and is_no_record(text):
            continue
        if fields is None:
            fields, done = _joined(layout, texts, whole, number)
        if fields is None and (fields := _with_a_bad_field(layout, text)) is None:
            batch.add_rejected(number, _fault(layout, text))
            continue
        if _may_go_on(layout, fields):
            last, more = done, []
            while whole.get(last + 1, True) is None and _goes_on(layout, texts[last + 1]):
                last += 1
                more.append(texts[last])
            if rest := "\n".join(more).rstrip():
                fields[-1] += "\n" + rest
                # With no delimiter in it, it cannot be a record that was damaged.
                if layout.delimiter in rest:
                    batch.warn(
                        "a line was taken as the rest of the job name or other text above it", done + 1
                    )
            done = last
        yield number, fields


def _joined(
    layout: Layout, texts: dict[int, str], whole: dict[int, list[str] | None], first: int
) -> tuple[list[str] | None, int]:
    """Joins a record with line ends in its text, and gives its last line. Whole records stay apart."""
    parts, delimiters, tries = [texts[first]], texts[first].count(layout.delimiter), 0
    if not delimiters and layout.names[0] not in FREE_TEXT:
        return None, first
    for last in range(first + 1, first + _MOST_LINES_IN_A_RECORD):
        if whole.get(last, True) is not None or LABEL.match(texts[last]) or tries > _MOST_JOINS_TRIED:
            break
        parts.append(texts[last])
        added = texts[last].count(layout.delimiter)
        delimiters += added
        if added and delimiters >= len(layout.names) - 1:
            if layout.widths or delimiters >= 2 * len(layout.names):
                tries += 1
            try:
                if fields := layout.split_strictly("\n".join(parts)):
                    return fields, last
            except AmbiguousRecordError:
                break
            # Two long lines with equally many fields are separate records that do not fit the header.
            if added == texts[first].count(layout.delimiter) >= _LONG_LINE_FIELDS:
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
    if not line.strip():
        return True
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
        return f"free text holds the delimiter, and {error} can be read in more than one way"
    fields, wanted, at = layout.tokens(text), len(layout.names), layout.id_position
    if len(fields) != wanted:
        return f"expected {wanted} fields, found {len(fields)}"
    if not layout.anchors[at].fullmatch(fields[at]):
        return f"{fields[at][:40]!r} is not a job id"
    return "several fields do not suit their columns"
