"""Adds up usage by account, user, queue, time or cluster."""

from datetime import date
from typing import Any

from corehours.core import words
from corehours.core.errors import ConfigError
from corehours.core.site import Site
from corehours.store.views import open_published

DIMENSIONS = {
    "account": "account",
    "user": "user_name",
    "queue": "queue",
    "month": "month",
    "day": "date",
    "cluster": "cluster",
}


def usage_by(
    site: Site, by: list[str], days: tuple[date, date], cluster: str | None
) -> tuple[list[str], list[Any]]:
    """Returns column names and rows, sorted by time and then with the largest usage first."""
    names = DIMENSIONS | {column: column for column in DIMENSIONS.values()}
    if unknown := [name for name in by if name not in names]:
        raise ConfigError(f"--by has {unknown[0]!r}; choose among {', '.join(DIMENSIONS)}")
    keys = list(dict.fromkeys(names[name] for name in by))
    sums = [f"fsum({name}) AS {name}" for name in ("core_hours", "gpu_hours", "node_hours")]
    order = [*(key for key in keys if key in ("month", "date")), "core_hours DESC", *keys]
    with open_published(site) as connection:
        result = connection.execute(
            f"""
            SELECT {", ".join(keys + sums)} FROM usage_daily
            WHERE date >= ? AND date < ? AND cluster = coalesce(?, cluster)
            GROUP BY ALL ORDER BY {", ".join(order)}
            """,
            [*days, cluster],
        )
        return [column[0] for column in result.description], result.fetchall()


def with_none_named(columns: list[str], rows: list[Any]) -> list[list[Any]]:
    """Shows a missing name as "(none)", because a row with an empty name looks like a total."""
    is_name = [column in DIMENSIONS.values() for column in columns]
    return [
        [words.name(cell) if named else cell for cell, named in zip(row, is_name, strict=True)]
        for row in rows
    ]
