"""Finds damaged files before a run, and clears them away so that the run builds them again."""

from pathlib import Path

from corehours.core.errors import DamagedFile
from corehours.core.site import Site
from corehours.store.archive import archive_folder, segment_files, set_aside_if_damaged
from corehours.store.catalogue import Catalogue, Part, load_published, staged_file
from corehours.store.integrity import is_intact, last_checked
from corehours.store.json_files import require_sound
from corehours.store.readings import load_readings
from corehours.store.views import database_file

_NEEDED_LISTS = ("catalogue.json", "inputs.json", "readings.json", "staged.json")


def missing_lists(site: Site) -> list[Path]:
    """Without these, a site that has published would pass for a new one, or for one with no trouble."""
    lists = [site.warehouse / name for name in _NEEDED_LISTS] if database_file(site).exists() else []
    return [path for path in lists if not path.exists()]


def all_parts(site: Site) -> list[Part]:
    """The published, the staged and the record files, each once."""
    parts = [*load_published(site).parts(), *Catalogue.load(site, staged_file(site)).parts()]
    parts += [part for reading in load_readings(site)[0].values() for part in reading.parts]
    return list({part.path: part for part in parts}.values())


def clear_damage(site: Site, thoroughly: bool = False) -> list[str]:
    """Names what must be rebuilt. Unless `thoroughly`, it reads only files that were written to lately."""
    since, damaged = 0 if thoroughly else last_checked(site) or 0, missing_lists(site)
    for path in sorted(site.warehouse.glob("*.json")):
        try:
            require_sound(path)
        except DamagedFile:
            damaged.append(path)
            path.unlink()
    for part in all_parts(site):
        if not is_intact(part.path, since):
            damaged.append(part.path)
            part.path.unlink(missing_ok=True)
    # The next ingest makes these again if it can, and says so.
    for path in segment_files(archive_folder(site)):
        set_aside_if_damaged(path, since)
    return [site.short_path(path) for path in damaged]
