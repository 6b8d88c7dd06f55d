"""Starts and ends jobs on their nodes."""

import heapq

import numpy as np
from numba.extending import register_jitable

from corehours.replay.slurm.simulator.counters import (
    count_job,
    exceeded_counter,
    prefer_nodes_in_use,
    set_billing,
)
from corehours.replay.slurm.simulator.placement import choose_nodes, find_nodes
from corehours.replay.slurm.simulator.state import BILLING, CPU, GPU, JOBS, MEMORY, NODE, NONE, Simulator

STARTED, NO_ROOM, OVER_LIMIT = range(3)


@register_jitable
def with_room(array: np.ndarray, needed: int) -> np.ndarray:
    while len(array) < needed:
        array = np.concatenate((array, array))
    return array


@register_jitable
def try_to_start(s: Simulator, job_number: int, search: int) -> int:
    """The job must have passed `blocking_counter` just before."""
    job = s.jobs[job_number]
    count = find_nodes(s, job_number, search, False)
    if not count:
        return NO_ROOM
    prefer_nodes_in_use(s, job_number, count)
    node_count = choose_nodes(s, job.request, count, s.requests[job.request].units)
    measure_out(s, job_number, node_count)
    job.stopped_by = exceeded_counter(s, job_number, node_count)
    if job.stopped_by != NONE:
        return OVER_LIMIT
    start(s, job_number, node_count, s.now)
    return STARTED


@register_jitable
def measure_out(s: Simulator, job_number: int, node_count: int) -> None:
    """Writes what the job would hold into each chosen node's next slot, and the totals into `amounts`."""
    request = s.requests[s.jobs[job_number].request]
    free, amounts, is_gpu_model = s.free, s.amounts, s.is_gpu_model
    _amounts_apart_from_nodes(s, job_number, node_count)
    for place in range(node_count):
        number, units = s.chosen[place].node, s.chosen[place].units
        node = s.nodes[number]
        hold, threads = s.holds[number, node.jobs], s.kinds[node.kind].threads
        for tres in range(len(hold)):
            hold[tres] = free[tres, number] if request.is_exclusive else 0
        hold[MEMORY] = units * request.memory
        if not request.is_exclusive:
            hold[CPU] = -(-units * request.cpus // threads) * threads
            for entry in range(request.first_gres, request.end_gres):
                hold[s.gres[entry].tres] = units * s.gres[entry].amount
            unnamed = hold[GPU] if request.takes_any_gpu else 0
            for tres in range(GPU + 1, len(hold)):
                if is_gpu_model[tres] and unnamed:
                    hold[tres] = min(unnamed, free[tres, number])
                    unnamed -= hold[tres]
        for tres in range(len(hold)):
            # A job that was running at the start has an even share on each node, which may be too much.
            hold[tres] = max(min(hold[tres], free[tres, number]), 0)
            amounts[tres] += hold[tres]
        s.chosen[place].cpus = hold[CPU]
        if not request.is_exclusive and not s.settings.charges_whole_cores:
            s.chosen[place].cpus = min(units * request.cpus, hold[CPU])
            amounts[CPU] -= hold[CPU] - s.chosen[place].cpus
    set_billing(s, job_number)


@register_jitable
def _amounts_apart_from_nodes(s: Simulator, job_number: int, node_count: int) -> None:
    request_number, amounts = s.jobs[job_number].request, s.amounts
    request = s.requests[request_number]
    for tres in range(len(amounts)):
        amounts[tres] = s.asked[request_number, tres]
    for entry in range(request.first_gres, request.end_gres):
        amounts[s.gres[entry].tres] = 0
    amounts[CPU] = amounts[BILLING] = 0
    # Memory that Slurm does not hand out is still billed and limited.
    amounts[MEMORY] = 0 if request.memory else amounts[MEMORY]
    amounts[NODE], amounts[JOBS] = node_count, 1


@register_jitable
def start(s: Simulator, job_number: int, node_count: int, time: float) -> None:
    """Takes what `measure_out` wrote."""
    job = s.jobs[job_number]
    job.start, job.is_waiting = time, False
    job.first_allocation, job.node_count = s.allocation_count, node_count
    s.allocations = with_room(s.allocations, s.allocation_count + node_count)
    free, running, holds = s.free, s.running, s.holds
    for place in range(node_count):
        number = s.chosen[place].node
        slot = s.nodes[number].jobs
        s.nodes[number].jobs += 1
        allocation = s.allocations[s.allocation_count + place]
        allocation.job, allocation.node, allocation.cpus = job_number, number, s.chosen[place].cpus
        for tres in range(len(free)):
            free[tres, number] -= holds[number, slot, tres]
        running[number, slot].job, running[number, slot].deadline = job_number, time + job.limit
        while slot and running[number, slot - 1].deadline > running[number, slot].deadline:
            _swap_with_previous(running, holds, number, slot)
            slot -= 1
    s.allocation_count += node_count
    s.unstarted -= job.is_measured
    count_job(s, job_number, 1)
    heapq.heappush(s.ends, (time + job.run, False, job_number))


@register_jitable
def finish(s: Simulator, job_number: int) -> None:
    job = s.jobs[job_number]
    free, running, holds, amounts = s.free, s.running, s.holds, s.amounts
    _amounts_apart_from_nodes(s, job_number, job.node_count)
    for place in range(job.first_allocation, job.first_allocation + job.node_count):
        number = s.allocations[place].node
        last = s.nodes[number].jobs = s.nodes[number].jobs - 1
        for slot in range(last):
            if running[number, slot].job == job_number:
                _swap_with_previous(running, holds, number, slot + 1)
        for tres in range(len(free)):
            free[tres, number] += holds[number, last, tres]
            amounts[tres] += s.allocations[place].cpus if tres == CPU else holds[number, last, tres]
    count_job(s, job_number, -1)


@register_jitable
def _swap_with_previous(running: np.ndarray, holds: np.ndarray, node: int, slot: int) -> None:
    earlier, later = running[node, slot - 1], running[node, slot]
    earlier.job, later.job = later.job, earlier.job
    earlier.deadline, later.deadline = later.deadline, earlier.deadline
    for tres in range(holds.shape[2]):
        held = holds[node, slot, tres]
        holds[node, slot, tres] = holds[node, slot - 1, tres]
        holds[node, slot - 1, tres] = held
