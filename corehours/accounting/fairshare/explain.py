"""Where a user stands in the share tree, and why, in plain words."""

import difflib
import math
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corehours.accounting.fairshare.history import ShareHistory
from corehours.accounting.fairshare.ledger import UsageLedger, run_columns
from corehours.accounting.fairshare.period import Period
from corehours.accounting.fairshare.rules.base import NEGLIGIBLE
from corehours.accounting.fairshare.standing import Standing
from corehours.core.columns import epochs
from corehours.core.errors import ConfigError
from corehours.store.encoding import as_contracted
from corehours.store.parquet import read_parts

_JOBS_SHOWN = 5
# Jobs from longer ago than this many half-lives have too little left to be among the heaviest.
_MEMORY_HALF_LIVES = 15
_YEAR = 366 * 86400
_ROUNDING = 1e-9


@dataclass(frozen=True)
class WeightyJob:
    job_id: str
    start_time: datetime
    usage: float


@dataclass(frozen=True)
class Explanation:
    """Of one of the user's places in the tree."""

    path: str
    entitled_share: float
    actual_share: float
    usage: float
    factor: float | None
    # The node on the way to the user that has most outrun its share among its siblings, if any has.
    held_back_by: str | None
    back_to_share_time: datetime | None
    heaviest_jobs: list[WeightyJob]
    explanation: str


def explain(history: ShareHistory, ledger: UsageLedger, user: str) -> list[Explanation]:
    standing = ledger.standing()
    layout = standing.layout
    usage = ledger.rules.usage(ledger.balances)
    own = [n for n, payer in enumerate(ledger.payers) if payer.user == user and usage[n] >= NEGLIGIBLE]
    nodes = set(layout.node_of_payer[own].tolist())
    named = [
        n for n, node in enumerate(layout.nodes) if node.name == user and node.kind in ("user", "entity")
    ]
    nodes |= {n for n in named if standing.is_present[n] and not (nodes and layout.is_virtual[n])}
    groups = [
        n
        for n, node in enumerate(layout.nodes)
        if n and user in (node.name, node.path) and standing.is_present[n]
    ]
    if not nodes and groups:
        return [_Place(history, ledger, standing, layout.nodes[n].name, n).explained({}) for n in groups]
    if not nodes:
        known = {payer.user for payer in ledger.payers} | {n.name for n in layout.nodes if n.kind == "user"}
        close = difflib.get_close_matches(user, known - {user}, 1)
        hint = f"; did you mean {close[0]!r}?" if close and user not in known else ""
        hint = hint or _deletion(history, user, ledger.time)
        raise ConfigError(f"{user!r} has no usage and no node in {history.cluster}'s tree at that time{hint}")
    jobs = _jobs_by_path(history, ledger, user)
    heaviest_first = sorted(nodes, key=lambda node: (-standing.usage[node], node))
    return [_Place(history, ledger, standing, user, node).explained(jobs) for node in heaviest_first]


def _deletion(history: ShareHistory, user: str, time: float) -> str:
    lives = history.sources.lives.to_pylist()
    ends = [life["until"] for life in lives if life["user_name"] == user and life["until"] <= time]
    if not ends:
        return ""
    return f"; the user was deleted at {history.local(max(ends)):%Y-%m-%d %H:%M}, which erased the usage"


def _jobs_by_path(history: ShareHistory, ledger: UsageLedger, user: str) -> dict[str, list[WeightyJob]]:
    """Goes through the user's runs again, with a balance for each."""

    def start(period: Period, carried: pa.Table) -> UsageLedger:
        columns = [*run_columns(period), "job_id", "task_id"]
        own = [
            as_contracted(pq.read_table(part.path, columns=columns, filters=[("user_name", "=", user)]))
            for part in period.runs
        ]
        runs = pa.concat_tables(own) if own else read_parts("job_runs", [], columns)
        task = pc.binary_join_element_wise("[", runs["task_id"].cast(pa.string()), "]", "").fill_null("")
        started = pa.array(epochs(runs["start_time"]), from_pandas=True).cast(pa.string())
        labels = pc.binary_join_element_wise(started, " ", runs["job_id"], task, "")
        return UsageLedger(
            replace(period, openings=[]), carried=carried, runs=runs.append_column("label", labels)
        )

    by_run = history.replayed(ledger.time, _MEMORY_HALF_LIVES * ledger.rules.decay().half_life, start)
    layout, usage = by_run.standing().layout, by_run.rules.usage(by_run.balances)
    jobs: dict[str, list[WeightyJob]] = {}
    for number in np.argsort(-usage, kind="stable")[: np.count_nonzero(usage >= NEGLIGIBLE)]:
        shown = jobs.setdefault(layout.nodes[layout.node_of_payer[number]].path, [])
        if len(shown) < _JOBS_SHOWN:
            started, _, job_id = by_run.payers[number].label.partition(" ")
            shown.append(WeightyJob(job_id, history.local(float(started)), float(usage[number])))
    return jobs


@dataclass
class _Place:
    history: ShareHistory
    ledger: UsageLedger
    standing: Standing
    user: str
    node: int

    def explained(self, jobs: dict[str, list[WeightyJob]]) -> Explanation:
        standing, node = self.standing, self.node
        path = self._path(node)
        factor = (
            None if np.isnan(standing.figures["factor"][node]) else float(standing.figures["factor"][node])
        )
        holder = back = None
        if standing.layout.is_unmapped[node]:
            factor = None
            lines = [f"{self.user} has usage at {path}. It maps to no node, so it counts for nothing."]
        else:
            holder, (back, outlook) = self._holder(), self._outlook()
            lines = [self._summary(factor), self._level(holder), outlook]
        if heaviest := jobs.get(path, []):
            lines.append(f"The jobs that weigh most, in decayed {self.ledger.rules.unit}:")
            lines += [
                f"  job {job.job_id}, started {job.start_time:%Y-%m-%d %H:%M}: {_amount(job.usage)} "
                f"({_percent(min(job.usage / max(standing.usage[node], NEGLIGIBLE), 1))} of the node's usage)"
                for job in heaviest
            ]
        return Explanation(
            path,
            float(standing.entitled_share[node]),
            float(standing.actual_share[node]),
            float(standing.usage[node]),
            factor,
            None if holder is None else self._path(holder),
            None if back is None else self.history.local(round(back)),
            heaviest,
            "\n".join(line for line in lines if line),
        )

    def _path(self, node: int) -> str:
        return self.standing.layout.nodes[node].path

    @property
    def _judged(self) -> int:
        """A user whose share is `parent` is judged by the account."""
        layout = self.standing.layout
        return int(layout.share_parent[self.node]) if layout.borrows[self.node] else self.node

    def _summary(self, factor: float | None) -> str:
        entitled, actual = (
            self.standing.entitled_share[self._judged],
            self.standing.actual_share[self._judged],
        )
        who = f"{self.user} at {self._path(self.node)}"
        if self._judged != self.node:
            who += f" takes the standing of {self._path(self._judged)}, which"
        elif self.standing.layout.nodes[self.node].name != self.user:
            who = f"{self.user}'s jobs are charged to {self._path(self.node)}, which"
        verdict = "on" if abs(actual - entitled) <= _ROUNDING else "over" if actual > entitled else "under"
        text = (
            f"{who} is {verdict} its share: entitled to {_percent(entitled)} of the cluster, "
            f"with {_percent(actual)} of its recent usage."
        )
        return (
            text
            if factor is None
            else f"{text}\nThe fair-share factor is {factor:.3f}, where 1 is served first."
        )

    def _used_among_siblings(self, node: int) -> float:
        whole = self.standing.usage[self.standing.layout.share_parent[node]]
        return float(self.standing.usage[node] / whole) if whole else 0

    def _holder(self) -> int | None:
        """Under Fair Tree the highest level that is over its share, and otherwise the one furthest over."""
        over, node = [], self._judged
        while node:
            used, share = self._used_among_siblings(node), self.standing.level_share[node]
            if used > share + _ROUNDING:
                over.append((used / share if share else math.inf, node))
            node = int(self.standing.layout.share_parent[node])
        return None if not over else over[-1][1] if self.ledger.rules.highest_level_decides else max(over)[1]

    def _level(self, holder: int | None) -> str:
        if holder is None:
            return f"No level of the tree holds {self.user} back: none has used more than its share."
        parent = int(self.standing.layout.share_parent[holder])
        among = f"within {self._path(parent)}" if parent else "at the top level"
        return (
            f"The level that holds {self.user} back is {self._path(holder)}: {among} it has "
            f"{_percent(self.standing.level_share[holder])} of the shares but "
            f"{_percent(self._used_among_siblings(holder))} of the usage."
        )

    def _outlook(self) -> tuple[float | None, str]:
        """If everyone stopped, no share would move. So the others are taken to keep the total where it is."""
        entitled, actual = (
            self.standing.entitled_share[self._judged],
            self.standing.actual_share[self._judged],
        )
        if actual <= entitled + _ROUNDING:
            return None, ""
        rules, now = self.ledger.rules, self.ledger.time
        who = (
            self.user
            if self.standing.layout.nodes[self._judged].name == self.user
            else self._path(self._judged)
        )
        faded = rules.decay().faded_at(now, entitled / actual) if entitled else math.inf
        resets = [time for time in rules.resets(now, now + _YEAR, self.ledger.period.zone) if time > now]
        back = min([faded, *resets[:1]])
        if back > now + 100 * _YEAR:
            why = (
                "usage does not decay here, so only others' usage can"
                if entitled
                else "with no shares, nothing can"
            )
            return None, f"Staying idle does not help by itself: {why} bring {who} back to its share."
        how = (
            "when usage is reset"
            if back != faded
            else "if the others keep the cluster as busy as it has been"
        )
        when = f"{self.history.local(back):%Y-%m-%d %H:%M}"
        return back, f"Staying idle, {who} is back to its share in {_duration(back - now)}, at {when}, {how}."


def _percent(part: float) -> str:
    return f"{part:.1%}" if part >= 0.001 or part == 0 else f"{100 * part:.2g}%"


def _amount(usage: float) -> str:
    return f"{usage:,.0f}" if usage >= 100 else f"{usage:.3g}"


def _duration(seconds: float) -> str:
    for name, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {name}"
    return "under 2 minutes"
