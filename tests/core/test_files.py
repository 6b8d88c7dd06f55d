"""Files that users name."""

import openpyxl
import pytest

from tests.support.billing import RATE
from tests.support.jobs import Job, write_jobs
from tests.support.sites import build, command, csv_site

WRITERS = {
    "statement --out": ".txt",
    "statement --format xlsx --out": ".xlsx",
    "report --out": ".html",
    "export jobs --out": ".csv",
    "export swf --out": ".swf",
    "export focus --out": ".parquet",
    "export table job_runs --out": ".xlsx",
    "cost --xlsx": ".xlsx",
    "replay --missing-limit run_time --jobs-out": ".csv",
}
MARKUP = "<r>&</r>"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = csv_site(tmp_path_factory.mktemp("site"), more=RATE)
    write_jobs(folder / "in" / "jobs.csv", Job(1), Job(2, user=MARKUP))
    build(folder)
    return folder


@pytest.mark.parametrize("words", WRITERS)
def test_links_are_followed_and_a_wrong_name_writes_nothing(site, tmp_path, words):
    target, link = tmp_path / "target", tmp_path / f"link{WRITERS[words]}"
    target.touch()
    link.symlink_to(target)
    assert command(*words.split(), link, "--site", site).code == 0
    assert link.is_symlink() and target.stat().st_size
    assert command(*words.split(), tmp_path / "out.pdf", "--site", site).code == 2
    beneath = command(*words.split(), target / link.name, "--site", site)
    assert beneath.code == 1 and "cannot be written: part of its path is a file" in beneath.err
    assert sorted(tmp_path.iterdir()) == [link, target]


@pytest.mark.parametrize("words", ["statement --account ann-lab --jobs --out", "cost --xlsx"])
def test_text_like_a_workbooks_markup_stays_text(site, tmp_path, words):
    words = words.replace("ann-lab", f"{MARKUP}-lab")
    assert command(*words.split(), tmp_path / "out.xlsx", "--site", site).code == 0
    sheets = openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets
    assert MARKUP in {cell for sheet in sheets for row in sheet.values for cell in row}


def test_csv_is_guarded_alike_on_the_screen_and_in_a_file(site, tmp_path):
    sql = "SELECT unnest(['-5', '-x', '=1', '''=1', '''a']) AS name"
    assert command("export", "query", sql, "--out", tmp_path / "out.csv", "--site", site).code == 0
    printed = command("sql", sql, "--format", "csv", "--site", site).out
    assert printed == (tmp_path / "out.csv").read_text() == "name\n-5\n'-x\n'=1\n''=1\n'a\n"
