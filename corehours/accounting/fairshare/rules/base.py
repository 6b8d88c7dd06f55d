"""General fair-share rules. They apply if the scheduler's are unknown, and each scheduler's extend them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.decay import Decay, Smooth
from corehours.accounting.fairshare.layout import Payer, TreeBuilder, TreeLayout
from corehours.accounting.fairshare.share_state import ShareState, classic_factor
from corehours.core.columns import Column, epochs, first_known, floats, null_if, numbers
from corehours.core.notations.share_paths import ROOT, Node, child_path

# Less usage than this counts as none, so that former users and years without jobs need no work.
NEGLIGIBLE = 1e-3
Report = Sequence[Mapping[str, Any]]
Shares = Mapping[str, float]


@dataclass
class UsageSnapshot:
    """What the ledger holds at one instant. Balances are indexed by stream, then by payer."""

    balances: np.ndarray
    at_last_recalculation: np.ndarray
    payers_with_running_jobs: np.ndarray
    # For each of the period's users, whether their user object exists.
    user_exists: np.ndarray


class Rules:
    """Usage is core-seconds that decay smoothly, and the factor is the classic one."""

    defaults: ClassVar[dict[str, str]] = {"half_life_seconds": "604800"}
    run_columns: ClassVar[tuple[str, ...]] = ()
    # A stream is a quantity that is summed and decayed by itself. Deleting a user erases the last few.
    streams: ClassVar[int] = 1
    erased_streams: ClassVar[int] = 0
    # Whether a job is charged at a constant rate, as it is when its allocation is charged.
    charges_evenly: ClassVar[bool] = True
    decays_at_unknown_times: ClassVar[bool] = False
    unit: str = "core-seconds"
    # Whether a node's rank among its siblings outweighs anything below it.
    highest_level_decides: bool = False

    def __init__(self, settings: Mapping[str, str], known_ticks: Sequence[float] = ()) -> None:
        self.settings = {**self.defaults, **settings}
        self.known_ticks = tuple(known_ticks)
        self.has_own_tree = self.settings.get("tree") == "scheduler"

    def number(self, name: str) -> float:
        return float(self.settings[name])

    def named(self, prefix: str) -> dict[str, str]:
        """Returns the settings that are called `prefix.NAME`, keyed by NAME."""
        start = f"{prefix}."
        return {key[len(start) :]: value for key, value in self.settings.items() if key.startswith(start)}

    def payers(self, runs: pa.Table) -> list[Column]:
        """Returns the leading fields of each run's `Payer`, as columns."""
        return [runs["account"], runs["user_name"]]

    def charges(self, runs: pa.Table) -> list[np.ndarray]:
        """Returns each run's total usage, with one array for each stream."""
        return [core_seconds(runs)]

    def decay(self, stream: int = 0) -> Decay:
        return Smooth.halving_in(self.number("half_life_seconds"))

    def resets(self, start: float, end: float, zone: str) -> list[float]:
        """Lists the instants from `start` to `end` at which all usage is set to zero."""
        return []

    def usage(self, balances: np.ndarray) -> np.ndarray:
        """Combines the streams into each payer's usage."""
        return balances[0]

    def opening_balances(self, report: Report) -> dict[Payer, list[float]]:
        """Returns the balances that one of the scheduler's reports shows."""
        return {}

    def layout(
        self, nodes: Sequence[Node], payers: Sequence[Payer], users: Sequence[str], shares: Shares
    ) -> TreeLayout:
        """Builds the tree with the virtual nodes that the payers need. `shares` overrides shares by path."""
        tree = TreeBuilder(nodes)
        paths = self.place(tree, payers) if self.has_own_tree else _place_by_name(tree, payers)
        return TreeLayout(tree, paths, shares)

    def place(self, tree: TreeBuilder, payers: Sequence[Payer]) -> list[str]:
        """Returns the path that each payer's usage goes to in the scheduler's own tree."""
        return _place_by_name(tree, payers)

    def share_state(self, layout: TreeLayout, snapshot: UsageSnapshot) -> ShareState:
        usage = self.node_usage(layout, snapshot.balances)
        state = ShareState(layout, usage, ~layout.is_virtual | (usage > 0), layout.shares)
        state.figures = self.figures(state, snapshot)
        return state

    def node_usage(self, layout: TreeLayout, balances: np.ndarray) -> np.ndarray:
        return layout.roll_up(layout.add_at(layout.node_of_payer, appreciable(self.usage(balances))))

    def figures(self, state: ShareState, snapshot: UsageSnapshot) -> dict[str, np.ndarray]:
        return {"factor": classic_factor(state, state.usage)}


def _place_by_name(tree: TreeBuilder, payers: Sequence[Payer]) -> list[str]:
    """Puts each payer under the node named after its account, or else at a top node named after its user."""
    is_assumed = len(tree.listed) == 1
    deepest_first = sorted(tree.listed - {ROOT}, key=lambda path: (path.count("/"), path), reverse=True)
    accounts = {tree.nodes[path].name: path for path in deepest_first}
    paths = []
    for payer in payers:
        account = tree.virtual(ROOT, payer.group, "group") if is_assumed else accounts.get(payer.group)
        if account:
            path = tree.virtual(account, payer.user, "user")
        elif not payer.user or (path := child_path(ROOT, payer.user)) not in tree.listed:
            path = tree.unmapped(payer)
        paths.append(path)
    for path in tree.listed.intersection(paths):
        if tree.nodes[path].kind == "entity":
            tree.nodes[path] = tree.nodes[path]._replace(kind="user")
    return paths


def appreciable(usage: np.ndarray) -> np.ndarray:
    return np.where(usage >= NEGLIGIBLE, usage, 0)


def elapsed(runs: pa.Table) -> np.ndarray:
    """Returns each run's elapsed seconds, including any time that it was suspended."""
    return epochs(runs["counted_until"]) - epochs(runs["start_time"])


def core_seconds(runs: pa.Table) -> np.ndarray:
    return floats(runs["num_cores"]) * first_known(floats(runs["run_seconds"]), elapsed(runs))


class Resources:
    """Reads amounts from the column `resources`. Each distinct text is searched only once."""

    def __init__(self, runs: pa.Table) -> None:
        encoded = runs["resources"].combine_chunks().fill_null("").dictionary_encode()
        self._texts, self._rows = encoded.dictionary, encoded.indices.to_numpy()

    def amount(self, name: str, plain_unit: str = "") -> np.ndarray:
        """Returns each run's amount in `plain_unit`, or NaN. The suffixes K to P are powers of 1024."""
        pattern = rf"(?i)(?:^|,){re.escape(name)}=(?P<number>[0-9.e+]+)(?P<suffix>[KMGTP]?)(?:,|$)"
        number, suffix = pc.extract_regex(self._texts, pattern).flatten()
        units = ["", *"KMGTP"]
        power = pc.index_in(pc.utf8_upper(suffix), pa.array(units)).fill_null(0).to_numpy()
        scale = 1024.0 ** np.where(power > 0, power - units.index(plain_unit), 0)
        return (numbers(null_if(number, "")) * scale)[self._rows]
