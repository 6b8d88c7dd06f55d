import csv
import io
from decimal import Decimal

import openpyxl
import pytest

from tests.support.billing import Centre, run
from tests.support.browser import browser_page

ODD = '=1+1 <b>"x"/..\x1b'


@pytest.fixture(scope="module")
def centre(tmp_path_factory):
    runs = [
        *(run(n, hours=1 / 3, num_cores=1, job_name=ODD * 6) for n in range(1, 4)),
        run(4, hours=0.05, user_name="bo"),
        run(5, account="Lab", num_gpus=2),
        run(6, account=ODD),
        run(7, account="science"),
        run(8, account=None),
    ]
    centre = Centre(tmp_path_factory.mktemp("statements"), runs=runs)
    centre.organise("lab,physics,,", "Lab,physics,,", "physics,science,,")
    centre.build()
    return centre


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_lines_and_jobs_each_add_up_to_the_total(centre):
    lines = rows_of(centre.command("statement", "--account", "lab", "--format", "csv").out)
    assert [(row["user_name"], row["quantity"], row["amount"]) for row in lines] == [
        ("ann", "1.000000", "0.03"),
        ("bo", "0.500000", "0.02"),
    ]
    jobs = rows_of(centre.command("statement", "--account", "lab", "--format", "csv", "--jobs").out)
    assert [row["job_id"] for row in jobs] == ["1", "2", "3", "4", ""]
    assert sum(Decimal(row["amount"]) for row in jobs) == Decimal("0.05")
    assert jobs[0]["job_name"] == "'" + ODD * 6


def test_rolled_up_along_the_organisation(centre):
    text = centre.command("statement", "--unit", "science").out
    tree = text.split("By account\n")[1].split("\n\n")[0].splitlines()
    assert [line.rsplit(maxsplit=1) for line in tree[2:] if "--" not in line] == [
        ["physics", "21.05"],
        ["    Lab", "21.00"],
        ["    lab", "0.05"],
        ["science", "3.00"],
        ["Total", "24.05"],
    ]
    assert "Total:   3.00 USD" in centre.command("statement", "--account", "science").out
    assert "\x1b" not in centre.command("statement", "--jobs").out


def test_all_accounts_go_into_a_folder_once_each(centre, tmp_path):
    assert centre.command("statement", "--all", "--format", "csv", "--out", tmp_path / "bills").code == 0
    files = list((tmp_path / "bills").glob("*.csv"))
    assert len({file.name.lower() for file in files}) == 5
    assert sum(Decimal(row["amount"]) for file in files for row in rows_of(file.read_text())) == Decimal(
        "30.05"
    )
    assert (tmp_path / "bills/units/2026-01-physics.csv").exists()


def test_excel_has_numbers_and_keeps_text_as_text(centre, tmp_path):
    assert centre.command("statement", "--account", "lab", "--jobs", "--out", tmp_path / "a.xlsx").code == 0
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert book.sheetnames == ["Statement", "Usage", "Rates", "Jobs"]
    assert [row[-1] for row in book["Usage"].values] == ["Amount", 0.03, 0.02, 0.05]
    names = [cell for row in book["Jobs"] for cell in row if str(cell.value).startswith("=1+1")]
    assert [cell.data_type for cell in names] == ["s"] * 3


@pytest.mark.deep
def test_html_fits_a_printed_page(centre, tmp_path):
    assert centre.command("statement", "--jobs", "--out", tmp_path / "a.html").code == 0
    # A4 less the margins.
    with browser_page(width=688) as page:
        page.emulate_media(media="print")
        page.goto((tmp_path / "a.html").as_uri())
        assert page.inner_text(".total strong") == "30.05 USD"
        assert page.evaluate("document.documentElement.scrollWidth") <= 688
        assert page.locator("b").count() == 0 and '<b>"x"' in page.inner_text("body")
        assert page.outside_requests == []


def test_explain_shows_the_sum_and_the_entry(centre):
    text = centre.command("statement", "--explain", 5).out
    assert "2 GPUs x 36,000 s / 3,600 = 20 GPU-hours, at 0.90 = 18.00 USD" in text
    assert "Rate entry: from 2026-01-01" in text and "In all: 21.00 USD" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--month", "2026-1"], "--month is '2026-1'; write a month as YYYY-MM"),
        (["--month", "2025-01"], "no charges for 2025-01; the months with charges are 2026-01"),
        (["--account", "physic"], "did you mean physics"),
        (["--all"], "--all needs --out"),
        (["--out", "a.pdf"], "names no format"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(centre, arguments, message):
    outcome = centre.command("statement", *arguments)
    assert outcome.code == 2 and message in outcome.err
