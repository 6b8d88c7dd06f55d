"""Writes to MariaDB and MySQL, whose TEXT holds only 65,535 bytes."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.mysql import LONGTEXT, TEXT

from corehours.outputs.database.plain import IDENTIFIERS, PlainDatabase
from corehours.schemas import Contract, Field


class MysqlDatabase(PlainDatabase):
    def column_type(self, field: Field) -> Any:
        is_text = field.type == "string" and field.name not in IDENTIFIERS
        return LONGTEXT() if is_text else super().column_type(field)

    def upgrade(self, contract: Contract) -> None:
        table, dialect = self.table(contract), self.connection.dialect
        present = sa.inspect(self.connection).get_columns(table.name)
        short = {column["name"] for column in present if isinstance(column["type"], TEXT)}
        # MODIFY replaces a column's whole definition, so the comment is given again.
        changes = [
            f"MODIFY {sa.schema.CreateColumn(column).compile(dialect=dialect)}"
            for column in table.columns
            if column.name in short
        ]
        if changes:
            self.connection.exec_driver_sql(f"ALTER TABLE {self.quote(table.name)} {', '.join(changes)}")
