"""Advance reservations as `reporting` and the schedule file state them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from corehours.readers.base import Batch
from corehours.readers.gridengine.quantities import GIB, amount, epoch_seconds, named_values
from corehours.readers.gridengine.schedule_lines import period
from corehours.readers.reservations import Observation, keep_observations

# The fields after time and type, by the names that the JSON form gives them.
_LAYOUTS = {
    "new_ar": ("ar_submission_time", "ar_number", "ar_owner"),
    "ar_attr": (
        *("", "ar_submission_time", "ar_number", "ar_name", "ar_account", "ar_start_time", "ar_end_time"),
        *("ar_granted_pe", "ar_granted_resources"),
    ),
    "ar_log": ("", "ar_submission_time", "ar_number", "ar_state", "ar_event", "ar_message"),
    "ar_acct": ("", "ar_submission_time", "ar_number", "ar_qname", "ar_hostname", "ar_slots"),
}
RECORD_TYPES = (*_LAYOUTS, "ar_attribute")
# W and E are a waiting and a running reservation with a host in error.
STATES = {"w": "confirmed", "r": "running", "W": "degraded", "E": "degraded", "x": "finished", "d": "deleted"}
_REMEMBERED_IDS = 1000
_EVENTS = {"r": "begun", "x": "ended", "d": "ended"}


def colon_record(text: str) -> dict[str, Any]:
    time, kind, rest = text.split(":", 2)
    names = _LAYOUTS.get(kind, _LAYOUTS["ar_attr"])
    return {"time": time, "type": kind, **dict(zip(names, rest.split(":", len(names) - 1), strict=False))}


def keep_logged(batch: Batch, records: Iterable[tuple[int, Mapping[str, Any]]], ids: dict[str, str]) -> None:
    """Records come with their lines. `ids` keeps ids by submit time, as early JSON `ar_acct` has none."""
    observations = []
    for line, record in records:
        try:
            observations.append(_observation(record, ids) | {"source_line": line})
        except ValueError as error:
            batch.reject(line, str(error))
    keep_observations(batch, observations)


def _observation(record: Mapping[str, Any], ids: dict[str, str]) -> Observation:
    def text(name: str) -> str | None:
        value = str(record.get(name) or "").encode(errors="replace").decode()
        return None if value in ("", "NONE") else value

    def number(name: str) -> float:
        if (value := amount(str(record.get(name)))) is None or value > 2**62:
            raise ValueError(f"{name} is {ascii(record.get(name))[:40]}, not a number")
        return value

    def time(name: str) -> float:
        return float(epoch_seconds(np.array(number(name))))

    kind, created = record.get("type"), time("ar_submission_time")
    if "ar_number" in record or str(created) not in ids:
        ids[str(created)] = str(int(number("ar_number")))
    if len(ids) > _REMEMBERED_IDS and next(iter(ids)) != str(created):
        del ids[next(iter(ids))]
    common = {
        "time": time("time"),
        "time_is_estimate": False,
        "reservation_id": ids[str(created)],
        # qrstat prints whole seconds, and the two must agree.
        "created_time": created // 1,
        "kind": "one_off",
    }
    if kind == "new_ar":
        return common | {"event": "requested", "owner": text("ar_owner")}
    if kind == "ar_log":
        letter = text("ar_state") or ""
        state = {"state": STATES.get(letter), "scheduler_state": letter or None}
        return common | state | {"event": _EVENTS.get(letter, "changed")}
    if kind == "ar_acct":
        allocation = {text("ar_hostname") or "": {"cores": number("ar_slots")}}
        return common | {"event": "granted", "queue": text("ar_qname"), "allocation": allocation}
    asked = record.get("ar_granted_resources")
    start, end = time("ar_start_time"), time("ar_end_time")
    environment = text("ar_granted_pe")
    return common | {
        "event": "confirmed",
        "state": "confirmed",
        "name": text("ar_name"),
        "account": text("ar_account"),
        "start_time": start,
        "end_time": end,
        "duration_seconds": end - start,
        "resources": (asked if isinstance(asked, dict) else named_values(str(asked))) or None,
        "other_attributes": {"granted_parallel_environment": environment} if environment else None,
    }


def bookings(lines: list[bytes], first_line: int) -> list[Observation]:
    """Reads job 0's lines in one scheduling run. Equal lines are added up, or they would count only once."""
    totals: dict[tuple[Any, ...], float] = defaultdict(float)
    places: dict[tuple[Any, ...], int] = {}
    for number, line in enumerate(lines, first_line):
        if not line.startswith(b"0:"):
            continue
        _, _, _, start, fifth, *texts = line.split(b":")
        level, name, resource, size = (text.decode() for text in texts)
        if level in "PL" or (level == "Q") != (resource == "slots") or not float(size):
            continue
        queue, _, node = name.rpartition("@") if level != "G" else ("", "", "")
        key = (float(size) > 0, *period(start, fifth), queue or None, node, resource)
        totals[key] += abs(float(size))
        places.setdefault(key, number)
    observations = []
    for key, total in totals.items():
        is_booked, start_time, end_time, queue_name, node, resource = key
        column, unit = {"slots": ("cores", 1), "h_vmem": ("memory_gb", GIB)}.get(resource, (resource, 1))
        held = {"queue": queue_name, "allocation": {node: {column: total / unit}}}
        when = {"start_time": start_time, "end_time": end_time, "source_line": places[key]}
        observations.append({"event": "booked" if is_booked else "released", **when, **held})
    return observations
