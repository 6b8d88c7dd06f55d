"""Remembers that the last run failed, for `status`, and raises the alert."""

from contextlib import suppress

from corehours.core.site import Site
from corehours.outputs.operations.alerts import alert
from corehours.store.json_files import write_json


def note_failure(site: Site, message: str) -> list[str]:
    """Returns what went wrong in alerting."""
    with suppress(OSError):
        write_json(site.warehouse / "failure.json", {"message": f"failed: {message}"})
    return alert(site, [f"The run failed: {message}"])


def note_success(site: Site) -> None:
    (site.warehouse / "failure.json").unlink(missing_ok=True)
