"""Tables of jobs in their own columns, as CSV and as Parquet."""

import gzip
import io
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from corehours.accounting.jobs.direct import merge_readings
from corehours.core.errors import InputError
from corehours.core.settings.reading import ReadingSettings
from corehours.readers.csv.proposal import propose_mapping
from corehours.readers.csv.reader import JobCsvReader
from corehours.readers.driver import file_source, joined, read_batches
from tests.support.files import shared
from tests.support.job_csv import content, csv_of, job_runs, parsed, saved

EAGLE = {
    "num_cores": "processors_req",
    "num_hosts": "nodes_req",
    "num_gpus": "gpus_req",
    "max_mem_gb": "mem_req / 1024",
    "finish_time": "end_time",
}
OPENB = {
    "job_id": "name",
    "submit_time": "to_timestamp(1672531200 + creation_time)",
    "start_time": "to_timestamp(1672531200 + scheduled_time)",
    "finish_time": "to_timestamp(1672531200 + deletion_time)",
    "num_cores": "ceil(cpu_milli / 1000)",
    "num_gpus": "num_gpu",
}
OWN = {"job_id": "id", "start_time": "began", "finish_time": "ended", "num_cores": "ceil(milli / 1000)"}
TABLE = "id,began,ended,milli\n"
TIMES = "2026-03-14 10:00:00,2026-03-14 11:00:00"


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def as_parquet(table, path, **options):
    pq.write_table(table if isinstance(table, pa.Table) else pa.table(table), path, **options)
    return path


def trace(name, form, folder):
    path = shared(f"public/traces/{name}.csv.gz")
    if form == "csv":
        return path
    if name == "eagle":
        return shared("public/traces/eagle.parquet")
    return as_parquet(pyarrow.csv.read_csv(path), folder / "pods.parquet")


def runs_of(*paths, timezone="UTC", **settings):
    readings = [parsed(path, timezone, **settings) for path in paths]
    assert not any(reading.batch.rejected for reading in readings)
    return merge_readings(readings, kept=ReadingSettings(**settings).keep_columns).to_pylist()


def hours(runs, size):
    return round(sum(float(run[size]) * (run["run_seconds"] or 0) for run in runs) / 3600, 4)


def rows_of(folder, text, columns, timezone="UTC", **settings):
    reading = parsed(saved(folder, text), timezone, columns=columns, **settings)
    return reading.table().to_pylist(), reading.batch


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("is_proposed", [False, True])
def test_eagle_has_its_published_totals(tmp_path, form, is_proposed):
    path, settings = trace("eagle", form, tmp_path), {"columns": EAGLE, "count_every_row": True}
    if is_proposed:
        proposal = propose_mapping(file_source(path).head)
        settings = {"columns": proposal.columns, "count_every_row": proposal.count_every_row}
    runs = runs_of(path, timezone="America/Denver", **settings)
    assert len(runs) == len({run["run_id"] for run in runs}) == 1000
    assert [hours(runs, size) for size in ("num_cores", "num_gpus", "num_hosts")] == [
        113557.3411,
        10.135,
        23158.1433,
    ]
    assert sum(run["wait_seconds"] for run in runs) == 345419
    assert sum(run["state"] == "timeout" for run in runs) == 15
    assert len({run["user_name"] for run in runs}) == 15


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("is_proposed", [False, True])
def test_the_pods_have_their_published_totals(tmp_path, form, is_proposed):
    path = trace("openb_pods", form, tmp_path)
    columns = propose_mapping(file_source(path).head).columns if is_proposed else OPENB
    runs = runs_of(path, timezone="Europe/Berlin", columns=columns, keep_columns=["cpu_milli"])
    waits = [run["wait_seconds"] for run in runs if run["start_time"]]
    assert (len(runs), len(waits), sum(waits), max(waits)) == (8152, 7255, 444748, 14330)
    assert (hours(runs, "num_cores"), hours(runs, "num_gpus")) == (698071.7642, 59612.2106)
    assert round(hours(runs, "cpu_milli") / 1000, 4) == 696260.4426
    assert {run["num_hosts"] for run in runs} == {None}


def test_shares_of_gpus(tmp_path):
    columns = OPENB | {"num_gpus": "num_gpu * gpu_milli / 1000"}
    assert hours(runs_of(trace("openb_pods", "csv", tmp_path), columns=columns), "num_gpus") == 51470.6742


def test_the_default_merges_eagles_array_and_says_so():
    reading = parsed(shared("public/traces/eagle.csv.gz"), columns=EAGLE)
    assert merge_readings([reading]).num_rows == 552
    assert [n for message, (n, _) in reading.batch.warnings.items() if "count_every_row" in message] == [448]


def test_every_row_counts_once_from_overlapping_files(tmp_path):
    whole = shared("public/traces/eagle.csv.gz")
    header, *lines = gzip.decompress(whole.read_bytes()).decode().splitlines(True)
    lines.sort(key=lambda line: line.split(",")[12])
    early, late = (
        saved(tmp_path, header + "".join(lines[:700]), "a"),
        saved(tmp_path, header + "".join(lines[300:]), "b"),
    )
    for paths in ([early, late], [late, whole, early, shared("public/traces/eagle.parquet")]):
        runs = runs_of(*paths, columns=EAGLE, count_every_row=True)
        assert (len(runs), hours(runs, "num_cores")) == (1000, 113557.3411)


def test_tasks_that_share_an_id_are_followed_from_waiting_to_finished(tmp_path):
    waits, runs, ended = {"start_time": "", "finish_time": ""}, {"finish_time": ""}, {}
    later = {"finish_time": "2026-03-14T12:00:00"}
    nights = [[waits] * 4, [waits, runs, runs, runs], [ended, ended], [later, later]]
    paths = [
        saved(tmp_path, csv_of(*(row | {"job_id": "7"} for row in rows)), f"{n}.csv")
        for n, rows in enumerate(nights)
    ]
    states = [
        sorted(run["state"][0] for run in runs_of(*paths[:n], count_every_row=True)) for n in (1, 2, 3, 4)
    ]
    assert list(map("".join, states)) == ["pppp", "prrr", "ccpr", "cccc"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("mili", "the file has no column mili (is milli meant?)"),
        ("ceil(cpus / 1000)", "the file has no column cpus"),
        ("Number of CPUs", "the file has no column Number of CPUs"),
        ("ceil(milli / ", "syntax error"),
        ("ceiling_of(milli)", "ceiling_of does not exist"),
        ("id / 1000", "it fails for id 'a', and for every other row"),
        ("epoch(now())", "can change from one night to the next"),
        ("random()", "can change from one night to the next"),
        ("sum(milli)", "is an aggregate"),
        ("row_number() OVER ()", "window function"),
        ("(SELECT count(*) FROM 'jobs.csv')", "subquery"),
        ("len(read_text('jobs.csv'))", "cannot read files"),
        ("1; SELECT 2", "more than one statement"),
    ],
)
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_wrong_mapping_refuses_the_file(tmp_path, value, cause, form):
    path = saved(tmp_path, f"{TABLE}a,{TIMES},1500\nb,{TIMES},1000\n")
    if form == "parquet":
        path = as_parquet(pyarrow.csv.read_csv(path), tmp_path / "jobs.parquet")
    with pytest.raises(InputError) as refusal:
        parsed(path, columns=OWN | {"num_cores": value})
    for part in (path.name, f'columns.num_cores = "{value}"', cause, "columns are id, began, ended, milli"):
        assert part in str(refusal.value)


def test_a_key_that_is_none_of_our_columns(tmp_path):
    with pytest.raises(InputError, match=r"no column end_time \(is finish_time meant"):
        rows_of(tmp_path, f"{TABLE}a,{TIMES},1\n", OWN | {"end_time": "ended"})


def test_a_value_on_which_it_fails_costs_its_row(tmp_path):
    cells = ["1500", "lots", "", "2000.0", "NULL", " 3e3 ", "0"]
    text = TABLE + "".join(f"j{n},{TIMES},{cell}\n" for n, cell in enumerate(cells))
    rows, batch = rows_of(tmp_path, text, OWN | {"num_gpus": "3000 / milli"})
    assert [row["num_cores"] for row in rows] == [2, None, 2, None, 3]
    assert [(line, reason) for line, reason, _ in batch.rejected] == [
        (3, "columns.num_cores = \"ceil(milli / 1000)\": it fails for milli 'lots'"),
        (8, "columns.num_gpus = \"3000 / milli\": it fails for milli '0'"),
    ]
    assert {(row["max_mem_gb"], row["num_hosts"]) for row in rows} == {(None, None)}


@pytest.mark.parametrize(
    ("key", "sql", "a", "b", "expected"),
    [
        ("num_gpus", "greatest(a, b)", "9", "10", 10),
        ("num_gpus", "a // b", "9.0", "2", 4),
        ("num_gpus", "coalesce(a, b)", "N/A", "2", 2),
        ("num_gpus", "CASE WHEN a = 'None' THEN 0 ELSE b END", "None", "2", 0),
        ("num_gpus", "len(string_split(a, ':'))", "12", "", 1),
        ("num_gpus", "list_sum([x::INT FOR x IN a.string_split('+')])", "1+2", "", 3),
        ("job_name", "a || '.' || b", "007", "1.50", "007.1.50"),
        ("job_name", "upper(a)", "12", "", "12"),
        ("queue", "CASE WHEN a > b THEN 'wide' ELSE 'narrow' END", "10", "9", "wide"),
        ("queue", "CASE WHEN a = 0 THEN 'cpu' ELSE 'gpu' END", "0.25", "", "gpu"),
        ("cpu_seconds", "a * b", "1-00:00:10", "2", 172820),
        ("cpu_seconds", "date_diff('second', a, b)", "2026-03-28 12:00:00", "2026-03-29 12:00:00", 23 * 3600),
        ("finish_time", "a + to_seconds(b)", "2026-03-29 01:00:00", "7200", utc(2026, 3, 29, 2)),
        ("finish_time", "a + to_seconds(b)", "29 Mar 2026 01:00", "7\xa0200", utc(2026, 3, 29, 2)),
        ("finish_time", "a + b", "29.03.2026 01:00", "2:00:00", utc(2026, 3, 29, 2)),
        ("finish_time", "to_timestamp(a + b)", "1774742400", "60.0", utc(2026, 3, 29, 0, 1)),
        ("finish_time", "a + b", "1774742400", "60", utc(2026, 3, 29, 0, 1)),
        ("finish_time", "epoch_ms(a)", "1774742400000", "", utc(2026, 3, 29)),
        ("finish_time", "a AT TIME ZONE b", "2026-03-29 01:00:00", "UTC", utc(2026, 3, 29, 1)),
        ("finish_time", "a || ' ' || b", "2026-03-29", "01:00:00", utc(2026, 3, 29)),
        ("finish_time", "a || ' ' || b", "03/29/2026", "01:00:00", utc(2026, 3, 29)),
        ("finish_time", "strptime(a, '%d/%m/%Y')", "01/04/2026", "", utc(2026, 3, 31, 22)),
    ],
)
def test_cells_have_the_types_that_they_show(tmp_path, key, sql, a, b, expected):
    text = f"id,began,ended,milli,a,b\n1,{TIMES},1000,{a},{b}\n"
    (row,), _ = rows_of(tmp_path, text, OWN | {key: sql}, "Europe/Berlin")
    assert row[key] == expected


def test_an_unknown_zone_in_one_row(tmp_path):
    text = "id,began,ended,milli,zone\n" + "".join(f"1,{TIMES},1,{z}\n" for z in ("UTC", "Nowhere", "UTC"))
    rows, batch = rows_of(tmp_path, text, OWN | {"start_time": "began AT TIME ZONE zone"})
    assert (len(rows), [line for line, _, _ in batch.rejected]) == (2, [3])


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    header = ";Job Nr.;Start;End;Mem (MB);CPU share\r\n"
    row = "{};x;14.03.2026 10:00;14.03.2026 11:00;{};1,5\r\n"
    text = "\ufeffJobs of 2026\r\n\r\n" + header + row.format(0, "1.024") + header + row.format(1, "2.048,0")
    columns = {
        "job_id": "column0",
        "job_name": "Job Nr.",
        "start_time": "start",
        "finish_time": "End",
        "max_mem_gb": '"Mem (MB)" / 1024',
        "num_cores": "ceil(cpu_share)",
        "num_hosts": 1,
    }
    rows, batch = rows_of(tmp_path, text, columns)
    names = ("source_line", "job_id", "job_name", "max_mem_gb", "num_cores", "num_hosts")
    assert [tuple(map(row.get, names)) for row in rows] == [(4, "0", "x", 1, 2, 1), (6, "1", "x", 2, 2, 1)]
    assert not batch.rejected


@pytest.mark.parametrize(
    "titles",
    [
        ["job_id", "start_time", "finish_time", "num_cores"],
        ["Nr", "Start", "End", "CPUs"],
        ["id", "beg", "till", "n"],
    ],
)
def test_a_workbook(tmp_path, titles):
    book = openpyxl.Workbook()
    for row in (
        ["March"],
        titles,
        [7, datetime.fromisoformat("2026-03-14 10:00"), "2026-03-14 11:00", 1.234],
    ):
        book.active.append(row)
    book.save(tmp_path / "jobs.xlsx")
    columns = dict(zip(OWN, titles, strict=True)) | {"num_cores": f"ceil({titles[3]})"}
    assert hours(runs_of(tmp_path / "jobs.xlsx", columns=columns), "num_cores") == 2


def test_the_result_does_not_depend_on_chunks(tmp_path):
    cells = ["1500", "", "2000.5", "x", '"1\n2"', "7"] * 3
    path = saved(tmp_path, TABLE + "".join(f"j{n},{TIMES},{cell}\n" for n, cell in enumerate(cells)))
    source = file_source(path, settings=ReadingSettings(columns=OWN))
    whole, parts = (
        joined(b for b, _ in read_batches(JobCsvReader, source, chunk_bytes=n)) for n in (9999, 80)
    )
    assert whole.kept == 12
    assert (parts.tables, parts.rejected) == (whole.tables, whole.rejected)


def test_a_job_csv_beside_mapped_tables_is_read_as_it_is(tmp_path):
    (row,), _ = rows_of(tmp_path, csv_of({}), OWN)
    assert (row["job_id"], row["num_cores"]) == ("1", 4)


def test_parquet_with_our_columns_equals_the_csv(tmp_path):
    path = saved(
        tmp_path, csv_of({"user": "ann", "run_time": 5400}, {"start_time": "", "state": "cancelled"})
    )
    parquet = as_parquet(pyarrow.csv.read_csv(path), tmp_path / "jobs.parquet")
    assert content(job_runs(parquet)) == content(job_runs(path))
    assert content(job_runs(saved(tmp_path, gzip.compress(parquet.read_bytes()), "z"))) == content(
        job_runs(path)
    )


@pytest.mark.parametrize("as_text", [False, True])
def test_parquets_types(tmp_path, as_text):
    """An edited file is kept as its text, which must read the same."""
    table = {
        "Job ID": [123456789012.0, 2.0],
        "user": pa.array(["ann", None]).dictionary_encode(),
        "queue": pa.array([b"gr\xfcn", b""], pa.binary()),
        "day": [date(2026, 3, 14)] * 2,
        "start_time": pa.array([1773482400_000_000_999] * 2, pa.timestamp("ns")),
        "finish_time": pa.array([1773655200] * 2, pa.timestamp("s", "Asia/Tokyo")),
        "run_time": pa.array([timedelta(hours=49), None], pa.duration("ns")),
        "num_cores": pa.array([Decimal("8.00"), Decimal("1.50")]),
        "max_mem_gb": pa.array([7.3, 1], pa.float32()),
        "nodes": [["n1", "n2"], []],
        "licenses": pa.array([[("vcs", 2)], None], pa.map_(pa.string(), pa.int32())),
        "asked": [{"gpus": 3}, None],
        "io_gb": pa.array([Decimal("2.5"), None], pa.decimal256(76, 38)),
        "cpu.time": [float("nan"), 1.0],
    }
    columns = {
        "submit_time": "day",
        "num_hosts": "len(nodes)",
        "node_list": "nodes",
        "num_gpus": "asked.gpus",
        "cpu_seconds": "cpu.time",
        "time_limit_seconds": "run_time * 2",
    }
    path = as_parquet(table, tmp_path / "jobs.parquet")
    if as_text:
        path = saved(tmp_path, file_source(path).head)
    reading = parsed(path, "Europe/Berlin", columns=columns)
    (row,) = reading.table().to_pylist()
    expected = {
        "job_id": "123456789012",
        "user_name": "ann",
        "queue": "grün",
        "submit_time": utc(2026, 3, 13, 23),
        "start_time": utc(2026, 3, 14, 9),
        "finish_time": utc(2026, 3, 16, 10),
        "run_seconds": 49 * 3600,
        "time_limit_seconds": 98 * 3600,
        "num_cores": 8,
        "max_mem_gb": 7.3,
        "num_hosts": 2,
        "node_list": "n1,n2",
        "licenses": "vcs=2",
        "num_gpus": 3,
        "io_gb": 2.5,
        "cpu_seconds": None,
    }
    assert {name: row[name] for name in expected} == expected
    ((line, reason, text),) = reading.batch.rejected
    assert (line, reason, text[:5]) == (3, "num_cores is '1.5'; it must be a whole number", '"2.0"')


def test_the_summary_file_of_a_folder_of_parts_has_no_rows(tmp_path):
    table, parts = pyarrow.csv.read_csv(io.BytesIO(csv_of({}).encode())), []
    pq.write_to_dataset(table, tmp_path, metadata_collector=parts)
    pq.write_metadata(table.schema, tmp_path / "_metadata", metadata_collector=parts)
    assert parsed(tmp_path / "_metadata").batch.records == 0


def test_parquet_that_is_cut_short_or_no_table_of_jobs(tmp_path):
    path = as_parquet({"price": [1.0]}, tmp_path / "prices.parquet")
    with pytest.raises(InputError, match="Parquet without the columns of the job CSV"):
        parsed(path)
    with pytest.raises(InputError, match="Parquet file is damaged or cut short"):
        parsed(saved(tmp_path, path.read_bytes()[:-20]))


def test_a_proposal_for_a_wait_and_a_run_time(tmp_path):
    text = ",Submitted,Wait (min),Elapsed,Alloc CPUs,Req CPUs,Mem KB\n0,1774742400,2,1:00:00,8.0,4,2097152\n"
    (row,), _ = rows_of(tmp_path, text, propose_mapping(text).columns)
    assert (row["start_time"], row["finish_time"]) == (utc(2026, 3, 29, 0, 2), utc(2026, 3, 29, 1, 2))
    assert (row["job_id"], row["num_cores"], row["max_mem_gb"]) == ("0", 8, 2)
    assert propose_mapping("name,start,account\nann,2026-01-01,physics\n") is None
