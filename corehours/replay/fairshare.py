"""Backfilling in the order of decayed usage."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from math import expm1, inf, log

from corehours.core.notations.share_paths import ROOT, parent_path
from corehours.replay.job import Job
from corehours.replay.policies import Easy


@dataclass(slots=True, eq=False)
class _Account:
    share: float
    # The decayed core-seconds at `time`, and the cores that have been in use since then.
    usage: float = 0
    time: float = 0
    cores: int = 0


@dataclass(slots=True, eq=False)
class _Branch:
    nodes: tuple[_Account, ...]
    waiting: list[Job]


class FairSharePolicy(Easy):
    """At each level of the tree, the least usage per share goes first. A tie goes to the earlier job."""

    def __init__(self, paths: Mapping[int, str], shares: Mapping[str, float], half_life: float) -> None:
        """`paths` gives each job's node by its id, and `shares` each node's part of the cluster."""
        self._paths, self._rate = paths, log(2) / half_life
        self._nodes = {path: _Account(share) for path, share in shares.items()}
        self._branches: dict[str, _Branch] = {}
        self._with_work: dict[_Branch, None] = {}

    def event(self, name: str, job: Job | None) -> None:
        if job is None:
            return
        branch = self._branch(job)
        if name == "add":
            branch.waiting.append(job)
            self._with_work[branch] = None
            return
        if name == "start":
            branch.waiting.remove(job)
            if not branch.waiting:
                del self._with_work[branch]
        for node in branch.nodes:
            self._advance(node)
            node.cores += job.cores if name == "start" else -job.cores

    def schedule(self) -> None:
        host = self.host
        if host.free:
            if len(self._with_work) > 1:
                ordered = sorted(self._with_work, key=self._rank)
                host.waiting[:] = chain.from_iterable(branch.waiting for branch in ordered)
            self.backfill(host.waiting)

    def _branch(self, job: Job) -> _Branch:
        leaf = path = self._paths[job.id]
        if leaf not in self._branches:
            nodes: tuple[_Account, ...] = ()
            while path != ROOT:
                nodes, path = (self._nodes[path], *nodes), parent_path(path)
            self._branches[leaf] = _Branch(nodes, [])
        return self._branches[leaf]

    def _advance(self, node: _Account) -> float:
        if node.time != self.host.now:
            rate, seconds = self._rate, self.host.now - node.time
            lost = -expm1(-rate * seconds)
            node.usage += node.cores * (lost / rate if rate else seconds) - node.usage * lost
            node.time = self.host.now
        return node.usage

    def _rank(self, branch: _Branch) -> tuple[list[float], float]:
        loads = [self._advance(node) / node.share if node.share > 0 else inf for node in branch.nodes]
        return loads, branch.waiting[0].submit
