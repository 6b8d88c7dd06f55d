"""Keeps the waiting jobs in order of priority, and runs Slurm's main scheduling loop over them."""

import numpy as np
from numba.extending import register_jitable

from corehours.replay.slurm.simulator.counters import blocking_counter
from corehours.replay.slurm.simulator.placement import MAIN_LOOP, UNRESERVED, find_nodes
from corehours.replay.slurm.simulator.running import NO_ROOM, STARTED, try_to_start
from corehours.replay.slurm.simulator.state import CPU, MEMORY, NODE, NONE, Simulator

# Slurm's priority has 32 bits. The partition's tier goes above them.
_TIER = 2**32


@register_jitable
def put_in_order(s: Simulator) -> None:
    """Gives a priority to the jobs from `in_order` on, and sorts them in. A tie goes to the earlier job."""
    queue, jobs, settings = s.queue, s.jobs, s.settings
    for place in range(s.in_order, s.waiting):
        job = jobs[queue[place]]
        age = min(max(s.recalculated - job.accrues_from, 0) / settings.max_age, 1)
        priority = job.fixed_priority + settings.weight_age * age
        priority += settings.weight_fairshare * s.factors[job.payer]
        tier = s.partitions[s.requests[job.request].partition].tier
        job.priority = tier * _TIER + min(max(int(priority), 1), _TIER - 1)
    # A Shell sort, since the queue is nearly in order. A few new jobs need only its last round.
    gap = 1
    while s.in_order == 0 and 9 * gap < s.waiting:
        gap = 3 * gap + 1
    while gap:
        for place in range(max(s.in_order, gap), s.waiting):
            number = queue[place]
            while place >= gap and _goes_first(jobs, number, queue[place - gap]):
                queue[place] = queue[place - gap]
                place -= gap
            queue[place] = number
        gap //= 3
    s.in_order = s.waiting


@register_jitable
def _goes_first(jobs: np.ndarray, one: int, other: int) -> bool:
    first, second = jobs[one].priority, jobs[other].priority
    return bool(first > second or (first == second and one < other))


@register_jitable
def drop_those_gone(s: Simulator) -> None:
    queue, jobs = s.queue, s.jobs
    kept = in_order = 0
    for place in range(s.waiting):
        if jobs[queue[place]].is_waiting:
            queue[kept] = queue[place]
            kept, in_order = kept + 1, in_order + (place < s.in_order)
    s.waiting, s.in_order = kept, in_order


@register_jitable
def are_alike(jobs: np.ndarray, one: int, other: int) -> bool:
    """If one such job cannot start, neither can the other. The tasks of an array mostly are."""
    a, b = jobs[one], jobs[other]
    return bool(a.request == b.request and a.group == b.group and a.limit == b.limit)


@register_jitable
def any_could_start(s: Simulator) -> bool:
    jobs, queue = s.jobs, s.queue
    for place in range(s.waiting):
        if place and are_alike(jobs, queue[place], queue[place - 1]):
            continue
        if blocking_counter(s, queue[place]) == NONE and find_nodes(s, queue[place], UNRESERVED, True):
            return True
    return False


@register_jitable
def may_hold_nodes(s: Simulator, job_number: int) -> bool:
    """Whether the job is urgent enough for nodes to be kept from later ones."""
    job, settings = s.jobs[job_number], s.settings
    is_old_enough = s.now - job.accrues_from >= settings.bf_min_age_reserve
    return bool(is_old_enough and job.priority % _TIER >= settings.bf_min_prio_reserve)


@register_jitable
def main_pass(s: Simulator, depth: int) -> bool:
    """Starts jobs in order. One that finds no room closes its partition's nodes. True if any started."""
    settings, partitions, nodes, jobs, queue, requests = (
        s.settings,
        s.partitions,
        s.nodes,
        s.jobs,
        s.queue,
        s.requests,
    )
    for number in range(len(partitions)):
        partitions[number].is_closed, partitions[number].tested = False, 0
    for number in range(len(nodes)):
        nodes[number].is_closed = False
    tested, refused_array, has_started = 0, NONE, False
    for place in range(s.waiting):
        job = jobs[queue[place]]
        partition_number = requests[job.request].partition
        partition = partitions[partition_number]
        if job.array != NONE and job.array == refused_array:
            continue
        refused_array = job.array
        partition.tested += 1
        if 0 < settings.partition_job_depth < partition.tested:
            continue
        if tested > depth:
            break
        tested += 1
        if partition.is_closed:
            continue
        counter = blocking_counter(s, queue[place])
        if counter != NONE:
            closes = settings.assoc_limit_stop and not s.counters[counter].is_license
        else:
            result = try_to_start(s, queue[place], MAIN_LOOP)
            if result == NO_ROOM:
                closes = _waits_for_jobs(s, queue[place])
            else:
                closes = result != STARTED and settings.assoc_limit_stop
            if result == STARTED:
                refused_array, has_started = NONE, True
        if closes and may_hold_nodes(s, queue[place]):
            _close(s, partition_number)
    return has_started


@register_jitable
def _waits_for_jobs(s: Simulator, job_number: int) -> bool:
    """Slurm passes over a job whose own kind of node is down or reserved, if its partition has others."""
    job = s.jobs[job_number]
    request, until = s.requests[job.request], s.now + job.limit
    nodes, members, serves, size, gres = s.nodes, s.members, s.serves, s.size, s.gres
    open_nodes = total = 0
    for place in range(s.first_member[request.partition], s.first_member[request.partition + 1]):
        node = nodes[members[place]]
        if not node.is_up or node.is_closed or not serves[request.partition, node.kind]:
            continue
        open_nodes += 1
        if not serves[request.pool, node.kind] or node.reserved_from <= until:
            continue
        units = min(request.most_per_node, size[CPU, node.kind] // request.cpus)
        if request.memory:
            units = min(units, size[MEMORY, node.kind] // request.memory)
        for entry in range(request.first_gres, request.end_gres):
            units = min(units, size[gres[entry].tres, node.kind] // gres[entry].amount)
        total += units
        if total >= request.units or (units and request.is_exclusive and node.jobs):
            return True
    return bool(open_nodes < s.asked[job.request, NODE])


@register_jitable
def _close(s: Simulator, partition: int) -> None:
    s.partitions[partition].is_closed = True
    nodes, members, serves = s.nodes, s.members, s.serves
    for place in range(s.first_member[partition], s.first_member[partition + 1]):
        node = nodes[members[place]]
        node.is_closed |= serves[partition, node.kind]
