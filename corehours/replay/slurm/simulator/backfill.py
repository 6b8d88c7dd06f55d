"""One pass of Slurm's backfill scheduler, which makes its plan afresh each time."""

from numba.extending import register_jitable

from corehours.replay.slurm.simulator.booking import book, clear_bookings
from corehours.replay.slurm.simulator.counters import blocking_counter
from corehours.replay.slurm.simulator.placement import BACKFILL, find_nodes
from corehours.replay.slurm.simulator.queue import are_alike, may_hold_nodes
from corehours.replay.slurm.simulator.running import NO_ROOM, STARTED, try_to_start
from corehours.replay.slurm.simulator.state import JOBS, NONE, Simulator


@register_jitable
def backfill_pass(s: Simulator) -> bool:
    """In order, each job starts if that upsets no booking, and else books nodes. True if any started."""
    settings, partitions, jobs, queue = s.settings, s.partitions, s.jobs, s.queue
    _reset(s)
    tested = started = 0
    for place in range(s.waiting):
        number = queue[place]
        job = jobs[number]
        partition = partitions[s.requests[job.request].partition]
        if job.array != NONE and s.bookings_of_array[job.array] >= settings.bf_max_job_array_resv:
            continue
        counter = blocking_counter(s, number)
        # Slurm looks at the number of jobs first, and at the other limits only after it has tested the job.
        if (counter != NONE and s.counters[counter].tres == JOBS) or _is_over_quota(s, number):
            continue
        is_placed = False
        if counter == NONE or not s.counters[counter].is_license:
            tested += 1
        if counter == NONE and place <= partitions[partition.component].last_candidate:
            result = try_to_start(s, number, BACKFILL)
            is_placed = result == STARTED
            started += is_placed
            if result == NO_ROOM and _may_book(s, number) and _matters(s, partition.component, place):
                is_placed = book(s, number)
                partition.booked += is_placed
        if job.array != NONE and job.is_waiting:
            s.bookings_of_array[job.array] += 1 if is_placed else settings.bf_max_job_array_resv
        if tested >= settings.bf_max_job_test or 0 < settings.bf_max_job_start <= started:
            break
    return started > 0


@register_jitable
def _reset(s: Simulator) -> None:
    clear_bookings(s)
    partitions, jobs, queue, requests = s.partitions, s.jobs, s.queue, s.requests
    tests_of_user, tests_of_payer, bookings_of_array = s.tests_of_user, s.tests_of_payer, s.bookings_of_array
    for number in range(len(partitions)):
        partition = partitions[number]
        partition.tested, partition.booked, partition.last_candidate = 0, 0, s.waiting - 1
    for place in range(s.waiting):
        job = jobs[queue[place]]
        tests_of_user[job.user, requests[job.request].partition] = tests_of_user[job.user, -1] = 0
        tests_of_payer[job.payer] = bookings_of_array[job.array] = 0


@register_jitable
def _is_over_quota(s: Simulator, job_number: int) -> bool:
    """Counts the job as tested, unless its partition or its owner has had enough tests."""
    job, settings = s.jobs[job_number], s.settings
    number = s.requests[job.request].partition
    tests = s.tests_of_user[job.user]
    if (
        0 < settings.bf_max_job_user_part <= tests[number]
        or 0 < settings.bf_max_job_part <= s.partitions[number].tested
        or 0 < settings.bf_max_job_assoc <= s.tests_of_payer[job.payer]
        or 0 < settings.bf_max_job_user <= tests[-1]
    ):
        return True
    tests[number] += 1
    tests[-1] += 1
    s.partitions[number].tested += 1
    s.tests_of_payer[job.payer] += 1
    return False


@register_jitable
def _may_book(s: Simulator, job_number: int) -> bool:
    job = s.jobs[job_number]
    has_had_enough = (
        0 < s.settings.bf_job_part_count_reserve <= s.partitions[s.requests[job.request].partition].booked
    )
    return not has_had_enough and not s.groups[job.group].never_books and may_hold_nodes(s, job_number)


@register_jitable
def _matters(s: Simulator, component: int, place: int) -> bool:
    """A booking matters only while a later job on the same nodes could start. Most passes end early so."""
    partitions, jobs, queue, requests = s.partitions, s.jobs, s.queue, s.requests
    own = partitions[component]
    while own.last_candidate > place:
        number = queue[own.last_candidate]
        is_neighbour = partitions[requests[jobs[number].request].partition].component == component
        if is_neighbour and blocking_counter(s, number) == NONE and find_nodes(s, number, BACKFILL, True):
            return True
        while own.last_candidate > place and are_alike(jobs, number, queue[own.last_candidate]):
            own.last_candidate -= 1
    return False
