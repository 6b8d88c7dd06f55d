"""Writes out a month's occurrences with their sums, their nodes, and the changes."""

import json
from collections.abc import Iterator

from corehours.accounting.reservations.monthly_timelines import Row, columns_of
from corehours.engine.step import Outputs
from corehours.store.catalogue import Part
from corehours.store.parquet import read_parts

_KEY = ["reservation_id", "generation", "occurrence"]
_UNITS = {"core": "cores", "gpu": "gpus"}
MEASURES = [f"{use}_{unit}_hours" for unit in _UNITS for use in ("reserved", "used", "idle", "down")]


def build_occurrences(occurrences: str, hourly: list[Part]) -> Outputs:
    rows, allocations = json.loads(occurrences)
    hours = read_parts("reservation_hourly", hourly, _KEY + MEASURES)
    sums = hours.group_by(_KEY, use_threads=False).aggregate([(name, "sum") for name in MEASURES])
    by_key = {tuple(row[name] for name in _KEY): row for row in sums.to_pylist()}
    nodes = _nodes([dict(row) for row in rows if row["status"] != "cancelled"], allocations)
    for row in rows:
        parts = row.pop("parts")
        row |= {"num_cores": parts[0]["cores"], "num_gpus": parts[0]["gpus"]}
        if row["status"] == "planned":
            for unit, name in _UNITS.items():
                amount = parts[0][name]
                row[f"reserved_{unit}_hours"] = (
                    amount and amount * (row["end_time"] - row["start_time"]) / 3600
                )
        else:
            found = by_key.get(tuple(row[name] for name in _KEY))
            row |= {name: found[f"{name}_sum"] if found else 0.0 for name in MEASURES}
    names = list(dict.fromkeys([*rows[0], *MEASURES]))
    return {"reservation_occurrences": columns_of(rows, names), "reservation_nodes": nodes}


def _nodes(rows: list[Row], allocations: list[str]) -> Iterator[dict[str, list[object]]]:
    flat = [
        [(node or None, *amount) for node, held in json.loads(allocation).items() for amount in held.items()]
        for allocation in allocations
    ]
    names = [*_KEY, "start_time", "end_time", "node", "resource", "amount"]
    pending: list[tuple[object, ...]] = []
    for row in rows:
        for part in row["parts"]:
            when = (*(row[name] for name in _KEY), part["start"], part["end"])
            pending += [when + held for held in flat[part["allocation"]]]
        if pending and (len(pending) > 100_000 or row is rows[-1]):
            yield dict(zip(names, map(list, zip(*pending, strict=True)), strict=True))
            pending = []


def build_changes(changes: str) -> Outputs:
    return {"reservation_changes": columns_of(json.loads(changes))}
