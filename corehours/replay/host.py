"""The simulator with Cleo's full interface, on which users' Python policies and Cleo modules run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple
from heapq import heapify
from typing import Any
from zoneinfo import ZoneInfo

from corehours.core.errors import CorehoursError
from corehours.replay.clock import Recurrence, Windows
from corehours.replay.config import Config
from corehours.replay.job import Job
from corehours.replay.limits import IMPOSSIBLE, broken_rule
from corehours.replay.machine import Machine, by_deadline
from corehours.replay.policy import Policy
from corehours.replay.processors import Processors, node_of, processor_names
from corehours.replay.profile import Reserved

MOST_CALLS_PER_PASS = 10
_MOST_PRIORITY_EVENTS = 1000
_SERVER = "__internal__"
_FAILED_START = f"{_SERVER}:failed start"


class Host(Machine):
    MODE_RUN_ALLOW = 1
    MODE_QUEUE_ALLOW = 8

    def __init__(
        self,
        policy: Policy,
        cores: int,
        reserved: Sequence[Reserved] = (),
        *,
        name: str = "",
        config: Config | None = None,
        zone: str = "UTC",
        cores_per_node: int | None = None,
        log: Callable[[float, str], None] | None = None,
    ) -> None:
        super().__init__(policy, cores, reserved)
        # The name of the policy's file, under which its settings appear in [mod].
        self.name = name
        self.config = config or Config()
        self.zone = ZoneInfo(zone)
        self.windows = Windows(self.config.windows, self.zone)
        self.mode = self.MODE_RUN_ALLOW | self.MODE_QUEUE_ALLOW
        self.follows_guide = False
        # Every job that has arrived, by id.
        self.jobs: dict[int, Job] = {}
        self.attributes: dict[Job, dict[str, Any]] = defaultdict(dict)
        self.gathering: list[Job] = []
        self.failed_starts: Counter[str] = Counter()
        self.writer = log
        # The jobs that changed since the Perl process was last updated.
        self.changed: dict[Job, None] = {}
        self._revision = 0
        self._timers: dict[Recurrence, float] = {}
        self._names = lambda: processor_names(cores, cores_per_node, self.config.processors)
        self._processors: Processors | None = None
        self._blocked_by_server: dict[Job, str] = {}
        self._is_in_priority_order = False

    @property
    def processors(self) -> Processors:
        # Tracking processors by name is slow, so it starts only when a policy first asks for them.
        if self._processors is None:
            self._processors = Processors(self._names())
            for job in self.running:
                self._processors.take(job, self._processors.unused[: job.held])
        return self._processors

    def free_processors(self) -> list[str]:
        return self.processors.unused[: max(0, self.free)]

    def setting(self, name: str, user: str = "") -> str | None:
        """Returns one of the policy's own settings in [mod]."""
        return self.config.module_setting(self.name, name, user)

    def job_setting(self, job: Job, name: str) -> Any:
        own = self.attributes.get(job)
        return own[name] if own and name in own else self.config.get(name, job.user)

    def add_timer(self, when: Recurrence) -> None:
        """Asks for an `alarm` event at each matching local time, but at most once an hour."""
        self._timers[when] = when.after(self.now, self.zone)
        self.request_pass(self._timers[when])

    def remove_timers(self, like: Recurrence) -> None:
        """Removes the timers that match `like` in every field that is not None."""
        for timer in list(self._timers):
            if all(part in (None, own) for part, own in zip(astuple(like), astuple(timer), strict=True)):
                del self._timers[timer]

    def log(self, text: str) -> None:
        if self.writer:
            self.writer(self.now, text)

    def start(self, job: Job, processors: Sequence[str] = ()) -> None:
        """Starts a job without checking limits. If its processors are not free, it is blocked this pass."""
        if job.state != "waiting":
            raise ValueError(f"job {job.id} cannot start: it is {job.state}")
        if job.cores > self.free:
            raise ValueError(
                f"job {job.id} cannot start: it needs {job.cores} cores and {self.free} are free"
            )
        if reason := self._place(job, processors) if self.fits(job) else "it would run into a reservation":
            self.failed_starts[reason] += 1
            self._block_as_server(job, _FAILED_START)

    def gather(self, job: Job) -> None:
        """Takes a job off the queue and lets it collect cores as they come free, until it can start."""
        if job.cores > self.cores or self.plan:
            self.failed_starts["it does not fit"] += 1
            self._block_as_server(job, _FAILED_START)
            return
        self.waiting.remove(job)
        job.state, job.held = "gathering", job.cores
        self.free -= job.held
        self.gathering.append(job)
        self.touch(job)

    def block(self, job: Job, reason: str, who: str = "scheduler") -> None:
        if f"{who}:{reason}" not in job.blocks:
            job.blocks += (f"{who}:{reason}",)
            self.touch(job)

    def unblock(self, job: Job, reason: str) -> None:
        """Lifts the blocks with this reason, or all for `Total`."""
        self.set_blocks(job, [b for b in job.blocks if reason not in ("Total", b, b.partition(":")[2])])

    def set_blocks(self, job: Job, blocks: Sequence[str]) -> None:
        if tuple(blocks) != job.blocks:
            job.blocks = tuple(blocks)
            self.touch(job)

    def move(self, job: Job, position: int) -> None:
        """Moves a waiting job to this index in the queue."""
        self.waiting.remove(job)
        self.waiting.insert(position, job)
        self.touch(job)

    def set_priority(self, job: Job, priority: float) -> None:
        if priority != job.priority:
            job.previous_priority, job.priority = job.priority, priority
            self._is_in_priority_order = True
            if job.state == "waiting":
                self.waiting.remove(job)
                self._enqueue(job)
            self._tell("priority", job)

    def set_limit(self, job: Job, seconds: float) -> None:
        """The job is stopped when it has run this long."""
        self.touch(job)
        if job.start is None:
            job.limit = seconds
        elif job.end > self.now:
            deadline = max(self.now, job.start + seconds)
            if self.plan:
                self.plan.add(self.now, job.deadline, job.held)
                # A longer limit still ends where a reservation needs the cores.
                while deadline > job.deadline and self.plan.least(self.now, deadline) < job.held:
                    deadline = max(job.deadline, *(time for time in self.plan.times if time < deadline))
                self.plan.add(self.now, deadline, -job.held)
            job.limit, job.deadline = deadline - job.start, deadline
            job.end = min(job.start + job.run, deadline)
            self.running.sort(key=by_deadline)
            self._ends[:] = [(other.end, turn, other) for _, turn, other in self._ends]
            heapify(self._ends)

    def delete(self, job: Job) -> None:
        """Removes a waiting job for good."""
        self.waiting.remove(job)
        job.state = "deleted"
        self.touch(job)
        self._tell("delete", job)

    def violates(self, job: Job, block: bool = False, delete: bool = True) -> int:
        """Returns 0 if the job may run, 1 if it is blocked or breaks a rule, and 2 if it can never run."""
        if job.blocks:
            return 1
        reason = broken_rule(self, job) if job.state == "waiting" else None
        if reason == IMPOSSIBLE:
            if delete:
                self.delete(job)
            return 2
        if reason and block:
            self._block_as_server(job, f"{_SERVER}:{reason}")
        return int(reason is not None)

    def lift_blocks(self, is_new_pass: bool = False) -> None:
        """Lifts the blocks that the host itself set, if their cause has gone."""
        for job, block in list(self._blocked_by_server.items()):
            if job.state == "waiting" and block in job.blocks:
                if block == _FAILED_START and not is_new_pass:
                    continue
                if block != _FAILED_START and block == f"{_SERVER}:{broken_rule(self, job)}":
                    continue
            del self._blocked_by_server[job]
            self.set_blocks(job, [other for other in job.blocks if other != block])

    def deliver_events(self) -> None:
        # Only priority events can repeat for a job, so only they can cause an endless loop.
        changes: dict[Job, int] = {}
        while self._events:
            name, job = self._events.popleft()
            if job and name == "priority":
                changes[job] = changes.get(job, 0) + 1
                if changes[job] > _MOST_PRIORITY_EVENTS:
                    raise CorehoursError(
                        f"{self.name} loops for ever: it answers each `priority` event of job {job.id} "
                        "with another change of priority; correct the policy"
                    )
            self.policy.event(name, job)

    def _block_as_server(self, job: Job, block: str) -> None:
        earlier = self._blocked_by_server.get(job)
        self.set_blocks(job, [*(other for other in job.blocks if other != earlier), block])
        self._blocked_by_server[job] = block

    def _place(self, job: Job, wanted: Sequence[str], may_choose: bool = True) -> str | None:
        """Launches the job on its processors. Returns the reason if that fails."""
        is_chosen = may_choose and not wanted and self.job_setting(job, "pe_select") == "scheduler"
        takes_nodes = str(self.job_setting(job, "occupy_full_node")) not in ("0", "", "None", "False")
        if wanted or is_chosen or takes_nodes or self._processors:
            names = free = self.free_processors()
            if is_chosen:
                wanted = self.policy.select_processors(job, list(free))
                if job.state != "waiting":
                    return None
                if wanted and wanted[0].startswith("!"):
                    self.block(job, wanted[0][1:])
                    return None
                free = self.free_processors()
            if wanted or is_chosen:
                names = list(dict.fromkeys(wanted))
                if len(names) < job.cores or not set(free).issuperset(names[: job.cores]):
                    return "the chosen processors are too few or not free"
            names = names[: job.cores]
            extra = self._rest_of_nodes(job, names, free) if takes_nodes else []
            job.extra_cores = len(extra)
            self.processors.take(job, names + extra)
        if job.state == "waiting":
            self.waiting.remove(job)
        self._launch(job)
        self.touch(job)
        return None

    def _rest_of_nodes(self, job: Job, names: list[str], free: list[str]) -> list[str]:
        own, nodes = set(names), set(map(node_of, names))
        room = self.plan.least(self.now, self.now + job.limit) if self.plan else self.free
        return [name for name in free if name not in own and node_of(name) in nodes][: room - job.cores]

    def _enqueue(self, job: Job) -> None:
        position = len(self.waiting)
        rank = (-job.priority, job.submit)
        while self._is_in_priority_order and position:
            ahead = self.waiting[position - 1]
            if (-ahead.priority, ahead.submit) <= rank:
                break
            position -= 1
        self.waiting.insert(position, job)
        self.touch(job)

    def _arrive(self, job: Job) -> None:
        self.jobs[job.id] = job
        priority = self.config.number("def_priority", job.user)
        self._is_in_priority_order |= priority != job.priority
        job.priority = job.previous_priority = priority
        self._enqueue(job)
        self._tell("add", job)

    def _release(self, job: Job) -> None:
        super()._release(job)
        if self._processors:
            self._processors.give_back(job)
        self.touch(job)

    def _wake_up(self) -> None:
        for timer in [timer for timer, time in self._timers.items() if time <= self.now]:
            self._timers[timer] = timer.after(self.now + 3599, self.zone)
            self.request_pass(self._timers[timer])
            self._tell("alarm", None)
        super()._wake_up()

    def _pass(self) -> None:
        while self.gathering and self.free + sum(job.held for job in self.gathering[1:]) >= 0:
            job = self.gathering.pop(0)
            owed = sum(other.held for other in self.gathering)
            self.free += owed + job.held
            self._place(job, (), may_choose=False)
            self.free -= owed
        self.deliver_events()
        self.lift_blocks(is_new_pass=True)
        # An event that changes the queue calls for another pass.
        for _ in range(MOST_CALLS_PER_PASS):
            if self.waiting:
                self.policy.schedule()
            if not self._events:
                break
            before = self._revision
            self.deliver_events()
            if before == self._revision:
                break

    def touch(self, job: Job) -> None:
        """Records that the job has changed."""
        self.changed[job] = None
        self._revision += 1
