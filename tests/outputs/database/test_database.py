import random
import shutil
import sqlite3
import string
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from itertools import cycle, islice

import psycopg
import pyarrow as pa
import pytest
import sqlalchemy as sa

from corehours.core.errors import CorehoursError
from corehours.core.site import Site
from corehours.outputs.database import postgres
from corehours.outputs.database.address import parse_url
from corehours.outputs.database.copy import copy_to_database
from corehours.schemas import Contract, Field, published_contracts, view_contracts
from corehours.schemas.arrow import arrow_type
from corehours.store import catalogue
from corehours.store.views import open_published
from tests.support.cookbook import cookbook
from tests.support.files import examples
from tests.support.postgres import PASSWORD, execute, postgres_programs, postgres_server
from tests.support.questions import (
    AWKWARD,
    DROP,
    JOBS,
    RATES,
    SCRIPT,
    captured_clusters,
    questions_site,
    write_questions,
)
from tests.support.sites import build, command, csv_site, query

pytestmark = pytest.mark.deep

TOTALS = """SELECT (SELECT sum(num_cores * run_seconds) / 3600 FROM job_runs WHERE cluster = 'c'),
    (SELECT sum(core_hours) FROM usage_daily WHERE cluster = 'c')"""


@pytest.fixture(scope="module")
def server():
    if not postgres_programs():
        pytest.skip("needs PostgreSQL's initdb and pg_ctl")
    with postgres_server() as started:
        yield started


@pytest.fixture
def url(server):
    return server.new_database()


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """One site on two nights. The second adds 5 core-hours in February."""
    root = tmp_path_factory.mktemp("nights")
    clusters = captured_clusters(root / "first", "alder", "birch")
    first = questions_site(root / "first", clusters + RATES)
    with (first / "in" / "jobs.csv").open("a") as file:
        file.write("private text,of,a bad row\n")
    build(first)
    second = shutil.copytree(first, root / "second")
    write_questions(second / "in" / "late.csv", [((7, "cy", "lasers", 5, *JOBS[0][0][4:]), 41, 0)])
    build(second)
    return Site.locate(first), Site.locate(second)


def in_order(rows):
    return sorted(rows, key=lambda row: [str(value) for value in row if not isinstance(value, float)])


def nearly(rows):
    return [
        tuple(pytest.approx(value) if isinstance(value, float) else value for value in row) for row in rows
    ]


def assert_twins(site, url):
    for table in (*published_contracts(), *view_contracts()):
        columns = ", ".join(f'"{field.name}"' for field in table.fields if not field.private)
        times = [f.name for f in table.fields if f.type == "datetime"]
        for name in times:
            columns = columns.replace(f'"{name}"', f"(date_part('epoch', \"{name}\") * 1000000)::bigint")
        order = ", ".join(
            str(n) for n, f in enumerate((f for f in table.fields if not f.private), 1) if f.type == "number"
        )
        sql = f"SELECT {columns} FROM {table.name}" + (f" ORDER BY {order}" if order else "")
        theirs, ours = in_order(execute(url, sql)), in_order(query(site.root, sql))
        if table.kind == "view":
            ours = nearly(ours)
        assert theirs == ours, table.name


def test_every_table_and_view_equals_its_twin_after_each_night(nights, url):
    copy_to_database(nights[0], url)
    assert_twins(nights[0], url)
    names = {name for (name,) in execute(url, "SELECT job_name FROM job_runs")}
    assert {SCRIPT, DROP, AWKWARD} <= names
    sent = copy_to_database(nights[1], url)
    assert sent.months["job_runs"] == sent.months["usage_daily"] == sent.months["charges"] == {"2026-02"}
    assert "reservations" not in sent.months
    assert_twins(nights[1], url)
    assert copy_to_database(nights[1], url).months == {}


def test_the_cookbook_gives_the_same_answers_in_both(nights, url):
    copy_to_database(nights[0], url)
    queries = cookbook()
    assert list(queries) == list(range(1, 24))
    with open_published(nights[0]) as connection:
        for number, sql in queries.items():
            ours = connection.execute(sql).fetchall()
            assert ours, number
            assert in_order(execute(url, sql)) == nearly(in_order(ours)), number
    assert ("2026-01", "physics", 12, 0) in [(*row[:3], row[3] or 0) for row in execute(url, queries[1])]
    assert execute(url, queries[6])[0] == ("ann", 6, 1)
    assert ("2026-01", "physics", "USD", 3, None) in execute(url, queries[9])


def test_the_layout_is_commented_keyed_private_and_within_our_schema(nights, url):
    copy_to_database(nights[0], url)
    relations = "pg_class c JOIN pg_namespace n ON n.oid = relnamespace AND nspname !~ '^(pg_|information)'"
    assert execute(url, f"SELECT DISTINCT nspname FROM {relations}") == [("corehours",)]
    uncommented = f"""SELECT relname, attname FROM {relations} JOIN pg_attribute ON attrelid = c.oid
        WHERE relkind IN ('r', 'v') AND attnum > 0
        AND (col_description(c.oid, attnum) IS NULL OR obj_description(c.oid, 'pg_class') IS NULL)"""
    assert execute(url, uncommented) == []
    keyed = {
        name for (name,) in execute(url, "SELECT indrelid::regclass::text FROM pg_index WHERE indisunique")
    }
    assert keyed >= {table.name for table in published_contracts() if table.primary_key}
    by_month = r"SELECT tablename FROM pg_indexes WHERE indexdef ~ '\(month, cluster\M'"
    assert sorted(name for (name,) in execute(url, by_month)) == sorted(
        table.name for table in published_contracts() if {"month", "cluster"} <= set(table.names)
    )
    (rejected,) = execute(url, "SELECT * FROM rejected_records WHERE source_file = 'in/jobs.csv'")
    assert len(rejected) == 3


def test_grants_and_views_survive_a_release_that_adds_columns(nights, url, monkeypatch):
    def without(contracts, name):
        return lambda: [replace(c, fields=tuple(f for f in c.fields if f.name != name)) for c in contracts]

    with monkeypatch.context() as earlier:
        earlier.setattr(catalogue, "published_contracts", without(published_contracts(), "job_name"))
        earlier.setattr(postgres, "view_contracts", without(view_contracts(), "outcome"))
        copy_to_database(nights[0], url)
    execute(url, "CREATE ROLE analyst; GRANT SELECT ON job_runs, lost_hours TO analyst")
    execute(
        url, "CREATE VIEW public.mine AS SELECT j.* FROM job_runs j, (SELECT * FROM lost_hours LIMIT 1) l"
    )
    copy_to_database(nights[1], url)
    assert execute(url, "SELECT count(*) FROM public.mine WHERE cluster = 'c'") == [(7,)]
    granted = "has_table_privilege('analyst', '{}', 'SELECT')".format
    assert execute(url, f"SELECT {granted('job_runs')}, {granted('lost_hours')}") == [(True, True)]
    assert_twins(nights[1], url)


def long_name(seed):
    """6,000 characters that hardly compress."""
    return "".join(random.Random(seed).choices(string.ascii_letters + "é漢\\", k=6000))


@pytest.fixture(scope="module")
def long_names(nights, tmp_path_factory):
    """The first night, with a long name for a job, user, account, queue, reservation and cluster."""
    root = shutil.copytree(nights[0].root, tmp_path_factory.mktemp("long") / "site")
    job, user, account, queue, reservation, cluster = map(long_name, range(6))
    rows = [((job + end, user + end, account, *JOBS[0][0][3:]), 9, 0) for end in ("", "x")]
    write_questions(root / "in" / "long.csv", rows)
    (root / "in" / "long.csv").write_text((root / "in" / "long.csv").read_text().replace("batch", queue))
    (root / "dumps" / "alder" / "reservations" / "scontrol-1762074400.txt").write_text(
        f"ReservationName={reservation} StartTime=2025-11-02T09:00:00 EndTime=2025-11-02T11:00:00 "
        "Duration=02:00:00\n   Nodes=n1 NodeCnt=1 CoreCnt=4 Flags=\n"
        "   TRES=cpu=4\n   Users=ann State=ACTIVE\n"
    )
    with (root / "org.csv").open("a") as file:
        file.write(f"{account},,science,,\n")
    with (root / "corehours.toml").open("a") as file:
        file.write(f"[clusters.'{cluster}']\nscheduler = 'csv'\nfiles = ['other.csv']\n")
    write_questions(root / "other.csv", [((99, *JOBS[0][0][1:]), 12, 0)])
    build(root)
    return Site.locate(root)


@pytest.mark.parametrize("is_filled", [False, True])
def test_long_names_are_copied_whole_and_keys_stay_unique(nights, long_names, url, is_filled):
    if is_filled:
        copy_to_database(nights[0], url)
        assert execute(url, "SELECT indexname FROM pg_indexes WHERE indexname ~ 'hashed'") == []
    copy_to_database(long_names, url)
    assert_twins(long_names, url)
    for table, column in (
        ("job_runs", "job_id"),
        ("usage_daily", "queue"),
        ("reservations", "reservation_id"),
    ):
        assert execute(url, f"SELECT max(length({column})) FROM {table}")[0][0] >= 6000
    with pytest.raises(psycopg.errors.UniqueViolation):
        execute(url, "INSERT INTO usage_daily SELECT * FROM usage_daily WHERE length(queue) = 6000")
    copy_to_database(long_names, url, everything=True)
    copy_to_database(nights[1], url)
    assert_twins(nights[1], url)


def after_each_load(monkeypatch, action):
    load = postgres.PostgresDatabase.load

    def load_and_act(self, table, *rest):
        load(self, table, *rest)
        action(table.name)

    monkeypatch.setattr(postgres.PostgresDatabase, "load", load_and_act)


def extreme_values():
    chance = random.Random(1)
    digits = [0, 1, -1, 10**38 - 1, 1 - 10**38, *(10**power for power in range(38))]
    digits += [chance.randrange(-(10**power), 10**power) for power in range(1, 39) for _ in range(60)]
    times = [(1, 1, 2), (1969, 12, 31, 23, 59, 59, 999_999), (2026, 3, 29, 1, 30, 0, 1), (9999, 12, 30)]
    values = {
        Field("text", "string", ""): ["", "\\N", "\\.", 'a,"b"\r\n', "é😀", "x" * 3000, "a\0b"],
        Field("whole", "integer", ""): [0, -(2**63), 2**63 - 1],
        Field("number", "number", ""): [0.1, 5e-324, -1.7976931348623157e308, float("inf")],
        Field("flag", "boolean", ""): [True, False],
        Field("day", "date", ""): [datetime(*time, tzinfo=UTC).date() for time in times],
        Field("time", "datetime", ""): [datetime(*time, tzinfo=UTC) for time in times],
    }
    for scale in (0, 1, 2, 3, 4, 6, 9, 12, 18, 37, 38):
        values[Field(f"scale{scale}", "decimal", "", scale=scale)] = [
            Decimal(f"{n}e-{scale}") for n in digits
        ]
    columns = {field: list(islice(cycle([None, *own]), len(digits) + 1)) for field, own in values.items()}
    return {Field("place", "integer", ""): list(range(len(digits) + 1))} | columns


# A double has the size of a bigint, so the server would take the bytes of one for the other.
@pytest.mark.parametrize("place_type", ["bigint", "double precision"])
def test_extreme_values_arrive_exactly_even_if_a_column_was_retyped(url, place_type):
    values = extreme_values()
    contract = Contract("extremes", "", "table", tuple(values))
    rows = pa.table({field.name: pa.array(own, arrow_type(field)) for field, own in values.items()})
    with postgres.PostgresDatabase.engine(sa.make_url(url)).begin() as connection:
        database = postgres.PostgresDatabase(connection)
        database.prepare()
        table = database.table(contract)
        table.create(connection)
        connection.exec_driver_sql(f"ALTER TABLE extremes ALTER place TYPE {place_type}")
        database.load(table, iter([]), is_new=False)
        database.load(table, iter([rows[:5], rows[5:5], rows[5:]]), is_new=False)
    expected = [
        tuple("a\ufffdb" if v == "a\0b" else v for v in row) for row in zip(*values.values(), strict=True)
    ]
    assert execute(url, "SELECT * FROM extremes ORDER BY place") == expected


def test_a_reader_sees_the_old_night_until_the_new_one_is_whole(nights, url, monkeypatch):
    copy_to_database(nights[0], url)
    seen = {}
    after_each_load(monkeypatch, lambda table: seen.update({table: execute(url, TOTALS)[0]}))
    copy_to_database(nights[1], url)
    assert {"job_runs", "usage_daily"} <= set(seen) and set(seen.values()) == {(31, 31)}
    assert execute(url, TOTALS) == [(36, 36)]


def test_a_server_that_dies_midway_loses_nothing(nights, server, url, monkeypatch):
    copy_to_database(nights[0], url)
    with monkeypatch.context() as dying, pytest.raises(CorehoursError, match="next run sends"):
        after_each_load(dying, lambda table: table == "job_runs" and server.crash())
        copy_to_database(nights[1], url)
    server.start()
    assert execute(url, TOTALS) == [(31, 31)]
    copy_to_database(nights[1], url)
    assert_twins(nights[1], url)


def test_a_role_that_owns_only_our_schema_can_publish_and_refills_a_dropped_table(nights, url):
    execute(url, f"CREATE ROLE loader LOGIN PASSWORD '{PASSWORD}'")
    with pytest.raises(CorehoursError, match=r"permission denied.*CREATE SCHEMA corehours"):
        copy_to_database(nights[0], url.replace("admin", "loader"))
    execute(url, "CREATE SCHEMA corehours AUTHORIZATION loader")
    copy_to_database(nights[0], url.replace("admin", "loader"))
    execute(url, "DROP TABLE usage_daily CASCADE")
    assert set(copy_to_database(nights[0], url.replace("admin", "loader")).months) == {"usage_daily"}
    assert execute(
        url, "SELECT sum(core_hours) FROM usage_by_organisation WHERE cluster = 'c' AND level = 1"
    ) == [(31,)]


def test_the_roles_of_the_manual_can_publish_and_read(nights, url):
    (roles,) = examples("bi.md", "sql")
    # Roles belong to the whole server, and another test has an analyst.
    execute(url, roles.replace("...", PASSWORD).replace("analyst", "viewer"))
    copy_to_database(nights[0], url.replace("admin", "corehours"))
    assert execute(url.replace("admin", "viewer"), TOTALS) == execute(url, TOTALS)


def test_a_refused_login_fails_the_run_after_all_else_and_the_next_run_catches_up(tmp_path, url, monkeypatch):
    site = questions_site(tmp_path, f'[publish]\nurl = "{url.replace(PASSWORD, "wrong-guess")}"')
    build(site)
    outcome = command("run", "--site", site)
    assert outcome.code == 1 and "password authentication failed" in outcome.err
    assert (site / "warehouse" / "health.json").exists() and (site / "report" / "index.html").exists()
    written = b"".join(p.read_bytes() for p in site.rglob("*") if p.is_file() and p.name != "corehours.toml")
    assert "wrong-guess" not in outcome.err + outcome.out and b"wrong-guess" not in written
    monkeypatch.setenv("COREHOURS_DATABASE_URL", url)
    (site / "org.csv").write_text("account,parent,from\nphysics,science,soon\n")
    outcome = command("run", "--site", site)
    assert outcome.code == 1 and "org.csv, line 2: from is 'soon'" in outcome.err
    assert execute(url, TOTALS) == [(31, 31)]


@pytest.mark.parametrize(
    "text", ["postgresql://u:hunter@two@db/x", "host=db password=two", "postgresql://u:two/x"]
)
def test_a_url_that_cannot_be_read_is_not_shown(text, tmp_path):
    with pytest.raises(CorehoursError, match="no database URL") as caught:
        parse_url(text, tmp_path)
    assert "two" not in str(caught.value)


def test_sqlite(nights, tmp_path):
    file = tmp_path / "bi.sqlite"
    copy_to_database(nights[0], str(file))
    assert copy_to_database(nights[1], f"sqlite:///{file}").months["job_runs"] == {"2026-02"}
    with closing(sqlite3.connect(file)) as database:
        assert database.execute(TOTALS).fetchall() == [(36, 36)]
        row = database.execute(
            "SELECT job_name, start_time FROM job_runs WHERE cluster = 'c' AND job_id = '4'"
        )
        assert row.fetchall() == [(DROP, "2026-01-21 00:00:00.000000")]


def test_a_table_of_the_users_own_is_left_alone(nights, tmp_path):
    with closing(sqlite3.connect(tmp_path / "own.db")) as database:
        database.execute("CREATE TABLE reservations AS SELECT 'mine' AS note")
        with pytest.raises(CorehoursError, match="has a table reservations"):
            copy_to_database(nights[0], str(tmp_path / "own.db"))
        assert database.execute("SELECT name FROM sqlite_master").fetchall() == [("reservations",)]


def test_a_sites_own_columns_are_added_retyped_and_removed(tmp_path, url):
    lite, site = f"sqlite:///{tmp_path / 'copy.db'}", questions_site(tmp_path / "site")
    for columns, expected in (
        ("", {}),
        ("[columns]\norder = \"if(job_id LIKE '%', ':x', 'y')\"\nsize = '2'", {"order": ":x", "size": 2}),
        ("[columns]\norder = '7'", {"order": 7}),
        ("", {}),
    ):
        build(csv_site(site, more=columns))
        for address in (url, lite):
            copy_to_database(Site(site), address)
        sql = "SELECT * FROM job_runs LIMIT 1"
        ((row,),) = execute(url, f"SELECT row_to_json(runs) FROM ({sql}) runs")
        with closing(sqlite3.connect(tmp_path / "copy.db")) as connection:
            connection.row_factory = sqlite3.Row
            for found in (row, dict(connection.execute(sql).fetchone())):
                assert {name: found[name] for name in found.keys() & {"order", "size"}} == expected
