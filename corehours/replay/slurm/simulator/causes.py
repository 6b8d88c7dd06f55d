"""Notes why each job waits."""

from numba.extending import register_jitable

from corehours.replay.slurm.simulator.counters import blocking_counter
from corehours.replay.slurm.simulator.placement import ANY_NODE, UNRESERVED, find_nodes
from corehours.replay.slurm.simulator.running import with_room
from corehours.replay.slurm.simulator.state import (
    CPU,
    FIRST_SHORTAGE,
    HELD,
    MEMORY,
    NODES_DOWN,
    NONE,
    NOT_YET_SEEN,
    PRIORITY,
    RESERVATION,
    Simulator,
)

# A job is looked at again once its wait has grown by this fraction, and no more often than backfill runs.
_GROWTH = 0.2


@register_jitable
def note_causes(s: Simulator, until: float) -> None:
    """Nothing changes from now until that time, so the present state explains the wait up to it."""
    jobs, queue = s.jobs, s.queue
    shortest = min(s.settings.bf_interval, s.settings.sched_interval)
    for place in range(s.waiting):
        job = jobs[queue[place]]
        step = 0 if job.cause == NOT_YET_SEEN else max(_GROWTH * (job.cause_until - job.arrival), shortest)
        if job.is_measured and until - job.cause_until >= step:
            cause = _cause(s, queue[place])
            if cause != job.cause:
                end_cause(s, queue[place], max(job.cause_until, (job.cause_until + s.now) / 2))
                job.cause = cause
            job.cause_until = until


@register_jitable
def end_cause(s: Simulator, job_number: int, time: float) -> None:
    job = s.jobs[job_number]
    if time > job.cause_since:
        s.waits = with_room(s.waits, s.wait_count + 1)
        wait = s.waits[s.wait_count]
        wait.job, wait.cause, wait.seconds = job_number, job.cause, time - job.cause_since
        s.wait_count += 1
        job.cause_since = time


@register_jitable
def _cause(s: Simulator, job_number: int) -> int:
    job = s.jobs[job_number]
    first_counter = FIRST_SHORTAGE + len(s.amounts)
    counter = blocking_counter(s, job_number)
    if counter != NONE:
        return first_counter + counter
    if not find_nodes(s, job_number, ANY_NODE, True):
        return _shortage(s, job.request)
    if not find_nodes(s, job_number, UNRESERVED, True):
        counter = _limit_on_gpu_model(s, job_number)
        return RESERVATION if counter == NONE else first_counter + counter
    if job.stopped_by != NONE:
        return first_counter + job.stopped_by
    return NOT_YET_SEEN if job.arrival > s.last_main_pass else PRIORITY


@register_jitable
def _limit_on_gpu_model(s: Simulator, job_number: int) -> int:
    job = s.jobs[job_number]
    for entry in range(s.groups[job.group].first_limit, s.groups[job.group].end_limit):
        counter = s.counters[s.limits[entry].counter]
        if s.requests[job.request].takes_any_gpu and counter.kind == HELD and s.is_barred[counter.tres]:
            return s.limits[entry].counter
    return NONE


@register_jitable
def _shortage(s: Simulator, request_number: int) -> int:
    """Asks for the job's GRES, then its CPUs too, then its memory too, and names the first that is short."""
    request = s.requests[request_number]
    free, size, nodes, serves, members, gres = s.free, s.size, s.nodes, s.serves, s.members, s.gres
    when_empty = with_gres = with_cpus = 0
    for place in range(s.first_member[request.pool], s.first_member[request.pool + 1]):
        number = members[place]
        node = nodes[number]
        if not node.is_up or not serves[request.pool, node.kind]:
            continue
        if size[CPU, node.kind] < request.cpus or size[MEMORY, node.kind] < request.memory:
            continue
        units = possible = request.most_per_node
        for entry in range(request.first_gres, request.end_gres):
            units = min(units, max(free[gres[entry].tres, number], 0) // gres[entry].amount)
            possible = min(possible, size[gres[entry].tres, node.kind] // gres[entry].amount)
        when_empty += possible if possible <= 1 else min(possible, size[CPU, node.kind] // request.cpus)
        with_gres += units
        if free[CPU, number] >= request.cpus and not (request.is_exclusive and node.jobs):
            with_cpus += units if units <= 1 else min(units, free[CPU, number] // request.cpus)
    if when_empty < request.units:
        return NODES_DOWN
    if with_gres < request.units:
        return FIRST_SHORTAGE + gres[request.first_gres].tres
    return FIRST_SHORTAGE + (CPU if with_cpus < request.units else MEMORY)
