"""The [advice] section."""

from typing import Literal

from pydantic import Field

from corehours.core.settings.base import Section


class Advice(Section):
    enabled: bool = True
    """Whether to work out what recurring work should ask for."""
    days: int = Field(default=90, ge=1, le=36_500)
    """How far back from a cluster's latest run to look."""
    least_runs: int = Field(default=10, ge=3)
    """The fewest runs on which to give advice. With a lower number, more jobs that follow the advice will
    be killed at a limit."""
    flags_of: Literal["slurm", "pbs", "gridengine", "lsf", "htcondor"] | None = None
    """The scheduler whose flags to print for a cluster that is read from a job CSV or a trace."""
