"""Turns the rows of a scheduler's history into observations made as each period began and ended."""

from corehours.accounting.reservations.observations import in_order
from corehours.readers.reservations import Observation


def replay_history(observations: list[Observation]) -> list[Observation]:
    """Adds `written_time` to each `recorded` observation, and a `closed` one after a finished occurrence."""
    others = [observation for observation in observations if observation["event"] != "recorded"]
    by_start: dict[float, Observation] = {}
    for row in observations:
        if row["event"] == "recorded" and "start_time" in row:
            by_start[row["start_time"]] = by_start.get(row["start_time"], {}) | row
    for parts in _occurrences([row for _, row in sorted(by_start.items())]):
        start, end = parts[0]["start_time"], parts[-1].get("end_time")
        written = max(part["time"] for part in parts)
        whole = {"start_time": start, "written_time": written, "rule_start_time": start}
        if end is not None:
            whole |= {"end_time": end, "duration_seconds": end - start}
        others += [part | whole | {"time": min(part["start_time"], written)} for part in parts]
        if end is not None and end <= written:
            others.append({"event": "closed", "time": end, "start_time": start, "written_time": written})
    return in_order(others)


def _occurrences(rows: list[Observation]) -> list[list[Observation]]:
    """Groups the rows by occurrence. A resize ends one row and begins another at the same time."""
    found: list[list[Observation]] = []
    for row in rows:
        last = found[-1][-1] if found else {}
        overlaps = row["start_time"] < last.get("end_time", 0)
        if overlaps and row["time"] < min(last["time"], row["start_time"]):
            continue  # This row was only a plan, which a later history has moved.
        if overlaps and last["time"] < min(row["time"], last["start_time"]):
            found[-1] = [row]
        elif overlaps or (row["start_time"] == last.get("end_time") and _is_resize(last, row)):
            found[-1].append(row)
        else:
            found.append([row])
    return found


def _is_resize(before: Observation, after: Observation) -> bool:
    if "occurrence_id" in before and "occurrence_id" in after:
        return bool(before["occurrence_id"] == after["occurrence_id"])
    return before.get("resources") != after.get("resources")
