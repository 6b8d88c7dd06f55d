"""The functions that Cleo offers to modules. Those that only store or copy values are in host.pl."""

from typing import Any

from corehours.replay.cleo.tasks import Tasks
from corehours.replay.clock import Recurrence
from corehours.replay.host import Host
from corehours.replay.job import Job
from corehours.replay.limits import as_number

_FIRST, _LAST = -1, -2


class BadArgument(Exception):
    """A module passed a bad argument. This counts as a failure of the procedure that made the call."""


class Functions:
    """Each public method is one function. Arguments are text, None, lists or dictionaries."""

    def __init__(self, host: Host, tasks: Tasks) -> None:
        self._host, self._tasks = host, tasks
        self._attributes: dict[tuple[Job, str], Any] = {}
        # A call that starts, blocks or unblocks a task sets this, and the module is then called again.
        self.has_acted = False
        # The task of the current event. The module can ask about it even if it has just ended.
        self.subject: Job | None = None

    def _find(self, task: Any, *, waiting: bool = False, always_counts: bool = False) -> Job | None:
        job = self._host.jobs.get(as_number(task))  # type: ignore[call-overload]
        is_known = job and (job.state not in ("finished", "deleted") or job is self.subject)
        if job and (job.state == "waiting" if waiting else is_known):
            return job
        if always_counts or self._host.follows_guide:
            name = "undef" if task is None else task
            raise BadArgument(f"task {name} is {job.state}" if job else f"there is no task {name}")
        return None

    def _require(self, task: Any, waiting: bool = False) -> Job:
        job = self._find(task, waiting=waiting, always_counts=True)
        assert job
        return job

    def run(self, task: Any, *processors: Any) -> None:
        host, job = self._host, self._require(task, waiting=True)
        self.has_acted = True
        self._tasks.unannounced.add(job)
        if job.cores > host.free:
            host.gather(job)
        else:
            host.start(job, () if host.follows_guide else [str(name) for name in processors])

    def block(self, task: Any, reason: Any) -> None:
        self._host.block(self._require(task), str(reason or ""))
        self.has_acted = True

    def unblock(self, task: Any, reason: Any) -> None:
        self._host.unblock(self._require(task), str(reason or ""))
        self.has_acted = True

    def move(self, task: Any, after: Any) -> None:
        waiting, job = self._host.waiting, self._require(task, waiting=True)
        if as_number(after) in (_FIRST, _LAST):
            self._host.move(job, 0 if as_number(after) == _FIRST else len(waiting))
        else:
            position = waiting.index(self._require(after, waiting=True))
            if position < waiting.index(job):
                position += 1
            self._host.move(job, position)

    def get_task_info(self, task: Any, name: Any) -> Any:
        job = self._find(task)
        if job and name == "blocked":
            return int(bool(job.blocks))
        return job and self._tasks.record(job).get(str(name))

    def set_task_info(self, task: Any, name: Any, value: Any) -> None:
        if job := self._find(task):
            self._tasks.overwrite(job, str(name), value)

    def get_task_attr(self, task: Any, name: Any) -> Any:
        job = self._find(task)
        return job and self._attributes.get((job, str(name)))

    def set_task_attr(self, task: Any, name: Any, value: Any) -> None:
        if job := self._find(task):
            self._attributes[job, str(name)] = value
            if name == "aftertime":
                self._host.attributes[job][name] = value

    def get_user_profile_info(self, user: Any, profile: Any, name: Any) -> str | None:
        return self._host.config.get(str(name), str(user or ""), str(profile or ""))

    def get_settings(self, user: Any, *names: Any) -> list[str | None]:
        return [self._host.setting(str(name), str(user or "")) for name in names]

    def get_pe_info(self, processor: Any, name: Any) -> Any:
        host, processor = self._host, str(processor)
        if processor not in host.processors.order:
            if host.follows_guide:
                raise BadArgument(f"there is no processor {processor}")
            return None
        unused = host.processors.unused
        is_reserved = processor in unused[len(unused) - (host.cores - host.capacity) :]
        reasons: list[str] | None = [] if host.follows_guide else None
        if is_reserved:
            reasons = ["reservation"]
        ids = [job.id for job in host.processors.jobs_on(processor)] if name == "ids" else []
        facts = {"blocked": int(is_reserved), "blocked_reasons": reasons, "ids": ids, "own": 1, "max": 1}
        return facts.get(str(name))

    def list_running(self) -> list[dict[str, Any]]:
        return [self._tasks.record(job) for job in self._host.running]

    def list_queued(self) -> list[dict[str, Any]]:
        return [self._tasks.record(job) for job in self._host.waiting]

    def violates(self, task: Any, flag: Any) -> int | None:
        host, job, is_set = self._host, self._find(task), flag == "1"
        if job and host.follows_guide:
            return host.violates(job, block=not is_set, delete=not is_set)
        return host.violates(job, block=is_set) if job else None

    def get_mode(self) -> int:
        return self._host.mode

    def disturb_at(self, time: Any) -> None:
        host, epoch = self._host, as_number(time)
        host.set_alarm(None if epoch == 0 or (host.follows_guide and epoch < host.now) else epoch)

    def disturb_if(self, *arguments: Any) -> None:
        *parts, adds = arguments
        minute, hour, weekday, day, month = (None if p in (None, "") else int(as_number(p)) for p in parts)
        # Months count from 0, as in Perl's localtime.
        when = Recurrence(minute, hour, weekday, day, None if month is None else month + 1)
        if adds == "1":
            self._host.add_timer(when)
        else:
            self._host.remove_timers(when)

    def cleo_log(self, text: Any) -> None:
        self._host.log(str(text or ""))

    def sync(self) -> None:
        """Does nothing, because any answer brings Perl's copy of the queue up to date."""
