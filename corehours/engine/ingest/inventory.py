"""input_files and rejected_records. Publishing builds them again, once merging has found the duplicates."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from corehours.engine.state import State
from corehours.engine.step import Outputs, Step, Task
from corehours.schemas import contract
from corehours.store.catalogue import Key, Part
from corehours.store.parquet import read_parts, scan_parts
from corehours.store.readings import Input, ReadResult, load_inputs

JOINED = "joined to its job's run"


def _row(entry: Input, state: State) -> dict[str, Any]:
    reading = state.readings.get(entry.document or 0)
    total = reading.total if reading else ReadResult()
    warnings = [f"line {line}: {message} ({count:,}x)" for message, (count, line) in total.warnings.items()]
    row = {
        **{name: value for name, value in vars(entry).items() if name != "is_present"},
        "records": total.records,
        "kept": total.kept,
        "duplicate": 0,
        "skipped_by": total.skipped,
        "rejected": total.rejected,
        "message": entry.message or "; ".join(warnings) or None,
        "latest_time": reading and state.latest_time(reading),
    }
    if entry.status == "copy" and reading:
        row |= {"document": None, "kept": 0, "duplicate": total.records, "skipped_by": {}, "rejected": 0}
        row["message"] = f"a copy of {reading.path}"
    return row


def _plan_files(state: State) -> Iterator[Task]:
    inputs = [entry for entry in load_inputs(state.site) if entry.status in ("read", "copy", "refused")]
    rows = [_row(entry, state) for entry in inputs]
    yield Task(Key(), list_files, {"rows": rows, "merge_counts": state.parts("merge_counts")})


def list_files(rows: list[dict[str, Any]], merge_counts: list[Part]) -> Outputs:
    duplicate: Counter[int] = Counter()
    joined: Counter[int] = Counter()
    for merged in read_parts("merge_counts", merge_counts).to_pylist():
        duplicate[merged["document"]] += merged["duplicate"]
        joined[merged["document"]] += merged["joined"]
    listed = []
    for row in rows:
        # Duplicate counts may be out of date until every month is rebuilt.
        repeats = min(duplicate[row["document"]], row["kept"])
        fragments = min(joined[row["document"]], row["kept"] - repeats)
        skipped = Counter(row["skipped_by"]) + Counter({JOINED: fragments})
        counts = {
            "kept": row["kept"] - repeats - fragments,
            "duplicate": row["duplicate"] + repeats,
            "skipped": skipped.total(),
            "skipped_by": "; ".join(f"{rule}: {count}" for rule, count in sorted(skipped.items())) or None,
        }
        listed.append(row | counts)
    return {"input_files": {name: [row[name] for row in listed] for name in contract("input_files").names}}


def _plan_rejections(state: State) -> Iterator[Task]:
    parts = [part for name in state.settings.clusters for part in state.records("rejected_records", name)]
    yield Task(Key(), list_rejections, {"parts": parts})


def list_rejections(parts: list[Part]) -> dict[str, Iterator[pa.Table]]:
    return {"rejected_records": scan_parts(parts, contract("rejected_records").names, rows=100_000)}


INVENTORY = (
    Step("input_files", ("input_files",), (), _plan_files, monthly=False),
    Step("rejected_records", ("rejected_records",), (), _plan_rejections, monthly=False),
)
