"""Writes to any database that SQLAlchemy supports, with its generic DDL and INSERT."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa

from corehours.outputs.database.partitions import public_fields
from corehours.schemas import Contract, Field
from corehours.store.catalogue import Part

# Rows are selected and joined by these columns, which are short and never null.
IDENTIFIERS = ("cluster", "month", "run_id", "scenario")
_TYPES: dict[str, Any] = {
    "string": sa.UnicodeText(),
    "integer": sa.BigInteger(),
    "number": sa.Double(),
    "duration": sa.Double(),
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "datetime": sa.DateTime(timezone=True),
}
_LOOKUPS = {"job_runs": ("job_id",)}
# A key that begins with month and cluster also finds a month's rows. One that begins with the scenario,
# which most rows share, takes three times as long to sort.
_PLACE_IN_KEY = {"month": -2, "cluster": -1, "scenario": 1}


def is_identifier(field: Field) -> bool:
    return field.name in IDENTIFIERS and field.type == "string"


def comment_on(field: Field) -> str:
    return f"{field.description} Unit: {field.unit}." if field.unit else field.description


class Index(NamedTuple):
    name: str
    columns: tuple[str, ...]
    is_key: bool = False


class PlainDatabase:
    """Every method runs within the caller's transaction."""

    schema: str | None = None

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.quote = connection.dialect.identifier_preparer.quote
        self.can_index_text = connection.dialect.name in ("sqlite", "postgresql")
        # No index may have one of these names, and a site's view may well be called charges_by_month.
        self.table_names: set[str] = set()

    @staticmethod
    def engine(url: sa.URL) -> sa.Engine:
        if url.get_backend_name() != "sqlite":
            return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True)
        options = {"timeout": 60, "isolation_level": None}
        engine = sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, connect_args=options)
        # Python's sqlite3 would begin at the first INSERT, leaving CREATE TABLE outside the transaction.
        sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        return engine

    def prepare(self) -> None:
        """Sets up the session before anything is written."""

    def upgrade(self, contract: Contract) -> None:
        """Changes the types of a table that an earlier release made."""

    def views(self) -> list[Contract]:
        return []

    def define_view(self, view: Contract) -> None:
        raise NotImplementedError

    def column_type(self, field: Field) -> Any:
        if field.type == "decimal":
            return sa.Numeric(38, field.scale)
        return sa.Unicode(255) if is_identifier(field) else _TYPES[field.type]

    def table(self, contract: Contract) -> sa.Table:
        columns = [
            sa.Column(f.name, self.column_type(f), comment=comment_on(f)) for f in public_fields(contract)
        ]
        return sa.Table(contract.name, sa.MetaData(self.schema), *columns, comment=contract.description)

    def columns_of(self, name: str) -> list[str]:
        return [column["name"] for column in sa.inspect(self.connection).get_columns(name, self.schema)]

    def add_columns(self, table: sa.Table) -> None:
        dialect, present = self.connection.dialect, self.columns_of(table.name)
        for column in table.columns:
            if column.name not in present:
                added = f"{self.quote(column.name)} {column.type.compile(dialect)}"
                self.connection.exec_driver_sql(
                    f"ALTER TABLE {dialect.identifier_preparer.format_table(table)} ADD {added}"
                )

    def drop_column(self, table: sa.Table, name: str) -> None:
        target = self.connection.dialect.identifier_preparer.format_table(table)
        self.connection.exec_driver_sql(f"ALTER TABLE {target} DROP COLUMN {self.quote(name)}")

    def update_comments(self, table: sa.Table) -> None:
        if self.connection.dialect.supports_comments:
            self.connection.execute(sa.schema.SetTableComment(table))
            for column in table.columns:
                self.connection.execute(sa.schema.SetColumnComment(column))

    def indexes(self, contract: Contract) -> list[Index]:
        indexes = []
        if contract.primary_key and self.can_index_text:
            key = sorted(contract.primary_key, key=lambda name: _PLACE_IN_KEY.get(name, 0))
            indexes.append(Index(f"{contract.name}_key", tuple(key), is_key=True))
        if {"month", "cluster"} <= set(contract.names):
            indexes.append(Index(f"{contract.name}_by_month", ("month", "cluster")))
        if self.can_index_text:
            indexes += [
                Index(f"{contract.name}_by_{name}", (name,)) for name in _LOOKUPS.get(contract.name, ())
            ]
        return [i._replace(name=f"_{i.name}") if i.name in self.table_names else i for i in indexes]

    def free_name(self, name: str, tables: Iterable[str]) -> None:
        """Renames an index of one of these tables that has this name, which a new table needs."""
        for owner in (table for table in tables if name.startswith(f"{table}_")):
            table = sa.Table(owner, sa.MetaData(self.schema), autoload_with=self.connection)
            for index in [index for index in table.indexes if index.name == name]:
                index.drop(self.connection)
                sa.Index(f"_{name}", *index.columns, unique=index.unique).create(self.connection)

    def add_indexes(self, contract: Contract, table: sa.Table) -> None:
        """Indexes a table after it is filled, which is quicker than updating the indexes for each row."""
        indexes = self.indexes(contract)
        key = next((index.columns for index in indexes if index.is_key), ())
        for index in indexes:
            if index.is_key or index.columns != key[: len(index.columns)]:
                self.add_index(contract, table, index)

    def add_index(self, contract: Contract, table: sa.Table, index: Index) -> None:
        columns = (table.c[name] for name in index.columns)
        sa.Index(index.name, *columns, unique=index.is_key).create(self.connection)

    def make_room(self, contract: Contract, table: sa.Table, parts: Sequence[Part]) -> None:
        """Changes whatever in the table would refuse these rows for their size."""

    def load(self, table: sa.Table, batches: Iterator[pa.Table], is_new: bool) -> None:
        for batch in batches:
            zoned = [
                column.cast(pa.timestamp("us", UTC)) if pa.types.is_timestamp(column.type) else column
                for column in batch.columns
            ]
            if batch.num_rows:
                self.connection.execute(table.insert(), pa.table(zoned, batch.column_names).to_pylist())
