"""Lays out the nodes, and the jobs' requests for them, as the simulator's arrays."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from corehours.replay.slurm.nodes import NodeKind, SlurmNode, Span
from corehours.replay.slurm.parameters import Parameters, limit
from corehours.replay.slurm.requests import JobRequest, feature_test
from corehours.replay.slurm.simulator import state
from corehours.replay.slurm.simulator.state import CPU, FIRST_TRES, GPU, JOBS, MEMORY, NODE

_ABSENT = NodeKind((), frozenset(), frozenset(), 1, 0)
# Stands for the memory of a node whose listing does not give it.
_AMPLE_MEMORY = 2**50


class NodeMachine:
    """`span` is the time that the replay may need. The simulator counts from its start."""

    def __init__(
        self, nodes: Sequence[SlurmNode], requests: Sequence[JobRequest], parameters: Parameters, span: Span
    ) -> None:
        self.nodes = [node for node in nodes if node.kinds_within(span)]
        self._parameters, self._span = parameters, span
        self._kinds = list(
            dict.fromkeys([_ABSENT, *(kind for node in self.nodes for kind in node.kinds_within(span))])
        )
        self._number_of_kind = {kind: number for number, kind in enumerate(self._kinds)}
        self._has_kind = np.zeros((len(self.nodes), len(self._kinds)), bool)
        for number, node in enumerate(self.nodes):
            self._has_kind[number, [self._number_of_kind[kind] for kind in node.kinds_within(span)]] = True

        on_nodes = {name for kind in self._kinds for name, _ in kind.size}
        wanted = {name for request in requests for name, _ in (*request.gres, *request.licenses)}
        self.tres = [*FIRST_TRES, *sorted((on_nodes | wanted) - set(FIRST_TRES))]
        self.size = np.array([[kind.amount(name) for kind in self._kinds] for name in self.tres], np.int64)
        self.partitions = sorted({request.partition for request in requests})
        # Jobs have had these although no node lists them, so they cannot be what jobs wait for.
        self.unlisted_gres = {
            name for name in wanted - on_nodes if not name.startswith(("gres/gpu", "license/"))
        }
        self.unmet_constraints: set[str] = set()
        self._pools = {(partition, ""): number for number, partition in enumerate(self.partitions)}
        self.knows_partitions = any(kind.partitions for kind in self._kinds)
        self._serves = [
            np.array(
                [
                    partition in kind.partitions
                    or not ((self.knows_partitions and partition) or kind is _ABSENT)
                    for kind in self._kinds
                ]
            )
            for partition in self.partitions
        ]
        self._lay_out(requests)

    def _pool(self, request: JobRequest) -> int:
        key = request.partition, request.constraints
        if key not in self._pools:
            whole, has_features = self._pools[request.partition, ""], feature_test(request.constraints)
            serves = self._serves[whole] & [has_features(kind.features) for kind in self._kinds]
            # Where no node has any feature, the listing cannot say which nodes a job may use.
            if not any(kind.features for kind in self._kinds):
                self.unmet_constraints.add(request.constraints)
                serves = self._serves[whole]
            same = (number for number, known in enumerate(self._serves) if np.array_equal(known, serves))
            self._pools[key] = next(same, len(self._serves))
            self._serves += [serves] if self._pools[key] == len(self._serves) else []
        return self._pools[key]

    def _lay_out(self, requests: Sequence[JobRequest]) -> None:
        parameters, columns = self._parameters, {name: number for number, name in enumerate(self.tres)}
        partitions = parameters.configuration.partitions
        self.asked = np.zeros((len(requests), len(self.tres)))
        rows, gres = [], list[tuple[int, int]]()
        for number, request in enumerate(requests):
            own = [(columns[name], amount) for name, amount in request.gres if name not in self.unlisted_gres]
            gpus = dict(own).get(GPU, 0)
            is_exclusive = request.is_exclusive or parameters.gives_whole_nodes
            is_exclusive |= (
                partitions.get(request.partition, {}).get("OverSubscribe", "").upper() == "EXCLUSIVE"
            )
            spreads = (
                request.can_spread
                and not is_exclusive
                and all(self.tres[n].startswith("gres/gpu") for n, _ in own)
            )
            units = (gpus or request.cpus) if spreads else request.nodes
            # Rounding down keeps a job that filled its nodes within them.
            cpus = max(request.cpus // units, 1) if spreads else math.ceil(request.cpus / units)
            rows.append(
                (
                    self._pools[request.partition, ""],
                    self._pool(request),
                    units,
                    units if spreads else 1,
                    min(request.nodes, units),
                    cpus,
                    request.memory // units * parameters.counts_memory,
                    len(gres),
                    len(gres) + len(own),
                    is_exclusive,
                    bool(gpus) and not any(name.startswith("gres/gpu:") for name, _ in request.gres),
                )
            )
            gres += [(column, math.ceil(amount / units)) for column, amount in own]
            self.asked[number, [CPU, MEMORY, NODE, JOBS]] = request.cpus, request.memory, request.nodes, 1
            for name, amount in (*request.gres, *request.licenses):
                self.asked[number, columns[name]] += amount
        self.requests, self._gres = np.array(rows, state.REQUEST), np.array(gres, state.GRES)
        # A job that can spread needs only one node as far as a limit on nodes can tell.
        self.asked[self.requests["most_per_node"] > 1, NODE] = 1

    def _room(self) -> np.ndarray:
        """By TRES and kind. A node whose memory is not known has enough."""
        size = self.size.copy()
        size[MEMORY, 1:] = np.where(size[MEMORY, 1:] > 0, size[MEMORY, 1:], _AMPLE_MEMORY)
        return size

    def fits(self) -> np.ndarray:
        """For each request, whether the empty machine could run it at some time of the replay."""
        requests, size = self.requests, self._room()
        owner = np.repeat(np.arange(len(requests)), requests["end_gres"] - requests["first_gres"])
        units = np.zeros((len(self._kinds), len(requests)), np.int32)
        for kind in range(1, len(self._kinds)):
            most = np.minimum(requests["most_per_node"], size[CPU, kind] // requests["cpus"])
            most = np.where(
                requests["memory"] > 0,
                np.minimum(most, size[MEMORY, kind] // np.maximum(requests["memory"], 1)),
                most,
            )
            np.minimum.at(most, owner, size[self._gres["tres"], kind] // self._gres["amount"])
            units[kind] = most * np.array(self._serves)[requests["pool"], kind]
        total = np.zeros(len(requests), np.int64)
        for kinds, count in zip(*np.unique(self._has_kind, axis=0, return_counts=True), strict=True):
            total += count * units[kinds].max(axis=0, initial=0)
        return np.asarray(total >= requests["units"])

    def size_at(self, times: np.ndarray) -> np.ndarray:
        """By time and TRES, what the cluster has, with nodes that are down."""
        changes = self._changes()
        before = np.r_[0, changes["kind"][:-1]]
        before[np.r_[True, np.diff(changes["node"]) != 0]] = 0
        sizes = self.size.copy()
        sizes[NODE, 1:] = 1
        order = np.argsort(changes["time"], kind="stable")
        totals = np.cumsum((sizes[:, changes["kind"]] - sizes[:, before]).T[order], axis=0)
        return np.asarray(
            totals[np.searchsorted(changes["time"][order], np.maximum(times - self._span[0], 0), "right") - 1]
        )

    def size_of_partitions(self, time: float) -> np.ndarray:
        kinds = [self._number_of_kind.get(node.kind_at(time) or _ABSENT, 0) for node in self.nodes]
        sizes = self.size[:, kinds].T.astype(float)
        sizes[:, NODE] = 1
        totals = np.array(self._serves[: len(self.partitions)])[:, kinds] @ sizes
        for name, size in self._parameters.configuration.licenses.items():
            if f"license/{name}" in self.tres:
                totals[:, self.tres.index(f"license/{name}")] = size
        return np.asarray(totals)

    def unusable_nodes(self) -> list[str]:
        """Those that are in no partition that Slurm's listing or a job names."""
        known = {*self.partitions, *self._parameters.configuration.partitions}
        return [
            node.name
            for node in self.nodes
            if self.knows_partitions
            and not any(kind.partitions & known for kind in node.kinds_within(self._span))
        ]

    def _changes(self) -> np.ndarray:
        """In order of node and time."""
        first, last = self._span
        rows = []
        for number, node in enumerate(self.nodes):
            times = {
                *(time for time, _ in node.kinds),
                *(time for span in node.reservations for time in span[1:]),
            }
            times.update(time for outage in node.outages for time in outage)
            for time in sorted({first, *(time for time in times if first < time <= last)}):
                rows.append(
                    (
                        time - first,
                        number,
                        self._number_of_kind[node.kind_at(time) or _ABSENT],
                        node.is_up_at(time),
                    )
                )
        return np.array(rows, state.NODE_CHANGE)

    def fields(self) -> dict[str, np.ndarray]:
        """Those of the simulator's fields that describe the machine before anything has happened."""
        parameters, serves, count = self._parameters, np.array(self._serves), len(self.nodes)
        is_member = serves.astype(np.int64) @ self._has_kind.T > 0
        of_partitions = is_member[: len(self.partitions)].astype(np.int64)
        components = connected_components(of_partitions @ of_partitions.T > 0)[1]
        partitions = np.zeros(len(self.partitions), state.PARTITION)
        partitions["component"] = np.unique(components, return_index=True)[1][components]
        for number, name in enumerate(self.partitions):
            values = parameters.configuration.partitions.get(name, {})
            tier = limit(values.get("PriorityTier"), f"PriorityTier of {name}")
            partitions["tier"][number] = 1 if tier is None else min(tier, 2**16)
            partitions["prefers_empty_nodes"][number] = (
                parameters.prefers_empty_nodes or values.get("LLN", "").upper() == "YES"
            )
        nodes = np.zeros(count, state.NODE_STATE)
        nodes["end_reservation"] = np.cumsum([len(node.reservations) for node in self.nodes])
        nodes["next_reservation"][1:] = nodes["end_reservation"][:-1]
        first, changes = self._span[0], self._changes()
        spans = [tuple(time - first for time in span) for node in self.nodes for span in node.reservations]
        kinds = [(kind.threads, kind.weight) for kind in self._kinds]
        slots = int(self.size[CPU].max()) + 1
        return {
            "requests": self.requests,
            "gres": self._gres,
            "asked": self.asked,
            "partitions": partitions,
            "is_gpu_model": np.array([name.startswith("gres/gpu:") for name in self.tres]),
            "nodes": nodes,
            "kinds": np.array(kinds, state.NODE_KIND),
            "size": self._room(),
            "free": np.zeros((len(self.tres), count), np.int64),
            "serves": serves,
            "members": np.nonzero(is_member)[1].astype(np.int64),
            "first_member": np.r_[0, np.cumsum(is_member.sum(axis=1))],
            "node_changes": changes[np.argsort(changes["time"], kind="stable")],
            "reservations": np.array(spans, state.RESERVED),
            "running": np.zeros((count, slots), state.RUNNING),
            "holds": np.zeros((count, slots, len(self.tres)), np.int64),
            "candidates": np.zeros(count, state.CANDIDATE),
            "chosen": np.zeros(count, state.CANDIDATE),
            "amounts": np.zeros(len(self.tres)),
            "is_barred": np.zeros(len(self.tres), bool),
        }
