import pytest

from corehours.core.site import Site
from corehours.engine.site_views.check import check_views, load_views
from tests.support.site_views import BY_MONTH, TOTAL, site_with_views
from tests.support.sites import command

# By name: the text, and how the message goes on after the file's name.
WRONG = {
    "syntax": ("-- Größe\nSELECT 1\nFROM job_runs WHER x y", ", line 3: syntax error"),
    "no_table": (
        "SELECT *\nFROM job_run",
        ", line 2: there is no table or view job_run; did you mean job_runs?",
    ),
    "no_column": (
        "-- a\nSELECT job_id,\n  nope\nFROM job_runs",
        ', line 3: Referenced column "nope" not found',
    ),
    "two": ("SELECT 1 AS a; SELECT 2 AS a", ": it holds 2 statements"),
    "empty": ("-- Nothing yet.\n", ": it holds no query"),
    "created": ("CREATE VIEW created AS SELECT 1 AS a", ": write the SELECT alone"),
    "deleting": ("DELETE FROM job_runs", ": a view must be a SELECT, not DELETE"),
    "described": ("DESCRIBE job_runs", ": a view must be a SELECT"),
    "pivoted": ("PIVOT job_runs ON queue USING count(*)", ": a view's columns cannot depend on the data"),
    "itself": ("FROM itself", ", line 1: a view cannot depend on itself, but itself reads itself"),
    "job_runs": ("SELECT 1 AS a", ": corehours itself uses the name job_runs"),
    "top users": ("SELECT 1 AS a", ": a view's name must begin with a letter"),
    "order": ("SELECT 1 AS a", ": order is a reserved word"),
    "twice": ("SELECT 1 AS a, 2 AS A", ": two columns are named A"),
    "unnamed": ("SELECT count(*) FROM job_runs", ": the column count_star() needs a name"),
    "lists": ("SELECT [1] AS a", ": the column a has the type INTEGER[], which cannot be published"),
    "dated": ("SELECT date AS month FROM usage_daily", ": the column month must be text"),
    "file": ("FROM 'in/a.csv'", ", line 1: a view reads only tables and views, not files"),
    "reader": ("SELECT (FROM read_text('corehours.toml')) AS a", ", line 1: a view reads only tables"),
    "hidden": ("FROM query('SELECT 1 AS a')", ", line 1: a view reads only tables"),
    "private": ("SELECT text FROM rejected_records", ', line 1: Referenced column "text" not found'),
    "chance": ("SELECT random() AS a", ", line 1: random() would give different rows"),
    "pattern": (
        "FROM job_runs\nWHERE regexp_matches(queue, '(')",
        ", line 2: DuckDB cannot read the regular",
    ),
    "sqlite_runs": ("SELECT 1 AS a", ": SQLite keeps the names"),
    "charges_pkey": ("SELECT 1 AS a", ": PostgreSQL gives the names that end in _pkey"),
    "ranges": ("SELECT 1 AS XMax", ": PostgreSQL keeps the column name xmax"),
    "undated": (
        "SELECT month, 1 AS month_date FROM job_runs",
        ": in a view with a column month, the column month_date must",
    ),
    "sampled": ("FROM job_runs USING SAMPLE 5", ": a sample would give different rows"),
}


def test_every_wrong_view_is_named_with_its_line_and_cause(tmp_path):
    site = site_with_views(tmp_path, by_month=BY_MONTH, **{name: text for name, (text, _) in WRONG.items()})
    views, mistakes = check_views(Site(site))
    assert [view.name for view in views] == ["by_month"]
    assert len(mistakes) == len(WRONG)
    for name, (_, cause) in WRONG.items():
        assert any(mistake.startswith(f"views/{name}.sql{cause}") for mistake in mistakes), (name, mistakes)


def test_a_cycle_is_told_once(tmp_path):
    site = site_with_views(tmp_path, a="FROM b", b="FROM c", c="FROM a", d="FROM a")
    views, (mistake,) = check_views(Site(site))
    assert not views and all(f"reads {name}" in mistake for name in "abc")
    assert "a reads b" in mistake or "b reads c" in mistake or "c reads a" in mistake


def test_a_view_reads_what_it_names_outside_its_own_with_clauses(tmp_path):
    sql = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3),
        job_runs AS (SELECT 'FROM charges' AS a), b AS (FROM "Usage_Daily")
        SELECT i, a FROM n, job_runs, range(2) WHERE EXISTS (FROM b) -- JOIN job_costs"""
    shadow = "WITH job_runs AS (SELECT job_id FROM job_runs) FROM job_runs"
    views = load_views(Site(site_with_views(tmp_path, v=sql, shadow=shadow, a=TOTAL, by_month=BY_MONTH)))
    reads = {view.name: set(view.query.reads) for view in views}
    assert reads == {
        "v": {"usage_daily"},
        "shadow": {"job_runs"},
        "by_month": {"usage_daily"},
        "a": {"by_month"},
    }
    assert list(reads).index("by_month") < list(reads).index("a")


@pytest.mark.parametrize(
    ("name", "encoding"), [("Sizes.SQL", "utf-16"), ("sizes.sql", "utf-8-sig"), ("sizes.sql.txt", "cp1252")]
)
def test_files_are_read_as_people_save_them(tmp_path, name, encoding):
    folder = site_with_views(tmp_path) / "views"
    text = "-- Größe\r\n/* of\r\n * jobs. */\r\n\r\nSELECT 1 AS a; -- The end.\r\n"
    (folder / name).write_bytes(text.encode(encoding))
    for other in ("sizes.sql~", ".#sizes.sql", "#sizes.sql#", "._sizes.sql", "sizes.sql.bak", "README.md"):
        (folder / other).write_text("not SQL")
    (view,) = load_views(Site(tmp_path))
    assert (view.name, view.contract.description, view.contract.names) == ("sizes", "Größe of jobs.", ["a"])


def test_run_and_validate_refuse_a_wrong_view_before_anything_is_read(tmp_path):
    site = site_with_views(tmp_path, wrong="SELECT nope FROM job_runs")
    for call in (
        ("run", "--site", site),
        ("validate", "--site", site),
        ("validate", site / "views" / "wrong.sql"),
    ):
        outcome = command(*call)
        assert outcome.code == 2 and "views/wrong.sql, line 1" in outcome.err
    assert not list(site.glob("warehouse/**/*.parquet"))
