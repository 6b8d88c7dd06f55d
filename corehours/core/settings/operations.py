"""The [operations] section."""

from datetime import time

from pydantic import Field, NonNegativeFloat

from corehours.core.settings.base import Section


class Operations(Section):
    nightly_time: time = time(2, 15)
    """When the `nightly` schedule fires, in the site's zone."""
    watch_files: bool = False
    """Whether `corehours ui` also runs the pipeline whenever files arrive."""
    silent_after_hours: NonNegativeFloat = 48
    """A cluster that has sent nothing new for this long is a problem. 0 turns that off."""
    on_failure_command: str | None = None
    """A shell command to run when a run fails or finds a problem. It gets the message on standard input."""
    on_failure_webhook: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """An address to POST the same message to, as JSON with the keys `text`, `site` and `problems`."""
    keep_superseded_days: NonNegativeFloat = 7
    """How long replaced Parquet files stay, for BI tools that still hold the old corehours.duckdb open."""
    keep_run_logs_days: NonNegativeFloat = 90
    """How long Dagster keeps a run that later ones have superseded."""
