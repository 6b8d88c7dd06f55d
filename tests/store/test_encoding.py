import duckdb
import pyarrow as pa
import pytest

from corehours.schemas.arrow import conform
from corehours.store.catalogue import Key
from corehours.store.parquet import attach_parts, filled_columns, read_parts, write_part

WHOLE, FINE = 1_767_225_600_000_000, 1_767_225_600_000_007


def stored(folder, *times):
    pieces = [
        conform("job_runs", {"job_id": "1", "start_time": pa.array([t], "timestamp[us]")}) for t in times
    ]
    return write_part(folder, "job_runs", Key("c", "2026-01"), pieces)


@pytest.mark.parametrize("times", [(WHOLE, None), (FINE, WHOLE), (WHOLE, WHOLE + 1000, FINE, WHOLE)])
def test_times_come_back_to_the_microsecond_beside_a_file_of_whole_seconds(tmp_path, times):
    parts = [stored(tmp_path, WHOLE), stored(tmp_path, *times)]
    assert read_parts("job_runs", parts)["start_time"].cast("int64").to_pylist() == [WHOLE, *times]
    with duckdb.connect() as connection:
        attach_parts(connection, "job_runs", parts)
        found = connection.execute("SELECT epoch_us(start_time) FROM job_runs").fetchall()
    assert [time for (time,) in found] == [WHOLE, *times]


def test_a_column_with_one_value_is_filled(tmp_path):
    assert filled_columns([stored(tmp_path, None)]) == {"job_id"}
    assert filled_columns([stored(tmp_path, None), stored(tmp_path, None, WHOLE)]) == {"job_id", "start_time"}
