"""One month's spans, promises and amounts, from the lines that changed and the spans still open before it."""

from collections.abc import Iterator
from dataclasses import InitVar, dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import duckdb
import pyarrow as pa

from corehours.accounting.schedule.derived import AMOUNTS, PROMISES
from corehours.core.database import connect, parquet_scan
from corehours.engine.step import Outputs
from corehours.readers.gridengine.schedule_lines import Run, with_fields
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts

_BATCH_ROWS = 250_000


class FileRange(NamedTuple):
    """A row of `schedule_stretches`."""

    document: int
    first: int
    last: int
    offset: int
    is_edge: bool


@dataclass
class MonthOfRuns:
    """A month's rows of the timeline. Its file changes every night, so the rows count by their digest."""

    digest: str
    file: InitVar[Path]

    def __post_init__(self, file: Path) -> None:
        self.path = file


# A line holds until it changes or its stretch ends. Equal lines with no run between them are one span.
_SPANS = f"""
    CREATE TEMP TABLE spans AS
    WITH changes AS (
        SELECT text, copies, number + s.offset AS first, s.last + s.offset AS reach, NULL::BIGINT AS since
        FROM lines JOIN (FROM sources WHERE NOT is_edge) s USING (document)
        WHERE number BETWEEN s.first AND s.last AND copies IS NOT NULL
        UNION ALL SELECT text, copies, serial, serial, NULL FROM edges
        UNION ALL SELECT text, copies, last, coalesce($carried_until, last),
            first FROM schedule_carry WHERE is_open
    ), pieces AS (
        SELECT *, least(reach, lead(first) OVER (PARTITION BY text, reach ORDER BY first) - 1) AS last
        FROM changes QUALIFY copies > 0
    ), marked AS (
        SELECT *, first - 1 IS DISTINCT FROM lag(last) OVER turn AS opens,
            last + 1 IS DISTINCT FROM lead(first) OVER turn AS closes
        FROM pieces WINDOW turn AS (PARTITION BY text, copies ORDER BY first)
    ), joined AS (
        SELECT text, copies, last,
            max(CASE WHEN opens THEN coalesce(since, first) END) OVER (PARTITION BY text, copies
                ORDER BY first)
                AS began
        FROM marked QUALIFY closes
    ), timed AS (
        SELECT j.text, j.copies, began AS first, j.last, coalesce(a.time, c.first_seen) AS first_seen,
            coalesce(z.time, c.last_seen) AS last_seen, coalesce(z.until, c.until) AS until,
            j.last = $last AND NOT $is_latest AS is_open, true AS is_new
        FROM joined j LEFT JOIN runs a ON a.serial = began LEFT JOIN runs z ON z.serial = j.last
        LEFT JOIN (FROM schedule_carry WHERE is_open) c ON c.text = j.text AND c.first = began
        UNION ALL BY NAME SELECT *, false AS is_new FROM schedule_carry WHERE NOT is_open
    )
    {with_fields("timed")}
"""

_ENDED = """
    SELECT job_id, task_id, state, level, object, resource, amount, start_time, end_time, first_seen,
        last_seen
    FROM spans WHERE is_new AND NOT is_open ORDER BY first, text
"""

_CARRIED = """
    SELECT text, copies, first, last, first_seen, last_seen, until, is_open FROM spans s
    WHERE is_open OR (job_id = '0' AND coalesce(end_time > (SELECT max(until) FROM runs), true))
        OR (state = 'RESERVING' AND EXISTS (
            FROM promises p WHERE goes_on AND p.job_id = s.job_id AND p.task_id = s.task_id
                AND p.promised_start = s.start_time AND s.first BETWEEN p.first AND p.last))
    ORDER BY first, text
"""


def build_month(
    runs: MonthOfRuns, sources: list[FileRange], lines: list[Part], carried: list[Part], is_latest: bool
) -> Outputs:
    connection = connect()
    first, last = sources[0].first + sources[0].offset, sources[-1].last + sources[-1].offset
    connection.execute(
        f"CREATE TEMP TABLE runs AS FROM {parquet_scan([runs.path])} WHERE serial BETWEEN ? AND ?",
        [first, last],
    )
    attach_parts(connection, "schedule_carry", carried)
    attach_parts(connection, "schedule_line_records", lines)
    document = "" if lines else ", 0 AS document"
    connection.execute(f"CREATE TEMP VIEW lines AS SELECT *{document} FROM schedule_line_records")
    connection.register("sources", pa.Table.from_pylist([source._asdict() for source in sources]))
    connection.register("edges", _edges(connection, sources))
    # Where the month begins within a file, that file's changes apply to what was open.
    goes_on = not sources[0].is_edge and sources[0].first > 1
    carried_until = sources[0].last + sources[0].offset if goes_on else None
    connection.execute(_SPANS, {"carried_until": carried_until, "last": last, "is_latest": is_latest})
    connection.execute(PROMISES, {"is_latest": is_latest})

    def rows(query: str) -> Iterator[pa.RecordBatch]:
        yield from connection.sql(query).to_arrow_reader(_BATCH_ROWS)

    return {
        "schedule_intervals": rows("SELECT * EXCLUDE (serial, until) FROM runs ORDER BY serial"),
        "schedule_spans": rows(_ENDED),
        "job_promises": rows(
            "SELECT * EXCLUDE (first, last, goes_on) FROM promises WHERE NOT goes_on ORDER BY ALL"
        ),
        "schedule_amounts": rows(AMOUNTS),
        "schedule_carry": [] if is_latest else rows(_CARRIED),
    }


def _edges(connection: duckdb.DuckDBPyConnection, sources: list[FileRange]) -> pa.Table:
    """The runs at the ends of files, put together from their parts."""
    schema = pa.schema({"serial": pa.int64(), "text": pa.string(), "copies": pa.int64()})
    tables = [schema.empty_table()]
    for serial, parts in groupby((s for s in sources if s.is_edge), lambda s: s.first + s.offset):
        lines: list[bytes] = []
        for part in parts:
            query = "SELECT encode(text) FROM lines WHERE document = ? AND number = ? AND copies IS NULL"
            more = [text for (text,) in connection.execute(query, [part.document, part.first]).fetchall()]
            lines += more[_shared_lines(lines, more) :]
        connection.execute("UPDATE runs SET entries = ? WHERE serial = ?", [len(lines), serial])
        counts = Run.of(b"\n".join([b"", *lines])).since(Run.of(b""))
        tables.append(
            pa.Table.from_pylist([{"serial": serial, "text": t, "copies": n} for t, n in counts], schema)
        )
    return pa.concat_tables(tables)


def _shared_lines(before: list[bytes], after: list[bytes]) -> int:
    """By how many lines two files overlap within one run."""
    starts = (place for place, line in enumerate(before) if after and line == after[0])
    return next(
        (len(before) - place for place in starts if before[place:] == after[: len(before) - place]), 0
    )
