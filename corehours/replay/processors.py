"""Named processors, for the policies that place jobs on them."""

from collections.abc import Sequence

from corehours.replay.job import Job


def processor_names(cores: int, cores_per_node: int | None, listed: Sequence[str] = ()) -> list[str]:
    """Returns `listed` if it names every core, or else `node1:1` and so on, sized like its first node."""
    if len(listed) == cores and not cores_per_node:
        return list(listed)
    size = cores_per_node or sum(node_of(name) == node_of(listed[0]) for name in listed) or 1
    return [f"node{index // size + 1}:{index % size + 1}" for index in range(cores)]


def node_of(name: str) -> str:
    return name.partition(":")[0]


class Processors:
    def __init__(self, names: list[str]) -> None:
        self.order = {name: index for index, name in enumerate(names)}
        # The processors that no job holds, in order. The last are set aside for reservations and gathering.
        self.unused = list(names)
        # Each running job's processors: those that it asked for, and then any extra ones.
        self.of_job: dict[Job, list[str]] = {}

    def take(self, job: Job, names: list[str]) -> None:
        self.of_job[job] = names
        if self.unused[: len(names)] == names:
            del self.unused[: len(names)]
        else:
            taken = set(names)
            self.unused = [name for name in self.unused if name not in taken]

    def give_back(self, job: Job) -> None:
        self.unused += self.of_job[job]
        self.unused.sort(key=self.order.__getitem__)

    def jobs_on(self, name: str) -> list[Job]:
        return [job for job, names in self.of_job.items() if job.held and name in names]
