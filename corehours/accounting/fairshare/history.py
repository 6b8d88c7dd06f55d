"""Rebuilds a cluster's fair share at any instant from the published tables, also under other settings."""

import difflib
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.fairshare.ledger import UsageLedger
from corehours.accounting.fairshare.period import Period, Setting, Sources
from corehours.accounting.organisation.pseudonyms import share_pseudonyms
from corehours.core.errors import ConfigError, CorehoursError
from corehours.core.months import add_months, local_time, month_of, months_between
from corehours.core.notations.share_paths import ROOT
from corehours.core.site import Site
from corehours.store.archive import archive_folder
from corehours.store.erasures import load_erasures
from corehours.store.parquet import read_parts
from corehours.store.views import require_published

# Past this many half-lives, less than a billionth of any usage is left.
_MEMORY_HALF_LIVES = 30
_EARLIEST = 0


class ShareHistory:
    def __init__(self, site: Site, cluster: str | None) -> None:
        catalogue, self.cluster = require_published(site), site.one_cluster(cluster)
        self.configured = site.cluster(self.cluster).fairshare
        self.zone: str = catalogue.notes["zone"]
        parts = [part for part in catalogue.parts() if part.cluster == self.cluster]
        self._erasures = load_erasures(site)
        pseudonyms = share_pseudonyms(site.settings, self._erasures, catalogue)
        self.sources = Sources(parts, self.zone, site.cluster(self.cluster).timezone, pseudonyms)
        has_pseudonyms = bool(site.settings.retention.names_after_months)
        self._lacks_pseudonyms = has_pseudonyms and not os.access(archive_folder(site), os.R_OK)
        now = catalogue.notes["clusters"].get(self.cluster, {}).get("now")
        if now is None:
            raise CorehoursError(
                f"cluster {self.cluster} has no jobs yet; `corehours status` shows what was read"
            )
        self.now: float = now

    def local(self, time: float) -> datetime:
        return local_time(time, self.zone)

    def covered(self, time: float, warn: Callable[[str], None]) -> float:
        """Limits a time to the period that the inputs cover, and warns if it is outside."""
        if time > self.now:
            warn(
                f"The files of {self.cluster} say nothing of that time yet, so their latest moment is shown."
            )
        elif time < (self.sources.first_start or math.inf):
            warn(f"No job of {self.cluster} is known from before that time.")
        return min(max(time, _EARLIEST), self.now)

    def at(self, time: float, shares: Mapping[str, float] | None = None) -> UsageLedger:
        """Returns the ledger at `time`, starting from the closing balances of the month before."""
        month = month_of(time, self.zone)
        before = [p for p in self.sources.parts("fairshare_balances") if p.month == add_months(month, -1)]
        ledger = UsageLedger(self.sources.period(month, before), shares=shares)
        ledger.advance(time)
        return ledger

    def replayed(
        self, time: float, memory_seconds: float, start: Callable[[Period, pa.Table], UsageLedger]
    ) -> UsageLedger:
        """Recalculates the ledger month by month. `start` makes a month's ledger from the balances so far."""
        last = month_of(time, self.zone)
        first = min(last, month_of(max(time - memory_seconds, self.sources.first_start or time), self.zone))
        carried = read_parts("fairshare_balances", [])
        for month in months_between(first, last)[:-1]:
            if carried.num_rows or month in self.sources.runs_by_month:
                carried = start(self.sources.period(month, []), carried).closing_balances()
        ledger = start(self.sources.period(last, []), carried)
        ledger.advance(time)
        return ledger

    def what_if(self, time: float, shares: Mapping[str, float], half_life: float | None) -> UsageLedger:
        """Returns the ledger under other shares or another half-life. A half-life of 0 means no decay."""
        if half_life is None:
            return self.at(time, shares)

        def start(period: Period, carried: pa.Table) -> UsageLedger:
            settings = [row for row in period.settings if not row.name.startswith("half_life_seconds")]
            settings.append(Setting("half_life_seconds", str(half_life), -math.inf, math.inf))
            return UsageLedger(replace(period, settings=settings), carried=carried, shares=shares)

        return self.replayed(time, _MEMORY_HALF_LIVES * (half_life or math.inf), start)

    def caveats(self, ledger: UsageLedger) -> list[str]:
        """Lists what had to be assumed because the scheduler's files do not say it."""
        notes, layout = [], ledger.share_state().layout
        rows = self.sources.settings.to_pylist()
        assumed = {row["name"]: row["value"] for row in rows if row["source"] == "assumed"}
        section = f"[clusters.{self.cluster}.fairshare]"
        if assumed.get("tree"):
            notes.append(
                "No share tree is known, so equal shares by account and user are assumed. "
                f"Add the scheduler's tree to the files, or set shares in {section}."
            )
        if "half_life_seconds" in assumed:
            notes.append(
                f"A half-life of 7 days is assumed. Add the scheduler's settings, or set it in {section}."
            )
        if "usage_formula" in assumed:
            notes.append("sched_config gives no fairshare_usage_res, so usage is taken to be cput.")
        if "decay_time" in assumed:
            notes.append(
                "The times at which PBS decays usage are not known, so they are assumed. Add pbsfs "
                f"reports, or set decay_times in {section}."
            )
        if not ledger.share_state().usage.any() and (last := self._last_use(ledger.time)):
            when = self.local(last).isoformat(timespec="seconds")
            notes.append(f"No usage counts at that time. To see it as the last job ended, use --at {when}")
        if self._lacks_pseudonyms:
            notes.append(
                "Usage that is older than names_after_months is stored under pseudonyms, which only the "
                "site's owner can match to users. For earlier times and other half-lives, these figures "
                "may therefore differ from fairshare_daily."
            )
        # An erased user's node has their pseudonym.
        named = (path for path in self.configured.shares if self._erasures.renamed(path) == path)
        if strays := [path for path in named if path not in layout.index]:
            notes.append(
                f"{section} has shares for {', '.join(strays)}, which the scheduler's tree lacks. Check "
                "those paths."
            )
        return notes

    def _last_use(self, time: float) -> float | None:
        """Returns the end of the last job, if that was before `time`."""
        parts = [part for parts in self.sources.runs_by_month.values() for part in parts]
        last = max((part.bounds["counted_until"][1] for part in parts), default=math.inf)
        return last if last < time else None


def shares_by_path(given: Mapping[str, float], paths: list[str]) -> dict[str, float]:
    """Replaces each name with its node's full path. A name may be the end of a path if only one matches."""
    found = {}
    for name, count in given.items():
        wanted = "/" + name.strip("/")
        matches = [wanted] if wanted in paths else [path for path in paths if path.endswith(wanted)]
        if len(matches) > 1:
            raise ConfigError(f"--shares: {name!r} could be {' or '.join(matches[:5])}; give the whole path")
        if not matches or wanted == ROOT:
            close = difflib.get_close_matches(wanted, paths[1:5000], 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise ConfigError(f"--shares: the tree has no node {name!r} at that time{hint}")
        found[matches[0]] = count
    return found


def in_tree_order(rows: pa.Table) -> pa.Table:
    """Sorts the nodes depth first, with the unmapped ones last."""
    keys = {
        "unmapped": pc.equal(rows["kind"], "unmapped"),
        "path": pc.replace_substring(rows["path"], "/", "\0"),
    }
    return rows.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))


def side_by_side(real: pa.Table, other: pa.Table) -> pa.Table:
    """Adds the figures of `other` as what_if_* columns. A virtual node may be in only one of the tables."""
    figures = ("shares", "entitled_share", "usage", "actual_share", "factor")
    names = {name: f"what_if_{name}" for name in figures}
    shared = ["path", "kind", "is_virtual", "is_assumed"]
    return real.join(other.select([*shared, *figures]).rename_columns(names), shared, join_type="full outer")
