"""Sets each of a report's totals beside ours, and shares the difference out among its causes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from corehours.accounting.fairshare.accounts import accounts_below
from corehours.accounting.reconciliation.gridengine import qacct_tallies
from corehours.accounting.reconciliation.reports import (
    Group,
    ReportedFigure,
    UsageReport,
    as_printed,
    collected_reports,
)
from corehours.accounting.reconciliation.slurm import IdleReservations, sreport_tallies
from corehours.accounting.reconciliation.tally import Cause, Tally
from corehours.core.months import local_time, month_span
from corehours.core.words import counted
from corehours.engine.state import State

MISSING, EXTRA = "missing from the dumps", "missing from the scheduler's total"
_ROOT: Group = ("root", None)


class KnownDifference(NamedTuple):
    cause: str
    job: str | None
    seconds: float
    # The records give only bounds for it, and this is the amount within them that fits.
    is_estimate: bool = False


@dataclass(frozen=True)
class Reconciliation:
    report: UsageReport
    group: dict[str, str | None]
    resource: str
    theirs: float
    ours: float
    explanations: list[KnownDifference]
    unexplained: float
    # It adds up other rows.
    is_sum: bool

    @property
    def subject(self) -> str:
        named = [f"{name.removesuffix('_name')} {value}" for name, value in self.group.items() if value]
        return ", ".join(named) or (
            "the work with no " + " or ".join(self.group) if self.group else "all jobs"
        )

    def complaint(self) -> str:
        amount = f"{abs(self.unexplained):,.3f}".rstrip("0").rstrip(".")
        cause = MISSING if self.unexplained > 0 else EXTRA
        return f"{self.subject}: {amount} {self.resource}-seconds are unexplained, and may be {cause}"


def compare(state: State, report: UsageReport) -> list[Reconciliation]:
    below = accounts_below(state.parts("share_trees", report.cluster), report.taken)
    is_slurm = report.kind != "qacct"
    idle = IdleReservations(state, report, below) if is_slurm else None
    found = []
    for resource, tally in (sreport_tallies if is_slurm else qacct_tallies)(state, report).items():
        figures = dict(report.figures[resource])
        tally = _as_printed(tally, figures, len(report.columns))
        if report.lists_all:
            for group in sorted({*tally.ours, *tally.causes} - set(figures), key=str):
                # sreport leaves out a row that rounds to nothing.
                figures[group] = ReportedFigure(
                    0, min((figure.margin for figure in figures.values()), default=0)
                )
        for group, members in _members(report, figures, tally, below).items():
            causes = [cause for member in members for cause in tally.causes.get(member, ())]
            causes += idle.causes(resource, members) if idle else ()
            ours = math.fsum(tally.ours.get(member, 0) for member in members)
            theirs, named = figures[group].seconds, dict(zip(report.columns, group, strict=True))
            if theirs or ours or group in report.figures[resource]:
                explanations, rest = _share_out(theirs - ours, figures[group].margin + 1e-9 * ours, causes)
                is_sum = members != [group]
                found.append(
                    Reconciliation(report, named, resource, theirs, ours, explanations, rest, is_sum)
                )
    return found


def _as_printed(tally: Tally, figures: dict[Group, ReportedFigure], width: int) -> Tally:
    printed = [{group[index] for group in figures} for index in range(width)]
    renamed = Tally()
    for group in {*tally.ours, *tally.causes}:
        name = tuple(map(as_printed, group, printed))
        renamed.ours[name] += tally.ours.get(group, 0)
        renamed.causes[name] += tally.causes.get(group, ())
    return renamed


def _members(
    report: UsageReport, figures: dict[Group, ReportedFigure], tally: Tally, below: dict[str, set[str]]
) -> dict[Group, list[Group]]:
    """The groups that each row adds up. In sreport, an account includes the accounts below it."""
    if report.kind != "accounts":
        return {group: [group] for group in figures}
    users = defaultdict(list)
    for group in sorted({*figures, *tally.ours}, key=str):
        if group[1] is not None or group in tally.ours:
            users[group[0]].append(group)
    printed = {group[0] for group in figures}
    tree: dict[str | None, set[str | None]] = defaultdict(set)
    for parent, names in below.items():
        tree[as_printed(parent, printed)] |= {as_printed(name, printed) for name in names}
    members = {}
    for group, figure in figures.items():
        account, user = group
        listed = [figures[own] for own in users.get(account, ()) if own in figures and own[1]]
        if user is not None:
            members[group] = [group]
        elif not report.lists_all or (account or "").endswith("+"):
            continue
        elif group == _ROOT or account in tree:
            accounts = sorted(users if group == _ROOT else tree[account], key=str)
            members[group] = [own for name in accounts for own in users.get(name, ())]
        # Without the tree, an account can be compared only if its own users make up its total.
        elif figure.seconds - figure.margin <= sum(own.seconds + own.margin for own in listed):
            members[group] = users.get(account, [])
    return members


def _share_out(
    difference: float, margin: float, causes: Sequence[Cause]
) -> tuple[list[KnownDifference], float]:
    """Each cause first gets the least that it can be. Returns them, and what is left unexplained."""
    amounts = [min(max(0, cause.low), cause.high) for cause in causes]
    rest = difference - math.fsum(amounts)
    for index, cause in enumerate(causes):
        if abs(rest) > margin + 1e-6:
            change = min(max(amounts[index] + rest, cause.low), cause.high) - amounts[index]
            amounts[index], rest = amounts[index] + change, rest - change
    sums: dict[tuple[str, str | None, bool], float] = defaultdict(float)
    for cause, amount in zip(causes, amounts, strict=True):
        sums[cause.name, cause.job, cause.low != cause.high] += amount
    found = [
        KnownDifference(name, job, total, is_bound) for (name, job, is_bound), total in sums.items() if total
    ]
    if abs(rest) > margin + 1e-6:
        return found, rest
    return [*found, *([KnownDifference("rounding", None, rest)] if abs(rest) >= 0.0005 else [])], 0


def complaints(comparisons: Sequence[Reconciliation]) -> list[str]:
    """A sum is named only if none of the rows in it is."""
    wrong = [one for one in comparisons if one.unexplained]
    return [one.complaint() for one in [one for one in wrong if not one.is_sum] or wrong]


def coverage_note(state: State, report: UsageReport) -> str | None:
    """Says so if the records do not span the report's period, which is the commonest cause of all."""
    parts, now = state.parts("job_runs", report.cluster), state.now(report.cluster)
    first = min((part.bounds["start_time"][0] for part in parts if "start_time" in part.bounds), default=None)
    if now is None or first is None:
        return f"{report.cluster} has no runs yet"
    if now < min(report.end, report.taken) < math.inf and report.kind != "qacct":
        return f"the records end at {local_time(now, state.zone):%Y-%m-%d %H:%M}, before the period does"
    if first > report.start + 86400 > -math.inf:
        return (
            f"the first run started at {local_time(first, state.zone):%Y-%m-%d %H:%M}, after the period began"
        )
    return None


def touches(report: UsageReport, start: float, end: float) -> bool:
    return report.start < end and start < report.end


def closing_warnings(state: State, month: str) -> Iterator[str]:
    for report in collected_reports(state, None):
        if touches(report, *month_span(month, state.zone)) and (found := complaints(compare(state, report))):
            yield (
                f"{counted(len(found), 'total')} in {report.file} cannot be reconciled, such as {found[0]}; "
                f"see `corehours reconcile --month {month}`"
            )
