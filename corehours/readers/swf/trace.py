"""Reads a trace: one job a line, as 18 numbers with -1 for unknown."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags, lines_of, numbers, positive
from corehours.readers.base import Batch, Chunk, LineReader
from corehours.readers.row_checks import reject_faulty, warn_where
from corehours.readers.swf.header import HEADER_LINE, leading_integer, origin_of
from corehours.readers.torn import TORN_AND_LOST

FIELDS = (
    "job number",
    "submit time",
    "wait time",
    "run time",
    "allocated processors",
    "CPU time",
    "used memory",
    "requested processors",
    "requested time",
    "requested memory",
    "status",
    "user",
    "group",
    "program",
    "queue",
    "partition",
    "preceding job",
    "think time",
)
JOB, SUBMIT, WAIT, RUN, ALLOCATED, CPU, USED_KB, REQUESTED, LIMIT, REQUESTED_KB = range(10)
STATUS, USER, GROUP, PROGRAM, QUEUE = range(10, 15)
# `resource_request` gives the requested processors after this prefix. A replay schedules by them.
REQUEST_PREFIX = "processors="
_STATES = ("failed", "completed", "preempted", "completed", "failed", "cancelled", "unknown")
_PIECES = (2, 3, 4)
_CANCELLED = 5
_RECORD = re.compile(rf"(?:[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:\s+|$)){{{len(FIELDS)}}}")
_NUMBERS = re.compile(r"(?:[-+\d.]\S*\s*)*")


class SwfReader(LineReader):
    format = "swf"
    scheduler = "swf"
    version = 2

    @classmethod
    def recognises(cls, head: str) -> bool:
        lines = [line for line in map(str.strip, head.split("\n")) if line]
        rows = [line for line in lines if not line.startswith((";", "#"))][:50]
        matching = sum(bool(_RECORD.match(row)) for row in rows)
        return 2 * matching >= max(1, len(rows)) or any(re.match(HEADER_LINE, line) for line in lines[:100])

    def is_whole(self, last_line: bytes) -> bool:
        # Only the think time, which is not used, can be cut short then.
        return len(last_line.split()) >= len(FIELDS) or last_line.lstrip().startswith(b";")

    def parse(self, chunk: Chunk) -> Batch:
        batch = Batch()
        lines = pc.ascii_trim_whitespace(lines_of(chunk.data))
        is_comment = flags(pc.match_substring_regex(lines, "^([;#]|$)"))
        comments = np.flatnonzero(is_comment)
        headers = comments[flags(pc.match_substring_regex(lines.take(comments), HEADER_LINE))].tolist()
        # A header may come again where traces were joined.
        for first, end in zip([0, *headers], [*headers, len(lines)], strict=True):
            if len(rows := first + np.flatnonzero(~is_comment[first:end])):
                self._read_rows(batch, lines.take(rows), rows + chunk.first_line)
            if end < len(lines) and (found := re.match(HEADER_LINE, lines[end].as_py())):
                self.state.setdefault("header", {})[found[1]] = found[2]
                if found[1] == "UnixStartTime":
                    self.state.pop("origin", None)
        return batch

    @cached_property
    def _width(self) -> int:
        """How many numbers a line has. Some traces have columns of their own after the standard's."""
        widths = [_numbers_in(line) for line in self.source.head.split("\n", 1000)[:-1]]
        narrowest = sorted(width for width in widths if width >= len(FIELDS))[:2]
        return narrowest[0] if len(narrowest) == 2 and narrowest[0] == narrowest[1] else len(FIELDS)

    def _read_rows(self, batch: Batch, texts: pa.Array, lines: np.ndarray) -> None:
        batch.records += len(texts)
        values, lines = _values(batch, texts, lines, self._width)
        if not len(lines):
            return
        is_repeat = self._join_pieces(values)
        batch.skip("piece of a job that also has a line for the whole", is_repeat.sum())
        is_undated = np.isnan(values[SUBMIT]) & ~is_repeat
        wanted = reject_faulty(batch, {"the submit time is unknown": is_undated}, lines) & ~is_repeat
        values, lines = values[:, wanted], lines[wanted]
        if len(lines):
            if "origin" not in self.state:
                self._begin(batch, float(values[SUBMIT, 0]), int(lines[0]))
            batch.keep("job_records", _job_records(batch, values, lines, self.state["origin"]))

    def _begin(self, batch: Batch, first_submit: float, line: int) -> None:
        header = self.state.get("header", {})
        self.state["origin"], warning = origin_of(header, first_submit, self.source.timezone)
        if warning:
            batch.warn(warning, line)
        if cores := leading_integer(header.get("MaxProcs")) or leading_integer(header.get("MaxNodes")):
            machine = {"time": [self.state["origin"] + first_submit], "time_is_estimate": False}
            machine |= {"node": "MaxProcs", "cores": cores, "state": "up", "source_line": line}
            batch.keep("node_records", machine, records=0)

    def _join_pieces(self, values: np.ndarray) -> np.ndarray:
        """Marks pieces that repeat a whole job. Any other piece waits from the end of the one before."""
        has_both = self.state.get("header", {}).get("Preemption", "").lower().startswith("double")
        is_piece = np.isin(values[STATUS], _PIECES)
        is_repeat = np.zeros(len(is_piece), bool)

        def left_by(row: int) -> list[float]:
            end = values[SUBMIT, row] + np.nansum(values[[WAIT, RUN], row])
            return [float(values[JOB, row]), float(end), bool(is_repeat[row] or not is_piece[row])]

        for row in np.flatnonzero(is_piece).tolist():
            job, end, is_counted = left_by(row - 1) if row else self.state.get("last", (None, None, False))
            continues = job == values[JOB, row]
            is_repeat[row] = has_both or (continues and is_counted)
            if continues and np.isnan(values[SUBMIT, row]):
                values[SUBMIT, row] = end
        self.state["last"] = left_by(len(is_piece) - 1)
        return is_repeat


def _numbers_in(text: str) -> int:
    """Counts the numbers that the text begins with."""
    found = _NUMBERS.match(text.lstrip())
    return len(found[0].split()) if found else 0


def _values(batch: Batch, texts: pa.Array, lines: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Gives an array with a row for each field and NaN for unknown, and the numbers of the lines kept."""
    split = pc.ascii_split_whitespace(texts, max_splits=width)
    counts = pc.list_value_length(split).to_numpy()
    is_short = counts < len(FIELDS)
    for line, count in zip(lines[is_short], counts[is_short], strict=True):
        batch.reject(line, f"a job has {len(FIELDS)} fields, and this line has {count}")
    is_torn = counts > width
    is_torn[is_torn] = [_numbers_in(text) > width for text in texts.filter(is_torn).to_pylist()]
    is_job = reject_faulty(batch, {TORN_AND_LOST: is_torn}, lines) & ~is_short
    cells = pc.list_slice(split.filter(is_job), 0, len(FIELDS)).flatten()
    values, lines = numbers(cells).reshape(-1, len(FIELDS)).T.copy(), lines[is_job]
    is_bad = ~(np.abs(values) < 1e15)
    is_lost = is_bad[: ALLOCATED + 1].any(axis=0)
    for row in np.flatnonzero(is_lost):
        field = is_bad[:, row].argmax()
        text = cells[int(row * len(FIELDS) + field)].as_py()[:40]
        batch.reject(lines[row], f"field {field + 1} ({FIELDS[field]}) is {text!r}, not a usable number")
    for field in range(ALLOCATED + 1, QUEUE + 1):
        message = (
            f"field {field + 1} ({FIELDS[field]}) is not a number and was left empty. Check the value in "
            "the file"
        )
        warn_where(batch, message, is_bad[field] & ~is_lost, lines)
    values[1:][is_bad[1:] | (values[1:] < 0)] = np.nan
    return values[:, ~is_lost], lines[~is_lost]


def _labels(values: np.ndarray) -> pa.Array:
    return pa.array(np.trunc(values), from_pandas=True).cast(pa.int64(), safe=False).cast(pa.string())


def _job_records(batch: Batch, values: np.ndarray, lines: np.ndarray, origin: float) -> dict[str, object]:
    submit, wait, run, status = values[SUBMIT] + origin, values[WAIT], values[RUN], values[STATUS]
    allocated, requested = positive(values[ALLOCATED]), positive(values[REQUESTED])
    cores = np.where(np.isnan(allocated), requested, allocated)
    has_started = (run > 0) | (~np.isnan(allocated) & (status != _CANCELLED) & ((run == 0) | (wait >= 0)))
    # With no wait, the line's one time stands for the start, so that the wait stays unknown and not 0.
    has_one_time = has_started & np.isnan(wait)
    warn_where(
        batch,
        "the wait is unknown, so the submit time is used as the start time. No action is needed",
        has_one_time,
        lines,
    )
    start = np.where(has_started, submit + np.nan_to_num(wait), np.nan)
    states = np.where(np.isin(status, range(len(_STATES))), status, len(_STATES) - 1).astype(np.int64)
    return {
        "job_id": _labels(values[JOB]),
        "user_name": _labels(values[USER]),
        "group_name": _labels(values[GROUP]),
        "job_name": _labels(values[PROGRAM]),
        "queue": _labels(values[QUEUE]),
        "state": pa.array(_STATES).take(states),
        "scheduler_state": _labels(status),
        "submit_time": np.where(has_one_time, np.nan, submit),
        "start_time": start,
        "finish_time": np.where(has_started, start + run, submit + wait),
        "run_seconds": np.where(has_started, run, np.nan),
        "time_limit_seconds": positive(values[LIMIT]),
        "num_cores": cores,
        "resource_request": pc.binary_join_element_wise(REQUEST_PREFIX, _labels(requested), ""),
        "cpu_seconds": values[CPU] * cores,
        "peak_mem_gb": positive(values[USED_KB]) * cores / 2**20,
        "max_mem_gb": positive(values[REQUESTED_KB]) * cores / 2**20,
        "source_line": lines,
    }
