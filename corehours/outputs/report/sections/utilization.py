"""Compares the cores in use with the capacity."""

from datetime import datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from corehours.core import words
from corehours.outputs.report import plots
from corehours.outputs.report.model import Figure, Plot, ReportSection, Row, Scope

TITLE = "Utilisation"
_COLLECT = (
    "Capacity is unknown: collect a listing of the nodes, or set `cores` for this cluster in corehours.toml."
)


def section(scope: Scope) -> ReportSection:
    unit = "hour" if scope.days <= 14 else "day" if scope.days <= 400 else "week"
    metrics = (
        "core_hours,capacity_core_hours,estimated_capacity_core_hours,covered_hours,capacity_known_hours"
    )
    if scope.account is None:
        metrics += ",reserved_idle_core_hours,down_core_hours"
    if not (rows := [row for row in scope.ask(metrics, unit) if row["covered_hours"]]):
        return ReportSection(
            TITLE, missing="No job records cover these days. Collect the scheduler's accounting."
        )
    times = [_wall_time(row["date" if unit == "day" else unit], scope.zone) for row in rows]
    used, idle, down = (
        _means(rows, name, "covered_hours")
        for name in ("core_hours", "reserved_idle_core_hours", "down_core_hours")
    )
    capacity = _means(rows, "capacity_core_hours", "capacity_known_hours")
    layers = {"Jobs": used, "Reserved and idle": idle, "Down or drained": down}
    traces: list[plots.Trace] = [
        plots.bars(name, times, values, plots.fill(index))
        for index, (name, values) in enumerate(layers.items())
        if index == 0 or any(values)
    ]
    share, is_estimate = _share(scope, rows), any(row["estimated_capacity_core_hours"] for row in rows)
    result = ReportSection(TITLE, note=_COLLECT)
    loads = [(u / c, t) for t, u, c in zip(times, used, capacity, strict=True) if c and u is not None]
    if share is not None and loads:
        result.figures = [Figure(words.percent(share), "of capacity used")]
        result.note = "Capacity counts every core, those down or drained included."
        if is_estimate:
            result.note += " Some of it is estimated from a later listing of the nodes."
        peak, when = max(loads)
        busiest = f"{when:%H:%M} on {words.day(when)}" if unit == "hour" else words.day(when)
        result.findings = [
            f"Jobs used {words.percent(share)} of the cluster's capacity. The busiest {unit}, "
            f"{'' if unit == 'day' else 'from '}{busiest}, reached {words.percent(peak)}."
        ]
        # In a small account's report, the capacity line would flatten the account's own bars.
        is_hidden = scope.account is not None and peak < 0.2
        traces.append(
            plots.line("Capacity", times, capacity, plots.INK, dash="dash", shape="hvh")
            | {"visible": "legendonly" if is_hidden else True}
        )
    if unit != "day":
        # Make each bar span its hour or week, instead of being centred on the start of it.
        for trace in traces:
            trace |= {"xperiod": 3_600_000 * (1 if unit == "hour" else 168), "xperiod0": str(times[0])}
    axes = plots.time_axis(unit, scope.zone), plots.value_axis("Cores, on average")
    gap = 0.15 if len(times) < 60 else 0
    figure = plots.figure(traces, *axes, barmode="stack", bargap=gap, hovermode="x unified")
    result.plots = [Plot(f"Cores in use, by {unit}", figure)]
    return result


def _wall_time(label: Any, zone: str) -> datetime:
    if isinstance(label, datetime):
        return label.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    return datetime.combine(label, time())


def _means(rows: list[Row], total: str, hours: str) -> list[float | None]:
    return [row[total] / row[hours] if row.get(total) is not None and row[hours] else None for row in rows]


def _share(scope: Scope, rows: list[Row]) -> float | None:
    if scope.account is None:
        percent = scope.ask("core_percent_used")[0]["core_percent_used"]
        return None if percent is None else percent / 100
    known = [row for row in rows if row["capacity_core_hours"]]
    capacity = sum(row["capacity_core_hours"] for row in known)
    return sum(row["core_hours"] or 0 for row in known) / capacity if known else None
