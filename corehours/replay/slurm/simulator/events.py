"""Moves from event to event, and calls the two schedulers when Slurm would."""

import heapq

import numpy as np
from numba.extending import register_jitable

from corehours.replay.slurm.simulator.backfill import backfill_pass
from corehours.replay.slurm.simulator.causes import end_cause, note_causes
from corehours.replay.slurm.simulator.counters import recalculate_usage
from corehours.replay.slurm.simulator.queue import any_could_start, drop_those_gone, main_pass, put_in_order
from corehours.replay.slurm.simulator.running import finish, measure_out, start
from corehours.replay.slurm.simulator.state import CPU, Simulator

DONE, NEEDS_FACTORS, PAUSED = range(3)
# Python can notice Ctrl-C only between calls.
_EVENTS_IN_A_CALL = 20_000
# With nothing running for this many recalculations, both schedulers have had their turn.
_IDLE_PERIODS = 3


@register_jitable
def place_running_jobs(s: Simulator, allocations: np.ndarray) -> None:
    """The first jobs have their `start`, and these are their nodes, with the units on each as `cpus`."""
    _change_nodes(s)
    entry = 0
    while s.arrived < len(s.jobs) and not np.isnan(s.jobs[s.arrived].start):
        count = 0
        while entry < len(allocations) and allocations[entry].job == s.arrived:
            node = allocations[entry].node
            if s.free[CPU, node] > 0:
                s.chosen[count].node, s.chosen[count].units = node, allocations[entry].cpus
                count += 1
            entry += 1
        measure_out(s, s.arrived, count)
        start(s, s.arrived, count, s.jobs[s.arrived].start)
        s.arrived += 1


@register_jitable
def advance(s: Simulator) -> int:
    settings = s.settings
    for _ in range(_EVENTS_IN_A_CALL):
        if min(s.next_main_pass, s.next_full_pass, s.next_backfill) <= s.now and not _schedule(s):
            return NEEDS_FACTORS
        is_idle = not len(s.ends) and s.arrived == len(s.jobs)
        patience = _IDLE_PERIODS * max(settings.calc_period, min(settings.bf_interval, settings.bf_window))
        if not s.unstarted or (is_idle and s.now > max(s.horizon, s.last_activity) + patience):
            return DONE
        time = _next_event(s)
        if time > s.now:
            note_causes(s, time)
            s.now = time
        _end_jobs(s)
        _change_nodes(s)
        _add_arrivals(s)
        if s.now >= s.recalculated + settings.calc_period:
            recalculate_usage(s)
            s.in_order, s.factors_are_stale = 0, settings.weight_fairshare > 0
            _set_timers(s, False)
    return PAUSED


@register_jitable
def _next_event(s: Simulator) -> float:
    time = min(s.next_main_pass, s.next_full_pass, s.next_backfill, s.recalculated + s.settings.calc_period)
    if len(s.ends):
        time = min(time, s.ends[0][0])
    if s.arrived < len(s.jobs):
        time = min(time, s.jobs[s.arrived].arrival)
    if s.node_changes_done < len(s.node_changes):
        time = min(time, s.node_changes[s.node_changes_done].time)
    return max(time, s.now)


@register_jitable
def _set_timers(s: Simulator, asks_for_pass: bool) -> None:
    """After a change. The controller looks at its timers once a second. Without a change, no pass is run."""
    if not s.waiting:
        return
    settings, next_second = s.settings, np.floor(s.now) + 1
    if asks_for_pass:
        due = max(next_second, s.last_timed_pass + settings.batch_sched_delay)
        s.next_main_pass = min(s.next_main_pass, due)
    if s.next_full_pass == np.inf and settings.sched_interval < np.inf:
        s.next_full_pass = next_second + (s.full_pass_phase - next_second) % settings.sched_interval
    if s.next_backfill == np.inf and settings.bf_interval < np.inf:
        s.next_backfill = max(
            s.last_backfill + settings.bf_interval, s.now + 1 - (s.now - s.last_backfill) % 1
        )


@register_jitable
def _schedule(s: Simulator) -> bool:
    """Returns False, having done nothing, if it needs new fair-share factors first."""
    is_full, is_backfill = s.next_full_pass <= s.now, s.next_backfill <= s.now
    is_main = is_full or s.next_main_pass <= s.now
    has_work = s.waiting > 0
    # A job that waits alone needs no priority, unless that decides whether it may hold nodes.
    if has_work and s.factors_are_stale and (s.waiting > 1 or s.settings.bf_min_prio_reserve):
        has_work = any_could_start(s)
        if has_work:
            return False
    if is_main:
        s.last_main_pass, s.next_main_pass = s.now, np.inf
        # The pass that follows a job's end does not count as one of the timer's.
        if is_full or s.last_activity < s.now:
            s.last_timed_pass = s.now
    if is_full:
        s.next_full_pass = np.inf
    if is_backfill:
        s.last_backfill, s.next_backfill = s.now, np.inf
    if has_work:
        put_in_order(s)
        if is_main and main_pass(s, s.waiting if is_full else s.settings.default_queue_depth):
            _after_starts(s)
        if is_backfill and backfill_pass(s):
            _after_starts(s)
    return True


@register_jitable
def _after_starts(s: Simulator) -> None:
    jobs, queue = s.jobs, s.queue
    for place in range(s.waiting):
        if jobs[queue[place]].is_measured and not jobs[queue[place]].is_waiting:
            end_cause(s, queue[place], s.now)
    drop_those_gone(s)
    _set_timers(s, False)


@register_jitable
def _end_jobs(s: Simulator) -> None:
    while len(s.ends) and s.ends[0][0] <= s.now:
        _, is_withdrawal, number = heapq.heappop(s.ends)
        if not is_withdrawal:
            finish(s, number)
            if s.waiting and not s.settings.defer:
                s.next_main_pass = s.now
        elif s.jobs[number].is_waiting:
            s.jobs[number].is_waiting = False
            drop_those_gone(s)
        s.last_activity = s.now
        _set_timers(s, True)


@register_jitable
def _add_arrivals(s: Simulator) -> None:
    while s.arrived < len(s.jobs) and s.jobs[s.arrived].arrival <= s.now:
        job = s.jobs[s.arrived]
        job.is_waiting = True
        job.cause_since, job.cause_until = np.floor(job.arrival), job.arrival
        if job.withdrawn < np.inf:
            heapq.heappush(s.ends, (job.withdrawn, True, s.arrived))
        s.queue[s.waiting] = s.arrived
        s.waiting, s.arrived, s.last_activity = s.waiting + 1, s.arrived + 1, s.now
        _set_timers(s, True)


@register_jitable
def _change_nodes(s: Simulator) -> None:
    """Jobs on a node that goes down or shrinks carry on. A reservation's making and end are changes too."""
    while s.node_changes_done < len(s.node_changes) and s.node_changes[s.node_changes_done].time <= s.now:
        change = s.node_changes[s.node_changes_done]
        node = s.nodes[change.node]
        for tres in range(len(s.free)):
            s.free[tres, change.node] += s.size[tres, change.kind] - s.size[tres, node.kind]
        node.kind, node.is_up, node.reserved_from = change.kind, change.is_up, np.inf
        while (
            node.next_reservation < node.end_reservation
            and s.reservations[node.next_reservation].end <= s.now
        ):
            node.next_reservation += 1
        for entry in range(node.next_reservation, node.end_reservation):
            if s.reservations[entry].known_from <= s.now < s.reservations[entry].end:
                node.reserved_from = s.reservations[entry].start
                break
        s.node_changes_done += 1
        _set_timers(s, True)
