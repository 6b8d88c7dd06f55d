import pytest

from corehours.engine.validation import pieces
from corehours.engine.validation.tables import validate_files
from corehours.schemas import contract
from corehours.schemas.arrow import conform
from corehours.store import encoding
from corehours.store.catalogue import Key
from corehours.store.parquet import write_part


@pytest.mark.parametrize("most_rows", [100, 1000])
def test_a_large_file_is_judged_as_a_whole(tmp_path, monkeypatch, most_rows):
    monkeypatch.setattr(pieces, "_MOST_ROWS", most_rows)
    monkeypatch.setattr(pieces, "_PIECE_ROWS", 100)
    monkeypatch.setattr(encoding, "ROW_GROUP", 50)
    hours, used = [3600 * number for number in range(300)], [1.0] * 300
    hours[299], hours[200] = hours[0], hours[1]
    used[20], used[150], used[280] = -1, -2, -3
    rows = conform("usage_hourly", {"cluster": "c", "month": "1970-01", "hour": hours, "core_hours": used})
    part = write_part(tmp_path, "usage_hourly", Key("c", "1970-01"), [rows])
    (result,) = validate_files("usage_hourly", [[part]], None, contract("usage_hourly"))
    negative, repeated = (unmet.detail for unmet in result.unmet)
    assert negative.startswith("3 of 300 rows; in the first, core_hours is -1;")
    assert repeated.startswith("4 of 300 rows") and "hour 1970-01-01T00:00:00Z" in repeated
