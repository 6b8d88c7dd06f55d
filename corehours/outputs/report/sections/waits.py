"""How long jobs waited."""

from typing import Any

from corehours.core import words
from corehours.outputs.report import plots
from corehours.outputs.report.model import Figure, Plot, ReportSection, Scope, Table

TITLE = "Waits"
_SIZES = ("1 core", "2-8", "9-64", "65-512", "513 or more")
_QUEUES = 8


def section(scope: Scope) -> ReportSection:
    rows = scope.rows(f"""
        SELECT grouping(queue, size), queue, size, count(*) AS runs, quantile_cont(wait_seconds, [0.5, 0.9])
        FROM (
            SELECT queue, wait_seconds,
                (num_cores > 1)::INT + (num_cores > 8)::INT
                    + (num_cores > 64)::INT + (num_cores > 512)::INT AS size
            FROM {scope.runs} WHERE wait_seconds IS NOT NULL
        ) GROUP BY GROUPING SETS ((), (queue), (size)) HAVING runs > 0 ORDER BY size, runs DESC, queue
    """)
    if not rows:
        return ReportSection(TITLE, missing="No run of these days has both a submit time and a start time.")
    runs, (median, slow) = next(row[3:] for row in rows if row[0] == 0b11)
    queues: list[Any] = [(words.name(row[1]), row[3], *row[4]) for row in rows if row[0] == 0b01]
    sizes = [(_SIZES[row[2]], row[3], *row[4]) for row in rows if row[0] == 0b10 and row[2] is not None]
    finding = f"Half of the runs started within {words.duration(median)}, "
    finding += f"and nine in ten within {words.duration(slow)}."
    # A queue with only a few runs is not worth mentioning.
    busy = [queue for queue in queues if queue[1] >= max(10, runs / 100)]
    if len(busy) > 1 and (worst := max(busy, key=lambda queue: queue[3]))[3] > 1.5 * slow:
        finding += f" In the queue {worst[0]}, nine in ten took up to {words.duration(worst[3])}."
    cells = [(name, f"{count:,}", *map(words.duration, waits)) for name, count, *waits in queues[:50]]
    groups = {"In the busiest queues": queues[:_QUEUES], "By the job's cores": sizes}
    return ReportSection(
        TITLE,
        figures=[Figure(f"{runs:,}", "runs started"), Figure(words.duration(median), "median wait")],
        findings=[finding],
        note="A wait counts from when the job was free to run, or from its submission where that is unknown.",
        plots=[Plot(title, _bars(some), 3) for title, some in groups.items() if some],
        tables=[Table("Waits by queue", ("Queue", "Runs", "Median", "90th percentile"), cells)],
    )


def _bars(groups: list[Any]) -> dict[str, Any]:
    names, _, medians, slow = zip(*groups, strict=True)
    unit, length = words.time_unit(max(slow))
    series = {"Median": [s / length for s in medians], "90th percentile": [s / length for s in slow]}
    return plots.ranking(names, series, f"Wait ({unit})")
