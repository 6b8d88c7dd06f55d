"""Checks a plug-in's contracts when it is loaded, so that a mistake does not show halfway through a run."""

import re
from dataclasses import asdict
from functools import cache

import yaml
from pydantic import TypeAdapter, ValidationError

from corehours.core.plugins import OWN, PUBLISHERS, Plugin, PluginError, cause_of
from corehours.schemas import Contract, contract
from corehours.schemas.files import files_of, own_file, plugin_files

# Assets that have no contract. A table cannot have one of these names, as it would need the same key.
OTHER_ASSETS = {
    *("completion_records", "schedule_files", "reservation_dumps", "share_dumps", "node_dumps"),
    *("prices", "rates", "energy_settings", "organisation_file", "warehouse", "report"),
}
_NAME = re.compile(r"[a-z][a-z0-9_]*")


@cache
def contracts_of(plugin: Plugin) -> dict[str, Contract]:
    """Raises PluginError, naming the file, if one of them is wrong."""
    found = {}
    for name, path in files_of(plugin).items():
        try:
            if own_file(name) or name in (*OTHER_ASSETS, *OWN[PUBLISHERS]):
                raise PluginError(f"the name {name} is in corehours too; give the contract another name")
            if others := [other for file, other in plugin_files(name).items() if file != path]:
                raise PluginError(f"the name {name} is in {others[0]} too; give one of them another name")
            found[name] = contract(name)
            _check(found[name])
        except Exception as error:
            raise PluginError(f"{path}{_explained(error)}") from error
    return found


def _explained(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f", line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, KeyError):
        return f": the key {error} is missing"
    if isinstance(error, RecursionError):
        return ": it borrows fields from itself"
    return f": {cause_of(error)}"


def _check(found: Contract) -> None:
    try:
        TypeAdapter(Contract).validate_python(asdict(found))
    except ValidationError as error:
        first = error.errors()[0]
        raise PluginError(f"{first['loc'][-1]}: {first['msg']}, not {first['input']!r}") from None
    if found.kind == "view":
        raise PluginError("a plug-in cannot add a view; a site keeps those in its folder `views`")
    for name in (found.name, *found.names):
        if not _NAME.fullmatch(name):
            raise PluginError(f"the name {name!r} must be of small letters, digits and _")
        if found.names.count(name) > 1:
            raise PluginError(f"it has two fields named {name}; rename or remove one")
    needed = [
        *found.primary_key,
        *found.month_by,
        *(name for ordering in found.orderings for name in (ordering.earlier, ordering.later)),
        *(name for entry in found.sums for name in (entry.total, *entry.parts)),
        *(["source_line"] if found.kind == "record" else []),
    ]
    if missing := [name for name in needed if name not in found.names]:
        raise PluginError(f"it needs a field {missing[0]}")
