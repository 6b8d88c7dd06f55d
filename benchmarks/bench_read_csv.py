"""Reading and writing the job CSV, beside bare pyarrow, which checks nothing. The files are synthetic."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Result, measure, measure_python
from corehours.accounting.cost.hcs.job_csv import write_hcs_csv
from corehours.outputs.export.job_csv import write_job_csv
from corehours.readers.csv.reader import JobCsvReader
from corehours.readers.driver import file_source, read_batches
from corehours.schemas.arrow import conform

_READ = "import sys, benchmarks.bench_read_csv as b; b.read(b.Path(sys.argv[1]))"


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
    if not quick:
        large = scratch / "large.csv"
        with large.open("wb") as file:
            file.writelines([plain.read_bytes()] * 3)
        ours, baseline = measure_python(_READ, large), measure_python(_READ, plain)
        yield Result("job CSV, 3 times the size", ours, 3 * count, "1 time", baseline, "equal memory")
