"""The statements for MariaDB and MySQL, without a server."""

from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from corehours.outputs.database.mysql import MysqlDatabase
from corehours.schemas import contract


@pytest.fixture
def database():
    sent = []
    return MysqlDatabase(SimpleNamespace(dialect=mysql.dialect(), exec_driver_sql=sent.append, sent=sent))


def test_a_new_table_holds_long_text_and_can_index_its_months(database):
    sql = str(sa.schema.CreateTable(database.table(contract("job_runs"))).compile(dialect=mysql.dialect()))
    assert "node_list LONGTEXT" in sql and "month VARCHAR(255)" in sql and " TEXT" not in sql


def test_only_our_short_columns_of_an_earlier_table_are_widened(database, monkeypatch):
    types = {"node_list": mysql.TEXT(), "account": mysql.LONGTEXT(), "added_by_a_user": mysql.TEXT()}
    inspector = SimpleNamespace(get_columns=lambda _: [{"name": n, "type": t} for n, t in types.items()])
    with monkeypatch.context() as patched:
        patched.setattr(sa, "inspect", lambda _: inspector)
        database.upgrade(contract("job_runs"))
        types["node_list"] = mysql.LONGTEXT()
        database.upgrade(contract("job_runs"))
    (sql,) = database.connection.sent
    assert (
        sql.startswith("ALTER TABLE job_runs MODIFY node_list LONGTEXT COMMENT") and sql.count("MODIFY") == 1
    )
