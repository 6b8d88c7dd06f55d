"""Loads a cluster's reservation records, without repeats and in an order that arrival cannot change."""

import json
from collections.abc import Sequence
from typing import Any

from corehours.core.database import connect, identifier
from corehours.readers.reservations import Observation
from corehours.schemas import contract
from corehours.store.catalogue import Part
from corehours.store.parquet import attach_parts

# The order of observations within one second. A history overrides a snapshot, and a removal comes last.
_ORDER = ("requested", "confirmed", "begun", "changed", "granted", "listed", "recorded", "closed", "ended")
_RANK = {event: rank for rank, event in enumerate(_ORDER)}
_WHEN = ("time", "time_is_estimate", "saved_time")
LOGGED = ("requested", "confirmed", "begun", "changed", "granted", "ended")


def load_observations(records: Sequence[Part]) -> list[Observation]:
    """Times are epoch seconds and nulls are left out.

    Of successive snapshots that say the same of a reservation, only the first and the last are given, so
    that years of hourly dumps stay small.
    """
    fields = [field for field in contract("reservation_records").fields if field.name != "source_line"]
    names = [field.name for field in fields]
    content = ", ".join(identifier(name) for name in names if name not in _WHEN)
    columns = ", ".join(
        f"epoch({identifier(field.name)}) AS {identifier(field.name)}"
        if field.type == "datetime"
        else identifier(field.name)
        for field in fields
    )
    with connect() as connection:
        attach_parts(connection, "reservation_records", records)
        rows = connection.execute(f"""
            WITH numbered AS MATERIALIZED (
                SELECT hash({content}) AS content, "time", time_is_estimate, saved_time, event,
                       reservation_id, CASE event WHEN 'recorded' THEN start_time END AS period
                FROM reservation_records GROUP BY ALL
            ), wanted AS (
                SELECT content, "time" FROM numbered
                WINDOW run AS (PARTITION BY event, reservation_id, period
                               ORDER BY "time", saved_time, content)
                QUALIFY event NOT IN ('listed', 'recorded')
                     OR content IS DISTINCT FROM lag(content) OVER run
                     OR content IS DISTINCT FROM lead(content) OVER run
            )
            SELECT DISTINCT {columns}
            FROM (SELECT *, hash({content}) AS content FROM reservation_records) AS record
            SEMI JOIN wanted
              ON wanted.content = record.content AND wanted."time" IS NOT DISTINCT FROM record."time"
        """).fetchall()
    observations = [{n: v for n, v in zip(names, row, strict=True) if v is not None} for row in rows]
    return in_order(sorted(observations, key=lambda observation: (len(observation), json.dumps(observation))))


def in_order(observations: list[Observation]) -> list[Observation]:
    def key(row: Observation) -> tuple[Any, ...]:
        return row.get("time", 0), _RANK.get(row["event"], 0), row.get("saved_time", 0)

    return sorted(observations, key=key)
