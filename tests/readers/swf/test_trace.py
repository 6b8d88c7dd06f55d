import gzip
from datetime import UTC, datetime

import pyarrow.compute as pc
import pytest

from corehours.accounting.jobs.direct import merge_readings, read_file
from tests.support.files import shared
from tests.support.reading import read, read_in_chunks, read_on_two_nights, runs
from tests.support.traces import check_mutations, swf_line

HEADER = "; Version: 2.2\n; UnixStartTime: 1000000000\n; MaxProcs: 64 (batch; 80 total)\n"
PIECES = [
    swf_line(1, 0, 30, wait=10),
    swf_line(1, 0, 10, wait=10, status=2),
    swf_line(1, -1, 20, wait=5, status=3),
    swf_line(2, 100, 10, wait=10, status=2),
    swf_line(2, -1, 20, wait=5, status=4),
]


def trace(folder, *lines, header=HEADER):
    path = folder / "trace"
    path.write_text(header + "".join(line + "\n" for line in lines))
    return path


def at(seconds):
    return datetime.fromtimestamp(1_000_000_000 + seconds, UTC)


@pytest.mark.parametrize(
    ("name", "rows", "cores", "origin"),
    [("KTH-SP2.swf.gz", 28_489, 100, 843_480_031), ("CTC-SP2-1996-3.1-cln.swf.gz", 77_222, 338, 835_823_160)],
)
def test_real_traces(name, rows, cores, origin):
    path = shared(f"public/swf/{name}")
    fields = [line.split() for line in gzip.decompress(path.read_bytes()).splitlines() if line[:1] != b";"]
    reading = read_file(path, validate=False)
    table = merge_readings([reading])
    assert (reading.batch.records, reading.batch.kept, table.num_rows) == (rows, rows, rows)
    assert reading.table("node_records")["cores"].to_pylist() == [cores]
    assert pc.min(table["submit_time"]).as_py().timestamp() == origin
    assert pc.sum(table["wait_seconds"]).as_py() == sum(int(row[2]) for row in fields)
    used = pc.sum(pc.multiply(table["run_seconds"], table["num_cores"])).as_py()
    assert used == sum(int(row[3]) * int(row[4]) for row in fields)


def test_fields(tmp_path):
    (run,) = runs(trace(tmp_path, "7\t10 5.5 100 4 90 524288 3 200 1048576 0 11 12 13 14 1 -1 -1 extra"))
    expected = {"job_id": "7", "submit_time": at(10), "start_time": at(15.5), "finish_time": at(115.5)}
    expected |= {"num_cores": 4, "cpu_seconds": 360, "peak_mem_gb": 2, "max_mem_gb": 4, "state": "failed"}
    expected |= {"user_name": "11", "group_name": "12", "queue": "14", "time_limit_seconds": 200}
    expected |= {"resource_request": "processors=3", "source_line": 4}
    assert {name: run[name] for name in expected} == expected


def test_unknown_is_null(tmp_path):
    withdrawn, unwaited = runs(
        trace(tmp_path, "1 0 50 -1 -1 -1 -1 8 -1 -1 5" + " -1" * 7, swf_line(2, 9, 60, wait=-1))
    )
    assert (withdrawn["state"], withdrawn["start_time"], withdrawn["finish_time"]) == (
        "cancelled",
        None,
        at(50),
    )
    assert (withdrawn["num_cores"], withdrawn["user_name"], withdrawn["cpu_seconds"]) == (8, None, None)
    assert (unwaited["start_time"], unwaited["wait_seconds"], unwaited["run_seconds"]) == (at(9), None, 60)


@pytest.mark.parametrize(
    ("header", "submit", "epoch", "warning"),
    [
        ("", 5, 946_684_805, "made up"),
        ("; UnixStartTime: 0\n", 5, 946_684_805, "made up"),
        ("; UnixStartTime: 0\n", 1_500_000_000, 1_500_000_000, None),
        ("", 1_500_000_000, 1_500_000_000, "read as epochs"),
        (
            "; TimeZoneString: Europe/Stockholm\n; StartTime: Mon Sep 23 14:00:31 CEST 1996\n",
            5,
            843_480_036,
            None,
        ),
    ],
)
def test_no_unix_start_time(tmp_path, header, submit, epoch, warning):
    reading = read(trace(tmp_path, swf_line(1, submit, 10), header=header))
    assert reading.table()["submit_time"][0].as_py().timestamp() == epoch
    assert [warning in message for message in reading.batch.warnings] == ([True] if warning else [])


def test_joined_traces_keep_their_own_origins(tmp_path):
    path = trace(tmp_path, swf_line(1, 5, 10), "; UnixStartTime: 1000001000", swf_line(1, 5, 10))
    assert [run["submit_time"] for run in runs(path)] == [at(5), at(1005)]


def test_a_job_in_pieces_counts_once(tmp_path):
    found = [
        (r["job_id"], r["start_time"], r["run_seconds"], r["state"]) for r in runs(trace(tmp_path, *PIECES))
    ]
    assert found == [
        ("1", at(10), 30, "completed"),
        ("2", at(110), 10, "preempted"),
        ("2", at(125), 20, "failed"),
    ]


def test_bad_lines_and_fields(tmp_path):
    bad_user = swf_line(4, 0, 10, user="ann")
    lines = ["1 2 3", swf_line(2, 0, "x"), swf_line(3, -1, 10), bad_user, swf_line(5, 0, 10, cores=10**9)]
    batch = read(trace(tmp_path, *lines)).batch
    assert [line for line, *_ in batch.rejected] == [4, 5, 6, 8]
    assert "field 4 (run time) is 'x'" in batch.rejected[1].reason
    assert (batch.kept, list(batch.warnings)) == (
        1,
        ["field 12 (user) is not a number and was left empty. Check the value in the file"],
    )


def test_chunks_and_nights_change_nothing(tmp_path):
    path = trace(tmp_path, *PIECES, "bad", swf_line(3, 200, 5))
    whole = read_in_chunks(path, 2**20)
    assert all(read_in_chunks(path, size) == whole for size in (1, 50, 130))
    assert all(read_on_two_nights(path, cut, tmp_path) == whole for cut in range(5, path.stat().st_size, 17))


@pytest.mark.deep
def test_mutated_records(tmp_path):
    check_mutations(trace(tmp_path, *PIECES, "3 200 1 937 306 142.00 -1 -1 35100 -1 1 97 -1 307 3 -1 -1 -1"))
