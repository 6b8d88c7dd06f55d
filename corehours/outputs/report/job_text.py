"""Describes one job's records in words."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any
from zoneinfo import ZoneInfo

from corehours.accounting.advice.listing import changes, reasons
from corehours.accounting.billing.letterhead import unit_of
from corehours.core import words
from corehours.core.cells import display_value
from corehours.outputs.report.job import JobDetails, Record

_SHOWN_IN_FULL = 10
_BLOCKERS_NAMED = 3
_SOURCES: dict[str | None, str] = {
    "jobstats": " (by Jobstats)",
    "estimate": " (an estimate, perhaps too high)",
}
_ENERGY_SOURCES = {
    "meter": "measured",
    "shared_meter": "an estimated share of what its nodes drew",
    "partial_meter": "partly measured, and partly estimated",
    "formula": "estimated",
}
_BILLING = {"billing": "billing {}", "usage_factor": "usage factor {}", "billing_hours": "{} billing-hours"}
_BLOCKERS = {
    "running": "job {} to end",
    "overrunning": "job {}, which had run past its planned end",
    "waiting": "job {}, which was ahead of it in the queue",
    "reservation": "an advance reservation to end",
}


def describe_job(details: JobDetails) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Yields each heading with its (label, text) lines."""
    zone, runs = ZoneInfo(details.zone), details.records["job_runs"]

    def clock(time: datetime | None) -> str | None:
        return words.moment(time, zone) if time else None

    def about(table: str, run: Record) -> list[Record]:
        return [record for record in details.records[table] if record["run_id"] == run["run_id"]]

    for run in runs[:_SHOWN_IN_FULL]:
        lines = _run_lines(run, about("job_resources", run), clock)
        lines.insert(1, ("Person", ", ".join(filter(None, details.names.of(run["user_name"])))))
        for name in details.own_columns:
            if (value := run[name]) is not None:
                lines.append((name, clock(value) if isinstance(value, datetime) else display_value(value)))
        lines += [("Efficiency", _efficiency(record, run)) for record in about("job_efficiency", run)]
        lines += [("GPU use", _gpu_use(record, run)) for record in about("job_efficiency", run)]
        lines += [("Energy", _energy(record)) for record in about("job_energy", run)]
        lines += [
            ("Cloud cost", _cost(cost, details.currencies[cost["scenario"]]))
            for cost in about("job_costs", run)
        ]
        lines += [("Billing", _listed(row, **_BILLING)) for row in about("job_billing", run)]
        lines += [("Charge", _charge(charge)) for charge in about("job_charges", run)]
        heading = f"Job {run['job_id']}{_task(run)} on {run['cluster']}: {run['state']}"
        yield heading, [(label, text) for label, text in lines if text]
    if len(runs) > 1:
        yield f"All {len(runs):,} runs", _totals(details)
    for advice in details.records["request_advice"][:_SHOWN_IN_FULL]:
        ask = "; ".join(changes(advice))
        lines = [
            ("Ask for", ask or "the same again"),
            ("Flags", ask and advice["flags"]),
            ("Why", reasons(advice)),
        ]
        yield f"Advice for work like this on {advice['cluster']}", [line for line in lines if line[1]]
    yield from _promises(details, clock)
    for held in details.records["reservation_occurrences"][:_SHOWN_IN_FULL]:
        hours = (words.amount(held[f"{part}_core_hours"]) for part in ("reserved", "used", "idle"))
        times = f"{clock(held['start_time'])} to {clock(held['end_time'])}"
        lines = [(f"Occurrence {held['occurrence']}", times)]
        lines.append(("Core-hours", "{} reserved, {} used by all jobs, {} idle".format(*hours)))
        yield f"Reservation {held['name'] or held['reservation_id']} on {held['cluster']}", lines


def _task(run: Record) -> str:
    if run["task_range"]:
        return f", tasks {run['task_range']}"
    return "" if run["task_id"] is None else f", task {run['task_id']}"


def _listed(run: Record, **patterns: str) -> str:
    def text(name: str) -> str:
        if name.endswith("_seconds"):
            return words.duration(run[name])
        return words.amount(run[name]) if isinstance(run[name], float) else str(run[name])

    return ", ".join(
        pattern.format(text(name)) for name, pattern in patterns.items() if run[name] is not None
    )


def _held(held: Record, run: Record) -> str:
    resource, name, amount = held["resource"], held["name"], f"{round(held['amount'], 3):,.15g}"
    if resource in ("gpu", "license"):
        noun = "GPU" if resource == "gpu" else "licence"
        text = " ".join(filter(None, [amount, name, noun if held["amount"] == 1 else f"{noun}s"]))
    else:
        text = f"{amount} {resource}" + (f" ({name})" if name else "")
    if held["scheduler_amount"] != held["amount"] or held["scheduler_name"].lower() not in (resource, name):
        text += f", as {held['scheduler_amount']:,.15g} {held['scheduler_name']}"
    if held["held_seconds"] is not None and held["held_seconds"] < run["run_seconds"]:
        text += f", for the first {words.duration(held['held_seconds'])}"
    return text


def _run_lines(run: Record, held: list[Record], clock: Any) -> list[tuple[str, Any]]:
    ran = "ran {}" if run["finish_time"] else "had run {} when last reported"
    where = _listed(run, queue="queue {}", qos="QOS {}", reservation_id="reservation {}", node_list="on {}")
    given = _listed(run, num_cores="cores {}", num_hosts="hosts {}", num_gpus="GPUs {}", max_mem_gb="{} GiB")
    ending = _listed(
        run, scheduler_state="scheduler's state {}", exit_status="exit status {}", exit_signal="signal {}"
    )
    return [
        ("Name", run["job_name"]),
        ("Whose", _listed(run, user_name="{}", account="account {}", project="project {}")),
        ("Application", run["application"]),
        ("Job group", run["job_group"]),
        ("Licence project", run["license_project"]),
        ("Access point", run["scheduler_server"]),
        ("Where", where),
        ("Submitted", clock(run["submit_time"])),
        ("Eligible", clock(run["eligible_time"])),
        ("Started", clock(run["start_time"])),
        ("Finished", clock(run["finish_time"])),
        ("Time", _listed(run, wait_seconds="waited {}", run_seconds=ran, time_limit_seconds="limit {}")),
        ("Given", given),
        ("Estimate", run["usage_is_estimate"] and "its length or its size is not in the records"),
        *(("Held" if run["start_time"] else "Asked for", _held(record, run)) for record in held),
        ("Used", _listed(run, cpu_seconds="{} of CPU", peak_mem_gb="{} GiB at its peak")),
        ("Ending", ending),
        ("Record", _listed(run, source_file="{}", source_line="line {}", run_id="run {}")),
    ]


def _efficiency(record: Record, run: Record) -> str:
    names = {"cpu": "CPU", "memory": "memory", "time_limit": "time limit"}
    shares = {label: record[f"{name}_efficiency"] for name, label in names.items()}
    unmeasured = "not measured"
    if run["peak_mem_basis"] == "one_task":
        unmeasured = "only one task was measured"
    elif run["peak_mem_gb"] and (run["num_hosts"] or 1) > 1:
        unmeasured = "the peak is not that of all hosts"
    lacking = {
        "CPU": "not measured",
        "memory": unmeasured if run["max_mem_gb"] else "none requested",
        "time limit": "none recorded",
    }
    sources = {"CPU": record["cpu_source"], "memory": record["memory_source"]}
    return ", ".join(
        f"{label} unknown ({lacking[label]})"
        if share is None
        else f"{label} {words.percent(share)}{_SOURCES.get(sources.get(label), '')}"
        for label, share in shares.items()
    )


def _gpu_use(record: Record, run: Record) -> str:
    figures = {
        "{} on average": record["gpu_efficiency"],
        "{} at the busiest moment": record["gpu_peak_utilization"],
        "{} of their memory at its peak": record["gpu_memory_efficiency"],
    }
    known = [text.format(words.percent(share)) for text, share in figures.items() if share is not None]
    if record["gpu_memory_efficiency"] is None and run["gpu_peak_mem_gb"] is not None:
        known.append(f"{words.amount(run['gpu_peak_mem_gb'])} GiB at the peak")
    if not known:
        return "not measured" if run["num_gpus"] else ""
    return ", ".join(known) + _SOURCES.get(record["gpu_source"], "")


def _energy(record: Record) -> str:
    if record["energy_kwh"] is None:
        return "unknown"
    carbon = "" if record["co2e_kg"] is None else f", {words.amount(record['co2e_kg'])} kg of CO2e"
    return f"{words.amount(record['energy_kwh'])} kWh{carbon} ({_ENERGY_SOURCES[record['energy_source']]})"


def _cost(cost: Record, currency: str) -> str:
    if cost["cost"] is None:
        return f"{cost['scenario']}: no price ({cost['status']})"
    bought = f"{cost['instances']} x {cost['instance_type']}, {cost['purchase']}"
    return f"{cost['scenario']}: an estimated {display_value(cost['cost'])} {currency} on {bought}"


def _charge(charge: Record) -> str:
    price = "not charged"
    if charge["amount"] is not None:
        price = f"{charge['amount'].normalize():f} {charge['currency']}"
        if charge["quantity"] is not None and charge["rate"] is not None:
            unit = unit_of(charge["resource"])
            plural = "" if charge["quantity"] == 1 else "s"
            price += f" for {charge['quantity'].normalize():f} {unit}{plural}"
            price += f" at {charge['rate'].normalize():f}"
    notes = _listed(charge, kind="{}", corrects_month="corrects {}", note="{}")
    return f"{charge['month']}, {charge['account'] or 'no account'}: {price} ({notes})"


def _promises(details: JobDetails, clock: Any) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Describes each task's promised starts. Consecutive ones that waited for the same jobs share a line."""
    pairs = sorted(
        zip(details.records["job_promises"], details.blockers, strict=True),
        key=lambda pair: (pair[0]["cluster"], pair[0]["task_id"] or 0, pair[0]["first_seen"]),
    )
    tasks = [list(some) for _, some in groupby(pairs, lambda pair: (pair[0]["cluster"], pair[0]["task_id"]))]
    for task in tasks[:_SHOWN_IN_FULL]:
        first, last = task[0][0], task[-1][0]
        lines = [
            (clock(promises[0]["first_seen"]), _promise_line(promises, blockers, clock))
            for blockers, group in groupby(task, lambda pair: pair[1])
            if (promises := [promise for promise, _ in group])
        ]
        if began := last["actual_start"]:
            late = (began - first["promised_start"]).total_seconds()
            kept = f"{words.duration(abs(late))} {'later' if late > 0 else 'earlier'} than" if late else "as"
            lines.append((clock(began), f"began, {kept} first promised"))
        which = f", task {first['task_id']}" if len(tasks) > 1 or (first["task_id"] or 1) > 1 else ""
        yield f"Promised starts on {first['cluster']}{which}", lines


def _promise_line(promises: list[Record], blockers: list[tuple[str, str]], clock: Any) -> str:
    text = f"promised {clock(promises[0]['promised_start'])}"
    if count := sum(one["promised_start"] != other["promised_start"] for one, other in pairwise(promises)):
        moves = "once" if count == 1 else f"{count:,} times"
        text += f", then moved {moves}, to {clock(promises[-1]['promised_start'])}"
    named = [_BLOCKERS[kind].format(job) for job, kind in blockers[:_BLOCKERS_NAMED]]
    if len(blockers) > len(named):
        named.append(f"{len(blockers) - len(named):,} more")
    return f"{text}; waiting for {', and '.join(named)}" if named else text


def _totals(details: JobDetails) -> list[tuple[str, str]]:
    runs = details.records["job_runs"]
    states = Counter(run["state"] for run in runs)
    hours = sum((run["num_cores"] or 0) * (run["run_seconds"] or 0) for run in runs) / 3600
    lines = [("States", ", ".join(f"{n:,} {state}" for state, n in states.most_common()))]
    lines.append(("Core-hours", words.amount(hours)))
    for label, table, key, column in (
        ("Cloud cost", "job_costs", "scenario", "cost"),
        ("Charged", "job_charges", "currency", "amount"),
    ):
        sums: Counter[str] = Counter()
        for record in details.records[table]:
            if record[column] is not None:
                sums[record[key]] += record[column]
        lines += [(label, f"{display_value(float(total))} ({name})") for name, total in sorted(sums.items())]
    if len(runs) > _SHOWN_IN_FULL:
        lines.append(
            ("Shown", f"the first {_SHOWN_IN_FULL}; name one task, or use --format csv or json for all")
        )
    return lines
