"""Plans the fair-share tables."""

import math
from collections.abc import Iterator

from corehours.accounting.fairshare.daily import REPORT_MARGIN_SECONDS, daily_shares, reported_shares
from corehours.accounting.fairshare.decay_schedule import FITTED_REPORTS
from corehours.accounting.fairshare.lifetimes import user_activity, user_lifetimes
from corehours.accounting.fairshare.period import Sources, rules_at, settings_of
from corehours.accounting.fairshare.reports import around, opening_balances
from corehours.accounting.fairshare.rules import GENERAL, RULES
from corehours.accounting.fairshare.settings import DecayEvidence, share_settings
from corehours.accounting.fairshare.trees import share_trees
from corehours.accounting.organisation.pseudonyms import share_pseudonyms
from corehours.core.months import add_months, month_number, month_of, month_span, months_between
from corehours.engine.build import is_stale
from corehours.engine.state import State
from corehours.engine.step import Step, Task
from corehours.store.catalogue import Key, Part, parts_by_month

# After this many half-lives, nearly all usage has decayed to a negligible amount.
_FADING_HALF_LIVES = 36
_MONTH_SECONDS = 30 * 86400


def _sources(state: State, cluster: str) -> Sources:
    parts = [part for part in state.staged.for_cluster(cluster).parts() if part.cluster == cluster]
    pseudonyms = share_pseudonyms(state.settings, state.erasures, state.staged)
    return Sources(parts, state.zone, state.settings.clusters[cluster].timezone, pseudonyms)


def _earliest(parts: list[Part], column: str) -> float | None:
    return min((part.bounds[column][0] for part in parts if column in part.bounds), default=None)


def _plan_trees(state: State) -> Iterator[Task]:
    renamed = state.erasures.as_of().renamed
    for name, cluster in state.settings.clusters.items():
        records = state.records("share_node_records", name)
        # The settings may still have an erased name.
        shares = {renamed(path): count for path, count in cluster.fairshare.shares.items()}
        if records or shares:
            yield Task(Key(name), share_trees, {"records": records, "shares": shares})


def _plan_settings(state: State) -> Iterator[Task]:
    for name, cluster in state.settings.clusters.items():
        records, own = state.records("share_setting_records", name), cluster.fairshare
        has_tree = bool(state.records("share_node_records", name))
        fallback_tree = "configured" if own.shares else "assumed"
        rules = cluster.scheduler if cluster.scheduler in RULES and (records or has_tree) else GENERAL
        arguments = {
            "records": records,
            "rules": rules,
            "tree": "scheduler" if has_tree else fallback_tree,
            "half_life": own.half_life,
            "decay_times": sorted({time.timestamp() for time in own.decay_times}),
            "evidence": _decay_evidence(state, name) if RULES[rules].decays_at_unknown_times else None,
        }
        yield Task(Key(name), share_settings, arguments)


def _decay_evidence(state: State, cluster: str) -> DecayEvidence:
    reports, runs = state.records("reported_share_records", cluster), state.parts("job_runs", cluster)
    # Every file holds at least one report, and copies of a file begin at the same time.
    beginnings = sorted({part.bounds["time"][0] for part in reports})[:FITTED_REPORTS]
    reports = [part for part in reports if part.bounds["time"][0] <= beginnings[-1]]
    last = max((part.bounds["time"][1] for part in reports), default=-math.inf)
    during = [
        part
        for part in runs
        if {"start_time", "counted_until"} <= part.bounds.keys()
        and part.bounds["start_time"][0] < last
        and part.bounds["counted_until"][1] > beginnings[0]
    ]
    # Decay is timed from the scheduler's first start. The earliest recorded event is our best guess at that.
    events = (
        _earliest(runs, "submit_time"),
        _earliest(state.records("reservation_records", cluster), "time"),
    )
    return DecayEvidence(reports, during, min(filter(None, events), default=0))


def _plan_activity(state: State) -> Iterator[Task]:
    for name, cluster in state.settings.clusters.items():
        if RULES.get(cluster.scheduler, RULES[GENERAL]).erased_streams:
            settings = settings_of(_sources(state, name).settings)
            limits = [setting for setting in settings if setting.name == "auto_user_delete_time"]
            for part in state.parts("job_runs", name):
                # Lifetimes need every month, whichever months a run is asked to build.
                key = Key(name, variant=part.month or "")
                yield Task(key, user_activity, {"runs": part, "settings": limits})


def _plan_lifetimes(state: State) -> Iterator[Task]:
    for name, cluster in state.settings.clusters.items():
        if RULES.get(cluster.scheduler, RULES[GENERAL]).erased_streams:
            sources = _sources(state, name)
            latest_first = sources.tree.sort_by([("since", "descending")]).to_pylist()
            arguments = {
                "activity": state.parts("user_activity", name),
                "records": state.records("share_user_records", name),
                "settings": settings_of(sources.settings),
                "in_tree": {node["name"]: node["since"] for node in latest_first if node["kind"] == "user"},
                "now": state.now(name),
                "old_names": {
                    user.login: (user.pseudonym, month_span(user.since, state.zone)[0])
                    for user in sources.pseudonyms.users
                },
            }
            yield Task(Key(name), user_lifetimes, arguments)


def _plan_opening_balances(state: State) -> Iterator[Task]:
    for name, cluster in state.settings.clusters.items():
        reports = state.records("reported_share_records", name)
        # Jobs are logged when they end, so the logs are complete from the earliest end onwards.
        logs_begin = _earliest(state.parts("job_runs", name), "counted_until")
        has_tree = state.records("share_node_records", name)
        if reports and has_tree and logs_begin is not None and cluster.fairshare.opening_balance:
            arguments = {
                "reports": around(reports, logs_begin),
                "logs_begin": logs_begin,
                "settings": settings_of(_sources(state, name).settings),
            }
            yield Task(Key(name), opening_balances, arguments)


def _carried(state: State, cluster: str, month: str) -> list[Part]:
    built = state.staged.outputs.get(DAILY.name, {}).get(Key(cluster, add_months(month, -1)))
    return [part for part in built.parts if part.table == "fairshare_balances"] if built else []


def _plan_daily(state: State) -> Iterator[Task]:
    for name in state.settings.clusters:
        yield from _plan_days_of(state, name)


def _plan_days_of(state: State, name: str) -> Iterator[Task]:
    sources, now = _sources(state, name), state.now(name)
    if now is None or not sources.runs_by_month:
        return
    carried: list[Part] = []
    follows_stale_month, last_busy = False, next(iter(sources.runs_by_month))
    reach = _FADING_HALF_LIVES * rules_at(settings_of(sources.settings), now).decay().half_life
    for month in months_between(last_busy, month_of(now, state.zone)):
        last_busy = month if month in sources.runs_by_month else last_busy
        # Until the month before is built, we can only guess whether any usage is left to carry over.
        idle_months = month_number(month) - month_number(last_busy) - 1
        follows_stale_month &= idle_months * _MONTH_SECONDS < reach
        if not (carried or follows_stale_month or month in sources.runs_by_month):
            continue
        arguments: dict[str, object] = {"month": month, "zone": state.zone}
        if not follows_stale_month:
            # After a stale month the task only needs to count as stale. It is planned again later.
            period = sources.period(month, carried)
            arguments |= {"period": period, "until": min(now, period.end)}
        yield (task := Task(Key(name, month), daily_shares, arguments))
        follows_stale_month = is_stale(DAILY, task, state)
        carried = [] if follows_stale_month else _carried(state, name, add_months(month, 1))


def _plan_reported(state: State) -> Iterator[Task]:
    for name in state.settings.clusters:
        by_month = parts_by_month(state.records("reported_share_records", name))
        sources = _sources(state, name)
        for month, reports in sorted(by_month.items()):
            start, end = month_span(month, state.zone)
            first = sources.first_start or end
            last = now + REPORT_MARGIN_SECONDS if (now := state.now(name) or 0) >= start else now
            arguments = {
                "period": sources.period(month, _carried(state, name, month)),
                "reports": reports,
                "covered": (min(max(first, start), end), max(min(last, end), start - 1)),
            }
            yield Task(Key(name, month), reported_shares, arguments)


_HISTORY = ("job_runs", "share_trees", "share_settings", "user_lifetimes", "fairshare_openings")
DAILY = Step(
    "fairshare_daily",
    ("fairshare_daily", "fairshare_balances"),
    _HISTORY,
    _plan_daily,
    feeds_later_months=True,
    sequential=True,
    plan_of_cluster=_plan_days_of,
)
STEPS = (
    Step("share_trees", ("share_trees",), (), _plan_trees, monthly=False, version=2),
    Step("share_settings", ("share_settings",), ("job_runs",), _plan_settings, monthly=False),
    Step("user_activity", ("user_activity",), ("job_runs", "share_settings"), _plan_activity, monthly=False),
    Step(
        "user_lifetimes",
        ("user_lifetimes",),
        ("user_activity", "share_trees", "share_settings"),
        _plan_lifetimes,
        monthly=False,
    ),
    Step(
        "fairshare_openings",
        ("fairshare_openings",),
        ("job_runs", "share_settings"),
        _plan_opening_balances,
        monthly=False,
    ),
    DAILY,
    Step(
        "fairshare_reported",
        ("fairshare_reported",),
        (*_HISTORY, "fairshare_balances"),
        _plan_reported,
        optional=True,
    ),
)
