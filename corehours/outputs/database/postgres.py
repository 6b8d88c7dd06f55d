"""Writes to PostgreSQL, using a schema of our own, COPY and views."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv
import sqlalchemy as sa

from corehours.core.database import literal
from corehours.outputs.database.plain import IDENTIFIERS, PlainDatabase, comment_on
from corehours.schemas import Contract, Field, view_contracts
from corehours.store.views import typed_query

SCHEMA = "corehours"
_LOCK = int.from_bytes(b"corehour")
_CONNECTION = {
    "connect_timeout": "15",
    "application_name": "corehours",
    # A server that disappears without closing the connection must not keep the site locked for hours.
    "keepalives_idle": "60",
    "keepalives_interval": "10",
}
_SESSION = {
    "search_path": SCHEMA,
    "timezone": "UTC",
    "standard_conforming_strings": "on",
    # Adding a column waits for running queries, and blocks all new queries meanwhile.
    "lock_timeout": "60s",
    "maintenance_work_mem": "256MB",
}


class PostgresDatabase(PlainDatabase):
    schema = SCHEMA

    @staticmethod
    def engine(url: sa.URL) -> sa.Engine:
        options = {name: value for name, value in _CONNECTION.items() if name not in url.query}
        options["client_encoding"] = "utf8"
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, connect_args=options)

    def _run(self, sql: str) -> None:
        self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    def prepare(self) -> None:
        self._run("; ".join(f"SET LOCAL {name} = {literal(value)}" for name, value in _SESSION.items()))
        self._run(f"SELECT pg_advisory_xact_lock({_LOCK})")
        # IF NOT EXISTS needs the right to create schemas, even if an administrator has created ours.
        if not sa.inspect(self.connection).has_schema(SCHEMA):
            self._run(f"CREATE SCHEMA {SCHEMA}")

    def column_type(self, field: Field) -> Any:
        # With byte order, indexes on these columns build several times faster.
        return sa.Text(collation="C") if field.name in IDENTIFIERS else super().column_type(field)

    def add_key(self, contract: Contract, table: sa.Table) -> None:
        key = [contract.field(name) for name in contract.primary_key]
        if key and all(field.required or field.name in IDENTIFIERS for field in key):
            names = ", ".join(self.quote(field.name) for field in key)
            self._run(f"ALTER TABLE {SCHEMA}.{self.quote(table.name)} ADD PRIMARY KEY ({names})")
        else:
            super().add_key(contract, table)

    def load(self, table: sa.Table, batches: Iterator[pa.Table], is_new: bool) -> None:
        names = ", ".join(self.quote(column.name) for column in table.columns)
        # FREEZE saves the first readers from having to rewrite every page.
        options = f"FORMAT csv, FREEZE {is_new}"
        driver: Any = self.connection.connection.driver_connection
        with driver.cursor().copy(
            f"COPY {SCHEMA}.{self.quote(table.name)} ({names}) FROM STDIN ({options})"
        ) as copy:
            for batch in batches:
                text = pa.BufferOutputStream()
                pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
                # PostgreSQL's text cannot hold NUL.
                copy.write(text.getvalue().to_pybytes().replace(b"\0", "\ufffd".encode()))

    def views(self) -> list[Contract]:
        return view_contracts()

    def define_view(self, view: Contract) -> None:
        # A view keeps its grants and dependants only if its old columns stay first, in their old order.
        exists = sa.inspect(self.connection).has_table(view.name, SCHEMA)
        old = self.columns_of(view.name) if exists else []
        fields = sorted(view.fields, key=lambda f: old.index(f.name) if f.name in old else len(old))
        name = f"{SCHEMA}.{self.quote(view.name)}"
        self._run(f"CREATE OR REPLACE VIEW {name} AS {typed_query(view, fields, self._type_name)}")
        self._run(f"COMMENT ON VIEW {name} IS {literal(view.description)}")
        for field in fields:
            self._run(f"COMMENT ON COLUMN {name}.{self.quote(field.name)} IS {literal(comment_on(field))}")

    def _type_name(self, field: Field) -> str:
        return "text" if field.type == "string" else self.column_type(field).compile(self.connection.dialect)
