"""For `count_every_row`: rows of one file are different jobs, and only other files can repeat them."""

import duckdb

from corehours.accounting.jobs.choice import COLUMNS, FIGURES_HASH

_SUBMITTED = "job_id, task_id, scheduler_server, submit_time"
_STARTED = f"{_SUBMITTED}, start_time"
_ENDED = f"{_STARTED}, finish_time"


def choose_every_row(connection: duckdb.DuckDBPyConnection) -> None:
    """Makes the table `winners` of the view `rivals`. Its `ordinal` tells apart runs that began together."""
    connection.execute(f"""
        CREATE TEMP TABLE winners AS
        WITH counted AS (
            SELECT record, document, rank, source_line, run_seconds, {_ENDED}, {FIGURES_HASH} AS figures,
                count(*) OVER (PARTITION BY document, {_SUBMITTED}) AS submitted,
                count(*) OVER (PARTITION BY document, {_STARTED}) AS started,
                count(*) OVER (PARTITION BY document, {_ENDED}) AS alike,
                sum({FIGURES_HASH}) OVER (PARTITION BY document, {_ENDED}) AS content,
                max(run_seconds) OVER (PARTITION BY document, {_ENDED}) AS progress
            FROM rivals JOIN origins USING (document)
        ),
        -- Rows that have the same times are all taken from the file that has the most of them.
        fullest AS (
            SELECT * REPLACE (
                max(submitted) OVER (PARTITION BY {_SUBMITTED}) AS submitted,
                max(started) OVER (PARTITION BY {_STARTED}) AS started
            ) FROM counted
            QUALIFY rank() OVER (
                PARTITION BY {_ENDED}
                ORDER BY alike DESC, if(finish_time IS NULL, progress, NULL) DESC, rank DESC, content,
                    document
            ) = 1
        ),
        -- An unfinished row stays only while fewer jobs have got further than one file has shown together.
        numbered AS (
            SELECT *, row_number() OVER (
                PARTITION BY {_STARTED} ORDER BY finish_time NULLS LAST, figures, source_line
            ) AS ordinal
            FROM fullest QUALIFY finish_time IS NOT NULL OR ordinal <= started
        ),
        kept AS (
            SELECT record, ordinal FROM numbered
            QUALIFY coalesce(start_time, finish_time) IS NOT NULL OR row_number() OVER (
                PARTITION BY {_SUBMITTED} ORDER BY coalesce(start_time, finish_time) NULLS LAST, ordinal
            ) <= submitted
        )
        SELECT {COLUMNS}, ordinal FROM rivals JOIN kept USING (record)
    """)
