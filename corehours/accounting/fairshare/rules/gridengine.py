"""Grid Engine: weighted CPU, memory and I/O usage in a tree of projects and users, and its targets."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from corehours.accounting.fairshare.decay import Decay, Smooth
from corehours.accounting.fairshare.layout import Payer, TreeBuilder, TreeLayout, fraction
from corehours.accounting.fairshare.rules import base
from corehours.accounting.fairshare.rules.base import Report, Rules, Shares, UsageSnapshot
from corehours.accounting.fairshare.share_state import ShareState, halving_factor
from corehours.core.columns import Column, by_distinct, first_known, floats
from corehours.core.notations.share_paths import ROOT, Node, parent_path

_RESOURCES = ("cpu", "mem", "io", "wallclock")
# The scheduler lists every user under every default node. Above this many nodes, we merge the idle users.
_MOST_IDLE_NODES = 2000


class ProjectLayout(TreeLayout):
    """A layout that also knows each default node's users, and which node keeps a deleted user's usage."""

    def __init__(
        self, tree: TreeBuilder, payers: Sequence[Payer], users: Sequence[str], shares: Shares
    ) -> None:
        # A branch is one project's subtree. The branch with the empty name is everything outside projects.
        projects, defaults, named = _branches(tree)

        def under_default(branch: str, name: str, kind: str = "user") -> str:
            default = defaults[branch]
            return tree.virtual(default, name, kind, shares.get(default, tree.nodes[default].shares))

        def place(payer: Payer) -> str:
            if payer.user in named[payer.group]:
                return named[payer.group][payer.user]
            if payer.group in defaults:
                return under_default(payer.group, payer.user) if payer.user else defaults[payer.group]
            return projects.get(payer.group) or tree.unmapped(payer)

        charged = [place(payer) for payer in payers]
        numbers = {user: number for number, user in enumerate(users)}
        listed: dict[str, int] = {}
        folded = {}
        for branch in defaults:
            if len(users) * len(defaults) <= _MOST_IDLE_NODES:
                listed |= {under_default(branch, u): numbers[u] for u in users if u not in named[branch]}
            else:
                path = under_default(branch, "(idle users)", "idle_users")
                folded[path] = [numbers[user] for user in named[branch] if user in numbers]
        super().__init__(tree, charged, shares)
        self.listed_nodes = self.numbers(list(listed))
        self.listed_users = np.array([*listed.values()], np.int64)
        self.folded_nodes = self.numbers(list(folded))
        self.named_users = [np.array(named_users, np.int64) for named_users in folded.values()]
        keepers = {name: defaults.get(name, path) for name, path in projects.items()}
        self.has_keeper = np.array([payer.group in keepers for payer in payers], bool)
        self.keeper_of_payer = self.numbers([keepers.get(payer.group, ROOT) for payer in payers])
        self.is_default = self.is_kind("default")
        self.target_parent = self.parents_through(self.is_default)


def _branches(tree: TreeBuilder) -> tuple[dict[str, str], dict[str, str], dict[str, dict[str, str]]]:
    """Returns the paths of each branch's project node, default node and named users."""
    projects: dict[str, str] = {}
    defaults: dict[str, str] = {}
    named: dict[str, dict[str, str]] = defaultdict(dict)
    branch_of = {ROOT: ""}
    for path, node in sorted(tree.nodes.items()):
        branch = branch_of[path] = node.name if node.kind == "project" else branch_of[parent_path(path)]
        if node.kind == "project":
            projects.setdefault(branch, path)
        elif node.kind == "default":
            defaults.setdefault(branch, path)
        elif node.kind == "user":
            named[branch].setdefault(node.name, path)
    return projects, defaults, named


class GridEngineRules(Rules):
    defaults = {
        "compensation_factor": "5",
        "half_life_seconds": "604800",
        **{f"usage_weight.{name}": "1" if name == "cpu" else "0" for name in _RESOURCES},
    }
    run_columns = (
        *("project", "node_list", "cpu_seconds", "mem_gb_seconds", "io_gb"),
        *("max_mem_gb", "ru_utime", "ru_stime"),
    )
    # Each resource is tracked twice: for the project, and for the user, whose part deletion erases.
    streams = 2 * len(_RESOURCES)
    erased_streams = len(_RESOURCES)
    charges_evenly = False
    unit = "weighted CPU, memory and I/O"

    def payers(self, runs: pa.Table) -> list[Column]:
        return [runs["project"], runs["user_name"]] if self.has_own_tree else super().payers(runs)

    def charges(self, runs: pa.Table) -> list[np.ndarray]:
        held = base.core_seconds(runs)
        cpu, mem = first_known(floats(runs["cpu_seconds"]), held), floats(runs["mem_gb_seconds"])
        in_tree, in_log = (self.settings.get(f"{p}_reserved_usage") == "true" for p in ("sharetree", "acct"))
        if in_tree and not in_log:
            cpu, mem = held, first_known(floats(runs["max_mem_gb"]) * floats(runs["run_seconds"]), mem)
        elif in_log and not in_tree:
            cpu = first_known(floats(runs["ru_utime"]) + floats(runs["ru_stime"]), cpu)
        used = zip(_RESOURCES, (cpu, mem, floats(runs["io_gb"]), held), strict=True)
        return [amounts * self._scaling(runs, name) for name, amounts in used] * 2

    def _scaling(self, runs: pa.Table, resource: str) -> np.ndarray | float:
        """Returns the usage_scaling factor of each job's first host."""
        by_host = {
            host.split(".")[0]: float(f) for host, f in self.named(f"usage_scaling.{resource}").items()
        }
        if not by_host:
            return 1
        factors = by_distinct(
            runs["node_list"], lambda hosts: by_host.get(hosts.split(",")[0].split(".")[0], 1), pa.float64()
        )
        return factors.fill_null(1).to_numpy()

    def decay(self, stream: int = 0) -> Decay:
        own = f"half_life_seconds.{_RESOURCES[stream % len(_RESOURCES)]}"
        life = self.number(own if own in self.settings else "half_life_seconds")
        # The scheduler decays linearly within each minute, so usage halves slightly sooner than configured.
        return Smooth(-math.log1p(-min(60 * math.log(2) / life, 1 - 1e-9)) / 60 if life else 0)

    def _weighted(self, balances: np.ndarray) -> np.ndarray:
        weights = np.array([self.number(f"usage_weight.{name}") for name in _RESOURCES])
        return (fraction(weights, weights.sum())[:, None] * balances).sum(axis=0)

    def usage(self, balances: np.ndarray) -> np.ndarray:
        return self._weighted(balances[len(_RESOURCES) :])

    def opening_balances(self, report: Report) -> dict[Payer, list[float]]:
        users: dict[Payer, np.ndarray] = {}
        kept: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(_RESOURCES)))
        for row in report:
            cpu, mem, io = (row[name] or 0 for name in _RESOURCES[:3])
            amounts, project = np.array([cpu, mem, io, cpu]), row["group"] or ""
            if row["user_name"]:
                users[Payer(project, row["user_name"])] = amounts
                kept[project] -= amounts
            elif project and row["path"].endswith(f"/{project}"):
                kept[project] += amounts
        balances = {payer: [*amounts, *amounts] for payer, amounts in users.items()}
        return balances | {Payer(name, ""): [*np.maximum(rest, 0)] * 2 for name, rest in kept.items() if name}

    def layout(
        self, nodes: Sequence[Node], payers: Sequence[Payer], users: Sequence[str], shares: Shares
    ) -> TreeLayout:
        if not self.has_own_tree:
            return super().layout(nodes, payers, users, shares)
        # The scheduler treats any node that is named after a project as that project, whatever its type.
        projects = {payer.group for payer in payers} | set(self.named("project"))
        nodes = [
            node._replace(kind="project")
            if node.name in projects and node.kind in ("group", "user")
            else node
            for node in nodes
        ]
        return ProjectLayout(TreeBuilder(nodes), payers, users, shares)

    def share_state(self, layout: TreeLayout, snapshot: UsageSnapshot) -> ShareState:
        if not isinstance(layout, ProjectLayout):
            return super().share_state(layout, snapshot)
        own = base.appreciable(self.usage(snapshot.balances))
        erased = (
            base.appreciable(self._weighted(snapshot.balances[: len(_RESOURCES)]) - own) * layout.has_keeper
        )
        usage = layout.roll_up(
            layout.add_at(layout.node_of_payer, own) + layout.add_at(layout.keeper_of_payer, erased)
        )
        is_present, shares = ~layout.is_virtual | (usage > 0), layout.shares.copy()
        is_present[layout.listed_nodes] |= snapshot.user_exists[layout.listed_users]
        if len(folded := layout.folded_nodes):
            shown = layout.add_at(layout.parent, is_present)[layout.parent[folded]]
            named = np.array([snapshot.user_exists[users].sum() for users in layout.named_users])
            idle = np.maximum(snapshot.user_exists.sum() - named - shown, 0)
            is_present[folded] = idle > 0
            shares[folded] *= idle
        state = ShareState(layout, usage, is_present, shares)
        state.figures = self.figures(state, snapshot)
        return state

    def figures(self, state: ShareState, snapshot: UsageSnapshot) -> dict[str, np.ndarray]:
        figures = {"factor": halving_factor(state.actual_share, state.entitled_share)}
        if isinstance(layout := state.layout, ProjectLayout):
            running = layout.node_of_payer[snapshot.payers_with_running_jobs]
            figures |= targets(layout, state.usage, running, self.number("compensation_factor"))
        return figures


def targets(
    layout: ProjectLayout, usage: np.ndarray, running: np.ndarray, compensation: float
) -> dict[str, np.ndarray]:
    """Computes target shares among nodes with jobs. A default node's users count as its siblings."""
    is_active = layout.roll_up(np.bincount(running, minlength=layout.size)) > 0
    parent = layout.target_parent
    shares = np.nan_to_num(layout.shares) * (is_active & ~layout.is_default)

    def shared_out(weights: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return whole[parent] * fraction(weights, layout.add_at(parent, weights)[parent])

    long, short = np.zeros((2, layout.size))
    long[0] = short[0] = is_active[0]
    # Each pass settles one more level.
    for _ in layout.levels:
        long[1:] = shared_out(shares, long)[1:]
        claim = fraction(shares**2, np.maximum(usage, long))
        uncapped, cap = shared_out(claim, short), compensation * long
        claim *= np.where((uncapped > cap) & (compensation > 0), fraction(cap, uncapped), 1)
        short[1:] = shared_out(claim, short)[1:]
    is_under_default = layout.is_default[layout.parent]
    for target in (long, short):
        target += layout.add_at(layout.parent, target * is_under_default)
    return {"long_target_share": long, "short_target_share": short}
