"""The site's own report, which is built again only when its tables have changed."""

from pathlib import Path

from corehours.core.executors import Workers
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.store.catalogue import published_file, staged_file
from corehours.store.json_files import read_json, write_json


def report_file(site: Site) -> Path:
    return site.root / "report" / "index.html"


def refresh_report(site: Site, force: bool = False, workers: Workers | None = None) -> bool:
    """Rebuilds the report if needed, and returns whether it did. The caller holds the site's lock."""
    stamp = site.warehouse / "report.json"
    state = fingerprint(published_file(site), read_json(staged_file(site)).get("notes"))
    if not force and report_file(site).exists() and read_json(stamp).get("state") == state:
        return False

    from corehours.outputs.report.build import write_report

    write_report(site, report_file(site), workers=workers)
    write_json(stamp, {"state": state})
    return True
