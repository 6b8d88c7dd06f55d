"""Draws the waits of several replays as one page."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corehours.core import words
from corehours.outputs.report import plots
from corehours.outputs.report.model import Plot, ReportSection, Row, Table
from corehours.outputs.report.rendering import Page, write_pages
from corehours.store.catalogue import Catalogue

_MOST_PARTITIONS = len(plots.SERIES) - 1


def label_of(row: Row) -> str:
    if row["baseline_policy"] == "slurm":
        lost = f" ({words.counted(row['shut_out'], 'job')} cannot run)" if row.get("shut_out") else ""
        return (row["what_if"] or "as recorded") + lost
    return f"{row['policy']} on {row['cores']:,} cores"


def write_chart(
    out: Path,
    title: str,
    zone: str,
    rows: Sequence[Row],
    by_queue: Sequence[Sequence[Row]],
    remarks: Sequence[str],
) -> None:
    """`rows` are of replay_results, and `by_queue` has the rows of replay_groups for each of them."""
    unit, length = words.time_unit(max(row.get("mean_wait_seconds") or 0 for row in rows))
    queues = sorted(by_queue[0], key=lambda group: -group["jobs"] * (group.get("mean_wait_seconds") or 0))
    series = {"All jobs": list(rows)}
    for queue in (group["group_value"] for group in queues[:_MOST_PARTITIONS] if len(queues) > 1):
        series[f"Partition {words.name(queue)}"] = [
            next((group for group in groups if group["group_value"] == queue), {}) for groups in by_queue
        ]
    nodes = [row.get("nodes") for row in rows]
    if None not in nodes and len(set(nodes)) == len(nodes) > 1 and all(map(_differs_in_nodes_only, rows)):
        plot = Plot("Mean wait against the number of nodes", _curve(nodes, series, unit, length))
    else:
        waits = {name: _in_unit(own, "", length) for name, own in series.items()}
        plot = Plot("Mean wait", plots.ranking([label_of(row) for row in rows], waits, unit.capitalize()))
    columns = (words.durations(*(row.get("mean_wait_seconds") for row in own)) for own in series.values())
    cells = list(zip(map(label_of, rows), *columns, strict=True))
    section = ReportSection(
        "What-ifs", plots=[plot], tables=[Table("Mean wait", ["Replay", *series], cells, True)]
    )
    notes = ReportSection(
        "Assumptions", tables=[Table("What was assumed", ["Remark"], [[text] for text in remarks])]
    )
    page = Page(
        title, "", "Replay", "All figures are a model's estimates.", list(remarks[:1]), [section, notes]
    )
    write_pages(out, [page], Catalogue(notes={"zone": zone, "time": time.time()}), title="Replay")


def _differs_in_nodes_only(row: Row) -> bool:
    changes = row["what_if"].split(", ") if row["what_if"] else ()
    return not row.get("shut_out") and all(one.startswith(("add ", "remove ", "nodes ")) for one in changes)


def _in_unit(rows: Sequence[Row], prefix: str, length: int) -> list[float | None]:
    waits = (row.get(f"{prefix}mean_wait_seconds") for row in rows)
    return [None if wait is None else wait / length for wait in waits]


def _curve(nodes: Sequence[Any], series: dict[str, list[Row]], unit: str, length: int) -> dict[str, Any]:
    order = sorted(range(len(nodes)), key=lambda place: nodes[place])
    traces = []
    for colour, (name, rows) in zip(plots.SERIES, series.items(), strict=False):
        rows = [rows[place] for place in order]
        waits, lows, highs = (_in_unit(rows, prefix, length) for prefix in ("", "lowest_", "highest_"))
        below, above = (
            [
                0 if wait is None or end is None else abs(end - wait)
                for wait, end in zip(waits, ends, strict=True)
            ]
            for ends in (lows, highs)
        )
        ranges = {"array": plots.rounded(above), "arrayminus": plots.rounded(below), "thickness": 1}
        trace = plots.line(name, sorted(nodes), waits, colour)
        traces.append(trace | {"x": sorted(nodes), "mode": "lines+markers", "error_y": ranges})
    axis = {"title": {"text": "Nodes in the cluster"}, "tickvals": sorted(nodes), "type": "linear"}
    return plots.figure(traces, axis, plots.value_axis(unit.capitalize()), height=400)
