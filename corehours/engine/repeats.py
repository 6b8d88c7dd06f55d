"""Keeps a warning that needs no action from being shown each night, on a terminal or in Dagster's log."""

import re
from collections.abc import Sequence

from corehours.core.errors import DamagedFile
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.store.json_files import read_json, write_json

# How such a warning ends: as a sentence of its own, or after a condition that the user must check.
_ALWAYS, _PERHAPS = ". No action is needed", " no action is needed"
_OF_A_LINE = re.compile(r"(.*?), line \d+(?: \(and [\d,]+ more\))?: (.*)", re.DOTALL)


def without_repeats(site: Site, warnings: Sequence[str], source: str) -> list[str]:
    """Leaves out the warnings that need no action and were shown before, and remembers the others.

    One about a line is shown once for the site or, if it has a condition, once for each file. Any other is
    shown again only after a run without it. So `warnings` must be all that this run has from `source`.
    The caller holds the site's lock.
    """
    path = site.warehouse / "printed_warnings.json"
    try:
        sources = read_json(path).get("sources", {})
    except DamagedFile:
        path.unlink()
        sources = {}
    before = {kind: set(sources.get(source, {}).get(kind, ())) for kind in ("ever", "last_run")}
    now = {"ever": set(before["ever"]), "last_run": set[str]()}
    wanted = []
    for warning in warnings:
        if warning.endswith((_ALWAYS, _PERHAPS)):
            kind, key = _identity(warning)
            is_repeat = key in before[kind] or key in now[kind]
            now[kind].add(key)
            if is_repeat:
                continue
        wanted.append(warning)
    if now != before:
        sources[source] = {kind: sorted(keys) for kind, keys in now.items()}
        write_json(path, {"sources": sources})
    return wanted


def _identity(warning: str) -> tuple[str, str]:
    """Only a hash is stored, because a path may hold the name of someone who is erased later."""
    if not (match := _OF_A_LINE.fullmatch(warning)):
        return "last_run", fingerprint(warning)
    file, message = match.groups()
    return "ever", fingerprint(message, None if message.endswith(_ALWAYS) else file)
