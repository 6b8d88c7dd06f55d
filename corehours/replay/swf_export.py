"""Writes a cluster's runs as a trace in the Standard Workload Format."""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from corehours.core.columns import epochs, flags, floats
from corehours.core.files import output_file
from corehours.readers.swf.trace import FIELDS
from corehours.replay.history import History
from corehours.replay.workload import peak_cores

_STATUS = {"completed": 1, "cancelled": 5, "unknown": -1}
_FAILED = 0


def write_trace(history: History, path: Path, cluster: str, zone: str) -> tuple[int, Counter[str]]:
    """Returns the number of jobs written, and the number left out for each reason."""
    is_unfinished = flags(pc.is_in(history.runs["state"], pa.array(["pending", "running", "suspended"])))
    is_undated = np.isnan(floats(history.runs["arrival"])) & ~is_unfinished
    left_out = Counter({"not finished": int(is_unfinished.sum()), "no submit time": int(is_undated.sum())})
    runs = history.runs.filter(~is_unfinished & ~is_undated)
    arrival = np.floor(floats(runs["arrival"]))
    origin = int(arrival[0]) if len(arrival) else None
    queues, queue_numbers = _numbered(runs["queue"])
    header = {
        "Computer": json.dumps(cluster)[1:-1],
        "MaxJobs": len(runs),
        "MaxRecords": len(runs),
        "Preemption": "No",
        "UnixStartTime": origin,
        "TimeZoneString": zone,
        "StartTime": origin and datetime.fromtimestamp(origin, UTC).strftime("%a %b %d %H:%M:%S UTC %Y"),
        "MaxProcs": history.cores or peak_cores(runs) or None,
        "Note": None if history.cores else "MaxProcs is an estimate: the most cores in use at once",
        "MaxQueues": len(queues) or None,
    }
    lines = ["; Version: 2.2", *(f"; {key}: {value}" for key, value in header.items() if value is not None)]
    lines += [f"; Queue: {number} {json.dumps(name)[1:-1]}" for name, number in queues.items()]
    fields = _fields(runs, arrival - (origin or 0), queue_numbers)
    table = pa.table([np.where(np.isfinite(f), np.round(f), -1).astype(np.int64) for f in fields], FIELDS)
    with output_file(path, ".swf") as file:
        file.write("".join(line + "\n" for line in lines).encode())
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False, delimiter=" "))
    return len(runs), +left_out


def _fields(runs: pa.Table, submit: np.ndarray, queues: np.ndarray) -> list[np.ndarray]:
    has_started = runs["start_time"].is_valid().to_numpy()
    cores = np.where(floats(runs["num_cores"]) > 0, floats(runs["num_cores"]), np.nan)
    withdrawn = np.maximum(0, epochs(runs["finish_time"]) - floats(runs["arrival"]))
    states = runs["state"].to_numpy()
    unknown = np.full(len(runs), np.nan)
    return [
        np.arange(1, len(runs) + 1),
        submit,
        np.where(has_started, floats(runs["recorded_wait"]), withdrawn),
        floats(runs["run_seconds"]),
        np.where(has_started, cores, np.nan),
        floats(runs["cpu_seconds"]) / cores,
        floats(runs["peak_mem_gb"]) * 2**20 / cores,
        floats(runs["cores"]),
        floats(runs["time_limit_seconds"]),
        floats(runs["max_mem_gb"]) * 2**20 / cores,
        np.select([states == state for state in _STATUS], list(_STATUS.values()), _FAILED),
        _numbered(runs["user_name"])[1],
        _numbered(runs["account" if runs["account"].null_count < len(runs) else "group_name"])[1],
        _numbered(runs["job_name"])[1],
        queues,
        *[unknown] * 3,
    ]


def _numbered(names: pa.ChunkedArray) -> tuple[dict[str, int], np.ndarray]:
    """Replaces names with numbers from 1, in order of first appearance, so that the names are hidden."""
    encoded = names.combine_chunks().dictionary_encode()
    listed = {name: number for number, name in enumerate(encoded.dictionary.to_pylist(), 1)}
    return listed, encoded.indices.cast(pa.float64()).to_numpy(zero_copy_only=False) + 1
