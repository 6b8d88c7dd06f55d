"""The rules for a cluster whose scheduler's are not known, which the schedulers' rules refine."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.decay import Decay, Smooth
from corehours.accounting.fairshare.layout import Draft, Payer, TreeLayout
from corehours.accounting.fairshare.standing import Standing, classic_factor
from corehours.core.columns import Column, epochs, first_known, floats, null_if, numbers
from corehours.core.notations.share_paths import ROOT, Node, child_path

# Less usage than this counts as none, so that users long gone and years without jobs cost nothing.
NEGLIGIBLE = 1e-3
Report = Sequence[Mapping[str, Any]]


@dataclass
class UsageSnapshot:
    """What the ledger holds at one instant. Balances are indexed by stream, then by payer."""

    balances: np.ndarray
    at_last_recalculation: np.ndarray
    payers_with_running_jobs: np.ndarray
    # For each of the period's users, whether their user object exists.
    user_exists: np.ndarray


class Rules:
    """Core-seconds that fade smoothly, and the classic factor. One object holds one set of settings."""

    defaults: ClassVar[dict[str, str]] = {"half_life_seconds": "604800"}
    run_columns: ClassVar[tuple[str, ...]] = ()
    # Quantities that are summed and decayed apart. Deleting a user erases the last `erased_streams` of them.
    streams: ClassVar[int] = 1
    erased_streams: ClassVar[int] = 0
    # Whether a job is charged at one rate throughout, as it is when what it holds is charged.
    charges_evenly: ClassVar[bool] = True
    decays_at_unknown_times: ClassVar[bool] = False

    def __init__(self, settings: Mapping[str, str], known_ticks: Sequence[float] = ()) -> None:
        self.settings = {**self.defaults, **settings}
        self.known_ticks = tuple(known_ticks)
        self.has_own_tree = self.settings.get("tree") == "scheduler"

    def number(self, name: str) -> float:
        return float(self.settings[name])

    def named(self, prefix: str) -> dict[str, str]:
        """The settings `prefix.NAME`, by name."""
        start = f"{prefix}."
        return {key[len(start) :]: value for key, value in self.settings.items() if key.startswith(start)}

    @property
    def unit(self) -> str:
        return "core-seconds"

    @property
    def highest_level_decides(self) -> bool:
        """Whether a node's standing among its siblings outweighs anything below it."""
        return False

    def payers(self, runs: pa.Table) -> list[Column]:
        """The first parts of each run's `Payer`."""
        return [runs["account"], runs["user_name"]]

    def charges(self, runs: pa.Table) -> list[np.ndarray]:
        """What each run uses in all, by stream."""
        return [core_seconds(runs)]

    def decay(self, stream: int = 0) -> Decay:
        return Smooth.halving_in(self.number("half_life_seconds"))

    def resets(self, start: float, end: float, zone: str) -> list[float]:
        """The instants from `start` to `end` at which all usage is set to zero."""
        return []

    def usage(self, balances: np.ndarray) -> np.ndarray:
        """By payer."""
        return balances[0]

    def opening(self, report: Report) -> dict[Payer, list[float]]:
        """The balances that one of the scheduler's reports shows."""
        return {}

    def layout(
        self,
        nodes: Sequence[Node],
        payers: Sequence[Payer],
        users: Sequence[str],
        shares: Mapping[str, float],
    ) -> TreeLayout:
        """`shares` replace those of the nodes with these paths."""
        draft = Draft(nodes)
        place = self.place if self.has_own_tree else _place_by_name
        return TreeLayout(draft, place(draft, payers), shares)

    def place(self, draft: Draft, payers: Sequence[Payer]) -> list[str]:
        """The path that each payer's usage goes to in the scheduler's own tree."""
        return _place_by_name(draft, payers)

    def standing(self, layout: TreeLayout, moment: UsageSnapshot) -> Standing:
        usage = self.node_usage(layout, moment.balances)
        standing = Standing(layout, usage, ~layout.is_virtual | (usage > 0), layout.shares)
        standing.figures = self.figures(standing, moment)
        return standing

    def node_usage(self, layout: TreeLayout, balances: np.ndarray) -> np.ndarray:
        return layout.roll_up(layout.add_at(layout.node_of_payer, appreciable(self.usage(balances))))

    def figures(self, standing: Standing, moment: UsageSnapshot) -> dict[str, np.ndarray]:
        return {"factor": classic_factor(standing, standing.usage)}


def _place_by_name(draft: Draft, payers: Sequence[Payer]) -> list[str]:
    """Under the node that is named like the account, else at a top-level one that is named like the user."""
    is_assumed = len(draft.listed) == 1
    deepest_first = sorted(draft.listed - {ROOT}, key=lambda path: (path.count("/"), path), reverse=True)
    accounts = {draft.nodes[path].name: path for path in deepest_first}
    paths = []
    for payer in payers:
        account = draft.virtual(ROOT, payer.group, "group") if is_assumed else accounts.get(payer.group)
        if account:
            path = draft.virtual(account, payer.user, "user")
        elif not payer.user or (path := child_path(ROOT, payer.user)) not in draft.listed:
            path = draft.unmapped(payer)
        paths.append(path)
    for path in draft.listed.intersection(paths):
        if draft.nodes[path].kind == "entity":
            draft.nodes[path] = draft.nodes[path]._replace(kind="user")
    return paths


def appreciable(usage: np.ndarray) -> np.ndarray:
    return np.where(usage >= NEGLIGIBLE, usage, 0)


def elapsed(runs: pa.Table) -> np.ndarray:
    """With suspension."""
    return epochs(runs["counted_until"]) - epochs(runs["start_time"])


def core_seconds(runs: pa.Table) -> np.ndarray:
    return floats(runs["num_cores"]) * first_known(floats(runs["run_seconds"]), elapsed(runs))


class Resources:
    """The column `resources`. Each distinct text is searched once."""

    def __init__(self, runs: pa.Table) -> None:
        encoded = runs["resources"].combine_chunks().fill_null("").dictionary_encode()
        self._texts, self._rows = encoded.dictionary, encoded.indices.to_numpy()

    def amount(self, name: str, plain_unit: str = "") -> np.ndarray:
        """NaN where it is absent. A suffix from K to P counts in powers of 1024 of `plain_unit`."""
        pattern = rf"(?i)(?:^|,){re.escape(name)}=(?P<number>[0-9.e+]+)(?P<suffix>[KMGTP]?)(?:,|$)"
        number, suffix = pc.extract_regex(self._texts, pattern).flatten()
        units = ["", *"KMGTP"]
        power = pc.index_in(pc.utf8_upper(suffix), pa.array(units)).fill_null(0).to_numpy()
        scale = 1024.0 ** np.where(power > 0, power - units.index(plain_unit), 0)
        return (numbers(null_if(number, "")) * scale)[self._rows]
