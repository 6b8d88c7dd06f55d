"""The event simulator: one pool of identical cores and one queue."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence
from heapq import heappop, heappush
from math import inf
from operator import attrgetter
from typing import Any

from corehours.replay.job import Job
from corehours.replay.policy import Policy
from corehours.replay.profile import Profile, Reserved

by_deadline = attrgetter("deadline")
# Once no job is left to arrive or end, alarms keep a replay going only for this long or this many times.
_PATIENCE_SECONDS = 400 * 86400
_PATIENCE_WAKINGS = 20_000
_NO_MORE = Job(0, inf, 0, 0, 0)


class Machine:
    """Events at the same instant happen in a fixed order. Jobs at their limit free their cores first. Then
    come the arrivals and then the ends, each followed by a scheduling pass, and last the alarm."""

    def __init__(self, policy: Policy, cores: int, reserved: Sequence[Reserved] = ()) -> None:
        self.now = 0.0
        self.cores = cores
        self.reserved = reserved
        self.free = cores
        self.waiting: list[Job] = []
        # In order of deadline.
        self.running: list[Job] = []
        # The free cores over time if every job runs to its limit. It is kept only if there are reservations.
        self.plan = Profile(cores, reserved) if reserved else None
        # Counts the times that cores came free or the capacity changed.
        self.releases = 0
        self.policy = policy
        # The number of cores that are not reserved now.
        self.capacity = cores
        calendar = Profile(cores, reserved)
        self._capacities = deque(zip(calendar.times[1:-1], calendar.free[1:], strict=True))
        self._ends: list[tuple[float, int, Job]] = []
        self._starts = 0
        self._events: deque[tuple[str, Job | None]] = deque()
        self._has_listener = type(policy).event is not Policy.event
        self._alarm = self._last_alarm = inf
        self._passes = [time for time, _ in self._capacities] + [inf]
        self._wake = self._passes[0]

    def fits(self, job: Job) -> bool:
        """Returns whether the job can start now and run to its limit without overlapping a reservation."""
        return job.cores <= self.free and (
            self.plan is None or job.cores <= self.plan.least(self.now, self.now + job.limit)
        )

    def start(self, job: Job) -> None:
        if job.state != "waiting" or job.cores > self.free or (self.plan and not self.fits(job)):
            cause = "does not fit" if job.state == "waiting" else f"is {job.state}"
            raise ValueError(f"job {job.id} cannot start: it {cause}")
        self.waiting.remove(job)
        self._launch(job)

    def set_alarm(self, time: float | None) -> None:
        """Asks for one `alarm` event, at once if `time` is past. It replaces any other; None cancels."""
        if time is not None and time <= self.now:
            # If an alarm sets another for the same instant, delay that by a second to avoid a loop.
            time = self.now + 1 if self.now == self._last_alarm else self.now
        self._alarm = inf if time is None else time
        self._wake = min(self._alarm, self._passes[0])

    def request_pass(self, time: float) -> None:
        if time > self.now and time not in self._passes:
            heappush(self._passes, time)
            self._wake = min(self._wake, time)

    def deliver_events(self) -> None:
        """Delivers the events that were queued while the policy was being called."""
        while self._events:
            self.policy.event(*self._events.popleft())

    def simulate(self, jobs: Sequence[Job]) -> None:
        """Sets each job's start and end. The jobs are in order of arrival."""
        if jobs:
            self.now = jobs[0].submit
            host: Any = self
            self.policy.host = host
            try:
                self.policy.start()
                self._follow(jobs)
                self.policy.stop()
            finally:
                self.policy.close()

    def _follow(self, jobs: Sequence[Job]) -> None:
        arrivals, ends = iter(jobs), self._ends
        arrive, release, run_pass = self._arrive, self._release, self._pass
        coming, arrival = next(arrivals), self.now
        idle_since, wakings = self.now, 0
        while True:
            now = ends[0][0] if ends and ends[0][0] < arrival else arrival
            if now < self._wake:
                idle_since, wakings = now, 0
            else:
                wakings = wakings + 1 if now == inf else 0
                idle_since = idle_since if wakings else now
                if wakings and self._is_over(idle_since, wakings):
                    return
                now = max(self._wake, self.now)
                self._change_capacity(now)
            self.now = now
            ending = []
            while ends and ends[0][0] == now:
                job = heappop(ends)[2]
                ending.append(job)
                if job.deadline == now:
                    release(job)
            while arrival == now:
                arrive(coming)
                run_pass()
                coming = next(arrivals, _NO_MORE)
                arrival = coming.submit
            for job in ending:
                if job.held:
                    release(job)
                job.state = "finished"
                if self._has_listener:
                    self._events.append(("finish", job))
                run_pass()
            if self._wake <= now:
                self._wake_up()

    def _is_over(self, idle_since: float, wakings: int) -> bool:
        if not self.waiting or self._wake == inf:
            return True
        return not self._capacities and (
            wakings > _PATIENCE_WAKINGS or self._wake > idle_since + _PATIENCE_SECONDS
        )

    def _change_capacity(self, now: float) -> None:
        while self._capacities and self._capacities[0][0] <= now:
            capacity = self._capacities.popleft()[1]
            self.free += capacity - self.capacity
            self.capacity = capacity
            self.releases += 1

    def _wake_up(self) -> None:
        while self._passes[0] <= self.now:
            heappop(self._passes)
        if self._alarm <= self.now:
            self._alarm, self._last_alarm = inf, self.now
            self._tell("alarm", None)
        self._wake = min(self._alarm, self._passes[0])
        self._pass()

    def _tell(self, event: str, job: Job | None) -> None:
        if self._has_listener:
            self._events.append((event, job))

    def _arrive(self, job: Job) -> None:
        self.waiting.append(job)
        if self._has_listener:
            self._events.append(("add", job))

    def _pass(self) -> None:
        if self._events:
            self.deliver_events()
        if self.waiting:
            self.policy.schedule()
            if self._events:
                self.deliver_events()

    def _launch(self, job: Job) -> None:
        now = self.now
        job.state, job.start, job.held = "running", now, job.cores + job.extra_cores
        job.deadline = now + job.limit
        job.end = now + job.run if job.run < job.limit else job.deadline
        self.free -= job.held
        self._starts += 1
        insort(self.running, job, key=by_deadline)
        heappush(self._ends, (job.end, self._starts, job))
        if self.plan:
            self.plan.forget_before(now)
            self.plan.add(now, job.deadline, -job.held)
        if self._has_listener:
            self._events.append(("start", job))

    def _release(self, job: Job) -> None:
        running = self.running
        del running[running.index(job, bisect_left(running, job.deadline, key=by_deadline))]
        if self.plan:
            self.plan.add(self.now, job.deadline, job.held)
        self.free += job.held
        job.held = 0
        self.releases += 1
