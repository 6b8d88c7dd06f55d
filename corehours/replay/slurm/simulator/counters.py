"""Counts what jobs hold against limits, licence pools and fair share."""

import numpy as np
from numba.extending import register_jitable

from corehours.replay.slurm.simulator.state import BILLING, GPU, HELD, MINUTES, NODE, NONE, Simulator

# Sums of products are not exact.
_ROUNDING = 1e-6


@register_jitable
def blocking_counter(s: Simulator, job_number: int) -> int:
    """The first limit that the job's request would exceed. It also marks the GPU models that are used up."""
    job = s.jobs[job_number]
    request, group = s.requests[job.request], s.groups[job.group]
    limits, counters, asked, is_barred = s.limits, s.counters, s.asked, s.is_barred
    if request.takes_any_gpu:
        for tres in range(len(is_barred)):
            is_barred[tres] = False
    for entry in range(group.first_limit, group.end_limit):
        if not limits[entry].is_checked:
            continue
        number = limits[entry].counter
        counter = counters[number]
        amount = asked[job.request, counter.tres]
        if counter.kind != HELD:
            if amount and _lacks_minutes(s, job_number, number, amount):
                return number
        elif counter.tres == NODE:
            # Whether it needs further nodes is known only once they are chosen.
            if amount > counter.most:
                return number
        elif amount and counter.held + amount > counter.most + _ROUNDING:
            return number
        elif request.takes_any_gpu and s.is_gpu_model[counter.tres]:
            is_barred[counter.tres] |= counter.held + asked[job.request, GPU] > counter.most
    return NONE


@register_jitable
def _lacks_minutes(s: Simulator, job_number: int, counter_number: int, amount: float) -> bool:
    job, counter = s.jobs[job_number], s.counters[counter_number]
    group, meter = s.groups[job.group], s.meters[counter.meter]
    wanted = amount * job.limit * (group.usage_factor if group.factor_counts_in_advance else 1)
    # A running job's minutes move from promised to used only at a recalculation, and when it ends.
    promised = max(counter.due - meter.rate * s.recalculated - counter.late, 0)
    used = meter.usage + meter.correction + counter.late if counter.kind == MINUTES else 0.0
    if not group.usage_factor:
        used = promised = 0.0
    # Slurm compares whole minutes.
    used, promised = np.floor(used / 60 + _ROUNDING), np.floor(promised / 60 + _ROUNDING)
    if counter.kind == MINUTES and (used >= counter.most or not s.settings.safe_limits):
        return bool(used >= counter.most)
    return bool(used + promised + wanted / 60 > counter.most + _ROUNDING)


@register_jitable
def prefer_nodes_in_use(s: Simulator, job_number: int, count: int) -> None:
    """Under a limit on nodes, Slurm first tries those that already count against it."""
    group, candidates = s.groups[s.jobs[job_number].group], s.candidates
    for entry in range(group.first_limit, group.end_limit):
        row = s.counters[s.limits[entry].counter].node_row
        if row != NONE and s.limits[entry].is_checked:
            for place in range(count):
                candidates[place].weight += s.jobs_on_node[row, candidates[place].node] == 0
            return


@register_jitable
def exceeded_counter(s: Simulator, job_number: int, node_count: int) -> int:
    """The first limit that `amounts` on the chosen nodes would exceed. They can exceed the request."""
    group = s.groups[s.jobs[job_number].group]
    for entry in range(group.first_limit, group.end_limit):
        counter = s.counters[s.limits[entry].counter]
        if s.limits[entry].is_checked and counter.kind == HELD:
            amount = s.amounts[counter.tres]
            if counter.node_row != NONE:
                for place in range(node_count):
                    amount -= s.jobs_on_node[counter.node_row, s.chosen[place].node] > 0
            if amount and counter.held + amount > counter.most + _ROUNDING:
                return s.limits[entry].counter
    return NONE


@register_jitable
def set_billing(s: Simulator, job_number: int) -> float:
    """Puts the whole number that limits count into `amounts`, and returns the one that fair share counts."""
    amounts, competes = s.amounts, s.competes
    weights = s.billing_weights[s.requests[s.jobs[job_number].request].partition]
    added = largest = 0.0
    for tres in range(len(amounts)):
        if competes[tres]:
            largest = max(largest, weights[tres] * amounts[tres])
        else:
            added += weights[tres] * amounts[tres]
    amounts[BILLING] = np.floor(added + largest + _ROUNDING)
    return added + largest


@register_jitable
def count_job(s: Simulator, job_number: int, sign: int) -> None:
    """Adds `amounts` as the job starts, with a sign of 1, or takes them off as it ends."""
    job = s.jobs[job_number]
    group = s.groups[job.group]
    _change_rate(s, job.payer, sign * set_billing(s, job_number) * group.usage_factor)
    for entry in range(group.first_limit, group.end_limit):
        counter = s.counters[s.limits[entry].counter]
        amount = sign * s.amounts[counter.tres]
        if counter.kind != HELD:
            _change_rate(s, counter.meter, amount * group.usage_factor)
            counter.due += amount * group.usage_factor * (job.start + job.limit)
            counter.late += amount * group.usage_factor * max(job.start - s.recalculated, 0)
        elif counter.node_row == NONE:
            counter.held += amount
        else:
            jobs_on_node = s.jobs_on_node[counter.node_row]
            for place in range(job.first_allocation, job.first_allocation + job.node_count):
                node = s.allocations[place].node
                counter.held += (jobs_on_node[node] + sign > 0) - (jobs_on_node[node] > 0)
                jobs_on_node[node] += sign


@register_jitable
def _change_rate(s: Simulator, number: int, change: float) -> None:
    meter = s.meters[number]
    meter.correction -= change * (s.now - s.recalculated)
    meter.rate = meter.rate + change if meter.rate + change > _ROUNDING else 0


@register_jitable
def recalculate_usage(s: Simulator) -> None:
    meters, left, seconds = s.meters, s.settings.decay, s.now - s.recalculated
    while s.resets_done < len(s.resets) and s.resets[s.resets_done] <= s.now:
        left, s.resets_done = 0.0, s.resets_done + 1
    for number in range(len(meters)):
        meter = meters[number]
        usage = (meter.usage + meter.correction + meter.rate * seconds) * left
        meter.usage, meter.correction = usage if usage > _ROUNDING else 0, 0
    counters = s.counters
    for number in range(len(counters)):
        counters[number].late = 0
    s.recalculated = s.now
