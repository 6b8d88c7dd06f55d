"""One month's spans, promises and amounts, from the lines that changed and the spans still open before it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import duckdb
import pyarrow as pa

from corehours.accounting.schedule.derived import AMOUNTS, PROMISES
from corehours.core.database import connect
from corehours.engine.step import Outputs
from corehours.readers.gridengine.schedule_lines import Run, with_fields
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts, read_parts

_BATCH_ROWS = 250_000


# A line holds until it changes or its file range ends. Equal lines in successive runs are one span.
_SPANS = f"""
    CREATE TEMP TABLE spans AS
    WITH changes AS (
        SELECT text, copies, number + s.offset AS first, s.last + s.offset AS reach, NULL::BIGINT AS since
        FROM lines JOIN (FROM file_ranges WHERE NOT is_edge) s USING (document)
        WHERE number BETWEEN s.first AND s.last AND copies IS NOT NULL
        UNION ALL SELECT text, copies, serial, serial, NULL FROM edges
        UNION ALL SELECT text, copies, last, coalesce($open_until, last), first
        FROM schedule_open_spans WHERE is_open
    ), pieces AS (
        SELECT *, least(reach, lead(first) OVER (PARTITION BY text, reach ORDER BY first) - 1) AS last
        FROM changes QUALIFY copies > 0
    ), marked AS (
        SELECT *, first - 1 IS DISTINCT FROM lag(last) OVER turn AS opens,
            last + 1 IS DISTINCT FROM lead(first) OVER turn AS closes
        FROM pieces WINDOW turn AS (PARTITION BY text, copies ORDER BY first)
    ), joined AS (
        SELECT text, copies, last,
            max(CASE WHEN opens THEN coalesce(since, first) END)
                OVER (PARTITION BY text, copies ORDER BY first) AS began
        FROM marked QUALIFY closes
    ), timed AS (
        SELECT j.text, j.copies, began AS first, j.last, coalesce(a.time, c.first_seen) AS first_seen,
            coalesce(z.time, c.last_seen) AS last_seen, coalesce(z.until, c.until) AS until,
            j.last = $last AND NOT $is_latest AS is_open, true AS is_new
        FROM joined j LEFT JOIN runs a ON a.serial = began LEFT JOIN runs z ON z.serial = j.last
        LEFT JOIN (FROM schedule_open_spans WHERE is_open) c ON c.text = j.text AND c.first = began
        UNION ALL BY NAME SELECT *, false AS is_new FROM schedule_open_spans WHERE NOT is_open
    )
    {with_fields("timed")}
"""

_ENDED = """
    SELECT job_id, task_id, state, level, object, resource, amount, start_time, end_time, first_seen,
        last_seen
    FROM spans WHERE is_new AND NOT is_open ORDER BY first, text
"""

_FOR_NEXT_MONTH = """
    SELECT text, copies, first, last, first_seen, last_seen, until, is_open FROM spans s
    WHERE is_open OR (job_id = '0' AND coalesce(end_time > (SELECT max(until) FROM runs), true))
        OR (state = 'RESERVING' AND EXISTS (
            FROM promises p WHERE goes_on AND p.job_id = s.job_id AND p.task_id = s.task_id
                AND p.promised_start = s.start_time AND s.first BETWEEN p.first AND p.last))
    ORDER BY first, text
"""


def build_month(
    runs: list[Part], file_ranges: list[Part], lines: list[Part], open_spans: list[Part], is_latest: bool
) -> Outputs:
    connection = connect()
    attach_parts(connection, "schedule_timeline", runs)
    attach_parts(connection, "schedule_file_ranges", file_ranges, "file_ranges")
    attach_parts(connection, "schedule_open_spans", open_spans)
    attach_parts(connection, "schedule_line_records", lines)
    connection.execute("CREATE TEMP TABLE runs AS FROM schedule_timeline")
    document = "" if lines else ", 0 AS document"
    connection.execute(f"CREATE TEMP VIEW lines AS SELECT *{document} FROM schedule_line_records")
    ranges = read_parts("schedule_file_ranges", file_ranges).to_pylist()
    connection.register("edges", _edges(connection, [edge for edge in ranges if edge["is_edge"]]))
    opening, last = ranges[0], ranges[-1]["last"] + ranges[-1]["offset"]
    # Where the month begins within a file, that file's changes apply to the spans that were open.
    open_until = None
    if not opening["is_edge"] and opening["first"] > 1:
        open_until = opening["last"] + opening["offset"]
    connection.execute(_SPANS, {"open_until": open_until, "last": last, "is_latest": is_latest})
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
        "schedule_open_spans": [] if is_latest else rows(_FOR_NEXT_MONTH),
    }


def _edges(connection: duckdb.DuckDBPyConnection, edges: list[dict[str, Any]]) -> pa.Table:
    """Gives the lines of each file's first and last run. Rotation may have split a run between files."""
    schema = pa.schema({"serial": pa.int64(), "text": pa.string(), "copies": pa.int64()})
    tables = [schema.empty_table()]
    for serial, parts in groupby(edges, lambda edge: edge["first"] + edge["offset"]):
        lines: list[bytes] = []
        for part in parts:
            query = "SELECT encode(text) FROM lines WHERE document = ? AND number = ? AND copies IS NULL"
            found = connection.execute(query, [part["document"], part["first"]]).fetchall()
            more = [text for (text,) in found]
            lines += more[_shared_lines(lines, more) :]
        connection.execute("UPDATE runs SET entries = ? WHERE serial = ?", [len(lines), serial])
        counts = Run.of(b"\n".join([b"", *lines])).since(Run.of(b""))
        tables.append(
            pa.Table.from_pylist([{"serial": serial, "text": t, "copies": n} for t, n in counts], schema)
        )
    return pa.concat_tables(tables)


def _shared_lines(before: list[bytes], after: list[bytes]) -> int:
    """Counts the lines by which two files overlap within one run."""
    starts = (place for place, line in enumerate(before) if after and line == after[0])
    return next(
        (len(before) - place for place in starts if before[place:] == after[: len(before) - place]), 0
    )
