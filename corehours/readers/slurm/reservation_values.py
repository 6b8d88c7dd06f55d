"""What `scontrol` and `sacctmgr` both say of a reservation, as an observation."""

import re
from datetime import UTC, datetime

from corehours.core.notations.host_lists import host_names
from corehours.readers.base import EARLIEST_TIME, LATEST_TIME
from corehours.readers.reservations import Allocation, Observation, instants
from corehours.readers.slurm import quantities

_RULES = {
    "HOURLY": "FREQ=HOURLY",
    "DAILY": "FREQ=DAILY",
    "WEEKDAY": "FREQ=DAILY;BYDAY=MO,TU,WE,TH,FR",
    "WEEKEND": "FREQ=DAILY;BYDAY=SA,SU",
    "WEEKLY": "FREQ=WEEKLY",
}


def time_of(text: str, name: str, zone: str) -> list[float]:
    """Lists the instants that the text may mean."""
    try:
        if re.fullmatch(r"[0-9]{9,10}", text):
            found = [float(text)]
        else:
            wall = datetime.strptime(text.replace(" ", "T"), "%Y-%m-%dT%H:%M:%S").replace(tzinfo=UTC)
            found = instants(wall.timestamp(), zone)
        if EARLIEST_TIME <= found[0] < 2 * LATEST_TIME:
            return found
    except ValueError:
        pass
    raise ValueError(f"{name} is {text[:40]!r}, not a time such as 2026-03-10T14:30:00 or an epoch")


def flagged(flags: str) -> Observation:
    words = sorted(filter(None, flags.split(",")))
    rule = next((_RULES[word] for word in words if word in _RULES), "")
    kind = "standing" if rule else "one_off"
    if "MAINT" in words:
        kind = "maintenance"
    return {"flags": ",".join(words), "recurrence_rule": rule, "kind": kind}


def sized(tres: str, nodes: str | None, cores: float | None, cores_by_node: dict[str, int]) -> Observation:
    """`cores` and `cores_by_node` count physical cores, whereas TRES counts threads, as jobs do."""
    amounts = quantities.tres(tres)
    resources = dict(item.partition("=")[::2] for item in (amounts.text or "").split(",") if item)
    threads = cores if amounts.cores is None else amounts.cores
    if threads is None and resources:
        threads = 0
    observation: Observation = {
        "num_cores": threads,
        "num_gpus": amounts.gpus or None,
        "memory_gb": amounts.memory_gb,
    }
    observation["resources"] = resources or None
    names = None if nodes is None else host_names(nodes)
    if names is None and threads != 0:
        return observation
    allocation: Allocation = {name: {"cores": None} for name in names or ()}
    if threads and cores_by_node.keys() == allocation.keys() and (total := sum(cores_by_node.values())):
        allocation = {name: {"cores": count * threads / total} for name, count in cores_by_node.items()}
    if licences := {
        name: quantities.count(n) for name, n in resources.items() if name.startswith("license/")
    }:
        allocation[""] = licences
    return observation | {"nodes": nodes, "num_hosts": len(names or ()), "allocation": allocation}
