"""Share-tree nodes, their paths, and what makes a tree valid."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from corehours.core.errors import InputError

ROOT = "/"
MOST_SHARES = 1e15
_DEEPEST = 100


class Node(NamedTuple):
    path: str
    name: str
    kind: str
    shares: float | None
    partition: str | None = None


ROOT_NODE = Node(ROOT, "root", "root", None)


class Entry(NamedTuple):
    """A node as a file gives it. The root has no parent."""

    key: Hashable
    parent: Hashable | None
    name: str
    kind: str
    shares: float | None
    line: int
    partition: str | None = None


def child_path(parent: str, name: str) -> str:
    return f"{parent.rstrip('/')}/{name.replace('%', '%25').replace('/', '%2F')}"


def parent_path(path: str) -> str:
    return path.rpartition("/")[0] or ROOT


def tree_of(entries: Sequence[Entry]) -> list[Node]:
    """Builds the tree's nodes, sorted by path."""
    paths = paths_of(entries)
    return sorted(
        Node(paths[e.key], e.name, e.kind, e.shares, e.partition) if e.parent is not None else ROOT_NODE
        for e in entries
    )


def paths_of(entries: Sequence[Entry]) -> dict[Hashable, str]:
    """Maps each entry's key to its path. A cycle, a missing parent or a repeated name is an `InputError`."""
    by_key: dict[Hashable, Entry] = {}
    children: dict[Hashable, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.name:
            raise InputError("a node of the share tree has no name", entry.line)
        if by_key.setdefault(entry.key, entry) is not entry:
            raise InputError(f"the share tree has {entry.name!r} twice", entry.line)
        children[entry.parent].append(entry)
    for entry in entries:
        if entry.parent is not None and entry.parent not in by_key:
            raise InputError(f"the parent {entry.parent!r} of {entry.name!r} is missing", entry.line)
    roots = children[None]
    if len(roots) > 1:
        raise InputError(f"{roots[1].name!r} has no parent in the share tree", roots[1].line)
    paths = {root.key: ROOT for root in roots}
    waiting = list(roots)
    while waiting:
        parent = waiting.pop()
        if paths[parent.key].count("/") > _DEEPEST:
            raise InputError(f"{parent.name!r} is more than {_DEEPEST} levels deep", parent.line)
        paths |= _child_paths(paths[parent.key], children[parent.key])
        waiting += children[parent.key]
    if stray := next((entry for entry in entries if entry.key not in paths), None):
        seen = set()
        while stray.key not in seen:
            seen.add(stray.key)
            stray = by_key[stray.parent]
        raise InputError(f"the share tree has a cycle: {stray.name!r} is its own ancestor", stray.line)
    return paths


def _child_paths(parent: str, children: list[Entry]) -> dict[Hashable, str]:
    # Slurm lets a user and a sub-account of one account have the same name.
    groups = {child.name for child in children if child.kind == "group"}
    owners: dict[str, Hashable] = {}
    for child in children:
        label = f"{child.name}@{child.partition}" if child.partition else child.name
        path = child_path(parent, f"{label} (user)" if child.kind == "user" and label in groups else label)
        if owners.setdefault(path, child.key) != child.key:
            raise InputError(f"the share tree has {child.name!r} twice under {parent}", child.line)
    return {key: path for path, key in owners.items()}
