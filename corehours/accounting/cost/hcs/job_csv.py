"""Writes job_runs as the job CSV that HPC Cost Simulator accepts, which has fewer columns than ours."""

import re
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import by_distinct, epochs, flags, floats
from corehours.core.csv_text import Runs, batches_of, clock_cells, digits, text_cells, time_cells, write_csv
from corehours.readers.csv import CONTRACT
from corehours.readers.tables.durations import read_clocks

# Our contract begins with the simulator's columns, in its order. It aborts if one is missing.
HCS_COLUMNS = CONTRACT.names[: CONTRACT.names.index("resource_request") + 1]


@dataclass
class HcsOutcome:
    rows: int
    # These count the runs for each reason, which is a sentence. A run is left out for one reason only.
    left_out: Counter[str]
    changed: Counter[str]


def write_hcs_csv(runs: Runs, path: Path) -> HcsOutcome:
    left_out, changed = Counter[str](), Counter[str]()

    def columns(batch: pa.RecordBatch) -> list[pa.Array]:
        accepted = _priceable(batch, left_out)
        cells = _counts(accepted, changed) | _times(accepted, changed) | _details(accepted)
        return [cells[name] for name in HCS_COLUMNS]

    rows = write_csv(path, HCS_COLUMNS, map(columns, batches_of(runs)))
    return HcsOutcome(rows, +left_out, +changed)


def _priceable(runs: pa.RecordBatch, left_out: Counter[str]) -> pa.RecordBatch:
    is_kept = np.ones(runs.num_rows, bool)
    for reason, applies in {
        # The simulator would bill their wait.
        "never started": flags(runs["start_time"].is_null()),
        "not finished": flags(runs["finish_time"].is_null()),
        "no cores, or an unknown number": ~(floats(runs["num_cores"]) > 0),
    }.items():
        left_out[reason] += int((applies & is_kept).sum())
        is_kept &= ~applies
    return runs.filter(is_kept)


def _whole_id(job_id: str) -> str:
    leading = re.match(r"[0-9]+", job_id)
    return leading[0] if leading else str(zlib.crc32(job_id.encode()))


def _counts(runs: pa.RecordBatch, changed: Counter[str]) -> dict[str, pa.Array]:
    ids, hosts, memory = runs["job_id"], floats(runs["num_hosts"]), runs["max_mem_gb"]
    is_text = ~flags(pc.ascii_is_decimal(ids))
    changed["job_id is no whole number: its leading digits, or else a checksum, stand for it"] += int(
        is_text.sum()
    )
    changed["task_id was dropped: an array's tasks share their job_id"] += (
        len(ids) - runs["task_id"].null_count
    )
    changed["num_hosts is 0 or unknown: written as 1"] += int((~(hosts >= 1)).sum())
    changed["max_mem_gb is unknown: written as 0"] += memory.null_count
    changed["num_gpus was dropped: the simulator prices no GPUs"] += int((floats(runs["num_gpus"]) > 0).sum())
    return {
        "job_id": pc.replace_with_mask(
            ids, is_text, by_distinct(ids.filter(is_text), _whole_id, pa.string())
        ),
        "num_cores": runs["num_cores"].cast(pa.string()),
        "num_hosts": digits(np.fmax(hosts, 1).astype(np.int64)),
        "max_mem_gb": pc.replace_substring_regex(memory.fill_null(0).cast(pa.string()), r"^(\d+)$", r"\1.0"),
    }


def _times(runs: pa.RecordBatch, changed: Counter[str]) -> dict[str, pa.Array]:
    names = ("submit_time", "eligible_time", "start_time", "finish_time")
    exact = np.array([epochs(runs[name]) for name in names])
    submit, eligible, start, finish = np.floor(exact)
    changed["times were cut to whole seconds"] += int((exact % 1 > 0).any(axis=0).sum())
    # The simulator would move the start instead, and with it the hours that are billed.
    changed["submit_time is unknown or after the start: written as start_time"] += int(
        (~(submit <= start)).sum()
    )
    submit = np.fmin(submit, start)
    eligible = np.where(np.isnan(eligible), submit, eligible)
    times = (pa.array(time.astype("datetime64[s]")) for time in (submit, eligible, start, finish))
    return {name: time_cells(time, "") for name, time in zip(names, times, strict=True)} | {
        "ineligible_pend_time": _durations(np.maximum(eligible - submit, 0)),
        "wait_time": _durations(np.maximum(start - eligible, 0)),
        "run_time": _durations(floats(runs["run_seconds"])),
    }


def _details(runs: pa.RecordBatch) -> dict[str, pa.Array]:
    cells = {name: text_cells(runs[name]) for name in ("queue", "licenses", "resource_request")}
    cells["project"] = text_cells(pc.coalesce(runs["project"], runs["account"]))
    cells["exit_status"] = runs["exit_status"].cast(pa.string())
    cells["requeue_time"] = _durations(read_clocks(runs["requeue_time"]))
    for name in (name for name in HCS_COLUMNS if name.startswith("ru_")):
        if CONTRACT.field(name).type == "duration":
            cells[name] = _durations(floats(runs[name]))
        else:
            cells[name] = runs[name].cast(pa.int64(), safe=False).cast(pa.string())
    return cells


def _durations(seconds: np.ndarray) -> pa.Array:
    """Formats durations as the simulator does, with days from 24 hours on: 50 hours are 02-2:00:00."""
    days, rest = np.divmod(np.where((seconds >= 0) & (seconds < 1e12), np.round(seconds, 6), np.nan), 86400)
    clocks = clock_cells(rest)
    with_days = pc.binary_join_element_wise(digits(np.nan_to_num(days).astype(np.int64), 2), clocks, "-")
    return pc.if_else(days > 0, with_days, clocks)
