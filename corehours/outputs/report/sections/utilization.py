"""Compares the cores in use with the capacity."""

from corehours.core import words
from corehours.outputs.report import plots
from corehours.outputs.report.model import Figure, Plot, ReportSection, Scope

TITLE = "Utilisation"
_COLLECT = (
    "Capacity is unknown: collect a listing of the nodes, or set `cores` for this cluster in corehours.toml."
)


def section(scope: Scope) -> ReportSection:
    unit = "hour" if scope.days <= 14 else "day" if scope.days <= 400 else "week"
    hours = f"(FROM utilization_hourly WHERE {scope.within('hour')})"
    if scope.account is not None:
        hours = f"""(
            SELECT cluster, hour, capacity_core_hours, capacity_is_estimate,
                coalesce(own, 0) AS used_core_hours,
                NULL::DOUBLE AS reserved_idle_core_hours, NULL::DOUBLE AS down_core_hours,
                NULL::DOUBLE AS drained_core_hours
            FROM {hours} LEFT JOIN (
                SELECT month, hour, sum(core_hours) AS own FROM usage_hourly
                WHERE {scope.within("hour")} AND {scope.in_account} GROUP BY ALL
            ) USING (month, hour))"""
    rows = scope.rows(f"""
        SELECT date_trunc('{unit}', hour::TIMESTAMP), sum(used_core_hours) / count(DISTINCT hour),
            sum(reserved_idle_core_hours) / count(DISTINCT hour),
            sum(down_core_hours + drained_core_hours) / count(DISTINCT hour),
            sum(capacity_core_hours) / count(DISTINCT hour) FILTER (capacity_core_hours IS NOT NULL)
        FROM {hours} GROUP BY 1 ORDER BY 1
    """)
    if not rows:
        return ReportSection(
            TITLE, missing="No job records cover these days. Collect the scheduler's accounting."
        )
    times, used, idle, down, capacity = zip(*rows, strict=True)
    layers = {"Jobs": used, "Reserved and idle": idle, "Down or drained": down}
    traces: list[plots.Trace] = [
        plots.bars(name, times, values, plots.fill(index))
        for index, (name, values) in enumerate(layers.items())
        if index == 0 or any(values)
    ]
    share, is_estimate = scope.row(f"""
        SELECT sum(used_core_hours) / nullif(sum(capacity_core_hours), 0), bool_or(capacity_is_estimate)
        FROM {hours} WHERE capacity_core_hours IS NOT NULL
    """)
    result = ReportSection(TITLE, note=_COLLECT)
    if share is not None:
        result.figures = [Figure(words.percent(share), "of capacity used")]
        result.note = "Capacity counts every core, those down or drained included."
        if is_estimate:
            result.note += " Some of it is estimated from a later listing of the nodes."
        peak, when = max(
            (u / c, t) for t, u, c in zip(times, used, capacity, strict=True) if c and u is not None
        )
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
