"""Explains in plain words whether a user is over or under their share, and why."""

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
from corehours.accounting.fairshare.share_state import ShareState
from corehours.accounting.jobs.scheduler_names import under_scheduler_names, with_scheduler_columns
from corehours.core.columns import epochs
from corehours.core.errors import ConfigError
from corehours.store.catalogue import Part
from corehours.store.encoding import as_contracted
from corehours.store.parquet import read_parts

_JOBS_SHOWN = 5
# A job older than this many half-lives has decayed too far to be among the heaviest.
_MEMORY_HALF_LIVES = 15
_YEAR = 366 * 86400
_ROUNDING = 1e-9


@dataclass(frozen=True)
class HeavyJob:
    job_id: str
    start_time: datetime
    usage: float


@dataclass(frozen=True)
class Explanation:
    """Explains one of a user's nodes. A user can have several."""

    path: str
    entitled_share: float
    actual_share: float
    usage: float
    factor: float | None
    # The user's node or the ancestor that lowers the user's priority most, if any is over its share.
    held_back_by: str | None
    back_to_share_time: datetime | None
    heaviest_jobs: list[HeavyJob]
    explanation: str


def explain(history: ShareHistory, ledger: UsageLedger, user: str) -> list[Explanation]:
    state = ledger.share_state()
    layout = state.layout
    usage = ledger.rules.usage(ledger.balances)
    own = [n for n, payer in enumerate(ledger.payers) if payer.user == user and usage[n] >= NEGLIGIBLE]
    nodes = set(layout.node_of_payer[own].tolist())
    named = [
        n for n, node in enumerate(layout.nodes) if node.name == user and node.kind in ("user", "entity")
    ]
    nodes |= {n for n in named if state.is_present[n] and not (nodes and layout.is_virtual[n])}
    groups = [
        n
        for n, node in enumerate(layout.nodes)
        if n and user in (node.name, node.path) and state.is_present[n]
    ]
    if not nodes and groups:
        return [_Explainer(history, ledger, state, layout.nodes[n].name, n).explained({}) for n in groups]
    if not nodes:
        known = {payer.user for payer in ledger.payers} | {n.name for n in layout.nodes if n.kind == "user"}
        close = difflib.get_close_matches(user, known - {user}, 1)
        hint = f"; did you mean {close[0]!r}?" if close and user not in known else ""
        if any(len(_runs_of(user, part, ["user_name"])) for part in history.sources.parts("job_runs")):
            hint = "; the user has jobs, so try a time when one of them ran"
        hint = _deletion(history, user, ledger.time) or hint
        raise ConfigError(f"{user!r} has no usage and no node in {history.cluster}'s tree at that time{hint}")
    jobs = _jobs_by_path(history, ledger, user)
    heaviest_first = sorted(nodes, key=lambda node: (-state.usage[node], node))
    return [_Explainer(history, ledger, state, user, node).explained(jobs) for node in heaviest_first]


def _deletion(history: ShareHistory, user: str, time: float) -> str:
    lifetimes = history.sources.lifetimes.to_pylist()
    ends = [row["until"] for row in lifetimes if row["user_name"] == user and row["until"] <= time]
    if not ends:
        return ""
    return f"; the user was deleted at {history.local(max(ends)):%Y-%m-%d %H:%M}, which erased the usage"


def _runs_of(user: str, part: Part, columns: list[str]) -> pa.Table:
    columns = with_scheduler_columns(part, columns)
    either = [[(name, "=", user)] for name in ("user_name", "scheduler_user") if name in columns]
    runs = under_scheduler_names(as_contracted(pq.read_table(part.path, columns=columns, filters=either)))
    return runs.filter(pc.equal(runs["user_name"], user))


def _jobs_by_path(history: ShareHistory, ledger: UsageLedger, user: str) -> dict[str, list[HeavyJob]]:
    """Finds the user's heaviest jobs at each node, by replaying their runs with one balance for each run."""

    def start(period: Period, carried: pa.Table) -> UsageLedger:
        columns = [*run_columns(period), "job_id", "task_id"]
        own = [_runs_of(user, part, columns) for part in period.runs]
        runs = pa.concat_tables(own) if own else read_parts("job_runs", [], columns)
        task = pc.binary_join_element_wise("[", runs["task_id"].cast(pa.string()), "]", "").fill_null("")
        started = pa.array(epochs(runs["start_time"]), from_pandas=True).cast(pa.string())
        labels = pc.binary_join_element_wise(started, " ", runs["job_id"], task, "")
        return UsageLedger(
            replace(period, opening_balances=[]), carried=carried, runs=runs.append_column("label", labels)
        )

    by_run = history.replayed(ledger.time, _MEMORY_HALF_LIVES * ledger.rules.decay().half_life, start)
    layout, usage = by_run.share_state().layout, by_run.rules.usage(by_run.balances)
    jobs: dict[str, list[HeavyJob]] = {}
    for number in np.argsort(-usage, kind="stable")[: np.count_nonzero(usage >= NEGLIGIBLE)]:
        shown = jobs.setdefault(layout.nodes[layout.node_of_payer[number]].path, [])
        if len(shown) < _JOBS_SHOWN:
            started, _, job_id = by_run.payers[number].label.partition(" ")
            shown.append(HeavyJob(job_id, history.local(float(started)), float(usage[number])))
    return jobs


@dataclass
class _Explainer:
    history: ShareHistory
    ledger: UsageLedger
    state: ShareState
    user: str
    node: int

    def explained(self, jobs: dict[str, list[HeavyJob]]) -> Explanation:
        state, node = self.state, self.node
        path = self._path(node)
        factor = None if np.isnan(value := state.figures["factor"][node]) else float(value)
        holder = back = None
        if state.layout.is_unmapped[node]:
            factor = None
            lines = [f"{self.user} has usage at {path}. It maps to no node, so it counts for nothing."]
        else:
            holder, (back, outlook) = self._holder(), self._outlook()
            lines = [self._summary(factor), self._level(holder), outlook]
            if holder not in (None, self._judged) and factor is not None and round(factor, 3) == 1:
                lines.insert(1, "That factor is for this node alone, and the groups above it count too.")
        if heaviest := jobs.get(path, []):
            lines.append(f"The jobs that weigh most, in decayed {self.ledger.rules.unit}:")
            lines += [
                f"  job {job.job_id}, started {job.start_time:%Y-%m-%d %H:%M}: {_amount(job.usage)} "
                f"({_percent(min(job.usage / max(state.usage[node], NEGLIGIBLE), 1))} of the node's usage)"
                for job in heaviest
            ]
        return Explanation(
            path,
            float(state.entitled_share[node]),
            float(state.actual_share[node]),
            float(state.usage[node]),
            factor,
            None if holder is None else self._path(holder),
            None if back is None else self.history.local(round(back)),
            heaviest,
            "\n".join(line for line in lines if line),
        )

    def _path(self, node: int) -> str:
        return self.state.layout.nodes[node].path

    @property
    def _judged(self) -> int:
        """The node whose figures count. For a Slurm user with the share `parent`, that is the account."""
        layout = self.state.layout
        return int(layout.share_parent[self.node]) if layout.borrows[self.node] else self.node

    def _summary(self, factor: float | None) -> str:
        entitled, actual = self.state.entitled_share[self._judged], self.state.actual_share[self._judged]
        who = f"{self.user} at {self._path(self.node)}"
        if self._judged != self.node:
            who += f" takes the standing of {self._path(self._judged)}, which"
        elif self.state.layout.nodes[self.node].name != self.user:
            who = f"{self.user}'s jobs are charged to {self._path(self.node)}, which"
        verdict = "over" if actual > entitled else "under"
        if abs(actual - entitled) <= _ROUNDING:
            verdict = "on"
        text = (
            f"{who} is {verdict} its share: entitled to {_percent(entitled)} of the cluster, "
            f"with {_percent(actual)} of its recent usage."
        )
        if factor is None:
            return text
        return f"{text}\nThe fair-share factor is {factor:.3f}, where 1 is served first."

    def _used_among_siblings(self, node: int) -> float:
        whole = self.state.usage[self.state.layout.share_parent[node]]
        return float(self.state.usage[node] / whole) if whole else 0

    def _holder(self) -> int | None:
        """Finds the level that holds the user back: the highest over its share, or the furthest over it."""
        over, node = [], self._judged
        while node:
            used, share = self._used_among_siblings(node), self.state.level_share[node]
            if used > share + _ROUNDING:
                over.append((used / share if share else math.inf, node))
            node = int(self.state.layout.share_parent[node])
        if not over:
            return None
        return over[-1][1] if self.ledger.rules.highest_level_decides else max(over)[1]

    def _level(self, holder: int | None) -> str:
        if holder is None:
            return f"No level of the tree holds {self.user} back: none has used more than its share."
        parent = int(self.state.layout.share_parent[holder])
        among = f"within {self._path(parent)}" if parent else "at the top level"
        return (
            f"The level that holds {self.user} back is {self._path(holder)}: {among} it has "
            f"{_percent(self.state.level_share[holder])} of the shares but "
            f"{_percent(self._used_among_siblings(holder))} of the usage."
        )

    def _outlook(self) -> tuple[float | None, str]:
        """Predicts when an idle user is back to their share, if the others keep total usage constant."""
        entitled, actual = self.state.entitled_share[self._judged], self.state.actual_share[self._judged]
        if actual <= entitled + _ROUNDING:
            return None, ""
        rules, now = self.ledger.rules, self.ledger.time
        is_own_node = self.state.layout.nodes[self._judged].name == self.user
        who = self.user if is_own_node else self._path(self._judged)
        faded = rules.decay().faded_at(now, entitled / actual) if entitled else math.inf
        resets = [time for time in rules.resets(now, now + _YEAR, self.ledger.period.zone) if time > now]
        back = min([faded, *resets[:1]])
        if back > now + 100 * _YEAR:
            why = "usage does not decay here, so only others' usage can"
            if not entitled:
                why = "with no shares, nothing can"
            return None, f"Staying idle does not help by itself: {why} bring {who} back to its share."
        how = "if the others keep the cluster as busy as it has been"
        if back != faded:
            how = "when usage is reset"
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
