import shutil
from datetime import datetime

import openpyxl
import pyarrow.parquet as pq
import pytest

from corehours.core import table_files as files
from corehours.schemas import published_contracts, view_contracts
from tests.support.questions import AWKWARD, DROP, FORMULA, RATES, SCRIPT, captured_clusters, questions_site
from tests.support.rows import csv_rows
from tests.support.sites import build, command, query, records


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    build(questions_site(folder, captured_clusters(folder, "birch") + RATES))
    return folder


def export(site, out, *arguments):
    outcome = command("export", *arguments, "--out", out, "--site", site)
    assert outcome.code == 0, outcome.err
    return out


def test_parquet_holds_the_table_exactly(site, tmp_path):
    out = export(site, tmp_path / "a.parquet", "table", "job_runs", "--cluster", "c", "--from", "2026-02")
    assert pq.read_table(out).to_pylist() == records(
        site, "FROM job_runs WHERE cluster = 'c' AND month = '2026-02'"
    )


def test_names_stay_text_in_csv_and_excel(site, tmp_path):
    arguments = "table", "job_runs", "--cluster", "c"
    rows = {row["job_id"]: row for row in csv_rows(export(site, tmp_path / "a.csv", *arguments))}
    assert [rows[job]["job_name"] for job in "2345"] == [AWKWARD, f"'{FORMULA}", DROP, SCRIPT]
    assert (rows["3"]["start_time"], rows["3"]["cpu_seconds"]) == ("2026-01-21T00:00:00Z", "")
    header, *cells = openpyxl.load_workbook(export(site, tmp_path / "a.xlsx", *arguments)).active
    rows = [{title.value: cell for title, cell in zip(header, row, strict=True)} for row in cells]
    (third,) = (row for row in rows if row["job_id"].value == "3")
    assert (third["job_name"].value, third["job_name"].data_type) == (FORMULA, "s")
    assert (third["num_cores"].value, third["start_time"].value.isoformat()) == (4, "2026-01-21T00:00:00")
    assert {SCRIPT, DROP, AWKWARD} < {row["job_name"].value for row in rows}


def test_a_query_with_every_kind_of_value(site, tmp_path):
    sql = """SELECT -1 AS "=a,b", 1.50 AS price, [1, 2] AS list, 9007199254740993 AS big, NULL AS nothing,
        true AS flag, DATE '2026-03-01' AS day, '<r><f>x</r>' AS markup, '{=1+1}' AS braces"""
    (row,) = csv_rows(export(site, tmp_path / "a.csv", "query", sql))
    assert next(iter(row)) == "'=a,b"
    assert list(row.values())[:7] == ["-1", "1.50", "[1, 2]", "9007199254740993", "", "true", "2026-03-01"]
    _, row = openpyxl.load_workbook(export(site, tmp_path / "a.xlsx", "query", sql)).active.values
    day = datetime.fromisoformat("2026-03-01")
    assert row == (-1, 1.5, "[1, 2]", "9007199254740993", None, True, day, "<r><f>x</r>", "{=1+1}")


@pytest.mark.parametrize(
    ("arguments", "name", "message"),
    [
        (["table", "job_run"], "a.csv", "did you mean job_runs?"),
        (["table", "job_runs"], "a.txt", "must end in .csv, .parquet or .xlsx"),
        (["table", "reservations", "--from", "2026-01"], "a.csv", "has no column month"),
        (["query", "SELECT nothing"], "a.csv", "nothing"),
        (["query", "FROM range(11)"], "a.xlsx", "sheet holds only 10 rows"),
        (["query", "SELECT if(range < 500000, 1, error('late')) FROM range(600000)"], "a.parquet", "late"),
    ],
)
def test_a_mistake_leaves_no_file(site, tmp_path, monkeypatch, arguments, name, message):
    monkeypatch.setattr(files, "EXCEL_ROWS", 10)
    outcome = command("export", *arguments, "--out", tmp_path / name, "--site", site)
    assert outcome.code and message in outcome.err
    assert list(tmp_path.iterdir()) == []


def test_no_name_or_path_is_left_in_any_pseudonymised_table(site, tmp_path):
    columns = "user_name, account, queue, job_name, node_list, source_file, group_name, reservation_name"
    secrets = {name for row in query(site, f"SELECT {columns} FROM job_runs") for name in row if name}
    secrets = {name for name in secrets if len(name) > 3} | {"birch", "science", "tapeout", "vcs"}
    for table in {*published_contracts(), *view_contracts()}:
        if table.name not in ("rejected_records", "display_names"):
            rows = csv_rows(export(site, tmp_path / "a.csv", "table", table.name, "--pseudonymise"))
            assert len(rows) == query(site, f"SELECT count(*) FROM {table.name}")[0][0]
            own_words = {word for field in table.fields for word in field.enum or ()} | {"requeued", "failed"}
            text = " ".join({cell for row in rows for cell in row.values()} - own_words)
            assert [name for name in secrets if name in text] == [], table.name


def test_pseudonyms_join_across_tables_and_rest_on_the_sites_key(site, tmp_path):
    def column(folder, table, name):
        out = export(folder, tmp_path / "a.csv", "table", table, "--cluster", "c", "--pseudonymise")
        return [row[name] for row in csv_rows(out)]

    users = set(column(site, "job_runs", "user_name"))
    assert len(users) == 4 and users == set(column(site, "usage_daily", "user_name"))
    assert sum(map(float, column(site, "usage_daily", "core_hours"))) == 31
    assert (site / "pseudonyms.key").stat().st_mode & 0o077 == 0
    other = shutil.copytree(site, tmp_path / "other", ignore=shutil.ignore_patterns("*.key"))
    assert not users & set(column(other, "job_runs", "user_name"))
