"""Plans the schedule tables: first a cluster's whole timeline, which is small, then month after month."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from corehours.accounting.schedule.month import FileRange, MonthOfRuns, build_month
from corehours.accounting.schedule.timeline import build_timeline
from corehours.engine.state import State
from corehours.engine.step import Step, Task
from corehours.store.catalogue import Key
from corehours.store.parquet import read_parts


def _plan_timeline(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        if runs := state.records("schedule_interval_records", cluster):
            documents = sorted({part.document or 0 for part in runs})
            arguments = {
                "runs": runs,
                "lines": state.records("schedule_line_records", cluster),
                "paths": [(number, state.readings[number].path) for number in documents],
                "zone": state.zone,
            }
            yield Task(Key(cluster), build_timeline, arguments)


def _plan_months(state: State) -> Iterator[Task]:
    for cluster in state.settings.clusters:
        by_month: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for row in read_parts("schedule_stretches", state.parts("schedule_stretches", cluster)).to_pylist():
            by_month[row["for_month"]].append(row)
        previous = None
        for month, rows in by_month.items():
            names = {name for row in rows for name in row["files"].split()}
            arguments = {
                "runs": MonthOfRuns(rows[0]["digest"], state.parts("schedule_timeline", cluster)[0].path),
                "sources": [FileRange(*(row[name] for name in FileRange._fields)) for row in rows],
                "lines": [p for p in state.records("schedule_line_records", cluster) if p.path.name in names],
                "carried": [p for p in state.parts("schedule_carry", cluster) if p.month == previous],
                "is_latest": month == max(by_month),
            }
            yield Task(Key(cluster, month), build_month, arguments)
            previous = month


_MONTHLY = ("schedule_intervals", "schedule_spans", "job_promises", "schedule_amounts", "schedule_carry")
STEPS = (
    Step(
        "schedule_timeline",
        ("schedule_timeline", "schedule_stretches"),
        (),
        _plan_timeline,
        monthly=False,
        optional=True,
    ),
    Step(
        "schedule",
        _MONTHLY,
        ("schedule_stretches",),
        _plan_months,
        feeds_later_months=True,
        sequential=True,
        optional=True,
    ),
)
