"""Delimiters, titles, quotes, cut files and damage."""

import gzip
import random

import pytest

import corehours
from corehours.core.errors import InputError
from corehours.core.settings.reading import Limits
from tests.support.fuzzing import mutated
from tests.support.job_csv import HEADER, ROW, content, csv_of, parsed, saved
from tests.support.jobs import Job, csv_text
from tests.support.reading import read_in_chunks, read_on_two_nights

JOBS = (
    {"queue": "café", "licenses": "a=1,b=2"},
    {"queue": 'say "hi"'},
    {"queue": "two\n\nlines", "licenses": "x\ny"},
)
CLEAN = csv_of(*JOBS)
TITLES, _, BODY = CLEAN.partition("\n")
SAVED_AS = {
    "semicolons": csv_of(*JOBS, delimiter=";").replace("7.5", "7,5"),
    "tabs in UTF-16": csv_of(*JOBS, delimiter="\t").encode("utf-16"),
    "sep line": "sep=|\n" + csv_of(*JOBS, delimiter="|"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Latin-1": CLEAN.encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title case": TITLES.replace("_", " ").title().replace(",", " , ") + "\n" + BODY,
    "titles": f'"Jobs, March",,,,,,,,\nExported,2026-04-01 10:00,,,,,,,\n\n{CLEAN}',
    "empty rows": CLEAN.replace("\n2,", "\n\n,,,,,,,,\n  \n# a note\n2,") + ",,,,,,,,\n\n",
    "repeated header": CLEAN.replace("\n2,", f"\n{TITLES.upper()}\n2,"),
    "other header": csv_of(JOBS[0])
    + csv_of(*(job | {"job_id": n} for n, job in enumerate(JOBS[1:], 2)), delimiter=";"),
    "blanks": CLEAN.replace(",4,", ", 4 ,").replace('café,"', ' café , "'),
    "trailing commas": CLEAN.replace('b=2"', 'b=2",,'),
    "no line end": CLEAN.rstrip("\n"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_equals_the_clean_one(form, tmp_path):
    reading = parsed(saved(tmp_path, SAVED_AS[form]))
    assert (reading.batch.records, reading.batch.warnings) == (3, {})
    assert reading.table()["queue"].to_pylist() == [job["queue"] for job in JOBS]
    assert content(reading.table()) == content(parsed(saved(tmp_path, CLEAN)).table())


def test_lines_are_those_of_the_file(tmp_path):
    batch = parsed(saved(tmp_path, "Title\n" + csv_of({"queue": "a\nb\nc"}, {"num_cores": "x"}, {}))).batch
    assert batch.tables["job_records"]["source_line"].to_pylist() == [3, 7]
    assert [rejection.line for rejection in batch.rejected] == [6]


@pytest.mark.parametrize("later", ["q", '"q', 'q"', '"q"'])
def test_a_stray_quote_swallows_no_row(later, tmp_path):
    text = f'{HEADER},queue,project\n{ROW},"open,p\n{ROW},q,p\n{ROW},{later},p\n{ROW},q,p\n'
    reading = parsed(saved(tmp_path, text))
    assert reading.table()["project"].to_pylist() == ["p"] * 4
    assert (
        reading.batch.warnings["a quote is not closed, so it was read as part of the text. Check the row"][1]
        == 2
    )


def test_rows_of_the_wrong_width(tmp_path):
    rows = [f"{ROW},1:30:00,q", f"{ROW},1:30:00,a,b", "5,4,8", ROW, f"{ROW},1:3"]
    batch = parsed(saved(tmp_path, "\n".join([f"{HEADER},run_time,queue", *rows, ""]))).batch
    assert batch.tables["job_records"]["source_line"].to_pylist() == [2, 5]
    assert [rejection[:2] for rejection in batch.rejected] == [
        (line, f"the row has {count} fields where the header has 9")
        for line, count in ((3, 10), (4, 3), (6, 8))
    ]


@pytest.mark.parametrize(
    "ending",
    [
        {},
        {"finish_time": "2026-03-14T11:30:00+01:00"},
        {"finish_time": "1773489900"},
        {"finish_time": "3/14/2026 1:30:15 PM"},
        {"run_time": "1:29:59"},
        {"run_time": "1:29:59", "licenses": "a=1,b=2"},
    ],
)
def test_a_last_row_that_was_cut_is_not_kept(ending, tmp_path):
    text = csv_of(ending, ending).rstrip("\n")
    assert parsed(saved(tmp_path, text)).batch.kept == 2
    last_cell = text.rindex(",", 0, text.rfind('"a'))
    # Only a cut just before the last cell leaves a whole row.
    for cut in set(range(text.rindex("\n") + 2, len(text))) - {last_cell + 1}:
        batch = parsed(saved(tmp_path, text[:cut])).batch
        assert (batch.records, batch.kept) == (2, 1), text[:cut]


def test_a_header_alone_is_a_file_of_no_jobs(tmp_path):
    for text in (HEADER, HEADER + "\n"):
        assert parsed(saved(tmp_path, text)).batch.records == 0


@pytest.mark.parametrize("text", [f"{HEADER}\n{ROW}{',' * 20}\n", f"{HEADER}{',x' * 20}\n"])
def test_max_fields(text, tmp_path):
    with pytest.raises(InputError, match=r"more than 20 fields.*max_fields"):
        parsed(saved(tmp_path, text), limits=Limits(max_fields=20))


MESSY = f'Title\n{CLEAN}{ROW},"stray,\n\n{ROW},q,l\nnonsense\n' + csv_of(
    {"run_time": "1:00:00", "queue": "a\nb"}, {"start_time": "14/03/2026 10:00"}, delimiter=";"
)


def test_neither_chunks_nor_nights_change_the_result(tmp_path):
    path = saved(tmp_path, MESSY)
    whole = read_in_chunks(path, 2**20)
    assert (whole[2]["records"], whole[2]["kept"]) == (8, 7)
    for size in (1, 7, 64, 200):
        assert read_in_chunks(path, size) == whole
    for cut in range(len("Title\n" + TITLES), path.stat().st_size, 23):
        assert read_on_two_nights(path, cut, tmp_path) == whole, cut


@pytest.mark.deep
def test_mutated_files_never_crash_and_every_record_is_counted(tmp_path):
    chance, read = random.Random(3), 0
    head, titles, body = MESSY.encode().partition(TITLES.encode())
    for seed in range(50):
        path = saved(
            tmp_path, head + titles + body[:1] + mutated(body[1:], seed, 1 + seed % 8, spare_start=False)
        )
        try:
            rows, rejected, counts = whole = read_in_chunks(path, 2**20)
        except InputError:
            continue
        read += 1
        assert counts["records"] == len(rows) + len(rejected) + counts["unfinished last line"]
        assert read_in_chunks(path, chance.randrange(100, 400)) == whole
    # The others are refused, mostly for a damaged second header.
    assert read > 25


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_mark_may_begin_with_a_cyrillic_title(tmp_path, encoding):
    (tmp_path / "jobs.csv").write_bytes(("Отчёт\n" + csv_text([Job(1, user="женя")])).encode(encoding))
    assert corehours.read_jobs(tmp_path / "jobs.csv")["user_name"].to_pylist() == ["женя"]
