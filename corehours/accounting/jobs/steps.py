"""Plans job_runs by working out which record files each month depends on."""

from collections.abc import Iterator
from dataclasses import replace

from corehours.accounting.jobs.merge import MergeSettings
from corehours.accounting.jobs.monthly_merge import Span, merge_month, merge_small_months, overall_bounds
from corehours.accounting.jobs.origins import Dump, ranked_origins, writing_order
from corehours.accounting.jobs.scheduler_setup import plan_setup
from corehours.accounting.organisation.aliases import load_aliases
from corehours.accounting.resources.steps import resource_inputs
from corehours.core.months import month_number, month_span
from corehours.engine.own_columns.definitions import own_columns, runs_contract
from corehours.engine.state import State
from corehours.engine.step import Step, Task
from corehours.readers.registry import scheduler_named
from corehours.store.catalogue import Key, Part, parts_by_month

# Job numbers are reused, so a fragment is joined only to records that are at most this many months away.
_FRAGMENT_REACH_MONTHS = 13


def _overlapping(parts: list[Part], name: str, span: Span | None) -> set[Part]:
    overall = overall_bounds(parts, name) if span else None
    if not span or not overall or overall[0] > span[1] or overall[1] < span[0]:
        return set()
    return {
        p for p in parts if name in p.bounds and p.bounds[name][0] <= span[1] and p.bounds[name][1] >= span[0]
    }


def _related(month: str, by_month: dict[str, list[Part]]) -> list[Part]:
    """Finds other months' files that may hold the same jobs, as when a job waited across a month's end."""
    submits, jobs, fragments = (
        overall_bounds(by_month[month], name) for name in ("submit_time", "job_number", "fragment_number")
    )
    related = []
    for other, parts in by_month.items():
        if other != month:
            found = _overlapping(parts, "submit_time", submits)
            if abs(month_number(other) - month_number(month)) <= _FRAGMENT_REACH_MONTHS:
                found |= _overlapping(parts, "fragment_number", jobs)
                found |= _overlapping(parts, "job_number", fragments)
            related += [part for part in parts if part in found] if found else []
    return related


def _plan(state: State) -> Iterator[Task]:
    columns = own_columns(state.site)
    contracts = (runs_contract(columns),) if columns else ()
    # A description changes no file.
    undescribed = tuple(replace(own, field=replace(own.field, description="")) for own in columns)
    aliases = load_aliases(state.settings, state.erasures).aliases
    for name, cluster in state.settings.clusters.items():
        dumps = {
            number: Dump(number, reading.path, state.latest_time(reading), state.copies.get(number, ()))
            for number, reading in state.readings.items()
            if reading.cluster == name
        }
        order = writing_order(list(dumps.values()))
        by_month = parts_by_month(state.records("job_records", name))
        untracked, resources = state.parts("untracked_gpus", name), resource_inputs(state, name)
        for month, own in sorted(by_month.items()):
            related = _related(month, by_month)
            documents = sorted({part.document or 0 for part in own + related})
            start, end = month_span(month, state.zone)
            arguments = {
                "settings": MergeSettings(
                    name,
                    cluster.scheduler,
                    cluster.account_field,
                    next(iter(cluster.former_names), None),
                    scheduler_version=scheduler_named(cluster.scheduler).version,
                    aliases=tuple(
                        a for a in aliases if a.cluster == name and a.since < end and start < a.until
                    ),
                    count_every_row=cluster.count_every_row,
                ),
                "span": (start, end),
                "own": own,
                "related": related,
                "origins": ranked_origins([dumps[number] for number in documents], order),
                "untracked": untracked,
                "columns": undescribed,
                "month": month,
                "zone": state.zone,
                "resources": resources,
            }
            yield Task(Key(name, month), merge_month, arguments, contracts)


_TABLES = ("job_runs", "job_resources", "merge_counts", "merge_disagreements", "column_failures")
STEPS = (
    Step("scheduler_setup", ("untracked_gpus", "scheduler_clusters"), (), plan_setup, monthly=False),
    Step(
        "job_runs",
        _TABLES,
        ("untracked_gpus", "node_gpus", "resource_definitions"),
        _plan,
        feeds_later_months=True,
        version=5,
        build_together=merge_small_months,
    ),
)
