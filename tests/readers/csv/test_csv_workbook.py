import io
import random
import zipfile
from datetime import datetime, time, timedelta

import pytest
import xlsxwriter

from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from corehours.readers.driver import file_source
from corehours.readers.registry import recognise
from tests.support.job_csv import JOB, content, csv_of, parsed, saved

TITLES = [*JOB, "run_time", "queue"]
TIMES = [datetime.fromisoformat(JOB[f"{name}_time"]) for name in ("submit", "start", "finish")]
TYPED = [1, 4, 7.5, 1, *TIMES]


def workbook(sheets, hidden=()):
    """Written by another library than the one that reads it. A pair is a value and its number format."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "m/d/yy h:mm", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for down, row in enumerate(rows):
                for across, cell in enumerate(row):
                    value, *style = cell if isinstance(cell, tuple) else (cell,)
                    sheet.write(down, across, value, *(book.add_format({"num_format": s}) for s in style))
    return file.getvalue()


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def altered(part, change):
    with zipfile.ZipFile(io.BytesIO(workbook({"Jobs": [TITLES, TYPED]}))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped(parts | {part: change(parts[part])})


def test_typed_cells_equal_the_csv(tmp_path):
    rows = [
        ["Jobs of March"],
        [],
        [title.replace("_", "\n").title() for title in TITLES],
        [*TYPED, (time(1, 29, 59), "h:mm"), "a,\nb"],
        [2, 4, 1.234, 1, *TIMES, (timedelta(hours=50), "[h]:mm:ss"), 5],
        [3.0, "4", "7,5", 1, *TIMES, (50 / 24, "h:mm:ss")],
        [4, 4, 7.5, 1, TIMES[0], None, "2026-03-14T11:30:00"],
    ]
    book = saved(tmp_path, workbook({"Notes": [["About"]], "Jobs": rows}), "jobs.xlsx")
    plain = csv_of(
        {"run_time": "1:29:59", "queue": "a,\nb"},
        {"run_time": "50:00:00", "queue": "5", "max_mem_gb": "1.234"},
        {"run_time": "50:00:00"},
        {"start_time": ""},
    )
    assert content(parsed(book).table()) == content(parsed(saved(tmp_path, plain)).table())
    assert parsed(book).table()["source_line"][0].as_py() == 4


def test_every_visible_job_sheet_is_read(tmp_path):
    sheets = {
        "March": [TITLES, TYPED],
        "Old": [TITLES, [9, *TYPED[1:]]],
        "April": [["A title"], list(JOB)[::-1], [2, *TYPED[1:]][::-1]],
    }
    reading = parsed(saved(tmp_path, workbook(sheets, hidden=["Old"])))
    assert (reading.table()["job_id"].to_pylist(), reading.batch.records) == (["1", "2"], 2)


def test_a_sheet_that_lacks_a_column_is_named(tmp_path):
    with pytest.raises(InputError, match="sheet 'April' the header lacks the required column job_id"):
        parsed(saved(tmp_path, workbook({"March": [TITLES, TYPED], "April": [TITLES[1:]]})))


def test_a_wrongly_stated_size_loses_no_row(tmp_path):
    book = altered("xl/worksheets/sheet1.xml", lambda xml: xml.replace(b'ref="A1:I2"', b'ref="A1"'))
    assert parsed(saved(tmp_path, book)).batch.kept == 1


@pytest.mark.parametrize(
    "data",
    [
        workbook({"Budget": [["item", "cost"]]}),
        workbook({"Empty": []}),
        zipped({"a.txt": "text"}),
        b"PK\x03\x04junk",
    ],
    ids=["other table", "empty", "zip", "damaged zip"],
)
def test_other_zip_files_are_not_recognised(data, tmp_path):
    assert recognise(file_source(saved(tmp_path, data))) is None


@pytest.mark.parametrize(
    ("part", "before", "filler", "limits"),
    [
        ("xl/worksheets/sheet1.xml", b"</sheetData>", b"<row/>", {"max_file_gb": 0.001}),
        ("xl/worksheets/sheet1.xml", b"</v>", b"000000", {"max_line_bytes": 10**5}),
        ("xl/sharedStrings.xml", b"</sst>", b"<si><t>many</t></si>", {"max_line_bytes": 20_000}),
        ("xl/styles.xml", b"</fonts>", b"<font/>", {"max_line_bytes": 10**5}),
    ],
)
def test_a_small_file_that_unpacks_to_a_large_one_meets_the_limits(part, before, filler, limits, tmp_path):
    book = altered(part, lambda xml: xml.replace(before, filler * 400_000 + before, 1))
    assert len(book) < 50_000
    with pytest.raises(InputError, match=f"raise {next(iter(limits))}"):
        parsed(saved(tmp_path, book), limits=Limits(**limits))


@pytest.mark.deep
def test_a_row_number_beyond_excels_is_refused(tmp_path):
    book = altered("xl/worksheets/sheet1.xml", lambda xml: xml.replace(b'<row r="2"', b'<row r="2000000000"'))
    with pytest.raises(InputError, match="more rows than a workbook can hold"):
        parsed(saved(tmp_path, book))


def test_damage_is_a_message(tmp_path):
    whole, chance = workbook({"Jobs": [TITLES, TYPED]}), random.Random(1)
    cut_sheets = [
        altered("xl/worksheets/sheet1.xml", lambda x: x[: chance.randrange(len(x) - 1)]) for _ in range(5)
    ]
    for data in [whole[:-100], *cut_sheets]:
        with pytest.raises(InputError, match="the workbook is damaged or cut short"):
            parsed(saved(tmp_path, data))
