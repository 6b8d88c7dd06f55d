"""`pbsnodes -av` of PBS, as text or JSON, and `pbsnodes -a` of Torque."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corehours.core.amounts import Amount, amounts_text
from corehours.core.columns import numbers
from corehours.readers.base import Batch, DocumentReader, Moment, Source
from corehours.readers.commands import report_error
from corehours.readers.gpu_models import gpu_model, only_model
from corehours.readers.gpu_names import GPU_LIKE
from corehours.readers.jsonstream import FAILED, Member
from corehours.readers.keyvalue import blocks
from corehours.readers.pbs.allocation import gpu_resources
from corehours.readers.pbs.attributes import size_bytes
from corehours.readers.pbs.commands import ERRORS
from corehours.readers.pbs.listings import (
    is_json_listing,
    json_attributes,
    json_members,
    json_time,
    text_attributes,
)
from corehours.readers.pbs.own_resources import available, own_amounts
from corehours.readers.snapshots import Snapshot, SnapshotReader, without_labels

_OPENING = re.compile(r"\S")
_NODE = re.compile(r"^\S+ *\n(?:[ \t]+\S.*\n){0,8}?[ \t]+(?:Mom|ntype|np) = ", re.MULTILINE)
_DOWN = {"down", "state-unknown", "unknown", "stale", "unresolvable", "sleep"}
_DRAINED = {"offline", "maintenance"}
_NODES_PER_BATCH = 20_000
# Without -a, pbsnodes takes the names of nodes or, in Torque, a property after a colon.
_SOME_NODES = re.compile(r"\bpbsnodes(?: +-[vH]+| +-v?[Fs] +\S+)* +['\"]?[A-Za-z:]")


class PbsNode(NamedTuple):
    line: int
    name: str
    taken: Moment
    attributes: dict[str, str]
    is_partial: bool


class NodesText(SnapshotReader):
    format = "pbs_nodes"
    scheduler = "pbs"
    version = 4
    errors = ERRORS
    opening = _OPENING
    selection = _SOME_NODES
    # PBS prints these after the resources that are available, and Torque the last two after all else.
    closing = re.compile(
        r"\n\s+(?:resources_assigned\.|resv_enable|sharing|gpu_status|mom_manager_port = \d{5}$)"
    )

    @classmethod
    def recognises(cls, head: str) -> bool:
        return bool(_NODE.search("\n".join(without_labels(head).split("\n", 40)[:40])))

    def read_snapshot(self, snapshot: Snapshot, batch: Batch) -> None:
        most = self.source.limits.max_fields
        nodes = [
            PbsNode(line, name.rstrip(), snapshot.taken, text_attributes(rest, most), snapshot.is_partial)
            for (line, name), *rest in blocks(snapshot.lines, _OPENING)
        ]
        _keep_nodes(nodes, self.source, batch)


class NodesJson(DocumentReader):
    format = "pbs_nodes_json"
    scheduler = "pbs"
    version = 4
    errors = ERRORS
    is_snapshot = True

    @classmethod
    def recognises(cls, head: str) -> bool:
        return is_json_listing(without_labels(head), "nodes")

    def read(self) -> Iterator[Batch]:
        batch = Batch()
        nodes: list[PbsNode] = []
        for listing in _by_document(json_members(self.source, "nodes")):
            # What could not be read may be any number of nodes.
            is_partial = not all(isinstance(member.value, dict) for member in listing)
            is_partial |= bool(_SOME_NODES.search(listing[-1].command or ""))
            stamp = listing[-1].label_time or json_time(listing[-1].document)
            is_stated = stamp is not None and stamp < 2**31
            taken = Moment(stamp or 0, False) if is_stated else self.source.taken
            for member in listing:
                if isinstance(member.value, dict):
                    attributes = json_attributes(member.value, self.source.limits.max_fields, member.line)
                    nodes.append(PbsNode(member.line, member.name or "", taken, attributes, is_partial))
                elif member.fault == FAILED:
                    report_error(member.text or "", member.line, batch)
                else:
                    batch.add_rejected(
                        member.line, member.fault or "the node is not a JSON object", member.text
                    )
            if is_stated and any(isinstance(member.value, dict) for member in listing):
                batch.vouch_for(taken.epoch)
            if len(nodes) + len(batch.rejected) >= _NODES_PER_BATCH:
                _keep_nodes(nodes, self.source, batch)
                yield batch
                batch, nodes = Batch(), []
        _keep_nodes(nodes, self.source, batch)
        yield batch


def _by_document(found: Iterator[Member]) -> Iterator[list[Member]]:
    listing: list[Member] = []
    for member in found:
        if listing and member.document is not listing[0].document:
            yield listing
            listing = []
        listing.append(member)
    if listing:
        yield listing


def _keep_nodes(listed: list[PbsNode], source: Source, batch: Batch) -> None:
    batch.records += len(listed)
    nodes, has_lost_one = [], set()
    for node in listed:
        if re.fullmatch(r"\S+", node.name) and "state" in node.attributes:
            nodes.append(node)
        else:
            batch.reject(
                node.line, "these lines are not a node, which has a name, a state and other attributes"
            )
            if node.attributes:
                has_lost_one.add(node.taken)

    def first_of(*names: str) -> pa.Array:
        found = (next((n.attributes[name] for name in names if name in n.attributes), None) for n in nodes)
        return pa.array(found, pa.string())

    # A vnode may point to another's resource, as in `@smp01`. That is no number, and is counted there.
    cores = numbers(first_of("resources_available.ncpus", "np"))
    gpu_names = [f"resources_available.{name}" for name in gpu_resources(source.settings.pbs_gpu_resource)]
    gpus = numbers(first_of(*gpu_names, "gpus").fill_null("0"))
    if not source.settings.pbs_gpu_resource:
        gpus[(gpus == 0) & np.array([_has_other_gpus(node) for node in nodes], bool)] = np.nan
    memory = [node.attributes.get("resources_available.mem") or _torque_memory(node) for node in nodes]
    if len(unsized := np.flatnonzero(np.isnan(cores))):
        batch.warn(
            "a node gives no number of cores. Check its resources_available.ncpus",
            nodes[unsized[0]].line,
            len(unsized),
        )
    columns = {
        "time": [float(node.taken.epoch) for node in nodes],
        "time_is_estimate": [node.taken.is_estimate for node in nodes],
        "node": [node.name for node in nodes],
        "cores": cores,
        "gpus": gpus,
        "amounts": [
            _amounts(node, count, source.settings.pbs_gpu_resource)
            for node, count in zip(nodes, gpus.tolist(), strict=True)
        ],
        "queues": [_queues(node) for node in nodes],
        "memory_gb": size_bytes(pa.array(memory, pa.string())) / 2**30,
        "state": [_state(node.attributes["state"]) for node in nodes],
        "scheduler_state": first_of("state"),
        "is_partial": [node.is_partial or node.taken in has_lost_one for node in nodes],
        "source_line": [node.line for node in nodes],
    }
    batch.keep("node_records", columns)


def _amounts(node: PbsNode, gpus: float, gpu_resource: str | None) -> str | None:
    resources = available(node.attributes)
    amounts = list(own_amounts(resources, gpu_resource))
    if gpus > 0:
        in_torque = re.findall(r"\bgpu_product_name=([^;,]*)", node.attributes.get("gpu_status", ""))
        amounts.append(Amount("gpu", gpus, "gpu", gpu_model(resources) or only_model(in_torque)))
    return amounts_text(amounts)


def _queues(node: PbsNode) -> str | None:
    """A node that is tied to a queue serves no other. Many sites list several in a resource Qlist instead."""
    lists = (node.attributes.get(f"resources_available.{name}") for name in ("Qlist", "qlist"))
    text = node.attributes.get("queue") or next(filter(None, lists), "")
    names = {name.strip("\"' ") for name in text.split(",")}
    return ",".join(sorted(name for name in names if name and not name.startswith("@"))) or None


def _has_other_gpus(node: PbsNode) -> bool:
    counts = (name for name, value in node.attributes.items() if value.isdigit() and value.strip("0"))
    return any(name.startswith("resources_available.") and re.search(GPU_LIKE, name) for name in counts)


def _torque_memory(node: PbsNode) -> str | None:
    match = re.search(r"\bphysmem=(\w+)", node.attributes.get("status", ""))
    return match[1] if match else None


def _state(text: str) -> str:
    words = {word.strip().lower() for word in text.split(",")}
    if words & _DOWN:
        return "down"
    return "drained" if words & _DRAINED else "up"
