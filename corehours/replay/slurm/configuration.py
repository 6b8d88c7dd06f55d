"""Slurm's configuration, partitions, QOS and associations at one time, as its listings spell them."""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import duckdb

from corehours.replay.slurm.source import SlurmFiles

Values = dict[str, str]


class Association(NamedTuple):
    account: str
    user: str = ""
    partition: str = ""


ROOT_ASSOCIATION = Association("root")


@dataclass
class SlurmConfiguration:
    """A setting that no listing covers is absent. One that is listed but not set is empty."""

    config: Values = field(default_factory=dict)
    partitions: dict[str, Values] = field(default_factory=dict)
    qos: dict[str, Values] = field(default_factory=dict)
    associations: dict[Association, Values] = field(default_factory=dict)
    licenses: dict[str, float] = field(default_factory=dict)
    # The settings that had other values too during the period.
    changed: list[str] = field(default_factory=list)


def license_name(text: str) -> str:
    return text.lower().partition("@")[0]


def configuration_at(
    files: SlurmFiles, time: float, period: tuple[float, float], qos_in_use: Collection[str]
) -> SlurmConfiguration:
    """Each setting is from the last listing before `time` that covers it, or else from the first after."""
    found = SlurmConfiguration()
    with files.connect("scheduling_records", "resource_records", "license_pools") as connection:
        # The best listing comes last, so that its values stay.
        listings = connection.execute(
            """
            SELECT section, name, settings, min((is_partial, taken > $time, abs(taken - $time))) AS distance,
                arg_min(taken, (is_partial, taken > $time, abs(taken - $time))),
                bool_or(taken BETWEEN $first AND $last AND NOT is_partial)
            FROM (SELECT *, epoch(time) AS taken FROM scheduling_records)
            WHERE section != 'association' OR (account = 'root' AND user_name IS NULL)
            GROUP BY ALL ORDER BY distance DESC, section, name, settings
            """,
            {"time": time, "first": period[0], "last": period[1]},
        ).fetchall()
        times: dict[tuple[str, str], float] = {}
        seen: dict[str, set[str]] = defaultdict(set)
        for section, name, text, _, taken, is_in_period in listings:
            values = json.loads(text)
            if section == "association":
                times |= {(section, setting): taken for setting in values}
                continue
            owners = found.partitions if section == "partition" else found.qos
            (found.config if section == "config" else owners.setdefault(name, {})).update(values)
            times[section, name] = times[section, ""] = taken
            if is_in_period:
                for setting, value in values.items():
                    seen[f"{name} {setting}" if name else setting].add(value)
        # A QOS that has been deleted must not count as the one with the highest priority.
        for name in [name for name in found.qos if times["qos", name] != times["qos", ""]]:
            if name not in qos_in_use:
                del found.qos[name]
        found.changed = sorted(
            name for name, values in seen.items() if len(values) > 1 and " Nodes" not in name
        )

        of_associations = {key[1]: taken for key, taken in times.items() if key[0] == "association"}
        rows = connection.execute(
            """
            SELECT DISTINCT account, coalesce(user_name, ''), coalesce(name, ''), epoch(time), settings
            FROM scheduling_records
            WHERE section = 'association' AND list_contains(?, epoch(time)) ORDER BY ALL
            """,
            [[*of_associations.values(), time]],
        ).fetchall()
        for *owner, taken, text in rows:
            values = {
                name: value for name, value in json.loads(text).items() if of_associations.get(name) == taken
            }
            found.associations.setdefault(Association(*owner), {}).update(values)

        found.licenses = _license_pools(connection, time)
    return found


def _license_pools(connection: duckdb.DuckDBPyConnection, time: float) -> dict[str, float]:
    """Slurm's own listing counts before a size from corehours.toml, since Slurm goes by its own."""
    pools = connection.execute(
        """
        WITH sizes AS (
            SELECT *, epoch(valid_from) - $time AS later FROM license_pools
            WHERE size IS NOT NULL AND NOT is_estimate
        ), listings AS (
            SELECT *, epoch(time) - $time AS later FROM resource_records WHERE node IS NULL
        )
        SELECT license, arg_min(size, (later > 0, abs(later), size)), 0 FROM sizes GROUP BY ALL
        UNION ALL
        SELECT pool ->> 'name', (pool ->> 'amount')::DOUBLE, 1 FROM (
            SELECT unnest(arg_min(amounts, (is_partial, later > 0, abs(later), amounts))::JSON[]) AS pool
            FROM listings
        ) ORDER BY 3, 1
        """,
        {"time": time},
    ).fetchall()
    return {license_name(name): size for name, size, _ in pools}
