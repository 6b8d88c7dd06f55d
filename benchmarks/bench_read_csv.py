"""Reading and writing the job CSV, beside bare pyarrow, which checks nothing. The files are synthetic."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.harness import Result, measure, measure_python
from corehours.accounting.cost.hcs.job_csv import write_hcs_csv
from corehours.core.settings.reading import ReadingSettings
from corehours.outputs.export.job_csv import write_job_csv
from corehours.readers.csv.reader import JobCsvReader
from corehours.readers.driver import file_source, read_batches
from corehours.readers.registry import recognise
from corehours.schemas.arrow import conform

_READ = "import sys, benchmarks.bench_read_csv as b; b.read(b.Path(sys.argv[1]))"
_MAPPING = {
    "job_id": "name",
    "submit_time": "submitted",
    "start_time": "to_timestamp(submitted + waited)",
    "finish_time": "to_timestamp(submitted + waited + ran)",
    "num_cores": "ceil(cpu_milli / 1000)",
    "num_hosts": "nodes",
    "max_mem_gb": "memory_mib / 1024",
}


def _runs(count: int) -> pa.Table:
    chance = np.random.default_rng(1)

    def names(prefix: str, kinds: int) -> pa.Array:
        return pa.array([f"{prefix}{n}" for n in range(kinds)]).take(chance.integers(kinds, size=count))

    submit = 1_767_225_600 + np.arange(count) * 25
    wait, run = chance.integers(7200, size=count), chance.lognormal(7, 2, count).round().clip(1, 600_000)
    cores = 2 ** chance.integers(8, size=count)
    times = {"submit_time": submit, "start_time": submit + wait, "finish_time": submit + wait + run}
    sizes = {"num_cores": cores, "num_hosts": np.ceil(cores / 32), "max_mem_gb": cores * 3.75}
    texts = {"queue": names("queue", 6), "account": names("lab", 40), "user_name": names("user", 500)}
    rest = {"run_seconds": run, "exit_status": 0, "state": "completed"}
    return conform("job_runs", {"job_id": np.arange(count), **times, **sizes, **texts, **rest})


def _as_german_excel(source: Path, target: Path) -> None:
    with source.open() as lines, target.open("w", newline="\r\n") as file:
        for line in lines:
            cells = line.replace(",", ";").replace(".", ",").split(";")
            file.write(";".join(f"{c[8:10]}.{c[5:7]}.{c[:4]} {c[11:]}" if "T" in c else c for c in cells))


def read(path: Path) -> None:
    assert not any(
        batch.rejected for batch, _ in read_batches(JobCsvReader, file_source(path, "Europe/Berlin"))
    )


def _read_table(path: Path, columns: dict[str, str]) -> None:
    source = file_source(path, "Europe/Berlin", ReadingSettings(columns=columns))
    reader = recognise(source)
    assert reader and not any(batch.rejected for batch, _ in read_batches(reader, source))


def _other_tables(runs: pa.Table, scratch: Path) -> Iterator[Result]:
    """The same jobs with the same ten facts each, beside a job CSV."""
    names = {name: runs[name] for name in ("queue", "account", "user_name")}
    times = {name: runs[name].cast(pa.timestamp("s")) for name in _MAPPING if name.endswith("_time")}
    ours = pa.table({name: runs[name] for name in _MAPPING} | times | names)
    submit, start, finish = (time.cast(pa.int64()).to_numpy() for time in times.values())
    theirs = pa.table(
        {"name": runs["job_id"], "submitted": submit, "waited": start - submit, "ran": finish - start}
        | {"cpu_milli": runs["num_cores"].to_numpy() * 1000, "nodes": runs["num_hosts"]}
        | {"memory_mib": runs["max_mem_gb"].to_numpy() * 1024, **names}
    )
    for name, table in (("ours", ours), ("theirs", theirs)):
        csv.write_csv(table, scratch / f"{name}.csv", csv.WriteOptions(quoting_style="none"))
        parquet.write_table(table, scratch / f"{name}.parquet")
    # The first reading pays for imports and for DuckDB's start.
    csv.write_csv(theirs[:10], scratch / "first.csv")
    _read_table(scratch / "first.csv", _MAPPING)
    baseline = measure(lambda: _read_table(scratch / "ours.csv", {}))
    for name, file, columns, goal in (
        ("a mapped CSV, 4 expressions", "theirs.csv", _MAPPING, "2/3 of the speed"),
        ("Parquet", "ours.parquet", {}, "faster"),
        ("mapped Parquet, 4 expressions", "theirs.parquet", _MAPPING, "faster"),
    ):
        cost = measure(lambda f=file, c=columns: _read_table(scratch / f, c))
        yield Result(f"read {name}", cost, len(runs), "job CSV", baseline, goal)


def _bare(path: Path, delimiter: str) -> None:
    csv.read_csv(path, csv.ReadOptions(use_threads=False), csv.ParseOptions(delimiter=delimiter))


def run(scratch: Path, quick: bool) -> Iterator[Result]:
    count = 10_000 if quick else 1_000_000
    runs, plain, exported, german = _runs(count), *(scratch / f"{name}.csv" for name in ("a", "b", "c"))
    bare = measure(lambda: csv.write_csv(runs, exported))
    yield Result("write the job CSV", measure(lambda: write_job_csv(runs, exported)), count, "pyarrow", bare)
    write_hcs_csv(runs, plain)
    _as_german_excel(plain, german)
    for name, path, mark in (
        ("27 columns", plain, ","),
        ("exported", exported, ","),
        ("German Excel", german, ";"),
    ):
        ours, bare = measure(lambda p=path: read(p)), measure(lambda p=path, m=mark: _bare(p, m))
        yield Result(f"read the job CSV, {name}", ours, count, "pyarrow", bare, "200,000 records/s")
    yield from _other_tables(runs, scratch)
    if not quick:
        large = scratch / "large.csv"
        with large.open("wb") as file:
            file.writelines([plain.read_bytes()] * 3)
        ours, baseline = measure_python(_READ, large), measure_python(_READ, plain)
        yield Result("job CSV, 3 times the size", ours, 3 * count, "1 time", baseline, "equal memory")
