"""Finds the lines that break off, as on a full disk, and have the next record joined on.

In a dump, a tear in a later column leaves surplus fields, which must not be taken for a job name that
holds the delimiter. A tear in the first column leaves none, and shows only in that column's value.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, flags, single
from corehours.readers.base import Batch
from corehours.readers.keyvalue import blocks
from corehours.readers.slurm.layout import Layout
from corehours.readers.slurm.quantities import STATE_WORDS
from corehours.readers.slurm.vocabulary import FREE_TEXT, JOB_ID, TIMES

TORN = "the line is cut short, and other text is joined to it"
_ID_AT_END = re.compile(rf"(?<!\d){JOB_ID}(?:\.[\w+-]+)?$")
_NUMBER = re.compile(r"\d{1,12}")
_WORDS = "|".join(sorted((word for word in STATE_WORDS if len(word) > 3), key=len, reverse=True))
_STATE_AT_END = re.compile(rf"(?:{_WORDS})(?: by \d+)?$")
_AT_END = {"jobid": _ID_AT_END, "jobidraw": _ID_AT_END, "state": _STATE_AT_END} | dict.fromkeys(
    TIMES, re.compile(r"(?:T\d\d:\d\d:\d\d|\d{10}|None|Unknown)$")
)
_TWO_TIMES = r"^(?:[\d:T-]+\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d|\d{11,20})$"
# Neighbouring rows have job numbers this close. Below it, numbers are too short to show anything.
_NEARBY = 100
_MOST_TRIES = 8
_MOST_CLUSTERS = 50


Lines = list[tuple[int, str]]


def divided_blocks(
    lines: Iterable[tuple[int, str]], opening: re.Pattern[str], head: re.Pattern[str]
) -> Iterator[tuple[Lines, bool]]:
    """As `blocks`, but `head` also opens one within a line. Each says whether the next is joined to it."""

    def pieces() -> Iterator[tuple[int, str]]:
        for number, line in lines:
            start = 0
            while line and (found := head.search(line, start + 1)):
                yield number, line[start : found.start()]
                start = found.start()
            if line:
                yield number, line[start:]

    for block, following in pairwise(chain(blocks(pieces(), opening), [[(0, "")]])):
        yield block, following[0][0] == block[-1][0]


def whole_blocks(lines: Lines, key: str, next_keys: str, batch: Batch) -> Iterator[Lines]:
    """Yields scontrol's blocks, which open with `key` and one of `next_keys`. Rejects the torn ones."""
    opening, head = re.compile(rf"\s*{key}=\S"), re.compile(rf"{key}=[^\s=]+ (?:{next_keys})=")
    for block, is_torn in divided_blocks(lines, opening, head):
        if not is_torn:
            yield block
            continue
        line, text = block[-1]
        batch.add_rejected(line, TORN)
        # A break within the opening key does not touch the block above it.
        if len(block) > 1 and f"{key}=".startswith(text):
            yield block[:-1]


class Tear(NamedTuple):
    # The fields of the record that was joined on, if there is no doubt about them.
    second: list[str] | None


def find_tear(layout: Layout, text: str, is_readable: bool) -> Tear | None:
    """Looks for a second record in the text. `is_readable` says that it could also be read as one."""
    if layout.widths:
        data, width = text.encode(), sum(layout.widths) + len(layout.widths)
        second = layout.split(data[-width:].decode(errors="ignore")) if len(data) > width else None
        return Tear(second) if second and not is_readable else None
    tokens = layout.tokens(text)
    starts = [
        at
        for at in range(1, len(tokens) - len(layout.names) + 1)
        if _may_begin(layout, tokens, at) and (not is_readable or _is_no_free_text(layout, tokens, at))
    ]
    # From the right, since the line may have broken off more than once.
    for at in starts[::-1][:_MOST_TRIES]:
        if fields := layout.fields_after_first(tokens[at + 1 :]):
            first = _first_value(layout, tokens, tokens[at].rstrip('"'), fields)
            return Tear(None if first is None else [first, *fields[1:]])
    return None


def _may_begin(layout: Layout, tokens: list[str], at: int) -> bool:
    """Whether the fields from here on suit the first columns. The first has the torn value before it."""
    joined, name = tokens[at].rstrip('"'), layout.names[0]
    if name in _AT_END and not _AT_END[name].search(joined):
        return False
    is_plain_id = layout.names[:2] == ("jobid", "jobidraw") and joined.isdecimal()
    if is_plain_id and not joined.endswith(tokens[at + 1]):
        return False
    return all(shape.fullmatch(tokens[at + column]) for column, shape in layout.leading_shapes.items())


def _is_no_free_text(layout: Layout, tokens: list[str], at: int) -> bool:
    """Whether what stands before `at` is more like a record's beginning than a name with delimiters is."""
    if any(name == "state" or name in TIMES for name in layout.names[:at]):
        return True
    # In --format=ALL the account stands before a comment, which hardly ever holds a delimiter.
    if layout.names[1] in ("admincomment", "systemcomment", "container"):
        return True
    if layout.names[0] == "cluster" and tokens[at].endswith(tokens[0]):
        return True
    first = _NUMBER.match(tokens[layout.id_position])
    second = _ID_AT_END.search(tokens[at + layout.id_position].rstrip('"'))
    if not first or not second or at <= layout.id_position:
        return False
    number = int(first[0])
    return any(-number / 10 <= later - number <= max(5, number / 10) for later, _ in _endings(second[0]))


def _endings(job_id: str) -> list[tuple[int, str]]:
    """The ids that this one gives when its first digits are dropped, each after its job number."""
    digits = len(job_id) - len(job_id.lstrip("0123456789"))
    return [(int(job_id[at:digits]), job_id[at:]) for at in range(digits)[-12:] if job_id[at] != "0"]


def _follows(earlier: int, later: int) -> bool:
    return earlier >= _NEARBY and 0 <= later - earlier <= _NEARBY


def _first_value(layout: Layout, tokens: list[str], joined: str, fields: list[str]) -> str | None:
    """Separates the second record's first value from the torn value before it."""
    name = layout.names[0]
    if name == "cluster":
        return tokens[0] if tokens[0] and joined.endswith(tokens[0]) else None
    if name == "state":
        return state[0] if (state := _STATE_AT_END.search(joined)) else None
    if layout.id_position != 0 or not (ending := _ID_AT_END.search(joined)):
        return None
    if name == "jobid" and "jobidraw" in layout.used and ending[0].isdecimal():
        raw = fields[layout.used["jobidraw"]]
        return raw if ending[0].endswith(raw) else None
    first = _NUMBER.match(tokens[0])
    found = [job_id for number, job_id in _endings(ending[0]) if first and _follows(int(first[0]), number)]
    return found[0] if len(found) == 1 else None


def mend_first_column(
    table: pa.Table, name: str, cluster: str | None, state: dict[str, Any], batch: Batch
) -> pa.Table:
    """Rejects what stands before a record in its first column. The record stays if its own value is sure."""
    if not table.num_rows or name not in table.column_names or name in FREE_TEXT:
        return table
    values = single(table[name])
    if name == "cluster":
        known = state.setdefault("clusters", [cluster] if cluster else [])
        mended = by_distinct(values, lambda text: _without_torn_cluster(text, known), pa.string())
    elif name == "state":
        mended = by_distinct(values, _without_torn_state, pa.string())
    elif name == "jobid" and "jobidraw" in table.column_names:
        mended = _by_raw_ids(_by_neighbours(values, state), values, single(table["jobidraw"]))
    elif name in ("jobid", "jobidraw"):
        mended = _by_neighbours(values, state)
    elif name in TIMES:
        mended = pc.if_else(pc.match_substring_regex(values, _TWO_TIMES), None, values)
    else:
        return table
    is_torn, is_kept = ~flags(pc.equal(mended, values)), flags(mended.is_valid())
    if not is_torn.any():
        return table
    for line in table["line"].to_numpy()[is_torn]:
        batch.reject(line, TORN)
    batch.records += int((is_torn & is_kept).sum())
    return table.set_column(table.column_names.index(name), name, mended).filter(is_kept)


def _without_torn_cluster(text: str, known: list[str]) -> str:
    """Turns `aldalder` into `alder`, if that name came earlier. Any other name is added to `known`."""
    if not text or text in known:
        return text
    for name in known:
        if text.endswith(name) and any(other.startswith(text.removesuffix(name)) for other in known):
            return name
    if len(known) < _MOST_CLUSTERS:
        known.append(text)
    return text


def _without_torn_state(text: str) -> str:
    if (state := _STATE_AT_END.search(text)) and (torn := text[: state.start()].partition(" ")[0]):
        return state[0] if any(word.startswith(torn) for word in STATE_WORDS) else text
    return text


def _by_raw_ids(mended: pa.Array, ids: pa.Array, raw_ids: pa.Array) -> pa.Array:
    """Outside arrays and heterogeneous jobs, JobID is the same as JobIDRaw."""
    is_same = pc.equal(ids, raw_ids)
    mended = pc.if_else(is_same, ids, mended)
    differs = ~flags(is_same) & flags(pc.ascii_is_decimal(ids))
    pairs = zip(ids.filter(differs).to_pylist(), raw_ids.filter(differs).to_pylist(), strict=True)
    whole = [raw if raw.isdecimal() and job_id.endswith(raw) else job_id for job_id, raw in pairs]
    return pc.replace_with_mask(mended, pa.array(differs), pa.array(whole, pa.string()))


def _by_neighbours(ids: pa.Array, state: dict[str, Any]) -> pa.Array:
    """Makes null each id that is the beginning of an id like the one above it, followed by the next id."""
    above = pa.concat_arrays([pa.array([state.get("last id", "")]), ids[:-1]])
    state["last id"] = ids[-1].as_py()
    # Such an id has more digits than the one above, either in its job number or after it.
    (leading, trailing), (leading_above, trailing_above) = _digit_counts(ids), _digit_counts(above)
    rows = np.flatnonzero((leading > leading_above) | (trailing > trailing_above))
    is_torn = np.zeros(len(ids), bool)
    for row, job_id, earlier in zip(
        rows, ids.take(rows).to_pylist(), above.take(rows).to_pylist(), strict=True
    ):
        # After the late tasks of an old array, the numbers merely return to the length that they had.
        is_usual = leading_above[row] < leading[row] <= state.get("most digits", 0)
        is_torn[row] = not is_usual and _is_two_ids(job_id, earlier)
        if not is_torn[row]:
            state["most digits"] = max(int(leading[row]), state.get("most digits", 0))
    return pc.if_else(is_torn, None, ids)


def _digit_counts(ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The digits that each id begins with, and those that it ends with if they are three or more others."""
    length = pc.binary_length(ids).to_numpy()
    leading = length - pc.binary_length(pc.ascii_ltrim(ids, "0123456789")).to_numpy()
    trailing = length - pc.binary_length(pc.ascii_rtrim(ids, "0123456789")).to_numpy()
    return leading, np.where((trailing < length) & (trailing >= 3), trailing, 0)


def _is_two_ids(job_id: str, above: str) -> bool:
    if not (number := _NUMBER.match(above)):
        return False
    earlier, stem = int(number[0]), above.rstrip("0123456789")
    index, last_index = job_id.removeprefix(stem), above.removeprefix(stem)
    # The tasks of an array and the steps of a job count upwards, and may pass the job's own number.
    is_same_job = stem and _NUMBER.fullmatch(index) and _NUMBER.fullmatch(last_index)
    if is_same_job and int(index) - int(last_index) <= _NEARBY:
        return False
    for at in range(1, min(len(job_id), 40)):
        second, torn = _NUMBER.match(job_id, at), _NUMBER.match(job_id[:at])
        if torn and second and second[0][0] != "0" and _follows(earlier, later := int(second[0])):
            is_next = later > earlier or second.end() < len(job_id) or torn.end() < at
            if is_next and any(str(job).startswith(torn[0]) for job in range(earlier, later + 1)):
                return True
    return False
