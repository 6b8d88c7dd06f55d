"""Grid Engine: weighted CPU, memory and I/O usage in a tree of projects and users, and its targets."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from corehours.accounting.fairshare.decay import Decay, Smooth
from corehours.accounting.fairshare.layout import Draft, Payer, TreeLayout, fraction
from corehours.accounting.fairshare.rules.base import Report, Rules, UsageSnapshot, appreciable, core_seconds
from corehours.accounting.fairshare.standing import Standing, halving_factor
from corehours.core.columns import Column, by_distinct, first_known, floats
from corehours.core.notations.share_paths import ROOT, Node, parent_path

_RESOURCES = ("cpu", "mem", "io", "wallclock")
# The scheduler lists every user under every default node. Past this many nodes, idle users share one.
_MOST_IDLE_NODES = 2000


class ProjectLayout(TreeLayout):
    """Also knows each default node's users, and where a deleted user's usage stays."""

    def __init__(
        self, draft: Draft, payers: Sequence[Payer], users: Sequence[str], shares: Mapping[str, float]
    ) -> None:
        # A branch is a project's part of the tree, or, under the empty name, all that is outside projects.
        projects, defaults, named = _branches(draft)

        def under_default(branch: str, name: str, kind: str = "user") -> str:
            default = defaults[branch]
            return draft.virtual(default, name, kind, shares.get(default, draft.nodes[default].shares))

        def place(payer: Payer) -> str:
            if payer.user in named[payer.group]:
                return named[payer.group][payer.user]
            if payer.group in defaults:
                return under_default(payer.group, payer.user) if payer.user else defaults[payer.group]
            return projects.get(payer.group) or draft.unmapped(payer)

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
        super().__init__(draft, charged, shares)
        self.listed_nodes, self.listed_users = (
            self.numbers(list(listed)),
            np.array([*listed.values()], np.int64),
        )
        self.folded_nodes = self.numbers(list(folded))
        self.named_users = [np.array(named_users, np.int64) for named_users in folded.values()]
        keepers = {name: defaults.get(name, path) for name, path in projects.items()}
        self.has_keeper = np.array([payer.group in keepers for payer in payers], bool)
        self.keeper_of_payer = self.numbers([keepers.get(payer.group, ROOT) for payer in payers])
        self.is_default = self.is_kind("default")
        self.target_parent = self.parents_through(self.is_default)


def _branches(draft: Draft) -> tuple[dict[str, str], dict[str, str], dict[str, dict[str, str]]]:
    """The paths of each branch's project, default node and named users."""
    projects: dict[str, str] = {}
    defaults: dict[str, str] = {}
    named: dict[str, dict[str, str]] = defaultdict(dict)
    branch_of = {ROOT: ""}
    for path, node in sorted(draft.nodes.items()):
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
    # Each resource once for the project, which keeps it, and once for the user.
    streams = 2 * len(_RESOURCES)
    erased_streams = len(_RESOURCES)
    charges_evenly = False

    @property
    def unit(self) -> str:
        return "weighted CPU, memory and I/O"

    def payers(self, runs: pa.Table) -> list[Column]:
        return [runs["project"], runs["user_name"]] if self.has_own_tree else super().payers(runs)

    def charges(self, runs: pa.Table) -> list[np.ndarray]:
        held = core_seconds(runs)
        cpu, mem = first_known(floats(runs["cpu_seconds"]), held), floats(runs["mem_gb_seconds"])
        in_tree, in_log = (self.settings.get(f"{p}_reserved_usage") == "true" for p in ("sharetree", "acct"))
        if in_tree and not in_log:
            cpu, mem = held, first_known(floats(runs["max_mem_gb"]) * floats(runs["run_seconds"]), mem)
        elif in_log and not in_tree:
            cpu = first_known(floats(runs["ru_utime"]) + floats(runs["ru_stime"]), cpu)
        used = zip(_RESOURCES, (cpu, mem, floats(runs["io_gb"]), held), strict=True)
        return [amounts * self._scaling(runs, name) for name, amounts in used] * 2

    def _scaling(self, runs: pa.Table, resource: str) -> np.ndarray | float:
        """That of a job's first host."""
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
        # The scheduler takes a minute's decay as linear, so usage halves a little sooner than it is told to.
        return Smooth(-math.log1p(-min(60 * math.log(2) / life, 1 - 1e-9)) / 60 if life else 0)

    def _weighted(self, balances: np.ndarray) -> np.ndarray:
        weights = np.array([self.number(f"usage_weight.{name}") for name in _RESOURCES])
        return (fraction(weights, weights.sum())[:, None] * balances).sum(axis=0)

    def usage(self, balances: np.ndarray) -> np.ndarray:
        return self._weighted(balances[len(_RESOURCES) :])

    def opening(self, report: Report) -> dict[Payer, list[float]]:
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
        self,
        nodes: Sequence[Node],
        payers: Sequence[Payer],
        users: Sequence[str],
        shares: Mapping[str, float],
    ) -> TreeLayout:
        if not self.has_own_tree:
            return super().layout(nodes, payers, users, shares)
        # The scheduler goes by the name, whatever the node's type.
        projects = {payer.group for payer in payers} | set(self.named("project"))
        nodes = [
            node._replace(kind="project")
            if node.name in projects and node.kind in ("group", "user")
            else node
            for node in nodes
        ]
        return ProjectLayout(Draft(nodes), payers, users, shares)

    def standing(self, layout: TreeLayout, moment: UsageSnapshot) -> Standing:
        if not isinstance(layout, ProjectLayout):
            return super().standing(layout, moment)
        own = appreciable(self.usage(moment.balances))
        erased = appreciable(self._weighted(moment.balances[: len(_RESOURCES)]) - own) * layout.has_keeper
        usage = layout.roll_up(
            layout.add_at(layout.node_of_payer, own) + layout.add_at(layout.keeper_of_payer, erased)
        )
        is_present, shares = ~layout.is_virtual | (usage > 0), layout.shares.copy()
        is_present[layout.listed_nodes] |= moment.user_exists[layout.listed_users]
        if len(folded := layout.folded_nodes):
            shown = layout.add_at(layout.parent, is_present)[layout.parent[folded]]
            named = np.array([moment.user_exists[users].sum() for users in layout.named_users])
            idle = np.maximum(moment.user_exists.sum() - named - shown, 0)
            is_present[folded] = idle > 0
            shares[folded] *= idle
        standing = Standing(layout, usage, is_present, shares)
        standing.figures = self.figures(standing, moment)
        return standing

    def figures(self, standing: Standing, moment: UsageSnapshot) -> dict[str, np.ndarray]:
        figures = {"factor": halving_factor(standing.actual_share, standing.entitled_share)}
        if isinstance(layout := standing.layout, ProjectLayout):
            running = layout.node_of_payer[moment.payers_with_running_jobs]
            figures |= targets(layout, standing.usage, running, self.number("compensation_factor"))
        return figures


def targets(
    layout: ProjectLayout, usage: np.ndarray, running: np.ndarray, compensation: float
) -> dict[str, np.ndarray]:
    """Among nodes with jobs. Here each user under a default node is its sibling, with its full shares."""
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
