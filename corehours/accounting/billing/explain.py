"""Explains how one job's charges were calculated."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import groupby
from zoneinfo import ZoneInfo

import pyarrow as pa

from corehours.accounting.billing.layout import job_label
from corehours.accounting.billing.letterhead import unit_of
from corehours.accounting.billing.lines import NO_QUANTITY, Line
from corehours.accounting.billing.money import RULE, shown, shown_totals, totals
from corehours.accounting.billing.monthly_charges import NO_RATES, account_of
from corehours.accounting.billing.rates import UNSIZED, RateCard, as_recorded, rates_of_month
from corehours.accounting.jobs.naming import is_named, no_such_job
from corehours.accounting.organisation.spellings import Spellings
from corehours.core.cells import printable
from corehours.core.months import month_of, months_between
from corehours.core.settings.billing import SELECTORS, Rate
from corehours.core.site import Site
from corehours.core.words import moment
from corehours.store.views import open_published, require_published

_COLUMNS = {
    "core_hour": "num_cores",
    "gpu_hour": "num_gpus",
    "memory_gb_hour": "max_mem_gb",
    "node_hour": "num_hosts",
}


def _rows_of_job(site: Site, table: str, job: str, cluster: str | None, order: str) -> pa.Table:
    named, values = is_named(job)
    sql = f"""SELECT * EXCLUDE (month_date) FROM {table}
        WHERE {named} AND cluster = coalesce($cluster, cluster) ORDER BY {order}"""
    with open_published(site, only=[table]) as connection:
        return connection.execute(sql, {"cluster": cluster, **values}).to_arrow_table()


def charges_of_job(site: Site, job: str, cluster: str | None = None) -> pa.Table:
    """Returns the job's rows of job_charges, from all months."""
    order = "cluster, job_id, task_id, run_id, month, kind != 'usage', kind, resource, resource_seconds > 0"
    return _rows_of_job(site, "job_charges", job, cluster, f"{order}, start_time, account")


def explain_job(site: Site, job: str, cluster: str | None = None) -> str:
    tables = require_published(site)
    zone, closed = ZoneInfo(tables.notes["zone"]), {part.month for part in tables.parts("closed_months")}
    charges = charges_of_job(site, job, cluster).to_pylist()
    runs = _rows_of_job(site, "job_runs", job, cluster, "cluster, job_id, task_id, start_time").to_pylist()
    if not runs and not charges:
        raise no_such_job(job, cluster)
    by_run = {run_id: list(rows) for run_id, rows in groupby(charges, lambda row: row["run_id"])}
    rates = as_recorded(site.settings.rates, Spellings(tables.parts("usage_daily")))
    billing = _rows_of_job(site, "job_billing", job, cluster, "start_time").to_pylist()
    out: list[str] = []
    for run in runs:
        out += _describe_run(run, zone)
        out += _describe_billing([row for row in billing if row["run_id"] == run["run_id"]], site, zone)
        own = by_run.pop(run["run_id"], [])
        # A month that was closed before the run's record came, or by an earlier release, does not list these.
        listed = {"gpu_hour" if row["resource"] in UNSIZED else row["resource"] for row in own}
        unknown = _unknown_resources(run, rates, zone.key) - listed
        out += [f"  {NO_QUANTITY} of {unit_of(resource)}s." for resource in sorted(unknown)]
        if own or unknown:
            out += _describe_charges(own, closed, zone)
        else:
            out += [f"  {_why_not(run, site)}", ""]
    for own in by_run.values():
        out.append(f"Job {job_label(own[0])} on {own[0]['cluster']}: this run is no longer in the records")
        out += _describe_charges(own, closed, zone)
    if charges:
        out += [f"In all: {shown_totals(totals(charges))}", f"A statement adds jobs up into lines. {RULE}"]
    return "\n".join(map(printable, out)).rstrip() + "\n"


def _plain(number: float | Decimal) -> str:
    return f"{number:,.6f}".rstrip("0").rstrip(".")


def _describe_run(run: Line, zone: ZoneInfo) -> Iterator[str]:
    labels = {"user_name": "user", "account": "account", "queue": "queue", "qos": "QOS", "gpu_model": "GPU"}
    facts = [f"{label} {run[name]}" for name, label in labels.items() if run[name]]
    yield f"Job {job_label(run)} on {run['cluster']}: {', '.join([*facts, run['state']])}"
    if run["start_time"] and run["finish_time"] and run["run_seconds"] is not None:
        times = " to ".join(moment(run[name], zone) for name in ("start_time", "finish_time"))
        yield f"  Ran for {_plain(run['run_seconds'])} s, from {times}"


def _describe_billing(rows: list[Line], site: Site, zone: ZoneInfo) -> Iterator[str]:
    if not rows or rows[0]["billing"] is None:
        return
    first = rows[0]
    if first["billing_source"] == "weights":
        yield f"  Billing {_plain(first['billing'])}, worked out from the weights of its partition"
    elif first["billing"]:
        yield f"  Billing {_plain(first['billing'])}, from its record"
    else:
        yield "  Billing 0: its record has no billing, so Slurm took it as free"
    if first["billing"]:
        for row in rows:
            if not site.settings.billing.usage_factor:
                why = "left out by the setting billing.usage_factor"
            elif row["usage_factor_is_assumed"]:
                why = f"assumed, since no file gives that of QOS {row['qos']}"
            else:
                why = f"that of QOS {row['qos']}" if row["qos"] else "since its record names no QOS"
            since = f" from {moment(row['start_time'], zone)}" if len(rows) > 1 else ""
            yield f"  Usage factor {_plain(row['usage_factor'])}{since}, {why}"
            factors = f"billing {_plain(row['billing'])} x usage factor {_plain(row['usage_factor'])}"
            if row["run_seconds"] is not None:
                hours = f"{_plain(row['billing_hours'])} billing-hours"
                yield f"    {factors} x {_plain(row['run_seconds'])} s / 3,600 = {hours}"


def _unknown_resources(run: Line, rates: list[Rate], zone: str) -> set[str]:
    """Those that had a price while the run ran, and of which its record gives no quantity."""
    unknown = {name for name, column in _COLUMNS.items() if run[column] is None or run["run_seconds"] is None}
    if not (unknown and run["start_time"] and run["finish_time"]) or run["run_seconds"] == 0:
        return set()
    start, end = run["start_time"].timestamp(), run["finish_time"].timestamp()
    selection = tuple(run[n] and run[n].lower() if n == "gpu_model" else run[n] for n in SELECTORS)
    return unknown & {
        tariff.resource
        for month in months_between(run["month"], month_of(end, zone))
        for tariff in RateCard(rates_of_month(rates, month), month, zone).tariffs(selection, run["state"])
        if tariff.rate and tariff.since < end and start < tariff.until
    }


def _why_not(run: Line, site: Site) -> str:
    if run["start_time"] is None:
        return (
            "Not charged: it has not started." if run["finish_time"] is None else "Not charged: it never ran."
        )
    if run["finish_time"] is None:
        return "Not charged yet: a run is charged once it has finished."
    return "Not charged: it used nothing that has a price." if site.settings.rates else f"Note: {NO_RATES}."


def _describe_charges(rows: list[Line], closed: set[str | None], zone: ZoneInfo) -> Iterator[str]:
    for row in rows:
        month = f"{row['month']} ({'closed' if row['month'] in closed else 'open'})"
        corrects = f", correcting {row['corrects_month']}" if row["is_correction"] else ""
        yield f"  Statement of {account_of(row)} for {month}: {row['kind']}{corrects}"
        yield f"    {moment(row['start_time'], zone)} to {moment(row['end_time'], zone)}"
        yield f"    {_sum(row)}"
        if row["rate"] is not None:
            yield f"    Rate entry: {row['rate_entry']}"
        if row["note"]:
            yield f"    {row['note']}"
    yield ""


def _sum(row: Line) -> str:
    unit = unit_of(row["resource"]) + "s"
    if row["quantity"] is None:
        return f"an unknown number of {unit}"
    text = f"{_plain(row['quantity'])} {unit}"
    # A correction may be the difference between two allocations, so it has no single size to show.
    if not row["is_correction"]:
        has_plural = not row["resource"].startswith(("memory_gb_hour", "resource_hour", "billing"))
        held = unit.removesuffix("-hours") + ("s" if has_plural and row["allocated"] != 1 else "")
        seconds = float(row["resource_seconds"]) / row["allocated"]
        text = f"{_plain(row['allocated'])} {held} x {_plain(round(seconds, 3))} s / 3,600 = {text}"
    if row["rate"] is not None:
        text += f", at {shown(row['rate'])} = {shown(row['amount'])} {row['currency']}"
    return text
