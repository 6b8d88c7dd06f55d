"""Finds and chooses nodes as select/cons_tres does without a topology."""

import numpy as np
from numba.extending import register_jitable

from corehours.replay.slurm.simulator.state import CPU, GPU, MEMORY, NONE, Simulator

# Which nodes a search leaves out.
ANY_NODE, UNRESERVED, MAIN_LOOP, BACKFILL = range(4)
# Fractions of a node are whole numbers, in parts of this.
_WHOLE_NODE = 2**32


@register_jitable
def find_nodes(s: Simulator, job_number: int, search: int, stop_early: bool) -> int:
    """Lists the nodes with room in `candidates`. Returns their number, or 0 if they are not enough."""
    job = s.jobs[job_number]
    request = s.requests[job.request]
    free, size, nodes, serves, gres = s.free, s.size, s.nodes, s.serves, s.gres
    members, candidates, kinds, is_barred = s.members, s.candidates, s.kinds, s.is_barred
    until, count, total = s.now + job.limit, 0, 0
    for place in range(s.first_member[request.pool], s.first_member[request.pool + 1]):
        number = members[place]
        if free[CPU, number] < request.cpus or free[MEMORY, number] < request.memory:
            continue
        node = nodes[number]
        if not node.is_up or not serves[request.pool, node.kind] or (request.is_exclusive and node.jobs):
            continue
        if search != ANY_NODE and node.reserved_from <= until:
            continue
        if (search == MAIN_LOOP and node.is_closed) or (search == BACKFILL and node.booked_from <= until):
            continue
        units = request.most_per_node
        if units > 1:
            units = min(units, free[CPU, number] // request.cpus)
            if request.memory:
                units = min(units, free[MEMORY, number] // request.memory)
        for entry in range(request.first_gres, request.end_gres):
            units = min(units, free[gres[entry].tres, number] // gres[entry].amount)
        if request.takes_any_gpu and search != ANY_NODE:
            for tres in range(GPU + 1, len(is_barred)):
                if is_barred[tres] and size[tres, node.kind]:
                    units = 0
        if units > 0:
            candidate = candidates[count]
            candidate.node, candidate.units, candidate.cpus = number, units, free[CPU, number]
            candidate.weight = 2 * kinds[node.kind].weight
            count, total = count + 1, total + units
            if stop_early and total >= request.units:
                break
    return count if total >= request.units else 0


@register_jitable
def choose_nodes(s: Simulator, request_number: int, count: int, units: int) -> int:
    """Takes this many units from the candidates into `chosen`, and returns the number of nodes."""
    request = s.requests[request_number]
    candidates, chosen = s.candidates, s.chosen
    is_serial = s.settings.pack_serial_at_end and request.units * request.cpus == 1
    wants_emptiest = s.partitions[request.partition].prefers_empty_nodes
    _set_cpus_to_compare(s, request_number, count, wants_emptiest)
    taken = 0
    while units > 0:
        if wants_emptiest or is_serial:
            first = _best_single_node(candidates, count, wants_emptiest)
            end = first + 1
        else:
            first, end = _best_row_of_nodes(candidates, count, units)
            alone = _tightest_fit(candidates, first, end, units)
            if alone != NONE:
                first, end = alone, alone + 1
        for place in range(first, end):
            if units > 0:
                chosen[taken].node = candidates[place].node
                chosen[taken].units = min(units, candidates[place].units)
                units -= chosen[taken].units
                candidates[place].units = 0
                taken += 1
    return taken


@register_jitable
def _set_cpus_to_compare(s: Simulator, request_number: int, count: int, wants_emptiest: bool) -> None:
    """LLN goes by the fraction that is free. A job with GRES sees only the cores that it would use."""
    request, candidates, nodes, kinds, size = (
        s.requests[request_number],
        s.candidates,
        s.nodes,
        s.kinds,
        s.size,
    )
    if not wants_emptiest and (request.is_exclusive or request.first_gres == request.end_gres):
        return
    for place in range(count):
        candidate = candidates[place]
        kind = nodes[candidate.node].kind
        if wants_emptiest:
            candidate.cpus = candidate.cpus * _WHOLE_NODE // size[CPU, kind]
        else:
            threads = kinds[kind].threads
            candidate.cpus = -(-min(candidate.units, request.units) * request.cpus // threads) * threads


@register_jitable
def _best_row_of_nodes(candidates: np.ndarray, count: int, units: int) -> tuple[int, int]:
    """Of the consecutive nodes with the lowest weight, the fewest CPUs that suffice, or else the most."""
    best_first, best_end, best_cpus, best_suffices = NONE, NONE, 0, False
    first = 0
    while first < count:
        end, cpus, offered = first, 0, 0
        while (
            end < count
            and candidates[end].units > 0
            and candidates[end].node - candidates[first].node == end - first
            and candidates[end].weight == candidates[first].weight
        ):
            cpus, offered, end = cpus + candidates[end].cpus, offered + candidates[end].units, end + 1
        if end > first:
            suffices = offered >= units
            if best_first == NONE or candidates[first].weight != candidates[best_first].weight:
                is_better = best_first == NONE or candidates[first].weight < candidates[best_first].weight
            elif suffices != best_suffices:
                is_better = suffices
            else:
                is_better = cpus < best_cpus if suffices else cpus > best_cpus
            if is_better:
                best_first, best_end, best_cpus, best_suffices = first, end, cpus, suffices
        first = max(end, first + 1)
    return best_first, best_end


@register_jitable
def _tightest_fit(candidates: np.ndarray, first: int, end: int, units: int) -> int:
    best = NONE
    for place in range(first, end):
        if candidates[place].units >= units and (
            best == NONE or candidates[place].cpus < candidates[best].cpus
        ):
            best = place
    return best


@register_jitable
def _best_single_node(candidates: np.ndarray, count: int, wants_emptiest: bool) -> int:
    """Of the nodes with the lowest weight, the emptiest or else the last."""
    best = NONE
    for place in range(count):
        candidate = candidates[place]
        if candidate.units == 0:
            continue
        if best == NONE or candidate.weight < candidates[best].weight:
            best = place
        elif candidate.weight == candidates[best].weight:
            is_better = not wants_emptiest or candidate.cpus > candidates[best].cpus
            best = place if is_better else best
    return best
