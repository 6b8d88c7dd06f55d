"""The `workspace` resource: the site, locked for the length of a run."""

from collections.abc import Iterator

import dagster as dg

from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.engine.workspace import Workspace, open_workspace


class _LoggedProgress(Progress):
    def __init__(self, context: dg.InitResourceContext) -> None:
        self._log = context.log

    def say(self, message: str) -> None:
        if self._log:
            self._log.log("WARNING" if message.startswith("Warning: ") else "INFO", message)


def workspace_resource(site: Site) -> dg.ResourceDefinition:
    @dg.resource(description=f"The site at {site.root}.")
    def workspace(context: dg.InitResourceContext) -> Iterator[Workspace]:
        # A new Site, so that each run reads corehours.toml afresh.
        with open_workspace(Site(site.root), progress=_LoggedProgress(context)) as opened:
            yield opened

    return workspace
