"""Dates, durations and numbers as people and spreadsheets write them."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from corehours.core.errors import InputError
from corehours.readers.times import possible_instants
from tests.support.job_csv import csv_of, parsed, saved
from tests.support.reading import read_in_chunks


@pytest.fixture
def column(tmp_path):
    def read(name, *texts, delimiter=",", target=None, **options):
        rows = [{"max_mem_gb": "8", name: text} for text in texts]
        reading = parsed(saved(tmp_path, csv_of(*rows, delimiter=delimiter)), **options)
        assert reading.batch.rejected == []
        return reading.table()[target or name].to_pylist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14T13:05:00", "2026-03-14 13:05", "2026/3/14 13:05:00.000", " 2026-03-14T13:05:00 ",
        "2026-03-14T12:05:00Z", "2026-03-14 07:05:00-05:00", "2026-03-14T17:35:00+0530",
        "2026-03-14 14:05+02",
        "2026-03-14 12:05:00 UTC", "2026-03-14T12:05:00.000000000Z", "20260314T120500Z", "20260314130500",
        "3/14/2026 1:05 PM", "3/14/26 13:05", "3/14/2026, 1:05:00\u202fp.m.", "14/03/2026 13:05:00",
        "14.03.2026 13:05", "14.03.26 13:05:00,0", "14-03-2026 13:05", "14-Mar-26 13:05",
        "14 March 2026 13:05",
        "Mar 14, 2026 1:05:00 PM", "Sat Mar 14 13:05:00 2026", "Sat, 14 Mar 2026 12:05:00 GMT",
        "1773489900", "1773489900.0", "1773489900000", "46095.54513889",
    ],
)  # fmt: skip
def test_one_instant_in_many_spellings(text, column):
    assert column("finish_time", text, timezone="Europe/Berlin") == [datetime(2026, 3, 14, 12, 5, tzinfo=UTC)]


def test_midnight_and_noon(column):
    times = column("submit_time", "3/14/2026", "3/14/2026 12:00 AM", "3/14/2026 12:00 PM")
    assert [(time.day, time.hour) for time in times] == [(14, 0), (14, 0), (14, 12)]


@pytest.mark.parametrize(
    "text", ["2026-03-14 25:00", "2026-03-14 13:00 XYZ", "14/14/2026", "3/14/2026 13:00 PM", "2026-03", "600"]
)
def test_what_is_no_time_is_rejected(text, tmp_path):
    (rejection,) = parsed(saved(tmp_path, csv_of({"start_time": text}))).batch.rejected
    assert repr(text) in rejection.reason


def test_run_time_settles_a_repeated_hour(tmp_path):
    night = {
        "submit_time": "2025-11-02 00:00",
        "start_time": "2025-11-02 01:10",
        "finish_time": "2025-11-02 01:20",
    }
    path = saved(tmp_path, csv_of(night | {"run_time": "1:10:00"}, night))
    settled, unsettled = parsed(path, "America/New_York").table().to_pylist()
    assert (settled["start_time"].hour, settled["finish_time"].hour) == (5, 6)
    assert (settled["time_is_ambiguous"], unsettled["time_is_ambiguous"]) == (False, True)


@pytest.mark.parametrize("zone", ["America/New_York", "America/Santiago", "Australia/Lord_Howe"])
def test_local_times_agree_with_the_standard_library_all_year(zone):
    wall = np.arange(1_767_225_600, 1_798_761_600, 1700.0)
    local = [datetime.fromtimestamp(seconds, UTC).replace(tzinfo=ZoneInfo(zone)) for seconds in wall]
    earlier, later = possible_instants(wall, zone)
    assert earlier.tolist() == [time.timestamp() for time in local]
    assert later.tolist() == [max(time.timestamp(), time.replace(fold=1).timestamp()) for time in local]


def test_durations(column):
    spellings = {
        180_000: ["50:00:00", "02-2:00:00", "2-02:00:00", "180000", "2 days, 2:00:00",
                  "2 days 02:00:00", "PT50H",
                  "1900-01-02 02:00:00", "1/2/1900 2:00", "02.01.1900 02:00:00", "3000:00"],
        96: ["0:01:36", "01:36", "12:01:36 AM", "1899-12-31 00:01:36", "1/0/1900 0:01:36", "96.0"],
        0.25: ["0:00:00.250000", "0:00:00,25", "00:00.25", "0,25"],
        None: ["None", "-1", "0:61:00", "1:2:3:4"],
    }  # fmt: skip
    for seconds, texts in spellings.items():
        assert column("ru_utime", *texts) == [seconds] * len(texts)


@pytest.mark.parametrize(
    ("texts", "options", "days"),
    [
        (["03/04/2026", "13/04/2026"], {}, ["04-03", "04-13"]),
        (["03/04/2026", "04/13/2026"], {}, ["03-04", "04-13"]),
        (["03/04/2026"], {"date_order": "dmy"}, ["04-03"]),
        (["03/04/2026"], {"date_order": "mdy"}, ["03-04"]),
        (["13/04/2026"], {"date_order": "mdy"}, ["04-13"]),
        (["03.04.2026"], {}, ["04-03"]),
        (["03/03/2026"], {}, ["03-03"]),
    ],
)
def test_the_order_of_day_and_month(texts, options, days, column):
    assert [f"{time:%m-%d}" for time in column("submit_time", *texts, **options)] == days


@pytest.mark.parametrize(
    ("texts", "options", "values"),
    [
        (["1,234", "2,5"], {"delimiter": ";"}, [1.234, 2.5]),
        (["1,234", "2.5"], {"delimiter": ";"}, [1234, 2.5]),
        (["1.234", "1.234,5", "1 234,5"], {"delimiter": ";"}, [1234, 1234.5, 1234.5]),
        (["1.234", "2,5"], {}, [1234, 2.5]),
        (["1.234"], {}, [1.234]),
        (["1.234"], {"decimal_mark": ","}, [1.234]),
        (["1.234"], {"delimiter": "\t"}, [1.234]),
        (["1,234"], {"delimiter": ";", "decimal_mark": ","}, [1.234]),
        (["1,234"], {"decimal_mark": "."}, [1234]),
        (["1,234.50", "0,125", "1,5E+02", "+.5"], {}, [1234.5, 0.125, 150, 0.5]),
    ],
)
def test_decimal_marks(texts, options, values, column):
    assert column("max_mem_gb", *texts, **options) == values


def test_cores_are_whole_so_their_comma_groups_thousands(column):
    assert column("num_cores", "1,024", "2,000") == [1024, 2000]


@pytest.mark.parametrize(
    ("name", "texts", "options", "message"),
    [
        ("submit_time", ["03/03/2026", "03/04/2026"], {}, "line 3: submit_time '03/04/2026'.*date_order"),
        ("submit_time", ["13/04/2026", "04/13/2026"], {}, "line 3: .*opposite order.*line 2.*date_order"),
        ("submit_time", ["03/04/2026", "13/04/2026"], {"date_order": "mdy"}, "line 3: .*not fit date_order"),
        ("max_mem_gb", ["8", "1,234"], {}, "line 3: max_mem_gb '1,234'.*decimal_mark"),
        ("max_mem_gb", ["1.234"], {"delimiter": ";"}, "line 2: max_mem_gb '1.234'.*decimal_mark"),
        ("max_mem_gb", ["1.5", "1,5", "1,234"], {}, "line 4: .*both decimal marks"),
        ("max_mem_gb", ["1,234", "1,5"], {"decimal_mark": "."}, "line 3: .*not fit decimal_mark"),
    ],
)  # fmt: skip
def test_what_the_file_leaves_open_is_refused(name, texts, options, message, column):
    with pytest.raises(InputError, match=message):
        column(name, *texts, **options)


def test_the_last_row_decides_for_the_first(tmp_path):
    rows = [{"submit_time": "03/02/2026", "max_mem_gb": "1,234"}] * 20
    path = saved(tmp_path, csv_of(*rows, {"submit_time": "13/02/2026", "max_mem_gb": "0,5"}, delimiter=";"))
    read, _, _ = read_in_chunks(path, 500)
    assert sum('"2026-02-03' in row and '"max_mem_gb": 1.234' in row for row in read) == 20
