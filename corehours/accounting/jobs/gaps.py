"""Finds days whose job records may be missing."""

import statistics
from datetime import date, timedelta
from itertools import pairwise

import duckdb

# On a cluster that usually ends fewer jobs a day than this, a day without any may be chance.
_BUSY_DAY = 20


def find_gaps(connection: duckdb.DuckDBPyConnection, ends: str, zone: str) -> list[tuple[date, date]]:
    """Returns the first and last day of each period in which no job ended on a usually busy cluster.

    `ends` is SQL for its `runs` by the `quarter_hour` of their end, since converting each time is slow.
    """
    days = connection.execute(
        f"""
        SELECT timezone($1, to_timestamp(quarter_hour * 900))::DATE AS day, sum(runs)::BIGINT
        FROM {ends} WHERE quarter_hour IS NOT NULL GROUP BY ALL ORDER BY day
        """,
        [zone],
    ).fetchall()
    gaps = []
    for index, ((before, _), (after, _)) in enumerate(pairwise(days)):
        if (after - before).days > 1:
            nearby = [runs for _, runs in days[max(0, index - 13) : index + 1]]
            if statistics.median(nearby) >= _BUSY_DAY:
                gaps.append((before + timedelta(1), after - timedelta(1)))
    return gaps
