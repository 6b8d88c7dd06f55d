"""The simulator's CSV files, written and read back."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from corehours.accounting.cost.hcs.tallies import JOBS, Bins, Hours
from corehours.core.cells import csv_value
from corehours.core.columns import single
from corehours.core.csv_text import text_cells
from corehours.core.errors import InputError
from corehours.core.files import output_text
from corehours.readers.tables.reader import read_table
from corehours.schemas import contract

BIN_MEASURES = ("Job count", "Total duration", "Total wait time")
_HOURLY_STATS = contract("hourly_stats_csv")
_JOB_TITLES = (
    *("start_time", "Job id", "Num Hosts", "Runtime (minutes)", "memory (GB)", "Wait time (minutes)"),
    *("Instance type", "Instance Family", "Spot", "Hourly Rate", "Total Cost"),
)


def write_rows(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with output_text(path) as file:
        csv.writer(file).writerows(map(csv_value, row) for row in rows)


def _rounded(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else value or 0 for value in np.round(values, 6).tolist()]


def write_hourly_stats(folder: Path, hours: Hours) -> None:
    cells = np.column_stack([hours.on_demand.sum(axis=1), hours.spot, hours.instance_hours, hours.on_demand])
    rows = ([hour, *_rounded(row)] for hour, row in enumerate(cells))
    write_rows(folder / "hourly_stats.csv", [[*_HOURLY_STATS.names, *hours.families], *rows])
    totals = {
        "Instance Hours": hours.instance_hours.sum(),
        "OnDemand Instance Hours": hours.on_demand_instance_hours,
        "OnDemand Costs": hours.on_demand.sum(),
        "Spot Instance Hours": hours.spot_instance_hours,
        "Spot Costs": hours.spot.sum(),
        **{
            f"{name} OD Costs": cost
            for name, cost in zip(hours.families, hours.on_demand.sum(0), strict=True)
        },
    }
    sums = np.array(list(totals.values()))
    summary: list[list[Any]] = [["Total", *_rounded(sums)], ["Hourly average", *_rounded(sums / len(hours))]]
    write_rows(folder / "summary_stats.csv", [["", *totals], *summary])


def write_summary(folder: Path, bins: Bins) -> None:
    rows: list[list[Any]] = [
        [
            "MemorySize",
            *(cell for label in bins.time_labels for cell in (f"{label} Minutes", "<--", "<--")),
            "",
        ],
        ["", *BIN_MEASURES * len(bins.time_labels), ""],
    ]
    for label, sums in zip(bins.memory_labels, bins.sums.transpose(1, 2, 0).tolist(), strict=True):
        cells = (cell for count, run, wait in sums for cell in (int(count), run or 0, wait or 0))
        rows.append([f"{label}GB", *cells, ""])
    # Scripts that read this file skip three lines.
    note = "\nNote: All memory sizes are in GB, all times are in MINUTES (not hours)\n" + " " * 16 + "\n"
    with output_text(folder / "summary.csv") as file:
        file.write(note + "".join(",".join(map(str, row)) + "\n" for row in rows))


def hourly_files(folder: Path) -> list[Path]:
    found = (folder / "hourly-files").glob("hourly-*.csv")
    return sorted(path for path in found if re.fullmatch(r"hourly-\d+", path.stem))


def write_hourly_files(folder: Path, jobs: pa.Table) -> None:
    """Writes a file for each hour in which jobs started, and removes those of an earlier analysis."""
    (folder / "hourly-files").mkdir(exist_ok=True)
    for old in hourly_files(folder):
        old.unlink()
    jobs = jobs.sort_by("start")
    start, minutes = jobs["start"].to_numpy().astype(np.int64), np.round(jobs["minutes"].to_numpy(), 4)
    cells = [
        pc.replace_substring(pa.array(start, pa.timestamp("s")).cast(pa.string()), " ", "T"),
        text_cells(single(jobs["job_id"])),
        jobs["hosts"],
        pa.array(minutes),
        jobs["memory"],
        pa.array(np.round(jobs["wait_minutes"].to_numpy(), 4), from_pandas=True),
        text_cells(single(jobs["instance_type"])),
        text_cells(single(jobs["family"])),
        pc.if_else(jobs["is_spot"], "True", "False"),
        jobs["rate"],
        pa.array(np.round(jobs["hosts"].to_numpy() * minutes / 60 * jobs["rate"].to_numpy(), 6)),
    ]
    lines = pc.binary_join_element_wise(*(cell.cast(pa.string()).fill_null("") for cell in cells), ",")
    for hour, first, count in zip(
        *np.unique(start // 3600, return_index=True, return_counts=True), strict=True
    ):
        text = "\n".join([",".join(_JOB_TITLES), *lines.slice(first, count).to_pylist(), ""])
        (folder / "hourly-files" / f"hourly-{hour}.csv").write_bytes(text.encode())


def read_hourly_files(folder: Path) -> pa.Table:
    types = dict(zip(_JOB_TITLES, [pa.timestamp("s"), *JOBS.types[1:]], strict=False))
    options = pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types))
    tables = []
    for path in hourly_files(folder):
        try:
            table = pyarrow.csv.read_csv(
                path, pyarrow.csv.ReadOptions(use_threads=False), convert_options=options
            )
        except (pa.ArrowInvalid, pa.ArrowKeyError) as error:
            raise InputError(str(error), file=str(path)) from None
        for title in types:
            if table[title].null_count and title != "Wait time (minutes)":
                line = pc.index(table[title].is_null(), True).as_py() + 2
                raise InputError(f"{title} is empty; analyse the jobs again", line, str(path))
        tables.append(table.set_column(0, "start", table[0].cast(pa.int64())).rename_columns(JOBS.names))
    if not tables:
        raise InputError(
            "it has no hourly-*.csv files; analyse jobs first", file=str(folder / "hourly-files")
        )
    return pa.concat_tables(tables).cast(JOBS)


def read_hourly_stats(path: Path, currency: str, warn: Callable[[str], None]) -> Hours:
    hour, _, spot, used = _HOURLY_STATS.names
    try:
        table = read_table(
            path, _HOURLY_STATS, strict=True, others=_HOURLY_STATS.field(spot), currency=currency
        )
        if not table.rows:
            raise InputError("there is no hour below the header; analyse the jobs again", table.header_line)
    except InputError as error:
        raise error.in_file(str(path)) from None
    for warning in table.warnings:
        warn(f"Warning: {warning.in_file(str(path))}")
    families = [name for name in table.header.positions if name not in _HOURLY_STATS.names]
    hours = np.array([row.values[hour] for row in table.rows])
    grid = np.zeros((np.ptp(hours) + 1, len(families) + 2))
    cells = [[row.values[name] for name in (used, spot, *families)] for row in table.rows]
    grid[hours - hours.min()] = np.array(cells, float)
    return Hours(families, grid[:, 2:], grid[:, 1], grid[:, 0], np.nan)
