"""Tables as other systems write them. Berlin's clocks change on 29 March and 25 October 2026."""

from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corehours.core.errors import InputError
from corehours.readers.csv.proposal import propose_mapping
from corehours.readers.driver import file_source
from tests.support.job_csv import csv_of, parsed, saved

OWN = {"job_id": "id", "start_time": "began"}
SPRING, AUTUMN = "2026-03-29 01:00:00", "2026-10-25 02:30:00"
CLOCK = "strptime(a, '%Y-%m-%d %H:%M:%S')"


def utc(*parts):
    return datetime(2026, *parts, tzinfo=UTC)


def read(path, columns, *names, **settings):
    reading = parsed(path, "Europe/Berlin", columns=columns, **settings)
    assert not reading.batch.rejected
    return [tuple(row[name] for name in names) for row in reading.table().to_pylist()]


@pytest.mark.parametrize(
    ("sql", "a", "b", "expected"),
    [
        (f"{CLOCK} + to_seconds(b)", SPRING, "7200", utc(3, 29, 2)),
        (f"{CLOCK} + to_seconds(b)", AUTUMN, "600", utc(10, 25, 0, 40)),
        (f"to_timestamp(epoch({CLOCK}) + b)", SPRING, "60", utc(3, 29, 0, 1)),
        ("a::TIMESTAMP + b", SPRING, "2:00:00", utc(3, 29, 2)),
        ("TIMESTAMP '2026-03-29' + to_hours(a)", "12", "", utc(3, 29, 11)),
        ("DATE '2026-03-29' + to_hours(a)", "12", "", utc(3, 29, 11)),
        ("DATE '2026-03-29' + a::INT", "2", "", utc(3, 30, 22)),
        ("a + to_seconds(timezone(a))", SPRING, "", utc(3, 29, 1)),
        ("TIMESTAMP '1970-01-01' + to_seconds(a)", "1774785600", "", utc(3, 29, 12)),
        ("epoch_ms(a) + to_seconds(b)", "1774742400000", "7200", utc(3, 29, 2)),
        ("a + b", "2026-03-29", "12:00:00", utc(3, 29, 10)),
        ("a + b", "29.03.2026", "12:30", utc(3, 29, 10, 30)),
        ("a + b::TIME", "2026-03-29", "12:30:00", utc(3, 29, 10, 30)),
        ("a + b + INTERVAL 2 HOUR", "2026-03-29", "01:00:00", utc(3, 29, 2)),
        ("strptime(a, '%Y%m%d') + b", "20260329", "12:00:00", utc(3, 29, 10)),
        ("a AT TIME ZONE 'UTC'", "2026-03-29T12:00:00Z", "", utc(3, 29, 12)),
        ("coalesce(b, a AT TIME ZONE 'UTC')", "2026-03-29T12:00:00+02:00", "", utc(3, 29, 10)),
        ("a AT TIME ZONE 'UTC' + b", "2026-03-29T00:00:00Z", "3:00:00", utc(3, 29, 3)),
        ("a AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo'", SPRING, "", utc(3, 29, 1)),
        ("to_timestamp(a) AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo'", "1774785600", "", utc(3, 29, 3)),
    ],
)
def test_sums_of_times(tmp_path, sql, a, b, expected):
    path = saved(tmp_path, f"id,began,a,b\n1,2026-01-01 00:00:00,{a},{b}\n")
    assert read(path, OWN | {"finish_time": sql}, "finish_time") == [(expected,)]


@pytest.mark.parametrize("sql", ["b - a", "epoch(b - a)", f"date_diff('second', {CLOCK}, b::TIMESTAMP)"])
def test_the_longest_day_has_25_hours(tmp_path, sql):
    path = saved(tmp_path, "id,a,b\n1,2026-10-24 12:00:00,2026-10-25 12:00:00\n")
    columns = {"job_id": "id", "start_time": "a", "finish_time": "b", "run_time": sql}
    assert read(path, columns, "run_seconds") == [(25 * 3600,)]


def test_int96_keeps_the_zone_that_it_was_written_with(tmp_path):
    noon = [1774785600]
    table = {"id": [1], "began": pa.array(noon, pa.timestamp("s"))}
    table["finish_time"] = pa.array(noon, pa.timestamp("s", "Asia/Tokyo"))
    pq.write_table(pa.table(table), tmp_path / "j", use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "j", OWN, "start_time", "finish_time") == [(utc(3, 29, 10), utc(3, 29, 12))]


@pytest.mark.parametrize("as_text", [False, True])
def test_duckdbs_intervals(tmp_path, as_text):
    rows = f"(1, TIMESTAMP '{SPRING}', INTERVAL '1 day 90 seconds'), (2, TIMESTAMP '{SPRING}', NULL)"
    path = tmp_path / "j.parquet"
    duckdb.connect().sql(f"FROM (VALUES {rows}) t(id, began, run_time)").write_parquet(str(path))
    if as_text:
        path = saved(tmp_path, file_source(path).head)
    found = read(path, OWN | {"finish_time": "began + run_time"}, "run_seconds", "finish_time")
    assert found == [(86490, utc(3, 30, 0, 1, 30)), (None, None)]


@pytest.mark.parametrize(("sql", "none"), [("b", "0.0"), ("b", "<none>"), ("to_timestamp(b)", "0.0")])
def test_other_systems_words_for_no_time_yet(tmp_path, sql, none):
    path = saved(tmp_path, f"id,submit_time,b,state\n1,{SPRING},{none},RUNNABLE\n")
    columns = {"job_id": "id", "start_time": sql, "finish_time": sql}
    assert read(path, columns, "start_time", "finish_time", "state") == [(None, None, "pending")]


@pytest.mark.parametrize(
    ("key", "sql", "hint"),
    [
        ("max_mem_gb", "container.memory / 1024", 'double quotes, as "container.memory"'),
        ("finish_time", "began + id", "to_seconds"),
        ("account", "physics", "single quotes"),
    ],
)
def test_a_refusal_says_what_to_write(tmp_path, key, sql, hint):
    path = saved(tmp_path, f"id,began,container.memory\n1,{SPRING},1\n2,{SPRING},1\n")
    with pytest.raises(InputError, match=hint):
        read(path, OWN | {key: sql})


def test_columns_in_the_names_of_folders(tmp_path):
    table = {
        "id": [1, 2],
        "began": [SPRING] * 2,
        "account": ["a b/c", None],
        "cpus": [2, 4],
        "lab": ["x"] * 2,
    }
    pq.write_to_dataset(pa.table(table), tmp_path, partition_cols=["lab", "cpus", "account"])
    columns, names = OWN | {"num_cores": "cpus * 2"}, ("account", "num_cores", "further_columns")
    found = [read(p, columns, *names, keep_columns=["lab"]) for p in sorted(tmp_path.rglob("*.parquet"))]
    assert found == [[("a b/c", 4, '{"lab":"x"}')], [(None, 8, '{"lab":"x"}')]]


def test_a_proposal_sees_the_folders(tmp_path):
    table = {"id": [1], "began": [SPRING], "ended": [SPRING], "dept": ["physics"], "gpus_req": [2]}
    pq.write_to_dataset(pa.table(table), tmp_path, partition_cols=["dept", "gpus_req"])
    (path,) = tmp_path.rglob("*.parquet")
    columns = propose_mapping(file_source(path).head, str(path)).columns
    assert read(path, columns, "account", "num_gpus") == [("physics", 2)]


def test_a_files_own_column_goes_before_its_folders(tmp_path):
    (folder := tmp_path / "qos=high" / "export" / "queue=long" / "user=bob").mkdir(parents=True)
    path = saved(folder, csv_of({"user": "ann"}))
    assert read(path, {}, "user_name", "queue", "qos") == [("ann", "long", None)]


HOUR = "2026-03-14 10:00:00,2026-03-14 11:00:00"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "uid,startTime,finishedAt,cpu_request,memory_request,nvidia.com/gpu\n"
            f"a,{HOUR},1500m,512Mi,1\nb,{HOUR},4,16Gi,<none>\nc,{HOUR},2000m,1073741824,2\n",
            {
                "user_name": [None] * 3,
                "num_cores": [2, 4, 2],
                "max_mem_gb": [0.5, 16, 1],
                "num_gpus": [1, None, 2],
            },
        ),
        (
            "jobId,startedAt,stoppedAt,container.vcpus,container.memory,container.exitCode\n"
            "a,1772000100000,1772003700000,4,8192,137\n",
            {"num_cores": [4], "max_mem_gb": [8], "exit_status": [137]},
        ),
        (
            f"id,start,end,nodes,cpus_per_node,GPUs/node,mem_per_node_mb\n1,{HOUR},2,8,4,1024\n",
            {"num_cores": [16], "max_mem_gb": [2], "num_gpus": [8]},
        ),
        (f"id,start,end,cpus,elapsed\n1,{HOUR},2,60\n", {"run_seconds": [None]}),
        (f"id,start,end,cpus,run_time\n1,{HOUR},2,60\n", {"run_seconds": [None]}),
        (f"id,start,end,cpus,elapsed_min\n1,{HOUR},2,59\n", {"run_seconds": [3540]}),
    ],
)
def test_proposals(tmp_path, text, expected):
    rows = read(saved(tmp_path, text), propose_mapping(text).columns, *expected)
    assert dict(zip(expected, map(list, zip(*rows, strict=True)), strict=True)) == expected
