"""The tree and the half-life that applied at a given time, for code such as replay that tracks usage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corehours.accounting.fairshare.layout import TreeLayout
from corehours.accounting.fairshare.ledger import payers_named
from corehours.accounting.fairshare.period import Sources, nodes_at, rules_at, settings_of
from corehours.accounting.fairshare.rules import Rules
from corehours.accounting.fairshare.runs import encoded_payers
from corehours.core.notations.share_paths import Node
from corehours.store.catalogue import Part


@dataclass(frozen=True)
class SharesInForce:
    # Sorted by path. The list is empty if equal shares by account and user are assumed.
    nodes: list[Node]
    # Infinite if usage does not decay. For PBS, it is the half-life that its steps are equivalent to.
    half_life_seconds: float
    rules: Rules

    def place(self, runs: pa.Table) -> tuple[TreeLayout, np.ndarray]:
        """Returns the tree, with the virtual nodes that these runs need, and the number of each run's node.

        `layout.entitlements(layout.shares)[1]` is then each node's fraction of the cluster.
        """
        encoded = encoded_payers(self.rules.payers(runs))
        payers = payers_named(encoded.dictionary)
        layout = self.rules.layout(self.nodes, payers, (), {})
        return layout, layout.node_of_payer[encoded.indices.to_numpy()]


def shares_in_force(parts: Sequence[Part], time: float) -> SharesInForce:
    """Reads one cluster's files of share_trees and share_settings. Without any, the defaults apply."""
    sources = Sources(parts)
    rules = rules_at(settings_of(sources.settings), time)
    return SharesInForce(nodes_at(sources.tree, time), rules.decay().half_life, rules)
