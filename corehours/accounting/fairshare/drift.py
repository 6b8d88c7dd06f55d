"""Measures how far our shares are from those in the scheduler's latest report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow.compute as pc

from corehours.core.settings.site import Settings
from corehours.store.catalogue import Catalogue, Part
from corehours.store.parquet import read_parts

_ADVICE = "Check that no job records are missing, and that the share tree and the half-life are up to date"


@dataclass(frozen=True)
class Drift:
    """The node whose actual_share differs most from the scheduler's."""

    time: datetime
    path: str
    reported: float
    rebuilt: float
    is_opening_balance: bool

    @property
    def size(self) -> float:
        return abs(self.rebuilt - self.reported)

    def __str__(self) -> str:
        text = (
            f"at {self.time:%Y-%m-%dT%H:%M:%SZ} the scheduler gave {self.path} "
            f"{self.reported:.1%} of the usage, and the jobs give it {self.rebuilt:.1%}"
        )
        return text + ("; that report became the opening balance" if self.is_opening_balance else "")


def latest_drift(parts: Sequence[Part]) -> Drift | None:
    """Reads one cluster's fairshare_reported files, in order of month. None means nothing to compare."""
    columns = ["time", "path", "reported_usage", "reported_actual_share", "actual_share"]
    for part in reversed(parts):
        rows = read_parts("fairshare_reported", [part], [*columns, "is_opening_balance"])
        # Pass over reports of no usage, which PBS prints as 1 for every node.
        is_root = pc.and_(pc.equal(rows["path"], "/"), pc.greater(rows["reported_usage"], 1))
        if len(times := rows["time"].filter(pc.and_(is_root, rows["actual_share"].is_valid()))):
            report = rows.filter(pc.equal(rows["time"], pc.max(times)))
            # A node that is not in our tree counts as having no usage.
            theirs, ours = (
                report[n].fill_null(0).to_numpy() for n in ("reported_actual_share", "actual_share")
            )
            worst = int(np.abs(ours - theirs).argmax())
            row = report.slice(worst, 1).to_pylist()[0]
            return Drift(row["time"], row["path"], theirs[worst], ours[worst], row["is_opening_balance"])
    return None


def drift_warnings(settings: Settings, tables: Catalogue) -> Iterator[str]:
    for name, cluster in settings.clusters.items():
        trees, reports = (
            [part for part in tables.parts(table) if part.cluster == name]
            for table in ("share_trees", "fairshare_reported")
        )
        # Under assumed shares our paths need not be the scheduler's.
        if trees and (drift := latest_drift(reports)) and drift.size > cluster.fairshare.drift_tolerance:
            advice = "No action is needed" if drift.is_opening_balance else _ADVICE
            yield f"Fair share in {name} has drifted: {drift}. {advice}"
