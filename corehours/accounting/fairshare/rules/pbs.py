"""PBS: a formula over resources, booked to one kind of entity and decayed in steps."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.decay import Decay, Steps
from corehours.accounting.fairshare.layout import Payer, TreeBuilder
from corehours.accounting.fairshare.rules.base import Report, Resources, Rules
from corehours.core.columns import Column, first_known, floats
from corehours.core.notations.formula import compute
from corehours.core.notations.share_paths import ROOT, parent_path

_ENTITY_COLUMNS = {
    "euser": "user_name",
    "egroup": "group_name",
    "Account_Name": "account_string",
    "queue": "queue",
}
_TIME_COLUMNS = {"walltime": "run_seconds", "cput": "cpu_seconds"}
_FALLBACK_COLUMNS = {
    "ncpus": ("num_cores", 1),
    "ngpus": ("num_gpus", 1),
    "nodect": ("num_hosts", 1),
    "mem": ("max_mem_gb", 2**20),
}


class PbsRules(Rules):
    defaults = {
        "decay_factor": "0.5",
        "decay_period_seconds": "86400",
        "entity": "euser",
        "unknown_shares": "0",
        "usage_formula": "cput",
    }
    decays_at_unknown_times = True
    run_columns = (
        *("group_name", "account_string", "queue", "resources"),
        *("cpu_seconds", "num_gpus", "num_hosts", "max_mem_gb"),
    )

    def __init__(self, settings: Mapping[str, str], known_ticks: Sequence[float] = ()) -> None:
        super().__init__(settings, known_ticks)
        self.unit = self.settings["usage_formula"]

    def payers(self, runs: pa.Table) -> list[Column]:
        if not self.has_own_tree:
            return super().payers(runs)
        if (entity := self.settings["entity"]) == "egroup:euser":
            group_and_user = pc.binary_join_element_wise(runs["group_name"], runs["user_name"], ":")
            return [group_and_user, runs["user_name"]]
        return [runs[_ENTITY_COLUMNS[entity]], runs["user_name"]]

    def charges(self, runs: pa.Table) -> list[np.ndarray]:
        resources = Resources(runs)

        def resource(name: str) -> np.ndarray:
            if name in _TIME_COLUMNS:
                return np.nan_to_num(floats(runs[_TIME_COLUMNS[name]]))
            # The scheduler uses resources_used, whose ncpus does not fall when a job gives nodes back.
            choices = [resources.amount(f"{kind}.{name}") for kind in ("resources_used", "Resource_List")]
            if name in _FALLBACK_COLUMNS:
                column, factor = _FALLBACK_COLUMNS[name]
                choices.append(floats(runs[column]) * factor)
            return np.nan_to_num(first_known(*choices))

        return [np.zeros(runs.num_rows) + compute(self.settings["usage_formula"], resource)]

    def decay(self, stream: int = 0) -> Decay:
        if "half_life_seconds" in self.settings:
            return super().decay()
        period = self.number("decay_period_seconds")
        factor = self.number("decay_factor") if period else 1
        return Steps(factor, max(period, 1) if period else 86400, self.known_ticks or (0,))

    def opening_balances(self, report: Report) -> dict[Payer, list[float]]:
        branches = {parent_path(row["path"]) for row in report} | {ROOT, "/unknown"}
        is_user = self.settings["entity"] == "euser"
        # PBS prints 1 for an entity that has no usage.
        return {
            Payer(row["group"], row["group"] if is_user else ""): [row["usage"] if row["usage"] > 1 else 0]
            for row in report
            if row["path"] not in branches
        }

    def place(self, tree: TreeBuilder, payers: Sequence[Payer]) -> list[str]:
        unknown = tree.virtual(ROOT, "unknown", "default")
        tree.nodes[unknown] = tree.nodes[unknown]._replace(shares=self.number("unknown_shares"))
        paths = {node.name: path for path, node in tree.nodes.items() if path != ROOT}
        return [
            paths.get(payer.group) or tree.virtual(unknown, payer.group, "entity")
            if payer.group
            else tree.unmapped(payer)
            for payer in payers
        ]
