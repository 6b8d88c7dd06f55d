"""What workspace.yaml loads: the site in COREHOURS_SITE, else the one in the current folder."""

from corehours.pipelines.build import build_definitions
from corehours.site import Site

defs = build_definitions(Site.locate())
