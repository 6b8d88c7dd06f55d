"""A job as the simulator and its policies see it."""

from dataclasses import dataclass

DEFAULT_PRIORITY = 10
# This means no limit. It is finite so that arithmetic on deadlines still works.
UNLIMITED = 100 * 365 * 86400.0


@dataclass(slots=True, eq=False)
class Job:
    """Times are epoch seconds. Policies read a job, and change it only through their host."""

    id: int
    submit: float
    cores: int
    limit: float
    # The real run time. A real scheduler would not know it, so a policy should not use it.
    run: float
    user: str = ""
    account: str = ""
    queue: str = ""
    group: str = ""
    name: str = ""
    # How the recorded run ended.
    exit_status: int = 0
    exit_signal: int = 0
    recorded_timeout: bool = False
    # waiting, gathering (taken off the queue, and collecting cores), running, finished or deleted.
    state: str = "waiting"
    priority: float = DEFAULT_PRIORITY
    previous_priority: float = DEFAULT_PRIORITY
    # Each block is written as "who:reason".
    blocks: tuple[str, ...] = ()
    start: float | None = None
    deadline: float = 0
    end: float = 0
    # The cores that it holds now, and how many more than `cores` it was given.
    held: int = 0
    extra_cores: int = 0

    @property
    def timed_out(self) -> bool:
        return self.run > self.limit or (self.recorded_timeout and self.run == self.limit)
