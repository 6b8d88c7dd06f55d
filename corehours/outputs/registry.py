"""Loads the publishers, ours and those of plug-ins. Each one is an asset."""

import re
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from corehours.core.plugins import PUBLISHERS, Loaded, Plugin, PluginError, load, running
from corehours.outputs.publisher import Publisher
from corehours.schemas.checks import OTHER_ASSETS
from corehours.schemas.files import own_file, plugin_files


def _check(plugin: Plugin, value: Any) -> Publisher:
    if not isinstance(value, type) or not issubclass(value, Publisher):
        raise PluginError(f"{plugin.target} is not a subclass of Publisher; point the entry point at one")
    publisher, name = value(), plugin.name.replace("-", "_")
    if getattr(publisher, "name", None) != name:
        raise PluginError(f'{value.__name__} must set name = "{name}", like its entry point')
    if not isinstance(getattr(publisher, "description", None), str):
        raise PluginError(f"{value.__name__} must set `description`")
    if not re.fullmatch(r"[\w.-]{1,50}", publisher.kind, re.ASCII):
        raise PluginError(f"Dagster takes only one short word for `kind`, not {publisher.kind!r}")
    if own_file(name) or plugin_files(name) or name in OTHER_ASSETS:
        raise PluginError(f"a table or another asset has the name {name} too; rename the publisher")
    return publisher


@cache
def publisher_plugins() -> Loaded[Publisher]:
    return load(PUBLISHERS, _check, lambda _, publisher: [f"the publisher {publisher.name}"])


def publishers() -> list[Publisher]:
    return list(publisher_plugins().working.values())


def running_publisher(publisher: Publisher) -> AbstractContextManager[None]:
    plugin = next((plugin for plugin, own in publisher_plugins().working.items() if own is publisher), None)
    return running(plugin, "the publisher")
