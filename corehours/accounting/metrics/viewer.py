"""Who is looking, and the published tables as they may see them. This is the only filter by viewer."""

import re
from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import duckdb

from corehours.core.database import connect, literal
from corehours.core.notations.share_paths import child_path
from corehours.core.site import Site
from corehours.schemas import sources_of
from corehours.store.catalogue import Catalogue
from corehours.store.views import create_view, definition_of_view, require_published


@dataclass(frozen=True)
class Viewer:
    """Sees the rows of these accounts and those of this user, and no others unless `sees_all`."""

    accounts: frozenset[str] = frozenset()
    user: str | None = None
    sees_all: bool = False

    @classmethod
    def of(cls, accounts: Collection[str] | None = None, user: str | None = None) -> "Viewer":
        """With neither, it sees everything."""
        if isinstance(accounts, str):
            accounts = [accounts]
        return cls(frozenset(accounts or ()), user, accounts is None and user is None)


EVERYONE = Viewer(sees_all=True)
_LOADED_ROWS = 120_000
# These name no user and no account. A table that `_condition` does not know shows nothing.
_GENERAL = ("utilization_hourly", "carbon_intensity", "share_settings")
_OF_USERS = (
    *("job_runs", "job_resources", "job_billing", "job_energy", "job_charges", "charges"),
    *("usage_daily", "resource_daily", "request_advice"),
)
# These have no user, so they cannot answer for one.
OF_ACCOUNTS = ("usage_hourly", "energy_daily")
_OF_RESERVATIONS = ("reservations", "reservation_hourly")
_MEMBERSHIPS = "SELECT account FROM usage_daily"
_ABOVE = """
    SELECT cluster, unnest([array_to_string(names[:depth], '/') FOR depth IN range(2, len(names))])
    FROM (SELECT cluster, string_split(path, '/') AS names FROM share_trees WHERE name = {user})
"""
# A job's number may have been someone else's at another time.
_PROMISED_TO_OWN_RUN = """EXISTS (
    FROM (SELECT cluster AS own_cluster, job_id AS own_job, submit_time, finish_time FROM job_runs)
    WHERE own_cluster = cluster AND own_job = job_id
        AND coalesce(promised_start >= submit_time - INTERVAL 1 HOUR, true)
        AND coalesce(first_seen <= finish_time + INTERVAL 1 HOUR, true)
)"""
# The tables that each one's condition reads.
_READS = {
    **dict.fromkeys(("job_costs", "job_promises"), ("job_runs",)),
    **dict.fromkeys(("budgets", "allocation_ledger", "organisation", "display_names"), ("usage_daily",)),
    **dict.fromkeys(_OF_RESERVATIONS, ("reservation_occurrences",)),
    "reservation_occurrences": ("job_runs",),
    "fairshare_daily": ("share_trees",),
}


def among(column: str, values: Collection[object]) -> str:
    return f"{column} IN ({', '.join(map(literal, sorted(map(str, values))))})" if values else "false"


def _condition(table: str, viewer: Viewer) -> str:
    """The views that it names are the viewer's own."""
    in_accounts = among("account", viewer.accounts)
    users = [] if viewer.user is None else [viewer.user]
    if viewer.sees_all or table in _GENERAL:
        return "true"
    if table in _OF_USERS:
        return f"({in_accounts} OR {among('user_name', users)})"
    if table in OF_ACCOUNTS:
        return in_accounts
    if table in ("fairshare_daily", "share_trees"):
        return _share_nodes(table, viewer)
    used = "(cluster, reservation_id, generation) IN (SELECT cluster, reservation_id, generation FROM {})"
    conditions = {
        "job_costs": f"({in_accounts} OR run_id IN (SELECT run_id FROM job_runs))" if users else in_accounts,
        "job_promises": _PROMISED_TO_OWN_RUN,
        # Everyone who works in an account may know what it has left.
        **dict.fromkeys(("budgets", "allocation_ledger"), f"({in_accounts} OR account IN ({_MEMBERSHIPS}))"),
        "organisation": f"""(account IS NULL OR account IN ({_MEMBERSHIPS}))
            AND (user_name IS NULL OR user_name IN (SELECT user_name FROM usage_daily))""",
        "display_names": f"""({among("name", [*viewer.accounts, *users])}
            OR name IN (SELECT unnest([account, user_name]) FROM usage_daily))""",
        "reservation_occurrences": f"""({used.format("_own_reservations")}
            OR (cluster, job_reservation_id) IN (SELECT cluster, reservation_id FROM job_runs))""",
        **dict.fromkeys(
            _OF_RESERVATIONS,
            f"({used.format('_own_reservations')} OR {used.format('reservation_occurrences')})",
        ),
    }
    return conditions.get(table, "false")


def _share_nodes(table: str, viewer: Viewer) -> str:
    """The root, the accounts' nodes and their users', and the user's own with the groups above them."""
    groups = [f"ends_with(path, {literal(child_path('', name))})" for name in viewer.accounts]
    people = [f"contains(path, {literal(child_path('', name) + '/')})" for name in viewer.accounts]
    if viewer.user is not None:
        # Slurm's node for one partition ends with @ and its name.
        ending = child_path("", viewer.user)
        people.append(f"ends_with(path, {literal(ending)}) OR contains(path, {literal(ending + '@')})")
        if table == "fairshare_daily":
            groups.append(f"(cluster, path) IN ({_ABOVE.format(user=literal(viewer.user))})")
    of_groups, of_people = (" OR ".join(some) or "false" for some in (groups, people))
    return f"""(path = '/' OR CASE WHEN kind IN ('user', 'idle_users') THEN {of_people}
        WHEN kind = 'entity' THEN {of_people} OR {of_groups} ELSE {of_groups} END)"""


class ViewerTables(AbstractContextManager["ViewerTables"]):
    """One published state in DuckDB, in the site's zone. A view is created when it is first needed."""

    def __init__(
        self, site: Site, viewer: Viewer, catalogue: Catalogue | None = None, many_queries: bool = False
    ) -> None:
        """With `many_queries`, small tables are loaded, since opening their files is most of a query."""
        self.site, self.viewer, self.catalogue = site, viewer, catalogue or require_published(site)
        self._many_queries = many_queries
        self.zone: str = self.catalogue.notes["zone"]
        self._connection = connect(self.zone, memory=None)
        self._connection.execute("SET parquet_metadata_cache = true")  # The files never change.
        self._created: set[str] = set()

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    @cached_property
    def _contracts(self) -> dict[str, Any]:
        return {table.name: table for table in (*self.catalogue.tables(), *self.catalogue.views())}

    def interrupt(self) -> None:
        """Ends the query that is running. Another thread may call it."""
        self._connection.interrupt()

    def has_rows(self, table: str) -> bool:
        return bool(self.catalogue.parts(table))

    def using(self, *tables: str) -> duckdb.DuckDBPyConnection:
        """Returns the connection, with views of these tables."""
        for table in tables:
            if table not in self._created:
                self._created.add(table)
                self._create(table)
        return self._connection

    def _create(self, table: str) -> None:
        contract = self._contracts[table]
        self.using(*sources_of(contract, directly=True) if contract.kind == "view" else ())
        if not self.viewer.sees_all:
            self.using(*_READS.get(table, ()))
        if table == "reservation_occurrences" and not self.viewer.sees_all:
            accounts, users = self.viewer.accounts, filter(None, [self.viewer.user])
            own = " OR ".join(
                (among("account", accounts), among("authorized_accounts", accounts), among("owner", [*users]))
            )
            reservations = self._contracts["reservations"]
            sql = definition_of_view(reservations, self.catalogue.parts("reservations"), f"({own})")
            self._connection.execute(sql.replace("VIEW reservations", "VIEW _own_reservations", 1))
        parts = self.catalogue.parts(table)
        sql = definition_of_view(contract, parts, _condition(table, self.viewer))
        if self._many_queries and len(parts) > 2 and sum(part.rows for part in parts) <= _LOADED_ROWS:
            sql = sql.replace("CREATE VIEW", "CREATE TABLE", 1)
        create_view(self._connection, table, sql)

    def rows(self, sql: str) -> list[Any]:
        return self.run(sql).fetchall()

    def records(self, sql: str) -> list[dict[str, Any]]:
        result = self.run(sql)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def run(self, sql: str) -> duckdb.DuckDBPyConnection:
        """Runs a query on whichever tables it names."""
        named = set(re.findall(r"(?:FROM|JOIN) (?:main\.)?(\w+)", sql)) & self._contracts.keys()
        return self.using(*sorted(named)).execute(sql)
