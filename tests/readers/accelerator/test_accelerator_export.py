from collections import Counter

import pytest

from corehours.accounting.jobs.direct import read_file
from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from tests.support.files import shared
from tests.support.fuzzing import check_cuts, check_damage, lines_in
from tests.support.pbs import T, log, pick
from tests.support.reading import read, runs

SAMPLE = "public/accelerator/sql_output.txt"


def row(job=1, start=T + 5, end=T + 105, resources="linux64", status=0, paused=0):
    return f" {job} {T} {start} {end} {resources} {status} 512 900 1.5e+03 {paused} \n"


def test_the_public_sample():
    rows = runs(shared(SAMPLE))
    assert len(rows) == 271
    reused = {job for job, count in Counter(run["job_id"] for run in rows).items() if count == 2}
    assert reused == {"1258", "1272", "1274"}
    expected = 0
    for words in filter(None, map(str.split, shared(SAMPLE).read_text().splitlines())):
        expected += int(words[4].partition("CORES/")[2] or 1) * (int(words[3]) - int(words[2]))
    assert sum(run["num_cores"] * run["run_seconds"] for run in rows) == expected
    # cputime is in milliseconds: HPC Cost Simulator's 1,799,970 seconds cannot fit into these 301.
    names = ("run_seconds", "cpu_seconds", "max_mem_gb", "peak_mem_gb")
    assert pick([run for run in rows if run["job_id"] == "1305"], *names) == [
        (301, 1799.97, 2000 / 1024, 1492 / 1024)
    ]


def test_licences_stay_apart_after_merging(tmp_path):
    [run] = runs(log(tmp_path, row(resources="{CORES/8 License:spice#2 License:drc}")))
    assert run["licenses"] == "spice=2,drc=1"


def test_tcl_words(tmp_path):
    words = ("{}", r"CORES/2\ RAM#1024", "{CORES/8 {License:spice#2} License:drc}", r"{odd\} CORES/3}")
    rows = read(log(tmp_path, *(row(resources=word) for word in words))).table().to_pylist()
    assert pick(rows, "num_cores", "max_mem_gb", "licenses") == [
        (1, None, None),
        (2, 1, None),
        (8, None, "spice=2,drc=1"),
        (3, None, None),
    ]


def test_no_time_and_suspension(tmp_path):
    lines = (row(1, end=0), row(2, 0, 0), row(3, "{}"), row(4, status=255, paused=30), row(5, paused=30_000))
    assert sorted(pick(runs(log(tmp_path, *lines)), "job_id", "state", "start_time", "run_seconds")) == [
        ("1", "running", 5, 0),
        ("2", "pending", None, None),
        ("3", "cancelled", None, None),
        ("4", "failed", 5, 70),
        ("5", "completed", 5, 100),
    ]


def test_bad_rows_and_fields(tmp_path):
    bad = (row(resources="a b"), row(resources="{a"), row(job="x"), row(end="soon"), " 1 2 3\n")
    batch = read(log(tmp_path, row(), row(), *bad, row(status="?"), row()[:30])).batch
    assert [rejection.line for rejection in batch.rejected] == [3, 4, 5, 6, 7]
    assert (batch.kept, batch.skipped) == (3, {"unfinished last line": 1})
    assert batch.warnings["exitstatus cannot be read and was left out. Check the value in the file"] == (1, 8)
    with pytest.raises(InputError, match="max_fields"):
        read_file(tmp_path / "log", limits=Limits(max_fields=5))


def test_damage_chunks_and_nights(tmp_path):
    check_cuts(shared(SAMPLE), tmp_path)
    check_damage(shared(SAMPLE), tmp_path, lines_in)
