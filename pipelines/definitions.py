"""What workspace.yaml loads: the site in COREHOURS_SITE, else the one in the current folder."""

import logging

import dagster as dg

from corehours.core.site import Site
from corehours.pipelines.build import build_definitions


@dg.logger
def _console(context: dg.InitLoggerContext) -> logging.Logger:
    """The UI has every event, so the console shows only warnings."""
    logger = logging.Logger("dagster", logging.WARNING)
    logger.addHandler(logging.StreamHandler())
    return logger


# Backfills run in one process too, as the jobs do.
defs = dg.Definitions.merge(
    build_definitions(Site.locate()),
    dg.Definitions(executor=dg.in_process_executor, loggers={"console": _console}),
)
