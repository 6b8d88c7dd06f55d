"""Small files share their files of job records, and yet each comes and goes by itself."""

import os

import pyarrow.parquet as pq
import pytest

from corehours.core.database import connect
from corehours.core.site import Site
from corehours.engine.ingest.forget import forget
from corehours.engine.state import State
from corehours.store.parquet import attach_parts, read_parts
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.sites import build, csv_site, query

FEBRUARY = JANUARY + 35 * DAY


@pytest.fixture
def site(tmp_path):
    folder = csv_site(tmp_path)
    write_jobs(folder / "in" / "a.csv", Job(1), Job(2, FEBRUARY), Job(3))
    write_jobs(folder / "in" / "b.csv", Job(4, user="bob"), Job(5, FEBRUARY, user="bob"))
    write_jobs(folder / "in" / "c.csv", Job(6))
    return folder


def record_files(site):
    return sorted((site / "warehouse" / "records" / "job_records").glob("*/*.parquet"))


def origins(site):
    return query(site, "SELECT job_id::INT, source_file[4], source_line FROM job_runs ORDER BY ALL")


def test_each_file_keeps_its_own_records_as_others_grow_and_go(site):
    build(site)
    assert len(record_files(site)) == 2
    assert origins(site) == [(1, "a", 2), (2, "a", 3), (3, "a", 4), (4, "b", 2), (5, "b", 3), (6, "c", 2)]
    state = State(Site.locate(site))
    (of_b,) = [reading.parts for reading in state.readings.values() if reading.path == "in/b.csv"]
    assert read_parts("job_records", of_b)["job_id"].to_pylist() == ["4", "5"]
    assert [part.bounds["job_number"] for part in of_b] == [[4, 4], [5, 5]]
    with connect() as connection:
        attach_parts(connection, "job_records", of_b)
        assert connection.sql("SELECT job_id FROM job_records ORDER BY 1").fetchall() == [("4",), ("5",)]

    with (site / "in" / "c.csv").open("a") as file:
        file.write(Job(7).line)
    forget(Site.locate(site), site / "in" / "b.csv")
    build(site)
    assert origins(site) == [(1, "a", 2), (2, "a", 3), (3, "a", 4), (6, "c", 2), (7, "c", 3)]
    kept = [job for path in record_files(site) for job in pq.read_table(path)["job_id"].to_pylist()]
    assert sorted(kept) == ["1", "2", "3", "6", "7"]


def test_what_a_list_names_was_flushed_before_it(site, monkeypatch):
    flushed, replace, fsync = set(), os.replace, os.fsync
    seen = set()

    def flushing(descriptor):
        fsync(descriptor)
        flushed.add(os.fstat(descriptor).st_ino)

    def replacing(source, target):
        name = os.path.basename(target)  # noqa: PTH119
        if folder := {"ledger.json": "archive", "readings.json": "records", "staged.json": "parts"}.get(name):
            files = [
                path
                for path in (site / "warehouse" / folder).rglob("*")
                if path.suffix in (".zst", ".parquet")
            ]
            assert {path.stat().st_ino for file in files for path in (file, file.parent)} <= flushed
            seen.update([folder] if files else [])
        replace(source, target)

    monkeypatch.setattr(os, "fsync", flushing)
    monkeypatch.setattr(os, "replace", replacing)
    build(site)
    assert seen == {"archive", "records", "parts"}
