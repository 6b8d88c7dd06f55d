"""Plans the schedule tables: first a cluster's whole timeline, which is small, then month after month."""

from collections.abc import Iterator

from corehours.accounting.schedule.month import build_month
from corehours.accounting.schedule.timeline import build_timeline
from corehours.engine.state import State
from corehours.engine.step import Step, Task
from corehours.store.catalogue import Key, parts_by_month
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
        ranges = parts_by_month(state.parts("schedule_file_ranges", cluster))
        runs = parts_by_month(state.parts("schedule_timeline", cluster))
        line_files = parts_by_month(state.parts("schedule_line_files", cluster))
        previous = None
        for month in ranges:
            # Lines have no time, so only this short list can say which of their files a month needs.
            names = set(read_parts("schedule_line_files", line_files.get(month, []))["file"].to_pylist())
            arguments = {
                "runs": runs[month],
                "file_ranges": ranges[month],
                "lines": [p for p in state.records("schedule_line_records", cluster) if p.path.name in names],
                "open_spans": [p for p in state.parts("schedule_open_spans", cluster) if p.month == previous],
                "is_latest": month == max(ranges),
            }
            yield Task(Key(cluster, month), build_month, arguments)
            previous = month


_TIMELINE = ("schedule_timeline", "schedule_file_ranges", "schedule_line_files")
STEPS = (
    Step("schedule_timeline", _TIMELINE, (), _plan_timeline, monthly=False, optional=True),
    Step(
        "schedule",
        ("schedule_intervals", "schedule_spans", "job_promises", "schedule_amounts", "schedule_open_spans"),
        _TIMELINE,
        _plan_months,
        feeds_later_months=True,
        sequential=True,
        optional=True,
    ),
)
