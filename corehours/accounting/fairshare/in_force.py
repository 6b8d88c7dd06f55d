"""The tree and the half-life in force at a time, for code that keeps usage of its own, such as a replay."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corehours.accounting.fairshare.layout import TreeLayout
from corehours.accounting.fairshare.ledger import encoded_payers, payers_named
from corehours.accounting.fairshare.period import Sources, nodes_at, rules_at, settings_of
from corehours.accounting.fairshare.rules import Rules
from corehours.core.notations.share_paths import Node
from corehours.store.catalogue import Part


@dataclass(frozen=True)
class SharesInForce:
    # In order of path. Empty where equal shares by account and user are assumed.
    nodes: list[Node]
    # Infinite where usage does not fade. For PBS, the half-life that its steps amount to.
    half_life_seconds: float
    rules: Rules

    def place(self, runs: pa.Table) -> tuple[TreeLayout, np.ndarray]:
        """The tree with a virtual node wherever these rows of job_runs need one, and each run's node.

        `layout.entitlements(layout.shares)[1]` is then each node's fraction of the cluster.
        """
        encoded = encoded_payers(self.rules.payers(runs))
        payers = payers_named(encoded.dictionary)
        layout = self.rules.layout(self.nodes, payers, (), {})
        return layout, layout.node_of_payer[encoded.indices.to_numpy()]


def shares_in_force(parts: Sequence[Part], time: float) -> SharesInForce:
    """From one cluster's files of share_trees and share_settings. With none, the defaults."""
    sources = Sources(parts)
    rules = rules_at(settings_of(sources.settings), time)
    return SharesInForce(nodes_at(sources.tree, time), rules.decay().half_life, rules)
