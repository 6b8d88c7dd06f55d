"""Sets up the replays that are asked for: on Slurm's nodes, on one pool of cores, or both."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from corehours.core.errors import ConfigError
from corehours.core.settings.cost import Scenario
from corehours.core.settings.replay import SLURM, ReplayOptions
from corehours.readers.registry import traits_of
from corehours.replay.history import history_of_cluster, span_of
from corehours.replay.slurm.source import SlurmFiles
from corehours.replay.study import Study
from corehours.store.catalogue import Part

if TYPE_CHECKING:
    from corehours.replay.slurm.study import SlurmStudy


class Studies(NamedTuple):
    slurm: "SlurmStudy | None"
    pool: Study | None
    could_use_slurm: bool = False

    def each(self) -> "list[SlurmStudy | Study]":
        return [study for study in (self.slurm, self.pool) if study]


def slurm_study(files: SlurmFiles, options: ReplayOptions, scenario: Scenario | None) -> "SlurmStudy":
    # Importing Numba takes time that no other replay should pay.
    from corehours.replay.slurm.study import SlurmStudy

    return SlurmStudy(files, options, scenario)


def studies_of_cluster(
    options: ReplayOptions,
    parts: Sequence[Part],
    scheduler: str,
    zones: tuple[str, str],
    scenario: Scenario | None,
) -> Studies:
    """`zones` are the site's and the cluster's."""
    slurm = pool = None
    if options.uses_slurm:
        if scheduler != SLURM:
            raise ConfigError(
                f"the policy slurm and its what-ifs need a Slurm cluster, but this one has {scheduler}"
            )
        slurm = slurm_study(SlurmFiles(parts, *zones), options, scenario)
    if options.uses_pool:
        span = span_of(options.first, options.last, zones[0])
        pool = Study(
            history_of_cluster(parts, traits_of(scheduler).is_trace, span), options, *zones, scenario
        )
    return Studies(slurm, pool)
