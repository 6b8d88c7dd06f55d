"""What `vovsql_query` prints for the query in docs/accelerator.md: ten columns a row, as a Tcl list."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, flags, lines_of, null_if, numbers, positive
from corehours.readers.base import Batch, Chunk, LineReader
from corehours.readers.row_checks import check_field_counts, keep_jobs_where, reject_faulty, warn_unreadable
from corehours.readers.torn import whole_records, with_lines_replaced

_BEFORE = ("id", "submittime", "starttime", "endtime")
_AFTER = ("exitstatus", "maxram", "maxvm", "cputime", "susptime")
# Only the resources can hold blanks, so the columns are counted from both ends.
_ROW = r"\s+".join(
    [*(rf"(?P<{name}>\S+)" for name in _BEFORE), r"(?P<resources>\S.*?)", *(rf"(?P<{n}>\S+)" for n in _AFTER)]
)
_FIGURE = r"(?:-?[0-9][0-9.e+-]*|\{\})"
_TYPICAL_ROW = re.compile(
    rf"\s*[0-9]+ [0-9]{{9,10}}(?: (?:[0-9]{{9,10}}|0|\{{\}})){{2}} "
    rf"(?:\{{.*\}}|(?:[^\s\\]|\\.)+)(?: {_FIGURE}){{5}}\s*"
)
# The command begins and ends each row with a blank, so a row's id does not run into what precedes it.
_OPENING = re.compile(r" (?=[0-9]+ [0-9]{9,10}(?: (?:[0-9]{9,10}|0|\{\})){2} )")
_COUNTED = re.compile(r"([\w:.-]+)(?:[/#]([0-9]{1,12}(?:\.[0-9]+)?))?")
_PADDING = "".join(map(chr, range(1, 33)))
_RESOURCES = pa.struct(
    [
        ("num_cores", pa.float64()),
        ("max_mem_gb", pa.float64()),
        *((name, pa.string()) for name in ("licenses", "resources", "resource_request")),
    ]
)


class Export(LineReader):
    format = "accelerator_export"
    scheduler = "accelerator"
    version = 2

    @classmethod
    def recognises(cls, head: str) -> bool:
        lines = [line for line in head.split("\n", 100)[:100] if line.strip() and not line.startswith("#")]
        found = sum(map(_is_typical, lines))
        return found > 0 and 4 * found >= len(lines)

    def is_whole(self, last_line: bytes) -> bool:
        return _is_typical(last_line.decode())

    def parse(self, chunk: Chunk) -> Batch:
        batch = Batch()
        padded = lines_of(chunk.data)
        texts = pc.ascii_trim(padded, _PADDING)
        lines = chunk.first_line + np.arange(len(texts))
        check_field_counts(
            pc.count_substring(texts, " ").to_numpy() + 1, self.source.limits.max_fields, lines
        )
        is_record = flags(pc.not_equal(texts, "")) & ~flags(pc.starts_with(texts, "#"))
        texts, lines = texts.filter(is_record), lines[is_record]
        if not len(lines):
            return batch
        rows, resources = _columns(texts)
        records = {}
        for row in np.flatnonzero(flags(resources.is_null())).tolist():
            text = padded[int(lines[row]) - chunk.first_line].as_py()
            if text.startswith(" ") and (starts := _later_rows(text)):
                own = whole_records(text, starts, _is_whole_row, lines[row], batch)
                records[row] = [record.strip() for record in own]
        if records:
            texts, lines = with_lines_replaced(texts, lines, records)
            rows, resources = _columns(texts)
        batch.records += len(lines)
        _keep_rows(rows, resources, lines, batch)
        return batch


def _columns(texts: pa.Array) -> tuple[pa.StructArray, pa.StructArray]:
    """The texts of the ten columns, and what the resources say. Those are null unless the row has ten."""
    rows = pc.extract_regex(texts, f"^{_ROW}$")
    return rows, by_distinct(pc.struct_field(rows, "resources"), _resources, _RESOURCES)


def _later_rows(text: str) -> list[int]:
    """Where the last row of a torn line begins, if that row is a sound one."""
    starts = [found.start() for found in _OPENING.finditer(text, 1)]
    return starts[-1:] if starts and _is_typical(text[starts[-1] :]) else []


def _is_whole_row(text: str) -> bool:
    return text.endswith(" ") and _is_typical(text)


def _is_typical(line: str) -> bool:
    return len(line) < 10_000 and bool(_TYPICAL_ROW.fullmatch(line))


def _keep_rows(rows: pa.StructArray, resources: pa.StructArray, lines: np.ndarray, batch: Batch) -> None:
    texts = {field.name: column for field, column in zip(rows.type, rows.flatten(), strict=True)}
    figures = {name: numbers(null_if(texts[name], "{}")) for name in (*_BEFORE, *_AFTER)}
    unreadable = {name: np.isnan(figures[name]) & flags(pc.not_equal(texts[name], "{}")) for name in figures}
    has_id = flags(pc.match_substring_regex(texts["id"], r"^\d+$"))
    faults = {
        "the row does not have the ten columns of the export query in docs/accelerator.md": flags(
            resources.is_null()
        ),
        "the job id is not a number": ~has_id,
        **{f"{name} is not a number of seconds": unreadable[name] for name in _BEFORE[1:]},
    }
    keep = reject_faulty(batch, faults, lines)

    submit, start, finish, peak = (positive(figures[name]) for name in (*_BEFORE[1:], "maxram"))
    started, ended, status = ~np.isnan(start), ~np.isnan(finish), figures["exitstatus"]
    paused = figures["susptime"]
    unreadable["susptime"] |= (paused < 0) | (paused > finish - start)
    paused = np.where(unreadable["susptime"] | ~started, np.nan, paused)
    for name in _AFTER:
        warn_unreadable(batch, name, unreadable[name] & keep, lines)
    warn_unreadable(batch, "the number of cores", keep & flags(resources.field("num_cores").is_null()), lines)
    columns = {
        "job_id": texts["id"],
        "state": np.select(
            [~started & ~ended, ~started, ~ended, status == 0, np.isnan(status)],
            ["pending", "cancelled", "running", "completed", "unknown"],
            "failed",
        ),
        "submit_time": submit,
        "start_time": start,
        "finish_time": finish,
        "run_seconds": np.where(started & ~ended, 0, finish - start - np.nan_to_num(paused)),
        "suspended_seconds": paused,
        "num_hosts": 1,
        "peak_mem_gb": peak / 1024,
        "cpu_seconds": np.where(started & (figures["cputime"] > 0), figures["cputime"] / 1000, np.nan),
        "exit_status": np.where(started & ended, status, np.nan),
        "source_line": lines,
        **dict(zip(_RESOURCES.names, resources.flatten(), strict=True)),
    }
    keep_jobs_where(batch, columns, keep)


def _resources(word: str) -> dict[str, object] | None:
    """From `CORES/4 RAM/2000 License:spice#2`. None if the text is more or less than one Tcl word."""
    text = _tcl_word(word)
    if text is None:
        return None
    amounts: dict[str, float] = {}
    # The export does not say which of several alternatives was granted, so the first is taken.
    for item in re.split(r" OR |\|", text)[0].replace("{", " ").replace("}", " ").split():
        match = _COUNTED.fullmatch(item.strip("()"))
        if match and (match[2] or match[1].startswith("License:")):
            amounts.setdefault(match[1], float(match[2] or 1))
    pairs = [f"{name}={amount:.15g}" for name, amount in amounts.items()]
    licences = [pair.removeprefix("License:") for pair in pairs if pair.startswith("License:")]
    return {
        "num_cores": amounts.get(
            "CORES", amounts.get("CPUS", None if re.search(r"\b(CORES|CPUS)[/#]", text) else 1)
        ),
        "max_mem_gb": amounts["RAM"] / 1024 if "RAM" in amounts else None,
        "licenses": ",".join(licences) or None,
        "resources": ",".join(pairs) or None,
        "resource_request": text or None,
    }


def _tcl_word(word: str) -> str | None:
    if not word.startswith("{"):
        is_one = not re.search(r"\s", re.sub(r"\\.", "", word))
        return re.sub(r"\\(.)", r"\1", word) if is_one else None
    depth = 0
    for mark in re.finditer(r"\\.|[{}]", word):
        if mark[0] == "{":
            depth += 1
        elif mark[0] == "}":
            depth -= 1
        if depth == 0:
            return word[1:-1] if mark.end() == len(word) else None
    return None
