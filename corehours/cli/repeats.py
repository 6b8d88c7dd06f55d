"""Keeps a warning that needs no action from being printed each night."""

import re
from collections.abc import Sequence

from corehours.core.errors import DamagedFile
from corehours.core.site import Site
from corehours.engine.fingerprint import fingerprint
from corehours.store.json_files import read_json, write_json

# How such a warning ends: as a sentence of its own, or after a condition that the user must check.
_ALWAYS, _PERHAPS = ". No action is needed", " no action is needed"
_OF_A_LINE = re.compile(r"(.*?), line \d+(?: \(and [\d,]+ more\))?: (.*)", re.DOTALL)


def without_repeats(site: Site, warnings: Sequence[str], memory: str = "printed_warnings.json") -> list[str]:
    """Leaves out the warnings that need no action and were printed before, and remembers the others.

    One about a line is printed once for the site or, if it has a condition, once for each file. Any other
    is printed again only after a run without it. Each list of a run's warnings needs its own `memory`.
    """
    path = site.warehouse / memory
    try:
        stored = read_json(path)
    except DamagedFile:
        path.unlink()
        stored = {}
    before = {kind: set(stored.get(kind, ())) for kind in ("ever", "last_run")}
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
        write_json(path, {kind: sorted(keys) for kind, keys in now.items()})
    return wanted


def _identity(warning: str) -> tuple[str, str]:
    """Only a hash is stored, because a path may hold the name of someone who is erased later."""
    if not (match := _OF_A_LINE.fullmatch(warning)):
        return "last_run", fingerprint(warning)
    file, message = match.groups()
    return "ever", fingerprint(message, None if message.endswith(_ALWAYS) else file)
