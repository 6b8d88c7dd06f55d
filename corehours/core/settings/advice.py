"""The [advice] section."""

from typing import Literal

from pydantic import Field

from corehours.core.settings.base import Section


class Advice(Section):
    enabled: bool = True
    """Whether corehours works out advice on what recurring jobs should request."""
    days: int = Field(default=90, ge=1, le=36_500)
    """How many days of runs the advice is based on, counted back from the cluster's latest run."""
    least_runs: int = Field(default=10, ge=3)
    """The smallest number of runs on which corehours gives advice. With a lower number, more of the jobs that
    follow the advice will be killed at a limit."""
    flags_of: Literal["slurm", "pbs", "gridengine", "lsf", "htcondor"] | None = None
    """The scheduler in whose options the advice is written, for a cluster that is read from a job CSV or a
    trace."""
