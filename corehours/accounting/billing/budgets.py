"""How much of each budget and award is used, and when it is likely to run out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa

from corehours.accounting.billing.awards import Award, load_awards
from corehours.accounting.billing.ledger import CLOSING, Allocation, allocations_of, by_key
from corehours.accounting.billing.money import to_cents
from corehours.accounting.billing.monthly_spending import Renamings
from corehours.accounting.billing.spending import Spending
from corehours.accounting.fairshare.accounts import accounts_below
from corehours.accounting.organisation.spellings import Spellings
from corehours.accounting.organisation.tree import Organisation, load_organisation
from corehours.core.database import connect
from corehours.core.errors import CorehoursError
from corehours.core.months import DISTANT_DAY, day_start, local_time
from corehours.core.settings.billing import Budget
from corehours.core.settings.organisation import XdmodFiles
from corehours.engine.build import is_stale
from corehours.engine.registry import step_of
from corehours.engine.state import State
from corehours.engine.step import Outputs, Task
from corehours.schemas.arrow import arrow_schema
from corehours.store.catalogue import Key, Part
from corehours.store.erasures import Erasures

BURN_DAYS = 30
_UNITS = {
    "core_hours": "core-hours",
    "gpu_hours": "GPU-hours",
    "license_hours": "licence-hours",
    "billing_hours": "billing-hours",
}
SOURCES = ("charges", "spending_daily", "uncounted_runs", "usage_daily", "resource_daily", "share_trees")
_SHARE_NODES = "SELECT DISTINCT name FROM share_trees"
Row = dict[str, Any]


def plan_budgets(state: State) -> Iterator[Task]:
    settings = state.settings
    awards = load_awards(settings, Spellings(state.parts("usage_daily"))).rows
    if settings.budgets or awards:
        nows = {name: now for name in settings.clusters if (now := state.now(name)) is not None}
        # Nothing more is used on a retired cluster, but time goes on for the accounts that used only it.
        nows |= {name: max(nows.values()) for name in nows if settings.clusters[name].retired}
        arguments = {
            "budgets": settings.budgets,
            "awards": awards,
            "tables": {table: state.parts(table) for table in SOURCES},
            "nows": nows,
            "slurm_clusters": [name for name, own in settings.clusters.items() if own.scheduler == "slurm"],
            "organisation": settings.organisation,
            "currency": settings.billing.currency,
            "has_rates": bool(settings.rates),
            "zone": state.zone,
            "erasures": state.erasures,
            "renamings": Renamings.of(state),
        }
        yield Task(Key(), build_budgets, arguments)


def require_current_budgets(state: State) -> None:
    """Limits from an outdated balance would stop an account that has just been topped up."""
    steps = map(step_of, ("spending_daily", "budgets"))
    if any(is_stale(step, task, state) for step in steps for task in step.plan(state)):
        raise CorehoursError(
            "the budgets, awards or records have changed; apply the changes with `corehours run` first"
        )


@dataclass(frozen=True)
class _Use:
    """What counts towards one measure of a budget, or towards all the awards of one account."""

    budget: Budget
    measure: str
    by_day: Mapping[date, float]
    lump_sums: Mapping[date, float]
    unknown_runs: Mapping[tuple[date, date], int]
    now: float | None
    # The status, if it is already clear that nothing can be worked out.
    obstacle: str | None


def build_budgets(
    budgets: Sequence[Budget],
    awards: Sequence[Award],
    tables: Mapping[str, list[Part]],
    nows: Mapping[str, float],
    slurm_clusters: Sequence[str],
    organisation: Path | XdmodFiles | None,
    currency: str,
    has_rates: bool,
    zone: str,
    erasures: Erasures,
    renamings: Renamings,
) -> Outputs:
    tree = load_organisation(organisation, tables["usage_daily"], erasures)
    accounts = Spellings(tables["usage_daily"])
    awarded = list(by_key(awards).values())
    followed = [*budgets, *map(_covering, awarded)]
    meant = [_names_meant(budget.account, tree, accounts) for budget in followed]
    # Slurm's limit on an account holds the accounts below it too, and so does an award.
    if awarded:
        for cluster in slurm_clusters:
            below = accounts_below([part for part in tables["share_trees"] if part.cluster == cluster])
            for budget, names in list(zip(followed, meant, strict=True))[len(budgets) :]:
                if budget.cluster in (None, cluster):
                    names |= below.get(budget.account.lower(), set())
    with connect(zone) as connection:
        renamings.attach(connection, tables)
        spending = Spending(connection, followed, meant, tree, currency)
        in_share_trees = {name.casefold() for (name,) in connection.sql(_SHARE_NODES).fetchall() if name}
    rows: list[Row] = []
    lines: list[Row] = []
    entry = 0
    for index, (budget, names) in enumerate(zip(followed, meant, strict=True), 1):
        used_on = {cluster for name in names for cluster in spending.clusters[name]}
        clusters = [budget.cluster] if budget.cluster else used_on & set(nows) or nows
        now = max((nows[name] for name in clusters if name in nows), default=None)
        is_known = names & spending.names or budget.account.casefold() in in_share_trees
        is_award = index > len(budgets)
        for measure, limit in budget.limits.items():
            obstacle = "unknown" if now is None or (measure == "amount" and not has_rates) else None
            days, lumps = spending.by_day[index, measure], spending.lump_sums[index, measure]
            unknown = spending.unknown_runs[index, measure]
            use = _Use(
                budget, measure, days, lumps, unknown, now, obstacle if is_known else "unknown_account"
            )
            own = Award("award", budget.account, measure, limit, budget.first, min(budget.last, DISTANT_DAY))
            for allocation in allocations_of(
                awarded[index - len(budgets) - 1] if is_award else [own], _daily(use, zone)
            ):
                entry = entry + 1 if is_award else index
                rows.append(_budget_row(entry, use, allocation, currency, zone))
                lines += _ledger_rows(rows[-1], allocation)
    found = {"budgets": rows, "allocation_ledger": lines}
    return {table: pa.Table.from_pylist(own, arrow_schema(table)) for table, own in found.items()}


def _covering(rows: Sequence[Award]) -> Budget:
    """A budget under which an account's usage is added up from its first award on."""
    account, measure, cluster = rows[0].key
    values = {"account": account, "from": rows[0].first, "to": DISTANT_DAY, "cluster": cluster, measure: 1}
    return Budget.model_validate(values)


def _daily(use: _Use, zone: str) -> dict[date, float]:
    """A credit counts on the last day of its month, or today if that is still to come."""
    daily = dict(use.by_day)
    today = DISTANT_DAY if use.now is None else local_time(use.now, zone).date()
    for day, amount in use.lump_sums.items():
        day = min(day, max(today, day.replace(day=1), use.budget.first))
        daily[day] = daily.get(day, 0) + amount
    return daily


def _budget_row(entry: int, use: _Use, allocation: Allocation, currency: str, zone: str) -> Row:
    first, award_line = allocation.first, allocation.awards[0].line
    last = allocation.last if award_line else use.budget.last
    as_of = None if use.now is None else local_time(use.now, zone)
    limit = allocation.limit_on(as_of.date() if as_of else first)
    by_day = {day: value for day, value in use.by_day.items() if first <= day <= last}
    row = {
        "entry": entry,
        "cluster": use.budget.cluster,
        "account": use.budget.account,
        "first_date": first,
        "last_date": last,
        "measure": use.measure,
        "unit": _unit(use.budget, use.measure) or currency,
        "budget": limit,
        "as_of": as_of,
        "unknown_runs": sum(runs for (a, b), runs in use.unknown_runs.items() if a <= last and first <= b),
        "award_line": award_line,
        "fund_code": next(filter(None, (award.fund_code for award in reversed(allocation.awards))), None),
    }
    if use.obstacle or use.now is None or (row["unknown_runs"] and not any(by_day.values())):
        return row | {"status": use.obstacle or "unknown"}
    used = -sum(line.amount or 0 for line in allocation.lines if line.kind == "usage")
    period = use.budget.model_copy(update={"first": first, "last": last})
    return row | budget_status(period, limit, by_day, float(used) - sum(by_day.values()), use.now, zone)


def _ledger_rows(budget: Row, allocation: Allocation) -> Iterator[Row]:
    """Where the usage is not known, neither is the balance."""
    common = {name: budget[name] for name in ("entry", "cluster", "account", "measure", "unit")}
    today = budget["as_of"].date() if budget["as_of"] else date.min
    balances = accumulate(line.amount or Decimal(0) for line in allocation.lines)
    is_known = budget["status"] != "unknown"
    for position, (line, balance) in enumerate(zip(allocation.lines, balances, strict=True), 1):
        yield common | {
            "position": position,
            "date": line.day,
            "kind": line.kind,
            "amount": line.amount if is_known or line.kind not in (*CLOSING, "carry_in") else None,
            "balance": balance if is_known else None,
            "is_future": line.day >= today if line.kind in CLOSING else line.day > today,
            "note": line.note,
            "source_line": line.source_line,
        }


def _unit(budget: Budget, measure: str) -> str | None:
    unit = _UNITS.get(measure)
    return f"{budget.license} {unit}" if measure == "license_hours" and budget.license else unit


def _names_meant(name: str, tree: Organisation, accounts: Spellings) -> set[str]:
    """The unit or the accounts that a budget names, in whatever letter case."""
    units = {unit for found in tree.placements.values() for *_, names in found for unit in names[:-1]}
    if name in units:
        return {name}
    listed = {account for account, _ in tree.placements if account and account.casefold() == name.casefold()}
    return {name, *(accounts.of(name) or listed)}


def budget_status(
    budget: Budget, limit: Decimal, by_day: Mapping[date, float], lump_sum: float, now: float, zone: str
) -> dict[str, Any]:
    """Works out a budget's use, burn rate and status. `lump_sum` counts as used, but not in the rate."""
    used = to_cents(Decimal(f"{sum(by_day.values()) + lump_sum:.6f}"))
    # Transfers can leave an award with nothing.
    percent = float(used / limit * 100) if limit > 0 else 100.0
    start = day_start(budget.first, zone)
    end = day_start(min(budget.last, DISTANT_DAY) + timedelta(days=1), zone)
    burn, run_out = None, None
    if start < now < end:
        today = local_time(now, zone).date()
        first = max(budget.first, today - timedelta(days=BURN_DAYS))
        recent = sum(value for day, value in by_day.items() if day >= first)
        # The first few hours of a period would give a wild rate, so divide by at least one day.
        burn = max(0.0, recent) / max(1.0, (now - day_start(first, zone)) / 86400)
        if burn and used < limit and (instant := now + float(limit - used) / burn * 86400) < end:
            run_out = local_time(instant, zone).date()
    if used >= limit:
        status, total = "exhausted", lump_sum
        for run_out in sorted(by_day):
            if (total := total + by_day[run_out]) >= float(limit) - 0.005:
                break
    elif not start < now < end:
        status = "not_started" if now <= start else "ended"
    elif percent >= budget.warn_at_percent:
        status = "low"
    else:
        status = "at_risk" if run_out else "ok"
    return {
        "used": used,
        "remaining": limit - used,
        "used_percent": percent,
        "daily_burn": burn,
        "run_out_date": run_out,
        "status": status,
    }
