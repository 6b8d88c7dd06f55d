"""The plug-ins that are installed, and what is wrong with them. It takes no lock."""

from collections.abc import Iterator
from typing import NamedTuple

from corehours.core.plugins import PUBLISHERS, READERS, STEPS, LoadFailure, Plugin, installed
from corehours.core.site import Site
from corehours.engine.missing_plugins import load_failures, unbuildable_tables, unreadable_clusters
from corehours.engine.registry import step_plugins
from corehours.outputs.operations.table_checks import Finding
from corehours.outputs.registry import publisher_plugins
from corehours.readers.registry import reader_plugins, readers_in
from corehours.store.catalogue import Catalogue
from corehours.store.readings import Input

PLUGINS_CHECK = "plugins_work"


class PluginRow(NamedTuple):
    # ok or failed
    status: str
    name: str
    kind: str
    package: str
    # What it adds, or why it failed.
    detail: str


def _failures() -> list[LoadFailure]:
    return [*load_failures(), *publisher_plugins().failures]


def _installed() -> list[Plugin]:
    return [plugin for group in (READERS, STEPS, PUBLISHERS) for plugin in installed(group)]


def _adds(plugin: Plugin) -> str:
    if plugin.group == READERS:
        return "reads " + ", ".join(reader.format for reader in readers_in(reader_plugins().working[plugin]))
    if plugin.group == STEPS:
        return "builds " + ", ".join(
            table for step in step_plugins().working[plugin] for table in step.tables
        )
    return publisher_plugins().working[plugin].description


def plugin_rows() -> list[PluginRow]:
    causes = dict(_failures()) if _installed() else {}
    return [
        PluginRow(
            "failed" if plugin in causes else "ok",
            plugin.name,
            plugin.group.removeprefix("corehours."),
            plugin.package or "",
            causes.get(plugin) or _adds(plugin),
        )
        for plugin in _installed()
    ]


def plugin_problems(site: Site, published: Catalogue, inputs: list[Input]) -> Iterator[Finding]:
    # Loading our own readers and steps takes time, which a site that never had a plug-in need not spend.
    if not (_installed() or site.settings.plugins or "plugins" in published.notes):
        return
    for failure in _failures():
        yield Finding(PLUGINS_CHECK, None, str(failure), months=())
    for name in sorted(site.settings.plugins.keys() - {plugin.name for plugin in _installed()}):
        message = (
            f"corehours.toml has a section [plugins.{name}], but no plug-in of that name is installed; "
            "install it or remove the section"
        )
        yield Finding(PLUGINS_CHECK, None, message, months=())
    unreadable = unreadable_clusters(site, (entry for entry in inputs if entry.status == "read"))
    for message in (*unreadable.values(), *unbuildable_tables(published).values()):
        yield Finding(PLUGINS_CHECK, None, message)
