import csv

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corehours.accounting.jobs.direct import merge_readings
from corehours.outputs.export.job_csv import write_job_csv
from corehours.schemas.arrow import conform
from tests.support.files import DEMO_CAPTURES
from tests.support.job_csv import content, csv_of, job_runs, parsed, saved
from tests.support.reading import read
from tests.support.sites import build, command, make_site


@pytest.mark.parametrize("pattern", ["alder/sacct/*", "birch/reporting", "cedar/accounting/*"])
def test_real_runs_read_back_unchanged(pattern, tmp_path):
    runs = job_runs(*sorted(DEMO_CAPTURES.glob(pattern)))
    assert write_job_csv(runs, tmp_path / "out.csv") == runs.num_rows > 20
    reading = read(tmp_path / "out.csv", "Asia/Tokyo")
    assert reading.batch.rejected == []
    assert content(merge_readings([reading])) == content(runs)


def test_unknown_values_take_no_default(tmp_path):
    times = {"submit_time": 1.7e9, "start_time": 1.7e9 + 0.25, "finish_time": 1.7e9 + 9}
    run = {"job_id": ["1"], "state": "unknown", "project": "p", "ru_utime": 0.1 + 0.2, **times}
    write_job_csv(conform("job_runs", run), tmp_path / "out.csv")
    expected = conform("job_records", run | {"time_is_ambiguous": False})
    assert content(parsed(tmp_path / "out.csv").table()) == content(expected)


_NAMES = st.lists(
    st.sampled_from([*"=+-@'\",; \t\n#é1", "\ra", "None", "\n" + csv_of({})]), min_size=1, max_size=6
).map("".join)


@settings(max_examples=40)
@given(st.lists(_NAMES, min_size=1, max_size=8))
def test_odd_names_are_safe_in_a_spreadsheet_and_come_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    texts = dict.fromkeys(("job_id", "job_name", "queue"), pa.array(names))
    write_job_csv(conform("job_runs", {**texts, "state": "pending", "submit_time": 1.7e9}), path)
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["job_name"].lstrip("'") for row in rows] == [name.lstrip("'") for name in names]
    assert not any(row[name].startswith(tuple("=+-@\t\r")) for row in rows for name in texts)
    assert parsed(path).table().select(list(texts)) == pa.table(texts)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    config = 'timezone = "Asia/Tokyo"\n' + "".join(
        f'[clusters.{name}]\nscheduler = "csv"\ntimezone = "UTC"\nfiles = ["{name}.csv"]\n' for name in "ab"
    )
    folder = make_site(tmp_path_factory.mktemp("site"), config)
    # In Tokyo this is April already.
    late = {"start_time": "2026-03-31T16:00:00", "finish_time": "2026-03-31T17:00:00"}
    saved(folder, csv_of({}, late, {"start_time": ""}), "a.csv")
    saved(folder, csv_of({"job_id": "x"}), "b.csv")
    build(folder)
    return folder


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ([], ["3", "1", "x", "2"]),
        (["--cluster", "b"], ["x"]),
        (["--from", "2026-04"], ["2"]),
        (["--cluster", "a", "--to", "2026-03-31"], ["3", "1"]),
        (["--to", "2020-01"], []),
        (["--cluster", "a", "--hcs"], ["1", "2"]),
    ],
)
def test_the_command_chooses_runs(options, ids, site, tmp_path):
    outcome = command("export", "jobs", "--site", site, "--out", saved(tmp_path, "older"), *options)
    assert outcome.code == 0
    assert ("Left out 1: never started" in outcome.err) == ("--hcs" in options)
    with (tmp_path / "jobs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["job_id"] for row in rows] == ids
    assert all(row["submit_time"] == "2026-03-14T09:00:00" + "Z" * ("--hcs" not in options) for row in rows)


def test_mistakes_are_messages(site, tmp_path):
    unknown = command("export", "jobs", "--site", site, "--out", tmp_path / "x.csv", "--cluster", "z")
    folder = command("export", "jobs", "--site", site, "--out", tmp_path)
    assert (unknown.code, folder.code, list(tmp_path.iterdir())) == (2, 1, [])
    assert "no cluster 'z'" in unknown.err
    assert "cannot be written" in folder.err
