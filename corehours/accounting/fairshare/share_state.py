"""The usage, shares and fair-share factor of every node at one moment."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corehours.accounting.fairshare.layout import TreeLayout, fraction

_SCHEDULERS_FIGURES = ("factor", "level_factor", "long_target_share", "short_target_share")


@dataclass
class ShareState:
    """Each array is indexed by the layout's node numbers."""

    layout: TreeLayout
    usage: np.ndarray
    # A virtual node is present only while it has usage, or while its Grid Engine user object exists.
    is_present: np.ndarray
    shares: np.ndarray

    def __post_init__(self) -> None:
        self.level_share, self.entitled_share = self.layout.entitlements(self.shares * self.is_present)
        self.actual_share = self.of_cluster(self.usage)
        self.figures: dict[str, np.ndarray] = {}

    def of_cluster(self, usage: np.ndarray) -> np.ndarray:
        return np.minimum(fraction(usage * ~self.layout.is_unmapped, usage[0]), 1)

    def table(self, is_assumed: bool) -> pa.Table:
        """Returns the columns of fairshare_daily from `path` onwards."""
        layout, rows = self.layout, np.flatnonzero(self.is_present)

        def nullable(values: np.ndarray | None, is_null: np.ndarray | bool = False) -> pa.Array:
            if values is None:
                return pa.nulls(len(rows), pa.float64())
            return pa.array(values[rows], mask=(~np.isfinite(values) | is_null)[rows])

        return pa.table(
            {
                "path": layout.paths.take(rows),
                "kind": layout.kinds.take(rows),
                "is_virtual": layout.is_virtual[rows],
                "is_assumed": np.full(len(rows), is_assumed),
                "shares": nullable(self.shares),
                "level_share": self.level_share[rows],
                "entitled_share": self.entitled_share[rows],
                "usage": self.usage[rows],
                "actual_share": self.actual_share[rows],
                **{
                    name: nullable(self.figures.get(name), layout.is_unmapped) for name in _SCHEDULERS_FIGURES
                },
            }
        )


def halving_factor(usage: np.ndarray, entitled: np.ndarray) -> np.ndarray:
    """The factor is 1 with no usage, 0.5 when usage equals the share, and 0 with no entitlement."""
    return np.where(entitled > 0, np.exp2(-fraction(usage, entitled)), 0)


def classic_factor(state: ShareState, usage: np.ndarray, dampening: float = 1) -> np.ndarray:
    """The factor of PBS and of Slurm's classic algorithm, where a node bears part of its parent's usage."""
    layout, effective = state.layout, state.of_cluster(usage)
    for level in layout.levels:
        above = layout.share_parent[level]
        part = np.where(layout.borrows[level], 1, state.level_share[level] * (above > 0))
        effective[level] += (effective[above] - effective[level]) * part
    return halving_factor(effective / dampening, state.entitled_share)
