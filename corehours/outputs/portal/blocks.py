"""The blocks that several pages have. Their figures all come from the metrics."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any

from flask import url_for

from corehours.accounting.advice.listing import changes, reasons
from corehours.accounting.metrics.definitions import METRICS, MetricDefinition
from corehours.accounting.metrics.dimensions import Dimension
from corehours.accounting.metrics.filters import condition_text
from corehours.accounting.metrics.periods import Days
from corehours.accounting.metrics.query import CHANGE, PREVIOUS, Answer
from corehours.accounting.metrics.viewer import ViewerTables
from corehours.core import words
from corehours.outputs.portal.charts import MOST_SERIES, Drawing, bar_chart
from corehours.outputs.portal.page import SHOWN_ROWS, Block, Cell, period_arguments
from corehours.outputs.portal.visit import visit

_ADVISED = 5
_STATUS = {
    "ok": "On track",
    "at_risk": "Likely to run out",
    "low": "Running low",
    "exhausted": "Used up",
    "not_started": "Not started",
    "ended": "Ended",
}
_HEADINGS = {
    "gpu_model": "GPU model",
    "qos": "QOS",
    "license": "Licence",
    "license_project": "Licence project",
    "jobsize": "Job's cores",
    "gpucount": "Job's GPUs",
    "nodecount": "Job's nodes",
    "jobwalltime": "Run time",
    "jobwaittime": "Wait",
}
Link = Callable[[Sequence[Any]], str | None]


def time_step(days: Days) -> str:
    length = (days[1] - days[0]).days
    return "day" if length <= 92 else "week" if length <= 400 else "month"


def metric_text(metric: MetricDefinition, value: Any) -> str:
    if value is None:
        return words.UNKNOWN
    if metric.unit in ("fraction", "%"):
        return words.percent(value / (100 if metric.unit == "%" else 1))
    if metric.unit == "currency":
        return f"{value:,.2f}"
    return words.duration(value * 3600) if metric.name.startswith("wait_") else Cell(value).shown


def metric_title(metric: MetricDefinition) -> str:
    if metric.name == "charges":
        return f"Charges ({visit().settings.billing.currency})"
    return f"{metric.title} ({metric.unit})" if metric.unit in ("kWh", "kg") else metric.title


def group_text(dimension: Dimension, value: Any) -> str:
    if dimension.name in ("user", "account"):
        return visit().published.names.label(value)
    return "(none)" if value is None else Cell(value, text=str(value) if type(value) is int else None).shown


def headline(tables: ViewerTables, metrics: str, days: Days, **more: Any) -> list[tuple[str, str]]:
    """Figures that are unknown or nothing are left out, except the first."""
    answer = visit().figures(tables, metrics, days=days, **more)
    pairs = zip(answer.metrics, answer.rows[0], strict=True)
    return [(metric_text(m, value), metric_title(m)) for n, (m, value) in enumerate(pairs) if value or not n]


def table_block(title: str, answer: Answer, link: Link | None = None, **more: Any) -> Block:
    """The groupings, and then the metrics. The first metric gets a bar."""
    count, titles, formats = len(answer.by), [], list[Callable[[Any], str]]()
    metrics = iter(answer.metrics)
    for name in answer.columns[count:]:
        if not name.endswith((PREVIOUS, CHANGE)):
            metric = next(metrics)
        if name.endswith(CHANGE):
            titles.append("Change")
            formats.append(_change_text)
        else:
            titles.append("Before" if name.endswith(PREVIOUS) else metric_title(metric))
            formats.append(partial(metric_text, metric))
    largest = max((row[count] or 0 for row in answer.rows), default=0)
    rows: list[list[Cell]] = []
    for row in answer.rows:
        href = link(row) if link and len(rows) < SHOWN_ROWS else None
        cells = [
            Cell(value, href if n == 0 else None, group_text(answer.by[n], value))
            for n, value in enumerate(row[:count])
        ]
        for place, (value, text) in enumerate(zip(row[count:], formats, strict=True)):
            bars = [(0, 100 * max(value or 0, 0) / largest)] if place == 0 and count and largest > 0 else None
            cells.append(Cell(value, text=text(value), bars=bars))
        rows.append(cells)
    headings = [_HEADINGS.get(one.name) or one.name.replace("_", " ").capitalize() for one in answer.by]
    return Block(
        title, list(answer.notes), columns=[*headings, *titles], csv_columns=answer.columns, rows=rows, **more
    )


def _change_text(percent: float | None) -> str:
    return "" if percent is None else f"{percent:+,.0f}%"


def time_chart(answer: Answer, days: Days) -> Drawing | None:
    """The first metric over the answer's one grouping by time, split by its other groupings."""
    times = [place for place, one in enumerate(answer.by) if one.is_time]
    if len(times) != 1 or not answer.rows:
        return None
    (time,), count, metric = times, len(answer.by), answer.metrics[0]
    series: dict[str, dict[Any, float]] = defaultdict(dict)
    # The table shows a fraction as a percentage.
    scale = 100 if metric.unit == "fraction" else 1
    for row in answer.rows:
        names = (group_text(one, row[place]) for place, one in enumerate(answer.by) if place != time)
        series[", ".join(names) or metric.title][row[time]] = scale * (row[count] or 0)
        if count == 1 and answer.columns[count] + PREVIOUS in answer.columns:
            series["Before"][row[time]] = scale * (row[count + 1] or 0)
    labels = _every_label(answer.by[time], [row[time] for row in answer.rows], days)
    if len(labels) > 1500:
        return None
    largest = sorted(series, key=lambda name: -sum(series[name].values())) if count > 1 else list(series)
    is_stacked, shown = metric.is_additive and count > 1, largest[:MOST_SERIES]
    values = {name: [series[name].get(label, 0) for label in labels] for name in shown}
    if is_stacked and len(largest) > MOST_SERIES:
        del values[shown[-1]]
        values["All others"] = [
            sum(series[name].get(label, 0) for name in largest[MOST_SERIES - 1 :]) for label in labels
        ]
    texts = [f"{label.day} {label:%b}" if type(label) is date else Cell(label).shown for label in labels]
    unit = {"h": "h", "%": "%", "fraction": "%"}.get(metric.unit)
    title = f"{metric_title(metric)}{f' ({unit})' if unit else ''}"
    return bar_chart(f"{metric.title} by {answer.by[time].name}", title, texts, values, is_stacked)


def _every_label(dimension: Dimension, present: list[Any], days: Days) -> list[Any]:
    """A day with no usage keeps its place on the axis."""
    recorded = visit().published.recorded
    if dimension.of_day is None or recorded is None:
        return sorted(set(present))
    first, end = max(days[0], recorded[0]), min(days[1], recorded[1])
    every_day = (first + timedelta(offset) for offset in range((end - first).days))
    return sorted(
        {*present, *(dimension.of_day(day, lambda: visit().settings.fiscal_year_start) for day in every_day)}
    )


def over_time(title: str, tables: ViewerTables, metric: str, by: str, days: Days, **more: Any) -> Block:
    answer = visit().figures(tables, metric, f"{time_step(days)},{by}", days, **more)
    empty = "Nothing was used in these days. Try a longer period."
    return table_block(
        f"{title} by {time_step(days)}", answer, chart=time_chart(answer, days), is_folded=True, empty=empty
    )


def explore_link(days: Days, by: str, metrics: str | None = None, **where: Any) -> str:
    filters = [condition_text(name, [value]) for name, value in where.items()]
    return url_for("explorer.explore", metrics=metrics, by=by, where=filters, **period_arguments(days))


def jobs_link(days: Days, **where: Any) -> str:
    filters = [condition_text(name, [value]) for name, value in where.items()]
    return url_for("jobs.search", where=filters, **period_arguments(days))


def allocations_block(accounts: Collection[str | None] | None) -> Block:
    """`accounts` must be ones that the visitor works in or leads. None, for staff, stands for all."""
    rows = [
        [
            Cell(row["account"], account_link(row["account"])),
            Cell(row["remaining"], bars=[(0, max(0, 100 - (row["used_percent"] or 0)))]),
            row["budget"],
            row["unit"] + (f" on {row['cluster']}" if row["cluster"] else ""),
            row["last_date"],
            _STATUS.get(row["status"], "Unknown")
            + (f", {row['run_out_date']}" if row["run_out_date"] else ""),
        ]
        for row in visit().published.allocations(accounts)
    ]
    columns = ("Account", "Left", "Of", "Unit", "Ends", "Outlook")
    return Block("Allocations", columns=columns, rows=rows, empty="No allocation or budget applies here.")


def account_link(name: str | None) -> str | None:
    identity = visit().identity
    may_open = name is not None and (identity.is_staff or name in identity.accounts)
    return url_for("accounts.account", name=name) if may_open else None


def advice_block(tables: ViewerTables, with_users: bool) -> Block:
    every_day: dict[str, Any] = {"from": "1900-01"}
    found = tables.records(
        "FROM request_advice ORDER BY saving DESC, saved_limit_core_hours DESC, last_job_id LIMIT 50"
    )
    rows = [
        [
            *(
                [Cell(row["user_name"], text=visit().published.names.label(row["user_name"]))]
                if with_users
                else []
            ),
            Cell(
                " ".join(filter(None, (row["last_job_id"], row["name_pattern"]))),
                url_for("jobs.search", q=row["last_job_id"], cluster=row["cluster"], **every_day),
            ),
            Cell(row["flags"], is_code=True) if row["flags"] else "; ".join(changes(row)),
            reasons(row),
        ]
        for row in found
        if changes(row)
    ][:_ADVISED]
    return Block(
        "Requests worth changing",
        ["Put the line in the job script. Jobs that ask for what they need start sooner and fail less."]
        if rows
        else [],
        columns=[*(["User"] if with_users else []), "Jobs like", "Ask for", "Why"],
        rows=rows,
        empty="No recurring work asks for much more than it uses.",
    )


def known_metrics(tables: ViewerTables, names: str) -> str:
    """Leaves out those whose table this site does not have."""
    needs = {"charges": "charges", "energy": "job_energy", "cloud": "job_costs"}
    return ",".join(
        name
        for name in names.split(",")
        if tables.has_rows(needs.get(METRICS[name].family, "job_runs")) or name == "core_hours"
    )
