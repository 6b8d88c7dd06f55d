"""Works out what Slurm has counted against each account's GrpTRESMins."""

import math
import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corehours.accounting.billing.tres import TRES_COLUMNS, TresAmounts, billing_inputs, billing_rows
from corehours.accounting.fairshare.decay import Smooth
from corehours.accounting.fairshare.period import Sources, settings_of
from corehours.accounting.fairshare.rules.slurm import SlurmRules
from corehours.core.columns import epochs, floats
from corehours.core.months import local_time
from corehours.engine.state import State
from corehours.store.parquet import read_parts


class LimitCounters:
    """It starts from sshare's latest GrpTRESRaw, or else from nothing, and adds the runs since."""

    def __init__(self, state: State, cluster: str, now: float) -> None:
        self._state, self._cluster, self._now = state, cluster, now
        own = state.settings.clusters[cluster]
        self._zone = own.timezone or state.zone
        table = Sources(state.parts("share_settings", cluster)).settings
        settings = [row for row in settings_of(table) if row.since <= now < row.until]
        self.rules = SlurmRules({row.name: row.value for row in settings})
        stated = table.filter(pc.not_equal(table["source"], "assumed"))["name"].to_pylist()
        self.knows_settings = "usage_reset_period" in stated
        self.has_factors = any(float(factor) != 1 for factor in self.rules.named("usage_factor").values())
        names = read_parts("scheduler_clusters", state.parts("scheduler_clusters", cluster))[
            "scheduler_cluster"
        ]
        self.slurm_name = own.slurm_cluster or (names[0].as_py() if len(names) == 1 else None) or cluster
        self._decay = Smooth.halving_in(self.rules.number("half_life_seconds"))
        self._since = self.rules.last_reset(now, self._zone, default=-math.inf)
        self._reported = self._latest_report()
        self._used: dict[str, dict[str | None, float]] = {}

    def resets(self, start: float, end: float) -> list[float]:
        return self.rules.resets(start, end, self._zone)

    def _latest_report(self) -> dict[str, str]:
        parts = self._state.records("limit_counter_records", self._cluster)
        records = read_parts("limit_counter_records", parts)
        records = records.filter(pc.invert(records["time_is_estimate"]))
        times = epochs(records["time"])
        if not len(usable := times[(times >= self._since) & (times <= self._now)]):
            return {}
        self._since = usable.max()
        latest = records.filter(times == self._since)
        return dict(zip(latest["account"].to_pylist(), latest["minutes"].to_pylist(), strict=True))

    def minutes(self, account: str, tres: str, members: Collection[str]) -> tuple[float, str]:
        """Returns the counter of an account with these accounts below it, and says how it was found."""
        if tres not in self._used:
            self._used[tres] = self._used_since(tres)
        used = sum(self._used[tres].get(name, 0) for name in members) / 60
        if not self._reported:
            return used, "as worked out from the runs"
        match = re.search(rf"(?:^|,){re.escape(tres)}=(\d+)", self._reported.get(account, ""))
        reported = int(match[1]) * math.exp(-self._decay.rate * (self._now - self._since)) if match else 0
        return reported + used, f"by sshare at {local_time(self._since, self._state.zone):%Y-%m-%d %H:%M}"

    def _used_since(self, tres: str) -> dict[str | None, float]:
        """Decayed TRES-seconds by account. The usage factor scales every TRES."""
        sums: dict[str | None, float] = defaultdict(float)
        for inputs in billing_inputs(self._state, self._cluster):
            if inputs.runs.bounds["counted_until"][1] <= self._since:
                continue
            if not (pieces := list(billing_rows(replace(inputs, applies_factor=True)))):
                continue
            rows = pa.concat_tables(pieces)
            amounts = floats(rows["billing"])
            if tres != "billing":
                runs = read_parts("job_runs", [inputs.runs], ("run_id", *TRES_COLUMNS))
                amounts = TresAmounts(runs.take(pc.index_in(rows["run_id"], runs["run_id"]))).of(tres)
            seconds = np.nan_to_num(amounts * floats(rows["usage_factor"]) * self._counted_seconds(rows))
            totals = pa.table({"account": rows["account"], "used": seconds}).group_by("account")
            for row in totals.aggregate([("used", "sum")]).to_pylist():
                sums[row["account"]] += row["used_sum"]
        return sums

    def _counted_seconds(self, rows: pa.Table) -> np.ndarray:
        start, end = epochs(rows["start_time"]), epochs(rows["end_time"])
        low, high = (np.clip(times, self._since, self._now) for times in (start, end))
        _, seconds = self._decay.over(self._since, self._now, low, high)
        running = np.divide(
            floats(rows["run_seconds"]), end - start, out=np.zeros(len(rows)), where=end > start
        )
        return np.asarray(seconds * running)
