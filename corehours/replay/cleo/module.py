"""Runs a Cleo scheduler module as a policy."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from corehours.core.errors import InputError
from corehours.core.words import counted
from corehours.replay.cleo.functions import BadArgument, Functions
from corehours.replay.cleo.process import Perl, ProcessLost
from corehours.replay.cleo.tasks import Tasks
from corehours.replay.cleo.wire import decode, encode, number
from corehours.replay.config import text_of
from corehours.replay.host import MOST_CALLS_PER_PASS, Host
from corehours.replay.job import Job
from corehours.replay.policy import Policy

CLEO_VERSION = "5.24"
_CODE_SECONDS, _GUIDE_SECONDS = 15, 5
# An interrupted procedure has this long to return before perl is killed.
_GRACE_SECONDS = 2
_REPORTED_FAILURES = 5


class CleoModule(Policy):
    """`dialect` is Cleo's `code` or its `guide`. A module with only `do_scedule` defaults to the guide."""

    host: Host

    def __init__(self, path: Path, dialect: str | None = None, timeout: float | None = None) -> None:
        self.path, self._dialect, self._timeout = path, dialect, timeout
        self._source = text_of(path)
        self._perl: Perl | None = None
        self._procedures: list[str] = []
        self._sent_free: list[str] | None = None
        # The errors so far in each call that is under way. Calls can be nested.
        self._faults: list[list[str]] = []
        self.failures: Counter[str] = Counter()
        self.dropped_at: float | None = None

    def start(self) -> None:
        host = self.host
        self._tasks = Tasks(host)
        self._functions = Functions(host, self._tasks)
        self._perl = Perl(host.zone.key)
        try:
            # Wait until perl has started, so that this does not count against the module's time limit.
            self._perl.receive(time.monotonic() + _CODE_SECONDS)
            # This is a first guess. The module's procedures are known for certain only once it is compiled.
            named = re.findall(r"\bsub\s+(\w+)", re.sub(r"(?m)^\s*#.*", "", self._source))
            switches = int(host.writer is not None), int(self._is_from_guide(named))
            fault, _ = self._exchange("load", self.path.name, self._source, *switches)
        except ProcessLost as error:
            fault = str(error)
        if fault:
            raise InputError(f"cannot be loaded as a Cleo module:\n{fault}", file=str(self.path))
        if self._call("start", self._identity()) is None:
            self._drop()

    def stop(self) -> None:
        self._call("stop", self._identity(), may_drop=False)

    def close(self) -> None:
        if self._perl:
            self._perl.close()

    def schedule(self) -> None:
        host = self.host
        for _ in range(MOST_CALLS_PER_PASS):
            self._functions.has_acted = False
            if self.dropped_at is not None or self._call("do_schedule") is None:
                self._run_built_in_policy()
                return
            has_acted = self._functions.has_acted
            if has_acted:
                host.deliver_events()
                host.lift_blocks()
            if not has_acted or not host.waiting:
                return

    def event(self, name: str, job: Job | None) -> None:
        if "event" in self._procedures:
            if job and name == "start":
                self._tasks.unannounced.add(job)
            self._functions.subject = job
            self._call("event", name, job and self._tasks.event_fields(name, job))
            self._functions.subject = None
        if job and name == "start":
            self._tasks.unannounced.discard(job)
        elif job and name == "finish":
            del self.host.processors.of_job[job]

    def select_processors(self, job: Job, free: list[str]) -> list[str]:
        if "select_cpus" not in self._procedures:
            return super().select_processors(job, free)
        return [str(name) for name in self._call("select_cpus", job.id, free, may_drop=False) or ()]

    def notes(self) -> list[str]:
        """Lists the failures and other things that the module's author should know after the replay."""
        notes = [
            f"failed {counted(count, 'time')} in {message}"
            for message, count in list(self.failures.items())[:_REPORTED_FAILURES]
        ]
        if more := sum(list(self.failures.values())[_REPORTED_FAILURES:]):
            notes.append(f"failed {counted(more, 'more time')} in other ways")
        if self.dropped_at is not None:
            when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.dropped_at))
            notes.append(
                f"was dropped at {when}; from then on the built-in policy (first come, first served) ran"
            )
        if self._perl and self._perl.printed_bytes:
            lines = self._perl.printed.decode(errors="replace").strip().split("\n")
            shown = "".join(f"\n    {line[:200]}" for line in list(dict.fromkeys(lines))[:3])
            size = self._perl.printed_bytes
            notes.append(
                f"printed {size:,} bytes to standard output or error, where cleo_log would do:{shown}"
            )
        return notes

    def _run_built_in_policy(self) -> None:
        host = self.host
        if host.free <= 0:
            return
        for job in list(host.waiting):
            if job.state == "waiting" and not host.violates(job, block=True):
                if not host.fits(job):
                    return
                host.start(job)

    def _identity(self) -> dict[str, str]:
        return {"queue": self.host.config.queue, "version": CLEO_VERSION}

    def _call(self, procedure: str, *arguments: Any, may_drop: bool = True) -> list[Any] | None:
        """Calls a procedure of the module. Returns its results, or None if it failed."""
        if procedure not in self._procedures:
            return []
        try:
            fault, given = self._exchange(procedure, *arguments)
        except ProcessLost as error:
            if self._faults:
                raise
            self.failures[f"{procedure}: {error}"] += 1
            self._procedures = []
            self._drop()
            return None
        if fault:
            self.failures[f"{procedure}: {fault}"] += 1
        failed = self.failures.total()
        if may_drop and failed and failed > self.host.config.number("max_ext_sched_err"):
            self._drop()
        return None if fault else given

    def _drop(self) -> None:
        if self.dropped_at is None:
            self.dropped_at = self.host.now
            self.stop()
            self._procedures = []
            self.close()

    def _seconds_allowed(self) -> float:
        stated = self._timeout or self.host.config.number("scheduler_timeout")
        return stated or (_GUIDE_SECONDS if self.host.follows_guide else _CODE_SECONDS)

    def _exchange(self, procedure: str, *arguments: Any) -> tuple[str, list[Any]]:
        """Calls a procedure and serves its requests until it is done. Returns its error and its results."""
        perl, seconds = self._perl, self._seconds_allowed()
        assert perl
        self._send(
            "\t".join([f"C{procedure}", number(self.host.now), number(seconds), *map(encode, arguments)])
        )
        deadline, is_overdue = time.monotonic() + seconds, False
        faults: list[str] = []
        self._faults.append(faults)
        try:
            while True:
                line = perl.receive(deadline)
                if line is None and is_overdue:
                    raise ProcessLost(
                        f"it ran for more than {seconds:g} s and would not stop, so perl was killed"
                    )
                if line is None:
                    perl.interrupt()
                    deadline, is_overdue = time.monotonic() + _GRACE_SECONDS, True
                elif line.startswith("D"):
                    fault, *given = decode(line[1:])
                    overrun = f"it ran for more than {seconds:g} s" if is_overdue else ""
                    return (fault or overrun or next(iter(faults), "")).strip(), given
                else:
                    self._serve(line, faults)
        finally:
            self._faults.pop()

    def _serve(self, line: str, faults: list[str]) -> None:
        """Runs a host function for the module. A line that starts with `A` wants an answer; `T` does not."""
        name, place, *arguments = decode(line[1:])
        try:
            answer = (
                self._learn(*arguments) if name == "announce" else getattr(self._functions, name)(*arguments)
            )
        except BadArgument as error:
            faults.append(f"{name} at {self.path.name} line {place}: {error}")
            answer = None
        if line.startswith("A"):
            self._send("V" + encode(answer))

    def _is_from_guide(self, procedures: Sequence[str]) -> bool:
        if self._dialect:
            return self._dialect == "guide"
        return "do_scedule" in procedures and "do_schedule" not in procedures

    def _learn(self, *procedures: str) -> int:
        self.host.follows_guide = self._is_from_guide(procedures)
        self._procedures = [*procedures, "do_schedule"]
        return int(self.host.follows_guide)

    def _send(self, message: str) -> None:
        """Sends the changes to the queue, the running tasks and the free processors, and then the message."""
        host, lines = self.host, []
        if host.changed or self._sent_free is None:
            places = []
            for job in host.changed:
                lines.append(f"X{job.id}")
                if job.state == "waiting":
                    places.append((_position(host.waiting, job), job))
                elif job.state == "running" and job.held:
                    fields = (job.cores, job.extra_cores, number(job.deadline), encode(job.user))
                    lines.append(f"R{job.id}\t" + "\t".join(map(str, fields)))
            host.changed.clear()
            for position, job in sorted(places, key=lambda place: place[0]):
                fields = (job.cores, len(job.blocks), number(self._tasks.duration(job)), encode(job.user))
                lines.append(f"W{job.id}\t{position}\t" + "\t".join(map(str, fields)))
        if (free := host.free_processors()) != self._sent_free:
            self._sent_free = free
            lines.append("F" + "\t".join(free))
        assert self._perl
        self._perl.send("\n".join([*lines, message, ""]))


def _position(queue: list[Job], job: Job) -> int:
    return len(queue) - 1 if queue[-1] is job else queue.index(job)
