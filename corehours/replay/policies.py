"""The classic policies."""

from collections.abc import Sequence
from math import inf

from corehours.replay.job import Job
from corehours.replay.policy import Policy
from corehours.replay.profile import Profile


class Fcfs(Policy):
    """Starts the head of the queue while it fits."""

    def schedule(self) -> None:
        host, waiting = self.host, self.host.waiting
        while waiting and host.fits(waiting[0]):
            host.start(waiting[0])


class Easy(Policy):
    """Lets a job overtake if that cannot delay the head of the queue."""

    _releases_seen = -1

    def schedule(self) -> None:
        host = self.host
        if host.free:
            # If no core was freed since the last pass, only the job that just arrived can start.
            is_arrival = self._releases_seen == host.releases
            self.backfill(host.waiting, host.waiting[-1:] if is_arrival and not host.plan else None)
        self._releases_seen = host.releases

    def backfill(self, queue: list[Job], candidates: Sequence[Job] | None = None) -> None:
        """`queue` must be the host's own list, already sorted by priority."""
        host = self.host
        while queue and queue[0].cores <= host.free and (not host.plan or host.fits(queue[0])):
            host.start(queue[0])
        free = host.free
        if len(queue) < 2 or not free:
            return
        narrow = [job for job in candidates or queue if job.cores <= free]
        if not narrow:
            return
        if host.plan:
            self._backfill_around_reservations(host.plan, queue[0], narrow)
            return
        shadow, spare = inf, free - queue[0].cores
        for job in host.running:
            if job.deadline > shadow:
                break
            spare += job.held
            if spare >= 0:
                shadow = job.deadline
        now = host.now
        for job in narrow:
            if job.cores <= host.free:
                if now + job.limit <= shadow:
                    host.start(job)
                elif job.cores <= spare:
                    spare -= job.cores
                    host.start(job)

    def _backfill_around_reservations(self, plan: Profile, head: Job, narrow: list[Job]) -> None:
        plan.forget_before(self.host.now)
        slot = plan.earliest(head.cores, head.limit)
        plan.add(slot, slot + head.limit, -head.cores)
        for job in narrow:
            if job is not head and self.host.fits(job):
                self.host.start(job)
        plan.add(slot, slot + head.limit, head.cores)


class Conservative(Policy):
    """Promises every job a start on arrival, and only ever moves a promise earlier."""

    def start(self) -> None:
        self._plan = Profile(self.host.cores, self.host.reserved)
        # In order of arrival.
        self.promises: dict[Job, float] = {}
        # Jobs with the same promise start in the order in which they got it.
        self._turns: dict[Job, int] = {}
        self._turn = 0
        self._is_compact = True
        self._soonest = inf

    def schedule(self) -> None:
        """Does nothing, because `event` does all the work."""

    def event(self, name: str, job: Job | None) -> None:
        if name == "start":
            return
        now, soonest = self.host.now, self._soonest
        self._plan.forget_before(now)
        if job is None:
            self._start_due(now)
        elif name == "add":
            self._book(job, self._plan.earliest(job.cores, job.limit))
        elif job.deadline > now or not self._is_compact:
            self._plan.add(now, job.deadline, job.cores)
            self._compress(now)
        if self._soonest != soonest:
            self.host.set_alarm(self._soonest)

    def _book(self, job: Job, slot: float) -> None:
        self._plan.add(slot, slot + job.limit, -job.cores)
        self.promises[job] = slot
        self._turn = self._turns[job] = self._turn + 1
        if slot < self._soonest:
            self._soonest = slot

    def _compress(self, now: float) -> None:
        plan, self._is_compact = self._plan, True
        for job, promise in self.promises.items():
            if promise > now:
                slot = plan.earliest(job.cores, job.limit, promise)
                if slot < promise:
                    plan.add(promise, promise + job.limit, job.cores)
                    self._book(job, slot)
                    self._is_compact = False

    def _start_due(self, now: float) -> None:
        due = [job for job, promise in self.promises.items() if promise <= now]
        for job in sorted(due, key=self._turns.__getitem__):
            del self.promises[job], self._turns[job]
            self.host.start(job)
        self._soonest = min(self.promises.values(), default=inf)
