"""What workspace.yaml loads: the site in COREHOURS_SITE, else the one in the current folder."""

from corehours.core.site import Site
from corehours.pipelines.build import build_definitions

defs = build_definitions(Site.locate())
