import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest

from corehours.core.site import Site
from corehours.engine import publish
from corehours.engine.site_views import build as view_rows
from corehours.engine.workspace import RunOptions, open_workspace
from corehours.store.catalogue import load_published
from tests.support.jobs import DAY, JANUARY, Job, write_jobs
from tests.support.site_views import BY_MONTH, TOTAL, add_job_in_march, site_with_views, write_views
from tests.support.sites import build, command, one, query, records

HOURS = "SELECT month, hours FROM by_month"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(site_with_views(tmp_path_factory.mktemp("built"), by_month=BY_MONTH, total=TOTAL)).site.root


@pytest.fixture
def site(built, tmp_path):
    # The brackets would be a glob to DuckDB.
    return shutil.copytree(built, tmp_path / "site [1]")


@pytest.fixture
def worked_out(monkeypatch):
    names, write_rows = [], view_rows._write_rows

    def spy(site, view, sources):
        names.append(view.name)
        return write_rows(site, view, sources)

    monkeypatch.setattr(view_rows, "_write_rows", spy)
    return names


def test_a_late_job_changes_only_its_month_and_a_quiet_night_only_views_of_the_clock(site, worked_out):
    assert query(site, "FROM by_month") == [
        ("2026-01", 4, date(2026, 1, 1)),
        ("2026-03", 2, date(2026, 3, 1)),
    ]
    add_job_in_march(site)
    write_views(site, recent="SELECT count(*) AS runs FROM job_runs WHERE start_time < current_date + 9999")
    changed = build(site).publication.changed
    assert (
        changed["by_month"] == {"2026-03"} and one(site, "FROM total") == 8 and one(site, "FROM recent") == 4
    )
    with duckdb.connect(site / "warehouse" / "corehours.duckdb", read_only=True) as connection:
        assert connection.execute(HOURS).fetchall() == [("2026-01", 4), ("2026-03", 4)]
    assert pq.read_table(site / "warehouse" / "tables" / "by_month")["hours"].to_pylist() == [4, 4]
    worked_out.clear()
    assert not build(site).publication.changed and worked_out == ["recent"]


def test_views_agree_with_the_published_tables_while_a_month_waits_and_after_a_kill(site, monkeypatch):
    add_job_in_march(site)
    write_jobs(site / "in" / "early.csv", Job(5, JANUARY + 3 * DAY))
    with open_workspace(Site(site), RunOptions(("2026-01", "2026-01"))) as workspace:
        workspace.ingest()
        assert "2026-03" in workspace.update().waiting
    assert query(site, HOURS) == [("2026-01", 6), ("2026-03", 2)]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(publish, "write_database_file", lambda *_: 1 / 0)
        build(site)
    assert one(site, "FROM total") == one(site, "SELECT sum(core_hours) FROM usage_daily") == 8
    load_published(Site(site)).parts("by_month")[0].path.write_bytes(b"damaged")
    build(site)
    assert query(site, HOURS) == [("2026-01", 6), ("2026-03", 4)]


def test_types_order_private_fields_and_own_columns(tmp_path):
    typed = """SELECT sum(num_cores) AS Cores, 1.25 AS price, min(start_time) AS began, 0 / 0 AS unknown,
        DATE '2026-01-02' AS day, true AS yes FROM job_runs;  -- The end."""
    site = site_with_views(
        tmp_path,
        more="[columns]\ntool = \"'vcs'\"",
        tools="SELECT DISTINCT tool FROM job_runs",
        typed=typed,
        ranked="SELECT job_id FROM job_runs ORDER BY start_time DESC",
        rejects="FROM rejected_records",
        on_ours="SELECT sum(core_hours) AS hours FROM efficiency_by_user",
    )
    write_jobs(site / "in" / "bad.csv", "9,ann,secret,many,4,1,,,\n")
    build(site)
    assert records(site, "FROM typed") == [
        {"cores": 6, "price": Decimal("1.25"), "began": datetime(2026, 1, 2, tzinfo=UTC)}
        | {"unknown": None, "day": date(2026, 1, 2), "yes": True}
    ]
    assert query(site, "FROM ranked") == [("3",), ("1",), ("2",)] and one(site, "FROM on_ours") == 6
    (rejected,) = records(site, "FROM rejects")
    assert "text" not in rejected and "secret" in one(site, "SELECT text FROM rejected_records")
    settings = site / "corehours.toml"
    settings.write_text(settings.read_text().replace("vcs", "dc"))
    build(site)
    assert one(site, "FROM tools") == "dc"


def test_forget_fails_when_a_view_does(site):
    add_job_in_march(site)
    write_views(site, by_month="SELECT month, user_name::INTEGER AS hours FROM job_runs")
    outcome = command("forget", one(site, "SELECT min(path) FROM input_files"), "--site", site)
    assert outcome.code == 1 and "views/by_month.sql failed" in outcome.err


def test_a_view_that_fails_on_the_data_has_no_rows_and_the_rest_is_published(site):
    add_job_in_march(site)
    write_views(
        site,
        by_month="SELECT month, user_name::INTEGER AS hours FROM job_runs",
        rolled_up="SELECT month, count(*) AS runs FROM job_runs GROUP BY ROLLUP (month)",
        runs="SELECT count(*) AS runs FROM job_runs",
    )
    build(site)
    assert one(site, "FROM runs") == 4
    for view, cause in (
        ("by_month", "Could not convert"),
        ("total", "reads by_month"),
        ("rolled_up", "has NULL"),
    ):
        outcome = command("sql", f"SELECT count(*) FROM {view}", "--site", site)
        assert outcome.code == 1 and f"views/{view}.sql failed" in outcome.err and cause in outcome.err
    status = command("status", "--site", site, "--format", "csv")
    assert status.code == 1 and "views/by_month.sql failed" in status.out
    write_views(site, by_month=BY_MONTH)
    build(site)
    assert one(site, "FROM total") == 8


def test_export_backup_and_the_warning_of_changed_views(site, tmp_path):
    out, copy = tmp_path / "out.csv", tmp_path / "copy"
    export = ("export", "table", "by_month", "--out", out, "--site", site)
    assert "Warning" not in command(*export, "--month", "2026-03").err
    assert out.read_text().splitlines()[1:] == ["2026-03,2,2026-03-01"]
    refused = command(*export, "--pseudonymise")
    assert refused.code == 2 and "cannot be pseudonymised" in refused.err
    command("backup", copy, "--site", site)
    (site / "views" / "total.sql").rename(site / "views" / "all_hours.sql")
    command("backup", copy, "--site", site)
    assert sorted(path.name for path in (copy / "views").iterdir()) == ["all_hours.sql", "by_month.sql"]
    assert "views/ has changed" in command(*export).err
    assert "changed since the last run" in command("status", "--site", site, "--format", "csv").out
    build(site)
    assert one(site, "FROM all_hours") == 6 and "Warning" not in command(*export).err
    assert command("sql", "FROM total", "--site", site).code == 2
