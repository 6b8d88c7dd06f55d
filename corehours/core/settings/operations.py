"""The [operations] section."""

from datetime import time

from pydantic import Field, NonNegativeFloat

from corehours.core.settings.base import Section


class Operations(Section):
    nightly_time: time = time(2, 15)
    """The time of day at which the schedule `nightly` starts, in the site's time zone."""
    watch_files: bool = False
    """Whether `corehours ui` also runs the pipeline whenever new files arrive."""
    silent_after_hours: NonNegativeFloat = 48
    """corehours reports a problem if a cluster has sent nothing new for this many hours. 0 turns this check
    off."""
    on_failure_command: str | None = None
    """A shell command that is run when the pipeline fails or finds a problem. It gets the message on standard
    input."""
    on_failure_webhook: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """A URL that gets a POST request when the pipeline fails or finds a problem. The body is JSON with the
    keys `text`, `site` and `problems`."""
    keep_superseded_days: NonNegativeFloat = 7
    """For how many days replaced Parquet files are kept. BI tools that still have the old corehours.duckdb
    open need them."""
    keep_run_logs_days: NonNegativeFloat = 90
    """For how many days Dagster keeps its record of a pipeline run that later runs have replaced."""
