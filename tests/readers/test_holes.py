"""Logs with runs of NULs where text should be. All are synthetic."""

import gzip
import tracemalloc

import pytest

from corehours.accounting.jobs.direct import read_file
from corehours.core.settings.reading import Limits
from tests.readers.test_torn import ANN, BOB, PBS_END, PBS_OTHER, SURE_OF_THE_SECOND, listed_jobs
from tests.support.job_csv import csv_of, saved
from tests.support.reading import read_in_chunks, read_on_two_nights
from tests.support.sites import build, make_site, one_cluster, query

SMALL = Limits(max_line_bytes=2000)
LOGS = {name: first + second for name, (_, first, second) in SURE_OF_THE_SECOND.items() if name != "qstat"}
LOGS |= {"accounting": f"{ANN}\n{BOB}\n", "CSV": csv_of({}, {})}


def hole(size):
    return "\0" * size


def read(folder, text, limits=SMALL):
    return read_file(saved(folder, text), limits=limits, validate=False).batch


@pytest.mark.parametrize("name", LOGS)
def test_a_hole_at_the_start_changes_nothing(tmp_path, name):
    plain, holed = read(tmp_path, LOGS[name]), read(tmp_path, hole(300_000) + LOGS[name])
    assert plain.kept == 2
    assert (holed.tables, holed.rejected, holed.warnings) == (plain.tables, [], plain.warnings)


def test_a_hole_between_lines_is_warned_of(tmp_path):
    batch = read(tmp_path, PBS_END + hole(50_000) + PBS_OTHER + hole(16))
    assert (batch.kept, batch.rejected) == (2, [])
    assert [(count, line) for message, (count, line) in batch.warnings.items() if "NUL" in message] == [
        (2, 2)
    ]


def test_the_two_ends_of_a_hole_are_not_joined(tmp_path):
    # Together they would be a run of Ann's on Bob's 64 cores.
    beginning, end = PBS_END.partition("ctime=")[0], "ctime=" + PBS_OTHER.partition("ctime=")[2]
    batch = read(tmp_path, PBS_OTHER + beginning + hole(4096) + end)
    assert batch.kept == 1
    assert [rejection.line for rejection in batch.rejected] == [2, 2]


def test_a_hole_does_not_join_two_jobs_of_qstat(tmp_path):
    first, second = listed_jobs()
    torn = first.partition("    job_state")[0] + hole(4096) + second[second.index("    job_state") :]
    batch = read(tmp_path, torn + second, Limits())
    assert batch.tables["job_records"]["job_id"].to_pylist() == [second.split()[2].partition(".")[0]]
    assert len(batch.rejected) == 2


def test_chunks_and_nights_may_end_inside_a_hole(tmp_path):
    text = hole(3000) + PBS_END + hole(700) + PBS_OTHER + PBS_END[:50] + hole(20) + PBS_END + PBS_OTHER
    path = saved(tmp_path, text)
    whole = read_in_chunks(path, 2**20)
    assert (len(whole[0]), len(whole[1])) == (4, 1)
    assert [size for size in (7, 100, 1000) if read_in_chunks(path, size) != whole] == []
    assert [
        cut for cut in range(3300, len(text), 150) if read_on_two_nights(path, cut, tmp_path) != whole
    ] == []


@pytest.mark.deep
def test_a_long_hole_is_archived_and_read_in_little_memory(tmp_path):
    size = 200 * 2**20
    site = make_site(tmp_path, one_cluster("pbs", "log.gz", more="[limits]\nmax_line_bytes = 2000"))
    (site / "log.gz").write_bytes(gzip.compress(bytes(2**20)) * 200 + gzip.compress(PBS_END.encode()))
    build(site)
    with (site / "log.gz").open("ab") as file:
        file.write(gzip.compress(PBS_OTHER.encode()))
    build(site)
    assert query(site, "SELECT job_id, source_line FROM job_runs ORDER BY 1") == [("7", 1), ("8", 2)]
    tracemalloc.start()
    read_file(site / "log.gz", validate=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 3
