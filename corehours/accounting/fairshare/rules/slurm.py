"""Slurm: billing-seconds, charged at ticks, under Fair Tree or the classic algorithm."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.decay import Decay, Smooth, Ticks
from corehours.accounting.fairshare.layout import Payer, TreeBuilder
from corehours.accounting.fairshare.rules.base import Report, Resources, Rules, UsageSnapshot, elapsed
from corehours.accounting.fairshare.rules.fair_tree import FairTree
from corehours.accounting.fairshare.share_state import ShareState, classic_factor
from corehours.core.columns import Column, by_distinct, first_known, flags, floats
from corehours.core.months import day_start, local_time
from corehours.core.notations.share_paths import ROOT, parent_path

_LONGEST_RESET_PERIOD = 367 * 86400
_RESET_DAYS: dict[str, Callable[[date], bool]] = {
    "daily": lambda day: True,
    "weekly": lambda day: day.isoweekday() == 7,
    "monthly": lambda day: day.day == 1,
    "quarterly": lambda day: day.day == 1 and day.month % 3 == 1,
    "yearly": lambda day: day.day == 1 and day.month == 1,
}
# For records without AllocTRES: the column that stands in for a resource, and its factor.
_COLUMNS = {
    "cpu": ("num_cores", 1),
    "mem": ("max_mem_gb", 1024),
    "node": ("num_hosts", 1),
    "gres/gpu": ("num_gpus", 1),
}


def held_tres(runs: pa.Table) -> Callable[[str], np.ndarray]:
    """Returns a function that gives each run's amount of a TRES in Slurm's unit, or NaN if it names none."""
    resources = Resources(runs)

    @cache
    def held(name: str) -> np.ndarray:
        amount = resources.amount(name, "M" if name == "mem" or name.startswith("bb/") else "")
        if name in _COLUMNS:
            column, factor = _COLUMNS[name]
            amount = first_known(amount, floats(runs[column]) * factor)
        return amount

    return held


class SlurmRules(Rules):
    defaults = {
        "algorithm": "fair_tree",
        "billing": "sum",
        "charges_at_job_end": "true",
        "dampening_factor": "1",
        "decay_period_seconds": "300",
        "half_life_seconds": "604800",
        "usage_reset_period": "none",
    }
    run_columns = ("account_string", "queue", "qos", "resources", "max_mem_gb", "num_hosts", "num_gpus")
    unit = "billing-seconds"

    def __init__(self, settings: Mapping[str, str], known_ticks: Sequence[float] = ()) -> None:
        super().__init__(settings, known_ticks)
        self.highest_level_decides = self.settings["algorithm"] == "fair_tree"

    def payers(self, runs: pa.Table) -> list[Column]:
        if not self.has_own_tree:
            return super().payers(runs)
        return [pc.coalesce(runs["account_string"], runs["account"]), runs["user_name"], runs["queue"]]

    def charges(self, runs: pa.Table) -> list[np.ndarray]:
        held = held_tres(runs)
        # sacct truncates billing to a whole number, so it is used only if the weights are not known.
        billing = first_known(
            self.weighted_billing(runs, lambda name: np.nan_to_num(held(name))),
            first_known(held("billing"), np.nan_to_num(held("cpu"))),
        )
        factors = self.named("usage_factor")
        factor = by_distinct(runs["qos"], lambda qos: float(factors.get(qos, 1)), pa.float64()).fill_null(1)
        return [billing * factor.to_numpy() * elapsed(runs)]

    def weighted_billing(self, runs: pa.Table, held: Callable[[str], np.ndarray]) -> np.ndarray:
        """Each run's billing before it is truncated. It is NaN where the weights are not known."""
        billing = np.full(len(runs), np.nan)
        for partition, weights in self.named("billing_weights").items():
            if len(rows := np.flatnonzero(flags(pc.equal(runs["queue"], partition)))):
                listed = (item.rpartition("=") for item in weights.split(","))
                terms = {name: float(w) * held(name)[rows] for name, _, w in listed if float(w)}
                billing[rows] = self._billing(terms)
        return billing

    def competes(self, tres: str) -> bool:
        """Whether it is among the TRES of which only the largest weighted amount is billed."""
        on_nodes = {"max_tres": ("cpu", "mem", "node", "gres"), "max_tres_gres": ("cpu", "mem", "node")}
        return tres.split("/")[0] in on_nodes.get(self.settings["billing"], ())

    def _billing(self, terms: dict[str, np.ndarray]) -> np.ndarray:
        competing = list(filter(self.competes, terms))
        added = [term for name, term in terms.items() if name not in competing]
        if competing:
            added.append(np.max([terms[name] for name in competing], axis=0))
        return np.sum(added, axis=0)

    def decay(self, stream: int = 0) -> Decay:
        life = self.number("half_life_seconds")
        if not self.known_ticks:
            return super().decay()
        smooth = Smooth(-math.log1p(-0.693 / max(life, 1)) if life else 0)
        period = max(self.number("decay_period_seconds"), 60)
        return Ticks(smooth, period, self.known_ticks, self.settings["charges_at_job_end"] == "true")

    def resets(self, start: float, end: float, zone: str) -> list[float]:
        period = self.settings["usage_reset_period"]
        times = list(self.known_ticks) if period == "now" else []
        if period in _RESET_DAYS:
            first = local_time(start, zone).date()
            days = (first + timedelta(count) for count in range(int((end - start) // 86400) + 2))
            times = [day_start(day, zone) for day in days if _RESET_DAYS[period](day)]
        return [time for time in times if start <= time <= end]

    def last_reset(self, time: float, zone: str, default: float) -> float:
        return max(self.resets(time - _LONGEST_RESET_PERIOD, time, zone), default=default)

    def opening_balances(self, report: Report) -> dict[Payer, list[float]]:
        below: dict[str, float] = defaultdict(float)
        for row in report:
            if row["path"] != ROOT:
                below[parent_path(row["path"])] += row["usage"]
        balances = {}
        for row in report:
            user = row["user_name"] or ""
            partition = row["path"].partition(f"/{user}@")[2] if user else ""
            # An account keeps the usage of users who have left it.
            balances[Payer(row["group"] or "", user, partition)] = [max(row["usage"] - below[row["path"]], 0)]
        return balances

    def place(self, tree: TreeBuilder, payers: Sequence[Payer]) -> list[str]:
        accounts = {node.name: path for path, node in tree.nodes.items() if node.kind != "user"}
        names = {path: name for name, path in accounts.items()}
        by_partition: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for path, node in tree.nodes.items():
            if node.kind == "user":
                by_partition[names[parent_path(path)], node.name][node.partition or ""] = path

        def path_of(payer: Payer) -> str | None:
            if not (paths := by_partition.get(payer[:2])):
                # Only the opening balance that an account keeps from former users has no user or partition.
                return None if payer.user or payer.partition else accounts.get(payer.group)
            # sshare does not say which of a user's partitions a row is for.
            fallback = None if payer.partition else min(paths.values())
            return paths.get(payer.partition) or paths.get("") or fallback

        return [path_of(payer) or tree.unmapped(payer) for payer in payers]

    def figures(self, state: ShareState, snapshot: UsageSnapshot) -> dict[str, np.ndarray]:
        return self.figures_from_usage(state)(self.node_usage(state.layout, snapshot.at_last_recalculation))

    def figures_from_usage(self, state: ShareState) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        """The function takes each node's usage, with that of its descendants."""
        if self.highest_level_decides:
            return FairTree(state).figures
        return lambda usage: {"factor": classic_factor(state, usage, self.number("dampening_factor") or 1)}
