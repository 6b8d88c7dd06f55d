"""Finds the contracts' files: ours, and those in the folder `schemas` of each plug-in's package."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from corehours.core.plugins import READERS, STEPS, Plugin, PluginError, installed

FOLDER = Path(__file__).parent


@cache
def files_of(plugin: Plugin) -> dict[str, Path]:
    """By name, from the nearest folder `schemas` at or above the plug-in's module. It imports nothing."""
    top, *inner = plugin.target.partition(":")[0].strip().split(".")
    package = find_spec(top) if top.isidentifier() else None
    for root in (package and package.submodule_search_locations) or ():
        for depth in range(len(inner), -1, -1):
            if (folder := Path(root, *inner[:depth], "schemas")).is_dir():
                return {path.stem: path for path in sorted(folder.glob("*.yaml"))}
    return {}


def plugin_files(name: str) -> dict[Path, Plugin]:
    """The files of this name in all plug-ins."""
    plugins = (*installed(READERS), *installed(STEPS))
    return {files_of(plugin)[name]: plugin for plugin in plugins if name in files_of(plugin)}


def own_file(name: str) -> Path | None:
    path = FOLDER / f"{name}.yaml"
    return path if path.exists() else None


def contract_text(name: str) -> str:
    if path := own_file(name) or next(iter(plugin_files(name)), None):
        return path.read_text(encoding="utf-8")
    raise PluginError(f"there is no contract {name}, in corehours or in an installed plug-in; check the name")
