"""Finds days whose job records may be missing."""

import statistics
from datetime import date, timedelta
from itertools import pairwise

import duckdb

# On a cluster that usually ends fewer jobs a day than this, a day without any may be chance.
_BUSY_DAY = 20


def find_gaps(connection: duckdb.DuckDBPyConnection, cluster: str, zone: str) -> list[tuple[date, date]]:
    """Returns the first and last day of each period in which no job ended on a usually busy cluster."""
    # Converting time zones is slow, so jobs are first counted by quarter hour.
    days = connection.execute(
        """
        SELECT timezone($2, to_timestamp(quarter * 900))::DATE AS day, sum(ends)::BIGINT
        FROM (
            SELECT epoch_us(finish_time) // 900000000 AS quarter, count(*) AS ends FROM job_runs
            WHERE cluster = $1 AND finish_time IS NOT NULL GROUP BY ALL
        ) GROUP BY ALL ORDER BY day
        """,
        [cluster, zone],
    ).fetchall()
    gaps = []
    for index, ((before, _), (after, _)) in enumerate(pairwise(days)):
        if (after - before).days > 1:
            nearby = [ends for _, ends in days[max(0, index - 13) : index + 1]]
            if statistics.median(nearby) >= _BUSY_DAY:
                gaps.append((before + timedelta(1), after - timedelta(1)))
    return gaps
