"""Books whole nodes for a waiting job, at the earliest time at which backfill expects them to be free."""

import numpy as np
from numba.extending import register_jitable

from corehours.replay.slurm.simulator.placement import choose_nodes
from corehours.replay.slurm.simulator.running import with_room
from corehours.replay.slurm.simulator.state import CPU, MEMORY, NONE, Simulator

# Slurm lets running jobs end in batches. The first is this wide, and each later one twice as wide.
_BATCH_SECONDS = 30


@register_jitable
def clear_bookings(s: Simulator) -> None:
    """Only the reservations stay."""
    s.booking_count = 0
    nodes, reservations = s.nodes, s.reservations
    last = s.now + s.settings.bf_window + s.longest_limit
    for number in range(len(nodes)):
        node = nodes[number]
        node.first_booking, node.booked_from = NONE, np.inf
        for entry in range(node.next_reservation, node.end_reservation):
            if reservations[entry].start > last:
                break
            if reservations[entry].known_from <= s.now < reservations[entry].end:
                _book_node(s, number, reservations[entry].start, reservations[entry].end)


@register_jitable
def _book_node(s: Simulator, number: int, start: float, end: float) -> None:
    if s.booking_count == len(s.bookings):
        s.bookings = with_room(s.bookings, s.booking_count + 1)
    node, bookings, new = s.nodes[number], s.bookings, s.booking_count
    s.booking_count += 1
    before, after = NONE, node.first_booking
    while after != NONE and bookings[after].start < start:
        before, after = after, bookings[after].next
    bookings[new].start, bookings[new].end, bookings[new].next = start, end, after
    if before == NONE:
        node.first_booking, node.booked_from = new, start
    else:
        bookings[before].next = new


@register_jitable
def book(s: Simulator, job_number: int) -> bool:
    """Returns False if the job cannot start within the window."""
    job, settings = s.jobs[job_number], s.settings
    request, candidates = s.requests[job.request], s.candidates
    count = _when_nodes_have_room(s, job.request)
    if count < request.nodes:
        return False
    start = _first_common_gap(s, count, request.nodes, job.limit)
    if start == np.inf:
        return False
    # The batch in which it could start lets further jobs end, and Slurm chooses among all their nodes.
    last_end = _end_of_batch(s, count, start)
    if last_end > start:
        for place in range(count):
            candidates[place].start = max(candidates[place].start, last_end)
        later = _first_common_gap(s, count, request.nodes, job.limit)
        if later == np.inf:
            return False
        start = later
    taken = choose_nodes(s, job.request, _keep_those_free_at(s, count, start), request.nodes)
    if not settings.books_after_batch:
        start = _first_gap_of_chosen(s, job_number, taken)
    if start > s.now + settings.bf_window:
        return False
    step = settings.bf_resolution
    first, end = np.floor(start / step) * step, (np.floor((start + job.limit) / step) + 1) * step
    for place in range(taken):
        _book_node(s, s.chosen[place].node, first, end)
    return True


@register_jitable
def _when_nodes_have_room(s: Simulator, request_number: int) -> int:
    """Lists the nodes that could take their share of the job, and when, if running jobs last their limit."""
    request = s.requests[request_number]
    free, nodes, serves, members, gres = s.free, s.nodes, s.serves, s.members, s.gres
    running, holds, candidates, size = s.running, s.holds, s.candidates, s.size
    share, now, count = -(-request.units // request.nodes), s.now, 0
    for place in range(s.first_member[request.pool], s.first_member[request.pool + 1]):
        number = members[place]
        node = nodes[number]
        if not node.is_up or not serves[request.pool, node.kind]:
            continue
        ended = node.jobs if request.is_exclusive else 0
        for entry in range(request.first_gres - 2, request.end_gres):
            if entry < request.first_gres:
                is_cpu = entry == request.first_gres - 2
                tres, amount = (CPU, request.cpus) if is_cpu else (MEMORY, request.memory)
            else:
                tres, amount = gres[entry].tres, gres[entry].amount
            if amount > size[tres, node.kind]:
                ended = NONE
                break
            lacking, slot = min(share * amount, size[tres, node.kind]) - free[tres, number], 0
            while lacking > 0 and slot < node.jobs:
                lacking, slot = lacking - holds[number, slot, tres], slot + 1
            ended = max(ended, slot)
        if ended != NONE:
            candidate = candidates[count]
            # A job that is past its limit is expected to end at any moment.
            candidate.ready = max(running[number, ended - 1].deadline, now + 1) if ended else now
            candidate.node, candidate.start = number, candidate.ready
            count += 1
    return count


@register_jitable
def _first_gap(bookings: np.ndarray, entry: int, time: float, length: float) -> float:
    while entry != NONE and bookings[entry].start <= time + length:
        time, entry = max(time, bookings[entry].end), bookings[entry].next
    return time


@register_jitable
def _first_common_gap(s: Simulator, count: int, needed: int, length: float) -> float:
    """The first time at which enough candidates are unbooked for so long. Their `start` is then that time."""
    candidates, nodes, bookings = s.candidates, s.nodes, s.bookings
    earliest, time = np.empty(needed), s.now
    while time <= s.now + s.settings.bf_window:
        for rank in range(needed):
            earliest[rank] = np.inf
        for place in range(count):
            candidate = candidates[place]
            start = max(candidate.start, time)
            if start <= earliest[needed - 1]:
                start = _first_gap(bookings, nodes[candidate.node].first_booking, start, length)
                candidate.start, rank = start, needed - 1
                if start < earliest[rank]:
                    while rank and earliest[rank - 1] > start:
                        earliest[rank], rank = earliest[rank - 1], rank - 1
                    earliest[rank] = start
        if earliest[0] == earliest[needed - 1]:
            return earliest[0]
        time = earliest[needed - 1]
    return np.inf


@register_jitable
def _end_of_batch(s: Simulator, count: int, start: float) -> float:
    """If the start waits for a running job, the last deadline in that job's batch."""
    candidates, nodes, running, now = s.candidates, s.nodes, s.running, s.now
    first_end, waits_for_job = np.inf, False
    for place in range(count):
        number = candidates[place].node
        waits_for_job |= candidates[place].ready == start and start > now
        if nodes[number].jobs:
            first_end = min(first_end, max(running[number, 0].deadline, now))
    if not waits_for_job:
        return start
    aligned, width = (np.floor(first_end / _BATCH_SECONDS) + 1) * _BATCH_SECONDS, float(_BATCH_SECONDS)
    step = s.settings.bf_window_linear
    if step:
        width += max(np.ceil((start - aligned - width) / step), 0) * step
    while aligned + width < start:
        width *= 2
    last = start
    for place in range(count):
        number = candidates[place].node
        for slot in range(nodes[number].jobs):
            if running[number, slot].deadline > aligned + width:
                break
            last = max(last, running[number, slot].deadline)
    return last


@register_jitable
def _keep_those_free_at(s: Simulator, count: int, time: float) -> int:
    candidates, nodes, running, holds, free, kinds = (
        s.candidates,
        s.nodes,
        s.running,
        s.holds,
        s.free,
        s.kinds,
    )
    kept = 0
    for place in range(count):
        if candidates[place].start == time:
            number, cpus = candidates[place].node, free[CPU, candidates[place].node]
            for slot in range(nodes[number].jobs):
                cpus += holds[number, slot, CPU] if running[number, slot].deadline <= time else 0
            candidate = candidates[kept]
            candidate.node, candidate.units, candidate.cpus = number, 1, cpus
            candidate.ready, candidate.weight = candidates[place].ready, 2 * kinds[nodes[number].kind].weight
            kept += 1
    return kept


@register_jitable
def _first_gap_of_chosen(s: Simulator, job_number: int, taken: int) -> float:
    candidates, time, before = s.candidates, s.now, -np.inf
    for place in range(taken):
        found = 0
        while candidates[found].node != s.chosen[place].node:
            found += 1
        time = max(time, candidates[found].ready)
    while time > before:
        before = time
        for place in range(taken):
            first = s.nodes[s.chosen[place].node].first_booking
            time = _first_gap(s.bookings, first, time, s.jobs[job_number].limit)
    return time
