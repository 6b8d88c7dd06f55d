"""Tells which lines of an archived file are older than a limit of retention."""

from collections.abc import Collection
from dataclasses import dataclass, field

import duckdb

from corehours.core.months import month_span
from corehours.engine.ingest.editing import turning_lines
from corehours.engine.ingest.erase import attach_records
from corehours.store.ledger import Document
from corehours.store.readings import Reading

# A job that is still running is as young as its elapsed time shows.
LATEST = """greatest(
    epoch(greatest(submit_time, start_time, finish_time, event_time)), epoch(start_time) + run_seconds
)"""
ALL_LINES = [0]
_MONTH_SECONDS = 31 * 86400
# Had some of a job's records the pseudonym and others the name, they would show whose the pseudonym is.
_CROSSING_JOBS = f"""
    CREATE OR REPLACE TEMP TABLE crossing AS
    SELECT DISTINCT job_id, user_name, submit_time,
        epoch(least(submit_time, start_time, event_time, finish_time)) AS began
    FROM job_records WHERE {LATEST} >= $limit AND began < $limit + {_MONTH_SECONDS}
"""
_IS_OLD_JOB = f"""latest < $limit AND NOT EXISTS (
    FROM crossing WHERE crossing.job_id = own.job_id AND coalesce(crossing.user_name = own.user_name, true)
        AND (crossing.submit_time = own.submit_time OR latest >= least(began, $limit - {_MONTH_SECONDS}))
)"""
_RESERVED_UNTIL = "epoch(greatest(time, start_time, end_time))"
_CROSSING_RESERVATIONS = f"""
    CREATE OR REPLACE TEMP TABLE standing AS
    SELECT reservation_id, min(epoch(least(time, created_time, rule_start_time, start_time))) AS began
    FROM reservation_records WHERE {_RESERVED_UNTIL} >= $limit
    GROUP BY reservation_id
"""
_IS_OLD_RESERVATION = f"""latest < $limit AND NOT EXISTS (
    FROM standing WHERE standing.reservation_id = own.reservation_id
        AND latest >= least(began, $limit) - {_MONTH_SECONDS}
)"""
# For the records that can name a person: how young one is, and when it is old.
_AGES = {
    "job_records": (LATEST, _IS_OLD_JOB),
    "reservation_records": (_RESERVED_UNTIL, _IS_OLD_RESERVATION),
    "reported_share_records": ("epoch(time)", "latest < $limit"),
    "share_user_records": ("epoch(time)", "latest < $limit"),
    # A share tree holds until the next one.
    "share_node_records": ("epoch(time)", "latest < (FROM last_tree)"),
}


@dataclass
class OldLines:
    """For the documents of one cluster."""

    connection: duckdb.DuckDBPyConnection
    readings: Collection[Reading]
    # The first month that is kept.
    month: str
    zone: str
    _is_prepared: bool = field(default=False, init=False)

    def of(self, document: Document, reading: Reading | None) -> list[int]:
        """Where lines begin to be old, and cease to be. A line goes with the last record up to it."""
        limit = month_span(self.month, self.zone)[0]
        # With no record to date it, a file is as young as its last reading.
        if reading is None or not (reading.total.kept or reading.times):
            return ALL_LINES if document.last_read < limit else []
        parts = [part for part in reading.parts if part.table in _AGES]
        if not parts:
            return ALL_LINES if reading.times and max(reading.times) < limit else []
        if all((part.month or "") >= self.month for part in parts):
            return []
        self._prepare(limit)
        ages = []
        for table in sorted({part.table for part in parts}):
            attach_records(self.connection, table, [reading])
            latest, is_old = _AGES[table]
            ages.append(f"""
                SELECT source_line, coalesce({is_old}, false) AS is_old
                FROM (SELECT *, {latest} AS latest FROM {table}) AS own
                WHERE source_line IS NOT NULL AND (latest IS NOT NULL OR {table == "job_records"})
            """)
        lines = f"""
            SELECT if(source_line = min(source_line) OVER (), 0, source_line) AS line,
                bool_and(is_old) AS is_chosen
            FROM ({" UNION ALL ".join(ages)}) GROUP BY source_line ORDER BY line
        """
        return turning_lines(self.connection.sql(lines.replace("$limit", repr(limit))))

    def _prepare(self, limit: float) -> None:
        if not self._is_prepared:
            for table in ("job_records", "reservation_records", "share_node_records"):
                attach_records(self.connection, table, self.readings)
            for sql in (_CROSSING_JOBS, _CROSSING_RESERVATIONS):
                self.connection.execute(sql, {"limit": limit})
            self.connection.execute(
                "CREATE TEMP TABLE last_tree AS SELECT max(epoch(time)) FROM share_node_records "
                "WHERE epoch(time) <= ?",
                [limit],
            )
            self._is_prepared = True
