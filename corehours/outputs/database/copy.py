"""Updates a database to match the site's published tables, in one transaction.

The database itself records what it holds, so one that was down, restored or emptied catches up.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

import psycopg
import sqlalchemy as sa

from corehours.core.errors import CorehoursError
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.outputs.database import partitions
from corehours.outputs.database.address import parse_url, shown, without_secrets
from corehours.outputs.database.mysql import MysqlDatabase
from corehours.outputs.database.partitions import LONGEST_NAME, WHOLE, Partition
from corehours.outputs.database.plain import PlainDatabase
from corehours.outputs.database.postgres import PostgresDatabase
from corehours.outputs.publisher import Sent
from corehours.schemas import Contract, Field
from corehours.store.catalogue import Catalogue, Part
from corehours.store.views import require_published

LOG = "publish_log"
_KINDS: dict[str, type[PlainDatabase]] = {
    "postgresql": PostgresDatabase,
    "mysql": MysqlDatabase,
    "mariadb": MysqlDatabase,
}
# publish_log records a table's or view's definition under this key.
_DEFINITION = Partition(month="layout")
# The type of a column that the site or a plug-in defines has this month, and its name as the cluster.
_COLUMN = "column"


def copy_to_database(site: Site, address: str, everything: bool = False) -> Sent:
    url, catalogue = parse_url(address, site.root), require_published(site)
    kind = _KINDS.get(url.get_backend_name(), PlainDatabase)
    sent = Sent(shown(url))
    try:
        with kind.engine(url).begin() as connection:
            _Copy(kind(connection), sent, everything).run(catalogue)
    except (sa.exc.SQLAlchemyError, psycopg.Error, ImportError, UnicodeError, _NotOurs) as error:
        lines = str(getattr(error, "orig", None) or error).strip().splitlines()
        cause = without_secrets(" ".join(line.strip() for line in lines[:2]).rstrip("."), url)
        if isinstance(error, ImportError | sa.exc.NoSuchModuleError):
            cause = f"its driver is not installed ({cause})"
        elif isinstance(getattr(error, "orig", error), psycopg.errors.InsufficientPrivilege):
            cause += '. The login needs a schema of its own: CREATE SCHEMA corehours AUTHORIZATION "LOGIN"'
        # Raise outside the handler: a chained error would reach Dagster's log, and may show the password.
        failure = CorehoursError(
            f"publishing to {sent.target} failed: {cause}\n"
            "The local warehouse is complete, and the next run sends what the database lacks."
        )
    else:
        return sent
    raise failure


class _NotOurs(Exception):
    pass


def _log_table(schema: str | None) -> sa.Table:
    return sa.Table(
        LOG,
        sa.MetaData(schema),
        sa.Column("table_name", sa.Unicode(100), primary_key=True, comment="The table or view."),
        sa.Column(
            "cluster",
            sa.Unicode(LONGEST_NAME),
            primary_key=True,
            comment="Empty for all clusters, or a column's name.",
        ),
        sa.Column(
            "month",
            sa.Unicode(7),
            primary_key=True,
            comment="Empty for all; layout for its definition; column for the type of one.",
        ),
        sa.Column("fingerprint", sa.Unicode(32), comment="A hash of what was sent."),
        sa.Column("sent_time", sa.DateTime(timezone=True), comment="When it was sent."),
        comment="What corehours has sent to this database. It sends only what differs from this.",
    )


def _column_types(fields: Iterable[Field]) -> dict[Partition, str]:
    return {Partition(field.name, _COLUMN): field.exact_type for field in fields}


def _holds_rows(key: Partition) -> bool:
    return key.month not in (_DEFINITION.month, _COLUMN)


class _Copy:
    def __init__(self, database: PlainDatabase, sent: Sent, everything: bool) -> None:
        self.database, self.connection = database, database.connection
        self.sent, self.everything = sent, everything
        self.log = _log_table(database.schema)
        self.logged: dict[str, dict[Partition, str]] = defaultdict(dict)

    def run(self, catalogue: Catalogue) -> None:
        self.database.prepare()
        inspector, schema = sa.inspect(self.connection), self.database.schema
        present = {*inspector.get_table_names(schema), *inspector.get_view_names(schema)}
        if LOG not in present:
            self.log.create(self.connection)
        for name, cluster, month, sent, _ in self.connection.execute(self.log.select()).all():
            self.logged[name][Partition(cluster, month)] = sent
        tables, views = catalogue.tables(), self.database.views()
        if foreign := [c.name for c in (*tables, *views) if c.name in present and not self.logged[c.name]]:
            raise _NotOurs(
                f"it has a table {foreign[0]} that corehours did not make, according to {LOG}; rename or "
                "drop it"
            )
        self.database.table_names = present | {contract.name for contract in tables}
        added = {contract.name for contract in (*catalogue.plugin_tables(), *catalogue.site_views())}
        columns = {
            c.name: _column_types(partitions.public_fields(c) if c.name in added else c.own_fields)
            for c in tables
        }
        # In MySQL, altering a table commits the transaction, so this comes before any row is changed.
        for contract in tables:
            name = contract.name
            outdated = self._outdated_columns(name, columns[name])
            if name not in present:
                if name in added:
                    self.database.free_name(name, [table for table in present if self.logged[table]])
            elif outdated and name in added:
                # Such a column may be the table's last one, or part of an index.
                self.database.table(contract).drop(self.connection)
                present.remove(name)
                self.sent.notes.append(
                    f"{name} has other columns, so its table in {self.sent.target} was made anew. No action "
                    "is needed."
                )
            else:
                self.database.upgrade(contract)
                for column in outdated:
                    if column in self.database.columns_of(name):
                        self.database.drop_column(self.database.table(contract), column)
        for contract in tables:
            name = contract.name
            self._update_table(contract, catalogue.parts(name), columns[name], name not in present)
        for name in sorted(present - {contract.name for contract in (*tables, *views)}):
            if _DEFINITION in self.logged[name] and any(key.month == _COLUMN for key in self.logged[name]):
                self._empty_removed_table(name)
        for view in views:
            if view.name not in present or self.logged[view.name][_DEFINITION] != fingerprint(view):
                self.database.define_view(view)
                self._record(view.name, {_DEFINITION: fingerprint(view)})

    def _outdated_columns(self, table: str, wanted: dict[Partition, str]) -> list[str]:
        """Those that are gone or have another type. One that someone else added is not in publish_log."""
        logged = self.logged[table].items()
        return [key.cluster for key, kind in logged if key.month == _COLUMN and wanted.get(key) != kind]

    def _empty_removed_table(self, name: str) -> None:
        """The table stays, since others' views may rest on it. The record of its columns marks it as ours."""
        table = self.database.table(
            Contract(name, "This was removed from the site, so it has no rows.", "table", ())
        )
        self.connection.execute(table.delete())
        self.database.update_comments(table)
        self._record(name, {key: None for key in self.logged[name] if key.month != _COLUMN})
        self.sent.notes.append(
            f"{name} was removed from the site, so its table in {self.sent.target} is now empty; "
            "you may drop it."
        )

    def _update_table(
        self, contract: Contract, parts: list[Part], columns: dict[Partition, str], is_new: bool
    ) -> None:
        groups, logged = partitions.partitions_of(contract, parts), self.logged[contract.name]
        wanted = {key: partitions.partition_fingerprint(contract, some) for key, some in groups.items()}
        wanted |= {_DEFINITION: fingerprint(contract), **columns}
        changed = {key for key in wanted | logged if wanted.get(key) != logged.get(key)}
        if not (changed or is_new or self.everything):
            return
        table = self.database.table(contract)
        if is_new:
            table.create(self.connection)
        elif _DEFINITION in changed:
            self.database.add_columns(table)
            self.database.update_comments(table)
        if is_new or self.everything or WHOLE in changed:
            changed = {*wanted, *logged}
            self.connection.execute(table.delete())
        else:
            # All deletions come first, since a run can move from one month to another and keep its key.
            for key in filter(_holds_rows, changed):
                conditions = {name: value for name, value in key._asdict().items() if value}
                self.connection.execute(table.delete().filter_by(**conditions))
        if sending := [part for key, some in groups.items() if key in changed for part in some]:
            self.database.make_room(contract, table, sending)
            self.database.load(table, partitions.batches(contract, sending), is_new)
        if is_new:
            self.database.add_indexes(contract, table)
        self._record(contract.name, {key: wanted.get(key) for key in changed})
        self.sent.rows += sum(part.rows for part in sending)
        if months := {key.month for key in changed if _holds_rows(key)}:
            self.sent.months[contract.name] = months

    def _record(self, name: str, fingerprints: dict[Partition, str | None]) -> None:
        for key in fingerprints.keys() & self.logged[name].keys():
            self.connection.execute(self.log.delete().filter_by(table_name=name, **key._asdict()))
        rows = [
            {"table_name": name, **key._asdict(), "fingerprint": sent, "sent_time": datetime.now(UTC)}
            for key, sent in fingerprints.items()
            if sent
        ]
        if rows:
            self.connection.execute(self.log.insert(), rows)
