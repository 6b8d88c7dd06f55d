"""The `workspace` resource: the site, locked for the length of a run."""

from collections.abc import Iterator

import dagster as dg

from corehours.core.progress import Progress
from corehours.core.site import Site
from corehours.engine.workspace import ALL_MONTHS, RunOptions, Workspace, open_workspace

# On the runs of one night, which publish only once every month is ready.
NIGHTLY_TAG = "corehours/nightly"


class _LoggedProgress(Progress):
    def __init__(self, context: dg.InitResourceContext) -> None:
        self._log = context.log

    def say(self, message: str) -> None:
        if self._log:
            self._log.info(message)


def workspace_resource(site: Site) -> dg.ResourceDefinition:
    @dg.resource(description=f"The site at {site.root}.")
    def workspace(context: dg.InitResourceContext) -> Iterator[Workspace]:
        is_nightly = context.run is not None and NIGHTLY_TAG in context.run.tags
        options = RunOptions(window=ALL_MONTHS if is_nightly else None)
        # A new Site, so that each run reads corehours.toml afresh.
        with open_workspace(Site(site.root), options, _LoggedProgress(context)) as opened:
            yield opened

    return workspace
