"""Writes to PostgreSQL, using a schema of our own, COPY and views."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from corehours.core.database import literal
from corehours.core.executors import prefetch
from corehours.outputs.database.copy_formats import as_binary, as_csv
from corehours.outputs.database.partitions import longest_texts
from corehours.outputs.database.plain import IDENTIFIERS, Index, PlainDatabase, comment_on, is_identifier
from corehours.schemas import Contract, Field, view_contracts
from corehours.store.catalogue import Part
from corehours.store.views import typed_query

SCHEMA = "corehours"
_BATCHES_AHEAD = 2
_LOCK = int.from_bytes(b"corehour")
# An entry of a B-tree may take 2,704 bytes, which include its header and the columns that are not text.
_MOST_INDEXED_BYTES = 2400
# convert_to() would be the plain way to get a text's bytes, but an index may not use it.
_DIGEST = r"sha256(decode(replace({}, '\', '\\'), 'escape'))"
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
        return sa.Text(collation="C") if is_identifier(field) else super().column_type(field)

    def add_index(self, contract: Contract, table: sa.Table, index: Index) -> None:
        if self._is_hashed(table, index):
            return
        if index.is_key and all(contract.field(n).required or n in IDENTIFIERS for n in index.columns):
            names = ", ".join(map(self.quote, index.columns))
            self._run(f"ALTER TABLE {SCHEMA}.{self.quote(table.name)} ADD PRIMARY KEY ({names})")
        else:
            super().add_index(contract, table, index)

    def make_room(self, contract: Contract, table: sa.Table, parts: Sequence[Part]) -> None:
        """An index whose entries would be too long is replaced, for good, by one on hashes of the texts."""
        indexes = self.indexes(contract)
        texts = {name for index in indexes for name in index.columns if contract.field(name).type == "string"}
        # Deleting a month's rows needs that column as it is.
        texts.discard("month")
        longest = longest_texts(parts, texts)
        for index in indexes:
            is_too_long = sum(longest[name] for name in index.columns) > _MOST_INDEXED_BYTES
            if is_too_long and not self._is_hashed(table, index):
                self._hash(table, index, texts)

    def _is_hashed(self, table: sa.Table, index: Index) -> bool:
        return sa.inspect(self.connection).has_index(table.name, f"{index.name}_hashed", SCHEMA)

    def _hash(self, table: sa.Table, index: Index, texts: set[str]) -> None:
        target = f"{SCHEMA}.{self.quote(table.name)}"
        self._run(f"DROP INDEX IF EXISTS {SCHEMA}.{self.quote(index.name)}")
        if index.is_key:
            self._run(f"ALTER TABLE {target} DROP CONSTRAINT IF EXISTS {self.quote(f'{table.name}_pkey')}")
        if index.is_key or len(index.columns) > 1:
            terms = [_DIGEST.format(self.quote(n)) if n in texts else self.quote(n) for n in index.columns]
            method = f"btree ({', '.join(terms)})"
        else:
            # This kind still serves a search for one value, but it has one column and cannot be unique.
            method = f"hash ({self.quote(index.columns[0])})"
        kind = "UNIQUE INDEX" if index.is_key else "INDEX"
        self._run(f"CREATE {kind} {self.quote(f'{index.name}_hashed')} ON {target} USING {method}")

    def load(self, table: sa.Table, batches: Iterator[pa.Table], is_new: bool) -> None:
        target = f"{SCHEMA}.{self.quote(table.name)}"
        names = ", ".join(self.quote(column.name) for column in table.columns)
        ours = ", ".join(f"NULL::{column.type.compile(self.connection.dialect)}" for column in table.columns)
        # The server reads its binary form twice as fast, but converts nothing if a column was retyped there.
        is_binary = self._types_of(f"{names} FROM {target}") == self._types_of(ours)
        # FREEZE saves the first readers from having to rewrite every page.
        options = f"FORMAT {'binary' if is_binary else 'csv'}, FREEZE {is_new}"
        with self._cursor().copy(f"COPY {target} ({names}) FROM STDIN ({options})") as copy:
            # The server would run out of rows while the next batch is read.
            for data in (as_binary if is_binary else as_csv)(prefetch(batches, _BATCHES_AHEAD)):
                copy.write(data)

    def _cursor(self) -> Any:
        driver: Any = self.connection.connection.driver_connection
        return driver.cursor()

    def _types_of(self, selection: str) -> list[int]:
        result = self._cursor().execute(f"SELECT {selection} LIMIT 0")
        return [column.type_code for column in result.description]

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
