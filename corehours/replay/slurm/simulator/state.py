"""The arrays that the simulator works on."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.experimental import structref

# The first columns of every vector of TRES. GPUs by model, other GRES and licences follow.
CPU, MEMORY, NODE, BILLING, JOBS, GPU = range(6)
FIRST_TRES = ("cpu", "mem", "node", "billing", "jobs", "gres/gpu")
# What a counter limits: the amount in use, the minutes that running jobs have left, or all minutes so far.
HELD, RUN_MINUTES, MINUTES = range(3)
# Why a job waits. A TRES that is short follows these, and then come the counters.
NOT_YET_SEEN, PRIORITY, NODES_DOWN, RESERVATION, FIRST_SHORTAGE = range(5)
NONE = -1


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


JOB = _record(
    arrival=float,
    accrues_from=float,
    withdrawn=float,
    limit=float,
    run=float,
    fixed_priority=float,
    request=np.int32,
    group=np.int32,
    payer=np.int32,
    user=np.int32,
    array=np.int32,
    is_measured=bool,
    # The simulator fills in the rest.
    is_waiting=bool,
    priority=np.int64,
    start=float,
    first_allocation=np.int64,
    node_count=np.int32,
    # The counter that the nodes last chosen for it would have exceeded.
    stopped_by=np.int32,
    cause=np.int32,
    cause_since=float,
    cause_until=float,
)
# A request is `units` equal parts, of which a node takes at most `most_per_node`. The amounts are one part's.
REQUEST = _record(
    partition=np.int32,
    pool=np.int32,
    units=np.int64,
    most_per_node=np.int64,
    nodes=np.int64,
    cpus=np.int64,
    memory=np.int64,
    first_gres=np.int32,
    end_gres=np.int32,
    is_exclusive=bool,
    takes_any_gpu=bool,
)
GRES = _record(tres=np.int64, amount=np.int64)
PARTITION = _record(
    tier=np.int64,
    # Partitions that share nodes, directly or through others, have the same component.
    component=np.int64,
    prefers_empty_nodes=bool,
    is_closed=bool,
    tested=np.int64,
    booked=np.int64,
    last_candidate=np.int64,
)
# The jobs of one association, QOS and partition that ask for the same licences.
GROUP = _record(
    first_limit=np.int64,
    end_limit=np.int64,
    usage_factor=float,
    factor_counts_in_advance=bool,
    never_books=bool,
)
LIMIT = _record(counter=np.int64, is_checked=bool)
COUNTER = _record(
    tres=np.int64,
    kind=np.int64,
    most=float,
    held=float,
    # The sum of each running job's amount times its deadline.
    due=float,
    # The same sum for the time from the last recalculation to the start of each job that began since.
    late=float,
    meter=np.int64,
    # A limit on nodes counts a shared node once, in this row of `jobs_on_node`.
    node_row=np.int64,
    is_license=bool,
)
# Usage as of the last recalculation. `correction` allows for the starts and ends since.
METER = _record(usage=float, rate=float, correction=float)
NODE_STATE = _record(
    kind=np.int32,
    jobs=np.int32,
    first_booking=np.int32,
    next_reservation=np.int32,
    end_reservation=np.int32,
    is_up=bool,
    is_closed=bool,
    reserved_from=float,
    booked_from=float,
)
NODE_KIND = _record(threads=np.int64, weight=np.int64)
NODE_CHANGE = _record(time=float, node=np.int64, kind=np.int64, is_up=bool)
RESERVED = _record(start=float, end=float, known_from=float)
BOOKING = _record(start=float, end=float, next=np.int64)
RUNNING = _record(job=np.int64, deadline=float)
CANDIDATE = _record(node=np.int64, units=np.int64, cpus=np.int64, weight=np.int64, ready=float, start=float)
ALLOCATION = _record(job=np.int64, node=np.int64, cpus=np.int64)
WAIT = _record(job=np.int64, cause=np.int64, seconds=float)


class SchedulerSettings(NamedTuple):
    """Slurm's settings under its own names, with times in seconds. A count of 0 is no limit."""

    weight_age: float
    weight_fairshare: float
    max_age: float
    calc_period: float
    # The fraction of usage that is left after one such period.
    decay: float
    safe_limits: bool
    # If not, a job is charged only for the threads that it asked for, although it blocks whole cores.
    charges_whole_cores: bool
    default_queue_depth: int
    partition_job_depth: int
    sched_interval: float
    batch_sched_delay: float
    defer: bool
    assoc_limit_stop: bool
    pack_serial_at_end: bool
    bf_interval: float
    bf_window: float
    bf_window_linear: float
    bf_resolution: float
    bf_max_job_test: int
    bf_max_job_start: int
    bf_max_job_part: int
    bf_max_job_user: int
    bf_max_job_user_part: int
    bf_max_job_assoc: int
    bf_max_job_array_resv: int
    bf_job_part_count_reserve: int
    bf_min_prio_reserve: int
    bf_min_age_reserve: float
    # Before Slurm 25.05, a booking begins when the last of a whole batch of running jobs ends.
    books_after_batch: bool


@structref.register
class SimulatorType(types.StructRef):
    def preprocess_fields(self, fields: Any) -> Any:
        return tuple((name, types.unliteral(kind)) for name, kind in fields)


class Simulator(structref.StructRefProxy):
    """Compiled code sees these fields. Python keeps the arrays that it gave, and so sees their changes."""

    settings: SchedulerSettings
    jobs: np.ndarray
    requests: np.ndarray
    gres: np.ndarray
    # By request and TRES, the totals that limits are tested with.
    asked: np.ndarray
    partitions: np.ndarray
    # By partition and TRES. Of the TRES that compete, only the largest product counts.
    billing_weights: np.ndarray
    competes: np.ndarray
    is_gpu_model: np.ndarray

    nodes: np.ndarray
    kinds: np.ndarray
    # By TRES and kind, and by TRES and node.
    size: np.ndarray
    free: np.ndarray
    # A pool is the nodes of a partition that have some features. The first pools are the partitions.
    serves: np.ndarray
    members: np.ndarray
    first_member: np.ndarray
    node_changes: np.ndarray
    reservations: np.ndarray
    # By node, its jobs in order of deadline, and what each holds of each TRES.
    running: np.ndarray
    holds: np.ndarray

    groups: np.ndarray
    limits: np.ndarray
    counters: np.ndarray
    jobs_on_node: np.ndarray
    meters: np.ndarray
    resets: np.ndarray
    factors: np.ndarray

    queue: np.ndarray
    candidates: np.ndarray
    chosen: np.ndarray
    amounts: np.ndarray
    is_barred: np.ndarray
    bookings: np.ndarray
    allocations: np.ndarray
    waits: np.ndarray
    # What a pass of backfill has counted.
    tests_of_user: np.ndarray
    tests_of_payer: np.ndarray
    bookings_of_array: np.ndarray
    # After this time nothing is recorded that could let a waiting job start.
    horizon: float
    longest_limit: float

    # These change as it runs. `ends` is a heap of a time, whether it is a withdrawal, and a job.
    ends: Any
    now: float
    recalculated: float
    last_main_pass: float
    last_timed_pass: float
    last_backfill: float
    full_pass_phase: float
    next_main_pass: float
    next_full_pass: float
    next_backfill: float
    last_activity: float
    factors_are_stale: bool
    waiting: int
    in_order: int
    arrived: int
    unstarted: int
    node_changes_done: int
    resets_done: int
    booking_count: int
    allocation_count: int
    wait_count: int


FIELDS = tuple(Simulator.__annotations__)
structref.define_proxy(Simulator, SimulatorType, FIELDS)
