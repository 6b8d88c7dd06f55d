"""A share tree as arrays. It includes virtual nodes, which we add for users whom the tree does not list."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.core.columns import flags
from corehours.core.notations.share_paths import ROOT, ROOT_NODE, Node, child_path, parent_path

UNMAPPED = "/(unmapped)"
NO_NAME = "(none)"


class Payer(NamedTuple):
    """Who is charged for usage, independently of the tree. A field that is unknown or unused is empty."""

    group: str
    user: str
    partition: str = ""
    # This is set only when each of a payer's runs needs a balance of its own.
    label: str = ""


class TreeBuilder:
    """A tree to which virtual nodes are being added."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = {node.path: node for node in nodes or [ROOT_NODE]}
        self.listed = frozenset(self.nodes)

    def virtual(self, parent: str, name: str, kind: str, shares: float | None = 1) -> str:
        path = child_path(parent, name or NO_NAME)
        if path not in self.nodes:
            self.nodes[path] = Node(path, name, kind, shares)
        return path

    def unmapped(self, payer: Payer) -> str:
        path = self.virtual(ROOT, UNMAPPED[1:], "unmapped", 0)
        for name in (payer.group, payer.user):
            path = self.virtual(path, name, "unmapped", 0)
        return path


class TreeLayout:
    """Nodes are numbered in order of path, so the root is 0 and parents come before their children."""

    def __init__(self, tree: TreeBuilder, charged: Sequence[str], other_shares: Mapping[str, float]) -> None:
        self.nodes = sorted(tree.nodes.values())
        self.size = len(self.nodes)
        self.index = {node.path: number for number, node in enumerate(self.nodes)}
        self.paths = pa.array(list(self.index), pa.string())
        self.kinds = pa.array([node.kind for node in self.nodes], pa.string())
        self.shares = np.array([other_shares.get(node.path, node.shares) for node in self.nodes], np.float64)
        self.is_virtual = np.array([path not in tree.listed for path in self.index])
        self.is_user, self.is_unmapped = self.is_kind("user"), self.is_kind("unmapped")
        self.parent = self.numbers([parent_path(path) for path in self.index])
        self.node_of_payer = self.numbers(charged)
        depth = np.array([0, *(node.path.count("/") for node in self.nodes[1:])])
        self.levels = [np.flatnonzero(depth == level) for level in range(1, depth.max() + 1)]
        # In Slurm, a user with the share `parent` borrows the account's entitlement. An account with it is
        # transparent: its children compete directly with its siblings.
        has_none = np.isnan(self.shares) & (depth > 0)
        self.borrows, self.is_transparent = has_none & self.is_user, has_none & ~self.is_user
        self.share_parent = self.parents_through(self.is_transparent)

    def numbers(self, paths: Sequence[str]) -> np.ndarray:
        return np.array([self.index[path] for path in paths], np.int64)

    def is_kind(self, kind: str) -> np.ndarray:
        return flags(pc.equal(self.kinds, kind))

    def parents_through(self, skipped: np.ndarray) -> np.ndarray:
        parents = self.parent.copy()
        for level in self.levels:
            above = parents[level]
            parents[level] = np.where(skipped[above], parents[above], above)
        return parents

    def add_at(self, nodes: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(nodes, amounts, self.size).astype(np.float64, copy=False)

    def roll_up(self, own: np.ndarray) -> np.ndarray:
        """Adds each node's descendants' amounts to its own. The root does not count unmapped usage."""
        total = own.astype(np.float64)
        for level in reversed(self.levels):
            counts = (self.parent[level] > 0) | ~self.is_unmapped[level]
            total += self.add_at(self.parent[level], total[level] * counts)
        return total

    def entitlements(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each node's fraction of its parent's entitlement, and its fraction of the whole cluster."""
        weights = np.nan_to_num(shares)
        level_share = fraction(weights, self.add_at(self.share_parent, weights)[self.share_parent])
        level_share[0] = 1
        entitled = level_share.copy()
        for level in self.levels:
            entitled[level] *= entitled[self.share_parent[level]]
        if self.is_transparent.any():
            for level in reversed(self.levels):
                lent = level[self.is_transparent[self.parent[level]]]
                level_share += self.add_at(self.parent[lent], level_share[lent])
                entitled += self.add_at(self.parent[lent], entitled[lent])
        for values in (level_share, entitled):
            values[self.borrows] = values[self.share_parent[self.borrows]]
        return np.minimum(level_share, 1), np.minimum(entitled, 1)


def fraction(part: np.ndarray, whole: np.ndarray | float) -> np.ndarray:
    """Divides, and gives 0 where `whole` is 0."""
    return np.divide(part, whole, out=np.zeros(len(part)), where=np.asarray(whole) > 0)
