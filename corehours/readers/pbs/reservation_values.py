"""The attributes that `pbs_rstat -f` and the accounting log give of a reservation, as an observation."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa

from corehours.core.notations.recurrence import rule_parts
from corehours.readers.pbs.allocation import gpu_resources
from corehours.readers.pbs.attributes import size_bytes
from corehours.readers.reservations import Allocation, Observation
from corehours.readers.times import clock_seconds

RESERVATION_ID = re.compile(r"[RSM][0-9]+(?:\.[\w.@:-]+)?")
_KINDS = {"R": "one_off", "S": "standing", "M": "maintenance"}
_LISTS = ("Authorized_Users", "Authorized_Groups", "Authorized_Hosts")
_RESOURCE = "Resource_List."
_NUMBER = re.compile(r"[0-9]{1,15}(?:\.[0-9]+)?")
_VNODE = re.compile(r"[\w.@\[\]-]+")

# It is called with an attribute's name and the reason why its value cannot be read.
OnError = Callable[[str, str], None]


def kind_of(reservation_id: str) -> str:
    if not RESERVATION_ID.fullmatch(reservation_id):
        raise ValueError("the reservation id is not R, S or M followed by a number")
    return _KINDS[reservation_id[0]]


def whole_number(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,15}", text):
        raise ValueError("it is not a whole number")
    return int(text)


def seconds(text: str) -> float:
    """From `3600` or `01:00:00`."""
    if not re.fullmatch(r"[0-9]{1,10}(?::[0-9]{1,2}){0,2}", text):
        raise ValueError("it is not a duration")
    return float(text) if (clock := clock_seconds(text)) is None else clock


@lru_cache(1024)
def _gigabytes(text: str) -> float:
    size = float(size_bytes(pa.array([text]))[0]) / 2**30
    if not size < 2**62:
        raise ValueError("it is not a size")
    return size


def checked_rule(text: str) -> str:
    rule_parts(text)
    return text


def checked_zone(text: str) -> str:
    try:
        return ZoneInfo(text).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("it is not a known time zone, so the cluster's is used") from None


def typed(
    attributes: Mapping[str, str],
    columns: Mapping[str, tuple[str, Callable[[str], object]]],
    on_error: OnError,
) -> Observation:
    """Reads the attributes that `columns` names. It maps each name to a column and a parsing function."""
    observation: Observation = {}
    for name, (column, read) in columns.items():
        if name in attributes:
            try:
                observation[column] = read(attributes[name])
            except ValueError as error:
                on_error(name, str(error))
    return observation


def owner_of(text: str) -> Observation:
    user, _, host = text.partition("@")
    return {"owner": user or None, "owner_host": host or None}


def described(attributes: Mapping[str, str], gpu_resource: str | None, on_error: OnError) -> Observation:
    """Reads the access lists and Resource_List, from a record that gives them all."""
    resources = {name[len(_RESOURCE) :]: value for name, value in attributes.items() if is_resource(name)}
    gpus = next((name for name in gpu_resources(gpu_resource) if name in resources), "ngpus")
    columns: dict[str, tuple[str, Callable[[str], object]]] = {
        f"{_RESOURCE}ncpus": ("num_cores", whole_number),
        f"{_RESOURCE}nodect": ("num_hosts", whole_number),
        f"{_RESOURCE}mem": ("memory_gb", _gigabytes),
        f"{_RESOURCE}{gpus}": ("num_gpus", whole_number),
    }
    place = resources.get("place", "").split(":")
    exclusive = "node" if "excl" in place else None
    if "exclhost" in place:
        exclusive = "host"
    return {
        "access_method": "most_specific",
        **{name.lower(): attributes.get(name, "") for name in _LISTS},
        "resources": resources,
        "exclusive": exclusive,
        **({"num_gpus": 0} if resources and gpus not in resources else {}),
        **typed(attributes, columns, on_error),
    }


def is_resource(name: str) -> bool:
    return name.startswith(_RESOURCE)


def is_described(name: str) -> bool:
    return name in _LISTS or is_resource(name)


@lru_cache(256)
def allocation_of(nodes: str, gpu_resource: str | None) -> Allocation:
    """From `(cn1:ncpus=4:mem=8gb)+(smp[0]:ncpus=2+smp[1]:ncpus=2)`, or the bare host names of old servers."""
    if nodes.count("(") != nodes.count(")"):
        raise ValueError("its brackets do not match")
    names = {"ncpus": "cores", "mem": "memory_gb"} | dict.fromkeys(gpu_resources(gpu_resource), "gpus")
    allocation: Allocation = {}
    for chunk in filter(None, nodes.split("+")):
        node, *amounts = chunk.strip("() ").split(":")
        if not _VNODE.fullmatch(node := node.partition("/")[0]):
            raise ValueError("a chunk names no vnode")
        held = allocation.setdefault(node, {} if amounts else {"cores": None})
        for name, _, value in (amount.partition("=") for amount in amounts):
            if (number := _amount(name, value)) is not None:
                resource = names.get(name, name if _NUMBER.fullmatch(value) else f"{name}_gb")
                held[resource] = (held.get(resource) or 0) + number
    return allocation


def _amount(name: str, value: str) -> float | None:
    """Returns None for a resource that is not an amount, such as a host name."""
    if name == "ncpus":
        return abs(whole_number(value))
    if name != "mem" and _NUMBER.fullmatch(value):
        return float(value)
    return _gigabytes(value) if name == "mem" or re.fullmatch(r"(?i)[0-9]{1,15}[kmgtp]?[bw]", value) else None
