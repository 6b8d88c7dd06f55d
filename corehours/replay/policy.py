"""The interface between a scheduling policy and the simulator."""

from collections.abc import Sequence
from typing import Any, Protocol

from corehours.replay.clock import Recurrence, Windows
from corehours.replay.config import Config
from corehours.replay.job import Job
from corehours.replay.processors import Processors
from corehours.replay.profile import Profile, Reserved


class PolicyHost(Protocol):
    """What a policy may see and do. docs/reference/replay.md describes it, and `Host` implements it."""

    now: float
    cores: int
    capacity: int
    free: int
    waiting: list[Job]
    running: list[Job]
    gathering: list[Job]
    jobs: dict[int, Job]
    attributes: dict[Job, dict[str, Any]]
    config: Config
    windows: Windows
    follows_guide: bool
    reserved: Sequence[Reserved]
    plan: Profile | None
    releases: int

    @property
    def processors(self) -> Processors: ...
    def free_processors(self) -> list[str]: ...
    def fits(self, job: Job) -> bool: ...
    def start(self, job: Job, processors: Sequence[str] = ()) -> None: ...
    def gather(self, job: Job) -> None: ...
    def block(self, job: Job, reason: str) -> None: ...
    def unblock(self, job: Job, reason: str) -> None: ...
    def violates(self, job: Job, block: bool = False, delete: bool = True) -> int: ...
    def move(self, job: Job, position: int) -> None: ...
    def set_priority(self, job: Job, priority: float) -> None: ...
    def set_limit(self, job: Job, seconds: float) -> None: ...
    def delete(self, job: Job) -> None: ...
    def set_alarm(self, time: float | None) -> None: ...
    def add_timer(self, when: Recurrence) -> None: ...
    def request_pass(self, time: float) -> None: ...
    def setting(self, name: str, user: str = "") -> str | None: ...
    def log(self, text: str) -> None: ...


class Policy:
    """Subclass it and write `schedule`. Everything that a policy can see and do is on `self.host`."""

    host: PolicyHost

    def schedule(self) -> None:
        """Called after each arrival, end and alarm, if any job waits. Starts jobs with `self.host.start`."""
        raise NotImplementedError("a policy needs a method `schedule`")

    def event(self, name: str, job: Job | None) -> None:
        """Called for each `add`, `start`, `finish`, `priority`, `delete` and `alarm`. An alarm has no job."""

    def start(self) -> None:
        """Called once, before the first job arrives."""

    def stop(self) -> None:
        """Called once, after the last job."""

    def close(self) -> None:
        """Called last, even after an error, to free what the policy holds."""

    def select_processors(self, job: Job, free: list[str]) -> list[str]:
        """Chooses a job's processors where its `pe_select` is `scheduler`.

        An empty list fails the start, and a first item `!text` blocks the job with that reason.
        """
        return free[: job.cores]
